//! Shares a stage's GPUs among parallel tests, through CTest's resource allocation.
//!
//! CTest decides which test gets which device. The script `own_gpus.sh` then hides the others.

use gantry_exec::Cmd;
use gantry_gpu::{Vendor, ctest_resource_spec};

use super::Tools;
use crate::error::Error;
use crate::files;
use crate::tree::Tree;

/// The cache variable, and its value, that has CMake put the script before each test.
pub(crate) fn test_launcher(tools: &Tools) -> (&'static str, String) {
    // Until CMake had a variable for this, it used the emulator even for native builds.
    let variable = if tools.cmake_is_before(3, 29) {
        "CMAKE_CROSSCOMPILING_EMULATOR"
    } else {
        "CMAKE_TEST_LAUNCHER"
    };
    // GoogleTest's discovery runs it during the build, when the script is not there yet.
    let script = r#"[ -z "$GANTRY_OWN_GPUS" ] || . "$GANTRY_OWN_GPUS" && exec "$0" "$@""#;
    (variable, format!("sh;-c;{script}"))
}

/// Tells `ctest` which devices there are, if the tree offers them to its tests.
pub(crate) fn offer(tree: &Tree, ctest: Cmd) -> Result<Cmd, Error> {
    let Some(resource) = &tree.gpu_resource else { return Ok(ctest) };
    let gpus = &tree.workspace.gpus;
    let spec = tree.own_file("resources.json");
    let script = tree.own_file("own-gpus.sh");
    if !tree.workspace.exec.is_dry_run() {
        files::write(&spec, &ctest_resource_spec(gpus, resource))?;
        files::write(&script, include_str!("own_gpus.sh"))?;
    }
    let mask = match gpus.first().map(|gpu| gpu.vendor) {
        Some(Vendor::Amd) => "HIP_VISIBLE_DEVICES",
        Some(Vendor::Intel) => "ONEAPI_DEVICE_SELECTOR",
        _ => "CUDA_VISIBLE_DEVICES",
    };
    Ok(ctest
        .arg("--resource-spec-file")
        .arg(spec)
        .env("GANTRY_OWN_GPUS", script)
        .env("GANTRY_GPU_RESOURCE", resource.to_uppercase())
        .env("GANTRY_GPU_MASK", mask))
}
