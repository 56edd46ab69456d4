//! Finds the files of a checkout that count as its sources.
//!
//! The disk is always walked, and git's list only narrows the walk. That is why a checkout gives the
//! same files with and without git, as long as it has none that git ignores.

use std::ffi::OsString;
use std::fs::{self, DirEntry};
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gantry_exec::Cancel;
use gantry_exec::support::AtPath;

use super::git::{Listing, Standing};
use crate::{Error, is_bundle};

/// How far the clock that stamps files may lag the real one: two ticks of the slowest kernel timer.
const CLOCK_LAG: Duration = Duration::from_millis(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wanted {
    NotIgnored,
    WrittenSince(SystemTime),
}

/// Returns the wanted files and links, relative to `checkout`, which must be canonical.
pub(super) fn find(
    checkout: &Path,
    leave_out: &[PathBuf],
    wanted: Wanted,
    cancel: &Cancel,
) -> Result<Vec<Box<Path>>, Error> {
    let program = std::env::current_exe().ok();
    let mut left_out = Vec::new();
    for path in leave_out.iter().chain(&program) {
        // If the path is a link, both the link and its target are left out.
        left_out.extend(path.canonicalize().map(PathBuf::into_os_string));
        if let (Some(folder), Some(name)) = (path.parent(), path.file_name())
            && let Ok(folder) = folder.canonicalize()
        {
            left_out.push(folder.join(name).into_os_string());
        }
    }
    let mut walk = Walk { checkout, left_out, wanted, cancel, found: Vec::new() };
    walk.visit_contents(checkout, Listing::of(checkout, cancel)?.as_ref())?;
    Ok(walk.found)
}

struct Walk<'a> {
    checkout: &'a Path,
    /// These paths are canonical, like those of the walk, so they can be compared as strings.
    left_out: Vec<OsString>,
    wanted: Wanted,
    cancel: &'a Cancel,
    found: Vec<Box<Path>>,
}

impl Walk<'_> {
    fn visit_contents(&mut self, folder: &Path, git: Option<&Listing>) -> Result<(), Error> {
        for child in fs::read_dir(folder).at(folder)? {
            self.cancel.check()?;
            let child = child.at(folder)?;
            let path = child.path();
            if child.file_name() == ".git" || self.left_out.iter().any(|it| it == path.as_os_str())
            {
                continue;
            }
            let standing = git.map(|git| git.standing_of(&path)).unwrap_or_default();
            if standing.is_ignored && self.wanted == Wanted::NotIgnored {
                continue;
            }
            match self.visit(&path, &child, standing, git) {
                // It was removed during the walk.
                Err(Error::Io { cause, .. }) if cause.kind() == ErrorKind::NotFound => {}
                // An ignored folder may be another user's, and should not stop every build.
                Err(Error::Io { cause, .. })
                    if cause.kind() == ErrorKind::PermissionDenied && standing.is_ignored => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    fn visit(
        &mut self,
        path: &Path,
        child: &DirEntry,
        standing: Standing,
        git: Option<&Listing>,
    ) -> Result<(), Error> {
        let kind = child.file_type().at(path)?;
        if kind.is_dir() {
            return self.visit_folder(path, standing, git);
        }
        if let Wanted::WrittenSince(start) = self.wanted
            && is_older(&child.metadata().at(path)?, start)
        {
            return Ok(());
        }
        if kind.is_symlink() || (kind.is_file() && (standing.is_tracked || !is_bundle(path))) {
            let relative =
                path.strip_prefix(self.checkout).expect("the walk stays in the checkout");
            self.found.push(relative.into());
        }
        Ok(())
    }

    fn visit_folder(
        &mut self,
        folder: &Path,
        standing: Standing,
        git: Option<&Listing>,
    ) -> Result<(), Error> {
        if folder.join("CACHEDIR.TAG").exists() || (!standing.is_tracked && is_record(folder)) {
            return Ok(());
        }
        if standing.has_files || standing.is_ignored {
            return self.visit_contents(folder, git);
        }
        // Git says nothing of what is in here, but the folder may be a repository of its own.
        let mut own_git = None;
        if folder.join(".git").exists() {
            own_git = Listing::of(folder, self.cancel)?;
        }
        self.visit_contents(folder, own_git.as_ref())
    }
}

/// Whether a run of Gantry wrote its record into `folder`.
fn is_record(folder: &Path) -> bool {
    folder.join("run.json").is_file()
        && (folder.join("junit.xml").is_file() || folder.join("logs").is_dir())
}

/// Whether a file was surely last changed before `start`.
fn is_older(metadata: &fs::Metadata, start: SystemTime) -> bool {
    let start = start.duration_since(UNIX_EPOCH).unwrap_or_default();
    let seconds = metadata.ctime().max(0) as u64;
    // Some file systems, such as Lustre, keep only whole seconds.
    let latest = match metadata.ctime_nsec() {
        0 => Duration::from_secs(seconds + 1),
        nanoseconds => Duration::new(seconds, nanoseconds as u32),
    };
    latest + CLOCK_LAG < start
}
