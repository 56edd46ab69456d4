//! A pipeline: waves of stages, the variables that they share, and the hooks that follow them.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gantry_exec::Var;

use super::stage::variable;
use super::{Context, Stage, Traits};
use crate::record::Run;

/// What a run does when another of the same pipeline and branch is under way in the same folder.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[non_exhaustive]
pub enum Concurrency {
    /// It runs alongside. Each stage still waits for its own build trees.
    #[default]
    Parallel,
    /// It waits.
    Queue,
    /// It cancels the other.
    CancelPrevious,
}

/// What starts a pipeline on a hosted CI.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Trigger {
    /// A push.
    Push,
    /// A pull request.
    PullRequest,
    /// A schedule, as five cron fields in UTC.
    Schedule(String),
    /// A collaborator's comment on a pull request that contains this phrase.
    Comment(String),
}

type HookFunction = Arc<dyn Fn(&Context, &Run) -> anyhow::Result<()> + Send + Sync>;

/// A function that runs after the stages.
#[derive(Clone)]
pub(crate) struct Hook {
    pub(crate) when: When,
    function: HookFunction,
}

impl Hook {
    /// The hook as a stage that is given `run`. Its name, such as `always@1`, is no real stage's.
    pub(crate) fn as_stage(&self, number: usize, run: Run) -> Stage {
        let kind = match self.when {
            When::Always => "always",
            When::Success => "success",
            When::Failure => "failure",
        };
        let function = Arc::clone(&self.function);
        let mut stage = Stage::new(format!("{kind}@{number}"), move |cx| function(cx, &run));
        stage.traits.is_hook = true;
        stage.no_tests()
    }
}

/// When a hook runs. They run in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum When {
    Always,
    Success,
    Failure,
}

/// Waves of stages. A wave's stages run in parallel, once the wave before has passed.
///
/// A stage can wait for single stages instead, with [`Stage::after`].
///
/// ```
/// use gantry_exec::cmd;
/// use gantry_pipeline::{Pipeline, Stage};
///
/// let format = Stage::new("format", |cx| Ok(cx.run(cmd!("pre-commit", "run"))?)).no_tests();
/// let gcc = Stage::new("gcc", |cx| Ok(cx.cmake("main").configure()?.build()?.test()?));
/// let pipeline = Pipeline::new("solver").wave([format]).wave([gcc]);
/// pipeline.check()?;
/// # Ok::<(), gantry_pipeline::Error>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Pipeline {
    pub(crate) name: String,
    pub(crate) waves: Vec<Vec<Stage>>,
    pub(crate) env: BTreeMap<String, Var>,
    pub(crate) source: Option<PathBuf>,
    pub(crate) hooks: Vec<Hook>,
    primary_branch: Option<String>,
    timeout: Option<Duration>,
    concurrency: Concurrency,
    triggers: Vec<Trigger>,
}

impl Pipeline {
    /// A pipeline with no stages yet. A name has letters, digits and `-_.+`.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// Adds stages that run in parallel, after all those added so far.
    pub fn wave<T: Send + 'static>(mut self, stages: impl IntoIterator<Item = Stage<T>>) -> Self {
        self.waves.push(stages.into_iter().map(Stage::untyped).collect());
        self
    }

    /// Sets variables for every stage and hook.
    pub fn env(
        mut self,
        env: impl IntoIterator<Item = (impl Into<String>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.env.extend(env.into_iter().map(variable));
        self
    }

    /// Passes on a variable of this process to every stage and hook, and hides its value everywhere.
    pub fn secret(mut self, name: &str) -> Self {
        self.env.insert(name.to_owned(), Var::Secret);
        self
    }

    /// The checkout to use when `--source` names none, from the repository's top.
    pub fn default_source(mut self, dir: impl Into<PathBuf>) -> Self {
        self.source = Some(dir.into());
        self
    }

    /// The branch that benchmarks and changed lines are compared with, if it is not `main` or `master`.
    pub fn primary_branch(mut self, name: &str) -> Self {
        self.primary_branch = Some(name.to_owned());
        self
    }

    /// The names that the primary branch may have.
    pub(crate) fn primary_branches(&self) -> Vec<String> {
        match &self.primary_branch {
            Some(name) => vec![name.clone()],
            None => vec!["main".to_owned(), "master".to_owned()],
        }
    }

    /// How long a whole run may take, once it is out of the queue.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// What to do about an earlier run of the same branch.
    pub fn concurrency(mut self, concurrency: Concurrency) -> Self {
        self.concurrency = concurrency;
        self
    }

    /// Adds what starts it on a hosted CI. With none, pushes and pull requests do.
    pub fn triggers(mut self, triggers: impl IntoIterator<Item = Trigger>) -> Self {
        self.triggers.extend(triggers);
        self
    }

    /// Runs on the host after a run of the whole pipeline, however that ended.
    pub fn always(
        self,
        hook: impl Fn(&Context, &Run) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hook(When::Always, Arc::new(hook))
    }

    /// Runs after the `always` hooks if the verdict is `passed` or `partial`.
    pub fn success(
        self,
        hook: impl Fn(&Context, &Run) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hook(When::Success, Arc::new(hook))
    }

    /// Runs last if a stage or an earlier hook failed or timed out. A cancel is no failure.
    pub fn failure(
        self,
        hook: impl Fn(&Context, &Run) -> anyhow::Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.hook(When::Failure, Arc::new(hook))
    }

    fn hook(mut self, when: When, function: HookFunction) -> Self {
        self.hooks.push(Hook { when, function });
        self.hooks.sort_by_key(|hook| hook.when);
        self
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its stages, wave by wave.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.waves.iter().flatten()
    }

    /// The names of the secrets that the pipeline or `stage` asks for.
    pub fn secrets<'a>(&'a self, stage: &'a Stage) -> BTreeSet<&'a str> {
        secrets_among(&self.env).chain(secrets_among(&stage.traits.env)).collect()
    }

    /// Whether it has hooks.
    pub fn has_hooks(&self) -> bool {
        !self.hooks.is_empty()
    }

    /// The first stage whose output a hook may read and no other job can have, if there is one.
    /// The hooks must then run in the same process as the stages.
    #[doc(hidden)]
    pub fn stage_that_keeps_hooks(&self) -> Option<&Stage> {
        self.stages().find(|stage| stage.traits.has_output && stage.portable.is_none())
    }

    /// The names of the secrets that its hooks get.
    #[doc(hidden)]
    pub fn secrets_of_hooks(&self) -> BTreeSet<&str> {
        secrets_among(&self.env).collect()
    }

    /// For each of its stages in order, whether `stage` starts only after that one has ended.
    pub(crate) fn predecessors(&self, stage: &Traits) -> Vec<bool> {
        let mut awaited = BTreeSet::new();
        let mut awaits_earlier_waves = false;
        let mut backwards = Vec::new();
        // A stage names only those before it, so going backwards finds what they await in turn.
        for wave in self.waves.iter().rev() {
            let awaits_this_wave = awaits_earlier_waves;
            for other in wave.iter().rev().map(Stage::traits) {
                let is_awaited = awaits_this_wave || awaited.contains(&other.name);
                backwards.push(is_awaited);
                if is_awaited || other.name == stage.name {
                    awaits_earlier_waves |= other.after.is_none();
                    awaited.extend(other.after.iter().flatten().chain(&other.inputs));
                }
            }
        }
        backwards.reverse();
        backwards
    }

    /// The limit on a whole run.
    pub fn get_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    /// What it does about an earlier run.
    pub fn get_concurrency(&self) -> Concurrency {
        self.concurrency
    }

    /// What starts it on a hosted CI.
    pub fn get_triggers(&self) -> &[Trigger] {
        const USUAL: &[Trigger] = &[Trigger::Push, Trigger::PullRequest];
        if self.triggers.is_empty() { USUAL } else { &self.triggers }
    }

    /// The names of the secrets that the pipeline or any of its stages asks for.
    pub(crate) fn all_secrets(&self) -> BTreeSet<&str> {
        self.stages().flat_map(|stage| self.secrets(stage)).collect()
    }
}

fn secrets_among(env: &BTreeMap<String, Var>) -> impl Iterator<Item = &str> {
    env.iter().filter(|(_, var)| **var == Var::Secret).map(|(name, _)| name.as_str())
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Pipeline");
        fields.field("name", &self.name).field("waves", &self.waves).finish_non_exhaustive()
    }
}
