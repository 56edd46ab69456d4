//! The folders, programs and stopwatch that all rows use.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;
use std::{env, iter};

use gantry_ci::Invocation;
use gantry_ci::anyhow::{Context as _, Result, bail, ensure};
use gantry_ci::cmake::Cores;
use xshell::{Cmd, Shell, cmd};

use super::args::{Bench, Name};
use super::table::Row;
use crate::chores::tools::shell_with_tools;

/// The first line of a Jenkinsfile's shell step, which puts the stage's name before all output.
const PREFIX_LINE: &str =
    r#"exec > >(mawk '{ print "[" ENVIRON["STAGE_NAME"] "]", $0 }') 2>&1; awk=$!"#;

/// These variables would give one side a different cache, generator or number of jobs.
const UNSET: [&str; 8] = [
    "CARGO_TARGET_DIR",
    "CCACHE_DIR",
    "CMAKE_BUILD_PARALLEL_LEVEL",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CMAKE_GENERATOR",
    "GANTRY_SITE",
    "MAKEFLAGS",
    "RUSTC_WRAPPER",
];

/// The environment in which every row is measured. Only one can exist per checkout.
pub struct Rig {
    pub sh: Shell,
    pub root: PathBuf,
    /// The workloads. It is emptied after each group of rows.
    pub work: PathBuf,
    /// The generated xtask, which stays compiled for the next time.
    pub xtask: PathBuf,
    pub cores: usize,
    pub rounds: usize,
    bench: Bench,
    _lock: File,
}

/// The wall-clock time and CPU time of a command, in seconds.
#[derive(Clone, Copy)]
pub struct Cost {
    pub wall: f64,
    pub cpu: f64,
}

impl Rig {
    pub fn new(bench: Bench, call: &Invocation) -> Result<Self> {
        let sh = shell_with_tools(call)?;
        let root = call.root().to_owned();
        let home = sh.create_dir("target/bench")?;
        let lock = File::create(home.join("lock"))?;
        lock.try_lock().context("another benchmark is running in this checkout")?;

        let work = home.join("work");
        sh.set_var("GANTRY_CACHE", work.join("cache"));
        // Cargo lengthened the library path to start us. That must not slow the peers' processes.
        let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
        let libraries = env::split_paths(&inherited).filter(|dir| !is_added_by_cargo(dir, &root));
        sh.set_var("LD_LIBRARY_PATH", env::join_paths(libraries)?);

        let rig = Self {
            sh,
            root,
            work,
            xtask: home.join("xtask"),
            cores: Cores::available(),
            rounds: bench.rounds.into(),
            bench,
            _lock: lock,
        };
        rig.clear()?;
        Ok(rig)
    }

    /// Whether the command line asks for this row.
    pub fn wants(&self, name: Name) -> bool {
        self.bench.rows.is_empty() || self.bench.rows.contains(&name)
    }

    /// A workload's size under `--scale`.
    pub fn scaled(&self, full: usize) -> usize {
        (full as f64 * self.bench.scale).ceil() as usize
    }

    pub fn print(&self, name: Name, row: Row<'_>) {
        if self.wants(name) {
            println!("{}", row.markdown(self.bench.scale == 1.0));
        }
    }

    /// Removes the workloads, and Gantry's cache with them.
    pub fn clear(&self) -> Result<()> {
        self.sh.remove_path(&self.work)?;
        Ok(fs::create_dir_all(&self.work)?)
    }

    /// Makes a git repository of `dir`, since Gantry asks git about a user's checkout.
    pub fn commit(&self, dir: &Path) -> Result<()> {
        let script = "git init -q -b main && echo '*.log' > .gitignore && git add . && git \
            -c user.name=bench -c user.email=bench@example.org -c commit.gpgsign=false commit -qm all";
        self.wall(dir, cmd!(self.sh, "sh -c {script}"))?;
        Ok(())
    }

    /// `cargo xtask`, as its alias spells it.
    pub fn cargo_xtask(&self) -> Cmd<'_> {
        cmd!(self.sh, "cargo run --quiet --package xtask --")
    }

    /// The generated xtask with no Cargo before it.
    pub fn built_xtask(&self) -> Cmd<'_> {
        self.sh.cmd(self.xtask.join("target/debug/xtask"))
    }

    /// `script` behind the Jenkinsfile's prefix line. It ends when awk has written everything.
    pub fn jenkins(&self, script: &str) -> Cmd<'_> {
        let script = format!("{PREFIX_LINE}; {script} && exec >&- 2>&- && wait $awk");
        cmd!(self.sh, "bash -c {script}").env("STAGE_NAME", "cat")
    }

    /// The file with all that the last command printed. A CI agent, too, sends it to a file.
    pub fn console(&self) -> PathBuf {
        self.work.join("console")
    }

    pub fn expect_printed(&self, text: &str) -> Result<()> {
        let printed = fs::read_to_string(self.console())?;
        ensure!(printed.contains(text), "`{text}` is not in the output:\n{printed}");
        Ok(())
    }

    /// The seconds that `cmd` takes in `dir`. It has to succeed.
    pub fn wall(&self, dir: &Path, cmd: Cmd<'_>) -> Result<f64> {
        let line = cmd.to_string();
        let mut command = Command::from(cmd);
        self.sh.remove_path(self.console())?;
        let console = File::create(self.console())?;
        command.current_dir(dir).stdin(Stdio::null()).stdout(console.try_clone()?).stderr(console);
        for name in UNSET {
            command.env_remove(name);
        }
        let start = Instant::now();
        let status = command.status().with_context(|| format!("cannot start `{line}`"))?;
        let seconds = start.elapsed().as_secs_f64();
        if !status.success() {
            let console = self.console();
            let tail = cmd!(self.sh, "tail -n 30 {console}").read()?;
            bail!("`{line}` failed ({status}):\n{tail}");
        }
        Ok(seconds)
    }

    /// Like [`Rig::wall`], but also measures the CPU time of `cmd` and its descendants.
    pub fn cost(&self, dir: &Path, cmd: Cmd<'_>) -> Result<Cost> {
        let command = Command::from(cmd);
        let file = self.work.join("cpu");
        let argv: Vec<&OsStr> =
            iter::once(command.get_program()).chain(command.get_args()).collect();
        let wall = self.wall(dir, cmd!(self.sh, "time -f '%U %S' -o {file} {argv...}"))?;
        let times = fs::read_to_string(file)?;
        let cpu = times.split_whitespace().map(str::parse::<f64>).sum::<Result<_, _>>()?;
        Ok(Cost { wall, cpu })
    }

    /// The seconds that `cargo xtask ARGS` takes in `dir`, and the xtask's own peak memory in MB.
    pub fn wall_and_peak(&self, dir: &Path, args: &[&OsStr]) -> Result<(f64, f64)> {
        let file = self.work.join("peak");
        let runner = format!("target.'cfg(unix)'.runner = ['time', '-f%M', '-o', {file:?}]");
        let run = cmd!(self.sh, "cargo run --quiet --config {runner} --package xtask -- {args...}");
        let wall = self.wall(dir, run)?;
        let peak_kib = fs::read_to_string(file)?.trim().parse()?;
        Ok((wall, kib_to_mb(peak_kib)))
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        let _ = self.sh.remove_path(&self.work);
    }
}

/// Whether a folder of the library path belongs to this build or to the Rust toolchain.
fn is_added_by_cargo(dir: &Path, root: &Path) -> bool {
    dir.starts_with(root.join("target"))
        || dir.iter().any(|part| part == "rustlib")
        || dir.join("rustlib").exists()
}

pub fn kib_to_mb(kib: f64) -> f64 {
    kib * 1024.0 / 1e6
}

/// The arguments that run `pipeline` on the checkout `source`.
pub fn ci<'a>(pipeline: &'a str, source: &'a Path) -> [&'a OsStr; 4] {
    ["ci".as_ref(), pipeline.as_ref(), "--source".as_ref(), source.as_ref()]
}
