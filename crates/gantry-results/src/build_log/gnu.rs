//! `file:line:column: error: ...`, from GCC, Clang, clang-tidy and the compilers built on Clang,
//! such as hipcc and icpx.

use super::is_build_tool;
use super::origin::{Frame, Trace};
use super::window::Around;
use crate::{Diagnostic, Location};

const SEVERITIES: [&str; 6] = [
    "error: ",
    "fatal error: ",
    "Error: ",
    "Fatal Error: ",
    "internal compiler error: ",
    "sorry, unimplemented: ",
];

/// The notes that name a use of a template or macro, and not a declaration or a candidate.
const USES: [&str; 6] = [
    "note: in instantiation of",
    "note: in expansion of macro",
    "note: in call to",
    "note: while substituting",
    "note: in implicit",
    "note: called by",
];

pub(super) fn error(at: Around<'_>) -> Option<Trace> {
    let (place, rest) = placed(at.line())?;
    let message = without_severity(rest)?;
    let notes = at.after().take_while(|line| !is_diagnostic(line) && !is_clang_summary(line));

    let mut calls: Vec<_> = notes.filter_map(|line| frame(line, &USES)).collect();
    calls.extend(instantiations(at, &place.file));
    let error = Diagnostic::new(tool(at), message).at(Some(place)).quoting(snippet(at));
    Some(Trace { error, calls, includes: includes(at) })
}

pub(super) fn without_severity(text: &str) -> Option<&str> {
    SEVERITIES.iter().find_map(|severity| text.strip_prefix(severity))
}

pub(super) fn placed(line: &str) -> Option<(Location, &str)> {
    let (head, rest) = line.split_once(": ")?;
    Some((Location::parse(head)?, rest.trim_start()))
}

fn frame(line: &str, starts: &[&str]) -> Option<Frame> {
    let (place, rest) = placed(line)?;
    starts.iter().any(|start| rest.starts_with(start)).then(|| Frame::new(place, line))
}

fn is_diagnostic(line: &str) -> bool {
    placed(line)
        .is_some_and(|(_, rest)| rest.starts_with("warning: ") || without_severity(rest).is_some())
}

fn is_clang_summary(line: &str) -> bool {
    line.starts_with(|c: char| c.is_ascii_digit())
        && (line.contains(" error generated") || line.contains(" errors generated"))
}

fn tool(at: Around<'_>) -> &'static str {
    let is_clangs = |line: &str| is_clang_summary(line) || line.ends_with(" requested here");
    if at.line().ends_with("-warnings-as-errors]")
        || at.line().ends_with("[clang-diagnostic-error]")
    {
        "clang-tidy"
    } else if at.line().contains("[-Werror,") || at.after().any(is_clangs) {
        "clang"
    } else {
        "gcc"
    }
}

/// The error's line, and the source quoted under it as far as the caret.
fn snippet(at: Around<'_>) -> &[String] {
    let is_caret = |line: &str| line.contains('^') && line.chars().all(|c| " \t|^~".contains(c));
    let mut quoted =
        at.after().take(4).take_while(|line| !is_build_tool(line) && placed(line).is_none());
    &at.onwards[..quoted.position(is_caret).map_or(1, |caret| caret + 2)]
}

/// GCC prints the chain above the error, under a heading, and once for all of a function's messages.
fn instantiations(at: Around<'_>, file: &str) -> Vec<Frame> {
    let (mut chain, mut passed_another) = (Vec::new(), false);
    for line in at.back().take_while(|line| !line.starts_with("FAILED: ")) {
        let heading = line.split_once(": In ").or_else(|| line.split_once(": At "));
        let is_ours = match heading {
            Some((heading_file, _)) => heading_file == file || !passed_another,
            None if line.starts_with("In ") && line.ends_with(',') && !is_include(line) => {
                !passed_another
            }
            None => {
                passed_another |= is_diagnostic(line) || is_build_tool(line);
                let starts =
                    ["required ", "recursively required ", "in ‘constexpr’", "in 'constexpr'"];
                chain.extend(frame(line, &starts).or_else(|| inlined(line)));
                continue;
            }
        };
        if is_ours {
            chain.reverse();
            return chain;
        }
        chain.clear();
    }
    Vec::new()
}

fn inlined(line: &str) -> Option<Frame> {
    let (_, place) = line.trim_start().strip_prefix("inlined from ")?.rsplit_once(" at ")?;
    Some(Frame::new(Location::parse(place.trim_end_matches([',', ':']))?, line))
}

fn is_include(line: &str) -> bool {
    line.starts_with("In file included from ")
}

/// GCC lists includes from the inside out under one heading; Clang from the outside in, a heading each.
fn includes(at: Around<'_>) -> Vec<Frame> {
    let (mut chain, mut group) = (Vec::new(), Vec::new());
    for line in at.back().take_while(|line| !is_diagnostic(line) && !is_build_tool(line)) {
        let text = line.strip_prefix("In file included").unwrap_or(line).trim_start();
        let place = text.strip_prefix("from ").map(|place| place.trim_end_matches([',', ':']));
        group.extend(place.and_then(Location::parse).map(|place| Frame::new(place, line)));
        if is_include(line) {
            chain.extend(group.drain(..).rev());
        }
    }
    chain
}
