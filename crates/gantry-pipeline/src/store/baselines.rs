//! Keeps the times of a program's benchmarks on the primary branch, for each kind of machine.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::record::json::{read_json, write_json};
use crate::record::{Baseline, median, now};

const VERSION: u32 = 1;
/// How many earlier times of a benchmark are kept for its plot.
const KEPT: usize = 60;

/// The baselines of one program in one stage, as they are in their file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Baselines {
    version: u32,
    /// What the times were measured on, for a person who reads the file.
    machine: String,
    pub(crate) benchmarks: BTreeMap<String, Past>,
    #[serde(skip)]
    file: PathBuf,
}

/// What is remembered of one benchmark.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Past {
    /// The repetitions of the latest baseline.
    pub(crate) seconds: Vec<f64>,
    /// All baselines, the oldest first.
    pub(crate) history: Vec<Baseline>,
}

impl Baselines {
    /// Reads `file`. One that is missing, damaged or of another version has no baselines.
    pub(super) fn read(file: PathBuf, machine: &str) -> Self {
        let stored = read_json::<Self>(&file).filter(|stored| stored.version == VERSION);
        let mut benchmarks = stored.map(|stored| stored.benchmarks).unwrap_or_default();
        benchmarks.retain(|_, past| !past.seconds.is_empty());
        Self { version: VERSION, machine: machine.to_owned(), benchmarks, file }
    }

    /// Makes these times, of which there is at least one, the baseline of the benchmark `name`.
    pub(crate) fn renew(&mut self, name: &str, seconds: &[f64], commit: Option<&str>) {
        let past = self.benchmarks.entry(name.to_owned()).or_default();
        past.seconds = seconds.to_vec();
        let commit = commit.map(str::to_owned);
        past.history.push(Baseline { commit, measured: now(), seconds: median(seconds) });
        past.history.drain(..past.history.len().saturating_sub(KEPT));
    }

    pub(crate) fn save(&self) -> Result<(), Error> {
        write_json(&self.file, self)
    }
}
