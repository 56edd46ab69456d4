//! The shell in which this repository's tests and benchmarks run.

use std::env;
use std::path::PathBuf;

use gantry_ci::Invocation;
use gantry_ci::exec::{Event, Exec};
use gantry_ci::prelude::Result;
use gantry_ci::toolchain::Kind;
use xshell::{Cmd, Shell};

/// A shell at the repository's top, with CMake, Ninja and the test tools on PATH.
pub fn shell_with_tools(call: &Invocation) -> Result<Shell> {
    let exec = Exec::host().on_event(|event| {
        if let Event::Note(text) = event {
            eprintln!("{text}");
        }
    });
    let finder = call.request()?.finder().provision(true);
    let tools = test_tools();
    let mut path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    path.push(tools.join("bin"));
    for kind in [Kind::CMake, Kind::Ninja] {
        let tool = finder.find(&exec, &kind.into())?;
        if let Some(dir) = tool.path.parent()
            && !path.iter().any(|listed| listed == dir)
        {
            path.push(dir.to_owned());
        }
    }
    let sh = Shell::new()?;
    sh.change_dir(call.root());
    sh.set_var("PATH", env::join_paths(path)?);
    sh.set_var("GANTRY_TEST_TOOLS", tools);
    Ok(sh)
}

/// Drops what `cargo run` said about the xtask, or build scripts that watch it would rerun.
pub fn as_if_typed(mut cargo: Cmd<'_>) -> Cmd<'_> {
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("CARGO_PKG_") || text.starts_with("CARGO_MANIFEST_") {
            cargo = cargo.env_remove(&name);
        }
    }
    cargo
}

/// Where `ci/services/install` puts what Debian lacks.
fn test_tools() -> PathBuf {
    if let Some(named) = env::var_os("GANTRY_TEST_TOOLS") {
        return named.into();
    }
    let cache = match env::var_os("XDG_CACHE_HOME") {
        Some(named) => PathBuf::from(named),
        None => env::home_dir().unwrap_or_default().join(".cache"),
    };
    cache.join("gantry-test")
}
