//! Builds the variables that show a process chosen devices and no others.
//!
//! Reading the masks that are already set is left to detection.

use std::collections::BTreeMap;

use gantry_exec::Var;

use crate::gpu::Gpu;
use crate::vendor::Vendor;

pub(crate) const CUDA: &str = "CUDA_VISIBLE_DEVICES";
pub(crate) const CUDA_ORDER: &str = "CUDA_DEVICE_ORDER";
pub(crate) const TOOLKIT: &str = "NVIDIA_VISIBLE_DEVICES";
pub(crate) const ROCR: &str = "ROCR_VISIBLE_DEVICES";
pub(crate) const HIP: &str = "HIP_VISIBLE_DEVICES";
pub(crate) const ORDINAL: &str = "GPU_DEVICE_ORDINAL";
pub(crate) const ONEAPI: &str = "ONEAPI_DEVICE_SELECTOR";
pub(crate) const LEVEL_ZERO: &str = "ZE_AFFINITY_MASK";

/// Whether the variable `name` is one of those that hide GPUs.
#[doc(hidden)]
pub fn is_mask(name: &str) -> bool {
    [CUDA, TOOLKIT, ROCR, HIP, ORDINAL, ONEAPI, LEVEL_ZERO].contains(&name)
}

type Vars = BTreeMap<&'static str, Var>;

/// The variables under which a process on the host sees exactly `gpus` of their vendor's devices.
///
/// One mask is set, by UUID where that is unambiguous, and those that would filter again are
/// removed. That is right on top of Slurm's or the user's mask, since [`detect`](crate::detect())
/// has applied it already. A vendor with no device in `gpus` is left alone.
///
/// Use this under Apptainer too, whose containers see all of the host's `/dev`.
///
/// ```
/// use gantry_gpu::{Exec, Gpu, Vendor, visibility};
///
/// let second = Gpu::new(Vendor::Nvidia, 1, "NVIDIA H200");
/// let exec = Exec::host().with_vars(visibility(&[second]));
/// assert_eq!(exec.var("CUDA_VISIBLE_DEVICES").as_deref(), Some("1"));
/// ```
pub fn visibility(gpus: &[Gpu]) -> Vec<(String, Var)> {
    into_list(host_vars(gpus))
}

/// The same as [`visibility`], in a container that is given only these devices: NVIDIA's by UUID
/// through its container toolkit, the others as their [`device_nodes`](Gpu::device_nodes).
///
/// Such a container numbers AMD's devices afresh, so an index from the host would be wrong there.
/// Under Apptainer nothing is renumbered, and [`visibility`] is the one to use.
pub fn visibility_in_container(gpus: &[Gpu]) -> Vec<(String, Var)> {
    let mut vars = host_vars(gpus);
    for (vendor, mask) in [(Vendor::Nvidia, CUDA), (Vendor::Amd, ROCR)] {
        if of_vendor(gpus, vendor).any(|gpu| gpu.selecting_uuid().is_none()) {
            vars.insert(mask, Var::Unset);
        }
    }
    // CUDA's images set this to `all`.
    if let Some(mask) = mask(gpus, Vendor::Nvidia, ",") {
        vars.insert(TOOLKIT, mask);
    }
    into_list(vars)
}

/// The variables under which a command sees exactly `gpus`, in a Docker or Podman container that
/// was given all of `passed`.
#[doc(hidden)]
pub fn visibility_among(gpus: &[Gpu], passed: &[Gpu]) -> Vec<(String, Var)> {
    let mut renumbered = gpus.to_vec();
    for gpu in &mut renumbered {
        // The container counts only the devices that it was given, except for Intel's.
        if gpu.selecting_uuid().is_none() && gpu.vendor != Vendor::Intel {
            let position = passed.iter().filter(|other| other.index < gpu.index).count();
            gpu.selector = Some(position.to_string());
        }
    }
    let mut vars = host_vars(&renumbered);
    vars.remove(TOOLKIT);
    into_list(vars)
}

fn host_vars(gpus: &[Gpu]) -> Vars {
    let mut vars = Vars::new();
    if let Some(mask) = mask(gpus, Vendor::Amd, ",") {
        vars.extend([(ROCR, mask), (HIP, Var::Unset), (CUDA, Var::Unset), (ORDINAL, Var::Unset)]);
    }
    if let Some(mask) = mask(gpus, Vendor::Nvidia, ",") {
        vars.extend([(CUDA, mask), (TOOLKIT, Var::Unset)]);
        if of_vendor(gpus, Vendor::Nvidia).any(|gpu| gpu.uuid.is_none()) {
            vars.insert(CUDA_ORDER, Var::Set("PCI_BUS_ID".into()));
        }
        // HIP would obey CUDA's mask unless it had one of its own.
        let amd_count = of_vendor(gpus, Vendor::Amd).count();
        if amd_count > 0 {
            let indices: Vec<_> = (0..amd_count).map(|index| index.to_string()).collect();
            vars.insert(HIP, Var::Set(indices.join(",").into()));
        }
    }
    if let Some(mask) = mask(gpus, Vendor::Intel, ";") {
        vars.extend([(ONEAPI, mask), (LEVEL_ZERO, Var::Unset)]);
    }
    vars
}

fn of_vendor(gpus: &[Gpu], vendor: Vendor) -> impl Iterator<Item = &Gpu> {
    gpus.iter().filter(move |gpu| gpu.vendor == vendor)
}

/// The value of a mask that names this vendor's devices, or `None` if `gpus` has none of them.
fn mask(gpus: &[Gpu], vendor: Vendor, separator: &str) -> Option<Var> {
    let entries: Vec<_> = of_vendor(gpus, vendor).map(Gpu::mask_entry).collect();
    if entries.is_empty() {
        return None;
    }
    Some(Var::Set(entries.join(separator).into()))
}

fn into_list(vars: Vars) -> Vec<(String, Var)> {
    vars.into_iter().map(|(name, var)| (name.to_owned(), var)).collect()
}
