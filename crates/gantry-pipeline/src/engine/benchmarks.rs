//! Compares a program's benchmarks with their baselines, and renews those on the primary branch.

use std::fs;

use gantry_cmake::Measured;

use super::RunState;
use crate::record::{
    BenchmarkRecord, Failure, Fault, StageRecord, Trend, digest, host_name, median,
};
use crate::select::{Repository, ResolvedStage};
use crate::store::Baselines;

/// Adds the benchmarks to `record`, with a warning or a failure for each that got slower.
///
/// It returns the new baselines, if the run is one that renews them.
pub(super) fn compare(
    run: &RunState,
    stage: &ResolvedStage,
    tree: &str,
    measured: &Measured,
    record: &mut StageRecord,
) -> Option<Baselines> {
    let Measured { target, args, max_slowdown, .. } = measured;
    let is_new_baseline = run.request.new_baseline;
    let program = format!("{tree}/{target} {args:?}");
    let mut baselines =
        run.request.store().baselines(&stage.full_name(), &program, &machine(stage, measured));
    let renews = is_new_baseline || is_primary_commit(run, stage);
    let mut unchecked = Vec::new();
    for (name, measurement) in &measured.measurements {
        let name = run.secrets.hide(name);
        if measurement.seconds.is_empty() {
            match max_slowdown {
                Some(_) => {
                    record.not_run.push(format!("the benchmark {name}, which skipped itself"))
                }
                None => record.warnings.push(format!("the benchmark {name} skipped itself")),
            }
            continue;
        }
        let benchmark = describe(measured, &name, &measurement.seconds, &baselines);
        let slowdown = benchmark.slowdown().unwrap_or_default();
        let exceeded = max_slowdown.filter(|limit| slowdown > *limit && !is_new_baseline);
        let message = format!("{name} takes {slowdown:.0}% longer than its baseline");
        match (benchmark.trend, exceeded) {
            (Trend::Slower, Some(limit)) => record.failures.push(too_slow(target, &message, limit)),
            (Trend::Slower, None) => record.warnings.push(message),
            (_, Some(_)) => {
                record.not_run.push(format!("the limit for {name}, whose times are too uneven"));
            }
            (Trend::New, None) if max_slowdown.is_some() => unchecked.push(name.clone()),
            _ => {}
        }
        // A time that may have broken the limit must not become the measure of the next run.
        if renews && exceeded.is_none() {
            baselines.renew(&name, &measurement.seconds, run.origin.commit.as_deref());
        }
        record.benchmarks.push(benchmark);
    }

    if is_new_baseline && max_slowdown.is_some() {
        record.not_run.push(format!("the limit for {target}, under --new-baseline"));
    } else if let Some(first) = unchecked.first() {
        let more = if unchecked.len() > 1 { " and others" } else { "" };
        let why = "with no baseline from the primary branch on this kind of machine";
        record.not_run.push(format!("the limit for {first}{more}, {why}"));
    }
    if renews { Some(baselines) } else { None }
}

/// Stores the baselines of a stage that has ended. A red stage's times are no measure for later ones.
pub(super) fn save_unless_failed(renewed: &[Baselines], record: &mut StageRecord) {
    if record.failures.is_empty()
        && let Err(error) = renewed.iter().try_for_each(Baselines::save)
    {
        record.failures.push(Failure::new("baseline", error.to_string(), Fault::Machine));
    }
}

fn describe(
    measured: &Measured,
    name: &str,
    seconds: &[f64],
    baselines: &Baselines,
) -> BenchmarkRecord {
    let mut benchmark = BenchmarkRecord {
        target: measured.target.clone(),
        name: name.to_owned(),
        seconds: median(seconds),
        ..BenchmarkRecord::default()
    };
    if let Some(past) = baselines.benchmarks.get(name) {
        benchmark.baseline_seconds = Some(median(&past.seconds));
        benchmark.trend = Trend::between(&past.seconds, seconds, measured.max_slowdown);
        benchmark.history.clone_from(&past.history);
    }
    benchmark
}

fn too_slow(target: &str, message: &str, limit: f64) -> Failure {
    let message = format!("{message}, and the limit is {limit}%");
    let mut failure = Failure::new(&format!("benchmark {target}"), message, Fault::Code);
    failure.cure = Some("if that is meant, run the stage once with --new-baseline".to_owned());
    failure
}

/// Whether the run is of the primary branch, with no change to its commit.
fn is_primary_commit(run: &RunState, stage: &ResolvedStage) -> bool {
    let is_primary =
        run.origin.branch.as_ref().is_some_and(|it| stage.primary_branches.contains(it));
    if !is_primary || run.request.untrusted || stage.overrides.incremental {
        return false;
    }
    Repository::around(&stage.source, &run.request.cancel).is_ok_and(|git| git.is_unchanged())
}

/// What times must have in common to be compared: the hardware, and the flags that change the build.
///
/// A host's name would not do, since a cluster or a cloud seldom gives the same machine twice.
fn machine(stage: &ResolvedStage, measured: &Measured) -> String {
    let cpuinfo = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let names_model = |line: &&str| line.starts_with("model name") || line.starts_with("CPU part");
    let models = cpuinfo.lines().filter(names_model).filter_map(|line| line.split_once(": "));
    let models = Vec::from_iter(models.map(|(_, model)| model));
    let processor = match models.first() {
        Some(model) => format!("{} x {model}", models.len()),
        None => host_name(),
    };

    let flags = &stage.overrides;
    let tools = (&flags.cxx, &flags.cc, &flags.fc, &flags.toolchain_file, &flags.initial_caches);
    let options = (&flags.defines, &flags.with, &flags.sanitizers, flags.coverage);
    let place = (stage.request.host, &stage.request.image);
    let flags = digest(&serde_json::json!([tools, options, place]).to_string());
    format!("{processor}; GPUs [{}]; flags {flags}", measured.gpus.join(", "))
}
