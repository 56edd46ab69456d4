//! Runs the tests that this machine can, and names the rest.
//!
//! A test that needs a service is ignored by plain `cargo test`, and has `needs_SERVICE` in its path.
//! Slow ones are in a module named `full`.

use std::env;
use std::path::{Path, PathBuf};

use gantry_ci::Invocation;
use gantry_ci::exec::{Event, Exec};
use gantry_ci::prelude::{Result, bail};
use gantry_ci::toolchain::Kind;
use xshell::{Cmd, Shell, cmd};

/// Run this repository's own tests
#[derive(clap::Args)]
pub struct Test {
    /// Add the slow tier: GPU compilers, Podman, Apptainer, act, Chromium and installs
    #[arg(long)]
    full: bool,
    /// Fail if a service that some test needs is missing
    #[arg(long)]
    strict: bool,
    /// Run only the tests with this in their name
    filter: Option<String>,
}

/// Each service, and a shell command that succeeds where it is usable.
const SERVICES: [(&str, &str); 16] = [
    ("shared", "test -d ../shared/reports"),
    ("cmake_3_24", "cmake --help-variable CMAKE_COMPILE_WARNING_AS_ERROR"),
    ("docker", "docker image inspect gantry-test-gcc"),
    ("slurm", "test -x /usr/sbin/slurmctld && test $(id -u) = 0"),
    ("mounts", "unshare --mount true"),
    ("sshd", "test -x /usr/sbin/sshd && rsync --version"),
    ("mailpit", "command -v mailpit && command -v openssl"),
    ("modules", "test -d /usr/share/modules && test -d \"$GANTRY_TEST_TOOLS/lmod\""),
    ("xmllint", "command -v xmllint"),
    ("ccache", "command -v ccache"),
    ("clang", "command -v clang++-15 && command -v clang-tidy-15"),
    ("gtest", "test -d /usr/include/gtest && test -d /usr/include/catch2"),
    ("frameworks", "cd /usr/include && test -d doctest -a -d boost/test -a -d benchmark"),
    ("gfortran", "command -v gfortran"),
    ("mpi", "command -v mpicxx && command -v ompi_info"),
    ("actionlint", "command -v actionlint"),
];

pub fn run(Test { full, strict, filter }: Test, call: &Invocation) -> Result<u8> {
    let sh = shell_with_tools(call)?;
    let is_missing = |check: &str| {
        cmd!(sh, "sh -c {check}").quiet().ignore_stdout().ignore_stderr().run().is_err()
    };
    let missing = SERVICES.iter().filter(|(_, check)| is_missing(check));
    let missing: Vec<_> = missing.map(|(service, _)| format!("needs_{service}")).collect();
    if strict && !missing.is_empty() {
        bail!("tests marked {} cannot run; ci/services/install sets them up", missing.join(", "));
    }

    let left_out = missing.iter().map(String::as_str).chain((!full).then_some("full::"));
    let (skips, filter) =
        (left_out.flat_map(|name| ["--skip", name]).collect::<Vec<_>>(), filter.as_deref());
    let tests = cmd!(
        sh,
        "cargo test --workspace --all-features --no-fail-fast -- --include-ignored {skips...} {filter...}"
    );
    let passed = as_if_typed(tests).run().is_ok();

    if !missing.is_empty() {
        let list = cmd!(
            sh,
            "cargo test --quiet --workspace --all-features --tests -- --list {missing...}"
        )
        .quiet();
        let list = as_if_typed(list).read()?;
        let names = list.lines().filter_map(|line| line.strip_suffix(": test"));
        for name in names.filter(|name| full || !name.contains("full::")) {
            println!("not run: {name}");
        }
        println!("ci/services/install sets up what these need, except the ../shared folder.");
    }
    Ok(u8::from(!passed))
}

/// Drops what `cargo run` said about the xtask, or build scripts that watch it would rerun.
pub fn as_if_typed(cargo: Cmd<'_>) -> Cmd<'_> {
    let is_ours =
        |name: &String| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    env::vars_os()
        .filter_map(|(name, _)| name.into_string().ok())
        .filter(is_ours)
        .fold(cargo, Cmd::env_remove)
}

/// A shell at the repository's top, with CMake, Ninja and the test tools on PATH.
pub fn shell_with_tools(call: &Invocation) -> Result<Shell> {
    let exec = Exec::host().on_event(|event| {
        if let Event::Note(text) = event {
            eprintln!("{text}");
        }
    });
    let (finder, tools) = (call.request()?.finder().provision(true), test_tools());
    let mut path = vec![tools.join("bin")];
    let inherited: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    for kind in [Kind::CMake, Kind::Ninja] {
        let tool = finder.find(&exec, &kind.into())?;
        path.extend(tool.path.parent().map(Path::to_owned).filter(|dir| !inherited.contains(dir)));
    }
    let sh = Shell::new()?;
    sh.change_dir(call.root());
    sh.set_var("PATH", env::join_paths(inherited.iter().chain(&path))?);
    sh.set_var("GANTRY_TEST_TOOLS", tools);
    Ok(sh)
}

/// Where `ci/services/install` puts what Debian lacks.
fn test_tools() -> PathBuf {
    let var = |name| env::var_os(name).map(PathBuf::from);
    let cache = var("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
    var("GANTRY_TEST_TOOLS").unwrap_or_else(|| cache.unwrap_or_default().join("gantry-test"))
}
