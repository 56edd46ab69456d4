//! Asks git which files of a folder it tracks, and which others it does not ignore.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gantry_exec::support::GIT_HOOK_VARIABLES;
use gantry_exec::{Cancel, Host, Output, Runner, Var, cmd};

use crate::Error;

/// What git lists under one folder. Its methods take absolute paths.
#[derive(Default)]
pub(super) struct Listing {
    /// That folder. The other paths start from it, which saves much room in a large checkout.
    top: PathBuf,
    /// The files that are not ignored, each with whether it is tracked. A submodule or nested
    /// repository counts as a file.
    files: HashMap<Box<Path>, bool>,
    /// The folders on the way to those files, each with whether it has a tracked one.
    folders: HashMap<Box<Path>, bool>,
}

impl Listing {
    /// Returns `None` if git is missing, fails, or lists nothing in `folder`.
    pub(super) fn of(folder: &Path, cancel: &Cancel) -> Result<Option<Self>, Error> {
        // With `-t`, a line starts with a letter and a space. The letter of an untracked file is `?`.
        let mut command =
            cmd!("git", "ls-files", "-z", "-t", "--cached", "--others", "--exclude-standard");
        for name in GIT_HOOK_VARIABLES {
            command = command.var(name, Var::Unset);
        }
        // A probe would return text, and names need not be UTF-8.
        let mut stdout = Vec::new();
        let output = Output::Split(&mut |bytes| stdout.extend_from_slice(bytes), &mut |_| {});
        let exit = Host::default().run(&command.dir(folder), cancel, output);
        cancel.check()?;
        if !exit.is_ok_and(|exit| exit.success()) {
            return Ok(None);
        }

        let mut listing = Self { top: folder.to_owned(), ..Self::default() };
        for line in stdout.split(|&byte| byte == 0) {
            // A submodule that lost its `.git` lists only itself, as `./`.
            if let [letter, b' ', name @ ..] = line
                && name != b"./"
            {
                listing.add(Path::new(OsStr::from_bytes(name)), *letter != b'?');
            }
        }
        Ok(if listing.files.is_empty() { None } else { Some(listing) })
    }

    fn add(&mut self, file: &Path, is_tracked: bool) {
        for folder in file.ancestors().skip(1) {
            match self.folders.get(folder) {
                Some(&has_tracked) if has_tracked || !is_tracked => break,
                _ => self.folders.insert(folder.into(), is_tracked),
            };
        }
        *self.files.entry(file.into()).or_default() |= is_tracked;
    }

    pub(super) fn ignores(&self, path: &Path) -> bool {
        !self.files.contains_key(self.relative(path)) && !self.has_files_in(path)
    }

    /// Whether `path` is a tracked file, or a folder on the way to one.
    pub(super) fn tracks(&self, path: &Path) -> bool {
        let path = self.relative(path);
        self.files.get(path) == Some(&true) || self.folders.get(path) == Some(&true)
    }

    pub(super) fn has_files_in(&self, folder: &Path) -> bool {
        self.folders.contains_key(self.relative(folder))
    }

    fn relative<'a>(&self, path: &'a Path) -> &'a Path {
        path.strip_prefix(&self.top).expect("a listing is asked only about its own folder")
    }
}
