//! Gets a dependency's sources from git, an archive or a folder.
//!
//! Sources that were fetched are kept, and each build works on a copy, since a build may write there.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gantry_bundle::Sources;
use gantry_exec::support::{AtPath, GIT_HOOK_VARIABLES};
use gantry_exec::{Cmd, Exec, Var, cmd};
use gantry_toolchain::Kind;

use super::store;
use crate::error::Error;
use crate::files;
use crate::tree::{Dependency, Origin, Tree, Workspace, is_url};

/// The stage's own limit ends a download that hangs.
const PATIENCE: Duration = Duration::from_secs(24 * 3600);
/// CMake's script that downloads the file at `URL` to `FILE`.
const DOWNLOAD: &str = r#"file(DOWNLOAD "${URL}" "${FILE}" TLS_VERIFY ON NETRC OPTIONAL
  INACTIVITY_TIMEOUT 300 STATUS status)
if(NOT status MATCHES "^0;")
  message(FATAL_ERROR "${status}")
endif()
"#;

/// The exact sources of a dependency.
pub(super) enum Content {
    Commit {
        url: String,
        commit: String,
    },
    Archive {
        url: String,
        sha256: String,
    },
    Files {
        folder: PathBuf,
        sources: Sources,
        digest: String,
    },
    /// A dry run looks nothing up.
    Unknown,
}

impl Content {
    /// Finds out what `dependency` stands for now. Only a branch or a tag takes the network.
    pub(super) fn identify(workspace: &Workspace, dependency: &Dependency) -> Result<Self, Error> {
        if workspace.exec.is_dry_run() {
            workspace.exec.note(format!("dependency {} is from {dependency}", dependency.name));
            return Ok(Self::Unknown);
        }
        match dependency.origin.clone() {
            Origin::Git { url, reference } => {
                let commit = commit_of(&workspace.host, &url, &reference)?;
                Ok(Self::Commit { url, commit })
            }
            Origin::Archive { url, sha256 } if is_hash(&sha256, 64) => {
                Ok(Self::Archive { url, sha256 })
            }
            Origin::Archive { sha256, .. } => Err(Error::Refused(format!(
                "`{sha256}` is no SHA-256, which has 64 hexadecimal digits"
            ))),
            Origin::Folder(folder) => {
                let sources = read_folder(workspace, &folder)?;
                Ok(Self::Files { folder, digest: sources.digest(), sources })
            }
        }
    }

    /// Text that is the same only for the same sources.
    pub(super) fn id(&self) -> &str {
        match self {
            Self::Commit { commit, .. } => commit,
            Self::Archive { sha256, .. } => sha256,
            Self::Files { digest, .. } => digest,
            Self::Unknown => "",
        }
    }

    pub(super) fn commit(&self) -> Option<&str> {
        matches!(self, Self::Commit { .. }).then(|| self.id())
    }

    /// Puts the sources in the new folder `copy`, for `tree` to build.
    pub(super) fn copy_to(&self, tree: &Tree, copy: &Path) -> Result<(), Error> {
        let workspace = &tree.workspace;
        let kept = match self {
            Self::Unknown => return Ok(()),
            Self::Files { folder, sources, .. } => {
                return copy_files(&workspace.exec, folder, sources, copy);
            }
            Self::Commit { url, commit } => {
                store::sources(workspace, commit, |into| clone(&workspace.host, url, commit, into))?
            }
            Self::Archive { url, sha256 } => {
                let kept =
                    store::sources(workspace, sha256, |into| unpack(tree, url, sha256, into))?;
                top_of(&kept)?
            }
        };
        workspace.host.ask(cmd!("cp", "-RPp", kept, copy).timeout(PATIENCE))?;
        Ok(())
    }
}

fn is_hash(text: &str, digits: usize) -> bool {
    text.len() == digits && text.chars().all(|digit| digit.is_ascii_hexdigit())
}

/// Runs git with no question to the user, and for no repository that this process was started in.
fn git(host: &Exec, args: &[&str], folder: &Path) -> Result<String, gantry_exec::Error> {
    let mut command = Cmd::new("git").args(args).dir(folder).env("GIT_TERMINAL_PROMPT", "0");
    for name in GIT_HOOK_VARIABLES {
        command = command.var(name, Var::Unset);
    }
    host.ask(command.timeout(PATIENCE))
}

/// Takes a failure to reach `url` for this machine's, and says what gets round it.
fn unreachable(url: &str, cure: &str, error: gantry_exec::Error) -> Error {
    match error {
        gantry_exec::Error::Failed { tail, .. } => {
            Error::MachineLacks(format!("cannot fetch {url}: {cure}\n{tail}"))
        }
        other => other.into(),
    }
}

fn commit_of(host: &Exec, url: &str, reference: &str) -> Result<String, Error> {
    if is_hash(reference, 40) {
        return Ok(reference.to_lowercase());
    }
    // This is git's own order. An annotated tag leads to its commit by way of `^{}`.
    let names = [
        reference.to_owned(),
        format!("refs/tags/{reference}^{{}}"),
        format!("refs/tags/{reference}"),
        format!("refs/heads/{reference}"),
    ];
    let mut args = vec!["ls-remote", "--", url];
    args.extend(names.iter().map(String::as_str));
    let cure = "check the address and the network, or name a commit that is cached";
    let listing =
        git(host, &args, Path::new("/")).map_err(|error| unreachable(url, cure, error))?;
    let found: Vec<_> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
    let commit = names.iter().find_map(|name| found.iter().find(|(_, found)| found == name));
    match commit {
        Some((commit, _)) => Ok((*commit).to_owned()),
        None => Err(Error::Refused(format!(
            "{url} has no branch or tag `{reference}`; a commit needs all its 40 digits"
        ))),
    }
}

fn clone(host: &Exec, url: &str, commit: &str, into: &Path) -> Result<(), Error> {
    host.note(format!("fetching {url} at {commit}"));
    let git = |args: &[&str]| git(host, args, into).map(drop);
    let cure = "check the address, the commit and the network";
    git(&["init", "--quiet"])?;
    // Submodules may have addresses that start from this one.
    git(&["remote", "add", "--", "origin", url])?;
    // A server may refuse to send a single commit.
    git(&["fetch", "--quiet", "--depth=1", "origin", commit])
        .or_else(|_| git(&["fetch", "--quiet", "--tags", "origin"]))
        .and_then(|()| git(&["checkout", "--quiet", "--detach", commit]))
        .and_then(|()| git(&["submodule", "--quiet", "update", "--init", "--recursive"]))
        .map_err(|error| unreachable(url, cure, error))
}

/// Downloads and unpacks with CMake, which the dependency needs in any case.
fn unpack(tree: &Tree, url: &str, sha256: &str, into: &Path) -> Result<(), Error> {
    let exec = tree.exec().in_dir(into);
    let cmake = tree.workspace.finder.find(&exec, &Kind::CMake.into())?;
    let exec = exec.with_env(cmake.env);
    let file = into.join(".archive");
    exec.note(format!("fetching {url}"));
    if is_url(url) {
        let script = into.join(".download.cmake");
        files::write(&script, DOWNLOAD)?;
        let variables = [format!("-DURL={url}"), format!("-DFILE={}", file.display())];
        let download = cmd!(&cmake.path).args(variables).arg("-P").arg(&script).timeout(PATIENCE);
        exec.ask(download)
            .map_err(|error| unreachable(url, "check the address and the network", error))?;
        files::remove(&script)?;
    } else {
        fs::copy(url, &file).at(url)?;
    }

    let answer = exec.ask(cmd!(&cmake.path, "-E", "sha256sum", &file).timeout(PATIENCE))?;
    let found = answer.split_whitespace().next().unwrap_or_default();
    if found != sha256 {
        return Err(Error::Refused(format!(
            "{url} has the SHA-256 {found}, not {sha256}: if you trust that file, give its checksum"
        )));
    }
    exec.ask(cmd!(&cmake.path, "-E", "tar", "xf", &file).timeout(PATIENCE))?;
    files::remove(&file)
}

/// Most archives have one folder around everything.
fn top_of(unpacked: &Path) -> Result<PathBuf, Error> {
    let children = fs::read_dir(unpacked).at(unpacked)?.flatten();
    match &Vec::from_iter(children.map(|child| child.path()))[..] {
        [only] if only.is_dir() => Ok(only.clone()),
        _ => Ok(unpacked.to_owned()),
    }
}

/// What identifies the sources in `folder`, if it has any.
pub(super) fn digest_of_folder(workspace: &Workspace, folder: &Path) -> Option<String> {
    Some(read_folder(workspace, folder).ok()?.digest())
}

fn read_folder(workspace: &Workspace, folder: &Path) -> Result<Sources, Error> {
    if fs::read_dir(folder).map_or(true, |mut children| children.next().is_none()) {
        return Err(Error::MachineLacks(format!(
            "{} is missing or empty: check it out there, or name another folder with --with",
            folder.display()
        )));
    }
    let left_out = [workspace.dependencies.clone(), workspace.folder.clone()];
    Sources::read(folder, &left_out, workspace.exec.cancel())
        .map_err(|error| Error::MachineLacks(error.to_string()))
}

/// Copies exactly the files that the key is made of.
fn copy_files(exec: &Exec, folder: &Path, sources: &Sources, copy: &Path) -> Result<(), Error> {
    fs::create_dir_all(copy).at(copy)?;
    for path in sources.paths() {
        let from = folder.join(&path);
        let to = copy.join(&path);
        if let Some(parent) = to.parent() {
            fs::create_dir_all(parent).at(parent)?;
        }
        match from.read_link() {
            Ok(target) if leads_into(&from, folder) => symlink(target, &to).at(&to)?,
            // What it leads to could change without a trace in the key.
            Ok(_) => exec.note(format!("left out {}, a link out of the folder", from.display())),
            Err(_) => fs::copy(&from, &to).map(drop).at(&from)?,
        }
    }
    match sources.changed_in(copy).map_err(|error| Error::MachineLacks(error.to_string()))? {
        Some(file) => {
            Err(Error::Refused(format!("{} changed meanwhile: run again", file.display())))
        }
        None => Ok(()),
    }
}

fn leads_into(link: &Path, folder: &Path) -> bool {
    matches!((link.canonicalize(), folder.canonicalize()), (Ok(end), Ok(top)) if end.starts_with(&top))
}
