//! Keeps apart the scripts of stages that each had a workspace of their own under Jenkins.
//!
//! In one checkout, a script could build on what another stage left there, and pass when it should
//! fail. So the stages of such a workspace are joined, and run in a fresh copy of the checkout.
//! Trees are built from the checkout itself, so a stage with a tree takes turns there instead.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use super::Stage;
use super::actions::{Action, Body};
use super::grouping::{Group, Grouping};
use crate::model::{Step, StepKind};

/// One of Jenkins' workspaces, and the groups that use its files.
struct Workspace {
    number: usize,
    label: Option<String>,
    groups: Range<usize>,
    waves: Range<usize>,
    has_commands: bool,
    has_trees: bool,
}

/// What the pipeline as a whole says about its workspaces.
pub(super) struct Facts {
    /// The number of the workspace of the pipeline's own agent.
    pub(super) top: usize,
    pub(super) are_emptied: bool,
    /// Whether a hook has a script, which looks for the top workspace's files in the checkout.
    pub(super) has_hook_script: bool,
}

/// Joins the groups of each workspace that must be kept apart, and marks them.
pub(super) fn separate(grouping: &mut Grouping<'_>, facts: &Facts, alone: impl Fn(&Group) -> Body) {
    let all = with_files(grouping, alone);
    // From the last, since joining groups moves those after them.
    for own in all.iter().rev().filter(|own| own.has_commands) {
        let others = Vec::from_iter(all.iter().filter(|other| other.number != own.number));
        let scripted = Vec::from_iter(others.iter().filter(|other| other.has_commands));
        let is_top = own.number == facts.top;
        let has_rival = !is_top && scripted.iter().any(|other| other.runs_beside(own));
        // Jenkins hands the same folder to stages that follow each other on one machine.
        let is_handed_on = scripted.iter().any(|it| it.label == own.label && !it.runs_beside(own));
        let wants_copy = if is_top {
            // A script could change the sources that the others' trees are built from.
            let is_among_trees = others.iter().any(|other| other.has_trees);
            (facts.are_emptied || is_among_trees) && !facts.has_hook_script
        } else {
            facts.are_emptied || !others.is_empty()
        };
        let needs_copy = wants_copy && !is_handed_on && !own.has_trees;
        if !has_rival && !needs_copy {
            continue;
        }
        let is_interleaved = others.iter().any(|other| overlap(&other.groups, &own.groups));
        if own.groups.len() == 1 {
            grouping.groups[own.groups.start].is_apart = true;
        } else if !is_interleaved && grouping.can_join(own.groups.clone()) {
            grouping.join(own.groups.clone());
            grouping.groups[own.groups.start].is_apart = true;
        } else if has_rival {
            refuse(grouping, own.number);
        }
    }
}

/// The workspaces with a tree, or a command outside any, in the order of their last groups.
fn with_files(grouping: &Grouping<'_>, alone: impl Fn(&Group) -> Body) -> Vec<Workspace> {
    let mut by_number = BTreeMap::new();
    for (index, (group, wave)) in grouping.groups.iter().zip(grouping.waves()).enumerate() {
        let body = alone(group);
        if !body.uses_files() {
            continue;
        }
        let agent = &group.stage.agent;
        let workspace = by_number.entry(agent.workspace).or_insert(Workspace {
            number: agent.workspace,
            label: agent.label.clone(),
            groups: index..index,
            waves: wave..wave,
            has_commands: false,
            has_trees: false,
        });
        workspace.groups.end = index + 1;
        workspace.waves = workspace.waves.start.min(wave)..workspace.waves.end.max(wave + 1);
        workspace.has_commands |= body.traces.uses_checkout;
        workspace.has_trees |= !body.trees.is_empty();
    }
    let mut all =
        Vec::from_iter(by_number.into_values().filter(|it| it.has_commands || it.has_trees));
    all.sort_by_key(|workspace| workspace.groups.end);
    all
}

impl Workspace {
    fn runs_beside(&self, other: &Self) -> bool {
        overlap(&self.waves, &other.waves)
    }
}

fn overlap(first: &Range<usize>, second: &Range<usize>) -> bool {
    first.start < second.end && second.start < first.end
}

fn refuse(grouping: &mut Grouping<'_>, workspace: usize) {
    let why = "this stage cannot be joined to the others of its workspace, \
               and would see the files of the stages beside it";
    for Group { stage, .. } in &mut grouping.groups {
        if stage.agent.workspace == workspace {
            let kind = StepKind::Gap(why.to_owned());
            let env = Rc::clone(&stage.env);
            stage.steps.insert(0, Step { origin: stage.origin, dir: String::new(), env, kind });
        }
    }
}

/// Keeps stages that shared a workspace on one machine, and has those that did not take turns.
pub(super) fn share_checkout(stages: &mut [Stage]) {
    for index in 0..stages.len() {
        let own = &stages[index];
        let shares_workspace = |other: &Stage| other.agent.workspace == own.agent.workspace;
        let is_rival = |other: &Stage| {
            other.wave == own.wave && !shares_workspace(other) && other.body.runs_in_checkout()
        };
        let holds_checkout = own.body.runs_in_checkout() && stages.iter().any(is_rival);
        // To use a stage's output would also override its condition.
        let leaves_files = |other: &Stage| {
            other.wave < own.wave
                && shares_workspace(other)
                && other.body.runs_in_checkout()
                && other.conditions.is_empty()
                && !other.is_advisory
        };
        let follows =
            if own.body.uses_files() { stages.iter().rposition(leaves_files) } else { None };
        stages[index].follows = follows;
        stages[index].holds_checkout = holds_checkout;
    }
}

/// Marks the commands that got no copy, and so can change what another workspace's trees are built from.
pub(super) fn protect_sources(stages: &mut [Stage]) {
    let with_trees = stages.iter().filter(|stage| !stage.body.trees.is_empty());
    let workspaces = Vec::from_iter(with_trees.map(|stage| stage.agent.workspace));
    for stage in stages {
        let body = &mut stage.body;
        if body.has_own_copy || workspaces.iter().all(|it| *it == stage.agent.workspace) {
            continue;
        }
        if let Some(origin) = body.traces.source_change {
            let why = "this would change the checkout, from which other agents' stages now build";
            body.actions.insert(0, Action::Gap(origin, why.to_owned()));
        } else if body.traces.uses_checkout {
            let note = "the stage's commands run in the checkout, from which other stages build";
            body.notes.add(stage.line, note);
        }
    }
}
