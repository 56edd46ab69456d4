//! Finding and ending all the processes that a command gave rise to.

use std::time::{Duration, Instant};

use rustix::process::{self, Pid, Signal};

/// The time between SIGTERM and SIGKILL.
const GRACE: Duration = Duration::from_millis(1500);
/// A process stuck in a GPU driver may outlast SIGKILL; waiting longer would not help.
const PATIENCE: Duration = Duration::from_millis(2500);

/// A process group, and whoever inherited a mark in their environment and then left it.
pub(crate) struct Family {
    pub(crate) group: Option<Pid>,
    /// The start of an entry of `/proc/PID/environ`.
    pub(crate) mark: String,
}

impl Family {
    /// Asks them all to stop, then kills those that remain. `wait` spends a moment between looks,
    /// and must reap the group's leader if that is a child of this process.
    pub(crate) fn end(&self, mut wait: impl FnMut()) {
        let start = Instant::now();
        if !self.signal(Some(Signal::TERM)) {
            return;
        }
        while self.signal(None) && start.elapsed() < GRACE {
            wait();
        }
        while self.signal(Some(Signal::KILL)) && start.elapsed() < PATIENCE {
            wait();
        }
    }

    /// Sends `signal`, if any, and tells whether anyone was alive to take it.
    #[cfg(target_os = "linux")]
    fn signal(&self, signal: Option<Signal>) -> bool {
        let mut is_group_alive = false;
        let mut strays = Vec::new();
        for process in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let Some(pid) = pid_of(&process) else { continue };
            let read = |file| std::fs::read(process.path().join(file)).unwrap_or_default();
            if self.group.is_some() && living_group(&read("stat")) == self.group {
                is_group_alive = true;
            } else if pid != process::getpid() && self.is_marked(&read("environ")) {
                strays.push(pid);
            }
        }
        if let Some(signal) = signal {
            // Any of them may have exited since the scan.
            if let Some(group) = self.group {
                let _ = process::kill_process_group(group, signal);
            }
            for &pid in &strays {
                let _ = process::kill_process(pid, signal);
            }
        }
        is_group_alive || !strays.is_empty()
    }

    /// Whether one of the entries of `environ` starts with the mark.
    #[cfg(target_os = "linux")]
    fn is_marked(&self, environ: &[u8]) -> bool {
        memchr::memmem::find_iter(environ, &self.mark).any(|at| at == 0 || environ[at - 1] == 0)
    }

    /// Only Linux shows other processes' environments, so elsewhere the family is the group.
    #[cfg(not(target_os = "linux"))]
    fn signal(&self, signal: Option<Signal>) -> bool {
        let _ = &self.mark;
        self.group.is_some_and(|group| match signal {
            Some(signal) => process::kill_process_group(group, signal).is_ok(),
            None => process::test_kill_process_group(group).is_ok(),
        })
    }
}

#[cfg(target_os = "linux")]
fn pid_of(entry: &std::fs::DirEntry) -> Option<Pid> {
    Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)
}

/// The group in `/proc/PID/stat`, unless the process is a zombie, as orphans are until PID 1 reaps them.
#[cfg(target_os = "linux")]
fn living_group(stat: &[u8]) -> Option<Pid> {
    let after_name = str::from_utf8(stat.rsplit(|&byte| byte == b')').next()?).ok()?;
    let mut fields = after_name.split_whitespace();
    fields.next().filter(|state| *state != "Z")?;
    Pid::from_raw(fields.nth(1)?.parse().ok().filter(|id| *id > 0)?)
}
