//! Hands a command over to the project's xtask, which defines the stages if there is one.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{env, fmt, fs, io};

pub(crate) const MANIFEST: &str = "xtask/Cargo.toml";

/// Whether the project has an xtask that is built on Gantry.
pub(crate) fn has_xtask(root: &Path) -> bool {
    fs::read_to_string(root.join(MANIFEST)).is_ok_and(|manifest| manifest.contains("gantry-ci"))
}

/// Cargo's arguments for running the xtask, whether or not the project has the alias.
pub(crate) const RUN: [&str; 3] = ["run", "--quiet", "--manifest-path"];

/// Replaces this process with the xtask, so that signals and the exit code are the xtask's own.
///
/// It returns only if cargo could not be started.
pub(crate) fn become_xtask(root: &Path) -> anyhow::Error {
    let mut cargo = Command::new("cargo");
    cargo.args(RUN).arg(root.join(MANIFEST)).arg("--").args(env::args_os().skip(1));
    NoCargo(cargo.exec()).into()
}

/// The error when cargo cannot be started. It is the machine's fault, so it has its own exit code.
#[derive(Debug)]
pub(crate) struct NoCargo(io::Error);

impl fmt::Display for NoCargo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cure = "install Rust, or put its `cargo` on PATH";
        write!(
            f,
            "this project's stages are in its xtask, and cargo did not start: {}; {cure}",
            self.0
        )
    }
}

impl std::error::Error for NoCargo {}
