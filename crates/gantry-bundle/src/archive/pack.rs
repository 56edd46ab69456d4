//! Walks a folder and writes it as a bundle.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{self, Path, PathBuf};

use gantry_exec::Cancel;
use gantry_exec::support::AtPath;
use serde::Serialize;

use super::blocks::Writer;
use super::entry::{Entry, Kind, MODE_BITS};
use super::{HEADER_LIMIT, Size, Temporary};
use crate::Error;

/// Packs `header` and what is under `root` into `file`, which appears whole or not at all.
///
/// `keep` is asked about each path, relative to `root`. A folder that it rejects is not entered.
/// Modes, mtimes, empty folders and symbolic links are kept, and a hard link becomes a copy.
/// Sockets, FIFOs, devices, owners, the setuid and setgid bits, and `file` itself are left out.
///
/// # Errors
///
/// It fails if something cannot be read or written, if `cancel` stops it, or if the header is not
/// at most 64 MiB of JSON. An older `file` then stays as it was.
pub fn pack(
    file: &Path,
    header: &impl Serialize,
    root: &Path,
    keep: impl Fn(&Path) -> bool,
    cancel: &Cancel,
) -> Result<Size, Error> {
    let header = serde_json::to_vec(header).map_err(|error| Error::Header(error.to_string()))?;
    pack_json(file, header, root, &keep, cancel)
}

/// It is not generic, so that it is compiled only once.
fn pack_json(
    file: &Path,
    header: Vec<u8>,
    root: &Path,
    keep: &dyn Fn(&Path) -> bool,
    cancel: &Cancel,
) -> Result<Size, Error> {
    if header.len() > HEADER_LIMIT {
        return Err(Error::Header(format!("it is longer than {} MiB", HEADER_LIMIT >> 20)));
    }
    let root = root.canonicalize().at(root)?;
    let absolute = path::absolute(file).at(file)?;
    let (Some(folder), Some(name)) = (absolute.parent(), absolute.file_name()) else {
        return Err(Error::Io { path: file.to_owned(), cause: ErrorKind::IsADirectory.into() });
    };
    fs::create_dir_all(folder).at(folder)?;
    let folder = folder.canonicalize().at(folder)?;
    let temporary = Temporary::inside(&folder);

    let output = File::create_new(&temporary.0).at(file)?;
    let mut packer = Packer {
        writer: Writer::start(output, file, header)?,
        root,
        own_file: folder.join(name),
        keep,
        cancel,
        size: Size::default(),
    };
    packer.add_contents(Path::new(""))?;
    Entry::write_end(&mut packer.writer)?;
    let packed_bytes = packer.writer.finish()?;

    cancel.check()?;
    fs::rename(&temporary.0, file).at(file)?;
    Ok(Size { packed_bytes, ..packer.size })
}

struct Packer<'a> {
    writer: Writer<'a>,
    root: PathBuf,
    /// The bundle itself, which may be under `root`.
    own_file: PathBuf,
    keep: &'a dyn Fn(&Path) -> bool,
    cancel: &'a Cancel,
    size: Size,
}

impl Packer<'_> {
    fn add_contents(&mut self, folder: &Path) -> Result<(), Error> {
        let on_disk = self.root.join(folder);
        let mut names = Vec::new();
        for child in fs::read_dir(&on_disk).at(&on_disk)? {
            names.push(child.at(&on_disk)?.file_name());
        }
        // The same tree then always gives the same bundle.
        names.sort_unstable();
        for name in names {
            self.cancel.check()?;
            self.add(folder.join(name))?;
        }
        Ok(())
    }

    fn add(&mut self, path: PathBuf) -> Result<(), Error> {
        let on_disk = self.root.join(&path);
        if on_disk == self.own_file || Temporary::is_one(&path) || !(self.keep)(&path) {
            return Ok(());
        }
        let metadata = on_disk.symlink_metadata().at(&on_disk)?;
        let kind = if metadata.is_dir() {
            Kind::Folder
        } else if metadata.is_file() {
            Kind::File { length: metadata.len() }
        } else if metadata.is_symlink() {
            Kind::Link { target: on_disk.read_link().at(&on_disk)? }
        } else {
            return Ok(());
        };
        let entry = Entry {
            path,
            kind,
            mode: metadata.mode() & MODE_BITS,
            seconds: metadata.mtime(),
            nanoseconds: metadata.mtime_nsec() as u32,
        };
        entry.write(&mut self.writer)?;
        match entry.kind {
            Kind::Folder => return self.add_contents(&entry.path),
            Kind::File { .. } => self.add_bytes(&on_disk, &metadata)?,
            Kind::Link { .. } => {}
        }
        self.size.files += 1;
        Ok(())
    }

    /// Adds the content of the file whose entry was made from `listed`.
    fn add_bytes(&mut self, path: &Path, listed: &Metadata) -> Result<(), Error> {
        let changed = || {
            let cause = io::Error::other("it changed while it was being packed");
            Err(Error::Io { path: path.to_owned(), cause })
        };
        let mut file = File::open(path).at(path)?;
        let mut left = listed.len();
        while left > 0 {
            self.cancel.check()?;
            let room = self.writer.reserve(left)?;
            match file.read_exact(room) {
                Err(error) if error.kind() == ErrorKind::UnexpectedEof => return changed(),
                outcome => outcome.at(path)?,
            }
            left -= room.len() as u64;
        }
        let version = |file: &Metadata| (file.ino(), file.len(), file.mtime(), file.mtime_nsec());
        if version(&file.metadata().at(path)?) != version(listed) {
            return changed();
        }
        self.size.bytes += listed.len();
        Ok(())
    }
}
