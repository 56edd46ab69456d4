//! What it takes to test a tree on another machine than the one that built it.
//!
//! Packing the tree, and checking that it is of the right sources, are left to the pipeline.

use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::path::Path;

use gantry_toolchain::Kind;
use memchr::memmem;
use walkdir::WalkDir;

use super::Configured;
use crate::error::Error;
use crate::tools::Tools;
use crate::tree::{Entered, Report, Tree};

/// The endings of the files that only a build reads.
const INTERMEDIATE: [&str; 5] = [".o", ".o.d", ".gch", ".pch", ".gcm"];

/// The flags and the compilers that make code for the processor of the machine that builds.
const NATIVE: [&str; 11] = [
    "-march=native",
    "-mcpu=native",
    "-xHost",
    "-xhost",
    " -fast ",
    " -fast\n",
    "-tp=native",
    "-tp=host",
    "nvc++",
    "/nvc ",
    "nvfortran",
];

/// Takes the tree that another job has left in the build folder. Only CMake has to be here.
pub(super) fn adopt(tree: &Tree) -> Result<Configured, Error> {
    let mut exec = tree.exec();
    let mut tools = Tools::default();
    if !exec.is_dry_run() {
        let finder = &tree.workspace.finder;
        let cmake = finder.find(&exec, &Kind::CMake.into())?;
        tree.report(Report::Tool(&cmake));
        exec = exec.with_env(cmake.env.clone());
        tools.cmake = Some(cmake);
        // The programs may need the libraries that come with their compiler.
        for want in tree.compilers.values() {
            if let Some(compiler) = finder.find_installed(&exec, want) {
                exec = exec.with_env(compiler.env);
            }
        }
    }
    let (Entered::First(in_use) | Entered::Again(in_use)) =
        tree.workspace.enter(&tree.name, String::new())?;
    Ok(Configured { tree: tree.clone(), tools, exec, in_use, unused_options: Vec::new() })
}

/// Whether `path`, from the top of a build folder, is an object file or the like. No test needs one.
pub fn is_intermediate(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    // Elsewhere, a file with such a name is the project's own.
    let is_cmakes = path.iter().any(|folder| folder == "CMakeFiles");
    name == ".ninja_deps" || (is_cmakes && INTERMEDIATE.iter().any(|end| name.ends_with(end)))
}

/// Whether the rules in this build folder compile anything for the builder's own processor.
pub fn is_native(build_dir: &Path) -> bool {
    for entry in WalkDir::new(build_dir).into_iter().flatten() {
        let name = entry.file_name().to_string_lossy();
        let has_rules = name.ends_with(".ninja") || name == "flags.make";
        // Rules that cannot be read could say anything.
        if has_rules && has_native_rule(entry.path()).unwrap_or(true) {
            return true;
        }
    }
    false
}

fn has_native_rule(rules: &Path) -> io::Result<bool> {
    let finders = NATIVE.map(memmem::Finder::new);
    let mut rules = BufReader::new(File::open(rules)?);
    let mut line = Vec::new();
    while rules.read_until(b'\n', &mut line)? > 0 {
        if finders.iter().any(|finder| finder.find(&line).is_some()) {
            return Ok(true);
        }
        line.clear();
    }
    Ok(false)
}
