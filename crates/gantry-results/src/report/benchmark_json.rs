//! Reads the times in what Google Benchmark's `--benchmark_out` writes, one repetition at a time.

use std::collections::BTreeMap;
use std::io::{BufRead, Read};
use std::path::Path;

use gantry_bytes::report::{CUT_SHORT, LARGEST_ITEM, ParseError, Source};
use gantry_bytes::text::one_line;
use serde::Deserialize;

use super::{open, with_position};
use crate::error::Error;

/// What the repetitions of one benchmark gave.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Measurement {
    /// For each repetition, the wall-clock seconds of one iteration, or those that it timed itself.
    pub seconds: Vec<f64>,
    /// Why it gave up, if it did in any repetition.
    pub error: Option<String>,
}

/// One repetition, or a statistic over all of them.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    run_name: String,
    aggregate_name: Option<String>,
    error_message: Option<String>,
    error_occurred: bool,
    skipped: bool,
    real_time: Option<f64>,
    time_unit: String,
}

/// Reads the file, and returns its benchmarks by name. One that skipped itself has no seconds.
///
/// The program leaves the file empty if its filter matches nothing, and then there are none.
///
/// # Errors
///
/// It fails if the file cannot be opened, is cut short, or is not laid out as the library does it.
pub fn read_benchmarks(path: &Path) -> Result<BTreeMap<String, Measurement>, Error> {
    with_position(&mut open(path)?, Some(path), parse)
}

/// The library writes one key on each line, and a bare `NaN` or `Infinity`, which JSON does not have.
fn parse(source: &mut Source<'_>) -> Result<BTreeMap<String, Measurement>, ParseError> {
    let mut measurements = BTreeMap::new();
    if source.peek_after_whitespace()?.is_none() {
        return Ok(measurements);
    }
    let mut is_in_list = false;
    let mut entry = String::new();
    let mut line = String::new();
    loop {
        line.clear();
        if source.by_ref().take(LARGEST_ITEM as u64).read_line(&mut line)? == 0 {
            return Err(CUT_SHORT.into());
        }
        let text = line.trim().trim_end_matches(',');
        if !is_in_list {
            is_in_list = text == "\"benchmarks\": [";
        } else if text == "]" && entry.is_empty() {
            return Ok(measurements);
        } else if text == "}" {
            add(serde_json::from_str(&(entry + "}"))?, &mut measurements)?;
            entry = String::new();
            source.item_size.set(0);
        } else if let Some((key, "NaN" | "-NaN" | "Infinity" | "-Infinity")) = text.rsplit_once(' ')
        {
            entry += &format!("{key} null{}", &line.trim()[text.len()..]);
        } else {
            entry += line.trim();
        }
    }
}

fn add(entry: Entry, measurements: &mut BTreeMap<String, Measurement>) -> Result<(), ParseError> {
    if entry.aggregate_name.as_ref().is_some_and(|name| name != "median") {
        return Ok(());
    }
    let measurement = measurements.entry(entry.run_name).or_default();
    if entry.error_occurred {
        measurement.error.get_or_insert(one_line(&entry.error_message.unwrap_or_default()));
        return Ok(());
    }
    // The median stands in only for the repetitions of a benchmark that reports none of them.
    if entry.skipped || (entry.aggregate_name.is_some() && !measurement.seconds.is_empty()) {
        return Ok(());
    }
    let unit = match entry.time_unit.as_str() {
        "ns" => 1e-9,
        "us" => 1e-6,
        "ms" => 1e-3,
        "s" => 1.0,
        other => return Err(format!("`{other}` is no unit of time").into()),
    };
    match entry.real_time {
        Some(time) if time >= 0.0 => measurement.seconds.push(time * unit),
        _ => _ = measurement.error.get_or_insert("its time is no number of 0 or more".to_owned()),
    }
    Ok(())
}
