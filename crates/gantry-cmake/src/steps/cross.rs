//! Builds a small trial program beside a tree that is for another kind of machine.
//!
//! A program that cannot start looks to CTest like one that fails, which some tests expect. So
//! `ctest/emulator.rs` runs this one before any test is believed. It is built with the tree, so
//! that it travels to a job that has no compiler.

use std::env::consts::ARCH;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gantry_exec::cmd;
use gantry_toolchain::Language;

use super::Configured;
use super::chosen::{self, among_notes, cached};
use super::configure::command_for;
use crate::error::Error;
use crate::files;
use crate::tree::{EMULATOR, TOOLCHAIN_FILE, Tree};

/// What the trial program prints, before it ends with a failure.
pub(crate) const GREETING: &str = "the trial program has run";

const FOLDER: &str = "cross-trial";
/// In that folder, the emulator and the program as one CMake list, once the program is built.
const COMMAND: &str = "command";
/// In that folder, why the program was not built.
const PROBLEM: &str = "problem";

const PROJECT: &str = r#"cmake_minimum_required(VERSION 3.14...3.31)
project(GantryTrial @LANGUAGE@)
add_executable(trial @SOURCE@)
set_property(TARGET trial PROPERTY RUNTIME_OUTPUT_DIRECTORY "$<1:${CMAKE_BINARY_DIR}>")
file(GENERATE OUTPUT command CONTENT "${CMAKE_CROSSCOMPILING_EMULATOR};$<TARGET_FILE:trial>")
"#;

const PATIENCE: Duration = Duration::from_secs(600);

/// ELF's numbers for processors, with Rust's names for them.
const PROCESSORS: [(u16, &str); 4] =
    [(21, "powerpc64"), (62, "x86_64"), (183, "aarch64"), (243, "riscv64")];

/// A trial program, and the way in which CMake would start it as a test.
pub(crate) struct Trial {
    /// The emulator's command, which may be empty.
    pub(crate) emulator: Vec<String>,
    pub(crate) program: PathBuf,
}

impl Trial {
    /// Whether `tree` is for another machine.
    pub(crate) fn is_needed_by(tree: &Tree) -> bool {
        tree.own_file(FOLDER).exists()
    }

    /// The trial program of such a tree, or why it has none.
    pub(crate) fn read(tree: &Tree) -> Result<Self, String> {
        let folder = tree.own_file(FOLDER);
        let Ok(list) = fs::read_to_string(folder.join(COMMAND)) else {
            let problem = fs::read_to_string(folder.join(PROBLEM)).unwrap_or_default();
            return Err(format!(
                "the tree is built for another machine, and nothing shows that its tests can run \
                 here, since a trial program does not build: mend the toolchain file, or give \
                 --build-only\n{problem}"
            ));
        };
        let mut words: Vec<String> = list.split(';').map(str::to_owned).collect();
        let program = words.pop().unwrap_or_default().into();
        words.retain(|word| !word.is_empty());
        Ok(Self { emulator: words, program })
    }
}

/// Builds the trial program if the tree needs one. A failure is kept for the test step, since a
/// tree need not have one.
pub(super) fn build_trial(configured: &Configured) -> Result<(), Error> {
    let tree = &configured.tree;
    let folder = tree.own_file(FOLDER);
    if configured.exec.is_dry_run() || folder.join(COMMAND).exists() {
        return Ok(());
    }
    let Some(language) = main_language(tree) else { return Ok(()) };
    let processor = processor_of_tree(tree, language);
    if !is_for_another_machine(tree, processor) {
        return Ok(());
    }

    files::remove(&folder)?;
    write_project(&folder, language)?;
    let list = match compile(configured, &folder, language) {
        Ok(list) => list,
        Err(error) if configured.exec.cancel().check().is_err() => return Err(error.into()),
        // Many sites' files name the system although it is this one, and work only for their project.
        Err(_) if processor.is_some_and(is_this_processor) => return files::remove(&folder),
        Err(error) => return files::write(&folder.join(PROBLEM), &error.to_string()),
    };
    let name = Path::new(list.rsplit(';').next().unwrap_or_default()).file_name();
    let program = folder.join("build").join(name.unwrap_or_default());
    if processor.is_some() && processor_of(&program).is_some_and(|it| Some(it) != processor) {
        let problem = "the project chooses its processor by itself, and not by a toolchain file";
        return files::write(&folder.join(PROBLEM), problem);
    }
    files::write(&folder.join(COMMAND), &list)
}

fn main_language(tree: &Tree) -> Option<Language> {
    let is_enabled = |language: &Language| {
        among_notes(tree, &format!("CMake{}Compiler.cmake", language.cmake_name())).is_some()
    };
    [Language::Cxx, Language::C, Language::Fortran, Language::Cuda, Language::Hip]
        .into_iter()
        .find(is_enabled)
}

/// The processor of the program that CMake has built in order to learn about the compiler.
fn processor_of_tree(tree: &Tree, language: Language) -> Option<u16> {
    let name = format!("CMakeDetermineCompilerABI_{}.bin", language.cmake_name());
    processor_of(&among_notes(tree, &name)?)
}

/// The number of the processor that a program is for, if it is an ELF file.
pub(crate) fn processor_of(program: &Path) -> Option<u16> {
    let mut header = [0; 20];
    File::open(program).ok()?.read_exact(&mut header).ok()?;
    let number = [header[18], header[19]];
    match header {
        [0x7f, b'E', b'L', b'F', _, 1, ..] => Some(u16::from_le_bytes(number)),
        [0x7f, b'E', b'L', b'F', ..] => Some(u16::from_be_bytes(number)),
        _ => None,
    }
}

fn is_this_processor(number: u16) -> bool {
    PROCESSORS.contains(&(number, ARCH))
}

/// CMake's word is not enough, since it does not notice a cross compiler without a toolchain file.
fn is_for_another_machine(tree: &Tree, processor: Option<u16>) -> bool {
    let knows_this_one = PROCESSORS.iter().any(|(_, name)| *name == ARCH);
    if knows_this_one && processor.is_some_and(|number| !is_this_processor(number)) {
        return true;
    }
    let Some(file) = among_notes(tree, "CMakeSystem.cmake") else { return false };
    let notes = fs::read_to_string(file).unwrap_or_default();
    // On a Cray that only means the compute nodes, on which the tests start their own programs.
    notes.contains(r#"CMAKE_CROSSCOMPILING "TRUE""#) && !notes.contains("CrayLinuxEnvironment")
}

fn write_project(folder: &Path, language: Language) -> Result<(), Error> {
    let in_c = format!(
        "#include <stdio.h>\nint main(void) {{\n  puts(\"{GREETING}\");\n  return 3;\n}}\n"
    );
    let in_fortran = format!("program trial\n  print *, '{GREETING}'\n  stop 3\nend program\n");
    let (source, text) = match language {
        Language::Fortran => ("trial.f90", in_fortran),
        Language::C => ("trial.c", in_c),
        Language::Cuda => ("trial.cu", in_c),
        Language::Hip => ("trial.hip", in_c),
        _ => ("trial.cpp", in_c),
    };
    files::write(&folder.join("source").join(source), &text)?;
    let project = PROJECT.replace("@LANGUAGE@", language.cmake_name()).replace("@SOURCE@", source);
    files::write(&folder.join("source/CMakeLists.txt"), &project)
}

/// Configures and builds the project in `folder` as the tree is, and returns its command.
fn compile(
    configured: &Configured,
    folder: &Path,
    language: Language,
) -> Result<String, gantry_exec::Error> {
    let Configured { tree, tools, exec, .. } = configured;
    let dir = folder.join("build");
    let mut configure = command_for(&folder.join("source"), &dir, tree, tools, exec);
    // The project itself may have set these.
    let cache = chosen::cache(tree);
    for name in [TOOLCHAIN_FILE, EMULATOR] {
        configure = configure.args(cached(&cache, name).map(|value| format!("-D{name}={value}")));
    }
    if let Some(compiler) = chosen::compiler(tree, language, &cache)
        && tools.files.is_empty()
        && !tree.compilers.contains_key(&language)
    {
        configure = configure.arg(format!("-D{}={compiler}", language.cmake_variable("COMPILER")));
    }
    // These may be paths in the project's own source.
    for hook in ["INCLUDE", "INCLUDE_BEFORE", "TOP_LEVEL_INCLUDES"] {
        configure = configure.arg(format!("-UCMAKE_PROJECT_{hook}"));
    }
    // The stage's checkers are for the project's own code.
    for checker in
        ["CLANG_TIDY", "CPPCHECK", "CPPLINT", "INCLUDE_WHAT_YOU_USE", "COMPILER_LAUNCHER"]
    {
        configure = configure.args(["C", "CXX"].map(|it| format!("-DCMAKE_{it}_{checker}=")));
    }
    exec.ask(configure.timeout(PATIENCE))?;
    exec.ask(cmd!(tools.beside_cmake("cmake"), "--build", &dir).timeout(PATIENCE))?;
    exec.read_file(dir.join(COMMAND))
}
