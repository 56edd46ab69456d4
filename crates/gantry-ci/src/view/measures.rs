//! Puts into words what a stage has measured beside its tests, and what CDash made of it.

use gantry_pipeline::record::{BenchmarkRecord, BuildWarnings, StageRecord, Submission, Trend};

use super::Tone;

/// One line each for the stage's warnings, coverage, benchmarks and submission, if it has them.
pub(crate) fn lines(stage: &StageRecord) -> Vec<(Tone, String)> {
    let mut lines = Vec::from_iter(of_warnings(&stage.build_warnings));
    if let Some(coverage) = stage.coverage.as_ref().filter(|it| it.files.lines().total > 0) {
        let mut line = format!("coverage: {}", coverage.files.lines());
        if let Some(changes) = coverage.of_changes().filter(|it| it.lines().total > 0) {
            line += &format!("; of the changes, {}", changes.lines());
        }
        lines.push((Tone::Plain, line));
    }
    if !stage.benchmarks.is_empty() {
        lines.push((Tone::Plain, of_benchmarks(&stage.benchmarks)));
    }
    match &stage.cdash {
        Some(Submission::Accepted(link)) => lines.push((Tone::Plain, format!("CDash: {link}"))),
        Some(Submission::Failed(why)) => lines.push((Tone::Bad, format!("not on CDash: {why}"))),
        _ => {}
    }
    lines
}

fn of_warnings(warnings: &BuildWarnings) -> Option<(Tone, String)> {
    if warnings.is_empty() {
        return None;
    }
    let mut line = format!("build warnings: {} in the project's files", warnings.own_count);
    if warnings.others_count > 0 {
        line += &format!(", {} in others", warnings.others_count);
    }
    Some((if warnings.own_count > 0 { Tone::Doubtful } else { Tone::Faint }, line))
}

fn of_benchmarks(benchmarks: &[BenchmarkRecord]) -> String {
    let mut counts = Vec::new();
    for (trend, words) in [
        (Trend::Slower, "slower"),
        (Trend::Faster, "faster"),
        (Trend::Same, "as before"),
        (Trend::New, "with no baseline"),
    ] {
        let count = benchmarks.iter().filter(|benchmark| benchmark.trend == trend).count();
        if count > 0 {
            counts.push(format!("{count} {words}"));
        }
    }
    format!("benchmarks: {}", counts.join(", "))
}
