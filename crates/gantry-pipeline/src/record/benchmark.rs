//! A benchmark's time, and how it compares with its baseline when both are noisy.
//!
//! The test is Mann and Whitney's, which goes by the order of the repetitions' times. One repetition
//! that was disturbed therefore weighs no more than any other.

use serde::{Deserialize, Serialize};

/// Chance alone takes the test's statistic beyond this once in 1,000 comparisons.
const BEYOND_CHANCE: f64 = 3.09;
/// Two runs of one program differ by a few percent, however steady each is in itself.
const SMALLEST_CHANGE: f64 = 5.0;
/// Where the medians alone decide, the change must also stand out from their noise.
const SMALLEST_UNTESTED_CHANGE: f64 = 15.0;

/// One benchmark.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BenchmarkRecord {
    /// The target of its program.
    pub target: String,
    /// Its name.
    pub name: String,
    /// The median of its repetitions, in seconds for one iteration.
    pub seconds: f64,
    /// The same for the baseline, if there is one.
    pub baseline_seconds: Option<f64>,
    /// How the two compare.
    pub trend: Trend,
    /// Its earlier baselines on this kind of machine, the oldest first.
    pub history: Vec<Baseline>,
}

/// A benchmark's time in an earlier run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Baseline {
    /// The commit that was measured.
    pub commit: Option<String>,
    /// When, in seconds since 1970.
    pub measured: f64,
    /// The median of its repetitions.
    pub seconds: f64,
}

/// How a benchmark's time compares with its baseline.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Trend {
    /// It has no baseline.
    #[default]
    New,
    /// Noise could explain the difference.
    Same,
    /// It takes less time.
    Faster,
    /// It takes more time.
    Slower,
}

impl BenchmarkRecord {
    /// By how many percent it takes longer than its baseline. A gain is negative.
    pub fn slowdown(&self) -> Option<f64> {
        Some(slowdown(self.baseline_seconds?, self.seconds))
    }
}

impl Trend {
    /// Compares two sets of times, neither of them empty. A stage's `limit` may ask for a finer look.
    pub(crate) fn between(baseline: &[f64], now: &[f64], limit: Option<f64>) -> Self {
        let change = slowdown(median(baseline), median(now));
        // A program may ask for so few repetitions that no order of them is beyond chance.
        let strongest = statistic(&vec![0.0; baseline.len()], &vec![1.0; now.len()]);
        let is_untested = strongest <= BEYOND_CHANCE;
        let smallest = if is_untested { SMALLEST_UNTESTED_CHANGE } else { SMALLEST_CHANGE };
        let smallest_slowdown = limit.unwrap_or(smallest).min(smallest);
        let statistic = statistic(baseline, now);
        if change > smallest_slowdown && (is_untested || statistic > BEYOND_CHANCE) {
            Self::Slower
        } else if change < -smallest && (is_untested || statistic < -BEYOND_CHANCE) {
            Self::Faster
        } else {
            Self::Same
        }
    }
}

fn slowdown(before: f64, now: f64) -> f64 {
    // A benchmark that the compiler has emptied may take no time at all.
    if now == before { 0.0 } else { 100.0 * (now / before - 1.0) }
}

/// The middle one of some times, of which there is at least one.
pub(crate) fn median(seconds: &[f64]) -> f64 {
    let mut sorted = seconds.to_vec();
    sorted.sort_by(f64::total_cmp);
    (sorted[(sorted.len() - 1) / 2] + sorted[sorted.len() / 2]) / 2.0
}

/// In how many more pairs than half `now` is the slower, in standard deviations of that number.
fn statistic(baseline: &[f64], now: &[f64]) -> f64 {
    let mut lead = 0.0;
    for new in now {
        let slower = baseline.iter().filter(|old| new > old).count();
        let faster = baseline.iter().filter(|old| new < old).count();
        lead += (slower as f64 - faster as f64) / 2.0;
    }
    let pairs = (baseline.len() * now.len()) as f64;
    lead / (pairs * (baseline.len() + now.len() + 1) as f64 / 12.0).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Of 10,000 comparisons of 10 repetitions with 5% of normal noise, those that are called slower.
    fn called_slower(factor: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(17);
        let mut times = |mean: f64| {
            let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
            Vec::from_iter((0..10).map(|_| mean * (1.0 + 0.05 * normal())))
        };
        let trends = (0..10_000).map(|_| Trend::between(&times(1.0), &times(factor), None));
        trends.filter(|trend| *trend == Trend::Slower).count()
    }

    #[test]
    fn noise_is_seldom_called_a_slowdown() {
        let count = called_slower(1.0);
        assert!(count <= 100, "{count}");
    }

    #[test]
    fn a_slowdown_of_a_fifth_is_found() {
        let count = called_slower(1.2);
        assert!(count >= 9_500, "{count}");
    }

    #[test]
    fn with_too_few_repetitions_for_the_test_the_medians_decide() {
        assert_eq!(Trend::between(&[1.0], &[10.0], None), Trend::Slower);
        assert_eq!(Trend::between(&[1.0; 5], &[1.1; 5], None), Trend::Same);
        assert_eq!(Trend::between(&[1.0; 5], &[1.1; 5], Some(8.0)), Trend::Slower);
        assert_eq!(Trend::between(&[1.0; 5], &[0.5; 5], None), Trend::Faster);
    }

    #[test]
    fn one_disturbed_repetition_and_a_steady_trifle_are_no_slowdown() {
        let baseline = [1.0; 10];
        let mut disturbed = baseline;
        disturbed[3] = 50.0;
        assert_eq!(Trend::between(&baseline, &disturbed, None), Trend::Same);
        assert_eq!(Trend::between(&baseline, &[1.03; 10], None), Trend::Same);
        assert_eq!(Trend::between(&baseline, &[1.03; 10], Some(2.0)), Trend::Slower);
        assert_eq!(Trend::between(&baseline, &[0.5; 10], None), Trend::Faster);
        assert_eq!(Trend::between(&[0.0; 10], &[0.0; 10], None), Trend::Same);
    }
}
