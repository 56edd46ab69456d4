//! Keeps the folders that `cargo run` adds to the library path away from commands.
//!
//! They are meant for this program. Every compiler and test would search them first, at the cost of
//! over a hundred failed look-ups each, and could take a library of Rust's for the machine's own.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::Var;

pub(crate) const LIBRARY_PATH: &str = "LD_LIBRARY_PATH";

/// The library path that commands inherit, or `None` if it is this process's own.
pub(crate) static FOR_COMMANDS: LazyLock<Option<Var>> = LazyLock::new(|| {
    env::var_os("CARGO")?;
    let program = env::current_exe().ok()?;
    let rustup = env::var_os("RUSTUP_HOME").map(PathBuf::from);
    Some(without_cargos(&env::var_os(LIBRARY_PATH)?, program.parent()?, rustup.as_deref()))
});

/// Removes Cargo's and rustup's entries from `path`. `built` is the folder of this program.
fn without_cargos(path: &OsStr, built: &Path, rustup: Option<&Path>) -> Var {
    let is_cargos = |folder: &Path| {
        folder == built
            || folder == built.join("deps")
            || folder.iter().any(|name| name == "rustlib")
            || rustup.is_some_and(|rustup| folder.starts_with(rustup.join("toolchains")))
    };
    match env::join_paths(env::split_paths(path).filter(|folder| !is_cargos(folder))) {
        Ok(users) if !users.is_empty() => Var::Set(users),
        _ => Var::Unset,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_users_own_folders_are_left() {
        let cargos = "/w/target/debug:/w/target/debug/deps:/usr/lib/rustlib/x86_64/lib:\
                      /rustup/toolchains/stable/lib";
        let left = |path: &str| {
            without_cargos(path.as_ref(), "/w/target/debug".as_ref(), Some("/rustup".as_ref()))
        };
        assert_eq!(left(cargos), Var::Unset);
        let users = "/opt/cuda/lib64::/usr/lib";
        assert_eq!(left(&format!("{cargos}:{users}")), Var::Set(users.into()));
    }
}
