//! Writes the command that repeats a failure, with as little work as will fail in the same way.

use gantry_cmake::{Dependency, Narrowing, Overrides};
use gantry_exec::quote;
use gantry_results::MachineFault;

use crate::config::flags::Purpose;
use crate::record::{Failure, StageRecord};
use crate::select::ResolvedStage;

/// The command for `failure` of `stage`, quoted for a shell. The run had `jobs` compile jobs.
pub(super) fn repeat_line(
    stage: &ResolvedStage,
    record: &StageRecord,
    failure: &Failure,
    jobs: usize,
) -> String {
    let mut request = stage.as_request();
    if let Some(narrowing) = narrowed_to(failure, record, stage.overrides.narrowing.as_ref()) {
        request.overrides.narrowing = Some(narrowing);
    }
    if failure.target.is_some() && request.gpu_arch.is_none() {
        // Building one target leases no GPU, and the error may be particular to its architecture.
        request.gpu_arch.clone_from(&record.gpu_arch);
    }
    if let Some(part) = &record.part {
        // The line builds the stage itself, so that it works where there is no bundle.
        let has_filter = request.overrides.narrowing.as_ref().is_some_and(|it| it.tests.is_some());
        request.overrides.build_only |= part.is_build && !has_filter;
        if let Some(bundle) = &part.bundle {
            request.host = bundle.flags.host;
            request.image.clone_from(&bundle.flags.image);
            request.provision |= bundle.flags.provision;
        }
        if request.host {
            request.engine = None;
        }
        if part.is_build {
            request.gpu_arch.clone_from(&record.gpu_arch);
        }
    }
    pin_dependencies(&mut request.overrides, record);
    if let Some(seed @ 1..100_000) = failure.seed {
        request.overrides.seed = Some(seed as u32);
    }

    let mut words = request.program.clone();
    words.push("ci".to_owned());
    // Hooks run only with their whole pipeline.
    words.push(if stage.traits().is_hook { stage.pipeline.clone() } else { stage.full_name() });
    words.extend(request.command_line(Purpose::Repeat));
    if failure.cure.as_deref() == Some(MachineFault::OutOfMemory.cure()) {
        words.push(format!("-j{}", jobs.div_ceil(2)));
    }
    if let Some(scheduler) = stage.request.scheduler() {
        words.push(format!("--on={}", scheduler.name().to_lowercase()));
    }
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Has each dependency from git be the commit that it was, since its branch may move on.
fn pin_dependencies(overrides: &mut Overrides, record: &StageRecord) {
    let users = Dependency::all_from(&overrides.with).unwrap_or_default();
    for built in &record.dependencies {
        let Some(commit) = &built.commit else { continue };
        match users.iter().position(|users| users.name().eq_ignore_ascii_case(&built.name)) {
            Some(index) => overrides.with[index] = users[index].clone().pinned(commit).to_string(),
            None if built.origin.ends_with(commit) => {}
            None => _ = overrides.pins.insert(built.name.clone(), commit.clone()),
        }
    }
}

/// The part of a tree that `failure` is in, within what the user had `asked` for.
fn narrowed_to(
    failure: &Failure,
    record: &StageRecord,
    asked: Option<&Narrowing>,
) -> Option<Narrowing> {
    let tree = failure.tree.as_ref()?;
    let mut narrowing = asked.filter(|asked| asked.tree == *tree).cloned().unwrap_or_default();
    narrowing.tree.clone_from(tree);
    if let Some(test) = &failure.test {
        narrowing.tests = Some(record.regex_for(tree, &[test])?);
    } else if let Some(target) = &failure.target {
        narrowing.targets = vec![target.clone()];
        narrowing.tests = None;
    } else if failure.title.starts_with("test ") || failure.title.starts_with("benchmark ") {
        // It may be any of the tree's test steps, and `--tree` stops after the first.
        return None;
    }
    Some(narrowing)
}
