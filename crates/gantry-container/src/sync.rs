//! Locks between the threads of one process. Other processes are not held up.

use std::collections::BTreeSet;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gantry_exec::{Cancel, Interrupt};

/// Locks `mutex` even if a thread panicked while holding it, so that cleaning up still works.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The tags being built, so that parallel stages with one image wait for one build.
#[derive(Debug, Default)]
pub(crate) struct BuildLocks {
    tags: Mutex<BTreeSet<String>>,
}

/// A lock on one tag. Dropping it lets the next build of that tag start.
pub(crate) struct BuildLock<'a> {
    locks: &'a BuildLocks,
    tag: String,
}

impl BuildLocks {
    /// Waits until no other thread is building `tag`.
    pub(crate) fn acquire(&self, tag: &str, cancel: &Cancel) -> Result<BuildLock<'_>, Interrupt> {
        while !lock(&self.tags).insert(tag.to_owned()) {
            cancel.sleep(Duration::from_millis(50))?;
        }
        Ok(BuildLock { locks: self, tag: tag.to_owned() })
    }
}

impl Drop for BuildLock<'_> {
    fn drop(&mut self) {
        lock(&self.locks.tags).remove(&self.tag);
    }
}
