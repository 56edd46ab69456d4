//! Has gcovr read the counts of one tree. Which of its files are the project's own is left to `coverage`.

use std::fs;
use std::path::Path;

use gantry_exec::{cmd, quote};
use gantry_results::{Coverage, read_cobertura};
use walkdir::WalkDir;

use crate::error::Error;
use crate::files;
use crate::lines::{self, ReadLines};
use crate::tree::{CountingTree, OWN_FOLDER, Workspace};

/// Each is given to the releases that have it, which would otherwise refuse ordinary code.
const NEWER_FLAGS: [(&str, &str); 2] = [
    // `#ifdef` can put one function on different lines in two units.
    ("--merge-mode-functions", "merge-use-line-min"),
    // A kernel's line may well run more than four billion times.
    ("--gcov-suspicious-hits-threshold", "0"),
];

/// Returns the counts of the tree `name`. `gcov` is the command that belongs to its compiler.
pub(super) fn read(
    workspace: &Workspace,
    name: &str,
    tree: &CountingTree,
    gcov: &[String],
) -> Result<Coverage, Error> {
    let dir = workspace.build_dir(name);
    let report = dir.join(OWN_FOLDER).join("coverage.xml");
    files::remove(&report)?;

    let gcov = Vec::from_iter(gcov.iter().map(|word| quote(word))).join(" ");
    // gcov writes its files into the root, which other stages would share if it were the checkout.
    let mut command = cmd!("gcovr", "--root", &dir, "--gcov-executable", gcov, "--xml", &report);
    let help = tree.exec.ask(cmd!("gcovr", "--help"))?;
    for (flag, value) in NEWER_FLAGS {
        if help.contains(flag) {
            command = command.arg(format!("{flag}={value}"));
        }
    }
    let mut choices = users_choices(&workspace.source);
    // gcovr takes a file that any filter matches, so ours would undo the user's.
    if !choices.iter().any(|flag| flag.starts_with("--filter=")) {
        choices.extend(tree.files.tops().map(|top| format!("--filter={}/", literal(top))));
    }
    let command = command.args(choices).args(flags_to_stay_in(&dir));
    let command = command.dir(&dir).title(format!("coverage {name}"));

    let (outcome, unread) = lines::watch::<Unread, _>(&tree.exec, |exec| exec.run(command));
    outcome?;
    if let Some(line) = unread.0 {
        return Err(Error::NoCoverage(format!(
            "gcovr left some out, and said: {line} To do without that unit, name its folder \
             under `exclude-directories` in gcovr.cfg"
        )));
    }
    Ok(read_cobertura(&report)?)
}

/// What the checkout's `gcovr.cfg` leaves out, as flags.
///
/// Its other keys are about the project's own build folder and reports, and would break this call.
fn users_choices(checkout: &Path) -> Vec<String> {
    let bytes = fs::read(checkout.join("gcovr.cfg")).unwrap_or_default();
    let mut flags = Vec::new();
    for line in String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines() {
        let line = line.replace('\t', " ");
        let setting = line.split(" #").next().unwrap_or_default();
        let Some((key, value)) = setting.split_once('=') else { continue };
        let value = value.trim();
        let is_anchored = value.starts_with('/') || value.starts_with(".*");
        let path = if is_anchored {
            value.to_owned()
        } else {
            format!("{}/(?:{value})", literal(checkout))
        };
        match key.trim() {
            key @ ("filter" | "exclude") => flags.push(format!("--{key}={path}")),
            "exclude-directories" | "gcov-exclude-directories" | "gcov-exclude-directory" => {
                flags.push(format!("--exclude-directories={path}"));
            }
            key @ "exclude-lines-by-pattern" => flags.push(format!("--{key}={value}")),
            _ => {}
        }
    }
    flags
}

/// Keeps gcovr from following a link out of the tree, where it would find other runs' counts.
fn flags_to_stay_in(dir: &Path) -> Vec<String> {
    // Some releases match a folder by where it really is, and others by the way to it.
    let real = dir.canonicalize().unwrap_or_else(|_| dir.to_owned());
    let inside = [dir, &real].map(|dir| literal(dir.strip_prefix("/").unwrap_or(dir))).join("|");
    let mut patterns = vec![format!("/(?!(?:{inside})(?:/|$))")];
    for entry in WalkDir::new(dir).min_depth(1).into_iter().flatten() {
        if entry.path_is_symlink() && entry.path().is_dir() {
            patterns.push(literal(entry.path()) + "$");
        }
    }
    patterns.iter().map(|pattern| format!("--exclude-directories={pattern}")).collect()
}

/// The regular expression for exactly this path.
fn literal(path: &Path) -> String {
    regex_lite::escape(&path.to_string_lossy())
}

/// Notices that gcovr could not read a unit's counts, after which it still exits with 0.
#[derive(Default)]
struct Unread(Option<String>);

impl ReadLines for Unread {
    fn read_line(&mut self, line: &str) {
        if line.contains("GCOV produced the following errors") {
            self.0.get_or_insert_with(|| line.trim().to_owned());
        }
    }
}
