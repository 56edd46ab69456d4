//! Regroups a per-kernel statistics file by configuration, application and launch.

use std::collections::HashMap;

use crate::error::{Error, Result};
use crate::ordered::OrderedSet;
use crate::table::names::split_column;
use crate::table::stats::Stats;

/// Everything that was simulated on one configuration.
pub(super) struct Simulation<'a> {
    pub(super) config: &'a str,
    pub(super) apps: Vec<App<'a>>,
}

pub(super) struct App<'a> {
    pub(super) name: &'a str,
    pub(super) launches: Vec<Launch<'a>>,
}

pub(super) struct Launch<'a> {
    /// The label, as `<kernel>--<launch>`.
    pub(super) kernel: &'a str,
    /// The values, keyed by the title of their statistic.
    pub(super) values: HashMap<&'a str, f64>,
}

/// Makes one simulation for each row. `titles` holds the title of each of the file's statistics.
pub(super) fn simulations<'a>(
    stats: &'a Stats,
    titles: &'a [String],
) -> Result<Vec<Simulation<'a>>> {
    let mut configs = OrderedSet::new();
    let mut columns = OrderedSet::new();
    let mut values_by_cell: HashMap<_, HashMap<_, _>> = HashMap::new();
    for (block, title) in stats.statistics().zip(titles) {
        let column_indices: Vec<_> =
            block.columns.iter().map(|column| columns.insert(split_column(column))).collect();
        for (row, key) in block.rows.iter().zip(block.row_keys()) {
            let config_index = configs.insert(key);
            for (index_in_block, &column_index) in column_indices.iter().enumerate() {
                if let Some(value) = row.value(index_in_block) {
                    let values = values_by_cell.entry((config_index, column_index)).or_default();
                    values.insert(title.as_str(), value);
                }
            }
        }
    }
    if let Some((app, kernel)) = columns.items.iter().find(|(_, kernel)| !is_launch(kernel)) {
        return Err(Error::Unusable(format!(
            "the column {app}--{kernel} is not one kernel launch; collect the statistics per kernel"
        )));
    }

    let mut simulations = Vec::new();
    for (config_index, config) in configs.items.iter().enumerate() {
        let mut app_names = OrderedSet::new();
        let mut apps = Vec::new();
        for (column_index, &(name, kernel)) in columns.items.iter().enumerate() {
            let Some(values) = values_by_cell.remove(&(config_index, column_index)) else {
                continue;
            };
            let app_index = app_names.insert(name);
            if app_index == apps.len() {
                apps.push(App { name, launches: Vec::new() });
            }
            apps[app_index].launches.push(Launch { kernel, values });
        }
        simulations.push(Simulation { config: config.name, apps });
    }
    Ok(simulations)
}

/// Whether the label ends in the number of a launch.
fn is_launch(kernel: &str) -> bool {
    kernel.rsplit_once("--").is_some_and(|(_, number)| number.parse::<u64>().is_ok())
}
