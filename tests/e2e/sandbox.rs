//! A scratch checkout, and the programs under test run against it.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use gantry_ci::pipeline::record::{Failure, Run, StageRecord};
use gantry_ci::results::{Status, TestCase, read_file};
use tempfile::{NamedTempFile, TempDir};
use xshell::{Shell, cmd};

/// The top of this repository.
pub fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// The xtask of `tests/fixture`.
pub fn fixture() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_fixture"))
}

/// This repository's xtask, freshly built.
pub fn xtask() -> &'static Path {
    static BUILT: OnceLock<PathBuf> = OnceLock::new();
    BUILT.get_or_init(|| built("xtask", "xtask"))
}

/// Builds a package's program, and returns a copy.
pub fn built(package: &str, program: &str) -> PathBuf {
    in_repository(&format!("cargo build --quiet --package {package}"));
    copy_of_built(program)
}

/// Copies a file that Cargo has built, since Cargo may replace the original.
pub fn copy_of_built(name: &str) -> PathBuf {
    let original = fixture().with_file_name(name);
    let copy = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    let sh = Shell::new().unwrap();
    cmd!(sh, "cp --remove-destination {original} {copy}").quiet().run().unwrap();
    copy
}

/// Runs a line of shell at the repository's top, without what Cargo said about this package,
/// on which build scripts would rerun.
pub fn in_repository(line: &str) -> String {
    let sh = Shell::new().unwrap();
    sh.change_dir(repository());
    let names = std::env::vars().map(|(name, _)| name);
    let ours =
        names.filter(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"));
    ours.fold(cmd!(sh, "sh -c {line}"), xshell::Cmd::env_remove).read().unwrap()
}

/// Waits for what must happen soon. The limit only keeps a broken test from hanging.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(180), "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A temporary folder with a checkout in `source`, which is where programs start.
pub struct Sandbox {
    dir: TempDir,
    env: BTreeMap<String, OsString>,
}

impl Sandbox {
    /// An empty checkout, with a cache and GPU leases of its own and no CI host around it.
    pub fn new() -> Self {
        let mut sandbox = Self { dir: TempDir::new().unwrap(), env: BTreeMap::new() };
        sandbox.write("gantry.toml", "leases = '../leases'\n");
        let ccache = Path::new(env!("CARGO_TARGET_TMPDIR")).join("ccache");
        let inherited = std::env::var_os("PATH").unwrap();
        let path = [sandbox.path("../bin")].into_iter().chain(std::env::split_paths(&inherited));
        sandbox.set("PATH", std::env::join_paths(path).unwrap());
        sandbox.set("GANTRY_CACHE", sandbox.path("../cache"));
        sandbox.set("CCACHE_DIR", ccache);
        for name in ["HOME", "CARGO_HOME", "RUSTUP_HOME", "DOCKER_HOST", "GANTRY_TEST_TOOLS"] {
            std::env::var_os(name).into_iter().for_each(|value| sandbox.set(name, value));
        }
        sandbox
    }

    /// A checkout that is a copy of `tests/projects/NAME`.
    pub fn of(project: &str) -> Self {
        let sandbox = Self::new();
        let (from, to) =
            (repository().join("tests/projects").join(project).join("."), sandbox.source());
        let sh = Shell::new().unwrap();
        cmd!(sh, "cp -rL {from} {to}").quiet().run().unwrap();
        sandbox
    }

    /// A checkout of a CMake project with no compiler, and these commands.
    pub fn scripted(commands: &str) -> Self {
        let sandbox = Self::new();
        let head = "cmake_minimum_required(VERSION 3.22)\nproject(scripted NONE)\nenable_testing()";
        sandbox.write("CMakeLists.txt", format!("{head}\n{commands}\n"));
        sandbox
    }

    pub fn source(&self) -> PathBuf {
        self.dir.path().join("source")
    }

    /// A path in the checkout, or with `../` beside it.
    pub fn path(&self, path: &str) -> PathBuf {
        path.strip_prefix("../")
            .map_or_else(|| self.source().join(path), |it| self.dir.path().join(it))
    }

    pub fn set(&mut self, name: &str, value: impl AsRef<OsStr>) {
        self.env.insert(name.to_owned(), value.as_ref().to_owned());
    }

    pub fn unset(&mut self, name: &str) {
        self.env.remove(name);
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.path(path)).expect(path)).into_owned()
    }

    #[track_caller]
    pub fn edit(&self, path: &str, from: &str, to: &str) {
        let text = self.read(path);
        assert!(text.contains(from), "{path} has no {from:?}");
        self.write(path, text.replacen(from, to, 1));
    }

    pub fn append(&self, path: &str, text: &str) {
        self.write(path, format!("{}{text}\n", self.read(path)));
    }

    /// Puts a shell script first on PATH, as a stand-in for hardware or to inject a fault.
    pub fn stand_in(&self, name: &str, script: &str) {
        // Written by a child: another thread's fork could hold our descriptor, and exec would fail.
        let (path, sh) = (self.path(&format!("../bin/{name}")), Shell::new().unwrap());
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        cmd!(sh, "tee {path}").stdin(format!("#!/bin/sh\n{script}\n")).read().unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// `program` in the checkout, with only the sandbox's variables.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.source()).env_clear().envs(&self.env).stdin(Stdio::null());
        command
    }

    /// Starts `program` with `args`, which are split and unquoted as a shell would.
    pub fn spawn(&self, program: &Path, args: &str) -> Running {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        let mut command = self.command("sh");
        command.arg("-c").arg(format!("exec \"$0\" {args}")).arg(program);
        command.stdout(File::create(&stdout).unwrap()).stderr(File::create(&stderr).unwrap());
        Running { child: command.spawn().unwrap(), stdout, stderr }
    }

    /// Runs this repository's xtask on the checkout.
    pub fn xtask(&self, args: &str) -> Outcome {
        self.spawn(xtask(), &format!("--source . {args}")).wait()
    }

    /// Runs the fixture's xtask on the checkout.
    pub fn fixture(&self, args: &str) -> Outcome {
        self.spawn(fixture(), args).wait()
    }

    /// Runs a line of shell in the checkout.
    pub fn sh(&self, line: &str) -> Outcome {
        self.spawn(Path::new("sh"), &format!("-c {}", gantry_ci::exec::quote(line))).wait()
    }

    /// Commits the whole checkout, on `main` unless it has a branch already.
    pub fn commit(&self) {
        let commit = "git -c user.name=T -c user.email=t@example.org commit -qm change";
        self.sh(&format!("git init -qb main 2>&1 && git add -A && {commit}")).exits(0);
    }

    /// Runs the line that repeats the first failure of the newest run.
    pub fn repeat_failure(&self) -> Outcome {
        self.sh(&self.first_failure().repeat)
    }

    #[track_caller]
    pub fn first_failure(&self) -> Failure {
        self.record().stages.into_iter().flat_map(|stage| stage.failures).next().unwrap()
    }

    /// Where that failure is, as `file:line`.
    #[track_caller]
    pub fn place_of_failure(&self) -> String {
        let place = self.first_failure().location.unwrap();
        format!("{}:{}", place.file, place.line)
    }

    /// The record of the newest run.
    pub fn record(&self) -> Run {
        let runs = fs::read_dir(self.path(".gantry/runs")).unwrap();
        Run::read(&runs.map(|run| run.unwrap().path()).max().unwrap()).unwrap()
    }

    #[track_caller]
    pub fn stage(&self, name: &str) -> StageRecord {
        self.record().stages.into_iter().find(|stage| stage.name == name).expect(name)
    }

    /// The cases in the newest run's `junit.xml`.
    pub fn junit(&self) -> Vec<TestCase> {
        let mut cases = Vec::new();
        read_file(self.record().out.join("junit.xml"), |case| cases.push(case)).unwrap();
        cases
    }

    /// The messages of the failed cases in the newest run's `junit.xml`, a line each.
    pub fn junit_failures(&self) -> String {
        let failed = self.junit().into_iter().filter(|case| case.status == Status::Failed);
        failed.map(|case| case.message.unwrap_or_default() + "\n").collect()
    }
}

pub struct Running {
    child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    fn outcome(&self, code: Option<i32>) -> Outcome {
        let text = |file| String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        Outcome { code, stdout: text(&self.stdout), stderr: text(&self.stderr) }
    }

    #[track_caller]
    pub fn wait_for(&mut self, text: &str) {
        eventually(&format!("it prints {text:?}"), || {
            let has_ended = self.child.try_wait().unwrap().is_some();
            let so_far = self.outcome(None).text();
            assert!(so_far.contains(text) || !has_ended, "it ended without {text:?}:\n{so_far}");
            so_far.contains(text)
        });
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Sends a signal such as `INT`.
    pub fn signal(&self, name: &str) {
        let (sh, pid) = (Shell::new().unwrap(), self.id().to_string());
        cmd!(sh, "sh -c 'kill -s $0 $1' {name} {pid}").quiet().run().unwrap();
    }

    pub fn wait(mut self) -> Outcome {
        let code = self.child.wait().unwrap().code();
        self.outcome(code)
    }
}

impl Drop for Running {
    /// A failed test leaves nothing running.
    fn drop(&mut self) {
        if self.child.try_wait().is_ok_and(|status| status.is_none()) {
            self.signal("TERM");
            let _ = self.child.wait();
        }
    }
}

pub struct Outcome {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "it printed:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text().contains(text), "no {text:?} in:\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text().contains(text), "{text:?} is in:\n{}", self.text());
        self
    }

    /// Only the last 25 lines of standard output, which is what a person sees.
    pub fn last_screen(self) -> Self {
        let lines: Vec<_> = self.stdout.lines().collect();
        Self {
            stdout: lines[lines.len().saturating_sub(25)..].join("\n"),
            stderr: String::new(),
            ..self
        }
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}", self.text()))
    }
}
