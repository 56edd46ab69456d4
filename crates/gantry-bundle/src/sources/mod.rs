//! Digests of a checkout's files, and how two sets of them differ. `walk.rs` chooses the files.

mod git;
mod walk;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::{ErrorKind, Read};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gantry_exec::Cancel;
use gantry_exec::support::AtPath;
use rustix::fs::OFlags;
use serde::{Deserialize, Serialize};
use sha1_smol::Sha1;
use walk::Wanted;

use crate::Error;

/// How many bytes of a file are read at once.
const BUFFER: usize = 64 << 10;

/// The files of a checkout, each with a digest of its content.
///
/// A digest covers whether the file is executable, and for a symbolic link it covers the target's
/// name. It does not cover mtimes or where the checkout is.
///
/// These are never among the files:
///
/// - `.git`, the paths in `leave_out`, and the running program;
/// - a subfolder that has a `CACHEDIR.TAG`, as Cargo's `target` and Gantry's own folder do;
/// - a bundle, or a subfolder that holds the record of a Gantry run, unless git tracks it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sources {
    /// The digests, by the [`key`] of each relative path.
    files: BTreeMap<Box<str>, Box<str>>,
}

/// A file in which two sets of [`Sources`] differ. It displays as in `src/a.cpp is missing`.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// The file, relative to the checkout.
    pub path: PathBuf,
    /// How it differs.
    pub change: Change,
}

/// How a file differs from the original sources.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Change {
    /// Both have it, with different content.
    Differs,
    /// Only the original sources have it.
    Missing,
    /// Only the other sources have it.
    New,
}

impl Sources {
    /// Reads the files of `checkout`, apart from the absolute paths in `leave_out`.
    ///
    /// In a git work tree, those are the files that git tracks or does not ignore, including the
    /// ones in submodules and nested repositories. If git fails or lists nothing, they are all files.
    ///
    /// # Errors
    ///
    /// It fails if a file cannot be read, or if `cancel` stops it.
    pub fn read(checkout: &Path, leave_out: &[PathBuf], cancel: &Cancel) -> Result<Self, Error> {
        Self::collect(checkout, leave_out, Wanted::NotIgnored, cancel)
    }

    /// Reads the files that were written, moved or given another mode since `start`, even those
    /// that git ignores.
    ///
    /// The clock that stamps files is coarse, so this also takes a file that changed up to 20 ms
    /// before `start`, or in the same second if the file system keeps only seconds.
    ///
    /// # Errors
    ///
    /// It fails as [`read`](Self::read) does.
    pub fn written_since(
        checkout: &Path,
        leave_out: &[PathBuf],
        start: SystemTime,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        Self::collect(checkout, leave_out, Wanted::WrittenSince(start), cancel)
    }

    fn collect(
        checkout: &Path,
        leave_out: &[PathBuf],
        wanted: Wanted,
        cancel: &Cancel,
    ) -> Result<Self, Error> {
        let checkout = checkout.canonicalize().at(checkout)?;
        let mut files = BTreeMap::new();
        let mut buffer = [0; BUFFER];
        for path in walk::find(&checkout, leave_out, wanted, cancel)? {
            if let Some(digest) = digest_of(&checkout.join(&path), &mut buffer, cancel)? {
                files.insert(key(&path).into(), digest.into());
            }
        }
        Ok(Self { files })
    }

    /// Adds the files of `inner`, which were read in the checkout's subfolder `folder`.
    #[doc(hidden)]
    pub fn add(&mut self, folder: &Path, inner: Self) {
        for (name, digest) in inner.files {
            self.files.insert(key(&folder.join(path_of(&name))).into(), digest);
        }
    }

    /// One digest of all the paths and their contents, as 40 hexadecimal digits.
    pub fn digest(&self) -> String {
        let mut sha = Sha1::new();
        for (key, digest) in &self.files {
            sha.update(format!("{} {key} {digest}\n", key.len()).as_bytes());
        }
        sha.hexdigest()
    }

    /// The files, relative to the checkout.
    pub fn paths(&self) -> impl Iterator<Item = PathBuf> {
        self.files.keys().map(|key| path_of(key))
    }

    /// Whether `path`, which is relative to the checkout, is one of the files.
    pub fn has(&self, path: impl AsRef<Path>) -> bool {
        self.files.contains_key(key(path.as_ref()).as_str())
    }

    /// Every way in which `other` differs from these sources. New files come last.
    pub fn differences<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = Difference> + 'a {
        let ours = self.files.iter().filter_map(|(key, digest)| match other.files.get(key) {
            None => Some((key, Change::Missing)),
            Some(other_digest) if other_digest != digest => Some((key, Change::Differs)),
            Some(_) => None,
        });
        let new = other.files.keys().filter(|key| !self.files.contains_key(*key));
        ours.chain(new.map(|key| (key, Change::New)))
            .map(|(key, change)| Difference { path: path_of(key), change })
    }

    /// The first of these files that `checkout` has with other content, as a relative path. A file
    /// that is absent there does not count.
    ///
    /// # Errors
    ///
    /// It fails if one of the files is there and cannot be read.
    pub fn changed_in(&self, checkout: &Path) -> Result<Option<PathBuf>, Error> {
        let cancel = Cancel::new();
        let mut buffer = [0; BUFFER];
        for (key, digest) in &self.files {
            let path = path_of(key);
            let there = checkout.join(&path);
            // A folder or a device has no digest, and must not count as absent.
            if there.symlink_metadata().is_ok_and(|it| !it.is_file() && !it.is_symlink()) {
                return Ok(Some(path));
            }
            let found = digest_of(&there, &mut buffer, &cancel)?;
            if found.is_some_and(|found| found != **digest) {
                return Ok(Some(path));
            }
        }
        Ok(None)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words = match self.change {
            Change::Differs => "differs",
            Change::Missing => "is missing",
            Change::New => "is new",
        };
        write!(f, "{} {words}", self.path.display())
    }
}

/// A letter for the kind of file, and then its SHA-1. Returns `None` if no file or link is at `path`.
///
/// A folder lists a file as such even when a device, a FIFO or a socket is mounted over it.
fn digest_of(path: &Path, buffer: &mut [u8], cancel: &Cancel) -> Result<Option<String>, Error> {
    let mut sha = Sha1::new();
    // Without `NONBLOCK`, opening a FIFO would wait for a writer.
    let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK;
    let mut file = match File::options().read(true).custom_flags(flags.bits() as i32).open(path) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        Err(_) if path.is_symlink() => {
            sha.update(path.read_link().at(path)?.as_os_str().as_bytes());
            return Ok(Some(format!("l:{}", sha.hexdigest())));
        }
        Err(_) if path.metadata().is_ok_and(|it| !it.is_file()) => return Ok(None),
        outcome => outcome.at(path)?,
    };
    let metadata = file.metadata().at(path)?;
    if !metadata.is_file() {
        return Ok(None);
    }
    // Like git, look only at the owner's bit, which no usual umask clears.
    let kind = if metadata.mode() & 0o100 == 0 { 'f' } else { 'x' };
    while let length @ 1.. = file.read(buffer).at(path)? {
        cancel.check()?;
        sha.update(&buffer[..length]);
    }
    Ok(Some(format!("{kind}:{}", sha.hexdigest())))
}

/// Spells a path as text, which JSON needs. A byte that is not UTF-8 becomes a NUL, which no path
/// holds, and then the character with that byte's number.
fn key(path: &Path) -> String {
    let mut key = String::new();
    for chunk in path.as_os_str().as_bytes().utf8_chunks() {
        key.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            key.push('\0');
            key.push(char::from(byte));
        }
    }
    key
}

/// The reverse of [`key`].
fn path_of(key: &str) -> PathBuf {
    let mut bytes = Vec::new();
    let mut characters = key.chars();
    while let Some(character) = characters.next() {
        if character == '\0' {
            bytes.extend(characters.next().map(|escaped| escaped as u8));
        } else {
            bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes());
        }
    }
    OsString::from_vec(bytes).into()
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixListener;
    use std::process::Command;

    use super::*;

    #[test]
    fn a_device_a_fifo_and_a_socket_have_no_digest() {
        let folder = tempfile::tempdir().unwrap();
        let fifo = folder.path().join("fifo");
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        let socket = folder.path().join("socket");
        UnixListener::bind(&socket).unwrap();
        for path in [Path::new("/dev/null"), &fifo, &socket] {
            let digest = digest_of(path, &mut [0; 8], &Cancel::new());
            assert_eq!(digest.unwrap(), None, "{}", path.display());
        }
    }
}
