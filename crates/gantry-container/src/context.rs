//! Digests a build context, so that a change to any of its files gives the image a new tag.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use gantry_exec::support::PathError;
use sha1_smol::Sha1;

use crate::dockerignore::IgnoreRules;
use crate::error::Error;
use crate::paths::walk;

/// Adds the names, execute bits and contents of what the engine would be sent.
pub(crate) fn hash(context: &Path, dockerfile: &Path, hash: &mut Sha1) -> Result<(), Error> {
    let rules = IgnoreRules::read(context, dockerfile);
    walk(context, &mut |path, metadata| {
        let name = path.strip_prefix(context).unwrap_or(path);
        if name == Path::new(".gantry") {
            return Ok(false);
        }
        if rules.ignores(name) {
            // An exception may bring back something inside an ignored folder.
            return Ok(rules.has_exceptions());
        }
        let contents = if metadata.is_symlink() {
            format!("{:?}", fs::read_link(path)?)
        } else if metadata.is_file() {
            digest(path)?
        } else {
            String::new()
        };
        hash.update(format!("{name:?} {} {contents}\n", metadata.mode() & 0o100).as_bytes());
        Ok(true)
    })
    .map_err(|PathError { path, cause }| Error::Source { path, cause })
}

fn digest(path: &Path) -> io::Result<String> {
    let mut file = BufReader::new(File::open(path)?);
    let mut hash = Sha1::new();
    loop {
        let bytes = file.fill_buf()?;
        if bytes.is_empty() {
            break;
        }
        hash.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Ok(hash.digest().to_string())
}
