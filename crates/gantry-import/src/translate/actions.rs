//! What a stage's function is to do. `translate` makes these values, and `rust` writes them.

use std::collections::{BTreeMap, BTreeSet};

use crate::groovy::Origin;
use crate::model::{Check, Condition};
use crate::report::Remarks;
use crate::value::Value;

pub(super) const BUILD_TOOLS: [&str; 7] =
    ["cmake", "cmake3", "ctest", "ctest3", "make", "gmake", "ninja"];
const COMPILERS: [&str; 11] = [
    "c++",
    "clang",
    "clang++",
    "clang-tidy",
    "g++",
    "gcc",
    "gfortran",
    "hipcc",
    "mpicc",
    "mpicxx",
    "nvcc",
];

pub(crate) type Variables = BTreeMap<String, Value>;

/// The function of a stage or a hook, and what it needs of the stage.
#[derive(Debug, Default)]
pub(crate) struct Body {
    pub(crate) actions: Vec<Action>,
    pub(crate) trees: Vec<Tree>,
    pub(crate) set_up: Vec<SetUp>,
    pub(crate) artifacts: Vec<String>,
    pub(crate) checks: BTreeSet<Check>,
    pub(crate) traces: Traces,
    pub(crate) notes: Remarks,
    /// Why each script that builds is kept whole.
    pub(crate) reasons: Remarks,
    /// Whether its commands run in a fresh copy of the checkout.
    pub(crate) has_own_copy: bool,
}

/// What is known of the commands that stay shell, other than those that only print.
#[derive(Debug, Default)]
pub(crate) struct Traces {
    /// Every name of a file or a program in them, and of the folders that they run in.
    pub(crate) names: BTreeSet<String>,
    /// Whether one of them runs in the checkout, and not in a tree.
    pub(crate) uses_checkout: bool,
    /// The first of them that is known to change tracked files, as `git checkout` does.
    pub(crate) source_change: Option<Origin>,
    /// The lines of those of them that remove files.
    pub(crate) removals: Vec<usize>,
}

/// A number stands for one of the body's trees.
#[derive(Debug)]
pub(crate) enum Action {
    Configure(usize),
    /// The first build of a tree. No targets means the default one.
    Build(usize, Vec<String>),
    Install(usize),
    Test(usize, Vec<TestSetting>),
    /// Copies a folder of the checkout to a place in the stage's folder.
    Copy {
        from: String,
        to: String,
    },
    Run(Command),
    RunAsRoot(Command),
    Retry(u32, Vec<Command>),
    Note(Value),
    Fail(Value),
    /// Actions that must end within these seconds.
    Timed(u64, Vec<Action>),
    RecordReports {
        patterns: Vec<String>,
        may_be_missing: bool,
    },
    ExpectFiles(Vec<String>),
    If(Condition, Vec<Action>),
    WithPost(Blocks),
    Gap(Origin, String),
}

/// A stage's steps, and the blocks of its `post`.
#[derive(Debug)]
pub(crate) struct Blocks {
    pub(crate) steps: Vec<Action>,
    pub(crate) always: Vec<Action>,
    pub(crate) success: Vec<Action>,
    pub(crate) failure: Vec<Action>,
    pub(crate) cleanup: Vec<Action>,
}

impl Blocks {
    /// Each with its name, in the order in which they run.
    pub(crate) fn in_order(&self) -> [(&'static str, &[Action]); 5] {
        [
            ("steps", &self.steps),
            ("always", &self.always),
            ("success", &self.success),
            ("failure", &self.failure),
            ("cleanup", &self.cleanup),
        ]
    }
}

#[derive(Debug)]
pub(crate) struct Command {
    pub(crate) program: Program,
    /// Where it runs, unless that is the top of the checkout.
    pub(crate) dir: Option<Value>,
    pub(crate) env: Variables,
    /// Its limit in seconds.
    pub(crate) timeout: Option<u64>,
}

#[derive(Debug)]
pub(crate) enum Program {
    Words(Vec<Value>),
    /// A script for this shell, or with none for Jenkins' `sh -xe`.
    Script {
        shell: Vec<String>,
        text: String,
    },
    /// One more target of a tree that is built already.
    Target(usize, String),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum TestSetting {
    Include(Value),
    Exclude(Value),
    /// A number of tests at once, or with none as many as there are cores.
    Parallel(Option<u32>),
    Timeout(u64),
    Args(Vec<String>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum SetUp {
    Source(String, Vec<String>),
    Modules(Vec<String>),
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Tree {
    pub(crate) name: String,
    /// Its build folder under Jenkins.
    pub(crate) dir: String,
    /// The folder of its project, unless that is the top of the checkout.
    pub(crate) source: Option<Value>,
    /// Where its sources are cloned from, if it is a dependency. `source` then starts at the clone.
    pub(crate) repository: Option<Repository>,
    /// Its install prefix under Jenkins. With none it installed into the system.
    pub(crate) prefix: Option<String>,
    pub(crate) defines: Vec<(String, Value)>,
    pub(crate) initial_caches: Vec<Value>,
    pub(crate) is_ninja: bool,
    pub(crate) env: Variables,
    /// The installed trees and dependencies that it uses.
    pub(crate) against: Vec<usize>,
    pub(crate) progress: Progress,
}

/// What has been done to a tree so far.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Progress {
    pub(crate) is_built: bool,
    /// Whether the default target is built, and nothing that could outdate it has run since.
    pub(crate) is_up_to_date: bool,
    pub(crate) has_other_targets: bool,
    pub(crate) is_installed: bool,
    pub(crate) is_tested: bool,
    /// Whether CTest was told to write a JUnit report.
    pub(crate) writes_junit: bool,
    pub(crate) is_removed: bool,
    /// Whether its Rust variable lies in a block that has ended.
    pub(crate) is_out_of_scope: bool,
    /// Its variables as the script gave them.
    pub(crate) env: Variables,
}

#[derive(Debug, Clone)]
pub(crate) struct Repository {
    pub(crate) url: String,
    pub(crate) reference: String,
    /// The clone's folder under Jenkins.
    pub(crate) dir: String,
}

impl Body {
    pub(crate) fn has_commands(&self) -> bool {
        !self.traces.names.is_empty()
    }

    pub(crate) fn reads_reports(&self) -> bool {
        self.all_actions().iter().any(|action| matches!(action, Action::RecordReports { .. }))
    }

    pub(crate) fn uses_files(&self) -> bool {
        self.has_commands()
            || !self.trees.is_empty()
            || !self.artifacts.is_empty()
            || self.reads_reports()
    }

    pub(crate) fn runs_in_checkout(&self) -> bool {
        self.traces.uses_checkout && !self.has_own_copy
    }

    pub(crate) fn builds_in_shell(&self) -> bool {
        BUILD_TOOLS.iter().any(|tool| self.traces.names.contains(*tool))
    }

    /// Whether its commands name a compiler, or a script such as `build-cuda.sh`.
    pub(crate) fn seems_to_compile(&self) -> bool {
        self.traces.names.iter().any(|name| {
            let is_script = name.ends_with(".sh") || name.ends_with(".py");
            let unversioned = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
            COMPILERS.contains(&unversioned)
                || (is_script && (name.contains("build") || name.contains("compile")))
        })
    }

    pub(crate) fn builds_a_tree_again(&self) -> bool {
        let is_target = |command: &Command| matches!(command.program, Program::Target(..));
        self.all_actions().iter().any(|action| match action {
            Action::Run(command) => is_target(command),
            Action::Retry(_, commands) => commands.iter().any(is_target),
            _ => false,
        })
    }

    /// The sum of the limits on its actions in seconds, if none of them is without one.
    pub(crate) fn total_limit(&self) -> Option<u64> {
        let mut total = 0;
        for action in &self.actions {
            match action {
                Action::Timed(seconds, _) => total += seconds,
                Action::Note(_) => {}
                _ => return None,
            }
        }
        (total > 0).then_some(total)
    }

    pub(crate) fn has_gap(&self) -> bool {
        self.all_actions().iter().any(|action| matches!(action, Action::Gap(..)))
    }

    /// Its actions, with those inside them.
    pub(crate) fn all_actions(&self) -> Vec<&Action> {
        let mut all = Vec::new();
        let mut waiting = Vec::from_iter(&self.actions);
        while let Some(action) = waiting.pop() {
            match action {
                Action::Timed(_, inner) | Action::If(_, inner) => waiting.extend(inner),
                Action::WithPost(blocks) => {
                    waiting.extend(blocks.in_order().into_iter().flat_map(|(_, block)| block))
                }
                _ => {}
            }
            all.push(action);
        }
        all
    }
}

/// Whether these actions are sure to run a test if they succeed.
pub(crate) fn always_test(actions: &[Action]) -> bool {
    actions.iter().any(|action| match action {
        Action::Test(..) | Action::RecordReports { may_be_missing: false, .. } => true,
        Action::Timed(_, inner) => always_test(inner),
        Action::WithPost(Blocks { steps, always, success, .. }) => {
            always_test(steps) || always_test(always) || always_test(success)
        }
        _ => false,
    })
}
