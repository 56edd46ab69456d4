//! Has CMake add the options for sanitizers and coverage to every target of a project.
//!
//! `instrument.cmake` does that, with the functions of `sanitize.cmake` and `coverage.cmake`.

use crate::error::Error;
use crate::files;
use crate::tools::Tools;
use crate::tree::{Tree, Variables};

const SCRIPT: &str = "instrument.cmake";
const SCRIPTS: [(&str, &str); 3] = [
    (SCRIPT, include_str!("instrument.cmake")),
    ("sanitize.cmake", include_str!("sanitize.cmake")),
    ("coverage.cmake", include_str!("coverage.cmake")),
];
const PROJECT_INCLUDE: &str = "CMAKE_PROJECT_INCLUDE";

fn is_needed(tree: &Tree) -> bool {
    !tree.sanitizers.is_empty() || tree.workspace.overrides.coverage
}

/// Fails if CMake could not be made to read the script.
pub(super) fn check_tools(tree: &Tree, tools: &Tools) -> Result<(), Error> {
    if !is_needed(tree) {
        return Ok(());
    }
    if tools.cmake_is_before(3, 19) {
        let why = "sanitizers and coverage need CMake 3.19 or newer: put one on PATH";
        return Err(Error::MachineLacks(why.to_owned()));
    }
    if tools.files.sets(PROJECT_INCLUDE) {
        return Err(Error::Refused(format!(
            "a -C file or the toolchain file sets {PROJECT_INCLUDE}, which sanitizers and coverage \
             need too: set it with -D or in the stage, and both are read"
        )));
    }
    Ok(())
}

/// Has CMake read the script, which in turn reads the one that the user named, if any.
pub(super) fn add_variables(tree: &Tree, variables: &mut Variables) {
    if !is_needed(tree) {
        return;
    }
    if let Some(users) = variables.remove(PROJECT_INCLUDE) {
        variables.set("GANTRY_PROJECT_INCLUDE", users);
    }
    variables.set(PROJECT_INCLUDE, tree.own_file(SCRIPT));
    if tree.workspace.overrides.coverage {
        variables.set("GANTRY_COVERAGE", "ON");
    }
}

/// Writes the scripts into the emptied tree.
pub(super) fn write_into(tree: &Tree) -> Result<(), Error> {
    if is_needed(tree) {
        for (name, text) in SCRIPTS {
            files::write(&tree.own_file(name), text)?;
        }
    }
    Ok(())
}

/// The error for a script that has not run, so that `what` is missing from the project.
pub(super) fn not_run(what: &str) -> Error {
    Error::Refused(format!(
        "the project sets {PROJECT_INCLUDE} itself, so {what} could not be added to it"
    ))
}
