//! Adds up the records of a stage's parts, and says whether they make the whole stage.
//!
//! The parts come from a cluster's jobs, or from the records that `report` is given. `judge` turns the
//! answer into a verdict.

use std::collections::BTreeSet;

use gantry_cmake::Shard;

use crate::record::{CoverageRecord, Failure, Fault, PartRecord, StageRecord, Times, Verdict};

/// What the parts of a stage amount to.
pub(super) enum Joined {
    /// Every test has run in one of them, and nothing failed or was left out.
    Whole,
    /// One of them did not simply pass, and the stage ends as that one did.
    AsPart(Verdict, Option<String>),
    /// Nothing failed, but this is missing.
    Lacking(String),
    /// None failed, but together they prove nothing, or cover too little.
    Wrong(Box<Failure>),
}

pub(super) fn join(mut parts: Vec<StageRecord>) -> (StageRecord, Joined) {
    parts.sort_by_key(|record| record.part.as_ref().map(|part| (!part.is_build, part.shard)));
    let mut joined = weigh(&parts);
    let has_all_tests = parts.iter().flat_map(|it| &it.part).all(|part| !part.is_narrowed);
    let mut whole = StageRecord::default();
    if let Some(first) = parts.first() {
        whole.name.clone_from(&first.name);
        whole.optional = first.optional;
    }
    whole.skipped = matches!(joined, Joined::AsPart(Verdict::NotRun, _))
        && parts.iter().all(|part| part.skipped || part.verdict.is_success());
    for part in parts {
        add(&mut whole, part);
    }
    whole.times = Times::of(&whole.timeline);
    // A shard that is only partial may still have run all its tests.
    if matches!(joined, Joined::Whole | Joined::AsPart(Verdict::Partial, _))
        && has_all_tests
        && let Some(failure) = whole.coverage.as_ref().and_then(CoverageRecord::shortfall)
    {
        joined = Joined::Wrong(Box::new(failure));
    }
    (whole, joined)
}

fn weigh(records: &[StageRecord]) -> Joined {
    let failed = records.iter().find(|record| record.verdict.is_failure());
    let stopped = records.iter().find(|record| !record.verdict.is_success());
    if let Some(record) = failed.or(stopped) {
        return Joined::AsPart(record.verdict, record.reason.clone());
    }

    let mut tested = Vec::new();
    for record in records {
        match &record.part {
            Some(part) if part.is_build => {}
            Some(part) => tested.push((record, part)),
            None => {
                return wrong(
                    "merge",
                    "one of its records does not say which part it is",
                    Fault::Usage,
                );
            }
        }
    }
    let parts: Vec<_> = tested.iter().map(|(_, part)| *part).collect();
    let Some(first) = parts.first() else {
        return Joined::Lacking("it was built, but no job left a record of its tests".to_owned());
    };
    if let Some(why) = parts.iter().find_map(|other| mismatch(first, other)) {
        return wrong(
            "merge",
            &format!("these shards are not parts of one run: {why}"),
            Fault::Usage,
        );
    }
    if tested.windows(2).any(|pair| contents(pair[0].0) != contents(pair[1].0)) {
        let message = "these shards had different versions of a dependency: name its commit";
        return wrong("merge", message, Fault::Usage);
    }
    if tested.windows(2).any(|pair| pair[0].0.coverage.is_some() != pair[1].0.coverage.is_some()) {
        let message = "only some of these shards measured coverage: give all the same flags";
        return wrong("merge", message, Fault::Usage);
    }
    if let Some(shard) = first.shard {
        let is_there = |shard: &Shard| parts.iter().any(|part| part.shard == Some(*shard));
        if let Some(missing) = Shard::all(shard.count()).find(|shard| !is_there(shard)) {
            return Joined::Lacking(format!("no job left a record of its shard {missing}"));
        }
    }
    if let Some((record, _)) = tested.iter().find(|(_, part)| !part.is_complete) {
        return Joined::AsPart(Verdict::Partial, record.reason.clone());
    }

    for (index, step) in first.steps.iter().enumerate() {
        if !parts.iter().any(|part| part.steps[index].has_pass) {
            let message = "only skipped tests or fixtures: in no shard did another test pass";
            return wrong(&format!("test {}", step.tree), message, Fault::Code);
        }
    }
    let has_result =
        |record: &StageRecord| record.tests.passed > 0 || !record.benchmarks.is_empty();
    if !first.needs_no_tests && !tested.iter().any(|(record, _)| has_result(record)) {
        return wrong("stage", "no test ran and passed", Fault::Code);
    }
    Joined::Whole
}

fn wrong(title: &str, message: &str, fault: Fault) -> Joined {
    Joined::Wrong(Box::new(Failure::new(title, message, fault)))
}

/// What identifies the sources of a part's dependencies.
fn contents(record: &StageRecord) -> BTreeSet<&str> {
    record.dependencies.iter().map(|built| built.content.as_str()).collect()
}

/// Why two parts that ran tests cannot be of the same stage, if they cannot.
fn mismatch(one: &PartRecord, other: &PartRecord) -> Option<&'static str> {
    let partitions = |part: &PartRecord| -> Vec<String> {
        part.steps.iter().map(|step| step.partition.clone()).collect()
    };
    if one.shard.map(Shard::count) != other.shard.map(Shard::count) {
        Some("they divide the tests among different numbers of shards")
    } else if one.subject != other.subject {
        Some("their options differ, or a file does that git does not ignore")
    } else if partitions(one) != partitions(other) {
        Some("their machines found different tests")
    } else {
        None
    }
}

/// Adds to `whole` all that `part` did.
fn add(whole: &mut StageRecord, part: StageRecord) {
    // A part that never started has no time.
    if part.started > 0.0 {
        let ended = (whole.started + whole.seconds).max(part.started + part.seconds);
        if whole.started == 0.0 || part.started < whole.started {
            whole.started = part.started;
        }
        whole.seconds = ended - whole.started;
        whole.host = part.host;
    }
    whole.image = part.image.or(whole.image.take());
    whole.gpu_arch = part.gpu_arch.or(whole.gpu_arch.take());
    add_new(&mut whole.gpus, part.gpus);
    add_new(&mut whole.tools, part.tools);
    add_new(&mut whole.dependencies, part.dependencies);
    add_new(&mut whole.not_run, part.not_run);
    add_new(&mut whole.warnings, part.warnings);
    whole.artifacts.extend(part.artifacts);
    whole.timeline.extend(part.timeline);
    whole.steps.extend(part.steps);
    whole.tests += part.tests;
    whole.inner_cases += part.inner_cases;
    whole.cases.extend(part.cases);
    whole.failures.extend(part.failures);
    // Every part that builds shows the same warnings.
    if whole.build_warnings.is_empty() {
        whole.build_warnings = part.build_warnings;
    }
    match (&mut whole.coverage, part.coverage) {
        (Some(so_far), Some(more)) => so_far.add(more),
        (None, first) => whole.coverage = first,
        (Some(_), None) => {}
    }
    whole.benchmarks.extend(part.benchmarks);
    if let Some(stats) = &part.ccache {
        whole.ccache.get_or_insert_default().add(stats);
    }
    if whole.slowest_units.is_empty() {
        whole.slowest_units = part.slowest_units;
    }
    add_new(&mut whole.changes.new_failures, part.changes.new_failures);
    add_new(&mut whole.changes.fixed, part.changes.fixed);
    whole.changes.slower.extend(part.changes.slower);
}

fn add_new<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
    for item in more {
        if !list.contains(&item) {
            list.push(item);
        }
    }
}
