//! Detects Intel's devices by running `sycl-ls`, and finds their render nodes in sysfs.

mod details;
mod masks;
mod sycl_ls;

use std::path::PathBuf;

use gantry_exec::{Var, cmd};

use crate::gpu::Gpu;
use crate::survey::{Survey, outcome};
use crate::sysroot::Access;
use crate::visibility::{LEVEL_ZERO, ONEAPI};

const SYCL_LS: &str = "sycl-ls";
const PCI_VENDOR: &str = "0x8086";

/// A GPU, which each backend that drives it lists once.
#[derive(Debug, Clone)]
struct Device {
    gpu: Gpu,
    listings: Vec<Listing>,
}

/// A backend and its number for a device, as in `level_zero:0`.
#[derive(Debug, Clone, Copy)]
struct Listing {
    backend: &'static str,
    number: u32,
}

pub(crate) fn detect(survey: &mut Survey<'_>) -> Vec<Gpu> {
    if survey.exec.which(SYCL_LS).is_none() {
        return Vec::new();
    }
    // Under a mask, sycl-ls renumbers the devices or leaves their numbers out.
    let unmasked = cmd!(SYCL_LS).var(ONEAPI, Var::Unset).var(LEVEL_ZERO, Var::Unset);
    let Some(answer) = survey.ask(unmasked.clone()) else { return Vec::new() };
    let nodes = render_nodes(survey);
    if !answer.exit.success() {
        if nodes.is_empty() {
            survey.note(outcome(SYCL_LS, &answer));
        } else {
            let cure =
                "source oneAPI's setvars.sh, and check that the compute runtime is installed";
            survey.problem(outcome(SYCL_LS, &answer), cure);
        }
    }
    let mut devices = sycl_ls::parse(&answer.stdout);
    if devices.is_empty() {
        return Vec::new();
    }
    for device in &mut devices {
        // sycl-ls does not say which node is whose, so a container gets them all and a mask.
        device.gpu.device_nodes.clone_from(&nodes);
    }
    // Some releases crash halfway through `--verbose`, so it is a separate call that may fail.
    if let Some(verbose) = survey.ask(unmasked.arg("--verbose")) {
        let uevents = survey.root.read(&["sys/class/drm/renderD*/device/uevent"]);
        let uevents: Vec<_> = uevents.into_values().collect();
        details::complete(&mut devices, &verbose.stdout, &uevents);
    }
    masks::apply(survey, devices)
}

/// The render nodes of Intel's GPUs that this user can open.
fn render_nodes(survey: &mut Survey<'_>) -> Vec<PathBuf> {
    let vendors = survey.root.read(&["sys/class/drm/renderD*/device/vendor"]);
    let intel = vendors.iter().filter(|(_, vendor)| vendor.trim() == PCI_VENDOR);
    let names = intel.filter_map(|(path, _)| path.split('/').nth(3));
    let nodes: Vec<_> = names.map(|name| survey.root.path(&format!("dev/dri/{name}"))).collect();
    let mut usable = Vec::new();
    for (access, node) in survey.root.open(&nodes).into_iter().zip(nodes) {
        match access {
            Access::Granted => usable.push(node),
            // This is no fault: many servers have graphics that nobody computes on.
            Access::Denied => survey.note(format!(
                "cannot open {}: to use it, join the group that owns it",
                node.display()
            )),
            Access::Missing | Access::Withheld | Access::Broken(_) => {}
        }
    }
    usable
}
