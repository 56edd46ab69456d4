use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

use anyhow::{Context as _, Result, bail};
use gantry_cmake::{Report, Tree, Workspace};
use gantry_exec::{Cmd, Exec, Runner, Var};
use gantry_gpu::{Arch, Gpu};
use gantry_results::{Counts, TestCase};
use gantry_toolchain::{Tool, Want};
use serde::de::DeserializeOwned;

use crate::error::AtPath;
use crate::journal::Journal;
use crate::{Error, Origin, Pipeline, Request, Site, Store, Traits};

/// What a stage's function works with.
///
/// It derefs to the stage's [`Exec`], so `cx.run(cmd!(..))` runs a command in the checkout: in the
/// stage's container if it has one, and nowhere in a dry run. A step that fails makes the stage red
/// even if the function ignores the error.
pub struct Context {
    pub(crate) workspace: Workspace,
    /// Runs as root in the container, where that is possible.
    pub(crate) root: Option<Arc<dyn Runner>>,
    /// A dry run has none.
    pub(crate) journal: Option<Arc<Journal>>,
    pipeline: String,
    site: Site,
    origin: Origin,
    store: Store,
    is_untrusted: bool,
}

impl Context {
    /// A context on `exec`, with what the pipeline, the stage, the site and the user say, in that order.
    pub(crate) fn new(exec: &Exec, request: &Request, pipeline: &Pipeline, stage: &Traits) -> Self {
        let (source, site) = (request.source_of(pipeline), request.stage_site(pipeline, stage));
        let withhold = |(name, var): (&String, &Var)| match var {
            Var::Secret if request.untrusted => (name.clone(), Var::Unset),
            _ => (name.clone(), var.clone()),
        };
        let mut exec = (exec.in_dir(&source))
            .with_vars(pipeline.env.iter().chain(&stage.env).map(withhold))
            .with_env(&site.env);
        // A stranger's objects never go into a cache that trusted runs read.
        if request.untrusted || !exec.vars().contains_key("CCACHE_DIR") {
            exec = exec.with_env([("CCACHE_DIR", request.ccache_dir())]);
        }
        let mut workspace =
            Workspace::new(exec, source, request.store().stage(&pipeline.name, &stage.name));
        workspace.overrides = request.overrides.clone();
        workspace.overrides.clean |= request.untrusted;
        workspace.site_env = site.env;
        workspace.site_env.remove("CCACHE_DIR");
        workspace.ccache_across_checkouts = request.site.ccache_across_checkouts;
        workspace.finder = request.finder();
        workspace.launchers = site.launchers.unwrap_or_else(|| request.site.launchers.clone());
        let is_for_stage =
            |arch: &Arch| stage.gpus.is_some_and(|(vendor, _)| vendor == arch.vendor());
        workspace.gpu_arch = request.gpu_arch.clone().filter(is_for_stage);
        let (site, origin) = (request.site.clone(), request.origin.clone());
        Self {
            workspace,
            root: None,
            journal: None,
            pipeline: pipeline.name.clone(),
            site,
            origin,
            store: request.store(),
            is_untrusted: request.untrusted,
        }
    }

    /// Starts describing a CMake build tree of the checkout. Call the first one `main`.
    pub fn cmake(&self, tree: &str) -> Tree {
        self.workspace.tree(tree)
    }

    /// The checkout.
    pub fn source(&self) -> &Path {
        &self.workspace.source
    }

    /// The stage's own folder, which is kept from run to run.
    pub fn folder(&self) -> &Path {
        &self.workspace.folder
    }

    /// The folder of this run's record and logs, for files that belong with them. It is on the host.
    pub fn out(&self) -> PathBuf {
        self.journal.as_ref().map_or_else(|| self.folder().join("out"), |it| it.out().to_owned())
    }

    /// Gantry's folder, of which the stage's is a part.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Whether the checkout is a stranger's. If so, publish nothing.
    pub fn is_untrusted(&self) -> bool {
        self.is_untrusted
    }

    /// The GPUs that the stage has leased.
    pub fn gpus(&self) -> &[Gpu] {
        &self.workspace.gpus
    }

    /// The architecture to build for: `--gpu-arch`, or else the leased GPU's.
    /// Gantry adds no flag for it; map it to the project's own option.
    pub fn gpu_arch(&self) -> Option<&Arch> {
        self.workspace.gpu_arch.as_ref()
    }

    /// The build's number, branch, commit and requester.
    pub fn origin(&self) -> &Origin {
        &self.origin
    }

    /// The site file.
    pub fn site(&self) -> &Site {
        &self.site
    }

    /// The site file's table `[pipelines.NAME]` for this pipeline, or the default if it has none.
    pub fn settings<T: DeserializeOwned + Default>(&self) -> Result<T, Error> {
        self.site.table(&["pipelines", &self.pipeline])
    }

    /// How many compile jobs the run may have at once, for a build that is not CMake's.
    pub fn jobs(&self) -> usize {
        self.workspace.cores.total()
    }

    /// Finds a compiler or a build tool where the stage's commands run, or provisions it.
    pub fn tool(&self, want: impl Into<Want>) -> Result<Tool, gantry_toolchain::Error> {
        let tool = self.workspace.finder.find(self, &want.into())?;
        self.journal.iter().for_each(|journal| journal.report("", Report::Tool(&tool)));
        Ok(tool)
    }

    /// Runs a command as root in the stage's container. On the host and under Apptainer it is skipped.
    pub fn prepare_container(&self, cmd: Cmd) -> Result<(), gantry_exec::Error> {
        match &self.root {
            Some(root) => self.with_runner(Arc::clone(root)).run(cmd.title("prepare container")),
            None => {
                self.note(format!(
                    "skipped, since only a Docker or Podman container is prepared: {cmd}"
                ));
                Ok(())
            }
        }
    }

    /// Whether to run the tests of `what`. Under `--build-only` it lists them as not run instead.
    pub fn should_test(&self, what: &str) -> bool {
        let build_only = self.workspace.overrides.build_only;
        if let Some(journal) = self.journal.as_ref().filter(|_| build_only) {
            journal.report(what, Report::NotRun("tests"));
        }
        !build_only
    }

    /// Runs tests that are not CTest's. `command` gets a fresh path at which they must write a
    /// JUnit or GoogleTest report, so an old report can never be counted.
    pub fn run_tests(&self, command: impl FnOnce(&Path) -> Cmd) -> Result<()> {
        let report = self.folder().join("report.xml");
        let command = command(&report);
        let title = command.get_title().into_owned();
        if !self.should_test(&title) {
            return Ok(());
        }
        let Some(journal) = &self.journal else { return Ok(self.run(command)?) };
        let run = || {
            if report.exists() {
                fs::remove_file(&report).at(&report)?;
            }
            let (exit, mut counts) = (self.status(command)?, Counts::default());
            let record = |case: TestCase| {
                counts.add(case.status);
                journal.test(&case);
            };
            gantry_results::read_file(&report, record)
                .with_context(|| format!("it {exit} and left no good report"))?;
            match counts {
                Counts { failed: 1.., .. } => Ok(counts),
                Counts { passed: 0, .. } => bail!("no test ran and passed"),
                _ if !exit.success() => bail!("it {exit} although no test failed"),
                _ => Ok(counts),
            }
        };
        let counts = run().inspect_err(|error| journal.error(&title, error))?;
        if counts.failed > 0 {
            Err(gantry_cmake::Error::TestsFailed(counts).into())
        } else {
            Ok(())
        }
    }

    /// Ends the stage as one that chose not to run: `return cx.skip("not a release branch");`.
    ///
    /// The stage is recorded as not run, with the reason, and the run is at best `partial`. Later
    /// stages still run, except those that use this one's output.
    pub fn skip<T>(&self, reason: impl Into<String>) -> Result<T> {
        Err(Skipped(reason.into()).into())
    }

    /// Records a test that the function has judged itself. A failed one makes the stage red.
    pub fn record(&self, case: &TestCase) {
        self.journal.iter().for_each(|journal| journal.test(case));
    }
}

/// What [`Context::skip`] returns, with its reason.
#[derive(Debug, thiserror::Error)]
#[error("it skips itself: {0}")]
pub(crate) struct Skipped(pub(crate) String);

impl Deref for Context {
    type Target = Exec;

    fn deref(&self) -> &Exec {
        &self.workspace.exec
    }
}

impl fmt::Debug for Context {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Context").field("workspace", &self.workspace).finish_non_exhaustive()
    }
}
