//! Says how often each line of a project ran. Reading that from a file is left to `report`.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// How often the lines of some files ran.
///
/// ```
/// let mut coverage = gantry_results::Coverage::default();
/// coverage.add_line("grid.cpp", 3, 0);
/// coverage.add_line("grid.cpp", 4, 7);
/// assert_eq!(coverage.lines().to_string(), "50.0% (1 of 2 lines)");
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
#[non_exhaustive]
pub struct Coverage {
    /// For each file, the number of every line that has code, and how often it ran.
    pub files: BTreeMap<String, BTreeMap<u32, u64>>,
}

impl Coverage {
    /// Notes that a line has code, which ran `hits` more times.
    pub fn add_line(&mut self, file: &str, line: u32, hits: u64) {
        let count = self.files.entry(file.to_owned()).or_default().entry(line).or_default();
        *count = count.saturating_add(hits);
    }

    /// Adds what another tree, shard or stage has counted.
    pub fn add(&mut self, other: &Self) {
        for (file, lines) in &other.files {
            for (line, hits) in lines {
                self.add_line(file, *line, *hits);
            }
        }
    }

    /// Counts the lines of all files.
    pub fn lines(&self) -> LineCounts {
        LineCounts::of(self.files.values().flat_map(BTreeMap::values))
    }
}

/// How many lines have code, and how many of those ran.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct LineCounts {
    /// The lines that ran.
    pub covered: u64,
    /// The lines that have code.
    pub total: u64,
}

impl LineCounts {
    /// Counts lines, given how often each ran.
    pub fn of<'a>(hits: impl IntoIterator<Item = &'a u64>) -> Self {
        let mut counts = Self::default();
        for hits in hits {
            counts.covered += u64::from(*hits > 0);
            counts.total += 1;
        }
        counts
    }

    /// The share that ran, from 0 to 100. Of no lines, all ran.
    pub fn percent(self) -> f64 {
        if self.total == 0 {
            return 100.0;
        }
        100.0 * self.covered as f64 / self.total as f64
    }
}

impl fmt::Display for LineCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounding up would show a share that just misses its minimum as one that meets it.
        let percent = (self.percent() * 10.0).floor() / 10.0;
        write!(f, "{percent:.1}% ({} of {} lines)", self.covered, self.total)
    }
}
