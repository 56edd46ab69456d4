//! Asks git which files a checkout has, and which of them have changed. It fetches nothing.

use std::path::{Path, PathBuf};

use gantry_exec::support::GIT_HOOK_VARIABLES;
use gantry_exec::{Cancel, Cmd, Exec, Var, cmd};

use crate::define::Pattern;

/// The mode that git gives a submodule.
const SUBMODULE: &str = "160000";

/// A path that git lists, from the top of the checkout.
pub(super) struct Entry {
    pub(super) path: String,
    /// Whether it stands for all that is in it, as a submodule does.
    is_folder: bool,
}

impl Entry {
    pub(super) fn may_match(&self, pattern: &Pattern<'_>) -> bool {
        if self.is_folder { pattern.reaches_into(&self.path) } else { pattern.covers(&self.path) }
    }

    /// Whether `pattern` spells out the way into this folder, whose files git does not list.
    pub(super) fn may_hold(&self, pattern: &str) -> bool {
        self.is_folder && Path::new(pattern).starts_with(&self.path)
    }
}

/// The repository that holds a checkout.
pub(crate) struct Repository {
    git: Exec,
    top: PathBuf,
    /// The way from the top to the checkout. It ends in a slash, or is empty.
    pub(super) prefix: String,
}

impl Repository {
    pub(crate) fn around(checkout: &Path, cancel: &Cancel) -> Result<Self, String> {
        let git = Exec::host()
            .with_cancel(cancel.clone())
            .with_vars(GIT_HOOK_VARIABLES.map(|name| (name, Var::Unset)))
            .in_dir(checkout);
        let answer = git.ask(cmd!("git", "rev-parse", "--show-toplevel", "--show-prefix"));
        let answer = answer.map_err(|_| "git cannot read the checkout".to_owned())?;
        let (top, prefix) = answer.split_once('\n').unwrap_or((&answer, ""));
        let repository = Self { git: git.in_dir(top), top: top.into(), prefix: prefix.to_owned() };
        // Git would see no change in a folder that it ignores.
        if !prefix.is_empty() && repository.ask(cmd!("git", "ls-files", "--", prefix))?.is_empty() {
            return Err("git tracks no file of the checkout".to_owned());
        }
        Ok(repository)
    }

    /// Whether `folder` is in this repository, and in none of its submodules.
    pub(super) fn holds(&self, folder: &Path) -> bool {
        Self::around(folder, self.git.cancel()).is_ok_and(|other| other.top == self.top)
    }

    /// The checkout's files that git does not ignore.
    pub(super) fn files(&self) -> Result<Vec<Entry>, String> {
        let listed =
            self.ask(cmd!("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"))?;
        Ok(listed.split_terminator('\0').filter_map(|path| self.entry(path, false)).collect())
    }

    /// The files that git neither tracks nor ignores, from the repository's top.
    pub(super) fn untracked(&self) -> Result<Vec<String>, String> {
        let listed = self.ask(cmd!("git", "ls-files", "-z", "--others", "--exclude-standard"))?;
        Ok(listed.split_terminator('\0').map(str::to_owned).collect())
    }

    /// Whether `revision` has all the commits of `HEAD`.
    pub(super) fn is_within(&self, revision: &str) -> bool {
        let Ok(commit) = self.commit_of(revision) else { return false };
        self.ask(cmd!("git", "merge-base", "--is-ancestor", "HEAD", commit)).is_ok()
    }

    /// Whether the files that git tracks in the checkout are those of its commit.
    pub(crate) fn is_unchanged(&self) -> bool {
        let checkout = format!(":(literal)./{}", self.prefix);
        self.ask(cmd!("git", "diff", "--quiet", "--no-ext-diff", "HEAD", "--", checkout)).is_ok()
    }

    /// What differs from the merge base with `revision`. The error says why that is unknown.
    pub(super) fn changes_since(
        &self,
        revision: &str,
        with_uncommitted: bool,
    ) -> Result<Vec<Entry>, String> {
        let mut paths = Vec::new();
        for base in self.merge_bases(revision)? {
            // Without renames, both the old and the new name are listed.
            let mut diff = cmd!(
                "git",
                "diff",
                "--raw",
                "-z",
                "--no-renames",
                "--ignore-submodules=none",
                base
            );
            if !with_uncommitted {
                diff = diff.arg("HEAD");
            }
            let listed = self.ask(diff.arg("--"))?;
            let mut fields = listed.split_terminator('\0');
            while let (Some(modes), Some(path)) = (fields.next(), fields.next()) {
                let is_submodule = modes.split([':', ' ']).any(|mode| mode == SUBMODULE);
                paths.push((path.to_owned(), is_submodule));
            }
        }
        if with_uncommitted {
            paths.extend(self.untracked()?.into_iter().map(|path| (path, false)));
        }

        let mut entries = Vec::new();
        for (path, is_submodule) in paths {
            let outside =
                || format!("{path} has changed, which no pattern of the checkout can name");
            entries.push(self.entry(&path, is_submodule).ok_or_else(outside)?);
        }
        Ok(entries)
    }

    pub(super) fn merge_bases(&self, revision: &str) -> Result<Vec<String>, String> {
        let commit = self.commit_of(revision)?;
        let bases =
            self.ask(cmd!("git", "merge-base", "--all", &commit, "HEAD")).unwrap_or_default();
        // The true base may be among the commits that a shallow clone lacks.
        if bases != commit
            && self.ask(cmd!("git", "rev-parse", "--is-shallow-repository"))? != "false"
        {
            return Err(format!(
                "the clone is too shallow to find the merge base with `{revision}`"
            ));
        }
        if bases.is_empty() {
            return Err(format!("`{revision}` shares no history with the checkout"));
        }
        Ok(bases.lines().map(str::to_owned).collect())
    }

    pub(super) fn commit_of(&self, revision: &str) -> Result<String, String> {
        let unknown = format!("the checkout has no commit `{revision}`");
        if revision.is_empty() || revision.starts_with(['-', '^']) {
            return Err(unknown);
        }
        let commit = format!("{revision}^{{commit}}");
        self.ask(cmd!("git", "rev-parse", "--quiet", "--verify", commit)).map_err(|_| unknown)
    }

    /// Gives `None` for a path outside the checkout.
    fn entry(&self, from_top: &str, is_submodule: bool) -> Option<Entry> {
        let path = from_top.strip_prefix(&self.prefix)?.trim_end_matches('/');
        let is_folder = is_submodule || self.top.join(from_top).is_dir();
        Some(Entry { path: path.to_owned(), is_folder })
    }

    pub(super) fn ask(&self, command: Cmd) -> Result<String, String> {
        self.git.ask(command).map_err(|error| error.to_string())
    }
}
