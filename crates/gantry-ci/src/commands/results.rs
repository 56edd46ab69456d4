//! `results`: counts the tests in report files, which `gantry_results` parses.

use std::path::PathBuf;

use anyhow::Result;
use clap::arg;
use gantry_results::{Counts, JunitWriter, Status, TestCase};
use serde::Serialize;

use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};

const LISTED_FAILURES: usize = 1000;

pub(crate) struct Results {
    files: Vec<PathBuf>,
    json: bool,
    junit: Option<PathBuf>,
}

#[derive(Default, Serialize)]
struct Summary {
    #[serde(flatten)]
    counts: Counts,
    failures: Vec<FailedTest>,
}

#[derive(Serialize)]
struct FailedTest {
    suite: String,
    name: String,
    message: Option<String>,
}

impl Results {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let files = arg!(files: <FILE>... "Reports, each recognised by its content");
        let json = arg!(--json "Print JSON");
        let junit = arg!(--junit <OUT> "Also write them all as one JUnit file");
        Self { files: line.list(files), json: line.switch(json), junit: line.optional(junit) }
    }

    pub(crate) fn run(self) -> Result<u8> {
        let mut junit = self.junit.as_deref().map(JunitWriter::create).transpose()?;
        let mut summary = Summary::default();
        let mut written = Ok(());
        for file in &self.files {
            gantry_results::read_file(file, |case| {
                if let Some(junit) = &mut junit
                    && written.is_ok()
                {
                    written = junit.add(&case);
                }
                summary.add(case);
            })?;
        }
        written?;
        if let Some(junit) = junit {
            junit.finish()?;
        }

        let screen = Screen::stdout();
        if self.json {
            screen.json(&summary)?;
        } else {
            summary.print(screen);
        }
        let passed = summary.counts.failed == 0 && summary.counts.passed > 0;
        Ok(if passed { 0 } else { 1 })
    }
}

impl Summary {
    fn add(&mut self, case: TestCase) {
        self.counts.add(case.status);
        if case.status == Status::Failed && self.failures.len() < LISTED_FAILURES {
            self.failures.push(FailedTest {
                suite: case.suite,
                name: case.name,
                message: case.message,
            });
        }
    }

    fn print(&self, screen: Screen) {
        for FailedTest { name, message, .. } in &self.failures {
            let message = message.as_deref().unwrap_or("failed");
            screen.print(Tone::Bad, &format!("✗ {name}: {message}"));
        }
        if self.counts.total == 0 {
            screen.line("no tests");
        } else {
            screen.line(&self.counts.to_string());
        }
    }
}
