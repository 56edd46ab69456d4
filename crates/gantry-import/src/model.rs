//! What a Jenkinsfile says, with Groovy's variables worked out and its nesting flattened.
//!
//! `declarative` makes these values, and `translate` reads them. Shell is still text here.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::groovy::Origin;
use crate::value::Value;

#[derive(Debug, Default)]
pub(crate) struct Pipeline {
    pub(crate) env: Rc<Env>,
    pub(crate) agent: Rc<Agent>,
    /// The limit on a run, in seconds.
    pub(crate) timeout: Option<u64>,
    /// The variant of Gantry's `Concurrency`.
    pub(crate) concurrency: Option<&'static str>,
    pub(crate) schedules: Vec<String>,
    /// The phrases of comments that start it.
    pub(crate) phrases: Vec<String>,
    pub(crate) stages: Vec<Node>,
    pub(crate) post: Post,
    /// The `recordIssues` that allows no warning. Wherever it stands, it reads the whole build's log.
    pub(crate) warning_gate: Option<Origin>,
    /// Whether a step empties a workspace, so that a build may count on a clean one.
    pub(crate) empties_workspace: bool,
    /// What is not understood, and belongs to no stage.
    pub(crate) gaps: Vec<Step>,
}

#[derive(Debug)]
pub(crate) enum Node {
    Stage(Box<Stage>),
    Sequence(Vec<Node>),
    Parallel(Vec<Node>),
    /// A stage that holds other stages, and has a `post` of its own.
    WithPost(Box<Node>, Box<Stage>),
}

/// A stage with steps, and all that it inherits.
#[derive(Debug, Clone)]
pub(crate) struct Stage {
    pub(crate) origin: Origin,
    /// Its name in the Jenkinsfile.
    pub(crate) title: String,
    /// What tells it from its namesakes: the values of its matrix cell, and the sequences around it.
    pub(crate) prefix: Vec<String>,
    pub(crate) agent: Rc<Agent>,
    pub(crate) env: Rc<Env>,
    /// All of these must hold.
    pub(crate) conditions: Vec<Condition>,
    pub(crate) limits: Vec<Limit>,
    pub(crate) is_advisory: bool,
    pub(crate) steps: Vec<Step>,
    pub(crate) post: Post,
}

/// A `timeout`. Its origin tells two equal ones apart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Limit {
    pub(crate) origin: Origin,
    pub(crate) seconds: u64,
}

/// Where stages run. Those that inherit one agent share this value, and so their container.
#[derive(Debug, Default)]
pub(crate) struct Agent {
    /// Stages with the same number see each other's files.
    pub(crate) workspace: usize,
    pub(crate) label: Option<String>,
    pub(crate) image: Option<Image>,
    /// The variant of Gantry's `Vendor`, and a count.
    pub(crate) gpus: Option<(&'static str, usize)>,
    pub(crate) run_args: Vec<Value>,
    /// Folders of the machine, each as `HOST:INSIDE`.
    pub(crate) volumes: Vec<String>,
    /// The machine's folder for ccache.
    pub(crate) ccache: Option<String>,
    pub(crate) env: Vec<(String, Value)>,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Image {
    Named(Value),
    Dockerfile {
        path: String,
        /// Set only if it is not the Dockerfile's own folder.
        context: Option<String>,
        args: Vec<(String, Value)>,
        target: Option<String>,
    },
}

pub(crate) type Env = BTreeMap<String, Variable>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Variable {
    Set(Value),
    Secret,
    /// One that is given an empty value, by which Jenkins removes it.
    Unset,
    /// One that Jenkins sets by itself, such as `STAGE_NAME`. Only a script that names it gets it.
    Implied(String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Condition {
    Fixed(bool),
    Branch(String),
    Tag(String),
    Changed(String),
    Scheduled,
    ByHand,
    PullRequest,
    Equal(Value, Value),
    Not(Box<Condition>),
    Any(Vec<Condition>),
    All(Vec<Condition>),
}

/// The blocks of a `post`, in the order in which they run.
#[derive(Debug, Clone, Default)]
pub(crate) struct Post {
    pub(crate) always: Vec<Step>,
    pub(crate) success: Vec<Step>,
    pub(crate) failure: Vec<Step>,
    pub(crate) cleanup: Vec<Step>,
}

/// A step, with the folder and the variables that `dir` and `withEnv` give it.
#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) origin: Origin,
    pub(crate) dir: String,
    pub(crate) env: Rc<Env>,
    pub(crate) kind: StepKind,
}

#[derive(Debug, Clone)]
pub(crate) enum StepKind {
    Shell(String),
    Check(Check),
    /// Puts the workspace back as it was checked out.
    FreshCheckout,
    Echo(Value),
    Fail(Value),
    /// Test reports to read, by their patterns.
    Reports {
        patterns: Vec<String>,
        is_ctest: bool,
        may_be_missing: bool,
    },
    Artifacts {
        patterns: Vec<String>,
        may_be_missing: bool,
    },
    Retry(u32, Vec<Step>),
    Timeout(u64, Vec<Step>),
    /// One of several Jenkins stages that have become one.
    Part {
        conditions: Vec<Condition>,
        steps: Vec<Step>,
        post: Box<Post>,
    },
    /// Something that is not understood, and why.
    Gap(String),
}

/// A variable that Groovy pasted into a script. The stage fails if it has a character of `syntax`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Check {
    pub(crate) name: String,
    pub(crate) value: Value,
    pub(crate) syntax: &'static str,
}

impl Agent {
    /// Whether both ask for the same machine and container.
    pub(crate) fn is_like(&self, other: &Self) -> bool {
        self.label == other.label
            && self.image == other.image
            && self.gpus == other.gpus
            && self.run_args == other.run_args
            && self.volumes == other.volumes
    }
}

impl Post {
    pub(crate) fn blocks(&self) -> [&Vec<Step>; 4] {
        [&self.always, &self.success, &self.failure, &self.cleanup]
    }

    pub(crate) fn blocks_mut(&mut self) -> [&mut Vec<Step>; 4] {
        [&mut self.always, &mut self.success, &mut self.failure, &mut self.cleanup]
    }

    /// Its steps, with those inside them.
    pub(crate) fn all_steps(&self) -> Vec<&Step> {
        self.blocks().into_iter().flat_map(|block| all_steps(block)).collect()
    }
}

/// These steps, with those inside them.
pub(crate) fn all_steps(steps: &[Step]) -> Vec<&Step> {
    let mut all = Vec::new();
    for step in steps {
        all.push(step);
        match &step.kind {
            StepKind::Retry(_, inner) | StepKind::Timeout(_, inner) => all.extend(all_steps(inner)),
            StepKind::Part { steps, post, .. } => {
                all.extend(all_steps(steps));
                all.extend(post.all_steps());
            }
            _ => {}
        }
    }
    all
}

impl Condition {
    /// Whether `Stage::when` can say it, so that it is decided before a machine is taken.
    pub(crate) fn is_declarable(&self) -> bool {
        match self {
            Self::Any(all) | Self::All(all) => all.iter().all(Self::is_declarable),
            Self::Fixed(_) | Self::PullRequest | Self::Equal(..) | Self::Not(_) => false,
            Self::Branch(_) | Self::Tag(_) | Self::Changed(_) | Self::Scheduled | Self::ByHand => {
                true
            }
        }
    }

    /// Whether a stage's function can decide it, with an `if`.
    pub(crate) fn is_testable(&self) -> bool {
        match self {
            Self::Any(all) | Self::All(all) => all.iter().all(Self::is_testable),
            Self::Not(inner) => inner.is_testable(),
            Self::Branch(name) => !name.strip_suffix('*').unwrap_or(name).contains('*'),
            Self::PullRequest | Self::Equal(..) => true,
            Self::Fixed(_) | Self::Tag(_) | Self::Changed(_) | Self::Scheduled | Self::ByHand => {
                false
            }
        }
    }

    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Fixed(holds) => Self::Fixed(!holds),
            Self::Not(inner) => *inner,
            other => Self::Not(Box::new(other)),
        }
    }
}

/// The variables of Jenkins that a script still gets, from the run's origin.
pub(crate) const SUPPLIED_VARIABLES: [&str; 6] =
    ["BRANCH_NAME", "BUILD_ID", "BUILD_NUMBER", "BUILD_URL", "GIT_BRANCH", "GIT_COMMIT"];

/// The variables of Jenkins that nothing sets any more.
pub(crate) const LOST_VARIABLES: [&str; 18] = [
    "BRANCH_IS_PRIMARY",
    "BUILD_DISPLAY_NAME",
    "BUILD_TAG",
    "CHANGE_AUTHOR",
    "CHANGE_BRANCH",
    "CHANGE_ID",
    "CHANGE_TARGET",
    "CHANGE_TITLE",
    "CHANGE_URL",
    "EXECUTOR_NUMBER",
    "GIT_PREVIOUS_COMMIT",
    "GIT_PREVIOUS_SUCCESSFUL_COMMIT",
    "GIT_URL",
    "JENKINS_HOME",
    "JENKINS_URL",
    "JOB_URL",
    "TAG_NAME",
    "WORKSPACE_TMP",
];
