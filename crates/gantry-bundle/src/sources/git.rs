//! Asks git which files of a folder it tracks, and which others it does not ignore.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::BufRead;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use gantry_exec::support::GIT_HOOK_VARIABLES;
use gantry_exec::{Cancel, Host, Output, Runner, Var, cmd};

use crate::Error;

/// What git lists under one folder.
pub(super) struct Listing {
    /// That folder. The other paths start from it, which saves much room in a large checkout.
    top: PathBuf,
    /// The files that are not ignored, and the folders on the way to them. Git spells a path in only
    /// one way, so they are kept as strings, which are much quicker to compare than paths.
    paths: HashMap<Box<OsStr>, Standing>,
}

/// What git says of one file or folder. The default is that of a path outside any repository.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing {
    pub(super) is_ignored: bool,
    /// It is a tracked file, or a folder on the way to one.
    pub(super) is_tracked: bool,
    /// Git lists files in it. That is not so of a submodule or a nested repository.
    pub(super) has_files: bool,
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

        let mut listing = Self { top: folder.to_owned(), paths: HashMap::new() };
        // This `split` cannot fail on a slice, and is much quicker than the slice's own when unoptimised.
        for line in BufRead::split(stdout.as_slice(), 0).map_while(Result::ok) {
            // A submodule that lost its `.git` lists only itself, as `./`.
            if let [letter, b' ', name @ ..] = line.as_slice()
                && name != b"./"
            {
                // A nested repository has a slash after its name.
                let name = name.strip_suffix(b"/").unwrap_or(name);
                listing.add(Path::new(OsStr::from_bytes(name)), *letter != b'?');
            }
        }
        Ok(if listing.paths.is_empty() { None } else { Some(listing) })
    }

    fn add(&mut self, file: &Path, is_tracked: bool) {
        self.entry(file).is_tracked |= is_tracked;
        for folder in file.ancestors().skip(1) {
            let standing = self.entry(folder);
            if standing.has_files && (standing.is_tracked || !is_tracked) {
                // An earlier file has told this folder, and those above it, all that this one would.
                break;
            }
            standing.has_files = true;
            standing.is_tracked |= is_tracked;
        }
    }

    fn entry(&mut self, path: &Path) -> &mut Standing {
        self.paths.entry(path.as_os_str().into()).or_default()
    }

    /// What git says of `path`, which is absolute.
    pub(super) fn standing_of(&self, path: &Path) -> Standing {
        let relative =
            path.strip_prefix(&self.top).expect("a listing is asked only about its own folder");
        match self.paths.get(relative.as_os_str()) {
            Some(standing) => *standing,
            None => Standing { is_ignored: true, ..Standing::default() },
        }
    }
}
