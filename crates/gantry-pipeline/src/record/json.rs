//! Reads and writes the small JSON files in Gantry's folder.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use gantry_exec::support::AtPath;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;

/// Replaces a file in one step, so that a kill leaves the old content or the new.
pub(crate) fn write_json(path: &Path, value: &impl Serialize) -> Result<(), Error> {
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder).at(folder)?;
    let write = || -> io::Result<()> {
        let mode = Permissions::from_mode(0o666);
        let temporary = tempfile::Builder::new().permissions(mode).tempfile_in(folder)?;
        let mut writer = BufWriter::new(temporary);
        serde_json::to_writer(&mut writer, value)?;
        writer.write_all(b"\n")?;
        writer.into_inner()?.persist(path)?;
        Ok(())
    };
    Ok(write().at(path)?)
}

/// Reads a file that Gantry can do without, and gives nothing if it is missing or damaged.
pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
