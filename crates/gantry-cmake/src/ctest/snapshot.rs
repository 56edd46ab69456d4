//! The files of a build tree before its tests ran, so that a retry can start from the same.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::error::Error;
use crate::files;
use crate::tree::OWN_FOLDER;

/// A file's size, and the second and nanosecond of its last change. A folder has none.
type Version = Option<(u64, i64, i64)>;

pub(super) struct Snapshot {
    dir: PathBuf,
    files: BTreeMap<PathBuf, Version>,
}

impl Snapshot {
    /// Notes all that is in `dir`, but for the books that CMake, CTest and the build tools keep.
    pub(super) fn take(dir: &Path) -> Self {
        let is_books = |entry: &DirEntry| {
            let name = entry.file_name().to_string_lossy();
            [".cmake", OWN_FOLDER].contains(&&*name)
                || name.starts_with(".ninja_")
                || ["Testing/Temporary", "Testing/TAG"].iter().any(|it| entry.path().ends_with(it))
                || name == "Test.xml"
        };
        let entries = WalkDir::new(dir).min_depth(1).into_iter().filter_entry(|it| !is_books(it));
        let mut files = BTreeMap::new();
        for entry in entries.flatten() {
            let file = entry.metadata().ok().filter(|metadata| !metadata.is_dir());
            let version = file.map(|file| (file.len(), file.mtime(), file.mtime_nsec()));
            files.insert(entry.into_path(), version);
        }
        Self { dir: dir.to_owned(), files }
    }

    /// Removes what is new since the snapshot. A file that was changed or removed cannot be
    /// brought back, so the first such one is returned instead, by its path in the tree.
    pub(super) fn restore(&self) -> Result<Option<&Path>, Error> {
        let now = Self::take(&self.dir).files;
        for (path, version) in &self.files {
            let name = path.strip_prefix(&self.dir).unwrap_or(path);
            // A test that builds a target makes the build tool rewrite its notes there.
            let is_build_tools = name.iter().any(|folder| folder == "CMakeFiles");
            if now.get(path) != Some(version) && !is_build_tools {
                return Ok(Some(name));
            }
        }
        for path in now.keys() {
            if !self.files.contains_key(path) {
                files::remove(path)?;
            }
        }
        Ok(None)
    }
}
