//! Plumbing that Gantry's crates share. It is no part of the promised API.

use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{Exec, cmd};

/// The variables by which a git hook would point the git commands that it starts at its own repository.
pub const GIT_HOOK_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// An I/O error, and the file that it is about. Each crate turns it into its own error.
#[derive(Debug)]
pub struct PathError {
    /// The file or folder.
    pub path: PathBuf,
    /// What the system said.
    pub cause: io::Error,
}

/// Adds the path to an I/O error, as in `fs::read(&path).at(&path)?`.
pub trait AtPath<T> {
    /// Returns the same result, with `path` in its error.
    fn at(self, path: impl AsRef<Path>) -> Result<T, PathError>;
}

impl<T, E: Into<io::Error>> AtPath<T> for Result<T, E> {
    fn at(self, path: impl AsRef<Path>) -> Result<T, PathError> {
        self.map_err(|cause| PathError { path: path.as_ref().to_owned(), cause: cause.into() })
    }
}

/// Removes a file, a link or a whole folder, if it is there.
pub fn remove_all(path: &Path) -> io::Result<()> {
    let attempt = || match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    };
    match attempt() {
        // A test may leave a folder that it made read-only. Given a link, chmod would follow it.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied && !path.is_symlink() => {
            let _ = Exec::host().probe(cmd!("chmod", "-R", "u+rwX", path));
            attempt()
        }
        outcome => outcome,
    }
}

/// Whether `character` may stand in the name of a pipeline, a stage or a tree.
pub fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || "-_.+".contains(character)
}

/// Checks the name of a pipeline, a stage or a tree, each of which also names a folder.
/// The error states the rule.
pub fn check_name(name: &str) -> Result<(), &'static str> {
    if name.starts_with(char::is_alphanumeric) && name.chars().all(is_name_character) {
        Ok(())
    } else {
        Err("use letters, digits and `-_.+`, and start with a letter or digit")
    }
}

/// The name among `known` that `typed` most likely stands for, if any is near enough.
pub fn nearest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    let mut best_score = 0.7;
    let mut best = None;
    for name in known {
        let score = strsim::jaro_winkler(&typed, &name.to_lowercase());
        if score > best_score {
            best_score = score;
            best = Some(name);
        }
    }
    best
}

/// Spells `text` as one part of a URL.
pub fn percent_encoded(text: &str) -> String {
    let mut encoded = String::new();
    for byte in text.bytes() {
        if byte.is_ascii_alphanumeric() || b"._~-".contains(&byte) {
            encoded.push(byte.into());
        } else {
            encoded += &format!("%{byte:02X}");
        }
    }
    encoded
}
