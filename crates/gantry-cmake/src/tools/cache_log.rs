//! Reads what the compile cache did in a build, from ccache's log and from sccache's counters.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::tree::CcacheStats;

/// A build's counts, and how its remote cache behaved.
#[derive(Debug, Default)]
pub(super) struct CacheLog {
    pub(super) stats: CcacheStats,
    /// Whether the remote cache refused a request, or did not answer it.
    pub(super) has_failed: bool,
    /// Whether it answered with something that was no entry.
    pub(super) has_garbage: bool,
}

impl CacheLog {
    /// Reads ccache's `stats_log`: for each call, a `#` line and then the counters that it raised.
    /// Gantry's scripts add their reasons for not caching a unit.
    pub(super) fn of_ccache(text: &str) -> Self {
        let mut log = Self::default();
        let lines: Vec<_> = text.lines().collect();
        for counters in lines.split(|line| line.starts_with('#')) {
            log.add_call(counters);
        }
        log
    }

    fn add_call(&mut self, counters: &[&str]) {
        let stats = &mut self.stats;
        // Before version 4.7 remote storage was called secondary.
        let was_fetched = ["remote_storage_hit", "secondary_storage_hit"]
            .iter()
            .any(|counter| counters.contains(counter));
        for counter in counters {
            match *counter {
                "direct_cache_hit" | "preprocessed_cache_hit" => {
                    stats.hits += 1;
                    stats.remote_hits += u64::from(was_fetched);
                }
                "cache_miss" | "recache" => {
                    stats.misses += 1;
                    self.has_garbage |= was_fetched;
                }
                "remote_storage_error"
                | "remote_storage_timeout"
                | "secondary_storage_error"
                | "secondary_storage_timeout" => self.has_failed = true,
                "compile_failed" | "preprocessor_error" | "cleanups_performed" | "" => {}
                // This is how the compile script declines, and it has given its own reason.
                "compiler_produced_no_output" => {}
                detail if detail.contains("storage") || detail.ends_with("cache_miss") => {}
                reason => *stats.uncacheable.entry(reason.replace('_', " ")).or_default() += 1,
            }
        }
    }

    /// Adds what `sccache --show-stats --stats-format json` printed.
    pub(super) fn add_sccache(&mut self, json: &[u8]) {
        let Ok(Server { stats, cache_location }) = serde_json::from_slice(json) else { return };
        self.stats.hits += stats.cache_hits.total();
        self.stats.misses += stats.cache_misses.total();
        for (reason, calls) in stats.not_cached {
            *self.stats.uncacheable.entry(reason).or_default() += calls;
        }
        if !cache_location.starts_with("Local disk") {
            self.stats.remote_hits += stats.cache_hits.total();
            self.has_failed |= stats.cache_timeouts + stats.cache_write_errors > 0;
            self.has_garbage |= stats.cache_read_errors + stats.cache_errors.total() > 0;
        }
    }
}

#[derive(Deserialize)]
struct Server {
    stats: Counters,
    cache_location: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counters {
    cache_hits: ByLanguage,
    cache_misses: ByLanguage,
    cache_errors: ByLanguage,
    cache_timeouts: u64,
    cache_read_errors: u64,
    cache_write_errors: u64,
    not_cached: BTreeMap<String, u64>,
}

#[derive(Default, Deserialize)]
struct ByLanguage {
    counts: BTreeMap<String, u64>,
}

impl ByLanguage {
    fn total(&self) -> u64 {
        self.counts.values().sum()
    }
}
