//! Collects the statistics of many logs into tables. Reading a single log is left to `scan`.

use std::collections::HashMap;
use std::fs::File;
use std::io;

use super::find::{Log, newest_logs};
use super::scan::{Readings, Scan, Scanner, amount};
use crate::catalog::{self, Statistic};
use crate::error::{Error, Result, with_path};
use crate::ordered::{OrderedSet, occurrences};
use crate::sheet;
use crate::table::names::{ACCEL_SIM_BUILD, GPGPU_SIM_BUILD, WHOLE_APP};
use crate::table::stats::{Block, Row, Stats};

/// Reads statistics from logs. By default it takes the 25 that Accel-Sim's scripts collect.
///
/// ```no_run
/// use gantry_stats::{Collector, find_logs};
///
/// let logs = find_logs("sim_run_11.8")?;
/// let collected = Collector::new().counter("gpgpu_n_stall_shd_mem").collect(&logs)?;
/// collected.per_kernel().save("per-kernel.csv")?;
/// # Ok::<(), gantry_stats::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Collector {
    statistics: Vec<Statistic>,
    keep_unfinished: bool,
}

impl Default for Collector {
    fn default() -> Self {
        Self { statistics: catalog::defaults(), keep_unfinished: false }
    }
}

impl Collector {
    /// Makes a collector that takes the default statistics from finished simulations.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also collects the line `key = value`, which is a running total. Each kernel gets its share.
    pub fn counter(self, key: &str) -> Self {
        self.with(Statistic::counter(key.trim()))
    }

    /// Also collects the line `key = value`, and keeps the value as it is printed.
    pub fn gauge(self, key: &str) -> Self {
        self.with(Statistic::gauge(key.trim()))
    }

    /// Sets whether to keep the figures of a log that stops before the simulator's exit.
    pub fn unfinished(self, keep: bool) -> Self {
        Self { keep_unfinished: keep, ..self }
    }

    fn with(mut self, statistic: Statistic) -> Self {
        self.statistics.retain(|known| known.name != statistic.name);
        self.statistics.push(statistic);
        self
    }

    /// Reads the newest of `logs` for each application and configuration, in one streaming pass.
    ///
    /// A log that does not exist or is unfinished only adds a warning.
    ///
    /// # Errors
    ///
    /// Fails if a log cannot be read, if no log holds a statistic, or if a table would have more
    /// than ten million cells.
    pub fn collect(&self, logs: &[Log]) -> Result<Collected> {
        let scanner = Scanner::new(&self.statistics);
        let mut runs = Vec::new();
        let mut warnings = Vec::new();
        for log in newest_logs(logs) {
            let scan = self.read_log(log, &scanner, &mut warnings)?;
            runs.push(Run { log: log.clone(), scan });
        }

        if runs.is_empty() {
            let problem =
                "there are no logs; a run folder holds <program>/<arguments>/<config>/*.o<job id>";
            return Err(Error::Unusable(problem.into()));
        }
        if !runs.iter().any(|run| run.scan.has_statistics()) {
            let count = runs.len();
            let cause = warnings.first().map_or("none holds a statistic", String::as_str);
            return Err(Error::Unusable(format!(
                "nothing to collect from {count} log(s): {cause}"
            )));
        }
        let launch_count: usize = runs.iter().map(|run| run.scan.launches.len()).sum();
        sheet::check_cells(launch_count * self.statistics.len())?;
        Ok(Collected { warnings, statistics: self.statistics.clone(), runs })
    }

    fn read_log(&self, log: &Log, scanner: &Scanner, warnings: &mut Vec<String>) -> Result<Scan> {
        let path = log.path.display();
        let mut scan = match File::open(&log.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                warnings.push(format!("{path} does not exist"));
                return Ok(Scan::default());
            }
            file => with_path(&log.path, || scanner.scan(&mut file?))?,
        };
        if scan.exited {
            return Ok(scan);
        }

        let fate = if self.keep_unfinished { "partial" } else { "left out" };
        warnings.push(format!("{path} stops before the simulator's exit; its figures are {fate}"));
        if !self.keep_unfinished {
            scan.last = Vec::new();
            scan.launches = Vec::new();
        }
        Ok(scan)
    }
}

/// The statistics that a [`Collector`] read. Its methods lay them out as tables.
#[derive(Debug)]
pub struct Collected {
    /// A message for each log that was absent or unfinished.
    pub warnings: Vec<String>,
    statistics: Vec<Statistic>,
    runs: Vec<Run>,
}

/// One application on one configuration.
#[derive(Debug)]
struct Run {
    log: Log,
    scan: Scan,
}

/// One run's cells in one column, with a reading for each block.
struct Column {
    /// The part of the column's name that follows the application.
    kernel: String,
    readings: Readings,
}

impl Collected {
    /// Makes one column for each application, with each statistic as last printed.
    pub fn per_app(&self) -> Stats {
        self.stats(&[], &app_columns)
    }

    /// Makes one column for each kernel launch, with its own share of each counter.
    ///
    /// This is the layout that [`correlate()`](crate::correlate()) needs.
    pub fn per_kernel(&self) -> Stats {
        self.stats(&[], &launch_columns)
    }

    /// Makes one column for each kernel name, with counters summed over its launches.
    ///
    /// An extra block, `k-count`, holds the number of launches.
    pub fn per_kernel_name(&self) -> Stats {
        self.stats(&["k-count"], &|scan| kernel_name_columns(scan, &self.statistics))
    }

    /// Makes the two build blocks, a block for each statistic, and then `extra_blocks`.
    fn stats(&self, extra_blocks: &[&str], columns_of: &dyn Fn(&Scan) -> Vec<Column>) -> Stats {
        let mut names: Vec<_> =
            self.statistics.iter().map(|statistic| statistic.name.as_str()).collect();
        names.extend(extra_blocks);

        let mut blocks = self.blocks(&[ACCEL_SIM_BUILD, GPGPU_SIM_BUILD], &build_columns);
        blocks.extend(self.blocks(&names, columns_of));
        Stats { blocks }
    }

    /// Makes a block for each of `names`. Every column must have one reading for each name.
    fn blocks(&self, names: &[&str], columns_of: &dyn Fn(&Scan) -> Vec<Column>) -> Vec<Block> {
        let mut apps = OrderedSet::of(self.runs.iter().map(|run| &run.log.app));
        let mut configs = OrderedSet::of(self.runs.iter().map(|run| &run.log.config));
        // Sorting keeps the columns of one application together.
        let mut runs: Vec<_> = self.runs.iter().collect();
        runs.sort_by_cached_key(|run| apps.insert(&run.log.app));

        let mut columns = OrderedSet::new();
        let mut readings_by_cell = HashMap::new();
        for Run { log, scan } in runs {
            let row = configs.insert(&log.config);
            for Column { kernel, readings } in columns_of(scan) {
                let column = columns.insert(format!("{}--{kernel}", log.app));
                readings_by_cell.insert((row, column), readings);
            }
        }

        let mut blocks = Vec::new();
        for (block_index, name) in names.iter().enumerate() {
            let mut rows = Vec::new();
            for (row, config) in configs.items.iter().enumerate() {
                let cells = (0..columns.items.len())
                    .map(|column| readings_by_cell.get_mut(&(row, column))?[block_index].take())
                    .collect();
                rows.push(Row { config: config.to_string(), cells });
            }
            blocks.push(Block { name: name.to_string(), columns: columns.items.clone(), rows });
        }
        blocks
    }
}

fn build_columns(scan: &Scan) -> Vec<Column> {
    let readings = vec![scan.accel_sim_build.clone(), scan.gpgpu_sim_build.clone()];
    vec![Column { kernel: "all_kernels".to_owned(), readings }]
}

fn app_columns(scan: &Scan) -> Vec<Column> {
    if !scan.has_statistics() {
        return Vec::new();
    }
    vec![Column { kernel: WHOLE_APP.to_owned(), readings: scan.last.clone() }]
}

fn launch_columns(scan: &Scan) -> Vec<Column> {
    let keys = occurrences(scan.launches.iter().map(|launch| launch.name.as_str()));
    let mut columns = Vec::new();
    for (launch, key) in scan.launches.iter().zip(keys) {
        let kernel = format!("{}--{}", key.name, key.number);
        columns.push(Column { kernel, readings: launch.readings.clone() });
    }
    columns
}

/// Sums the launches of each kernel. Their number follows the statistics, as one more reading.
fn kernel_name_columns(scan: &Scan, statistics: &[Statistic]) -> Vec<Column> {
    let count_index = statistics.len();
    let mut names = OrderedSet::new();
    let mut columns = Vec::new();
    for launch in &scan.launches {
        let column = names.insert(&launch.name);
        if column == columns.len() {
            columns.push(Column {
                kernel: launch.name.clone(),
                readings: vec![None; count_index + 1],
            });
        }

        let sums = &mut columns[column].readings;
        for (index, reading) in launch.readings.iter().enumerate() {
            if reading.is_none() {
                continue;
            }
            sums[index] = if statistics[index].cumulative {
                Some((amount(&sums[index]) + amount(reading)).to_string())
            } else {
                reading.clone()
            };
        }
        sums[count_index] = Some((amount(&sums[count_index]) + 1.0).to_string());
    }
    columns
}
