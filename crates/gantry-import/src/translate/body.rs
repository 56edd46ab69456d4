//! Translates the steps of one stage, as typed as is safe.
//!
//! A first pass finds the folders that become trees. A second knows which `rm` and `mkdir` to drop,
//! and which commands would miss those folders. If it meets one that it cannot keep, a third leaves
//! all the stage's scripts as they are, to run just as they ran in the workspace.

use std::collections::BTreeSet;

use super::actions::{Action, BUILD_TOOLS, Blocks, Body, SetUp, Traces, Variables};
use super::erasing::erases_work;
use super::known::{CCACHE_NOTE, only_tends_ccache};
use super::places::{Places, copy_of};
use super::{Obstacle, Outcome};
use crate::model::{Check, Condition, Post, Step, StepKind, Variable, all_steps};
use crate::names::files_in;
use crate::paths::holds;
use crate::report::Remarks;
use crate::shell::Script;
use crate::value::Piece;

pub(super) enum Mode {
    Survey,
    Typed(Survey),
    Shell,
}

/// The folders of Jenkins' workspace that a typed stage does without.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) struct Survey {
    pub(super) trees: BTreeSet<String>,
    pub(super) clones: BTreeSet<String>,
    pub(super) copies: BTreeSet<String>,
    prefixes: BTreeSet<String>,
    /// The folders of the checkout that trees are built from.
    sources: BTreeSet<String>,
}

pub(super) struct Translator<'a> {
    /// The variables that the stage itself sets.
    pub(super) env: &'a Variables,
    pub(super) is_in_container: bool,
    /// Whether one of the steps reads test reports.
    reads_reports: bool,
    pub(super) mode: Mode,
    pub(super) places: Places,
    /// What the scripts load first. It is `None` until one of them does anything.
    pub(super) set_up: Option<Vec<SetUp>>,
    pub(super) made_folders: BTreeSet<String>,
    /// The folders that the scripts have cloned into, whether or not those became dependencies.
    cloned_folders: BTreeSet<String>,
    pub(super) artifacts: Vec<String>,
    pub(super) checks: BTreeSet<Check>,
    pub(super) traces: Traces,
    pub(super) notes: Remarks,
    reasons: Remarks,
    /// The line of the step that is being translated.
    pub(super) line: usize,
}

/// Translates `steps`. With `keeps_shell` it makes no trees.
pub(super) fn translate(
    steps: &[Step],
    env: &Variables,
    is_in_container: bool,
    keeps_shell: bool,
) -> Body {
    let reads_reports =
        all_steps(steps).iter().any(|it| matches!(it.kind, StepKind::Reports { .. }));
    let first_line = steps.first().map_or(1, |step| step.origin.line);
    let pass = |mode| {
        let mut translator = Translator::new(env, is_in_container, mode);
        translator.reads_reports = reads_reports;
        match translator.steps(steps) {
            Ok(actions) => Ok(translator.finish(actions)),
            Err(obstacle) => Err((translator.line, obstacle)),
        }
    };
    let as_shell =
        || pass(Mode::Shell).unwrap_or_else(|_| unreachable!("only a tree can be an obstacle"));
    if keeps_shell {
        return as_shell();
    }
    let typed = pass(Mode::Survey).and_then(|first| {
        let survey = Survey::of(&first);
        let mut second = pass(Mode::Typed(survey.clone()))?;
        if Survey::of(&second) != survey || !uses_each_clone(&second) {
            return Err((
                first_line,
                Obstacle("not all that it clones and configures can be typed"),
            ));
        }
        if first.trees.is_empty() {
            // With no tree to make, the second pass stumbles earlier, over what prepared one.
            second.reasons = first.reasons;
        }
        if second.builds_in_shell() && second.reasons.is_empty() {
            let why =
                "the build stays shell, since it is no CMake build whose arguments are all known";
            second.reasons.add(first_line, why);
        }
        Ok(second)
    });
    typed.unwrap_or_else(|(line, Obstacle(why))| {
        let mut body = as_shell();
        if body.builds_in_shell() {
            body.notes.add(line, format!("the stage's build stays shell, since {why}"));
        }
        body
    })
}

/// Gantry builds a dependency only for a tree that uses it.
fn uses_each_clone(body: &Body) -> bool {
    let trees = &body.trees;
    let is_used =
        |index| trees.iter().any(|it| it.repository.is_none() && it.against.contains(&index));
    (0..trees.len()).all(|index| trees[index].repository.is_none() || is_used(index))
}

impl Survey {
    fn of(body: &Body) -> Self {
        let mut survey = Self::default();
        for tree in &body.trees {
            survey.trees.insert(tree.dir.clone());
            survey.prefixes.extend(tree.prefix.clone());
            let source = tree.source.clone().unwrap_or_default();
            match (&tree.repository, source.pieces()) {
                (Some(clone), _) => _ = survey.clones.insert(clone.dir.clone()),
                (None, [Piece::Folder, Piece::Text(path)]) => {
                    let copy = path.strip_prefix(&format!("/{}", copy_of("")));
                    survey.copies.extend(copy.map(str::to_owned));
                }
                (None, _) => survey.sources.extend(source.text().map(str::to_owned)),
            }
        }
        survey
    }

    pub(super) fn folders(&self) -> impl Iterator<Item = &String> {
        self.trees.iter().chain(&self.prefixes).chain(&self.clones)
    }

    /// Whether `folder` is a tree, a prefix or a clone, or a folder for those alone.
    pub(super) fn is_only_for_building(&self, folder: &str) -> bool {
        self.folders().any(|it| holds(folder, it))
            && !self.sources.iter().any(|source| holds(folder, source))
    }
}

impl<'a> Translator<'a> {
    fn new(env: &'a Variables, is_in_container: bool, mode: Mode) -> Self {
        Self {
            env,
            is_in_container,
            reads_reports: false,
            mode,
            places: Places::default(),
            set_up: None,
            made_folders: BTreeSet::new(),
            cloned_folders: BTreeSet::new(),
            artifacts: Vec::new(),
            checks: BTreeSet::new(),
            traces: Traces::default(),
            notes: Remarks::default(),
            reasons: Remarks::default(),
            line: 1,
        }
    }

    fn finish(self, actions: Vec<Action>) -> Body {
        let Self { places, set_up, artifacts, checks, traces, notes, reasons, .. } = self;
        Body {
            actions,
            trees: places.trees,
            set_up: set_up.unwrap_or_default(),
            artifacts,
            checks,
            traces,
            notes,
            reasons,
            has_own_copy: false,
        }
    }

    /// The variables of a step that the stage does not set for it.
    pub(super) fn own_variables(&self, step: &Step) -> Variables {
        let mut own = Variables::new();
        for (name, variable) in step.env.iter() {
            if let Variable::Set(value) = variable
                && self.env.get(name) != Some(value)
            {
                own.insert(name.clone(), value.clone());
            }
        }
        own
    }

    fn steps(&mut self, steps: &[Step]) -> Outcome<Vec<Action>> {
        let mut actions = Vec::new();
        for step in steps {
            self.line = step.origin.line;
            match &step.kind {
                StepKind::Shell(text) => actions.extend(self.script(text, step)?),
                StepKind::Check(check) => _ = self.checks.insert(check.clone()),
                StepKind::Echo(message) => actions.push(Action::Note(message.clone())),
                StepKind::Fail(message) => actions.push(Action::Fail(message.clone())),
                StepKind::FreshCheckout if self.traces.uses_checkout => {
                    let why = "what earlier commands have left in the workspace is not removed";
                    actions.push(Action::Gap(step.origin, why.to_owned()));
                }
                StepKind::FreshCheckout => self.places.remove(""),
                StepKind::Gap(why) => actions.push(Action::Gap(step.origin, why.clone())),
                StepKind::Reports { patterns, is_ctest, may_be_missing } => {
                    actions.extend(self.reports(patterns, *is_ctest, *may_be_missing, step)?);
                }
                StepKind::Artifacts { patterns, may_be_missing } => {
                    actions.extend(self.artifacts(patterns, *may_be_missing)?);
                }
                StepKind::Retry(count, inner) => actions.extend(self.retry(*count, inner, step)?),
                StepKind::Timeout(seconds, inner) => actions.extend(self.timeout(*seconds, inner)?),
                StepKind::Part { conditions, steps, post } => {
                    actions.extend(self.part(conditions, steps, post)?)
                }
            }
        }
        Ok(actions)
    }

    fn script(&mut self, text: &str, step: &Step) -> Outcome<Vec<Action>> {
        let gap = |why: &str| Ok(vec![Action::Gap(step.origin, why.to_owned())]);
        let Some(script) = Script::read(text) else { return gap("this script is not for a shell") };
        if erases_work(text, step, &mut self.cloned_folders) {
            return gap("this would delete work in your checkout, where stages now run");
        }
        if script.commands.as_deref().is_some_and(only_tends_ccache) {
            self.notes.add(self.line, CCACHE_NOTE);
            return Ok(Vec::new());
        }
        if let Some(action) = self.as_root(&script, step) {
            return Ok(vec![action]);
        }
        let unset = step.env.iter().filter(|(_, variable)| **variable == Variable::Unset);
        let unset = Vec::from_iter(unset.map(|(name, _)| name.as_str())).join(" ");
        if !unset.is_empty() {
            if files_in(text).any(|name| BUILD_TOOLS.contains(&name)) {
                self.reasons
                    .add(self.line, "the script stays shell, since a tree cannot unset a variable");
            }
            let body = format!("unset {unset}\n{}", script.body);
            return self
                .keep_script(&Script { shell: script.shell, body: &body, commands: None }, step);
        }
        if matches!(self.mode, Mode::Shell) {
            return self.keep_script(&script, step);
        }
        if let Some(actions) = self.tests_judged_by_reports(text, step) {
            return Ok(actions);
        }
        let obstacle = match self.attempt(&script, step, |_| true) {
            Ok(Some(actions)) => return Ok(actions),
            Ok(None) => return self.keep_script(&script, step),
            Err(obstacle) => obstacle,
        };
        if files_in(text).any(|name| BUILD_TOOLS.contains(&name)) {
            self.reasons.add(self.line, format!("the script stays shell, since {}", obstacle.0));
        }
        self.keep_script(&script, step).map_err(|_| obstacle)
    }

    /// Takes a script apart, and forgets its trees and notes unless the actions are wanted.
    fn attempt(
        &mut self,
        script: &Script<'_>,
        step: &Step,
        are_wanted: impl Fn(&[Action]) -> bool,
    ) -> Outcome<Option<Vec<Action>>> {
        let places = self.places.clone();
        let set_up = self.set_up.clone();
        let made_folders = self.made_folders.clone();
        let notes = std::mem::take(&mut self.notes);
        let outcome = self.take_apart(script, step).map(|it| it.filter(|it| are_wanted(it)));
        let new_notes = std::mem::replace(&mut self.notes, notes);
        if matches!(outcome, Ok(Some(_))) {
            self.notes.merge(new_notes);
        } else {
            self.places = places;
            self.set_up = set_up;
            self.made_folders = made_folders;
        }
        outcome
    }

    /// Takes `ctest || true`, by which a stage leaves the verdict to the step that reads its reports.
    fn tests_judged_by_reports(&mut self, text: &str, step: &Step) -> Option<Vec<Action>> {
        if !self.reads_reports {
            return None;
        }
        let rest = text.trim_end().strip_suffix("true")?.trim_end().strip_suffix("||")?;
        let are_typed_tests = |actions: &[Action]| {
            matches!(actions.last(), Some(Action::Test(..)))
                && !actions.iter().any(|action| matches!(action, Action::Run(_)))
        };
        let actions = self.attempt(&Script::read(rest)?, step, are_typed_tests).ok()??;
        self.notes.add(self.line, "`|| true` is dropped: a failed test fails its stage");
        Some(actions)
    }

    fn retry(&mut self, count: u32, steps: &[Step], step: &Step) -> Outcome<Vec<Action>> {
        let actions = self.steps(steps)?;
        if count == 1 || actions.is_empty() {
            return Ok(actions);
        }
        if !actions.iter().all(|action| matches!(action, Action::Run(_) | Action::Note(_))) {
            let note = "only commands are tried again; --retries N repeats the tests that fail";
            self.notes.add(step.origin.line, note);
            return Ok(actions);
        }
        let mut others = Vec::new();
        let mut commands = Vec::new();
        for action in actions {
            match action {
                Action::Run(command) => commands.push(command),
                note => others.push(note),
            }
        }
        others.push(Action::Retry(count, commands));
        Ok(others)
    }

    fn timeout(&mut self, seconds: u64, steps: &[Step]) -> Outcome<Vec<Action>> {
        let line = self.line;
        let mut actions = self.steps(steps)?;
        let mut is_all_commands = true;
        for action in &mut actions {
            match action {
                Action::Run(command) => {
                    command.timeout = Some(command.timeout.map_or(seconds, |it| it.min(seconds)))
                }
                Action::Note(_) => {}
                _ => is_all_commands = false,
            }
        }
        if is_all_commands && actions.len() <= 1 {
            return Ok(actions);
        }
        if !is_all_commands {
            self.notes.add(
                line,
                "a `timeout` around some of a stage's steps fails it only once they have ended",
            );
        }
        Ok(vec![Action::Timed(seconds, actions)])
    }

    fn part(
        &mut self,
        conditions: &[Condition],
        steps: &[Step],
        post: &Post,
    ) -> Outcome<Vec<Action>> {
        let before = self.places.clone();
        let actions = self.with_post(steps, post)?;
        let condition = match conditions {
            _ if actions.is_empty() => return Ok(actions),
            [] => return Ok(actions),
            [only] => only.clone(),
            _ => Condition::All(conditions.to_vec()),
        };
        self.places.end_block(&before);
        Ok(vec![Action::If(condition, actions)])
    }

    fn with_post(&mut self, steps: &[Step], post: &Post) -> Outcome<Vec<Action>> {
        let before = self.places.clone();
        let steps = self.steps(steps)?;
        let in_scope = self.places.clone();
        let mut always = self.block(&post.always, &before)?;
        let mut failure = self.block(&post.failure, &before)?;
        // A missing artifact matters only to a stage that would otherwise pass.
        let expects_files = |action: &mut Action| matches!(action, Action::ExpectFiles(_));
        let mut success = Vec::from_iter(always.extract_if(.., expects_files));
        failure.retain_mut(|action| !expects_files(action));
        let is_plain = always.is_empty() && failure.is_empty();
        let ended = std::mem::replace(&mut self.places, in_scope);
        if is_plain && post.cleanup.is_empty() {
            success.extend(self.steps(&post.success)?);
            return Ok(steps.into_iter().chain(success).collect());
        }
        self.places = ended;
        success.extend(self.block(&post.success, &before)?);
        let cleanup = self.block(&post.cleanup, &before)?;
        if is_plain && cleanup.is_empty() {
            return Ok(steps.into_iter().chain(success).collect());
        }
        Ok(vec![Action::WithPost(Blocks { steps, always, success, failure, cleanup })])
    }

    /// Translates a block that is a closure of its own, and cannot see the trees made since `before`.
    fn block(&mut self, steps: &[Step], before: &Places) -> Outcome<Vec<Action>> {
        self.places.end_block(before);
        let actions = self.steps(steps)?;
        self.places.end_block(before);
        Ok(actions)
    }
}
