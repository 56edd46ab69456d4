//! `logs`: prints a stage's log from the last run that has one, and can follow it as it grows.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::arg;
use gantry_pipeline::Selection;
use gantry_pipeline::record::{Run, Verdict};

use crate::Invocation;
use crate::arguments::CommandLine;

pub(crate) struct Logs {
    stage: String,
    follow: bool,
}

impl Logs {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let stage = arg!(stage: <STAGE> "A stage, or pipeline/stage");
        let follow = arg!(-f --follow "Keep printing until the run ends");
        Self { stage: line.text(stage), follow: line.switch(follow) }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let selection = Selection::named(&call.pipelines, &[&self.stage])?;
        let pipeline = selection.pipeline().name();
        let name = self.stage.rsplit('/').next().unwrap_or_default();
        let store = call.request()?.store();
        let is_live = |run: &Run| run.verdict == Verdict::Unfinished && store.is_running(&run.id);
        let has_log = |run: &Run| match log_path(run, pipeline, name) {
            // A live run may not have started the stage yet.
            Some(path) => path.exists() || (self.follow && is_live(run)),
            None => false,
        };
        let missing =
            || format!("no run in {} has a log of the stage `{name}`", store.folder().display());
        let run = store.last_run(has_log).with_context(missing)?;
        let path = log_path(&run, pipeline, name).with_context(missing)?;

        match print_log(&path, || self.follow && store.is_running(&run.id)) {
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
                Err(error).context(missing())
            }
            _ => Ok(0),
        }
    }
}

/// Where `run` keeps the log of this stage, if it has the stage.
fn log_path(run: &Run, pipeline: &str, stage: &str) -> Option<PathBuf> {
    if run.pipeline != pipeline {
        return None;
    }
    let record = run.stages.iter().find(|record| record.name == stage)?;
    Some(run.out.join(record.log.as_ref()?))
}

/// Copies the log to standard output, and keeps doing so while `should_follow` is true.
fn print_log(path: &Path, should_follow: impl Fn() -> bool) -> io::Result<()> {
    let mut log = None;
    let mut out = io::stdout();
    loop {
        // Ask before copying, so that the lines written just before the run ends are not lost.
        let is_following = should_follow();
        if log.is_none() {
            log = File::open(path).ok();
        }
        if let Some(log) = &mut log {
            io::copy(log, &mut out)?;
        }
        out.flush()?;
        if !is_following {
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
}
