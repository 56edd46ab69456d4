//! Describes what a container is given. `start` checks it, and `run_args` turns it into options.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use gantry_gpu::{Gpu, Vendor};
use rustix::process::{getegid, getgroups};

use crate::gpus::Gpus;
use crate::mount::{Access, Mount};

/// What a container is given: folders, GPUs and options. Paths are absolute.
///
/// ```
/// use gantry_container::{Engine, EngineKind, Spec};
///
/// let spec = Spec::new("run_1", "gcc").mount_read_only("/src/solver");
/// let args = Engine::assumed(EngineKind::Docker).run_args(&spec);
/// assert!(args.contains(&"--mount=type=bind,src=/src/solver,dst=/src/solver,ro".to_owned()));
/// ```
#[derive(Debug, Clone)]
#[must_use]
pub struct Spec {
    pub(crate) owner: String,
    pub(crate) name: String,
    pub(crate) mounts: Vec<Mount>,
    pub(crate) scratch: Option<PathBuf>,
    pub(crate) gpus: Option<Gpus>,
    pub(crate) extra: Vec<String>,
}

impl Spec {
    /// A container for the stage `name`.
    ///
    /// `owner` is what [`Engine::sweep`](crate::Engine::sweep) asks about: a unique word of
    /// letters, digits, `.`, `_` and `-`.
    pub fn new(owner: &str, name: &str) -> Self {
        Self {
            owner: owner.to_owned(),
            name: name.to_owned(),
            mounts: Vec::new(),
            scratch: None,
            gpus: None,
            extra: Vec::new(),
        }
    }

    /// Mounts an existing file or folder at its own path.
    pub fn mount(self, path: impl AsRef<Path>) -> Self {
        self.add_mount(path.as_ref(), path.as_ref(), Access::Writable)
    }

    /// Mounts an existing file or folder at its own path, for reading only.
    pub fn mount_read_only(self, path: impl AsRef<Path>) -> Self {
        self.add_mount(path.as_ref(), path.as_ref(), Access::ReadOnly)
    }

    /// Mounts a folder such as a cache at `inside`. It is made as the calling user if it is absent,
    /// and must be writable.
    pub fn mount_at(self, host: impl AsRef<Path>, inside: impl AsRef<Path>) -> Self {
        self.add_mount(host.as_ref(), inside.as_ref(), Access::Created)
    }

    /// Keeps `HOME` and the container's bookkeeping in `dir`, in place of a temporary folder.
    pub fn scratch(mut self, dir: impl AsRef<Path>) -> Self {
        self.scratch = Some(dir.as_ref().to_owned());
        self.mount_at(&dir, &dir)
    }

    /// Passes `gpus` in, or all of that vendor's if there are none.
    pub fn gpus(mut self, vendor: Vendor, gpus: &[Gpu]) -> Self {
        self.gpus = Some(Gpus { vendor, chosen: gpus.to_vec() });
        self
    }

    /// Adds options of the engine's own, after Gantry's. Paths in them must be absolute.
    pub fn run_args(mut self, extra: impl IntoIterator<Item: Into<String>>) -> Self {
        self.extra.extend(extra.into_iter().map(Into::into));
        self
    }

    /// A later mount replaces one at the same place. Parents come before what is in them.
    fn add_mount(mut self, host: &Path, inside: &Path, access: Access) -> Self {
        self.mounts.retain(|mount| mount.inside != inside);
        self.mounts.push(Mount { host: host.to_owned(), inside: inside.to_owned(), access });
        self.mounts.sort_by(|a, b| a.inside.cmp(&b.inside));
        self
    }

    pub(crate) fn writable(&self) -> impl Iterator<Item = &Mount> {
        self.mounts.iter().filter(|mount| mount.access != Access::ReadOnly)
    }

    /// The numeric groups that give the user access to the devices and to shared folders.
    pub(crate) fn groups(&self) -> BTreeSet<u32> {
        let group_of = |path: &Path| Some(path.metadata().ok()?.gid());
        let own_groups = getgroups().unwrap_or_default();
        let mut groups = BTreeSet::new();
        for mount in &self.mounts {
            if let Some(gid) = group_of(&mount.host)
                && own_groups.iter().any(|own| own.as_raw() == gid)
            {
                groups.insert(gid);
            }
        }
        if let Some(gpus) = &self.gpus {
            groups.extend(gpus.nodes().iter().filter_map(|node| group_of(node)));
        }
        // Root's group is never given, and the user has their primary group already.
        groups.retain(|&gid| gid != 0 && gid != getegid().as_raw());
        groups
    }
}
