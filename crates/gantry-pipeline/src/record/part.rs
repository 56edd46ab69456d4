//! What a job says about a stage of which it ran only a part. `engine` joins such records.

use gantry_cmake::{Shard, ShardedStep};
use serde::{Deserialize, Serialize};

/// The part of a stage that one job ran.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct PartRecord {
    /// Whether it only built and packed the stage.
    pub is_build: bool,
    /// The share of the tests that it ran.
    pub shard: Option<Shard>,
    /// The bundle that it packed or tested.
    pub bundle: Option<BundleRecord>,
    /// For a shard, a digest of the sources and of the user's options.
    pub(crate) subject: String,
    /// For a shard, each CTest step in order.
    pub(crate) steps: Vec<ShardedStep>,
    /// Whether the stage may pass without running a test.
    pub(crate) needs_no_tests: bool,
    /// Whether the user picked out some of the stage's tests.
    pub(crate) is_narrowed: bool,
    /// Whether all went well and nothing was left out, except what the other parts do.
    pub(crate) is_complete: bool,
}

/// A bundle of build trees.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BundleRecord {
    /// The size of its file.
    pub bytes: u64,
    /// The machine that built it.
    pub host: String,
    /// The flags that said where it was built, for the line that repeats a failure without it.
    pub(crate) flags: BuildersFlags,
}

/// A test job's own flags may name a place that has no compiler.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct BuildersFlags {
    pub(crate) host: bool,
    pub(crate) image: Option<String>,
    pub(crate) provision: bool,
}
