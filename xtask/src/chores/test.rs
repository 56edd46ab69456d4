//! Runs the tests that this machine can, and names the rest.
//!
//! A test that needs a service is ignored by plain `cargo test`, and has `needs_SERVICE` in its path.
//! Slow ones are in a module named `full`.

use gantry_ci::Invocation;
use gantry_ci::exec::Exec;
use gantry_ci::prelude::{Result, bail, ensure};
use xshell::{Shell, cmd};

use super::tools::{as_if_typed, shell_with_tools};

/// The commit whose public items must all keep working.
const RELEASED: &str = "784dfd0";

/// The crates that [`RELEASED`] does not have. cargo-semver-checks fails on one with no baseline.
const UNRELEASED: [&str; 3] =
    ["--exclude=gantry-bundle", "--exclude=gantry-bytes", "--exclude=gantry-import"];

/// Run this repository's own tests
#[derive(clap::Args)]
pub struct Test {
    /// Add the slow tier: GPU compilers, Podman, Apptainer, act, Chromium, installs, docs and semver
    #[arg(long)]
    full: bool,
    /// Fail if a service that some test needs is missing, other than Flux
    #[arg(long)]
    strict: bool,
    /// Run only the tests with this in their name
    filter: Option<String>,
}

/// Each service, and a shell command that succeeds where it is usable.
const SERVICES: [(&str, &str); 25] = [
    ("shared", "test -d ../shared/reports"),
    ("cmake_3_24", "cmake --help-variable CMAKE_COMPILE_WARNING_AS_ERROR"),
    ("cmake_4_4", "cmake --help-command discover_tests"),
    ("docker", "docker image inspect gantry-test-gcc"),
    ("slurm", "test -x /usr/sbin/slurmctld && test $(id -u) = 0"),
    ("flux", "command -v flux"),
    ("mounts", "unshare --mount true"),
    ("procps", "command -v ps && env kill -l"),
    ("sshd", "test -x /usr/sbin/sshd && rsync --version"),
    ("mailpit", "command -v mailpit && command -v openssl"),
    ("modules", "test -d /usr/share/modules && test -d \"$GANTRY_TEST_TOOLS/lmod\""),
    ("xmllint", "command -v xmllint"),
    ("ccache", "command -v ccache"),
    ("sccache", "command -v sccache"),
    ("nginx", "test -f /usr/lib/nginx/modules/ngx_http_dav_ext_module.so"),
    ("redis", "command -v redis-server"),
    ("clang", "command -v clang++-15 && command -v clang-tidy-15"),
    ("gtest", "test -d /usr/include/gtest && test -d /usr/include/catch2"),
    ("frameworks", "cd /usr/include && test -d doctest -a -d boost/test -a -d benchmark"),
    ("valgrind", "command -v valgrind"),
    ("gcovr", "command -v gcovr && command -v llvm-cov-15"),
    ("curl", "command -v curl"),
    ("gfortran", "command -v gfortran"),
    ("mpi", "command -v mpicxx.openmpi && command -v mpicxx.mpich"),
    ("actionlint", "command -v actionlint"),
];

/// No package has Flux, so `--strict` cannot demand it. Its tests run where it is on `PATH`.
const UNPACKAGED: &str = "needs_flux";

pub fn run(Test { full, strict, filter }: Test, call: &Invocation) -> Result<u8> {
    // Too many tests use these two for each to be left out without them.
    for program in ["git", "make"] {
        ensure!(Exec::host().which(program).is_some(), "the tests need {program}: install it");
    }
    let sh = shell_with_tools(call)?;
    let missing = missing_services(&sh);
    if strict && missing.iter().any(|marker| marker != UNPACKAGED) {
        bail!("tests marked {} cannot run; ci/services/install sets them up", missing.join(", "));
    }

    let mut skips = Vec::new();
    for marker in &missing {
        skips.extend(["--skip", marker]);
    }
    if !full {
        skips.extend(["--skip", "full::"]);
    }
    let filter = filter.as_deref();
    let mut commands = vec![cmd!(
        sh,
        "cargo test --workspace --all-features --no-fail-fast -- --include-ignored {skips...} {filter...}"
    )];
    if full && filter.is_none() {
        let docs = cmd!(sh, "cargo doc --workspace --all-features --no-deps --lib");
        commands.push(docs.env("RUSTDOCFLAGS", "-D warnings"));
        // Without a release type, the tool would excuse any break once the version is raised.
        commands.push(cmd!(
            sh,
            "cargo semver-checks --workspace {UNRELEASED...} --all-features --baseline-rev {RELEASED} --release-type minor"
        ));
    }

    // A failure does not stop the later commands, so that one run shows them all.
    let mut errors = Vec::new();
    for command in commands {
        errors.extend(as_if_typed(command).run().err());
    }
    if !missing.is_empty() {
        print_tests_not_run(&sh, &missing, full)?;
    }
    for error in &errors {
        eprintln!("{error}");
    }
    Ok(u8::from(!errors.is_empty()))
}

/// The markers, such as `needs_docker`, of the services that this machine lacks.
fn missing_services(sh: &Shell) -> Vec<String> {
    let mut markers = Vec::new();
    for (service, check) in SERVICES {
        if cmd!(sh, "sh -c {check}").quiet().ignore_stdout().ignore_stderr().run().is_err() {
            markers.push(format!("needs_{service}"));
        }
    }
    markers
}

fn print_tests_not_run(sh: &Shell, markers: &[String], full: bool) -> Result<()> {
    let list =
        cmd!(sh, "cargo test --quiet --workspace --all-features --tests -- --list {markers...}");
    for line in as_if_typed(list.quiet()).read()?.lines() {
        if let Some(name) = line.strip_suffix(": test")
            && (full || !name.contains("full::"))
        {
            println!("not run: {name}");
        }
    }
    println!("ci/services/install sets up what these need, except Flux and the ../shared folder.");
    Ok(())
}
