//! Turns what a Jenkinsfile says into what Gantry's stages are to do.
//!
//! `grouping` and `workspaces` form the stages, and `body` translates the steps of each. Only a
//! shape that is recognised in full becomes typed. Anything else stays shell, or is a gap.

pub(crate) mod actions;
mod arguments;
mod body;
mod commands;
mod erasing;
mod files;
mod grouping;
mod known;
mod places;
mod relocation;
mod script;
mod trees;
mod workspaces;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::actions::{Action, Body, Variables};
use self::grouping::{Group, Grouping, as_step, collects_files};
pub(crate) use self::trees::bare_name;
use crate::groovy::Origin;
use crate::model::{self, Agent, Condition, Env, Post, Step, StepKind, Variable, all_steps};
use crate::names::{Taken, slug};
use crate::report::Remarks;

/// Why a script or a stage cannot be typed.
#[derive(Debug, Clone, Copy)]
struct Obstacle(&'static str);

type Outcome<T> = Result<T, Obstacle>;

/// The pipeline that is to be written.
#[derive(Debug)]
pub(crate) struct Plan {
    /// The Jenkinsfile's own settings. Its stages and hooks have been taken out.
    pub(crate) settings: model::Pipeline,
    pub(crate) env: Variables,
    pub(crate) secrets: BTreeSet<String>,
    /// In the order of their waves.
    pub(crate) stages: Vec<Stage>,
    /// Each with the name of the method that adds it.
    pub(crate) hooks: Vec<(&'static str, Body)>,
}

#[derive(Debug, Default)]
pub(crate) struct Stage {
    pub(crate) name: String,
    /// The names of the Jenkins stages that it stands for.
    pub(crate) titles: Vec<String>,
    /// Where the first of them starts.
    pub(crate) line: usize,
    pub(crate) wave: usize,
    pub(crate) agent: Rc<Agent>,
    /// The variables and secrets that the pipeline does not give it.
    pub(crate) env: Variables,
    pub(crate) secrets: BTreeSet<String>,
    pub(crate) conditions: Vec<Condition>,
    /// Its limit in seconds.
    pub(crate) timeout: Option<u64>,
    pub(crate) is_advisory: bool,
    /// The earlier stage whose files in the checkout it may use.
    pub(crate) follows: Option<usize>,
    /// Whether it must keep other stages' commands out of the checkout while it runs.
    pub(crate) holds_checkout: bool,
    pub(crate) body: Body,
}

pub(crate) fn plan(mut pipeline: model::Pipeline, name: &str, notes: &mut Remarks) -> Plan {
    let env = known_early(&pipeline.env);
    let alone = |group: &Group| stage_of(group, &env).body;
    let mut grouping = Grouping::of(std::mem::take(&mut pipeline.stages), notes);
    let mut post = std::mem::take(&mut pipeline.post);
    let has_tree = |group: &Group| {
        Rc::ptr_eq(&group.stage.agent, &pipeline.agent) && !alone(group).trees.is_empty()
    };
    let post_has_script = |post: &Post| post.blocks().into_iter().any(|block| has_script(block));
    let shell_needs_stage = post_has_script(&post)
        && (pipeline.agent.image.is_some() || grouping.groups.iter().any(has_tree));
    if shell_needs_stage || post.blocks().into_iter().any(|block| collects_files(block)) {
        grouping.join_under(0, &pipeline.agent, &mut post);
    }
    grouping.join_dependent(alone);
    let facts = workspaces::Facts {
        top: pipeline.agent.workspace,
        are_emptied: pipeline.empties_workspace,
        has_hook_script: post_has_script(&post),
    };
    workspaces::separate(&mut grouping, &facts, alone);

    let waves = grouping.waves();
    let mut stages: Vec<_> = grouping
        .groups
        .iter()
        .zip(waves)
        .map(|(group, wave)| Stage { wave: wave + 1, ..stage_of(group, &env) })
        .collect();
    if let Some(origin) = pipeline.warning_gate {
        check_warning_gate(origin, &mut stages, &mut pipeline.gaps);
    }
    if !pipeline.gaps.is_empty() || stages.is_empty() {
        let body = body::translate(&pipeline.gaps, &env, false, true);
        let titles = vec!["(outside the stages)".to_owned()];
        stages.push(Stage { name: "to-do".to_owned(), titles, body, ..Stage::default() });
    }
    stages.sort_by_key(|stage| stage.wave);
    workspaces::protect_sources(&mut stages);

    let mut secrets = secrets_in(&pipeline.env);
    secrets.extend(post.all_steps().into_iter().flat_map(|step| secrets_in(&step.env)));
    // On the command line, the pipeline's name would hide a stage's.
    let mut names = Taken::of([name]);
    for stage in &mut stages {
        stage.name = names.unique(&stage.name, "-");
        stage.is_advisory &= !stage.body.has_gap();
        stage.secrets.retain(|name| !secrets.contains(name));
    }
    workspaces::share_checkout(&mut stages);
    for stage in &stages {
        if stage.body.has_own_copy {
            notes.add(stage.line, "the stage's scripts run in a fresh copy of what git tracks");
        } else if stage.holds_checkout {
            let note = "stages take turns in the checkout, and see what the others' commands left";
            notes.add(stage.line, note);
        }
    }
    let hooks = hooks(post, &env, shell_needs_stage);
    Plan { settings: pipeline, env, secrets, stages, hooks }
}

fn has_script(steps: &[Step]) -> bool {
    all_steps(steps).iter().any(|step| matches!(step.kind, StepKind::Shell(_)))
}

fn stage_of(group: &Group, pipeline_env: &Variables) -> Stage {
    let mut stage = group.stage.clone();
    let mut timeout = stage.limits.iter().map(|limit| limit.seconds).min();
    if let [Step { kind: StepKind::Timeout(seconds, inner), .. }] = &stage.steps[..] {
        timeout = Some(timeout.map_or(*seconds, |limit| limit.min(*seconds)));
        stage.steps = inner.clone();
    }
    let mut env = known_early(&stage.env);
    env.retain(|name, value| pipeline_env.get(name) != Some(value));
    let mut whole_env = pipeline_env.clone();
    whole_env.extend(env.clone());
    let steps = [as_step(stage, &group.stage)];
    let stage = &group.stage;
    let title = match &group.titles[..] {
        [first, _, _, .., last] => format!("{first} to {last}"),
        titles => titles.join(" "),
    };
    let mut body =
        body::translate(&steps, &whole_env, stage.agent.image.is_some(), group.keeps_shell);
    body.has_own_copy = group.is_apart && body.trees.is_empty();
    Stage {
        name: slug(&format!("{} {title}", stage.prefix.join(" ")), "stage"),
        titles: group.titles.clone(),
        line: stage.origin.line,
        agent: Rc::clone(&stage.agent),
        env,
        secrets: all_steps(&steps).into_iter().flat_map(|step| secrets_in(&step.env)).collect(),
        conditions: stage.conditions.clone(),
        timeout: timeout.or(body.total_limit()),
        is_advisory: stage.is_advisory,
        body,
        ..Stage::default()
    }
}

/// The variables that a stage can be given before it starts.
fn known_early(env: &Env) -> Variables {
    let mut known = Variables::new();
    for (name, variable) in env {
        if let Variable::Set(value) = variable
            && value.is_known_early()
        {
            known.insert(name.clone(), value.clone());
        }
    }
    known
}

fn secrets_in(env: &Env) -> BTreeSet<String> {
    env.iter()
        .filter(|(_, variable)| **variable == Variable::Secret)
        .map(|(name, _)| name.clone())
        .collect()
}

/// Only a tree's first build can deny warnings, so any other would slip past the gate.
fn check_warning_gate(origin: Origin, stages: &mut [Stage], gaps: &mut Vec<Step>) {
    let why = "the quality gate cannot see the warnings of a build that stays shell";
    let mut is_placed = false;
    for stage in stages {
        let body = &mut stage.body;
        // Under Jenkins the gate was outside the block whose failure was caught.
        stage.is_advisory &= body.trees.is_empty();
        if body.builds_in_shell() || body.seems_to_compile() {
            body.actions.push(Action::Gap(origin, why.to_owned()));
            is_placed = true;
        } else if body.builds_a_tree_again() {
            let why =
                "the quality gate sees only the first build of a tree; name all targets there";
            body.actions.push(Action::Gap(origin, why.to_owned()));
        } else if body.has_commands() {
            let note = "if a command of this stage compiles, the quality gate misses its warnings";
            body.notes.add(stage.line, note);
        }
        is_placed |= !body.trees.is_empty();
    }
    if !is_placed {
        gaps.push(Step {
            origin,
            dir: String::new(),
            env: Rc::default(),
            kind: StepKind::Gap(why.to_owned()),
        });
    }
}

/// Hooks run on the host, where they have neither a stage's container nor its trees.
fn hooks(mut post: Post, env: &Variables, shell_needs_stage: bool) -> Vec<(&'static str, Body)> {
    for step in post.blocks_mut().into_iter().flatten() {
        let steps = std::slice::from_ref(&*step);
        if collects_files(steps) || (has_script(steps) && shell_needs_stage) {
            step.kind = StepKind::Gap(
                "a hook cannot reach the stages' files; move this into a stage".to_owned(),
            );
        }
    }
    let Post { always, success, failure, cleanup } = post;
    let blocks = [
        ("always", always),
        ("success", [success, cleanup.clone()].concat()),
        ("failure", [failure, cleanup].concat()),
    ];
    blocks
        .into_iter()
        .map(|(method, steps)| (method, body::translate(&steps, env, false, true)))
        .collect()
}
