//! The result of detection: the devices, the machine's faults, and the labels that follow.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::gpu::Gpu;
use crate::vendor::Vendor;

/// The oldest CUDA that gets a `cuda-N-driver` label.
const OLDEST_CUDA: u32 = 10;

/// The devices and the faults that [`detect`](crate::detect()) found.
///
/// ```
/// let machine = gantry_gpu::detect(&gantry_gpu::Exec::host());
/// for gpu in &machine.gpus {
///     println!("{gpu}");
/// }
/// let has_cuda = machine.labels().contains("cuda");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Inventory {
    /// The usable devices that the masks leave, each vendor's in the order a program sees them.
    pub gpus: Vec<Gpu>,
    /// What is wrong with the machine. It is healthy if this is empty.
    pub problems: Vec<Problem>,
    /// Why a healthy machine shows other devices than one might expect, such as a mask's entry that
    /// matches nothing.
    pub notes: Vec<String>,
    /// The newest CUDA that NVIDIA's driver runs, as major and minor version.
    pub cuda_driver: Option<(u32, u32)>,
}

impl Inventory {
    /// The labels that describe the visible devices: vendor, platform, architecture, family, and
    /// `cuda-N-driver` for each major version of CUDA that the driver runs.
    pub fn labels(&self) -> BTreeSet<String> {
        let mut labels = BTreeSet::new();
        for gpu in &self.gpus {
            let names: &[&str] = match gpu.vendor {
                Vendor::Nvidia => &["nvidia", "cuda"],
                Vendor::Amd => &["amd", "rocm"],
                Vendor::Intel => &["intel"],
            };
            labels.extend(names.iter().map(|&name| name.to_owned()));
            if let Some(arch) = &gpu.arch
                && !is_built_in_beside_card(gpu, &self.gpus)
            {
                labels.insert(arch.base().to_string());
                labels.extend(arch.family().map(str::to_owned));
            }
            if gpu.vendor == Vendor::Nvidia
                && let Some((newest, _)) = self.cuda_driver
            {
                labels.extend((OLDEST_CUDA..=newest).map(|major| format!("cuda-{major}-driver")));
            }
        }
        labels
    }
}

/// Whether `gpu` is built-in graphics on a machine that also has a card from the same vendor.
/// A lease prefers the card, so the built-in architecture must not become a label.
fn is_built_in_beside_card(gpu: &Gpu, all: &[Gpu]) -> bool {
    gpu.integrated && all.iter().any(|other| other.vendor == gpu.vendor && !other.integrated)
}

/// A fault of the machine, as opposed to the mere absence of a GPU.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Problem {
    /// Whose device or driver it is.
    pub vendor: Vendor,
    /// What was seen.
    pub message: String,
    /// What is likely to help.
    pub cure: String,
}

impl Problem {
    /// A fault and its cure, each a clause with no full stop.
    pub fn new(vendor: Vendor, message: impl Into<String>, cure: impl Into<String>) -> Self {
        Self { vendor, message: message.into(), cure: cure.into() }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}", self.vendor, self.message, self.cure)
    }
}
