//! The statistics that are collected by default.
//!
//! The simulator's own scripts name a statistic by the regular expression that finds it. Files keep
//! those names, but a log line is matched by its literal key.

pub(crate) const CYCLES: &str = "gpu_tot_sim_cycle";
pub(crate) const WARP_INSTRUCTIONS: &str = "gpgpu_n_tot_w_icount";
pub(crate) const OCCUPANCY: &str = "gpu_occupancy";
pub(crate) const DRAM_READS: &str = "total dram reads";
pub(crate) const DRAM_WRITES: &str = "total dram writes";
pub(crate) const L2_READS: &str = "L2_cache_stats_breakdown[GLOBAL_ACC_R][TOTAL_ACCESS]";
pub(crate) const L2_READ_HITS: &str = "L2_cache_stats_breakdown[GLOBAL_ACC_R][HIT]";
pub(crate) const L2_WRITES: &str = "L2_cache_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS]";
pub(crate) const L2_WRITE_HITS: &str = "L2_cache_stats_breakdown[GLOBAL_ACC_W][HIT]";
pub(crate) const L1_READS: &str = "Total_core_cache_stats_breakdown[GLOBAL_ACC_R][TOTAL_ACCESS]";
pub(crate) const L1_READ_HITS: &str = "Total_core_cache_stats_breakdown[GLOBAL_ACC_R][HIT]";
pub(crate) const L1_WRITES: &str = "Total_core_cache_stats_breakdown[GLOBAL_ACC_W][TOTAL_ACCESS]";

const REGEX_METACHARACTERS: &str = r"\.+*?()|[]{}^$";
const ANY_VALUE: &str = r"\s*=\s*(.*)";

/// One `key = value` line of a log.
#[derive(Clone, Debug)]
pub(crate) struct Statistic {
    /// The text before the `=`.
    pub(crate) key: String,
    /// The block's name in a file.
    pub(crate) name: String,
    /// What follows the number.
    pub(crate) unit: &'static str,
    /// Whether the log prints a running total. A kernel's share is then the increase in it.
    pub(crate) cumulative: bool,
}

impl Statistic {
    pub(crate) fn counter(key: &str) -> Self {
        Self { cumulative: true, ..Self::gauge(key) }
    }

    pub(crate) fn gauge(key: &str) -> Self {
        Self::with_unit(key, ANY_VALUE, "")
    }

    fn with_unit(key: &str, value_pattern: &str, unit: &'static str) -> Self {
        let mut name = String::new();
        // The log indents these lines.
        if key.contains("_breakdown[") {
            name.push_str(r"\s+");
        }
        for character in key.chars() {
            if REGEX_METACHARACTERS.contains(character) {
                name.push('\\');
            }
            name.push(character);
        }
        name.push_str(value_pattern);
        Self { key: key.to_owned(), name, unit, cumulative: false }
    }
}

/// The statistics that Accel-Sim's scripts collect.
pub(crate) fn defaults() -> Vec<Statistic> {
    let time = Statistic::with_unit("gpgpu_simulation_time", r"\s*=.*\(([0-9]+) sec\).*", "sec)");
    let counters = [
        CYCLES,
        L2_READ_HITS,
        L2_READS,
        L2_WRITE_HITS,
        L2_WRITES,
        L1_READS,
        L1_READ_HITS,
        "Total_core_cache_stats_breakdown[GLOBAL_ACC_W][HIT]",
        L1_WRITES,
        "Total_core_cache_stats_breakdown[GLOBAL_ACC_R][MSHR_HIT]",
        WARP_INSTRUCTIONS,
        DRAM_READS,
        DRAM_WRITES,
        "kernel_launch_uid",
        "gpgpu_n_shmem_bkconflict",
        "gpgpu_n_l1cache_bkconflict",
    ];
    let mut all =
        vec![Statistic::counter("gpu_tot_sim_insn"), Statistic { cumulative: true, ..time }];
    all.extend(counters.map(Statistic::counter));
    all.extend([
        Statistic::gauge("gpu_ipc"),
        Statistic::with_unit(OCCUPANCY, r"\s*=\s*(.*)%", "%"),
        Statistic::with_unit("L2_BW", r"\s*=\s*(.*)+GB\/Sec", "GB/Sec"),
        Statistic::with_unit("gpgpu_simulation_rate", r"\s+=\s+(.*)\s+\(inst\/sec\)", "(inst/sec)"),
        Statistic::with_unit(
            "gpgpu_simulation_rate",
            r"\s+=\s+(.*)\s+\(cycle\/sec\)",
            "(cycle/sec)",
        ),
        Statistic::with_unit("gpgpu_silicon_slowdown", r"\s*=\s*(.*)x", "x"),
        Statistic::gauge("gpu_tot_ipc"),
    ]);
    all
}

/// A block's name without its regular expression: the key as the log prints it.
pub(crate) fn title(name: &str) -> String {
    let name = name.strip_prefix(r"\s+").unwrap_or(name);
    let Some((key, value)) = name.split_once(r"\s*=").or_else(|| name.split_once(r"\s+=")) else {
        return name.to_owned();
    };
    // Two rates share a key, and only their units tell them apart.
    let title = match value.rsplit_once(r"\s+\(") {
        Some((_, unit)) => format!("{key} ({unit}"),
        None => key.to_owned(),
    };
    title.replace('\\', "")
}

/// Whether the statistic measures the host's speed, and so differs between identical runs.
pub(crate) fn is_wall_clock(title: &str) -> bool {
    title.starts_with("gpgpu_simulation_") || title == "gpgpu_silicon_slowdown"
}
