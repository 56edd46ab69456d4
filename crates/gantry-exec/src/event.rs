//! What is said about commands while they run.

use std::time::Duration;

use crate::{Cmd, Error};

/// What libraries say instead of printing. Listen with [`Exec::on_event`](crate::Exec::on_event).
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// A step starts. Probes are not steps.
    Started(&'a Cmd),
    /// A step printed this, in whatever pieces it arrived.
    Output(&'a [u8]),
    /// A step has ended.
    #[non_exhaustive]
    Finished {
        /// The step.
        cmd: &'a Cmd,
        /// How long it ran.
        elapsed: Duration,
        /// Why it failed, unless it succeeded or its caller judges the exit status itself.
        failure: Option<&'a Error>,
    },
    /// Something that belongs in the log.
    Note(&'a str),
    /// Something that a person should see even when all passes.
    Warning(&'a str),
    /// The next step waits for this, such as `a free GPU`.
    Waiting(&'a str),
    /// That wait is over.
    #[non_exhaustive]
    Waited {
        /// What it was for.
        what: &'a str,
        /// How long it lasted.
        elapsed: Duration,
    },
    /// The work in hand has come this far.
    Progress {
        /// Units finished.
        done: u64,
        /// Units in all.
        total: u64,
    },
}

/// Appends `lines` to `out`, each behind `prefix`, for a listener that shows several commands at once.
pub fn prefix_lines(prefix: &str, lines: &[u8], out: &mut Vec<u8>) {
    gantry_bytes::text::prefix_lines(prefix, lines, out);
}
