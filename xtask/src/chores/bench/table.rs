//! Judges paired timings against a goal, and formats them as a row of the Markdown table.

use super::rounds::Pair;

pub const HEADER: &str = "\
| Work | Gantry | Peer | Peer's time | Median (range) | Goal | Reached |
|---|--:|---|--:|---|---|---|";

/// How Gantry's time must compare with its peer's.
#[derive(Clone, Copy)]
pub enum Goal {
    /// At most this many times as long.
    Times(f64),
    /// At least this many times as fast.
    Faster(f64),
    /// At most this many milliseconds longer.
    MoreMs(f64),
}

impl Goal {
    /// The figure of one round that this goal is about.
    fn figure(self, Pair { ours, peer }: Pair) -> f64 {
        match self {
            Self::Times(_) => ours / peer,
            Self::Faster(_) => peer / ours,
            Self::MoreMs(_) => (ours - peer) * 1000.0,
        }
    }

    fn is_reached_by(self, figure: f64) -> bool {
        match self {
            Self::Times(most) | Self::MoreMs(most) => figure <= most,
            Self::Faster(least) => figure >= least,
        }
    }

    fn describe(self) -> String {
        match self {
            Self::Times(most) => format!("at most {most:.2} times"),
            Self::Faster(least) => format!("{least} times faster"),
            Self::MoreMs(most) => format!("at most {most} ms more"),
        }
    }

    fn describe_result(self, Spread { low, median, high }: Spread) -> String {
        match self {
            Self::Times(_) => format!("{median:.2} times ({low:.2} to {high:.2})"),
            Self::Faster(_) => format!("{median:.1} times faster ({low:.1} to {high:.1})"),
            Self::MoreMs(_) => format!("{median:.0} ms more ({low:.0} to {high:.0})"),
        }
    }
}

/// Gantry's peak memory and its limit, in MB.
#[derive(Clone, Copy)]
struct Memory {
    peak: f64,
    limit: f64,
}

pub struct Row<'a> {
    work: &'a str,
    peer: &'a str,
    goal: Goal,
    pairs: &'a [Pair],
    memory: Option<Memory>,
}

impl<'a> Row<'a> {
    pub fn new(work: &'a str, peer: &'a str, goal: Goal, pairs: &'a [Pair]) -> Self {
        Self { work, peer, goal, pairs, memory: None }
    }

    pub fn memory(self, peak: f64, limit: f64) -> Self {
        Self { memory: Some(Memory { peak, limit }), ..self }
    }

    /// Goals are for workloads of full size, so a shrunken one is not judged.
    pub fn markdown(&self, is_full_size: bool) -> String {
        let Self { work, peer, goal, pairs, memory } = *self;
        let figures = Spread::of(pairs.iter().map(|&pair| goal.figure(pair)));
        let mut result = goal.describe_result(figures);
        let mut wanted = goal.describe();
        let mut is_reached = goal.is_reached_by(figures.median);
        if let Some(Memory { peak, limit }) = memory {
            result += &format!(", {peak:.0} MB");
            wanted += &format!(", under {limit} MB");
            is_reached &= peak < limit;
        }
        let reached = if !is_full_size {
            "not judged"
        } else if is_reached {
            "yes"
        } else {
            "**no**"
        };
        let ours = format_seconds(Spread::of(pairs.iter().map(|pair| pair.ours)).median);
        let theirs = format_seconds(Spread::of(pairs.iter().map(|pair| pair.peer)).median);
        format!("| {work} | {ours} | {peer} | {theirs} | {result} | {wanted} | {reached} |")
    }
}

#[derive(Clone, Copy)]
struct Spread {
    low: f64,
    median: f64,
    high: f64,
}

impl Spread {
    fn of(values: impl Iterator<Item = f64>) -> Self {
        let mut values: Vec<_> = values.collect();
        values.sort_by(f64::total_cmp);
        let last = values.len() - 1;
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Self { low: values[0], median, high: values[last] }
    }
}

fn format_seconds(seconds: f64) -> String {
    if seconds < 1.0 { format!("{:.0} ms", seconds * 1000.0) } else { format!("{seconds:.1} s") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(goal: Goal, peak: Option<f64>, ending: &str) {
        let pairs = [(0.1, 0.2), (0.6, 0.2), (0.4, 0.4)].map(|(ours, peer)| Pair { ours, peer });
        let row = Row::new("work", "peer", goal, &pairs);
        let line =
            Row { memory: peak.map(|peak| Memory { peak, limit: 32.0 }), ..row }.markdown(true);
        assert_eq!(line, format!("| work | 400 ms | peer | 200 ms | {ending} |"));
    }

    #[test]
    fn a_goal_is_judged_by_the_median_of_the_rounds_and_by_memory() {
        check(Goal::Times(1.05), None, "1.00 times (0.50 to 3.00) | at most 1.05 times | yes");
        check(Goal::Faster(2.0), None, "1.0 times faster (0.3 to 2.0) | 2 times faster | **no**");
        check(Goal::MoreMs(50.0), None, "0 ms more (-100 to 400) | at most 50 ms more | yes");
        check(
            Goal::Times(1.05),
            Some(40.0),
            "1.00 times (0.50 to 3.00), 40 MB | at most 1.05 times, under 32 MB | **no**",
        );
    }
}
