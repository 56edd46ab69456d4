//! Recognises what MPI launchers say of a rank that died or aborted: Open MPI, the Hydra of MPICH
//! and Intel MPI, and srun.
//!
//! A rank that only exited with a status other than 0 is no finding, since a framework does that
//! after any failed case.

use gantry_bytes::text::around;

use crate::diagnostic::Diagnostic;
use crate::test_output::line::{after, split_number};

const NOTICED: &str = "noticed that process rank ";
const LEFT: &str = "has exited due to process rank ";
const ABORTED: &str = "MPI_ABORT was invoked on rank ";
const MPICH_ABORTED: &str = "application called MPI_Abort(";
const HYDRA: &str = "BAD TERMINATION OF ONE OF YOUR APPLICATION PROCESSES";
const SRUN: &str = "srun: error: ";

pub(super) const WORDS: &[&str] = &[NOTICED, LEFT, ABORTED, MPICH_ABORTED, HYDRA, SRUN];

/// How many lines a launcher's message may take.
pub(super) const REPORT_LINES: usize = 7;

/// Whether a finding may start at this line.
pub(super) fn is_heading(text: &str) -> bool {
    WORDS.iter().any(|words| text.contains(words))
}

/// Finds the report of the rank whose death is most likely the cause.
///
/// The launcher itself kills the other ranks after the first has died, so a killed rank is chosen
/// only if there is no other.
pub(crate) fn find(lines: &[&str]) -> Option<Diagnostic> {
    let mut killed = None;
    for index in 0..lines.len() {
        let Some(death) = report(&lines[index..]) else { continue };
        if !death.message.contains("Killed") && !death.message.contains("Terminated") {
            return Some(death);
        }
        killed.get_or_insert(death);
    }
    killed
}

/// The finding that starts at the first of `lines`.
pub(super) fn report(lines: &[&str]) -> Option<Diagnostic> {
    if !is_heading(lines[0]) {
        return None;
    }
    let lines = &lines[..lines.len().min(REPORT_LINES)];
    let is_message = |line: &&&str| !line.is_empty() && !line.starts_with("-----");
    let paragraph: Vec<_> = lines.iter().take_while(is_message).copied().collect();
    // Open MPI wraps its sentences, at places that differ between versions.
    let message = open_mpi(&paragraph.join(" "), lines[0])
        .or_else(|| mpich_abort(lines[0]))
        .or_else(|| hydra(lines))
        .or_else(|| srun(lines[0]))?;
    Some(Diagnostic::new("MPI", message).quoting(paragraph))
}

fn open_mpi(paragraph: &str, first_line: &str) -> Option<String> {
    if let Some((rank, _)) = after(first_line, NOTICED).and_then(split_number) {
        let signal = after(paragraph, " signal ")?.split('.').next()?;
        return Some(format!("rank {rank} died of signal {signal}"));
    }
    if let Some((rank, _)) = after(first_line, LEFT).and_then(split_number) {
        return Some(format!("rank {rank} exited without calling MPI_Finalize"));
    }
    let (rank, _) = after(first_line, ABORTED).and_then(split_number)?;
    // The first letter is left out so that both `errorcode` and `Errorcode` match.
    let code = after(paragraph, "rrorcode").unwrap_or_default().trim_start_matches([':', ' ']);
    match code.split([' ', '.']).next() {
        None | Some("") => Some(format!("rank {rank} called MPI_Abort")),
        Some(code) => Some(format!("rank {rank} called MPI_Abort with code {code}")),
    }
}

/// Reads `application called MPI_Abort(MPI_COMM_WORLD, 3) - process 1`.
fn mpich_abort(text: &str) -> Option<String> {
    let (arguments, rank) = around(after(text, MPICH_ABORTED)?, ") - process ")?;
    let code = after(arguments, ", ")?;
    Some(format!("rank {} called MPI_Abort with code {code}", split_number(rank)?.0))
}

/// Intel MPI's Hydra names the rank, and MPICH's only the process.
fn hydra(lines: &[&str]) -> Option<String> {
    if !lines[0].contains(HYDRA) {
        return None;
    }
    let field = |label| lines.iter().find_map(|line| after(line, label));
    let who = match field("=   RANK ").and_then(split_number) {
        Some((rank, _)) => format!("rank {rank}"),
        None => "a rank".to_owned(),
    };
    if let Some(signal) = field("KILLED BY SIGNAL: ") {
        return Some(format!("{who} died of signal {signal}"));
    }
    let (name, number) = around(field("WITH THE EXIT STRING: ")?, " (signal ")?;
    Some(format!("{who} died of signal {} ({name})", split_number(number)?.0))
}

/// Reads `srun: error: node1: task 1: Segmentation fault`, or `tasks 0-3`.
fn srun(text: &str) -> Option<String> {
    let rest = after(after(text, SRUN)?, ": task")?;
    let (ranks, how) = rest.trim_start_matches('s').trim_start().split_once(": ")?;
    if how.starts_with("Exited with exit code") {
        return None;
    }
    Some(format!("rank {ranks} died: {how}"))
}
