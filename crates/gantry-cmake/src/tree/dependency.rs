//! Describes a CMake package that a tree needs. Fetching and building it are left to `steps`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use gantry_exec::support::is_name_character;
use serde::{Deserialize, Serialize};

use super::Tree;

const ARCHIVE_ENDINGS: [&str; 6] = [".tar.gz", ".tgz", ".tar.bz2", ".tar.xz", ".tar", ".zip"];

type Setup = Arc<dyn Fn(Tree) -> Tree + Send + Sync>;

/// A CMake package that is built from source, installed, and kept for all who need the same.
///
/// ```no_run
/// use gantry_cmake::{Dependency, Exec, Workspace};
///
/// let kokkos = Dependency::git("kokkos", "https://github.com/kokkos/kokkos", "4.6.01")
///     .setup(|tree| tree.define("Kokkos_ENABLE_OPENMP", "ON"));
/// let workspace = Workspace::new(Exec::host(), "/src/solver", "/tmp/solver-ci");
/// workspace.tree("main").cxx("clang++").depends_on(&kokkos).configure()?.build()?.test()?;
/// # Ok::<(), gantry_cmake::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Dependency {
    pub(crate) name: String,
    pub(crate) origin: Origin,
    setups: Vec<Setup>,
}

/// Where a dependency's sources come from.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Origin {
    Git { url: String, reference: String },
    Archive { url: String, sha256: String },
    Folder(PathBuf),
}

impl Dependency {
    /// A branch, a tag or a whole commit hash of a git repository, with its submodules.
    ///
    /// A branch or a tag is looked up on every run. A commit needs no network once it is cached.
    pub fn git(name: &str, url: &str, reference: &str) -> Self {
        Self::new(name, Origin::Git { url: url.to_owned(), reference: reference.to_owned() })
    }

    /// A tar or zip archive that must have this SHA-256. `url` may also be a path.
    pub fn archive(name: &str, url: &str, sha256: &str) -> Self {
        Self::new(name, Origin::Archive { url: url.to_owned(), sha256: sha256.to_lowercase() })
    }

    /// A folder, from the checkout's top. It is built again whenever one of its files has changed.
    pub fn folder(name: &str, path: impl Into<PathBuf>) -> Self {
        Self::new(name, Origin::Folder(path.into()))
    }

    fn new(name: &str, origin: Origin) -> Self {
        Self { name: name.to_owned(), origin, setups: Vec::new() }
    }

    /// Gives it options, or dependencies of its own.
    ///
    /// The tree that `setup` gets has the compilers, the build type and the language standard of
    /// the tree that needs it, and none of its flags or other options.
    pub fn setup(mut self, setup: impl Fn(Tree) -> Tree + Send + Sync + 'static) -> Self {
        self.setups.push(Arc::new(setup));
        self
    }

    pub(crate) fn apply_setup(&self, tree: Tree) -> Tree {
        self.setups.iter().fold(tree, |tree, setup| setup(tree))
    }

    /// Whether `name` is its own. Users write `Kokkos` for the package and `kokkos` for the folder.
    pub(crate) fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name)
    }

    /// Fails if its address has a user or a password, which the log, the record and the cache keep.
    pub(crate) fn check_no_credentials(&self) -> Result<(), String> {
        match &self.origin {
            Origin::Git { url, .. } | Origin::Archive { url, .. } => check_no_credentials(url),
            Origin::Folder(_) => Ok(()),
        }
    }

    /// The dependencies that the user gave to `--with`, each with a name of its own.
    #[doc(hidden)]
    pub fn all_from(flags: &[String]) -> Result<Vec<Self>, String> {
        let mut all: Vec<Self> = Vec::new();
        for flag in flags {
            check_no_credentials(flag).map_err(|why| format!("--with: {why}"))?;
            let mut next: Self = flag.parse().map_err(|why| format!("--with {flag}: {why}"))?;
            if all.iter().any(|earlier| earlier.is_named(&next.name)) {
                next.name += &format!("-{}", all.len() + 1);
            }
            all.push(next);
        }
        Ok(all)
    }

    /// The name that the log and the record give it.
    #[doc(hidden)]
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The same, with a relative path taken from `folder`.
    #[doc(hidden)]
    pub fn relative_to(mut self, folder: &Path) -> Self {
        match &mut self.origin {
            Origin::Folder(path) => *path = folder.join(&path),
            Origin::Git { url, .. } | Origin::Archive { url, .. } if !is_url(url) => {
                *url = folder.join(&url).display().to_string();
            }
            Origin::Git { .. } | Origin::Archive { .. } => {}
        }
        self
    }

    /// The same at `commit`, if it comes from git.
    #[doc(hidden)]
    pub fn pinned(mut self, commit: &str) -> Self {
        if let Origin::Git { reference, .. } = &mut self.origin {
            commit.clone_into(reference);
        }
        self
    }

    /// The Rust expression that makes it, for a stage of `checkout`.
    #[doc(hidden)]
    pub fn as_rust(&self, checkout: &Path) -> String {
        let name = &self.name;
        match &self.origin {
            Origin::Git { url, reference } => {
                format!("Dependency::git({name:?}, {url:?}, {reference:?})")
            }
            Origin::Archive { url, sha256 } => {
                format!("Dependency::archive({name:?}, {url:?}, {sha256:?})")
            }
            Origin::Folder(path) => {
                let path = path.canonicalize().unwrap_or_else(|_| path.clone());
                let common = checkout.ancestors().position(|folder| path.starts_with(folder));
                let levels = common.unwrap_or(0);
                let start = checkout.ancestors().nth(levels).unwrap_or(checkout);
                let path = Path::new(&"../".repeat(levels))
                    .join(path.strip_prefix(start).unwrap_or(&path));
                format!("Dependency::folder({name:?}, {:?})", path.display().to_string())
            }
        }
    }
}

/// Whether `text` names another machine, as `https://host/path` and `git@host:path` do.
pub(crate) fn is_url(text: &str) -> bool {
    text.split_once(':').is_some_and(|(start, _)| !start.contains('/'))
}

/// Only SSH has a user in its address that is sure to be no token.
fn check_no_credentials(url: &str) -> Result<(), String> {
    let Some((scheme, rest)) = url.split_once("://") else { return Ok(()) };
    let host = rest.split('/').next().unwrap_or_default();
    if host.contains('@') && !scheme.contains("ssh") {
        return Err("an address must hold no user or token, since it is shown and stored: give \
                    those to a credential helper of git, or put them in ~/.netrc"
            .to_owned());
    }
    Ok(())
}

/// Reads what `--with` takes: `DIR`, `URL#REF` or `URL#sha256=HASH`.
impl FromStr for Dependency {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (place, fragment) = match text.rsplit_once('#') {
            Some(parts) if !Path::new(text).is_dir() => (parts.0, Some(parts.1)),
            _ => (text, None),
        };
        if place.is_empty() || fragment == Some("") {
            return Err("write DIR, URL#REF or URL#sha256=HASH".to_owned());
        }
        let name = name_of(place);
        if let Some(sha256) = fragment.and_then(|fragment| fragment.strip_prefix("sha256=")) {
            return Ok(Self::archive(&name, place, sha256));
        }
        if ARCHIVE_ENDINGS.iter().any(|ending| place.ends_with(ending)) {
            return Err("an archive needs its checksum: add #sha256=HASH".to_owned());
        }
        Ok(match fragment {
            Some(reference) => Self::git(&name, place, reference),
            None if is_url(place) && !Path::new(place).is_dir() => Self::git(&name, place, "HEAD"),
            None => Self::folder(&name, place),
        })
    }
}

/// The last part of a path or an address, made fit to name a folder.
fn name_of(place: &str) -> String {
    let place = place.trim_end_matches('/');
    let mut last = place.rsplit(['/', ':']).next().unwrap_or(place).to_owned();
    if last == "." || last == ".." {
        let folder = Path::new(place).canonicalize().unwrap_or_default();
        last = folder.file_name().unwrap_or_default().to_string_lossy().into_owned();
    }
    let stem = ARCHIVE_ENDINGS.iter().chain(&[".git"]).find_map(|ending| last.strip_suffix(ending));
    let name = stem.unwrap_or(&last).replace(|c| !is_name_character(c), "-");
    let name = name.trim_start_matches(|c: char| !c.is_alphanumeric());
    if name.is_empty() { "unnamed".to_owned() } else { name.to_owned() }
}

/// Displays as `--with` would take it.
impl fmt::Display for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.origin {
            Origin::Git { url, reference } => write!(f, "{url}#{reference}"),
            Origin::Archive { url, sha256 } => write!(f, "{url}#sha256={sha256}"),
            Origin::Folder(path) => write!(f, "{}", path.display()),
        }
    }
}

impl fmt::Debug for Dependency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dependency").field(&self.name).field(&self.origin).finish()
    }
}

/// A dependency that a tree was given.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BuiltDependency {
    /// Its name.
    pub name: String,
    /// Where it came from, as `--with` would take it.
    pub origin: String,
    /// Its commit, if it came from git.
    pub commit: Option<String>,
    /// What identifies its sources: that commit, the archive's SHA-256, or a digest of the folder.
    pub content: String,
    /// Where it is installed. This is empty if it could not be built.
    pub prefix: PathBuf,
    /// Whether an earlier build of it was used.
    pub cached: bool,
    /// Whether it was compiled for this machine's own processor. A bundle needs that, and no record.
    #[doc(hidden)]
    #[serde(skip)]
    pub is_native: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_of_the_flag_is_read_and_named() {
        let table = [
            (
                "https://host/org/kokkos.git#4.6",
                r#"git("kokkos", "https://host/org/kokkos.git", "4.6")"#,
            ),
            ("git@host:Camp#feature/a", r#"git("Camp", "git@host:Camp", "feature/a")"#),
            ("https://host/org/fmt/", r#"git("fmt", "https://host/org/fmt/", "HEAD")"#),
            ("/no/v1.2.tgz#sha256=AB", r#"archive("v1.2", "/no/v1.2.tgz", "ab")"#),
            ("/no/such/my lib/", r#"folder("my-lib", "../my lib")"#),
            ("/no/such/solver/tpl/x", r#"folder("x", "tpl/x")"#),
        ];
        for (flag, expected) in table {
            let rust = flag.parse::<Dependency>().unwrap().as_rust("/no/such/solver".as_ref());
            assert_eq!(rust, format!("Dependency::{expected}"));
        }
        for wrong in ["", "#main", "https://host/a#", "https://host/a.tar.gz"] {
            assert!(wrong.parse::<Dependency>().is_err(), "{wrong}");
        }
        let namesakes = Dependency::all_from(&["/a/src".into(), "/b/src".into()]).unwrap();
        assert_eq!(Vec::from_iter(namesakes.iter().map(Dependency::name)), ["src", "src-2"]);
    }
}
