//! `ci`, which runs stages and shows what happened.
//!
//! The flags that change how a stage runs are in `gantry_pipeline::flags`. Those declared here choose
//! the stages, hand them to a batch system, or say how the run is shown and where its record goes.

use std::path::PathBuf;

use anyhow::{Context as _, Result, bail};
use clap::arg;
use gantry_pipeline::flags::Group;
use gantry_pipeline::record::Run;
use gantry_pipeline::{Request, Selection};

use crate::arguments::CommandLine;
use crate::cdash::Dashboard;
use crate::request_flags::{RequestFlags, heading};
use crate::view::{Screen, Tone, View, plan, summary};
use crate::{Invocation, hosted, report, signals};

pub(super) const EXAMPLES: &str = "\
Examples:
  ci --provision                               what can run here, installing CMake if need be
  ci STAGE --source ../project                 one stage on another checkout
  ci STAGE --incremental                       the edit loop: keep the build trees
  ci STAGE --build-only --gpu-arch gfx90a      compile with no GPU
  ci STAGE --target solver_test --tests '^cg'  one target and its tests
  ci PIPELINE --on slurm                       each stage as a job";

pub(crate) struct Ci {
    names: Vec<String>,
    on: Option<String>,
    dry_run: bool,
    json: bool,
    verbose: bool,
    out: Option<PathBuf>,
    cdash: bool,
    job_of: Option<PathBuf>,
    flags: RequestFlags,
    rerun_failed: bool,
}

impl Ci {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let names = arg!(
            names: [NAMES]...
            "A pipeline, a stage, or pipeline/stage [default: the first pipeline, with \
             --available]"
        );
        let on = arg!(--on <SYSTEM> "Hand each stage to a batch system: slurm or flux");
        let dry_run = arg!(--"dry-run" "Show what would run, and start nothing");
        let json = arg!(--json "Print the record, or the plan, as JSON");
        let verbose = arg!(-v --verbose "Show all output, in a terminal too");
        let out = arg!(--out <DIR> "Where run.json, junit.xml, report.html and the logs go");
        let cdash = arg!(--cdash "Submit each stage as a build to the site file's CDash");
        let job_of = arg!(--"job-of" <JOB_OF> "Set by `--on` for its jobs");
        let rerun_failed = arg!(--"rerun-failed" "Run only what failed in the last run");
        Self {
            names: line.list(names),
            on: line.optional(on),
            dry_run: line.switch(dry_run),
            json: line.switch(json),
            verbose: line.switch(verbose),
            out: line.optional(out),
            cdash: line.switch(cdash),
            job_of: line.optional(job_of.hide(true).requires("out")),
            flags: RequestFlags::all(line),
            rerun_failed: line.switch(
                rerun_failed
                    .conflicts_with_all(["target", "tests", "tree"])
                    .help_heading(heading(Group::What)),
            ),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        call.refuse_left_out(&self.names)?;
        let mut request = self.request(call)?;
        let selection = if self.rerun_failed {
            self.select_failed(call, &mut request)?
        } else {
            self.select(call)?
        };
        if request.job_of.is_some() {
            // The run that submitted this job does the showing.
            signals::watch(&request, |_| {})?;
            return Ok(selection.run(&request, |_, _| {})?.exit_code);
        }

        let dashboard = if self.cdash { Some(Dashboard::of(&request)?) } else { None };
        let screen = Screen::for_people(self.json);
        let source = request.source_of(selection.pipeline());
        if request.source.is_none() && source != request.root {
            let source = source.strip_prefix(&request.root).unwrap_or(&source).display();
            screen.line(&format!("building {source}, since no --source was given"));
        }
        if selection.stages().count() == selection.pipeline().stages().count() {
            call.print_left_out(screen);
        }
        request.occasion = hosted::occasion(selection.pipeline(), &source)?;
        if self.dry_run {
            selection.check(&request)?;
            let planned = selection.plan(&request);
            if self.json {
                Screen::stdout().json(&planned)?;
            } else {
                plan::print(screen, &planned);
            }
            return Ok(0);
        }

        request.origin = hosted::origin(&source);
        let mut run = self.run_in_view(call, &selection, &request, screen)?;
        if let Some(dashboard) = dashboard {
            dashboard.submit(&mut run, screen);
        }
        // The verdict stands even if a report cannot be written.
        for outcome in [report::write(&run), hosted::conclude(screen, &run)] {
            if let Err(error) = outcome {
                screen.print(Tone::Doubtful, &format!("warning: {error:#}"));
            }
        }
        summary::print(screen, &run, &call.command_line("report"));
        summary::advise_on_cdash(screen, &run, &call.command_line("report"));
        if self.json {
            Screen::stdout().json(&run)?;
        }
        Ok(run.exit_code)
    }

    fn request(&self, call: &Invocation) -> Result<Request> {
        let mut request = self.flags.request(call)?;
        request.available |= self.names.is_empty();
        if let Some(name) = &self.on {
            request.on = Some(call.scheduler(name, &request.site)?);
        }
        request.job_of.clone_from(&self.job_of);
        if let Some(out) = &self.out {
            request.out = Some(std::path::absolute(out)?);
        }
        if request.untrusted
            && let Some(link) = call.link_to_source()
        {
            bail!("{} is a link, so it cannot lead to an untrusted checkout", link.display());
        }
        Ok(request)
    }

    fn select(&self, call: &Invocation) -> Result<Selection> {
        if !self.names.is_empty() {
            return Ok(Selection::named(&call.pipelines, &self.names)?);
        }
        let first = Vec::from_iter(call.pipelines.first().map(|pipeline| pipeline.name()));
        Ok(Selection::named(&call.pipelines, &first)?.without_hooks())
    }

    /// Selects what failed in the last run, and gives `request` that run's seed.
    fn select_failed(&self, call: &Invocation, request: &mut Request) -> Result<Selection> {
        const NO_RUN: &str = "there is no earlier run here to take the failures from";
        let (selection, last) = if self.names.is_empty() {
            let last = request.store().last_run(|_| true).context(NO_RUN)?;
            // A stage that failed here must not be left out now.
            request.available = false;
            (Selection::named(&call.pipelines, &[&last.pipeline])?, last)
        } else {
            let selection = Selection::named(&call.pipelines, &self.names)?;
            let is_same_pipeline = |run: &Run| run.pipeline == selection.pipeline().name();
            let last = request.store().last_run(is_same_pipeline).context(NO_RUN)?;
            (selection, last)
        };
        if request.overrides.seed.is_none() {
            request.overrides.seed = shuffle_seed(&last);
        }
        Ok(selection.failed_in(&last)?)
    }

    fn run_in_view(
        &self,
        call: &Invocation,
        selection: &Selection,
        request: &Request,
        screen: Screen,
    ) -> Result<Run> {
        let view = View::new(screen, self.verbose, selection.stages().count());
        signals::watch(request, {
            let view = view.clone();
            move |text| view.notice(text)
        })?;
        let outcome = selection.run(request, {
            let view = view.clone();
            let observers = call.observers.clone();
            move |stage, update| {
                view.update(stage, update);
                observers.tell(stage, update);
            }
        });
        view.close();
        Ok(outcome?)
    }
}

/// The first seed among the failures of `run` that GoogleTest would take.
fn shuffle_seed(run: &Run) -> Option<u32> {
    let failures = run.stages.iter().flat_map(|stage| &stage.failures);
    let mut seeds = failures.filter_map(|failure| u32::try_from(failure.seed?).ok());
    seeds.find(|seed| *seed < 100_000)
}
