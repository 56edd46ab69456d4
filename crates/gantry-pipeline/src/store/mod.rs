//! Manages Gantry's folder: where runs, stages and history lie, and the locks on them.
//!
//! What is in a run's folder is left to `record`, and what is in a stage's to the stage.

mod baselines;
mod history;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use gantry_exec::support::{AtPath, remove_all};

pub(crate) use self::baselines::Baselines;
pub(crate) use self::history::History;
use crate::error::Error;
use crate::record::{Run, digest};

/// How many runs are kept.
const KEPT_RUNS: usize = 20;
/// The name of a folder that holds built dependencies.
pub(crate) const DEPENDENCIES: &str = "dependencies";
/// Where a run's scratch folder holds the state of its jobs on a cluster.
pub(crate) const BATCH: &str = "batch";

/// Gantry's folder, which holds the runs' records, the stages' build trees, and history.
///
/// ```no_run
/// use gantry_pipeline::Request;
///
/// let store = Request::new("/src/solver").store();
/// if let Some(run) = store.last_run(|run| run.pipeline == "solver") {
///     println!("{} {}", run.id, run.verdict);
/// }
/// ```
#[derive(Debug, Clone)]
pub struct Store(PathBuf);

impl Store {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self(folder)
    }

    /// Where it is.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The folder that a stage keeps from run to run.
    pub fn stage(&self, pipeline: &str, stage: &str) -> PathBuf {
        self.0.join("stages").join(pipeline).join(stage)
    }

    /// The folder that holds a temporary one for each run, named after the run's owner.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.0.join("scratch")
    }

    /// The folder of what Gantry remembers about one branch of one pipeline.
    pub(crate) fn branch(&self, pipeline: &str, branch: Option<&str>) -> PathBuf {
        self.0.join("history").join(pipeline).join(short_hash(branch.unwrap_or_default()))
    }

    /// The baselines of one way to run a `program` in a stage, on one kind of `machine`.
    pub(crate) fn baselines(&self, stage: &str, program: &str, machine: &str) -> Baselines {
        let name = format!("{}.json", short_hash(&format!("{program}\n{machine}")));
        Baselines::read(self.0.join("benchmarks").join(stage).join(name), machine)
    }

    fn runs_folder(&self) -> PathBuf {
        self.0.join("runs")
    }

    /// The kept runs' output folders, the newest first.
    pub fn runs(&self) -> Vec<PathBuf> {
        let oldest_first = self.made_by_gantry(&self.runs_folder());
        oldest_first.iter().rev().filter_map(|run| run.canonicalize().ok()).collect()
    }

    /// The newest readable record that `wanted` accepts.
    pub fn last_run(&self, wanted: impl Fn(&Run) -> bool) -> Option<Run> {
        self.runs().iter().filter_map(|dir| Run::read(dir).ok()).find(wanted)
    }

    /// Whether the run `id` is still under way.
    pub fn is_running(&self, id: &str) -> bool {
        matches!(self.try_hold(&self.runs_folder().join(id)), Ok(None))
    }

    /// The runs and the stages' folders that no run is using, which `remove` may be given.
    pub fn idle(&self) -> Vec<PathBuf> {
        let mut folders = self.made_by_gantry(&self.runs_folder());
        for pipeline in children(&self.0.join("stages")) {
            folders.extend(self.made_by_gantry(&pipeline));
        }
        folders.retain(|dir| matches!(self.try_hold(dir), Ok(Some(_))));
        folders
    }

    /// Removes a run or a stage's folder, unless it is in use. A run's `--out` folder stays.
    ///
    /// # Errors
    ///
    /// It fails if the folder cannot be locked or removed.
    pub fn remove(&self, dir: &Path) -> Result<(), Error> {
        let Some(_lock) = self.try_hold(dir)? else { return Ok(()) };
        remove_all(dir).at(dir)?;
        if dir.starts_with(self.runs_folder()) {
            // A run's name is never used again, so nobody can be waiting for its lock.
            fs::remove_file(self.lock_of(dir)).at(dir)?;
        }
        Ok(())
    }

    /// Makes the folder if need be, hidden from git and from backups.
    ///
    /// # Errors
    ///
    /// It fails if the folder cannot be made or written to.
    pub fn create(&self) -> Result<(), Error> {
        let runs = self.runs_folder();
        // A folder that held something already is the user's, and is not ours to hide.
        let is_new = children(&self.0).iter().all(|child| child.ends_with("untrusted"));
        fs::create_dir_all(&runs).at(&runs)?;
        // A CI host may have restored its caches into the usual folder first.
        let is_untagged = self.0.ends_with(".gantry") && !self.0.join("CACHEDIR.TAG").exists();
        if is_new || is_untagged {
            let cache_tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
            fs::write(self.0.join(".gitignore"), "*\n").at(&self.0)?;
            fs::write(self.0.join("CACHEDIR.TAG"), cache_tag).at(&self.0)?;
        }
        Ok(())
    }

    /// Lists a new run, and prunes old ones. Its files go to `out`, or else to a new folder.
    pub(crate) fn open_run(&self, id: &str, out: Option<&Path>) -> Result<RunFolder, Error> {
        self.create()?;
        let entry = self.runs_folder().join(id);
        let lock = self.try_hold(&entry)?;
        let path = out.unwrap_or(&entry).to_owned();
        fs::create_dir_all(&path).at(&path)?;
        if let Some(out) = out {
            symlink(out, &entry).at(&entry)?;
        }
        for old in self.made_by_gantry(&self.runs_folder()).iter().rev().skip(KEPT_RUNS) {
            // Another run may be pruning the same one.
            let _ = self.remove(old);
        }
        Ok(RunFolder { path, _lock: lock })
    }

    /// Locks `dir` against other runs, or gives `None` if one has it.
    pub(crate) fn try_hold(&self, dir: &Path) -> Result<Option<File>, Error> {
        try_lock(&self.lock_of(dir))
    }

    /// What Gantry made in `dir`, which may also hold the user's own. Only ours have a lock file.
    fn made_by_gantry(&self, dir: &Path) -> Vec<PathBuf> {
        children(dir).into_iter().filter(|child| self.lock_of(child).exists()).collect()
    }

    fn lock_of(&self, dir: &Path) -> PathBuf {
        let name = dir.strip_prefix(&self.0).unwrap_or(dir).to_string_lossy();
        self.0.join("locks").join(short_hash(&name))
    }
}

/// The folder of a run that is under way. Nothing prunes it until this is dropped.
pub(crate) struct RunFolder {
    pub(crate) path: PathBuf,
    _lock: Option<File>,
}

impl RunFolder {
    /// The folder of a cluster's job, which is part of another run and is not listed by itself.
    pub(crate) fn unlisted(path: &Path) -> Self {
        Self { path: path.to_owned(), _lock: None }
    }
}

/// Locks a file until the result is dropped or this process dies, or gives `None` if it is locked.
pub(crate) fn try_lock(path: &Path) -> Result<Option<File>, Error> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).at(folder)?;
    }
    let file = File::options().create(true).append(true).read(true).open(path).at(path)?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(cause)) => Err(Error::Io { path: path.to_owned(), cause }),
    }
}

/// What is in `dir`, in the order of the names. A folder that cannot be read has nothing.
pub(crate) fn children(dir: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(dir) else { return Vec::new() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// A file name for text that could hold anything.
fn short_hash(text: &str) -> String {
    digest(text)[..16].to_owned()
}
