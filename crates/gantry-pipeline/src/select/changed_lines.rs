//! Asks git which lines of a checkout have changed, for a stage's minimum of coverage.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use gantry_exec::cmd;
use gantry_results::Coverage;

use super::Repository;
use crate::record::Lines;

/// These keep the user's settings of git from changing what a diff says.
const PLAIN_DIFF: [&str; 6] = [
    "--no-color",
    "--no-ext-diff",
    "--no-textconv",
    "--find-renames",
    "--text",
    "--inter-hunk-context=0",
];

impl Repository {
    /// The first of `branches` that the clone has, as the remote knows it or else as its own.
    pub(crate) fn find_branch(&self, branches: &[String]) -> Result<String, String> {
        for place in ["refs/remotes/origin", "refs/heads"] {
            for branch in branches {
                let full_name = format!("{place}/{branch}");
                if self.commit_of(&full_name).is_ok() {
                    return Ok(full_name);
                }
            }
        }
        Err(format!("the clone has no branch {}", branches.join(" or ")))
    }

    /// Those lines of `code` that are new or differ since the merge base with `revision`, whether or
    /// not they are committed. The error says why that is unknown.
    pub(crate) fn changed_lines(&self, revision: &str, code: &Coverage) -> Result<Lines, String> {
        let mut changed = Lines::new();
        let untracked = BTreeSet::from_iter(self.untracked()?);
        for base in self.merge_bases(revision)? {
            let old_names = self.differing_files(&base)?;
            for (file, lines) in &code.files {
                let from_top = format!("{}{file}", self.prefix);
                let numbers = if untracked.contains(&from_top) {
                    Vec::from_iter(lines.keys())
                } else if let Some(old_name) = old_names.get(&from_top) {
                    let hunks = self.hunks(&base, [old_name, &from_top])?;
                    lines.keys().filter(|line| hunks.iter().any(|it| it.contains(line))).collect()
                } else {
                    continue;
                };
                changed.entry(file.clone()).or_default().extend(numbers);
            }
        }
        Ok(changed)
    }

    /// The files that differ from `base`, each with the name that it had there.
    fn differing_files(&self, base: &str) -> Result<BTreeMap<String, String>, String> {
        let diff = cmd!("git", "diff", "-z", "--name-status").args(PLAIN_DIFF);
        let listed = self.ask(diff.args([base, "--"]))?;
        let mut fields = listed.split_terminator('\0');
        let mut files = BTreeMap::new();
        while let (Some(status), Some(old)) = (fields.next(), fields.next()) {
            let new = if status.starts_with('R') { fields.next().unwrap_or(old) } else { old };
            files.insert(new.to_owned(), old.to_owned());
        }
        Ok(files)
    }

    /// The lines of one file that differ from `base`, given its old name and its new one.
    fn hunks(&self, base: &str, names: [&String; 2]) -> Result<Vec<Range<u32>>, String> {
        let diff = cmd!("git", "diff", "--unified=0").args(PLAIN_DIFF).env("GIT_DIFF_OPTS", "");
        let names = names.map(|name| format!(":(literal){name}"));
        let diff = self.ask(diff.args([base, "--"]).args(names))?;
        Ok(diff.lines().filter_map(new_lines).collect())
    }
}

/// Reads the `+7,2` in `@@ -7,0 +7,2 @@`. A count of 1 is left out.
fn new_lines(heading: &str) -> Option<Range<u32>> {
    let (_, rest) = heading.strip_prefix("@@ -")?.split_once(" +")?;
    let (numbers, _) = rest.split_once(' ')?;
    let (first, count) = numbers.split_once(',').unwrap_or((numbers, "1"));
    let first: u32 = first.parse().ok()?;
    Some(first..first + count.parse::<u32>().ok()?)
}
