//! The profilers' metrics that a chart uses, and their units.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Metric {
    /// In microseconds.
    Duration,
    /// Summed over all multiprocessors.
    SmCycles,
    GpcCycles,
    WarpInstructions,
    IssuedInstructions,
    L1Reads,
    L1ReadHits,
    L1Writes,
    L2Reads,
    L2Writes,
    L2ReadHits,
    L2WriteHits,
    DramReads,
    DramWrites,
    /// This and the following are in percent.
    Occupancy,
    L2ReadHitRate,
    L2WriteHitRate,
}

impl Metric {
    /// Looks a metric up by its name in nvprof, or its name or label in Nsight Compute.
    pub(super) fn named(name: &str) -> Option<Self> {
        Some(match name.to_lowercase().as_str() {
            "duration" | "gpu__time_duration.sum" => Self::Duration,
            "elapsed_cycles_sm" => Self::SmCycles,
            "gpc__cycles_elapsed.avg" | "elapsed cycles" => Self::GpcCycles,
            "inst_executed" | "smsp__inst_executed.sum" | "executed instructions" => {
                Self::WarpInstructions
            }
            "inst_issued" => Self::IssuedInstructions,
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld.sum" => Self::L1Reads,
            "l1tex__t_sectors_pipe_lsu_mem_global_op_ld_lookup_hit.sum" => Self::L1ReadHits,
            "l1tex__t_sectors_pipe_lsu_mem_global_op_st.sum" => Self::L1Writes,
            "l2_tex_read_transactions" | "lts__t_sectors_srcunit_tex_op_read.sum" => Self::L2Reads,
            "l2_tex_write_transactions" | "lts__t_sectors_srcunit_tex_op_write.sum" => {
                Self::L2Writes
            }
            "lts__t_sectors_srcunit_tex_op_read_lookup_hit.sum" => Self::L2ReadHits,
            "lts__t_sectors_srcunit_tex_op_write_lookup_hit.sum" => Self::L2WriteHits,
            "dram_read_transactions" | "dram__sectors_read.sum" => Self::DramReads,
            "dram_write_transactions" | "dram__sectors_write.sum" => Self::DramWrites,
            "achieved_occupancy"
            | "achieved occupancy"
            | "sm__warps_active.avg.pct_of_peak_sustained_active" => Self::Occupancy,
            "l2_tex_read_hit_rate" => Self::L2ReadHitRate,
            "l2_tex_write_hit_rate" => Self::L2WriteHitRate,
            _ => return None,
        })
    }

    /// The factor that converts a value in `unit`, or `None` if the metric cannot have that unit.
    pub(super) fn scale(self, unit: &str) -> Option<f64> {
        match self {
            Self::Duration => match unit {
                "s" | "second" => Some(1e6),
                "ms" | "msecond" => Some(1e3),
                "us" | "µs" | "μs" | "usecond" => Some(1.0),
                "ns" | "nsecond" => Some(1e-3),
                _ => None,
            },
            // nvprof gives this one as a fraction.
            Self::Occupancy if unit.is_empty() => Some(100.0),
            Self::Occupancy | Self::L2ReadHitRate | Self::L2WriteHitRate => {
                matches!(unit, "%" | "").then_some(1.0)
            }
            _ => count_scale(unit),
        }
    }
}

/// The factor for the unit of a count, such as `Kcycle` or `sector`.
fn count_scale(unit: &str) -> Option<f64> {
    let prefix = ["cycle", "inst", "sector"].iter().find_map(|noun| unit.strip_suffix(noun));
    match prefix.unwrap_or(unit) {
        "" => Some(1.0),
        "K" => Some(1e3),
        "M" => Some(1e6),
        "G" => Some(1e9),
        _ => None,
    }
}
