//! Divides a step's tests among shards.
//!
//! The shards never speak to each other, so the division uses nothing but the tests' names and the
//! links between them. History, paths and the machine would differ from one shard to the next.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::listing::Listing;
use super::rules::Rules;
use super::settings::Tests;
use crate::error::Error;
use crate::files;
use crate::steps::Configured;
use crate::tree::Shard;

/// A step's tests, as one shard sees them.
pub(super) struct Partition {
    /// The names of this shard's tests, with the number of tests that have each.
    pub(super) own: BTreeMap<String, usize>,
    /// The names of the other shards' tests.
    pub(super) others: Vec<String>,
    /// The same in all shards that agree on every test's shard.
    pub(super) digest: String,
}

impl Partition {
    /// Fails if this step cannot be divided.
    pub(super) fn check_possible(built: &Configured, tests: &Tests) -> Result<(), Error> {
        if let Some(flag) = tests.flag_that_picks_by_number() {
            return Err(Error::Refused(format!(
                "ctest's {flag} picks tests by their numbers, which differ in a shard: \
                 pick them by name or label, or run without shards"
            )));
        }
        Rules::require(built, "a shard")
    }

    /// Deals out the groups, the largest first, each to the shard that has the fewest tests so far.
    pub(super) fn new(step: &Listing, shard: Shard) -> Self {
        let size = |group: &BTreeSet<&str>| group.iter().map(|it| step.count(it)).sum::<usize>();
        let mut groups = groups(step);
        groups.sort_by_cached_key(|group| Reverse(size(group)));

        let mut loads: BTreeSet<_> = Shard::all(shard.count()).map(|it| (0, it)).collect();
        let mut own = BTreeMap::new();
        let mut others = Vec::new();
        let mut lines = Vec::new();
        for group in groups {
            let (load, taker) = loads.pop_first().unwrap_or((0, shard));
            loads.insert((load + size(&group), taker));
            for name in group {
                lines.push(format!("{taker} {} {name}", step.count(name)));
                if taker == shard {
                    own.insert(name.to_owned(), step.count(name));
                } else {
                    others.push(name.to_owned());
                }
            }
        }
        Self { own, others, digest: files::digest(lines) }
    }

    /// How many tests this shard has.
    pub(super) fn own_count(&self) -> usize {
        self.own.values().sum()
    }

    /// Whether the step has tests, and all of them went to other shards.
    pub(super) fn is_idle(&self) -> bool {
        self.own.is_empty() && !self.others.is_empty()
    }

    /// Fails unless each test of this shard is among the `total` results, whose names are `ran`.
    pub(super) fn check_complete(&self, ran: &BTreeSet<String>, total: u64) -> Result<(), Error> {
        // CTest's report spells other names differently, so those are only counted.
        let is_plain = |name: &str| !name.contains(|it: char| it.is_control() || it == '\u{fffd}');
        let missing = self.own.keys().find(|name| is_plain(name) && !ran.contains(*name));
        let lack = match missing {
            Some(name) => format!("the test {name}"),
            None if total < self.own_count() as u64 => "some tests".to_owned(),
            None => return Ok(()),
        };
        Err(Error::CtestProblem(format!(
            "it listed {lack} for this shard but gave no result; \
             shards need tests that are the same each time they are listed"
        )))
    }
}

/// The sets of tests that must stay together, in the order of their first names.
fn groups(step: &Listing) -> Vec<BTreeSet<&str>> {
    let names = step.names();
    let mut links: HashMap<&str, Vec<&str>> = HashMap::new();
    let mut first_with_fixture = HashMap::new();
    for &name in &names {
        let mut linked = Vec::from_iter(step.values(name, "DEPENDS"));
        linked.retain(|other| names.contains(other));
        for property in ["FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP"] {
            for fixture in step.values(name, property) {
                linked.push(*first_with_fixture.entry(fixture).or_insert(name));
            }
        }
        for other in linked {
            links.entry(name).or_default().push(other);
            links.entry(other).or_default().push(name);
        }
    }

    let mut ungrouped = names;
    let mut groups = Vec::new();
    while let Some(&first) = ungrouped.first() {
        let mut group = BTreeSet::new();
        let mut unvisited = vec![first];
        while let Some(name) = unvisited.pop() {
            if ungrouped.remove(name) {
                group.insert(name);
                unvisited.extend(links.remove(name).unwrap_or_default());
            }
        }
        groups.push(group);
    }
    groups
}
