//! Turns a choice of GPUs into each engine's options and variables.
//!
//! Choosing the GPUs is left to the caller. A device outside `/dev` is a *stand-in*: a file under
//! `GANTRY_SYSROOT` that takes the place of a real device.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gantry_exec::Var;
use gantry_gpu::{Gpu, Vendor, visibility, visibility_in_container};

use crate::engine::EngineKind;
use crate::mount::{Access, Mount};

/// The GPUs that a container is given.
#[derive(Debug, Clone)]
pub(crate) struct Gpus {
    pub(crate) vendor: Vendor,
    /// Empty for all of the vendor's.
    pub(crate) chosen: Vec<Gpu>,
}

impl Gpus {
    /// The engine's options that pass the devices in.
    pub(crate) fn options(&self, engine: EngineKind) -> Vec<String> {
        let (real, stand_ins): (Vec<_>, Vec<_>) =
            self.paths().into_iter().partition(|path| path.starts_with("/dev"));
        let mut options = match (self.vendor, engine) {
            (Vendor::Nvidia, EngineKind::Apptainer) => vec!["--nv".to_owned()],
            (Vendor::Amd, EngineKind::Apptainer) => vec!["--rocm".to_owned()],
            (Vendor::Nvidia, EngineKind::Docker) => self.nvidia_options_of_docker(),
            (Vendor::Nvidia, EngineKind::Podman) => {
                self.nvidia_ids().iter().map(|id| format!("--device=nvidia.com/gpu={id}")).collect()
            }
            _ => real.iter().map(|path| device_option(engine, path)).collect(),
        };
        options.extend(stand_ins.iter().map(|path| device_option(engine, path)));
        if self.vendor == Vendor::Amd && engine != EngineKind::Apptainer {
            // ROCm maps memory with system calls that the default profile forbids.
            options.push("--security-opt=seccomp=unconfined".to_owned());
        }
        options
    }

    /// The visibility variables. Apptainer passes in all of a vendor's devices, so there the mask
    /// is the same as on the host.
    pub(crate) fn vars(&self, engine: EngineKind) -> Vec<(String, Var)> {
        match engine {
            EngineKind::Apptainer => visibility(&self.chosen),
            _ => visibility_in_container(&self.chosen),
        }
    }

    /// The device files on the host, with each folder replaced by its entries.
    pub(crate) fn nodes(&self) -> Vec<PathBuf> {
        let expand = |path: PathBuf| match path.read_dir() {
            Ok(entries) => entries.flatten().map(|entry| entry.path()).collect(),
            Err(_) => vec![path],
        };
        self.paths().into_iter().flat_map(expand).collect()
    }

    fn paths(&self) -> BTreeSet<PathBuf> {
        if !self.chosen.is_empty() {
            return self.chosen.iter().flat_map(|gpu| gpu.device_nodes.iter().cloned()).collect();
        }
        match self.vendor {
            Vendor::Nvidia => BTreeSet::new(),
            Vendor::Amd => ["/dev/kfd".into(), "/dev/dri".into()].into(),
            _ => ["/dev/dri".into()].into(),
        }
    }

    fn nvidia_options_of_docker(&self) -> Vec<String> {
        if self.is_jetson() {
            // The toolkit refuses `--gpus` there.
            vec!["--runtime=nvidia".to_owned(), "--env=NVIDIA_VISIBLE_DEVICES=all".to_owned()]
        } else if self.passes_all_of_nvidias() {
            vec!["--gpus=all".to_owned()]
        } else {
            vec![format!("--gpus=\"device={}\"", self.nvidia_ids().join(","))]
        }
    }

    fn is_jetson(&self) -> bool {
        self.chosen.iter().any(|gpu| gpu.integrated)
    }

    /// On a Jetson and under WSL the toolkit knows no device by its UUID, so only the mask chooses.
    fn passes_all_of_nvidias(&self) -> bool {
        let is_wsl = self.paths().iter().any(|path| path.ends_with("dev/dxg"));
        self.chosen.is_empty() || self.is_jetson() || is_wsl
    }

    fn nvidia_ids(&self) -> Vec<String> {
        if self.passes_all_of_nvidias() {
            return vec!["all".to_owned()];
        }
        self.chosen.iter().map(|gpu| gpu.uuid.clone().unwrap_or(gpu.index.to_string())).collect()
    }
}

/// The path of a device in the container: `SYSROOT/dev/kfd` appears at `/dev/kfd`.
pub(crate) fn path_inside(node: &Path) -> PathBuf {
    if let Some(dev) = node.ancestors().find(|folder| folder.ends_with("dev"))
        && let Ok(name) = node.strip_prefix(dev)
    {
        return Path::new("/dev").join(name);
    }
    node.to_owned()
}

fn device_option(engine: EngineKind, node: &Path) -> String {
    let host = node.canonicalize().unwrap_or_else(|_| node.into());
    let inside = path_inside(node);
    if engine == EngineKind::Apptainer {
        // It cannot rename a device, so a stand-in is linked into place once the container is up.
        Mount { inside: host.clone(), host, access: Access::Writable }.option()
    } else if host.is_file() {
        Mount { host, inside, access: Access::Writable }.option()
    } else if host == inside {
        format!("--device={}", host.display())
    } else {
        format!("--device={}:{}", host.display(), inside.display())
    }
}
