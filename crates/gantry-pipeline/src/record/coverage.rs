//! A stage's coverage, and whether it meets what the stage demands.
//!
//! The demands travel with the counts, so that whoever joins a stage's shards can check them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use gantry_results::{Coverage, LineCounts, Location};
use serde::{Deserialize, Serialize};

use super::{Failure, Fault};

/// How many files a failure lists.
const LISTED_FILES: usize = 10;
/// How many stretches of lines it lists for each.
const LISTED_STRETCHES: usize = 8;

/// The numbers of some lines in each of some files.
pub(crate) type Lines = BTreeMap<String, BTreeSet<u32>>;

/// How much of the project's own code a stage has run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CoverageRecord {
    /// How often each line ran. The files are named from the checkout's top.
    pub files: Coverage,
    /// The lines with code that have changed, if the stage has a minimum and git could tell.
    pub changed: Option<BTreeMap<String, BTreeSet<u32>>>,
    /// The percentage of all lines that must have run.
    pub minimum: Option<f64>,
    /// The percentage of the changed lines that must have run.
    pub minimum_of_changes: Option<f64>,
}

impl CoverageRecord {
    /// The coverage of the changed lines alone, if it is known which those are.
    pub fn of_changes(&self) -> Option<Coverage> {
        let mut changes = Coverage::default();
        for (file, numbers) in self.changed.as_ref()? {
            let Some(lines) = self.files.files.get(file) else { continue };
            for (number, hits) in lines.iter().filter(|(number, _)| numbers.contains(number)) {
                changes.add_line(file, *number, *hits);
            }
        }
        Some(changes)
    }

    /// Adds what another shard of the stage has counted.
    pub(crate) fn add(&mut self, other: Self) {
        self.files.add(&other.files);
        for (file, lines) in other.changed.into_iter().flatten() {
            self.changed.get_or_insert_default().entry(file).or_default().extend(lines);
        }
    }

    /// What is wrong, once all of the stage's tests have run.
    pub(crate) fn shortfall(&self) -> Option<Failure> {
        let all = self.files.lines();
        if all.covered == 0 {
            let message = if all.total == 0 {
                "there is no data: no file of the project's own was compiled to count its lines"
            } else {
                "there is no data: no line of the project's own has run"
            };
            return Some(Failure::new("coverage", message, Fault::Code));
        }
        let changes = self.of_changes().unwrap_or_default();
        if let Some(minimum) = self.minimum_of_changes
            && changes.lines().percent() < minimum
        {
            return Some(too_little("the changed lines", changes.lines(), minimum, &changes));
        }
        let minimum = self.minimum.filter(|minimum| all.percent() < *minimum)?;
        // A change that brought untested code is the likeliest cause of a drop.
        let has_untested_change = changes.lines().covered < changes.lines().total;
        let culprit = if has_untested_change { &changes } else { &self.files };
        Some(too_little("the project", all, minimum, culprit))
    }
}

/// A failure that points at the lines of `culprit` which did not run, the worst file first.
fn too_little(what: &str, counts: LineCounts, minimum: f64, culprit: &Coverage) -> Failure {
    let message = format!("the tests run {counts} of {what}, and the minimum is {minimum}%");
    let mut failure = Failure::new("coverage", message, Fault::Code);
    let mut files = Vec::from_iter(&culprit.files);
    files.sort_by_key(|(_, lines)| Reverse(lines.values().filter(|hits| **hits == 0).count()));
    for (file, lines) in files.into_iter().take(LISTED_FILES) {
        let stretches = untested_stretches(lines);
        let Some((first_line, _)) = stretches.first() else { break };
        failure.location.get_or_insert(Location::new(file, *first_line));
        let mut listed = Vec::new();
        for (first, last) in stretches.iter().take(LISTED_STRETCHES) {
            listed.push(if first == last { first.to_string() } else { format!("{first}-{last}") });
        }
        let more = if stretches.len() > listed.len() { " and more" } else { "" };
        failure.excerpt.push(format!("not run in {file}: {}{more}", listed.join(", ")));
    }
    failure
}

/// The first and the last line of each stretch in which no line ran.
fn untested_stretches(lines: &BTreeMap<u32, u64>) -> Vec<(u32, u32)> {
    let lines = Vec::from_iter(lines);
    let stretches = lines.split(|(_, hits)| **hits > 0);
    stretches.filter_map(|lines| Some((*lines.first()?.0, *lines.last()?.0))).collect()
}
