//! Lists folders in a fixed order, so that results do not depend on the file system.

use std::fs;
use std::path::{Path, PathBuf};

use crate::error::{Result, with_path};

/// The names and paths in a folder, sorted, without hidden ones.
pub(crate) fn entries(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    with_path(folder, || {
        let mut entries = Vec::new();
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if !name.starts_with('.') {
                entries.push((name, entry.path()));
            }
        }
        entries.sort();
        Ok(entries)
    })
}

/// The [`entries`] that are folders.
pub(crate) fn subfolders(folder: &Path) -> Result<Vec<(String, PathBuf)>> {
    let mut entries = entries(folder)?;
    entries.retain(|(_, path)| path.is_dir());
    Ok(entries)
}
