//! Merges the statistics of several builds into one file, where each row's name ends in its commit.

use std::collections::{BTreeSet, HashMap};

use super::names::{ACCEL_SIM_BUILD, GPGPU_SIM_BUILD, HASH_LENGTH};
use super::stats::{Block, Row, Stats};
use crate::error::{Error, Result};
use crate::ordered::{Occurrence, OrderedSet};
use crate::sheet;

/// Puts files side by side, oldest first, adding its commit to each row's name: `GTX480-6773374`.
///
/// No value is lost. Rows of one name become one row where they agree, and otherwise the later is
/// named `GTX480-6773374~2`. A file that is itself merged keeps its names.
///
/// # Errors
///
/// Fails if one row comes from several builds, if the files hold no statistics, or if the result
/// would have more than ten million cells.
pub fn merge<'a>(files: impl IntoIterator<Item = &'a Stats>) -> Result<Stats> {
    let mut merger =
        Merger { statistics: OrderedSet::new(), columns: Vec::new(), rows: Vec::new() };
    for file in files {
        merger.add_file(file)?;
    }
    merger.finish()
}

/// One row's values in all blocks, keyed by the index of the block and that of the column.
type Values<'a> = HashMap<(usize, usize), &'a str>;

struct MergedRow<'a> {
    name: String,
    values: Values<'a>,
}

/// The union of the files that were added so far.
struct Merger<'a> {
    /// The names of the blocks that hold numbers.
    statistics: OrderedSet<&'a str>,
    /// The columns of each of those blocks.
    columns: Vec<OrderedSet<Occurrence<'a>>>,
    rows: Vec<MergedRow<'a>>,
}

impl<'a> Merger<'a> {
    fn add_file(&mut self, file: &'a Stats) -> Result<()> {
        let mut configs = OrderedSet::new();
        let mut values_by_config: Vec<Values> = Vec::new();
        for block in file.statistics() {
            let block_index = self.statistics.insert(block.name.as_str());
            self.columns.resize_with(self.statistics.items.len(), OrderedSet::new);
            let columns = &mut self.columns[block_index];
            let column_indices: Vec<_> =
                block.column_keys().into_iter().map(|key| columns.insert(key)).collect();

            for (row, key) in block.rows.iter().zip(block.row_keys()) {
                let config_index = configs.insert(key);
                values_by_config.resize_with(configs.items.len(), Values::new);
                for (&column_index, cell) in column_indices.iter().zip(&row.cells) {
                    if let Some(value) = cell {
                        values_by_config[config_index].insert((block_index, column_index), value);
                    }
                }
            }
        }
        for (config, values) in configs.items.into_iter().zip(values_by_config) {
            self.add_row(&name_with_build(file, config.name)?, values);
        }
        Ok(())
    }

    /// Adds the values to the first of `name`, `name~2`, `name~3`... that they do not contradict.
    fn add_row(&mut self, name: &str, values: Values<'a>) {
        for run in 1.. {
            let name = if run == 1 { name.to_owned() } else { format!("{name}~{run}") };
            let Some(row) = self.rows.iter_mut().find(|row| row.name == name) else {
                self.rows.push(MergedRow { name, values });
                return;
            };
            let agrees = values
                .iter()
                .all(|(key, value)| row.values.get(key).is_none_or(|known| known == value));
            if agrees {
                row.values.extend(values);
                return;
            }
        }
    }

    fn finish(self) -> Result<Stats> {
        let column_count: usize = self.columns.iter().map(|columns| columns.items.len()).sum();
        sheet::check_cells(self.rows.len() * column_count)?;
        let Some(first_columns) = self.columns.first() else {
            return Err(Error::Unusable("there are no statistics to merge".into()));
        };

        let mut blocks = Vec::new();
        // The scripts need the build blocks, but refuse a file in which those name two builds.
        for name in [ACCEL_SIM_BUILD, GPGPU_SIM_BUILD] {
            blocks.push(self.block(name, &first_columns.items, |_, _| None));
        }
        for (index, name) in self.statistics.items.iter().enumerate() {
            blocks.push(self.block(name, &self.columns[index].items, |row, column| {
                row.values.get(&(index, column)).map(|value| value.to_string())
            }));
        }
        Ok(Stats { blocks })
    }

    /// Builds a block, calling `cell` with each row and the index of each column.
    fn block(
        &self,
        name: &str,
        columns: &[Occurrence],
        cell: impl Fn(&MergedRow, usize) -> Option<String>,
    ) -> Block {
        let mut rows = Vec::new();
        for row in &self.rows {
            let cells = (0..columns.len()).map(|column| cell(row, column)).collect();
            rows.push(Row { config: row.name.clone(), cells });
        }
        let columns = columns.iter().map(|column| column.name.to_owned()).collect();
        Block { name: name.to_owned(), columns, rows }
    }
}

/// Appends the commits that made a row to its name, unless the name already ends in them.
fn name_with_build(stats: &Stats, config: &str) -> Result<String> {
    let accel_sim = commit(stats, ACCEL_SIM_BUILD, config)?;
    let gpgpu_sim = commit(stats, GPGPU_SIM_BUILD, config)?;
    let suffix = match (accel_sim, gpgpu_sim) {
        (Some(accel), Some(gpgpu)) => format!("-accel-{accel}-gpgpu-{gpgpu}"),
        (Some(only), None) | (None, Some(only)) => format!("-{only}"),
        (None, None) => String::new(),
    };
    if config.ends_with(&suffix) {
        return Ok(config.to_owned());
    }
    Ok(format!("{config}{suffix}"))
}

/// The short commit of the build that made a row, if the file names it.
fn commit<'a>(stats: &'a Stats, build_block: &str, config: &str) -> Result<Option<&'a str>> {
    let commits: BTreeSet<_> = stats
        .blocks
        .iter()
        .filter(|block| block.name.eq_ignore_ascii_case(build_block))
        .flat_map(|block| &block.rows)
        .filter(|row| row.config == config)
        .flat_map(|row| row.cells.iter().flatten())
        .filter_map(|build| short_hash(build))
        .collect();
    if commits.len() > 1 {
        return Err(Error::Unusable(format!(
            "{config} mixes the builds {}; collect the jobs of one launch, then merge",
            Vec::from_iter(commits).join(" and ")
        )));
    }
    Ok(commits.first().copied())
}

/// Finds `0123abc` in `gpgpu-sim_git-commit-0123abcd_modified_0.0`.
fn short_hash(build: &str) -> Option<&str> {
    let (_, hash) = build.split_once("commit-")?;
    hash.get(..HASH_LENGTH)
}
