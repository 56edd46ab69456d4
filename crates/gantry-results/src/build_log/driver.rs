//! Errors that a program reports under its own name, such as an unknown flag.

use super::gnu::without_severity;
use super::origin::Trace;
use super::window::Around;
use crate::{Diagnostic, Location};

pub(super) fn error(at: Around<'_>) -> Option<Trace> {
    let error = [cuda_tool, nvhpc, intel, named].iter().find_map(|error| error(at.line()))?;
    // The linker's own words, which were not recognised, come just before its driver's.
    let is_link =
        ["ld returned", "linker command failed"].iter().any(|s| error.message.contains(s));
    let earlier = &at.before[at.before.len().saturating_sub(if is_link { 4 } else { 0 })..];
    Some(error.quoting(earlier).quoting([at.line()]).into())
}

/// `g++: error: ...`, or a bare `error: ...`.
fn named(line: &str) -> Option<Diagnostic> {
    if let Some(message) = without_severity(line) {
        return Some(Diagnostic::new("build", message));
    }
    let (program, rest) = line.split_once(": ")?;
    let name = program.rsplit('/').next().filter(|name| !name.contains([' ', '"']))?;
    Some(Diagnostic::new(name, without_severity(rest)?))
}

/// Reads the numbered errors of Intel's drivers, such as `ifx: error #10236: ...`.
fn intel(line: &str) -> Option<Diagnostic> {
    let (program, rest) = line.split_once(": error #")?;
    let (_, message) = rest.split_once(": ")?;
    if !matches!(program, "ifx" | "ifort" | "icx" | "icpx" | "icc" | "icpc") {
        return None;
    }
    Some(Diagnostic::new(program, message))
}

/// `nvcc fatal   : ...`, and the same from ptxas and nvlink.
fn cuda_tool(line: &str) -> Option<Diagnostic> {
    let (head, message) = line.split_once(" : ")?;
    let (program, severity) = (head.split(' ').next()?, head.split_whitespace().last()?);
    let is_cuda = matches!(program, "nvcc" | "ptxas" | "nvlink" | "fatbinary");
    (is_cuda && matches!(severity, "error" | "fatal")).then(|| Diagnostic::new(program, message))
}

/// The compilers that descend from PGI's, by the name that starts their numbered messages.
const PGI_FAMILY: [(&str, &str); 4] =
    [("NVC++", "nvc++"), ("NVFORTRAN", "nvfortran"), ("PGF90", "pgfortran"), ("F90", "flang")];

/// Reads the driver's `nvc++-Error-...`, and the compiler's `NVC++-S-0155-... (file: 3)`.
fn nvhpc(line: &str) -> Option<Diagnostic> {
    let (name, rest) = line.split_once('-')?;
    let (severity, text) = rest.split_once('-')?;
    let (_, tool) =
        PGI_FAMILY.into_iter().find(|(prefix, tool)| name == *prefix || name == *tool)?;
    if matches!(severity, "Error" | "Fatal") {
        return Some(Diagnostic::new(tool, text));
    }
    if !matches!(severity, "S" | "F") {
        return None;
    }
    let (_, text) = text.split_once('-')?;
    let placed = || {
        let (message, place) = text.strip_suffix(')')?.rsplit_once('(')?;
        let (file, line) = place.rsplit_once(": ")?;
        Some(Diagnostic::new(tool, message).at(Some(Location::new(file, line.parse().ok()?))))
    };
    placed().or_else(|| Some(Diagnostic::new(tool, text)))
}
