//! Recognises the lines with which CMake, make and Ninja report their progress.
//!
//! These lines separate the output of one job from that of the next.

/// The stage of the build, as the log's latest line of progress shows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Phase {
    /// There has been no line of progress yet.
    Unknown,
    /// CMake is configuring. Its probes may print errors that do no harm.
    Configuring,
    /// Ninja is running jobs. It announces those that fail, so the others' errors do no harm.
    Ninja,
    /// Ninja has announced a failed job, whose output follows.
    NinjaFailed,
    /// make is running jobs.
    Make,
}

impl Phase {
    /// Returns the phase that `line` starts, or `None` if it is not a line of progress.
    pub(super) fn after(self, line: &str) -> Option<Self> {
        if line.starts_with("FAILED: ") {
            return Some(Self::NinjaFailed);
        }
        if line.starts_with("-- ") {
            return match self {
                Self::Unknown | Self::Configuring => Some(Self::Configuring),
                Self::Ninja | Self::NinjaFailed | Self::Make => None,
            };
        }
        // Ninja counts its jobs as `[3/10]`, and make as `[ 30%]`.
        let (progress, _) = line.strip_prefix('[')?.split_once("] ")?;
        if let Some((done, all)) = progress.split_once('/')
            && is_number(done)
            && is_number(all)
        {
            return Some(Self::Ninja);
        }
        if progress.strip_suffix('%').is_some_and(is_number) {
            return Some(Self::Make);
        }
        None
    }
}

fn is_number(text: &str) -> bool {
    text.trim().parse::<u32>().is_ok()
}

/// Whether make or Ninja printed this line.
pub(crate) fn is_build_tool(line: &str) -> bool {
    const PREFIXES: [&str; 5] = ["make[", "make: ", "gmake[", "gmake: ", "ninja: "];
    let is_progress = Phase::Make.after(line).is_some();
    is_progress || PREFIXES.iter().any(|prefix| line.starts_with(prefix))
}

/// What Ninja's `FAILED: outputs` line says.
pub(crate) struct NinjaFailure<'a> {
    /// The job's exit code, which Ninja prints from version 1.13 on.
    pub(crate) code: Option<&'a str>,
    /// The files that the job should have made, separated by spaces.
    pub(crate) outputs: &'a str,
}

/// Reads `FAILED: outputs` or `FAILED: [code=1] outputs`.
pub(crate) fn ninja_failure(line: &str) -> Option<NinjaFailure<'_>> {
    let failure = line.strip_prefix("FAILED: ")?;
    match failure.strip_prefix("[code=").and_then(|rest| rest.split_once("] ")) {
        Some((code, outputs)) => Some(NinjaFailure { code: Some(code), outputs }),
        None => Some(NinjaFailure { code: None, outputs: failure }),
    }
}

/// Returns the message of `make: *** message`, unless it reports no cause of a failure.
pub(super) fn make_failure(line: &str) -> Option<&str> {
    const NOT_A_CAUSE: [&str; 5] =
        ["Waiting for", "Deleting ", "(ignored)", "] Interrupt", "] Terminated"];
    let (_, failure) = line.split_once(": *** ")?;
    if !is_build_tool(line) || NOT_A_CAUSE.iter().any(|words| failure.contains(words)) {
        return None;
    }
    Some(failure)
}
