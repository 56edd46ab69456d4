//! `doctor`, which checks the site, and says which stages can run and what the others lack.

use std::collections::BTreeSet;
use std::env::consts::{ARCH, OS};

use anyhow::Result;
use clap::arg;
use gantry_pipeline::checkup::{self, Check, Health};
use gantry_pipeline::record::submodules;
use gantry_pipeline::{Machine, Pipeline, Request, Selection, Stage};
use gantry_toolchain::Mpi;
use serde::Serialize;
use serde_json::json;

use super::doctor_project::Inspector;
use crate::Invocation;
use crate::arguments::CommandLine;
use crate::request_flags::RequestFlags;
use crate::view::{Screen, Tone};

pub(crate) struct Doctor {
    names: Vec<String>,
    on: Option<String>,
    json: bool,
    flags: RequestFlags,
}

#[derive(Serialize)]
struct Diagnosis {
    pipeline: String,
    name: String,
    runs_here: bool,
    reasons: Vec<String>,
}

/// All that `doctor` has found.
struct Findings {
    machine: Machine,
    checks: Vec<Check>,
    stages: Vec<Diagnosis>,
    empty_submodules: BTreeSet<String>,
}

impl Doctor {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let names = arg!(names: [NAMES]... "Pipelines or stages [default: all]");
        let on = arg!(
            --on <SYSTEM>
            "Ask this batch system whether it would take each stage: slurm or flux"
        );
        let json = arg!(--json "Print JSON, with no secrets in it");
        Self {
            names: line.list(names),
            on: line.optional(on),
            json: line.switch(json),
            flags: RequestFlags::of_where(line),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let mut request = self.flags.request(call)?;
        if let Some(name) = &self.on {
            request.on = Some(call.scheduler(name, &request.site)?);
        }
        request.fit_to_allocation();
        let selections = self.selections(call)?;
        let findings = examine(&request, &selections);
        if self.json {
            print_json(&findings, &request, call)?;
        } else {
            print(Screen::stdout(), &findings, &request);
            call.print_left_out(Screen::stdout());
        }
        for selection in &selections {
            super::decide::explain(Screen::for_people(self.json), selection, &request)?;
        }
        let is_broken = findings.checks.iter().any(|check| check.health == Health::Broken);
        Ok(if is_broken || !findings.machine.inventory.problems.is_empty() { 3 } else { 0 })
    }

    fn selections(&self, call: &Invocation) -> Result<Vec<Selection>, gantry_pipeline::Error> {
        if self.names.is_empty() {
            return call.pipelines.iter().map(Selection::whole).collect();
        }
        self.names.iter().map(|name| Selection::named(&call.pipelines, &[name])).collect()
    }
}

fn examine(request: &Request, selections: &[Selection]) -> Findings {
    let machine = Machine::detect(request);
    let checks = checkup::site(request, &machine);
    let mut stages = Vec::new();
    let mut inspector = Inspector::default();
    let mut empty_submodules = BTreeSet::new();
    for selection in selections {
        let pipeline = selection.pipeline();
        let plan = selection.plan(request);
        empty_submodules.extend(submodules::empty(&plan.source).into_iter().map(|it| it.name));
        let on_cluster = selection.obstacles_on_cluster(request);
        for stage in selection.stages() {
            let name = stage.traits().name.clone();
            let planned = plan.stages.iter().find(|planned| planned.name == name);
            let reasons = match &on_cluster {
                Ok(Some(obstacles)) => obstacles.get(&name).cloned().unwrap_or_default(),
                Err(error) => vec![error.to_string()],
                Ok(None) => {
                    let mut reasons = lacks_of_machine(&machine, request, pipeline, stage);
                    // A stage that waits for others may get from them what is missing now.
                    if let Some(planned) = planned
                        && reasons.is_empty()
                        && planned.needs.is_empty()
                    {
                        reasons = inspector.lacks(request, planned);
                    }
                    reasons
                }
            };
            let pipeline = pipeline.name().to_owned();
            stages.push(Diagnosis { pipeline, name, runs_here: reasons.is_empty(), reasons });
        }
    }
    Findings { machine, checks, stages, empty_submodules }
}

fn lacks_of_machine(
    machine: &Machine,
    request: &Request,
    pipeline: &Pipeline,
    stage: &Stage,
) -> Vec<String> {
    let obstacles = machine.obstacles(request, pipeline, stage);
    if obstacles.is_empty() { machine.missing_tools(request, pipeline, stage) } else { obstacles }
}

fn mpis() -> Vec<Mpi> {
    Mpi::all(&gantry_exec::Exec::host()).unwrap_or_default()
}

fn print_json(findings: &Findings, request: &Request, call: &Invocation) -> Result<()> {
    let machine = &findings.machine;
    let engine = match &machine.engine {
        Ok(engine) => json!({ "kind": engine.kind(), "version": engine.version() }),
        Err(_) => json!(null),
    };
    let mut report = json!({
        "gantry": env!("CARGO_PKG_VERSION"),
        "os": OS,
        "processor": ARCH,
        "site_file": request.site.path().map(|path| path.to_string_lossy()),
        "allocation": request.describe_allocation(),
        "on": request.on.as_ref().map(|scheduler| scheduler.name()),
        "checks": findings.checks,
        "host": machine.name,
        "labels": machine.labels(),
        "engine": engine,
        "mpi": mpis(),
        "gpus": machine.inventory.gpus,
        "problems": machine.inventory.problems,
        "stages": findings.stages,
        "empty_submodules": findings.empty_submodules,
        "left_out": call.left_out,
    });
    checkup::hide_secrets(&mut report, &call.pipelines);
    Screen::stdout().json(&report)
}

fn print(screen: Screen, findings: &Findings, request: &Request) {
    let machine = &findings.machine;
    super::gpus::print(screen, &machine.inventory);
    let engine = match &machine.engine {
        Ok(engine) => format!("engine: {} {}", engine.kind(), engine.version()),
        Err(why) => why.clone(),
    };
    screen.print(Tone::Plain, &engine);
    for mpi in mpis() {
        screen.print(Tone::Plain, &format!("MPI: {mpi}"));
    }
    screen.print(Tone::Plain, &format!("labels: {}", Vec::from_iter(machine.labels()).join(" ")));
    if let Some(allocation) = request.describe_allocation() {
        screen.print(Tone::Plain, &allocation);
    }
    let empty = Vec::from_iter(findings.empty_submodules.iter().cloned());
    if !empty.is_empty() {
        screen.print(Tone::Doubtful, &format!("empty submodules: {}", empty.join(" ")));
        screen.print(Tone::Plain, &format!("    if the build uses them, {}", submodules::CURE));
    }
    screen.line("");
    for Check { subject, health, detail, .. } in &findings.checks {
        let (tone, mark) = match health {
            Health::Good => (Tone::Good, '✓'),
            Health::Doubtful => (Tone::Doubtful, '?'),
            Health::Broken => (Tone::Bad, '✗'),
        };
        screen.print(tone, &format!("{mark} {subject}: {detail}"));
    }
    screen.line("");
    let (yes, no) = match &request.on {
        Some(on) => (format!("can go to {}", on.name()), format!("cannot go to {}", on.name())),
        None => ("runs here".to_owned(), "cannot run here".to_owned()),
    };
    for stage in &findings.stages {
        let name = format!("{}/{}", stage.pipeline, stage.name);
        if stage.runs_here {
            screen.print(Tone::Good, &format!("✓ {name} {yes}"));
        } else {
            screen.print(Tone::Doubtful, &format!("✗ {name} {no}"));
        }
        for reason in &stage.reasons {
            screen.print(Tone::Plain, &format!("    {reason}"));
        }
    }
}
