//! Lists the values that differ between two builds. The caller decides how much change is too much.

use std::collections::HashMap;
use std::fmt;

use serde::Serialize;

use super::names::{WHOLE_APP, config_without_build};
use super::stats::Stats;
use crate::catalog;
use crate::error::{Error, Result, one_line};
use crate::ordered::{Occurrence, OrderedSet};

/// The differences between two builds. It displays as a list for a terminal or a mail.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// How many values both builds have.
    pub compared: usize,
    /// The changes, grouped by statistic, with the largest of each statistic first.
    pub changes: Vec<Change>,
}

/// A value that moved, appeared or vanished.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The block's [title](crate::Block::title).
    pub statistic: String,
    /// The configuration, without a build.
    pub config: String,
    /// The application, and its kernel if the files have kernels.
    pub column: String,
    /// The old build's value, or `None` if only the new build has one.
    pub old: Option<f64>,
    /// The new build's value, or `None` if only the old build has one.
    pub new: Option<f64>,
    /// The change in percent of the old value. It is `None` if a value is missing or the old is zero.
    pub percent: Option<f64>,
    /// Whether the statistic measures the host's speed, and so differs between identical runs.
    pub wall_clock: bool,
}

impl Change {
    /// Whether it moved by more than `percent` either way, moved away from zero, or vanished.
    pub fn exceeds(&self, percent: f64) -> bool {
        if self.old.is_none() {
            return false;
        }
        let is_within_limit = self.percent.is_some_and(|moved| moved.abs() <= percent);
        !is_within_limit
    }

    /// The size of the change as text, such as `+1.50%` or `missing`.
    pub(crate) fn amount(&self) -> String {
        match self.percent {
            Some(percent) if percent.abs() < 0.005 => format!("{percent:+.1e}%"),
            Some(percent) => format!("{percent:+.2}%"),
            None if self.old.is_none() => "new".into(),
            None if self.new.is_none() => "missing".into(),
            None => "from zero".into(),
        }
    }

    /// Both values as text, such as `1000 -> NA`.
    pub(crate) fn values(&self) -> String {
        let show = |value: Option<f64>| value.map_or("NA".into(), |value| value.to_string());
        format!("{} -> {}", show(self.old), show(self.new))
    }

    /// The key for sorting. A value that vanished or was zero ranks highest, and a new one lowest.
    fn size(&self) -> f64 {
        match self.percent {
            Some(percent) => percent.abs(),
            None if self.old.is_some() => f64::INFINITY,
            None => 0.0,
        }
    }
}

impl Comparison {
    /// The changes that [exceed](Change::exceeds) a threshold, leaving out wall-clock statistics.
    pub fn exceeding(&self, percent: f64) -> impl Iterator<Item = &Change> {
        self.changes.iter().filter(move |change| !change.wall_clock && change.exceeds(percent))
    }

    /// A line that says how many values moved, vanished and appeared.
    pub fn summary(&self) -> String {
        let missing = self.changes.iter().filter(|change| change.new.is_none()).count();
        let new = self.changes.iter().filter(|change| change.old.is_none()).count();
        let moved = self.changes.len() - missing - new;
        format!("{moved} of {} values moved, {missing} missing, {new} new", self.compared)
    }

    pub(crate) fn by_statistic(&self) -> impl Iterator<Item = &[Change]> {
        self.changes.chunk_by(|a, b| a.statistic == b.statistic)
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for changes in self.by_statistic() {
            let note = if changes[0].wall_clock { " (wall clock)" } else { "" };
            writeln!(f, "{}{note}", one_line(&changes[0].statistic))?;
            for change in changes {
                let amount = change.amount();
                let values = change.values();
                let config = one_line(&change.config);
                let column = one_line(&change.column);
                writeln!(f, "  {amount:>9}  {values:<24}  {config}  {column}")?;
            }
        }
        writeln!(f, "{}", self.summary())
    }
}

/// Lists the values that differ. A merged file stands for its latest build of each configuration.
///
/// # Errors
///
/// Fails if the files have no value in common, since "nothing moved" would be false.
pub fn compare(old: &Stats, new: &Stats) -> Result<Comparison> {
    let comparison = compare_values(values(old, 0), values(new, 0));
    if comparison.compared == 0 {
        return Err(Error::Unusable(
            "the two have no value in common; check that they share a configuration and an \
             application, and that both are per application or both per kernel"
                .into(),
        ));
    }
    Ok(comparison)
}

/// Compares the last two builds in a merged file, if any configuration has two.
pub fn compare_latest(merged: &Stats) -> Option<Comparison> {
    let comparison = compare_values(values(merged, 1), values(merged, 0));
    if comparison.compared == 0 {
        return None;
    }
    Some(comparison)
}

/// What identifies a cell across builds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct CellKey<'a> {
    block: &'a str,
    config: &'a str,
    column: Occurrence<'a>,
}

/// The numbers of the build that is `age` builds before each configuration's latest.
fn values(stats: &Stats, age: usize) -> Vec<(CellKey<'_>, f64)> {
    let mut values = Vec::new();
    for block in stats.statistics() {
        let columns = block.column_keys();
        let configs =
            OrderedSet::of(block.rows.iter().map(|row| config_without_build(&row.config)));
        for config in configs.items {
            let mut builds =
                block.rows.iter().filter(|row| config_without_build(&row.config) == config);
            let Some(row) = builds.nth_back(age) else { continue };
            for (index, &column) in columns.iter().enumerate() {
                if let Some(value) = row.value(index) {
                    values.push((CellKey { block: &block.name, config, column }, value));
                }
            }
        }
    }
    values
}

fn compare_values(old: Vec<(CellKey, f64)>, new: Vec<(CellKey, f64)>) -> Comparison {
    let keys = OrderedSet::of(new.iter().chain(&old).map(|&(key, _)| key)).items;
    let old: HashMap<_, _> = old.into_iter().collect();
    let new: HashMap<_, _> = new.into_iter().collect();

    let mut blocks = OrderedSet::new();
    let mut changes_by_block: Vec<Vec<Change>> = Vec::new();
    for key in keys {
        let block_index = blocks.insert(key.block);
        changes_by_block.resize_with(blocks.items.len(), Vec::new);
        let old_value = old.get(&key).copied();
        let new_value = new.get(&key).copied();
        if old_value != new_value {
            changes_by_block[block_index].push(change(key, old_value, new_value));
        }
    }
    for changes in &mut changes_by_block {
        changes.sort_by(|a, b| b.size().total_cmp(&a.size()));
    }
    Comparison {
        compared: old.keys().filter(|key| new.contains_key(key)).count(),
        changes: changes_by_block.into_iter().flatten().collect(),
    }
}

fn change(key: CellKey, old: Option<f64>, new: Option<f64>) -> Change {
    let statistic = catalog::title(key.block);
    Change {
        wall_clock: catalog::is_wall_clock(&statistic),
        statistic,
        config: key.config.to_owned(),
        column: key.column.name.trim_end_matches(&format!("--{WHOLE_APP}")).to_owned(),
        old,
        new,
        percent: percent_change(old, new),
    }
}

fn percent_change(old: Option<f64>, new: Option<f64>) -> Option<f64> {
    let old = old?;
    let percent = 100.0 * (new? - old) / old.abs();
    percent.is_finite().then_some(percent)
}
