//! The comma-separated visibility masks that CUDA, ROCr and HIP share.
//!
//! The order in which masks apply, and any other syntax, is left to each vendor's module.

use crate::gpu::Gpu;
use crate::survey::Survey;
use crate::visibility::HIP;

/// A mask variable that is set.
pub(crate) struct Mask {
    pub(crate) name: &'static str,
    pub(crate) value: String,
}

impl Mask {
    pub(crate) fn read(survey: &Survey<'_>, name: &'static str) -> Option<Self> {
        survey.exec.var(name).map(|value| Self { name, value })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.value.trim().is_empty()
    }

    pub(crate) fn entries(&self) -> impl Iterator<Item = &str> {
        self.value.trim().split_terminator(',').map(str::trim)
    }

    /// Adds a note that starts with `NAME=value`.
    pub(crate) fn explain(&self, survey: &mut Survey<'_>, what: impl AsRef<str>) {
        survey.note(format!("{}={} {}", self.name, self.value, what.as_ref()));
    }

    /// Returns the devices that the mask names, in its order.
    ///
    /// `find` gives the devices that an entry could mean. The list ends at the first entry that
    /// does not name exactly one new device. `offered` is used only in the note about that entry.
    pub(crate) fn select<'a>(
        &self,
        survey: &mut Survey<'_>,
        offered: usize,
        find: impl Fn(&str) -> Vec<&'a Gpu>,
    ) -> Vec<Gpu> {
        if self.is_empty() {
            self.explain(survey, "is empty, which hides every GPU; unset it to see them all");
        }
        let mut chosen: Vec<Gpu> = Vec::new();
        for entry in self.entries() {
            let fault = match find(entry)[..] {
                [gpu] if !chosen.contains(gpu) => {
                    chosen.push(gpu.clone());
                    continue;
                }
                // HIP skips a repeated device, where the others stop.
                [_] if self.name == HIP => continue,
                // The entry may name a lost device, which must not hide the ones after it.
                [] if !survey.is_healthy() && !entry.starts_with('-') => continue,
                [] => {
                    format!("matches none of the {offered} GPUs it chooses from (0 is the first)")
                }
                [_] => "repeats a GPU".to_owned(),
                _ => "matches more than one GPU".to_owned(),
            };
            self.explain(survey, format!("ends at `{entry}`, which {fault}"));
            break;
        }
        chosen
    }

    /// Calls [`select`](Self::select), taking each entry as a position in `gpus` or as a UUID.
    pub(crate) fn select_from(&self, survey: &mut Survey<'_>, gpus: &[Gpu]) -> Vec<Gpu> {
        self.select(survey, gpus.len(), |entry| match entry.parse::<usize>() {
            Ok(position) => gpus.get(position).into_iter().collect(),
            Err(_) => gpus.iter().filter(|gpu| abbreviates(entry, gpu.uuid.as_deref())).collect(),
        })
    }
}

/// Whether `entry` is `uuid`, or a start of it that goes beyond the `GPU-` or `MIG-`.
pub(crate) fn abbreviates(entry: &str, uuid: Option<&str>) -> bool {
    let start = uuid.and_then(|uuid| uuid.get(..entry.len()));
    entry.len() > "GPU-".len() && start.is_some_and(|start| start.eq_ignore_ascii_case(entry))
}
