//! Compiles a tree's sanitizers in, makes sure that they are, and sets their options for its tests.
//!
//! The flags for each compiler are in `sanitize.cmake`, since only CMake knows which it has chosen.

use std::fs;
use std::path::PathBuf;

use gantry_exec::{Exec, cmd};

use super::{chosen, instrument};
use crate::error::Error;
use crate::tree::Sanitizer::{self, Address, Leak, Thread, Undefined, Valgrind};
use crate::tree::supervisor::Half;
use crate::tree::{Tree, Variables};

const OUTCOME: &str = "sanitize.outcome";

/// Each runtime's variable, and the options that come before the user's own.
const OPTIONS: [(Sanitizer, &str, &str); 4] = [
    // CUDA maps memory into the gap that AddressSanitizer would otherwise protect.
    (Address, "ASAN_OPTIONS", "protect_shadow_gap=0"),
    (Undefined, "UBSAN_OPTIONS", "halt_on_error=1:print_stacktrace=1"),
    (Thread, "TSAN_OPTIONS", "second_deadlock_stack=1"),
    (Leak, "LSAN_OPTIONS", "print_suppressions=0"),
];

/// Refuses what could never check a test, before anything is built.
pub(super) fn check_possible(tree: &Tree) -> Result<(), Error> {
    tree.check_sanitizers_agree()?;
    let exec = tree.exec();
    if exec.is_dry_run() || tree.sanitizers.is_empty() {
        return Ok(());
    }
    for (kind, file) in &tree.suppressions {
        // Without its file a sanitizer ends every program at once, which some tests take for a pass.
        exec.read_file(file).map_err(|error| {
            Error::Refused(format!("the suppressions for {kind} cannot be used: {error}"))
        })?;
    }
    let workspace = &tree.workspace;
    if let Some(checker) = tree.checker()
        && !workspace.overrides.build_only
        && workspace.half != Some(Half::Build)
    {
        find_checker(tree, &exec, checker)?;
    }
    Ok(())
}

/// The program of `checker`. CUDA's folder is often not on PATH, even where nvcc is known.
pub(crate) fn find_checker(tree: &Tree, exec: &Exec, checker: Sanitizer) -> Result<PathBuf, Error> {
    let lack =
        |what: &str| Error::MachineLacks(format!("{checker} needs {what} where the tests run"));
    if checker == Valgrind {
        return exec.which("valgrind").ok_or_else(|| lack("Valgrind: install it"));
    }
    let beside_nvcc = || {
        let nvcc =
            tree.workspace.finder.find_installed(exec, &gantry_toolchain::Kind::Nvcc.into())?;
        exec.which(nvcc.path.with_file_name("compute-sanitizer"))
    };
    let found = exec.which("compute-sanitizer").or_else(beside_nvcc);
    found.ok_or_else(|| lack("compute-sanitizer, from the CUDA toolkit: put it on PATH"))
}

/// Tells the script what to add.
pub(super) fn add_variables(tree: &Tree, variables: &mut Variables) {
    if tree.sanitizers.is_empty() {
        return;
    }
    variables.append(
        "GANTRY_SANITIZE",
        ";",
        tree.compiled_sanitizers().iter().map(ToString::to_string),
    );
    // A test's own UBSAN_OPTIONS cannot undo this, but nor can a suppression.
    if tree.sanitizers.contains(&Undefined) && !tree.suppressions.contains_key(&Undefined) {
        variables.set("GANTRY_UNDEFINED_IS_FATAL", "ON");
    }
    if let Some(checker) = tree.checker() {
        variables.set("GANTRY_CHECKER", checker.to_string());
    }
}

/// Fails unless the script has said that the sanitizers work. A dependency may have only headers.
pub(super) fn check_outcome(tree: &Tree, needs_code: bool) -> Result<(), Error> {
    if tree.sanitizers.is_empty() || tree.workspace.exec.is_dry_run() {
        return Ok(());
    }
    let kinds = Vec::from_iter(tree.sanitizers.iter().map(ToString::to_string)).join(",");
    let outcome = fs::read_to_string(tree.own_file(OUTCOME)).unwrap_or_default();
    match outcome.split_once(' ').unwrap_or((&outcome, "")) {
        ("good", _) => Ok(()),
        ("nothing", _) if !needs_code => Ok(()),
        ("nothing", _) => Err(Error::Refused(format!(
            "the project compiles nothing for {kinds} to check; if it is a superbuild, name the inner project"
        ))),
        ("unknown", compiler) => Err(Error::Refused(format!(
            "{compiler} has no sanitizers: use GCC, Clang or a compiler based on it, or valgrind"
        ))),
        ("unlinkable", compiler) => Err(Error::MachineLacks(format!(
            "{compiler} cannot build a program with {kinds}: install its sanitizers' libraries, \
             such as libasan or libclang-rt; its words are in the log"
        ))),
        _ => Err(instrument::not_run(&kinds)),
    }
}

/// Warns that GCC's OpenMP library is not instrumented, so that correct code seems to race.
pub(super) fn warn_of_openmp(tree: &Tree) {
    if !tree.sanitizers.contains(&Thread) || tree.workspace.exec.is_dry_run() {
        return;
    }
    if chosen::cached(&chosen::cache(tree), "OpenMP_gomp_LIBRARY").is_some() {
        tree.warn(
            "thread reports races in correct code under GCC's OpenMP: use Clang, or turn OpenMP off",
        );
    }
}

/// Returns `exec` with the runtimes' options. The user's own come later, and so outrank most.
pub(super) fn with_options(tree: &Tree, exec: &Exec) -> Exec {
    let compiled = tree.compiled_sanitizers();
    let symbolizer = if compiled.is_empty() { None } else { symbolizer_option(exec) };
    let mut variables = Vec::new();
    for (kind, name, usual) in OPTIONS {
        let is_used = compiled.contains(&kind) || (kind == Leak && compiled.contains(&Address));
        if !is_used {
            continue;
        }
        let mut options = vec![usual.to_owned()];
        options.extend(symbolizer.clone());
        options.extend(exec.var(name));
        if let Some(file) = tree.suppressions.get(&kind) {
            options.push(format!("suppressions=\"{}\"", file.display()));
        }
        if kind == Leak && compiled.contains(&Leak) {
            options.push("detect_leaks=1".to_owned());
        }
        // A report in a file would go unread.
        options.push("log_path=stderr".to_owned());
        variables.push((name, options.join(":")));
    }
    exec.with_env(variables)
}

/// Names a program that turns addresses into lines. Debian's Clang looks only for its own release's,
/// which is in another package, and without one its reports name no line.
fn symbolizer_option(exec: &Exec) -> Option<String> {
    const FIND: &str = r#"for name in "$ASAN_SYMBOLIZER_PATH" llvm-symbolizer \
        /usr/bin/llvm-symbolizer-* addr2line; do
        found=$(command -v "$name") && [ -x "$found" ] && echo "$found" && break; done"#;
    if exec.is_dry_run() {
        return None;
    }
    let program = exec.ask(cmd!("sh", "-c", FIND)).ok()?;
    Some(format!("external_symbolizer_path=\"{program}\""))
}
