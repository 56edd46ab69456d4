//! Holds the manual against the product: its page of flags, the xtask's profile, and its links.
//!
//! `tests/manual.rs` compiles the manual's Rust examples.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use crate::adoption::gantry;
use crate::sandbox::{Sandbox, repository};

/// With this variable set, the test of the flags writes the page before it compares.
const REFRESH: &str = "GANTRY_REFRESH_MANUAL";

const FLAGS_INTRODUCTION: &str = "\
# Flags

<!-- This page is generated. CONTRIBUTING.md says how to refresh it. -->

This is what `--help` prints for each command. In a project with an xtask, you can type `cargo xtask` in place of
`gantry`. [Commands](commands.md) links each command to the page that explains it.
";

#[test]
fn the_profile_in_the_manual_is_the_one_that_init_writes() {
    let sandbox = Sandbox::scripted("");
    gantry(&sandbox, "init").exits(0);
    let manifest = sandbox.read("Cargo.toml");
    let profile = &manifest[manifest.find("[profile.dev]").unwrap()..];
    let page = fs::read_to_string(repository().join("docs/speed.md")).unwrap();
    assert!(page.contains(&format!("```toml\n{profile}```")), "docs/speed.md needs:\n{profile}");
}

#[test]
fn the_page_of_flags_is_what_help_prints() {
    let mut expected = FLAGS_INTRODUCTION.to_owned();
    add_help(&Sandbox::new(), "", &mut expected);
    assert!(expected.contains("## `gantry stats collect`"), "the subcommands were not found");

    let page = repository().join("docs/flags.md");
    if std::env::var_os(REFRESH).is_some() {
        fs::write(&page, &expected).unwrap();
    }
    let written = fs::read_to_string(&page).unwrap();
    let difference = expected.lines().zip(written.lines()).find(|(help, page)| help != page);
    assert!(
        written == expected,
        "docs/flags.md is out of date. To refresh it, run:\n  \
         {REFRESH}=1 cargo test -p gantry-tests --test e2e manual::\n\
         The first lines that differ, of --help and of the page: {difference:#?}"
    );
}

/// Adds a section for the command that `words` name, and then one for each of its subcommands.
fn add_help(sandbox: &Sandbox, words: &str, page: &mut String) {
    let help = gantry(sandbox, &format!("{words} --help")).exits(0).stdout;
    page.push_str(&format!("\n## `gantry{words}`\n\n```text\n"));
    for line in help.lines() {
        page.push_str(line.trim_end());
        page.push('\n');
    }
    page.push_str("```\n");

    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for line in listed.take_while(|line| !line.is_empty()) {
        let name = line.split_whitespace().next().unwrap();
        if name != "help" {
            add_help(sandbox, &format!("{words} {name}"), page);
        }
    }
}

#[test]
fn every_relative_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for page in pages() {
        for link in broken_links(&page) {
            broken.push(format!("{}: {link}", page.strip_prefix(repository()).unwrap().display()));
        }
    }
    assert!(broken.is_empty(), "these links lead nowhere:\n{}", broken.join("\n"));
}

#[test]
fn the_check_of_links_finds_a_missing_file_and_a_missing_heading() {
    let sandbox = Sandbox::new();
    sandbox.write("other.md", "# The `[slurm]` table's keys\n```sh\n# A comment\n```\n");
    sandbox.write(
        "page.md",
        "# Top\n\
         [good](other.md#the-slurm-tables-keys), [good](#top), [elsewhere](https://example.org)\n\
         `[code](none.md)` [over two\nlines](gone.md) ![picture](gone.png)\n\
         [no heading](other.md#a-comment) [not here](#bottom)\n",
    );
    let broken = broken_links(&sandbox.path("page.md"));
    assert_eq!(broken, ["gone.md", "gone.png", "other.md#a-comment", "#bottom"]);
}

fn pages() -> Vec<PathBuf> {
    let at_top = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"];
    let mut pages = Vec::from(at_top.map(|name| repository().join(name)));
    for entry in fs::read_dir(repository().join("docs")).unwrap() {
        let path = entry.unwrap().path();
        if path.extension().is_some_and(|extension| extension == "md") {
            pages.push(path);
        }
    }
    pages
}

/// The targets of the page's links that name a file or a heading which does not exist.
fn broken_links(page: &Path) -> Vec<String> {
    let mut broken = Vec::new();
    for link in links(page) {
        if link.contains("://") {
            continue;
        }
        let (file, anchor) = link.split_once('#').unwrap_or((&link, ""));
        let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
        let is_whole = target.exists() && (anchor.is_empty() || anchors(&target).contains(anchor));
        if !is_whole {
            broken.push(link);
        }
    }
    broken
}

/// The target of each `[text](target)` outside code.
fn links(page: &Path) -> Vec<String> {
    let prose = lines_of_prose(page).join("\n");
    let outside_backticks: String = prose.split('`').step_by(2).collect();
    let mut links = Vec::new();
    for rest in outside_backticks.split("](").skip(1) {
        let (target, _) = rest.split_once(')').unwrap();
        links.push(target.to_owned());
    }
    links
}

/// The anchors that GitHub and GitLab make of the page's headings.
fn anchors(page: &Path) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for line in lines_of_prose(page) {
        if line.starts_with('#') {
            let mut anchor = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            anchor.retain(|letter| letter.is_alphanumeric() || "-_".contains(letter));
            anchors.insert(anchor);
        }
    }
    anchors
}

/// The page's lines, without its fenced blocks of code.
fn lines_of_prose(page: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    let mut is_code = false;
    for line in fs::read_to_string(page).unwrap().lines() {
        if line.trim_start().starts_with("```") {
            is_code = !is_code;
        } else if !is_code {
            lines.push(line.to_owned());
        }
    }
    lines
}
