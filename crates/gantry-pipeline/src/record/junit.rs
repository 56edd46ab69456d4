//! The run's `junit.xml`: every test, and every other cause of a red or missing stage.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gantry_results::{JunitWriter, Status, TestCase};

use super::{Failure, StageRecord, Verdict};
use crate::error::Error;

/// One file that parallel stages add to. The first failure to write waits for `finish`.
pub(crate) struct Junit {
    path: PathBuf,
    writer: Mutex<Option<Result<JunitWriter, gantry_results::Error>>>,
}

impl Junit {
    pub(crate) fn create(out: &Path) -> Result<Self, Error> {
        let path = out.join("junit.xml");
        let writer = JunitWriter::create(&path)?;
        Ok(Self { path, writer: Mutex::new(Some(Ok(writer))) })
    }

    fn writer(&self) -> MutexGuard<'_, Option<Result<JunitWriter, gantry_results::Error>>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn add(&self, case: &TestCase) {
        let mut writer = self.writer();
        if let Some(Ok(open)) = &mut *writer
            && let Err(error) = open.add(case)
        {
            *writer = Some(Err(error));
        }
    }

    /// Adds what the stage's tests do not say about it.
    pub(crate) fn add_stage(&self, stage: &StageRecord) {
        for failure in stage.failures.iter().filter(|failure| failure.test.is_none()) {
            self.add(&failed_step(stage, failure));
        }
        for left_out in &stage.not_run {
            let mut case = TestCase::new(&stage.name, left_out, Status::Skipped);
            case.message = Some("not run".to_owned());
            self.add(&case);
        }
        if stage.verdict == Verdict::NotRun {
            let mut case = TestCase::new(&stage.name, "stage", Status::Skipped);
            case.message.clone_from(&stage.reason);
            self.add(&case);
        } else if stage.verdict == Verdict::Passed && stage.tests.total == 0 {
            self.add(&TestCase::new(&stage.name, "stage", Status::Passed));
        }
    }

    /// Puts the file in its place, or gives the first error that writing met.
    pub(crate) fn finish(&self) -> Result<(), Error> {
        if let Some(writer) = self.writer().take() {
            writer?.finish()?;
        }
        Ok(())
    }

    /// Adds the hooks that failed to the finished file.
    pub(crate) fn append(&self, hooks: &[StageRecord]) -> Result<(), Error> {
        let has_failed = |hook: &&StageRecord| !hook.verdict.is_success() && !hook.skipped;
        let failed: Vec<_> = hooks.iter().filter(has_failed).collect();
        if failed.is_empty() {
            return Ok(());
        }
        // The new file replaces the old only when it is finished, so the old can still be read.
        *self.writer() = Some(JunitWriter::create(&self.path));
        gantry_results::read_file(&self.path, |case| self.add(&case))?;
        for hook in failed {
            self.add_stage(hook);
        }
        self.finish()
    }
}

fn failed_step(stage: &StageRecord, failure: &Failure) -> TestCase {
    let mut case = TestCase::new(&stage.name, &failure.title, Status::Failed);
    case.message = Some(failure.headline());
    let mut lines = vec![&failure.message];
    lines.extend(&failure.excerpt);
    lines.extend(&failure.cure);
    lines.push(&failure.repeat);
    case.output = lines.iter().map(|line| format!("{line}\n")).collect();
    case
}
