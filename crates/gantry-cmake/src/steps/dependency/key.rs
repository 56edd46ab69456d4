//! Says which builds of a dependency are the same, so that one can stand for the others.
//!
//! The key holds all that is known before a build. What shows only in the build, such as the compiler
//! that a toolchain file chose, is in the fingerprint, which is checked before each use.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use gantry_bundle::Processor;
use gantry_exec::{Var, cmd};
use gantry_toolchain::Mpi;

use super::fetch::{Content, digest_of_folder};
use crate::error::Error;
use crate::files::digest;
use crate::steps::configure::command;
use crate::tools::Tools;
use crate::tree::Tree;

/// Prints the system, the programs that CMake would pick by itself, and the environment.
const SURROUNDINGS: &str = r#"cat /etc/os-release "$CMAKE_TOOLCHAIN_FILE" 2>/dev/null; uname -m
if [ -x /usr/bin/sw_vers ]; then /usr/bin/sw_vers; xcrun --show-sdk-path; xcrun --show-sdk-version; fi
for name in cc c++ gfortran nvcc hipcc mpicc mpicxx; do readlink -f "$(command -v "$name")"; done 2>/dev/null
echo "$0"; env"#;
const THEN_VARIABLES: &str = "-- variables --";

/// Prints each argument's content as a checksum, and what it says that it is. A wrapper stays the
/// same file when the compiler behind it changes.
const COMPILERS: &str =
    r#"for compiler; do cksum <"$(command -v "$compiler")"; "$compiler" --version; done 2>&1; :"#;

/// The inherited variables that CMake or a compiler reads.
const READ: &str = "CC CXX FC CUDACXX CUDAHOSTCXX CUDAARCHS HIPCXX CFLAGS CXXFLAGS CPPFLAGS FFLAGS \
    CUDAFLAGS HIPFLAGS LDFLAGS CPATH C_INCLUDE_PATH CPLUS_INCLUDE_PATH LIBRARY_PATH PKG_CONFIG_PATH \
    CUDA_PATH ROCM_PATH LOADEDMODULES SPACK_ENV PATH MPI_HOME CONDA_PREFIX VIRTUAL_ENV \
    SDKROOT MACOSX_DEPLOYMENT_TARGET";
/// The starts of inherited variables that end in `_DIR`, but name no package and vary between runs.
const OF_THE_RUN: [&str; 6] = ["CARGO_", "CI_", "CUSTOM_ENV_", "OUT_", "SLURM_", "XDG_"];
/// The starts of a stage's variables that are for running tests or for caches.
const NOT_FOR_BUILDS: [&str; 10] = [
    "CCACHE_",
    "SCCACHE_",
    "GANTRY_",
    "CTEST_",
    "GTEST_",
    "OMP_",
    "OMPI_MCA_",
    "PRTE_MCA_",
    "OMPI_ALLOW_",
    "HYDRA_",
];
/// A larger file that an option names is a program or a library, and no script of CMake's.
const LARGEST_SCRIPT: u64 = 1 << 20;

/// The key of `content` as `tree` would build it.
pub(super) fn of(tree: &Tree, content: &Content) -> Result<String, Error> {
    let workspace = &tree.workspace;
    if workspace.exec.is_dry_run() {
        return Ok(String::new());
    }
    let mut parts = vec![content.id().to_owned()];
    parts.extend(workspace.image.clone());
    parts.extend(workspace.gpu_arch.iter().map(ToString::to_string));
    let (tools, exec) = Tools::find(tree)?;
    parts.extend(tools.compilers().map(|tool| format!("{} {}", tool.path.display(), tool.banner)));
    parts.extend(tools.files.all.iter().map(|file| file.text.clone()));
    for word in command(tree, &tools, &exec).get_argv() {
        let word = word.to_string_lossy();
        parts.extend(script_named_by(&word));
        if word.starts_with("-DFETCHCONTENT_SOURCE_DIR_")
            && let Some((_, folder)) = word.split_once('=')
        {
            parts.extend(digest_of_folder(workspace, Path::new(folder)));
        }
        parts.push(word.into_owned());
    }
    parts.extend(workspace.mpi.iter().map(ToString::to_string));
    parts.extend(surroundings(tree)?.iter().map(|part| without_mpi_names(part)));
    Ok(digest(parts))
}

/// Leaves out where the names of the chosen MPI's programs are, since each stage has its own.
fn without_mpi_names(text: &str) -> String {
    let pieces = text.split_inclusive([':', '=', '\n']);
    pieces.filter(|piece| !piece.contains(Mpi::NAMES_FOLDER)).collect()
}

/// The digest of the file that a word of CMake's command names, as `-C FILE` and `-DX=FILE` do.
fn script_named_by(word: &str) -> Option<String> {
    let path = word.split_once('=').map_or(word.trim_start_matches("-C"), |(_, value)| value);
    let file = Path::new(path).metadata().ok()?;
    if !path.starts_with('/') || !file.is_file() || file.len() > LARGEST_SCRIPT {
        return None;
    }
    Some(digest([fs::read(path).ok()?]))
}

fn surroundings(tree: &Tree) -> Result<BTreeSet<String>, Error> {
    let exec = tree.exec();
    let answer = exec.ask(cmd!("sh", "-c", SURROUNDINGS, THEN_VARIABLES))?;
    let (system, variables) = answer.split_once(THEN_VARIABLES).unwrap_or((&answer, ""));
    let mut parts = BTreeSet::from([system.to_owned()]);
    for line in variables.lines() {
        let name = line.split('=').next().unwrap_or_default();
        if is_read_by_builds(name) {
            parts.insert(line.to_owned());
        }
    }
    // A project may read any variable, so all count that the stage, its modules or the site set.
    for (name, var) in exec.vars() {
        if let Var::Set(value) = var
            && !gantry_gpu::is_mask(name)
            && !starts_with_any(name, &NOT_FOR_BUILDS)
        {
            parts.insert(format!("{name}={}", value.display()));
        }
    }
    Ok(parts)
}

fn is_read_by_builds(name: &str) -> bool {
    let leads_to_package = (name.ends_with("_ROOT") || name.ends_with("_DIR"))
        && !starts_with_any(name, &OF_THE_RUN)
        && !starts_with_any(name, &NOT_FOR_BUILDS);
    leads_to_package
        || READ.split(' ').any(|read| read == name)
        || starts_with_any(name, &["CMAKE_", "NVCC_"])
}

fn starts_with_any(name: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| name.starts_with(start))
}

/// Describes `compilers` as they are now, and this processor if the code `is_native`.
pub(super) fn fingerprint(
    tree: &Tree,
    compilers: &BTreeSet<String>,
    is_native: bool,
) -> Result<String, Error> {
    let mut parts = vec![tree.exec().ask(cmd!("sh", "-c", COMPILERS, "sh").args(compilers))?];
    if is_native {
        parts.push(serde_json::json!(Processor::of(Path::new("/"))).to_string());
    }
    Ok(digest(parts))
}
