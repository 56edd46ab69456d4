//! Detects AMD's devices from the kernel's KFD topology, and asks `rocminfo` for what that lacks.

mod disguise;
mod kfd;
mod masks;
mod rocminfo;

use std::path::{Path, PathBuf};

use gantry_exec::{Var, cmd};

use crate::gpu::Gpu;
use crate::survey::{Survey, lines, outcome};
use crate::sysroot::{Access, WSL_DEVICE};
use crate::vendor::Vendor;
use crate::visibility::ROCR;

const KFD: &str = "dev/kfd";
const ROCMINFO: &str = "rocminfo";

/// The architectures of processors' built-in graphics.
const APUS: &[&str] = &[
    "gfx801", "gfx810", "gfx902", "gfx909", "gfx90c", "gfx1013", "gfx1033", "gfx1035", "gfx1036",
    "gfx1037", "gfx1103", "gfx1150", "gfx1151", "gfx1152", "gfx1153",
];

pub(crate) fn detect(survey: &mut Survey<'_>) -> Vec<Gpu> {
    let nodes = kfd::read(&survey.root);
    let mut gpus =
        if nodes.is_empty() { from_rocminfo_alone(survey) } else { keep_usable(survey, nodes) };
    if gpus.is_empty() {
        return gpus;
    }
    let uuids: Vec<_> = gpus.iter().filter_map(|gpu| gpu.uuid.clone()).collect();
    for (gpu, index) in gpus.iter_mut().zip(0..) {
        gpu.index = index;
        // ROCr refuses a UUID that several partitions share.
        if uuids.iter().filter(|&uuid| Some(uuid) == gpu.uuid.as_ref()).count() > 1 {
            gpu.selector = Some(index.to_string());
        }
        if let Some(arch) = &gpu.arch {
            gpu.integrated = APUS.contains(&arch.to_string().as_str());
        }
        if gpu.name.is_empty() {
            gpu.name = match &gpu.arch {
                Some(arch) => format!("AMD {arch}"),
                None => "AMD GPU".to_owned(),
            };
        }
    }
    let gpus = disguise::apply(survey, gpus);
    masks::apply(survey, gpus)
}

/// Keeps the devices that can be opened. Like ROCr, this skips those that a container or a job was
/// not given, and finds none at all if one fails to open for another reason.
fn keep_usable(survey: &mut Survey<'_>, mut gpus: Vec<Gpu>) -> Vec<Gpu> {
    let mut devices = vec![survey.root.path(KFD)];
    devices.extend(gpus.iter().filter_map(|gpu| gpu.device_nodes.last().cloned()));
    let access = survey.root.open(&devices);
    let Some((kfd, render_nodes)) = access.split_first() else { return Vec::new() };
    if *kfd != Access::Granted {
        report_access(survey, &devices[0], kfd);
        return Vec::new();
    }
    let all_missing = render_nodes.iter().all(|access| *access == Access::Missing);
    let mut stops_rocm = false;
    for (device, access) in devices[1..].iter().zip(render_nodes) {
        if matches!(access, Access::Denied | Access::Broken(_)) {
            report_access(survey, device, access);
            stops_rocm = true;
        }
    }
    if stops_rocm {
        return Vec::new();
    }
    let mut opened = render_nodes.iter();
    gpus.retain(|_| opened.next() == Some(&Access::Granted));
    if gpus.is_empty() && survey.is_healthy() {
        let access = if all_missing { Access::Missing } else { Access::Withheld };
        report_access(survey, &survey.root.path("dev/dri/renderD*"), &access);
    }
    fill_in_from_rocminfo(survey, &mut gpus);
    gpus
}

/// Records why `device` could not be opened, as a problem or as a note.
fn report_access(survey: &mut Survey<'_>, device: &Path, access: &Access) {
    let device = device.display();
    match access {
        Access::Granted => {}
        Access::Withheld => {
            survey.note(format!("{device} is withheld from this job; under Slurm, use --gpus"));
        }
        Access::Missing => survey.problem(
            format!("the driver is loaded, but {device} does not exist"),
            "give a container /dev/kfd and /dev/dri with --device; on a host, look in dmesg and \
             reload amdgpu",
        ),
        Access::Denied => survey.problem(
            format!("cannot open {device}: permission denied"),
            "join the group that owns it, usually `render` and not only `video`, and log in \
             again; a container needs that group's number on the host",
        ),
        Access::Broken(cause) => survey.problem(
            format!("cannot open {device}: {cause}"),
            "look for amdgpu errors in dmesg, then reboot",
        ),
    }
}

/// Fills in what the topology lacks. The two are joined by address, since their orders may differ.
fn fill_in_from_rocminfo(survey: &mut Survey<'_>, gpus: &mut [Gpu]) {
    let lacks = |gpu: &Gpu| gpu.name.is_empty() || gpu.arch.is_none() || gpu.memory_mib.is_none();
    if !gpus.iter().any(lacks) {
        return;
    }
    let Some(program) = find_rocminfo(survey) else { return };
    let agents = ask_rocminfo(survey, &program);
    for gpu in gpus {
        let Some(agent) = agents.iter().find(|agent| agent.describes(gpu)) else { continue };
        if gpu.name.is_empty() {
            gpu.name.clone_from(&agent.gpu.name);
        }
        if gpu.arch.is_none() {
            gpu.arch.clone_from(&agent.gpu.arch);
        }
        if gpu.memory_mib.is_none() {
            gpu.memory_mib = agent.gpu.memory_mib;
        }
    }
}

/// Looks for `rocminfo` on PATH, and then where ROCm is installed.
fn find_rocminfo(survey: &Survey<'_>) -> Option<PathBuf> {
    if let Some(program) = survey.exec.which(ROCMINFO) {
        return Some(program);
    }
    let rocm = match survey.exec.var("ROCM_PATH") {
        Some(folder) => PathBuf::from(folder),
        None => survey.root.path("opt/rocm"),
    };
    survey.exec.which(rocm.join("bin").join(ROCMINFO))
}

/// Lists the devices where there is ROCm but no KFD, as under WSL.
fn from_rocminfo_alone(survey: &mut Survey<'_>) -> Vec<Gpu> {
    let program = if survey.root.exists(WSL_DEVICE) {
        find_rocminfo(survey)
    } else {
        survey.exec.which(ROCMINFO)
    };
    let Some(program) = program else { return Vec::new() };
    ask_rocminfo(survey, &program).into_iter().map(|agent| agent.gpu).collect()
}

fn ask_rocminfo(survey: &mut Survey<'_>, program: &Path) -> Vec<rocminfo::Agent> {
    let unmasked = cmd!(program).var(ROCR, Var::Unset).var(disguise::OVERRIDE, Var::Unset);
    let Some(answer) = survey.ask(unmasked) else { return Vec::new() };
    let says = |text: &str| lines(&answer).any(|line| line.contains(text));
    if let Some(access) = lines(&answer).find_map(rocminfo::kfd_refusal) {
        report_access(survey, Path::new("/dev/kfd"), &access);
    } else if says("HSA_STATUS_ERROR") {
        let cure = "look for amdgpu errors in dmesg, and check that ROCm suits the driver";
        survey.problem(outcome(ROCMINFO, &answer), cure);
    } else if !answer.exit.success() && !says("module is NOT loaded") {
        // A broken ROCm on the host is no fault of the machine: containers bring their own.
        survey.note(outcome(ROCMINFO, &answer));
    }
    rocminfo::parse(&answer.stdout)
}

/// A device whose name is filled in later.
fn unnamed() -> Gpu {
    Gpu::new(Vendor::Amd, 0, "")
}

/// Spells the bus, device and function that KFD packs into 16 bits.
fn pci_location(location: u64) -> String {
    let bus = (location >> 8) & 0xff;
    let device = (location >> 3) & 0x1f;
    let function = location & 7;
    format!("{bus:02x}:{device:02x}.{function}")
}
