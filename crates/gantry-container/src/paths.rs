//! Resolves and walks paths on the host.

use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use gantry_exec::support::{AtPath, PathError};
use gantry_exec::{Exec, cmd};

use crate::error::Error;

/// Visits what is under `dir` in a fixed order. `visit` returns whether to enter a folder.
pub(crate) fn walk(
    dir: &Path,
    visit: &mut dyn FnMut(&Path, &Metadata) -> io::Result<bool>,
) -> Result<(), PathError> {
    let mut paths = Vec::new();
    for entry in fs::read_dir(dir).at(dir)? {
        paths.push(entry.at(dir)?.path());
    }
    paths.sort();
    for path in paths {
        let metadata = path.symlink_metadata().at(&path)?;
        let should_enter = visit(&path, &metadata).at(&path)?;
        if should_enter && metadata.is_dir() {
            walk(&path, visit)?;
        }
    }
    Ok(())
}

/// `path` as the commands of `exec` understand it.
pub(crate) fn absolute(exec: &Exec, path: &Path) -> Result<PathBuf, Error> {
    if path.is_absolute() {
        return Ok(path.to_owned());
    }
    Ok(Path::new(&exec.ask(cmd!("pwd"))?).join(path))
}
