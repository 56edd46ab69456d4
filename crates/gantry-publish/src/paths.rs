//! Checks and resolves the paths that come from settings and callers.

use std::path::{Path, PathBuf};

use gantry_exec::Exec;
use gantry_exec::support::AtPath;

use crate::error::Error;

/// Checks that `path` stays inside a destination or a repository, and trims any trailing slashes.
///
/// Such paths are often made from branch names, so they cannot be trusted.
pub(crate) fn check_relative(path: &str) -> Result<&str, Error> {
    let is_name =
        |part: &str| !matches!(part.to_ascii_lowercase().as_str(), "" | "." | ".." | ".git");
    let trimmed = path.trim_end_matches('/');
    if trimmed.split('/').all(is_name) && !path.contains(char::is_control) {
        return Ok(trimmed);
    }
    Err(Error::Invalid(format!(
        "cannot publish under {path:?}: use names joined by `/`, other than `.`, `..` and `.git`"
    )))
}

/// Expands `~` in a local path and makes the path absolute, so that no tool takes it for an option
/// or a host.
pub(crate) fn absolute(exec: &Exec, path: &Path) -> Result<PathBuf, Error> {
    let Ok(below_home) = path.strip_prefix("~") else {
        return Ok(std::path::absolute(path).at(path)?);
    };
    match exec.var("HOME") {
        Some(home) => Ok(Path::new(&home).join(below_home)),
        None if exec.is_dry_run() => Ok(path.to_owned()),
        None => Err(Error::Invalid(format!("HOME is not set: write {} in full", path.display()))),
    }
}
