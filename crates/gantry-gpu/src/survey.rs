//! The state of the search for one vendor's devices.
//!
//! It runs the vendor's tools under a timeout, and collects problems and notes. Reading what the
//! tools print is left to the vendor's module.

use std::time::Duration;

use gantry_exec::{Captured, Cmd, Error, Exec, Interrupt};

use crate::inventory::{Inventory, Problem};
use crate::sysroot::Sysroot;
use crate::vendor::Vendor;

const TIMEOUT: Duration = Duration::from_secs(10);
const TIMEOUT_VAR: &str = "GANTRY_GPU_TIMEOUT";

/// Where to look for one vendor's devices, and what has been found so far.
pub(crate) struct Survey<'a> {
    pub(crate) exec: &'a Exec,
    pub(crate) root: Sysroot<'a>,
    pub(crate) found: Inventory,
    vendor: Vendor,
}

impl<'a> Survey<'a> {
    pub(crate) fn new(exec: &'a Exec, vendor: Vendor) -> Self {
        Self { exec, root: Sysroot::new(exec), found: Inventory::default(), vendor }
    }

    /// Records a fault of the machine, once.
    pub(crate) fn problem(&mut self, message: impl Into<String>, cure: impl Into<String>) {
        push_new(&mut self.found.problems, Problem::new(self.vendor, message, cure));
    }

    /// Records a remark that is not a fault, once.
    pub(crate) fn note(&mut self, note: impl AsRef<str>) {
        push_new(&mut self.found.notes, format!("{}: {}", self.vendor, note.as_ref()));
    }

    pub(crate) fn is_healthy(&self) -> bool {
        self.found.problems.is_empty()
    }

    /// Runs a vendor's tool. If it cannot start or finish, records why and returns `None`.
    pub(crate) fn ask(&mut self, cmd: Cmd) -> Option<Captured> {
        let tool = cmd.get_title().into_owned();
        let error = match self.exec.probe(cmd.timeout(self.timeout())) {
            Ok(answer) => return Some(answer),
            Err(error) => error,
        };
        match error {
            Error::Interrupted { interrupt: Interrupt::TimedOut(limit), .. }
                if self.exec.cancel().check().is_ok() =>
            {
                self.problem(
                    format!("{tool} timed out after {limit:?}, so the driver has probably hung"),
                    format!(
                        "look in dmesg, then reset the GPU or reboot; if the machine is only \
                         slow, set {TIMEOUT_VAR} to more seconds"
                    ),
                );
            }
            Error::Interrupted { interrupt, .. } => self.note(format!("{tool} {interrupt}")),
            error => self.problem(error.to_string(), format!("check that {tool} runs by hand")),
        }
        None
    }

    fn timeout(&mut self) -> Duration {
        let Some(text) = self.exec.var(TIMEOUT_VAR) else { return TIMEOUT };
        if let Some(timeout) = parse_timeout(&text) {
            return timeout;
        }
        self.note(format!("{TIMEOUT_VAR}={text} is ignored: give a number of seconds"));
        TIMEOUT
    }
}

/// Parses a positive number of seconds, such as `30` or `2.5s`.
fn parse_timeout(text: &str) -> Option<Duration> {
    let seconds: f64 = text.trim().trim_end_matches('s').parse().ok()?;
    if seconds <= 0.0 {
        return None;
    }
    Duration::try_from_secs_f64(seconds).ok()
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

/// Every line that a tool printed. Each of these tools puts errors on either stream.
pub(crate) fn lines(answer: &Captured) -> impl Iterator<Item = &str> {
    let lines = answer.stderr.lines().chain(answer.stdout.lines());
    lines.map(str::trim).filter(|line| !line.is_empty())
}

/// How a tool ended and how its output began, on one line.
pub(crate) fn outcome(tool: &str, answer: &Captured) -> String {
    let start: Vec<_> = lines(answer).take(2).collect();
    if start.is_empty() {
        format!("{tool} {} and printed nothing", answer.exit)
    } else {
        format!("{tool} {} and printed `{}`", answer.exit, start.join(" / "))
    }
}
