//! The EDG front end: nvcc's `file(3): error: ...` and nvc++'s `"file", line 3: error: ...`.
//!
//! Intel's Fortran compilers, ifx and ifort, print nvcc's layout and are told from it by the file.

use super::is_build_tool;
use super::origin::{Frame, Trace};
use super::window::Around;
use crate::{Diagnostic, Location};

pub(super) fn error(at: Around<'_>) -> Option<Trace> {
    let (tool, place, rest) = placed(at.line())?;
    let (severity, message) = rest.split_once(':')?;
    let severity = severity.split(" #").next()?;
    let severities = ["error", "#error", "catastrophic error", "internal error", "fatal error"];
    if !severities.contains(&severity) {
        return None;
    }
    // Intel draws a line of dashes up to its caret, under source that need not be indented.
    let has_intels_caret = at.after().nth(1).is_some_and(|line| line.ends_with("-^"));
    if has_intels_caret || is_fortran(&place.file) {
        let quoted = &at.onwards[..if has_intels_caret { 3 } else { 1 }];
        return Some(Diagnostic::new("ifx", message).at(Some(place)).quoting(quoted).into());
    }
    let continues = |line: &&str| {
        !is_build_tool(line) && (line.starts_with([' ', '\t']) || line.ends_with("): here"))
    };
    let body: Vec<_> = at.after().take_while(continues).collect();
    let chain_start = body.iter().position(|line| line.trim_start().starts_with("detected during"));
    let (quoted, chain) = body.split_at(chain_start.unwrap_or(body.len()));

    // nvc++ wraps a long message, indenting it deeper than the source it quotes.
    let is_wrapped = |line: &&&str| tool == "nvc++" && line.starts_with("          ");
    let caret = quoted.iter().position(|line| line.trim() == "^");
    let before_source = caret.map_or(quoted.len(), |caret| caret.saturating_sub(1));
    let wrapped = quoted[..before_source].iter().take_while(is_wrapped);
    let message = wrapped.fold(message.to_owned(), |message, line| message + line);

    let calls = instantiations(chain, &place.file);
    let excerpt = [at.line()].into_iter().chain(quoted.iter().copied());
    let error = Diagnostic::new(tool, message).at(Some(place)).quoting(excerpt);
    Some(Trace { calls, ..error.into() })
}

fn is_fortran(file: &str) -> bool {
    let extension = file.rsplit('.').next().unwrap_or_default().to_ascii_lowercase();
    ["f", "for", "ftn", "fpp", "f77", "f90", "f95", "f03", "f08", "i90"].contains(&&*extension)
}

fn placed(line: &str) -> Option<(&'static str, Location, &str)> {
    let (head, rest) = line.split_once(": ")?;
    let (tool, (file, number)) = match head.strip_prefix('"') {
        Some(quoted) => ("nvc++", quoted.rsplit_once("\", line ")?),
        None => ("nvcc", head.strip_suffix(')')?.rsplit_once('(')?),
    };
    Some((tool, Location::new(file, number.parse().ok()?), rest))
}

/// Each link starts by saying what was instantiated, and may be wrapped over several lines.
fn instantiations(chain: &[&str], error_file: &str) -> Vec<Frame> {
    let starts_link = |line: &str| {
        let line = line.trim_start();
        ["instantiation of", "implicit ", "processing of", "[ "].iter().any(|s| line.starts_with(s))
    };
    let frame = |lines: &[&str]| {
        let link = lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ");
        let (file, line) = match placed(lines.last()?) {
            // Before CUDA 12, the place has a line of its own.
            Some((_, place, "here")) => (place.file, place.line),
            _ => {
                let (_, place) = link.rsplit_once(" at line ")?;
                let (line, file) = place.split_once(" of ").unwrap_or((place, ""));
                (file.trim_matches('"').to_owned(), line.parse().ok()?)
            }
        };
        let file = if file.is_empty() { error_file.into() } else { file };
        Some(Frame::new(Location::new(file, line), &link))
    };
    chain.chunk_by(|_, next| !starts_link(next)).filter_map(frame).collect()
}
