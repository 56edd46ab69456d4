//! Keeps built dependencies, and the sources that were fetched, in a folder that runs share.
//!
//! Each has a folder, which counts only once its receipt is written. One lock lets a single run at a
//! time make it, and another keeps `clean` away while any run uses it.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::PoisonError;

use gantry_exec::Cmd;
use gantry_exec::support::AtPath;
use serde::{Deserialize, Serialize};

use super::key::fingerprint;
use crate::error::Error;
use crate::files;
use crate::steps::{chosen, prebuilt};
use crate::tree::{Tree, Workspace};

const LOCKS: &str = "locks";
const RECEIPT: &str = "receipt.json";
/// A receipt of another version counts as none, so the dependency is built again.
const VERSION: u32 = 1;

/// A dependency that has been built.
pub(super) struct Entry {
    pub(super) folder: PathBuf,
    pub(super) receipt: Receipt,
}

/// What a finished build leaves beside its prefix.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Receipt {
    version: u32,
    /// Installed files hold their own paths, so they are no good anywhere else.
    prefix: PathBuf,
    compilers: BTreeSet<String>,
    pub(super) is_native: bool,
    fingerprint: String,
    /// Those of the user's `-D` options that it read.
    pub(super) used_options: BTreeSet<String>,
}

impl Receipt {
    pub(super) fn new(tree: &Tree, used_options: BTreeSet<String>) -> Result<Self, Error> {
        let compilers = chosen::compilers(tree);
        let is_native = prebuilt::is_native(&tree.dir());
        let fingerprint = fingerprint(tree, &compilers, is_native)?;
        Ok(Self {
            version: VERSION,
            prefix: tree.prefix(),
            compilers,
            is_native,
            fingerprint,
            used_options,
        })
    }

    fn read(folder: &Path) -> Option<Self> {
        let receipt: Self = serde_json::from_slice(&fs::read(folder.join(RECEIPT)).ok()?).ok()?;
        let is_in_place = receipt.prefix.starts_with(folder) && receipt.prefix.is_dir();
        (receipt.version == VERSION && is_in_place).then_some(receipt)
    }

    /// Whether `tree` would have the same compilers, and the same processor if that matters.
    fn suits(&self, tree: &Tree) -> Result<bool, Error> {
        Ok(fingerprint(tree, &self.compilers, self.is_native)? == self.fingerprint)
    }
}

/// Returns the build with `key` that suits `tree`, after `build` has made it in a folder if need be.
pub(super) fn find_or_build(
    tree: &Tree,
    name: &str,
    key: &str,
    build: impl FnOnce(&Path) -> Result<Receipt, Error>,
) -> Result<Entry, Error> {
    let workspace = &tree.workspace;
    if workspace.exec.is_dry_run() {
        let folder = workspace.dependencies.join(name);
        return Ok(Entry { receipt: build(&folder)?, folder });
    }
    // Builds with one key may differ in their fingerprints, so they are numbered.
    let folder_name = |number: u32| format!("{name}-{}-{number}", &key[..20]);
    if let Some(others) = &workspace.others_dependencies {
        for folder in (1..).map(|number| others.join(folder_name(number))) {
            let Some(receipt) = Receipt::read(&folder) else { break };
            if receipt.suits(tree)? {
                return Ok(Entry { folder, receipt });
            }
        }
    }

    let mut number = 0;
    let (folder, _turn) = loop {
        number += 1;
        let folder = workspace.dependencies.join(folder_name(number));
        keep_in_use(workspace, &folder)?;
        let mut turn = None;
        if Receipt::read(&folder).is_none() {
            turn = Some(take_turn(workspace, &folder, &format!("another build of {name}"))?);
        }
        match Receipt::read(&folder) {
            Some(receipt) if receipt.suits(tree)? => return Ok(Entry { folder, receipt }),
            Some(_) => {}
            None => break (folder, turn),
        }
    };
    files::remove(&folder)?;
    fs::create_dir_all(&folder).at(&folder)?;
    let receipt = build(&folder)?;
    // A receipt that is cut short cannot be read, and so counts as none.
    files::write(&folder.join(RECEIPT), &serde_json::json!(receipt).to_string())?;
    Ok(Entry { folder, receipt })
}

/// Returns the folder of the sources `id`, after `fetch` has filled an empty one if need be.
pub(super) fn sources(
    workspace: &Workspace,
    id: &str,
    fetch: impl FnOnce(&Path) -> Result<(), Error>,
) -> Result<PathBuf, Error> {
    let folder = workspace.dependencies.join(format!("sources-{id}"));
    keep_in_use(workspace, &folder)?;
    let _turn = take_turn(workspace, &folder, "another download of its sources")?;
    let whole = folder.join("whole");
    if !whole.is_dir() {
        let partial = folder.join("partial");
        files::remove(&partial)?;
        fs::create_dir_all(&partial).at(&partial)?;
        fetch(&partial)?;
        fs::rename(&partial, &whole).at(&whole)?;
    }
    Ok(whole)
}

fn keep_in_use(workspace: &Workspace, folder: &Path) -> Result<(), Error> {
    let lock = open_lock(folder, "use")?;
    wait_for_lock(workspace, folder, "`clean` to end", || lock.try_lock_shared())?;
    workspace.dependencies_in_use.lock().unwrap_or_else(PoisonError::into_inner).push(lock);
    Ok(())
}

fn take_turn(workspace: &Workspace, folder: &Path, what: &str) -> Result<File, Error> {
    let lock = open_lock(folder, "make")?;
    wait_for_lock(workspace, folder, what, || lock.try_lock())?;
    Ok(lock)
}

fn wait_for_lock(
    workspace: &Workspace,
    folder: &Path,
    what: &str,
    try_lock: impl Fn() -> Result<(), TryLockError>,
) -> Result<(), Error> {
    let attempt = || match try_lock() {
        Ok(()) => Some(Ok(())),
        Err(TryLockError::WouldBlock) => None,
        Err(TryLockError::Error(cause)) => Some(Err(cause)),
    };
    match workspace.exec.wait_for(what, attempt) {
        Ok(outcome) => Ok(outcome.at(folder)?),
        Err(interrupt) => {
            Err(gantry_exec::Error::interrupted(&Cmd::new("cmake"), interrupt).into())
        }
    }
}

fn lock_path(folder: &Path, purpose: &str) -> PathBuf {
    let name = folder.file_name().unwrap_or_default().display();
    folder.with_file_name(LOCKS).join(format!("{name}.{purpose}"))
}

fn open_lock(folder: &Path, purpose: &str) -> Result<File, Error> {
    let locks = folder.with_file_name(LOCKS);
    if !locks.is_dir() {
        fs::create_dir_all(&locks).at(&locks)?;
        // This keeps the cache out of backups, and out of a checkout's sources.
        let tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
        files::write(&folder.with_file_name("CACHEDIR.TAG"), tag)?;
    }
    let path = lock_path(folder, purpose);
    Ok(File::options().create(true).append(true).read(true).open(&path).at(&path)?)
}

/// A folder of the cache that no run uses. None can start to for as long as this lives.
#[derive(Debug)]
pub struct Idle {
    /// Where it is.
    pub folder: PathBuf,
    _lock: File,
}

impl Idle {
    /// Removes it.
    pub fn remove(self) -> Result<(), Error> {
        // What is half removed must not count.
        files::remove(&self.folder.join(RECEIPT))?;
        let _ = fs::rename(self.folder.join("whole"), self.folder.join("partial"));
        files::remove(&self.folder)
    }
}

/// The builds and the sources in `cache` that no run uses. Only Gantry's own have a lock file.
pub fn idle(cache: &Path) -> impl Iterator<Item = Idle> + use<> {
    let mut folders = Vec::new();
    if let Ok(children) = fs::read_dir(cache) {
        folders.extend(children.flatten().map(|child| child.path()));
    }
    folders.sort();
    folders.into_iter().filter_map(|folder| {
        let lock = File::options().append(true).open(lock_path(&folder, "use")).ok()?;
        lock.try_lock().ok()?;
        Some(Idle { folder, _lock: lock })
    })
}
