//! The handle that a caller holds on a running container.
//!
//! `start` creates it. Its commands are run by `inside`, and by `root` when they need root.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use gantry_exec::{Cancel, Cmd, Error, Exit, Output, Place, Runner, Var};
use tempfile::TempDir;

use crate::inside::{Inside, Who};
use crate::root::Root;
use crate::sync::lock;

/// A running container: a [`Runner`] whose commands run inside as the calling user.
///
/// A command sees the image's variables, [`vars`](Self::vars) and its own, and none of the host's.
/// As in a shell, one that is killed by signal N exits with 128 + N.
///
/// ```no_run
/// use std::sync::Arc;
/// use gantry_container::Container;
/// use gantry_exec::{Exec, cmd};
///
/// fn build(host: &Exec, container: Container) -> Result<(), gantry_exec::Error> {
///     if let Some(root) = container.as_root() {
///         host.with_runner(root).run(cmd!("apt-get", "install", "--yes", "make"))?;
///     }
///     host.with_runner(Arc::new(container)).run(cmd!("make"))
/// }
/// ```
#[derive(Debug)]
pub struct Container {
    pub(crate) inside: Arc<Inside>,
    pub(crate) root: Option<Arc<Root>>,
    /// The scratch folder, if the caller gave none. The lock is held throughout a removal.
    pub(crate) temporary: Mutex<Option<TempDir>>,
}

impl Container {
    /// What the engine calls it.
    pub fn name(&self) -> &str {
        &self.inside.name
    }

    /// What every command gets unless it says otherwise: `HOME`, `USER` and the GPUs' visibility.
    pub fn vars(&self) -> &BTreeMap<String, Var> {
        &self.inside.vars
    }

    /// A runner for commands as the container's root, one at a time, or `None` under Apptainer.
    ///
    /// However a command ends, what it made in the writable mounts is given to the calling user.
    pub fn as_root(&self) -> Option<Arc<dyn Runner>> {
        Some(self.root.clone()?)
    }

    /// Ends every process in the container and removes it, even if the run was cancelled.
    ///
    /// Any thread may call this, any number of times. A failure is reported as a warning.
    pub fn remove(&self) {
        let mut temporary = lock(&self.temporary);
        if let Some(root) = &self.root {
            root.finish();
        }
        self.inside.remove();
        temporary.take();
    }
}

impl Runner for Container {
    fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        self.inside.run(Who::User, cmd, cancel, output)
    }

    fn place(&self) -> Place {
        Place::Container
    }
}

impl Drop for Container {
    fn drop(&mut self) {
        self.remove();
    }
}
