//! Writes and removes files, and makes digests of text.

use std::path::Path;

use gantry_exec::support::{AtPath, remove_all};
use sha1_smol::Sha1;

use crate::error::Error;

/// Removes a file or a folder, if it is there.
pub(crate) fn remove(path: &Path) -> Result<(), Error> {
    Ok(remove_all(path).at(path)?)
}

/// Writes a file, and makes its folder first if need be.
pub(crate) fn write(path: &Path, text: &str) -> Result<(), Error> {
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder).at(folder)?;
    }
    Ok(std::fs::write(path, text).at(path)?)
}

/// Returns a short text that differs whenever `parts` do.
pub(crate) fn digest(parts: impl IntoIterator<Item: AsRef<[u8]>>) -> String {
    let mut hash = Sha1::new();
    for part in parts {
        hash.update(part.as_ref());
        hash.update(&[0]);
    }
    hash.hexdigest()
}
