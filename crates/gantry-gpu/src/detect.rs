//! The entry points of detection. Each vendor's module does the looking and applies the masks.

use std::collections::HashSet;
use std::{panic, thread};

use gantry_exec::Exec;

use crate::inventory::Inventory;
use crate::survey::Survey;
use crate::vendor::Vendor;
use crate::{amd, intel, nvidia};

/// The devices that `exec`'s commands can use, after all masks.
///
/// The vendors are asked at the same time, and each tool gets 10 seconds, or as many as
/// `GANTRY_GPU_TIMEOUT` says. On the host, no process starts for a vendor that is absent.
/// `GANTRY_SYSROOT` names a folder that stands for `/`. A dry run finds nothing.
pub fn detect(exec: &Exec) -> Inventory {
    let mut all = Inventory::default();
    thread::scope(|scope| {
        let threads = [Vendor::Nvidia, Vendor::Amd, Vendor::Intel]
            .map(|vendor| scope.spawn(move || detect_vendor(exec, vendor)));
        for thread in threads {
            let found = thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause));
            all.gpus.extend(found.gpus);
            all.problems.extend(found.problems);
            all.notes.extend(found.notes);
            all.cuda_driver = all.cuda_driver.or(found.cuda_driver);
        }
    });
    all
}

/// The same as [`detect`], for one vendor.
pub fn detect_vendor(exec: &Exec, vendor: Vendor) -> Inventory {
    if exec.is_dry_run() {
        return Inventory::default();
    }
    let mut survey = Survey::new(exec, vendor);
    let mut gpus = match vendor {
        Vendor::Nvidia => nvidia::detect(&mut survey),
        Vendor::Amd => amd::detect(&mut survey),
        Vendor::Intel => intel::detect(&mut survey),
    };
    // Leases and masks could not tell two such devices apart.
    let mut seen = HashSet::new();
    for duplicate in gpus.extract_if(.., |gpu| !seen.insert(gpu.id())) {
        survey.note(format!("{} is listed more than once, and counts as one GPU", duplicate.id()));
    }
    Inventory { gpus, ..survey.found }
}
