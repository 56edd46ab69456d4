//! Works out the files that make `cargo xtask` work, beside any Rust that the project already has.

use std::path::Path;
use std::{fs, io};

use gantry_ci::prelude::*;
use toml::Table;

use super::origin::Origin;
use crate::handover::MANIFEST;

const PROFILE: &str = "\
# Every fresh CI agent compiles the xtask, so only the code that sees each byte is optimised.
[profile.dev]
debug = false

[profile.dev.package]
\"*\".debug-assertions = false
duct.opt-level = 3
gantry-bytes = { opt-level = 3, codegen-units = 1 }
lz4_flex.opt-level = 3
memchr.opt-level = 3
quick-xml.opt-level = 3
sha1_smol.opt-level = 3
";

/// Returns each file's name and whole new text. A file that exists only gains lines.
///
/// Fails if one cannot be read, or if the project's Cargo setup conflicts with an xtask.
pub(super) fn files(root: &Path, origin: &Origin) -> Result<Vec<(&'static str, String)>> {
    let package = format!(
        "[package]\nname = \"xtask\"\nedition = \"2024\"\nrust-version = \"{}\"\npublish = false\n\n\
         [dependencies]\ngantry-ci = {{ {}, default-features = false }}\n",
        env!("CARGO_PKG_RUST_VERSION"),
        origin.source
    );
    let settings = format!("{}{PROFILE}", origin.patches);
    let project_manifest = read(root, "Cargo.toml")?;
    let mut files = Vec::new();
    if let Some(project_manifest) = &project_manifest {
        refuse_membership(project_manifest)?;
        let comment = "# A workspace of its own, so that the project's dependencies and profiles stay as they are.";
        files.push((MANIFEST, format!("{package}\n{comment}\n[workspace]\n\n{settings}")));
    } else {
        let workspace =
            format!("[workspace]\nmembers = [\"xtask\"]\nresolver = \"3\"\n\n{settings}");
        files.push(("Cargo.toml", workspace));
        files.push((MANIFEST, package));
    }
    let is_separate = project_manifest.is_some();

    // Cargo reads only the older name if both exist.
    let config =
        if root.join(".cargo/config").exists() { ".cargo/config" } else { ".cargo/config.toml" };
    let selector = if is_separate { "--manifest-path xtask/Cargo.toml" } else { "--package xtask" };
    let alias = format!("xtask = \"run --quiet {selector} --\"");
    let old_config = read(root, config)?.unwrap_or_default();
    files.push((config, with_alias(&old_config, &alias).context(config)?));

    let gitignore = read(root, ".gitignore")?.unwrap_or_default();
    let target = if is_separate { "/xtask/target/" } else { "/target/" };
    let mut rules = vec![target, ".gantry/"];
    rules.retain(|rule| !has_rule(&gitignore, rule));
    if !rules.is_empty() {
        files.push((".gitignore", append_lines(&gitignore, &rules)));
    }
    Ok(files)
}

fn has_rule(gitignore: &str, rule: &str) -> bool {
    gitignore.lines().any(|line| line.trim().trim_matches('/') == rule.trim_matches('/'))
}

/// Reads a file of the project. Returns `None` if it does not exist.
fn read(root: &Path, name: &str) -> Result<Option<String>> {
    match fs::read_to_string(root.join(name)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        text => text.map(Some).with_context(|| format!("reading {name}")),
    }
}

/// Cargo would refuse the project's whole workspace if a member were a workspace too.
fn refuse_membership(manifest: &str) -> Result<()> {
    let manifest: Table = manifest.parse().context("Cargo.toml")?;
    ensure!(
        !lists_xtask(&manifest, "members") || lists_xtask(&manifest, "exclude"),
        "the members of Cargo.toml's workspace would take in xtask/: add exclude = [\"xtask\"] there"
    );
    Ok(())
}

/// Whether the workspace's list `key` has a pattern that matches `xtask/`.
fn lists_xtask(manifest: &Table, key: &str) -> bool {
    let list = manifest.get("workspace").and_then(|workspace| workspace.get(key));
    let Some(toml::Value::Array(patterns)) = list else { return false };
    patterns
        .iter()
        .filter_map(toml::Value::as_str)
        .map(|pattern| pattern.trim_start_matches("./").trim_end_matches('/'))
        .any(|pattern| pattern == "*" || pattern == "xtask")
}

/// Adds the line `alias` to a Cargo configuration, and leaves the rest of its text as it is.
fn with_alias(config: &str, alias: &str) -> Result<String> {
    let table: Table = config.parse()?;
    let Some(aliases) = table.get("alias") else {
        return Ok(append_lines(config, &["[alias]", alias]));
    };
    ensure!(aliases.get("xtask").is_none(), "it has an `xtask` alias; rename that");
    let lines: Vec<_> = config.split_inclusive('\n').collect();
    let header = lines
        .iter()
        .position(|line| line.trim_start_matches(['\u{feff}', ' ']).starts_with("[alias]"))
        .context("gather its aliases under a line `[alias]`")?;
    let (head, tail) = lines.split_at(header + 1);
    Ok(append_lines(&head.concat(), &[alias]) + &tail.concat())
}

/// Appends `lines` to `text`, with the line ending that `text` uses.
fn append_lines(text: &str, lines: &[&str]) -> String {
    let end = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { end };
    format!("{text}{gap}{}{end}", lines.join(end))
}
