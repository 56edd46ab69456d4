//! Keeps results in git, through a clone that only this module writes to.
//!
//! Several runs may push at once, so a push that loses a race rebases and tries again.
//! `repository` says where the remote is and how to log in.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gantry_exec::support::AtPath;
use gantry_exec::{Cmd, Exec, cmd};

use crate::error::Error;
use crate::paths;
use crate::repository::Repository;

/// Each lost race means that another push won, so this many runs can finish at once.
const PUSH_ATTEMPTS: u32 = 20;
const GIT_TIMEOUT: Duration = Duration::from_secs(600);

/// Git settings for the clone, which override the user's own.
const CLONE_SETTINGS: [&str; 4] = [
    "commit.gpgSign=false",
    "core.hooksPath=/dev/null",
    "core.symlinks=false",
    "gc.autoDetach=false",
];
/// Files are stored byte for byte, and two runs' lines are never blended into one file.
const ATTRIBUTES: &str = "* -text -filter -ident merge=binary\n";

/// A clone of a [`Repository`], for one process at a time.
///
/// ```
/// use gantry_exec::Exec;
/// use gantry_publish::{Archive, Repository};
///
/// let root = tempfile::tempdir()?;
/// let cycles = root.path().join("cycles.csv");
/// std::fs::write(&cycles, "bfs,1200\n")?;
///
/// let repository = Repository::folder(root.path().join("results.git"));
/// let archive = Archive::open(&Exec::host(), &repository, root.path().join("clone"))?;
/// archive.commit("nightly", [cycles], "Build 7")?;
/// archive.push()?;
/// assert_eq!(archive.read("nightly")?["cycles.csv"], b"bfs,1200\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Archive {
    git: Exec,
    dir: PathBuf,
    branch: String,
}

impl Archive {
    /// Clones into `dir`, or updates the clone that an earlier call left there. Commits that could
    /// not be pushed then are kept. A dry run lists the clone and finds it empty.
    ///
    /// # Errors
    ///
    /// Fails if the URL holds a password, if `dir` holds a clone that this function did not make
    /// from the same URL, or if git fails.
    pub fn open(
        exec: &Exec,
        repository: &Repository,
        dir: impl AsRef<Path>,
    ) -> Result<Self, Error> {
        let url = repository.location(exec)?;
        let dir = paths::absolute(exec, dir.as_ref())?;
        let git_outside = repository.environment(exec)?;
        let mut archive = Self { git: git_outside.in_dir(&dir), dir, branch: "HEAD".into() };
        if repository.made_on_demand && !Path::new(&url).exists() {
            git_outside.run(cmd!("git", "init", "--quiet", "--bare", "--", &url))?;
        }
        if exec.is_dry_run() || !archive.dir.join(".git").exists() {
            let clone = cmd!("git", "clone", "--quiet", "--no-checkout", "--origin=origin")
                .args(CLONE_SETTINGS.map(|setting| format!("--config={setting}")))
                .arg("--")
                .arg(&url)
                .arg(&archive.dir);
            git_outside.run(clone.title("clone results"))?;
            if exec.is_dry_run() {
                return Ok(archive);
            }
            archive.set_up_new_clone(&url)?;
        }
        // What follows discards changes, so it must never meet a clone that somebody works in.
        let cloned_from = archive.try_ask(cmd!("git", "config", "--local", "gantry.url"))?;
        if cloned_from.as_ref() != Some(&url) {
            let dir = archive.dir.display();
            return Err(Error::Invalid(format!("{dir} is not our clone of {url}: move it away")));
        }
        archive.branch = match &repository.branch {
            Some(branch) => branch.clone(),
            None => archive.ask(cmd!("git", "config", "--local", "gantry.branch"))?,
        };
        archive.ask(cmd!("git", "check-ref-format", format!("refs/heads/{}", archive.branch)))?;
        archive.discard_changes()?;
        archive.fetch()?;
        archive.rebase()?;
        Ok(archive)
    }

    /// The files directly in the folder `under`, by name. There are none before its first commit.
    ///
    /// # Errors
    ///
    /// Fails if `under` is not a plain relative path, or if a file cannot be read.
    pub fn read(&self, under: &str) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let folder = self.dir.join(paths::check_relative(under)?);
        let mut files = BTreeMap::new();
        if self.git.is_dry_run() || !folder.try_exists().at(&folder)? {
            return Ok(files);
        }
        for file in fs::read_dir(&folder).at(&folder)? {
            let file = file.at(&folder)?;
            let path = file.path();
            if path.is_file() {
                let name = file.file_name().to_string_lossy().into_owned();
                files.insert(name, fs::read(&path).at(&path)?);
            }
        }
        Ok(files)
    }

    /// Copies `files` into the folder `under`, and commits those that are new or changed.
    /// Returns whether there was anything to commit.
    ///
    /// # Errors
    ///
    /// Fails if `under` is not a plain relative path, if two files have the same name, if a file
    /// cannot be copied, or if git fails.
    pub fn commit(
        &self,
        under: &str,
        files: impl IntoIterator<Item: AsRef<Path>>,
        message: &str,
    ) -> Result<bool, Error> {
        let under = paths::check_relative(under)?;
        if !self.git.is_dry_run() {
            copy_into(&self.dir.join(under), files)?;
            self.ask(cmd!("git", "add", "--force", "--", under))?;
            if self.ask(cmd!("git", "diff", "--cached", "--name-only"))?.is_empty() {
                return Ok(false);
            }
        }
        let commit =
            cmd!("git", "commit", "--quiet", "--allow-empty-message", "--message", message);
        self.git.run(commit.title("commit results"))?;
        Ok(true)
    }

    /// Pushes, on top of whatever others have pushed meanwhile.
    ///
    /// If both changed a file, ours replaces theirs as a whole, and theirs stays in the history.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Push`] if the remote cannot be reached or refuses the push. The commit
    /// stays in the clone, and goes out with the next push.
    pub fn push(&self) -> Result<(), Error> {
        self.push_with_retries()
            .map_err(|cause| Error::Push { kept: self.dir.clone(), cause: cause.into() })
    }

    fn push_with_retries(&self) -> Result<(), Error> {
        let push =
            cmd!("git", "push", "--quiet", "origin", format!("HEAD:refs/heads/{}", self.branch));
        if self.git.is_dry_run() {
            return Ok(self.git.run(push)?);
        }
        if self.resolve("HEAD")?.is_none() {
            return Ok(());
        }
        let mut attempts = 1;
        loop {
            // `run` would report a failed step, but losing a race is not a failure.
            let Err(refusal) = self.ask(push.clone()) else {
                self.git.note(format!("pushed results to {}", self.branch));
                return Ok(());
            };
            let before = self.resolve(&self.upstream())?;
            let lost_a_race = self.fetch().is_ok() && self.resolve(&self.upstream())? != before;
            if !lost_a_race || attempts == PUSH_ATTEMPTS {
                return Err(refusal);
            }
            self.rebase()?;
            attempts += 1;
        }
    }

    /// Marks a new clone as ours, and leaves it on a branch of our own with no commits yet.
    fn set_up_new_clone(&self, url: &str) -> Result<(), Error> {
        let info = self.dir.join(".git/info");
        fs::create_dir_all(&info).at(&info)?;
        fs::write(info.join("attributes"), ATTRIBUTES).at(&info)?;
        let head = self.ask(cmd!("git", "symbolic-ref", "HEAD"))?;
        self.ask(cmd!("git", "config", "gantry.branch", head.trim_start_matches("refs/heads/")))?;
        self.ask(cmd!("git", "symbolic-ref", "HEAD", "refs/heads/gantry-archive"))?;
        self.ask(cmd!("git", "config", "gantry.url", url))?;
        Ok(())
    }

    /// Undoes what an interrupted run left half done.
    fn discard_changes(&self) -> Result<(), Error> {
        self.try_ask(cmd!("git", "rebase", "--abort"))?;
        self.ask(cmd!("git", "reset", "--quiet", "--hard"))?;
        self.ask(cmd!("git", "clean", "--quiet", "-dxf"))?;
        Ok(())
    }

    fn fetch(&self) -> Result<(), Error> {
        self.ask(cmd!("git", "fetch", "--quiet", "--prune", "origin"))?;
        Ok(())
    }

    /// Puts our unpushed commits, if any, on top of the remote branch.
    fn rebase(&self) -> Result<(), Error> {
        let upstream = self.upstream();
        let upstream_exists = self.resolve(&upstream)?.is_some();
        let has_commits = self.resolve("HEAD")?.is_some();
        if !upstream_exists {
            return Ok(());
        }
        let update = if has_commits {
            // In a rebase, "theirs" is the commit that is being replayed.
            cmd!("git", "rebase", "--quiet", "--fork-point", "--strategy-option=theirs", upstream)
        } else {
            cmd!("git", "reset", "--quiet", "--hard", upstream)
        };
        if let Err(error) = self.ask(update) {
            self.discard_changes()?;
            return Err(error);
        }
        Ok(())
    }

    fn upstream(&self) -> String {
        format!("refs/remotes/origin/{}", self.branch)
    }

    /// The commit that `name` refers to, if there is one.
    fn resolve(&self, name: &str) -> Result<Option<String>, Error> {
        self.try_ask(cmd!("git", "rev-parse", "--quiet", "--verify", name))
    }

    /// Like [`ask`](Self::ask), but a command that exits with an error gives `None`.
    fn try_ask(&self, cmd: Cmd) -> Result<Option<String>, Error> {
        let answer = self.git.probe(cmd)?;
        if !answer.exit.success() {
            return Ok(None);
        }
        Ok(Some(answer.stdout.trim_end().to_owned()))
    }

    /// Runs `cmd` in the clone, and returns its output.
    fn ask(&self, cmd: Cmd) -> Result<String, Error> {
        Ok(self.git.ask(cmd.timeout(GIT_TIMEOUT))?)
    }
}

/// Copies `files` into `folder`. All are read and checked before any is written.
fn copy_into(folder: &Path, files: impl IntoIterator<Item: AsRef<Path>>) -> Result<(), Error> {
    let mut contents = BTreeMap::new();
    for file in files {
        let file = file.as_ref();
        let name = file.file_name().unwrap_or_default().to_owned();
        paths::check_relative(&name.to_string_lossy())?;
        let bytes = fs::read(file).at(file)?;
        if contents.insert(name, bytes).is_some() {
            let file = file.display();
            return Err(Error::Invalid(format!("{file} has another file's name: rename it")));
        }
    }
    fs::create_dir_all(folder).at(folder)?;
    for (name, bytes) in contents {
        let copy = folder.join(name);
        fs::write(&copy, bytes).at(&copy)?;
    }
    Ok(())
}
