//! The settings that choose where jobs run. `local` and `slurm` act on them.

use serde::{Deserialize, Serialize};

/// Where jobs run.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Backend {
    /// On this machine, as many at once as fit.
    Local(Local),
    /// On a Slurm cluster.
    Slurm(Slurm),
}

/// The size of a pool on this machine. Jobs start in order, as their cores and memory come free.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Local {
    /// Cores for all jobs together; by default this process's. A job that wants more runs alone.
    pub cores: Option<u32>,
    /// Memory for all jobs together. On Linux the default is the machine's, within the cgroup's
    /// limit; elsewhere there is none.
    pub memory_mib: Option<u64>,
}

/// A site's Slurm settings.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Slurm {
    /// The partition, or several with commas. By default, the cluster's own.
    pub partition: Option<String>,
    /// The account to charge.
    pub account: Option<String>,
    /// More options for `sbatch`, each one word, such as `--qos=short`.
    pub sbatch_args: Vec<String>,
    /// The most jobs that the user may have pending or running, including those of other batches.
    pub max_queued: Option<usize>,
    /// The longest pause between two queries, reached while nothing changes. By default 30.
    pub poll_seconds: u64,
    /// How long to wait for a node's files to appear here before a job counts as lost. By default 90.
    pub filesystem_delay_seconds: u64,
    /// How long the controller may stay silent before that is an error. By default 1800.
    pub outage_seconds: u64,
}

impl Default for Slurm {
    fn default() -> Self {
        Self {
            partition: None,
            account: None,
            sbatch_args: Vec::new(),
            max_queued: None,
            poll_seconds: 30,
            filesystem_delay_seconds: 90,
            outage_seconds: 1800,
        }
    }
}
