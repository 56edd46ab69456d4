//! Finds where this program was installed from, so that a new xtask gets Gantry from there too.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, fs};

use gantry_ci::prelude::*;
use serde_json::Value;

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
#[command(
    next_help_heading = "Where the xtask gets Gantry [default: where this program was installed from]"
)]
pub(super) struct Flags {
    /// This git repository
    #[arg(long, value_name = "URL", conflicts_with = "path")]
    git: Option<String>,
    /// This folder of the crate gantry-ci
    #[arg(long, value_name = "DIR")]
    path: Option<PathBuf>,
}

/// Where an xtask gets Gantry, as parts of its Cargo manifest.
#[derive(Debug, PartialEq)]
pub(super) struct Origin {
    /// The keys of the dependency on `gantry-ci`.
    pub(super) source: String,
    /// A `[patch]` table, or nothing.
    pub(super) patches: String,
}

impl Flags {
    /// The origin that the flags name, or else the one that this program was installed from.
    ///
    /// Fails if that is a folder with no crate, or a git repository whose address is unknown.
    pub(super) fn find(self) -> Result<Origin> {
        if let Some(url) = self.git {
            return Ok(Origin::plain(format!("git = {}", quoted(&url))));
        }
        if let Some(dir) = self.path {
            return Origin::of_folder(&dir);
        }
        if let Some(origin) = receipt().as_deref().and_then(Origin::of_receipt) {
            return Ok(origin);
        }
        let built_in = Path::new(env!("CARGO_MANIFEST_DIR"));
        let was_built_under = |folder: &str| built_in.ancestors().any(|dir| dir.ends_with(folder));
        if was_built_under("registry/src") {
            return Ok(Origin::plain(format!("version = {}", quoted(VERSION))));
        }
        if was_built_under("git/checkouts") {
            bail!("this copy of gantry does not know its repository: add --git URL");
        }
        Origin::of_folder(built_in)
    }
}

/// What `cargo install` noted beside its `bin/`, such as `gantry-ci 0.1.0 (git+URL#COMMIT)`.
fn receipt() -> Option<String> {
    let program = env::current_exe().ok()?.canonicalize().ok()?;
    let notes = fs::read(program.parent()?.with_file_name(".crates2.json")).ok()?;
    let notes: Value = serde_json::from_slice(&notes).ok()?;
    notes["installs"].as_object()?.keys().find(|package| package.starts_with("gantry-ci ")).cloned()
}

impl Origin {
    fn plain(source: String) -> Self {
        Self { source, patches: String::new() }
    }

    /// Whether the origin exists only on this machine.
    pub(super) fn is_local(&self) -> bool {
        ["path =", "git = \"file:"].iter().any(|start| self.source.starts_with(start))
    }

    /// The repository and commit in a [`receipt`], if the program was installed from git.
    fn of_receipt(receipt: &str) -> Option<Self> {
        let (_, source) = receipt.split_once(" (git+")?;
        let (url, commit) = source.strip_suffix(')')?.rsplit_once('#')?;
        let url = without_query_and_token(url)?;
        Some(Self::plain(format!("git = {}, rev = {}", quoted(&url), quoted(commit))))
    }

    /// The crate in `dir`. An unpacked package names Gantry's other crates by version, so those
    /// that are unpacked beside it are patched in.
    fn of_folder(dir: &Path) -> Result<Self> {
        let missing = || format!("{} has no crate; add --git URL or --path DIR", dir.display());
        let dir = dir.join("Cargo.toml").canonicalize().with_context(missing)?.with_file_name("");
        let mut siblings = BTreeMap::new();
        add_siblings(&dir, &mut siblings)?;
        let mut patches = String::new();
        if !siblings.is_empty() {
            patches += "[patch.crates-io]\n";
            for (name, sibling) in &siblings {
                patches += &format!("{name} = {{ {} }}\n", path_key(sibling));
            }
            patches += "\n";
        }
        Ok(Self { source: path_key(&dir), patches })
    }
}

/// A token in an HTTP address must not end up in the project's history. An SSH user name stays.
fn without_query_and_token(url: &str) -> Option<String> {
    let url = url.split('?').next()?;
    let (scheme, mut rest) = url.split_once("://")?;
    let authority = rest.split('/').next()?;
    if scheme.starts_with("http")
        && let Some(at) = authority.rfind('@')
    {
        rest = &rest[at + 1..];
    }
    Some(format!("{scheme}://{rest}"))
}

fn path_key(dir: &Path) -> String {
    format!("path = {}", quoted(dir.to_string_lossy().trim_end_matches('/')))
}

/// Adds the unpacked packages beside `dir` that it needs. Cargo would warn about an unused patch.
fn add_siblings(dir: &Path, siblings: &mut BTreeMap<String, PathBuf>) -> Result<()> {
    let manifest: toml::Table = fs::read_to_string(dir.join("Cargo.toml"))?.parse()?;
    let dependencies = manifest.get("dependencies").and_then(toml::Value::as_table);
    for (name, keys) in dependencies.into_iter().flatten() {
        let sibling = dir.with_file_name(format!("{name}-{VERSION}"));
        let is_needed = keys.get("optional").is_none() && sibling.is_dir();
        if is_needed && siblings.insert(name.clone(), sibling.clone()).is_none() {
            add_siblings(&sibling, siblings)?;
        }
    }
    Ok(())
}

/// Quotes `text` as a JSON string, which is also valid TOML.
fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

#[test]
fn a_git_install_is_pinned_to_its_commit_without_its_token() {
    for (installed, url) in [
        ("https://ci:token@example.org/gantry.git?branch=main", "https://example.org/gantry.git"),
        ("ssh://git@example.org/gantry.git", "ssh://git@example.org/gantry.git"),
        ("file:///srv/a@b/gantry", "file:///srv/a@b/gantry"),
    ] {
        let origin =
            Origin::of_receipt(&format!("gantry-ci 0.1.0 (git+{installed}#0a1b)")).unwrap();
        assert_eq!(origin.source, format!(r#"git = "{url}", rev = "0a1b""#));
    }
    assert_eq!(Origin::of_receipt("gantry-ci 0.1.0 (path+file:///srv/gantry)"), None);
}
