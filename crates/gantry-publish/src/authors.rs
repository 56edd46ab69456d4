//! Finds who has committed since a given commit, so that they can be told of a failure.

use std::collections::HashSet;
use std::path::Path;

use gantry_exec::{Exec, cmd};

use crate::error::Error;
use crate::git;

/// Somebody who wrote a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Author {
    /// Their name.
    pub name: String,
    /// Their address, which git does not check.
    pub email: String,
}

/// Lists the authors of the commits in `commit..HEAD` of `checkout`, newest first.
///
/// Each appears once, as `.mailmap` spells them. Pass the last commit that succeeded to find who
/// may have caused a failure. A dry run finds nobody.
///
/// # Errors
///
/// Fails if `checkout` is not a git repository, or does not have `commit`.
pub fn authors_since(
    exec: &Exec,
    checkout: impl AsRef<Path>,
    commit: &str,
) -> Result<Vec<Author>, Error> {
    if exec.is_dry_run() {
        return Ok(Vec::new());
    }
    let git = git::unattended(exec).in_dir(checkout);
    git.ask(cmd!("git", "rev-parse", "--git-dir"))?;
    // Git would read these as an option and as an exclusion.
    if commit.starts_with(['-', '^']) {
        return Err(Error::UnknownCommit(commit.to_owned()));
    }
    let resolve = cmd!("git", "rev-parse", "--quiet", "--verify", format!("{commit}^{{commit}}"));
    let resolved = git.probe(resolve)?;
    if !resolved.exit.success() {
        return Err(Error::UnknownCommit(commit.to_owned()));
    }
    let range = format!("{}..HEAD", resolved.stdout.trim());
    let log =
        git.ask(cmd!("git", "log", "--no-show-signature", "--format=%aE%x00%aN", range, "--"))?;

    let mut seen = HashSet::new();
    let mut authors = Vec::new();
    for line in log.lines() {
        let Some((email, name)) = line.split_once('\0') else { continue };
        if seen.insert(email.to_lowercase()) {
            authors.push(Author { name: name.to_owned(), email: email.to_owned() });
        }
    }
    Ok(authors)
}
