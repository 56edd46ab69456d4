//! `decide`: says which stages their conditions leave out, before a CI host queues any job.

use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::arg;
use gantry_pipeline::record::Run;
use gantry_pipeline::{Cause, Decision, Request, Selection};

use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};
use crate::{Invocation, hosted};

pub(crate) struct Decide {
    pipeline: Option<String>,
    changed_since: Option<String>,
    out: Option<PathBuf>,
    untrusted: bool,
}

impl Decide {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let pipeline = arg!(pipeline: [PIPELINE] "A pipeline [default: the first]");
        let changed_since = arg!(
            --"changed-since" <REF>
            "Compare with the merge base with REF [default: what the CI host says]"
        );
        let out = arg!(
            --out <DIR>
            "Write the record that `ci --decided` obeys and `report` merges; only committed \
             changes count"
        );
        let untrusted = arg!(--untrusted "The checkout is a stranger's");
        Self {
            pipeline: line.optional(pipeline),
            changed_since: line.optional(changed_since),
            out: line.optional(out),
            untrusted: line.switch(untrusted),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        if let Some(out) = &self.out {
            Run::withdraw(out)?;
        }
        let first = call.pipelines.first().map(|pipeline| pipeline.name());
        let name = self.pipeline.as_deref().or(first).context("this xtask has no pipeline")?;
        let selection = Selection::named(&call.pipelines, &[name])?;
        let pipeline = selection.pipeline();
        ensure!(pipeline.name() == name, "`{name}` is a stage; name `{}`", pipeline.name());

        let mut request = call.request()?;
        let source = request.source_of(pipeline);
        request.untrusted = self.untrusted;
        request.changed_since = self.changed_since;
        request.origin = hosted::origin(&source);
        request.occasion = hosted::occasion(pipeline, &source)?;
        request.occasion.is_for_other_jobs = self.out.is_some();
        // A stage that waits for a schedule may use the output of one that would be left out.
        request.scheduled = request.occasion.cause == Some(Cause::Schedule);
        selection.check(&request)?;
        let decision = selection.decide(&request)?;
        if let Some(out) = &self.out {
            decision.write(pipeline, &request, &std::path::absolute(out)?)?;
        }

        // Standard output has only the names, for a script to read.
        print(Screen::for_people(true), name, &decision);
        Screen::stdout().line(&Vec::from_iter(decision.left_out.into_keys()).join(" "));
        Ok(0)
    }
}

/// Prints what a run of `selection` would leave out now, and any pattern that looks like a mistake.
pub(super) fn explain(screen: Screen, selection: &Selection, request: &Request) -> Result<()> {
    let pipeline = selection.pipeline();
    let mut request = request.clone();
    request.occasion = hosted::occasion(pipeline, &request.source_of(pipeline))?;
    print(screen, pipeline.name(), &selection.decide(&request)?);
    Ok(())
}

fn print(screen: Screen, pipeline: &str, decision: &Decision) {
    for notice in decision.notices() {
        screen.print(Tone::Doubtful, &notice);
    }
    for (stage, reason) in &decision.left_out {
        screen.print(Tone::Faint, &format!("{pipeline}/{stage} is skipped: {reason}"));
    }
}
