//! The contents of a statistics file. Its CSV format is left to `read` and `write`.

use serde::Serialize;

use super::names::is_build;
use crate::ordered::{Occurrence, occurrences};
use crate::{catalog, number};

/// A statistics file, which holds one [`Block`] for each statistic.
///
/// ```
/// use gantry_stats::Stats;
///
/// let csv = "----\ngpu_tot_sim_cycle\nCFG,bfs/NO_ARGS--final_kernel\nQV100,1000\n";
/// let stats = Stats::from_csv(csv.as_bytes())?;
///
/// let cycles = stats.block("gpu_tot_sim_cycle").unwrap();
/// assert_eq!(cycles.value("QV100", "bfs/NO_ARGS--final_kernel"), Some(1000.0));
/// # Ok::<(), gantry_stats::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Stats {
    /// The blocks in the file's order. The first ones usually hold the simulator's build.
    pub blocks: Vec<Block>,
}

/// The table of one statistic, with a row for each configuration and a column for each kernel.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Block {
    /// The name in the file, which is a regular expression for the log line. See [`Block::title`].
    pub name: String,
    /// The columns' names, each `<program>/<arguments>--<kernel>`. A name may repeat.
    pub columns: Vec<String>,
    /// One row for each configuration, or for each configuration and build after a merge.
    pub rows: Vec<Row>,
}

/// One configuration's values.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The row's name, such as `GTX480-PTXPLUS`, or `GTX480-PTXPLUS-6773374` after a merge.
    pub config: String,
    /// One cell for each column, with the digits that the simulator printed.
    pub cells: Vec<Option<String>>,
}

impl Stats {
    /// The block with this [title](Block::title), such as `gpu_tot_sim_cycle`.
    pub fn block(&self, title: &str) -> Option<&Block> {
        self.blocks.iter().find(|block| block.title() == title)
    }

    /// The blocks that hold numbers.
    pub(crate) fn statistics(&self) -> impl Iterator<Item = &Block> {
        self.blocks.iter().filter(|block| !is_build(&block.name))
    }
}

impl Block {
    /// The readable name of the statistic, which is its key in the log.
    pub fn title(&self) -> String {
        catalog::title(&self.name)
    }

    /// The number in one cell, if it holds one.
    pub fn value(&self, config: &str, column: &str) -> Option<f64> {
        let row = self.rows.iter().find(|row| row.config == config)?;
        let index = self.columns.iter().position(|name| name == column)?;
        row.value(index)
    }

    /// A key for each column that is unique even where names repeat.
    pub(crate) fn column_keys(&self) -> Vec<Occurrence<'_>> {
        occurrences(self.columns.iter().map(String::as_str))
    }

    /// A key for each row that is unique even where names repeat.
    pub(crate) fn row_keys(&self) -> Vec<Occurrence<'_>> {
        occurrences(self.rows.iter().map(|row| row.config.as_str()))
    }
}

impl Row {
    /// The number in one cell. It is `None` for `NA`, for `-nan`, and beyond the last column.
    pub fn value(&self, column: usize) -> Option<f64> {
        number::finite(self.cells.get(column)?.as_deref()?)
    }
}
