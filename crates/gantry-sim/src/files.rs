//! File operations whose errors name the file.

use std::fs;
use std::path::{Path, PathBuf};

use gantry_exec::support::AtPath;

use crate::error::Result;

/// The paths in `folder`, sorted. A folder that does not exist counts as empty.
pub(crate) fn list(folder: &Path) -> Result<Vec<PathBuf>> {
    if !folder.exists() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        paths.push(entry.at(folder)?.path());
    }
    paths.sort();
    Ok(paths)
}

/// The last component of `path`, as text.
pub(crate) fn name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// Reads a text file. Invalid UTF-8 is replaced, and a byte order mark is dropped.
pub(crate) fn read(path: &Path) -> Result<String> {
    let bytes = fs::read(path).at(path)?;
    Ok(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
}

/// Writes a file, and makes its folder if need be.
pub(crate) fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).at(path)?;
    }
    fs::write(path, contents).at(path)?;
    Ok(())
}

/// Makes `link` point at `target`, in place of any earlier link.
pub(crate) fn link(target: &Path, link: &Path) -> Result<()> {
    if link.is_symlink() {
        fs::remove_file(link).at(link)?;
    }
    std::os::unix::fs::symlink(target, link).at(link)?;
    Ok(())
}
