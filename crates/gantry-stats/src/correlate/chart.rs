//! The charts of a correlation. Each compares a statistic of the simulator with a card's metric.

use std::collections::HashMap;

use super::card::Clock;
use super::hardware::Samples;
use super::metric::Metric;
use crate::catalog::{
    CYCLES, DRAM_READS, DRAM_WRITES, L1_READ_HITS, L1_READS, L1_WRITES, L2_READ_HITS, L2_READS,
    L2_WRITE_HITS, L2_WRITES, OCCUPANCY, WARP_INSTRUCTIONS,
};

pub(super) struct Chart {
    pub(super) name: &'static str,
    hardware: Source,
    /// The title of the simulator's statistic.
    statistic: &'static str,
    /// For a hit rate, the statistic that counts all accesses.
    out_of: Option<&'static str>,
}

/// The mean of a launch's samples, and their extremes.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub(super) mean: f64,
    pub(super) low: f64,
    pub(super) high: f64,
}

impl Spread {
    fn of(values: &[f64]) -> Option<Self> {
        Some(Self {
            mean: values.iter().sum::<f64>() / values.len() as f64,
            low: values.iter().copied().reduce(f64::min)?,
            high: values.iter().copied().reduce(f64::max)?,
        })
    }

    fn times(self, factor: f64) -> Self {
        Self { mean: self.mean * factor, low: self.low * factor, high: self.high * factor }
    }
}

/// How a chart's value follows from the card's samples.
#[derive(Clone, Copy)]
enum Source {
    /// One metric, as it is.
    Plain(Metric),
    /// The first metric, or the second if the profile lacks the first.
    Either(Metric, Metric),
    /// The duration times the clock rate.
    CyclesFromDuration,
    /// The cycles of all multiprocessors, divided by their number.
    CyclesPerMultiprocessor,
    Hits(CacheMetrics),
    HitRate(CacheMetrics),
}

/// The metrics of one kind of cache access.
///
/// Nsight Compute counts hits and nvprof gives their rate. Each can be computed from the other.
#[derive(Clone, Copy)]
struct CacheMetrics {
    accesses: Metric,
    hits: Metric,
    hit_rate: Metric,
}

impl Source {
    fn read(self, samples: &Samples, clock: Clock) -> Option<Spread> {
        let get = |metric| Spread::of(samples.get(&metric)?);
        match self {
            Self::Plain(metric) => get(metric),
            Self::Either(first, second) => get(first).or_else(|| get(second)),
            Self::CyclesFromDuration => Some(get(Metric::Duration)?.times(clock.mhz?)),
            Self::CyclesPerMultiprocessor => {
                Some(get(Metric::SmCycles)?.times(1.0 / clock.multiprocessors?))
            }
            Self::Hits(cache) => {
                if let Some(hits) = get(cache.hits) {
                    return Some(hits);
                }
                let percent = get(cache.hit_rate)?.mean;
                Some(get(cache.accesses)?.times(percent / 100.0))
            }
            Self::HitRate(cache) => {
                if let Some(hit_rate) = get(cache.hit_rate) {
                    return Some(hit_rate);
                }
                let accesses = get(cache.accesses)?.mean;
                Some(get(cache.hits)?.times(100.0 / accesses))
            }
        }
    }
}

const READS: CacheMetrics = CacheMetrics {
    accesses: Metric::L2Reads,
    hits: Metric::L2ReadHits,
    hit_rate: Metric::L2ReadHitRate,
};
const WRITES: CacheMetrics = CacheMetrics {
    accesses: Metric::L2Writes,
    hits: Metric::L2WriteHits,
    hit_rate: Metric::L2WriteHitRate,
};

pub(super) const CHARTS: [Chart; 16] = [
    Chart::new("Cycles", CYCLES, Source::CyclesFromDuration),
    Chart::new("SM cycles", CYCLES, Source::CyclesPerMultiprocessor),
    Chart::new("GPC cycles", CYCLES, Source::Plain(Metric::GpcCycles)),
    Chart::new(
        "Warp instructions",
        WARP_INSTRUCTIONS,
        Source::Either(Metric::WarpInstructions, Metric::IssuedInstructions),
    ),
    Chart::new("Occupancy", OCCUPANCY, Source::Plain(Metric::Occupancy)),
    Chart::new("L1 reads", L1_READS, Source::Plain(Metric::L1Reads)),
    Chart::new("L1 read hits", L1_READ_HITS, Source::Plain(Metric::L1ReadHits)),
    Chart::new("L1 writes", L1_WRITES, Source::Plain(Metric::L1Writes)),
    Chart::new("L2 reads", L2_READS, Source::Plain(Metric::L2Reads)),
    Chart::new("L2 read hits", L2_READ_HITS, Source::Hits(READS)),
    Chart::new("L2 read hit rate", L2_READ_HITS, Source::HitRate(READS)).out_of(L2_READS),
    Chart::new("L2 writes", L2_WRITES, Source::Plain(Metric::L2Writes)),
    Chart::new("L2 write hits", L2_WRITE_HITS, Source::Hits(WRITES)),
    Chart::new("L2 write hit rate", L2_WRITE_HITS, Source::HitRate(WRITES)).out_of(L2_WRITES),
    Chart::new("DRAM reads", DRAM_READS, Source::Plain(Metric::DramReads)),
    Chart::new("DRAM writes", DRAM_WRITES, Source::Plain(Metric::DramWrites)),
];

impl Chart {
    const fn new(name: &'static str, statistic: &'static str, hardware: Source) -> Self {
        Self { name, hardware, statistic, out_of: None }
    }

    const fn out_of(self, accesses: &'static str) -> Self {
        Self { out_of: Some(accesses), ..self }
    }

    /// Whether an application's value is the mean over its kernels, rather than their sum.
    pub(super) fn is_rate(&self) -> bool {
        self.out_of.is_some() || self.statistic == OCCUPANCY
    }

    /// The card's value for one launch.
    pub(super) fn measured(&self, samples: &Samples, clock: Clock) -> Option<Spread> {
        let spread = self.hardware.read(samples, clock)?;
        spread.mean.is_finite().then_some(spread)
    }

    /// The simulator's value for one launch, whose `values` are keyed by title.
    pub(super) fn simulated(&self, values: &HashMap<&str, f64>, clock: Clock) -> Option<f64> {
        let scale = match self.out_of {
            Some(accesses) => 100.0 / values.get(accesses)?,
            None if self.statistic == CYCLES => clock.ratio,
            None => 1.0,
        };
        let value = values.get(self.statistic)? * scale;
        value.is_finite().then_some(value)
    }
}
