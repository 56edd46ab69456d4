//! Reads which step failed, and its CMake target, from make's and Ninja's own lines.

use std::io;

use super::is_build_tool;
use super::window::{Around, Window};
use crate::Diagnostic;

/// The targets whose `CMakeFiles/NAME.dir/` folders `text` mentions.
fn targets(text: &str) -> impl Iterator<Item = &str> + Clone {
    let names = text.split("CMakeFiles/").skip(1).filter_map(|path| path.split_once(".dir/"));
    names.map(|(name, _)| name).filter(|name| !name.contains([' ', '/']))
}

/// `at` is a `FAILED: outputs` line, which the job's command follows.
pub(super) fn of_ninja(at: Around<'_>) -> Option<String> {
    // A link's output is not in its target's folder, but its objects are, among others' objects.
    let mut linked = targets(at.after().next().unwrap_or_default());
    let is_output = |name: &&str| {
        let mut files = at.line().split([' ', '/']).filter_map(|file| file.split('.').next());
        files.any(|stem| stem == *name || stem.strip_prefix("lib") == Some(name))
    };
    let custom = || at.line().split_once("CMakeFiles/")?.1.split([' ', '/']).next();
    let target = targets(at.line()).next().or_else(custom);
    target.or_else(|| linked.clone().find(is_output)).or_else(|| linked.next()).map(Into::into)
}

/// Parallel jobs fail in any order, so one that compiled any of `files` is preferred to the first.
pub(super) fn of_make(log: &mut Window<'_>, files: &[String]) -> io::Result<Option<String>> {
    let mut first = None;
    while let Some(at) = log.advance()? {
        let Some(failure) = make_failure(at.line()) else { continue };
        let target = targets(failure).next().map(str::to_owned);
        if target.is_some() && files.iter().any(|file| failure.contains(&format!("/{file}.o]"))) {
            return Ok(target);
        }
        first = first.or(target);
    }
    Ok(first)
}

fn make_failure(line: &str) -> Option<&str> {
    let (_, failure) = line.split_once(": *** ").filter(|_| is_build_tool(line))?;
    let is_no_cause = ["Waiting for", "Deleting ", "(ignored)", "] Interrupt", "] Terminated"];
    (!is_no_cause.iter().any(|words| failure.contains(words))).then_some(failure)
}

/// Reads `FAILED: outputs`, and the exit code that Ninja 1.13 puts before the outputs.
pub(crate) fn ninja_failure(line: &str) -> Option<(Option<&str>, &str)> {
    let failure = line.strip_prefix("FAILED: ")?;
    match failure.strip_prefix("[code=").and_then(|rest| rest.split_once("] ")) {
        Some((code, outputs)) => Some((Some(code), outputs)),
        None => Some((None, failure)),
    }
}

/// All there is to say of a step whose own output holds no error that is recognised.
pub(super) fn failed_step(at: Around<'_>) -> Option<Diagnostic> {
    if let Some((_, outputs)) = ninja_failure(at.line()) {
        let job = at.after().take_while(|line| !is_build_tool(line)).count();
        let printed = &at.onwards[job.saturating_sub(7).max(1)..=job];
        let error = Diagnostic::new("ninja", format!("could not make {outputs}")).quoting(printed);
        return Some(Diagnostic { target: of_ninja(at), ..error });
    }
    let failure = make_failure(at.line())?;
    let job = at.back().take(7).take_while(|line| !is_build_tool(line)).count();
    let error = Diagnostic::new("make", failure).quoting(&at.before[at.before.len() - job..]);
    let target = targets(failure).next().map(Into::into);
    Some(Diagnostic { target, ..error.quoting([at.line()]) })
}
