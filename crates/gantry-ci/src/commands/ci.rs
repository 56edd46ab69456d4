use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use clap::{Args, ValueEnum, value_parser};
use gantry_cmake::Narrowing;
use gantry_exec::Cmd;
use gantry_pipeline::plan::Plan;
use gantry_pipeline::{Request, Selection};

use crate::options::Placement;
use crate::view::{Screen, Tone, View, summary};
use crate::{Invocation, hosted, report, signals};

const EXAMPLES: &str = "\
Examples:
  ci --provision                               what can run here, installing CMake if need be
  ci STAGE --source ../project                 one stage on another checkout
  ci STAGE --incremental                       the edit loop: keep the build trees
  ci STAGE --build-only --gpu-arch gfx90a      compile with no GPU
  ci STAGE --target solver_test --tests '^cg'  one target and its tests
  ci PIPELINE --on slurm                       each stage as a job";

#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Ci {
    /// A pipeline, a stage, or pipeline/stage [default: the first pipeline, with --available]
    names: Vec<String>,
    /// Run what this machine can, and list the rest with reasons
    #[arg(long)]
    available: bool,
    /// Hand each stage to a batch system
    #[arg(long, value_name = "SYSTEM")]
    on: Option<System>,
    /// Also run the stages that wait for a schedule
    #[arg(long)]
    scheduled: bool,
    /// The checkout is a stranger's: no secrets or hooks, and trees and a ccache of its own
    #[arg(long)]
    untrusted: bool,
    /// The limit on each stage, such as 90s, 30m or 2h
    #[arg(long, value_parser = humantime::parse_duration, value_name = "TIME")]
    timeout: Option<Duration>,
    /// Cancel the other stages when one fails
    #[arg(long)]
    fail_fast: bool,
    /// Show what would run, and start nothing
    #[arg(long)]
    dry_run: bool,
    /// Print the record, or the plan, as JSON
    #[arg(long)]
    json: bool,
    /// Show all output, in a terminal too
    #[arg(short, long)]
    verbose: bool,
    /// Where run.json, junit.xml, report.html and the logs go
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Set by `--on slurm` for its jobs
    #[arg(long, hide = true, requires = "out")]
    job_of: Option<PathBuf>,
    #[command(flatten)]
    placement: Placement,
    #[command(flatten)]
    work: Work,
}

#[derive(ValueEnum, Clone, Copy)]
enum System {
    Slurm,
}

#[derive(Args)]
#[command(next_help_heading = "What is built and tested")]
struct Work {
    /// Build only this target; without --tests, implies --build-only
    #[arg(long = "target", value_name = "TARGET")]
    targets: Vec<String>,
    /// Run only the tests that match
    #[arg(long, value_name = "REGEX", conflicts_with = "build_only")]
    tests: Option<String>,
    /// Stop after this build tree, which --target and --tests narrow [default: main]
    #[arg(long, value_name = "NAME")]
    tree: Option<String>,
    /// Set a CMake variable in every tree, over the stage's value
    #[arg(short = 'D', value_name = "NAME=VALUE", value_parser = definition)]
    defines: Vec<(String, String)>,
    /// Keep the build trees between runs; the verdict is then at best `partial`
    #[arg(long)]
    incremental: bool,
    /// Rebuild images, and start every tree empty even in an incremental or narrowed run
    #[arg(long)]
    clean: bool,
    /// Compile jobs for all stages together [default: what cores and memory allow]
    #[arg(short, long, value_name = "N", value_parser = value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Run only what failed in the last run
    #[arg(long, conflicts_with_all = ["targets", "tests", "tree"])]
    rerun_failed: bool,
    /// Try a failed test this many more times; one that then passes is shown as flaky
    #[arg(long, value_name = "N", default_value_t = 0)]
    retries: u32,
    /// GoogleTest's shuffle seed
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..100_000))]
    seed: Option<u32>,
}

fn definition(text: &str) -> Result<(String, String), &'static str> {
    let parts = text.split_once('=').filter(|(name, _)| !name.is_empty());
    parts.map(|(name, value)| (name.to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}

impl Work {
    fn apply(self, request: &mut Request) {
        request.jobs = self.jobs.map(usize::from);
        let overrides = &mut request.overrides;
        overrides.build_only |= !self.targets.is_empty() && self.tests.is_none();
        if self.tree.is_some() || self.tests.is_some() || !self.targets.is_empty() {
            let narrowing = overrides.narrowing.insert(Narrowing::default());
            narrowing.tree = self.tree.unwrap_or_else(|| "main".to_owned());
            (narrowing.targets, narrowing.tests) = (self.targets, self.tests);
        }
        overrides.incremental = self.incremental;
        overrides.defines = self.defines.into_iter().collect();
        (overrides.clean, overrides.retries, overrides.seed) =
            (self.clean, self.retries, self.seed);
    }
}

impl Ci {
    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let mut request = self.placement.request(call)?;
        request.available = self.available || self.names.is_empty();
        request.on_slurm = self.on.is_some();
        (request.scheduled, request.untrusted) = (self.scheduled, self.untrusted);
        (request.timeout, request.fail_fast) = (self.timeout, self.fail_fast);
        request.out = self.out.map(std::path::absolute).transpose()?;
        if let Some(link) = call.link_to_source().filter(|_| self.untrusted) {
            bail!("{} is a link, so it cannot lead to an untrusted checkout", link.display());
        }
        let rerun_failed = self.work.rerun_failed;
        self.work.apply(&mut request);

        let selection = select(call, &self.names, rerun_failed, &mut request)?;
        let source = request.source_of(selection.pipeline());
        let screen = Screen::for_people(self.json);
        if self.job_of.is_some() {
            request.job_of = self.job_of;
            signals::watch(&request, |_| {})?;
            return Ok(selection.run(&request, |_, _| {})?.exit_code);
        }
        if request.source.is_none() && source != request.root {
            let source = source.strip_prefix(&request.root).unwrap_or(&source).display();
            screen.line(&format!("building {source}, since no --source was given"));
        }
        if self.dry_run {
            let plan = selection.plan(&request);
            if self.json {
                Screen::stdout().json(&plan)?
            } else {
                print_plan(screen, &plan)
            }
            return Ok(0);
        }

        request.origin = hosted::origin(&source);
        let view = View::new(screen, self.verbose, selection.stages().count());
        let (observer, announcer) = (view.clone(), view.clone());
        signals::watch(&request, move |text| announcer.notice(text))?;
        let run = selection.run(&request, move |stage, update| observer.update(stage, update));
        view.close();
        let run = run?;
        for error in [report::write(&run), hosted::conclude(screen, &run)]
            .into_iter()
            .filter_map(Result::err)
        {
            screen.line(&screen.paint(Tone::Doubtful, &format!("warning: {error:#}")));
        }
        summary::print(screen, &run, &call.command_line("report"));
        if self.json {
            Screen::stdout().json(&run)?;
        }
        Ok(run.exit_code)
    }
}

fn select(
    call: &Invocation,
    names: &[String],
    rerun_failed: bool,
    request: &mut Request,
) -> Result<Selection> {
    let named = |names: &[String]| Selection::named(&call.pipelines, names);
    if !rerun_failed {
        let first = call.pipelines.iter().take(1).map(|pipeline| pipeline.name().to_owned());
        return Ok(if names.is_empty() {
            named(&first.collect::<Vec<_>>())?.without_hooks()
        } else {
            named(names)?
        });
    }
    let asked = (!names.is_empty()).then(|| named(names)).transpose()?;
    let last = (request.store())
        .last_run(|run| asked.as_ref().is_none_or(|asked| asked.pipeline().name() == run.pipeline))
        .context("there is no earlier run here to take the failures from")?;
    let mut seeds =
        last.stages.iter().flat_map(|stage| &stage.failures).filter_map(|failure| failure.seed);
    request.overrides.seed =
        request.overrides.seed.or_else(|| seeds.find(|it| *it < 100_000).map(|it| it as u32));
    request.available &= asked.is_some();
    Ok(asked.map_or_else(|| named(std::slice::from_ref(&last.pipeline)), Ok)?.failed_in(&last)?)
}

fn print_plan(screen: Screen, plan: &Plan) {
    let field = |name: &str, value: &str| {
        if !value.is_empty() {
            screen.line(&format!(
                "  {} {}",
                screen.paint(Tone::Faint, name),
                screen.paint(Tone::Plain, value)
            ));
        }
    };
    let shell_line = |argv: &[String]| Cmd::new(&argv[0]).args(&argv[1..]).to_string();
    let pairs = |map: &std::collections::BTreeMap<String, String>| {
        map.iter()
            .map(|(name, value)| format!("{name}={}", gantry_exec::quote(value)))
            .collect::<Vec<_>>()
            .join(" ")
    };
    for stage in &plan.stages {
        screen.line(&screen.paint(Tone::Strong, &format!("{}/{}", plan.pipeline, stage.name)));
        field("after:", &stage.needs.join(", "));
        field("label:", &stage.label);
        if let Some(container) = &stage.container {
            let dockerfile = container.dockerfile.as_ref().map(|path| path.display().to_string());
            let image = container.image.clone().or(dockerfile).unwrap_or_default();
            field("image:", format!("{image} {}", pairs(&container.build_args)).trim_end());
        }
        field("env:  ", &stage.commands.first().map(|first| pairs(&first.env)).unwrap_or_default());
        for command in &stage.commands {
            field("$", &shell_line(&command.argv));
        }
        field("the plan ends here:", stage.ends_because.as_deref().unwrap_or_default());
    }
}
