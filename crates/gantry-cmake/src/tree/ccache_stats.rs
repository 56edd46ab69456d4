//! The count of what ccache did in a build.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// What ccache did with the calls of a build.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct CcacheStats {
    /// Calls answered from the cache.
    pub hits: u64,
    /// Calls compiled and stored.
    pub misses: u64,
    /// Calls that could not be cached, by the reason.
    pub uncacheable: BTreeMap<String, u64>,
}

impl CcacheStats {
    /// Reads ccache's `stats_log`: for each call, a `#` line and then the counters that it raised.
    pub(crate) fn parse(log: &str) -> Self {
        let mut stats = Self::default();
        for counter in log.lines().filter(|line| !line.starts_with('#')) {
            match counter {
                "direct_cache_hit" | "preprocessed_cache_hit" => stats.hits += 1,
                "cache_miss" | "recache" => stats.misses += 1,
                "compile_failed" | "preprocessor_error" | "cleanups_performed" | "" => {}
                detail if detail.contains("storage") || detail.ends_with("cache_miss") => {}
                reason => *stats.uncacheable.entry(reason.replace('_', " ")).or_default() += 1,
            }
        }
        stats
    }

    /// Adds another build's counts.
    pub fn add(&mut self, other: &Self) {
        self.hits += other.hits;
        self.misses += other.misses;
        for (reason, calls) in &other.uncacheable {
            *self.uncacheable.entry(reason.clone()).or_default() += calls;
        }
    }
}

impl fmt::Display for CcacheStats {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} hits, {} misses", self.hits, self.misses)?;
        for (reason, calls) in &self.uncacheable {
            write!(f, ", {calls} not cacheable ({reason})")?;
        }
        Ok(())
    }
}
