//! The run's `junit.xml`: every test, and every other cause of a red or missing stage.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use gantry_results::{JunitWriter, Status, TestCase};

use crate::Error;
use crate::record::{StageRecord, Verdict};

/// One file that parallel stages add to. The first failure to write waits for `finish`.
pub(crate) struct Junit {
    path: PathBuf,
    writer: Mutex<Option<Result<JunitWriter, gantry_results::Error>>>,
}

impl Junit {
    pub(crate) fn create(out: &Path) -> Result<Self, Error> {
        let path = out.join("junit.xml");
        Ok(Self { writer: Mutex::new(Some(Ok(JunitWriter::create(&path)?))), path })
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
        let case = |name: &str, status, message: Option<&String>| {
            let mut case = TestCase::new(&stage.name, name, status);
            case.message = message.cloned();
            case
        };
        for failure in stage.failures.iter().filter(|failure| failure.test.is_none()) {
            let mut case = case(&failure.title, Status::Failed, Some(&failure.headline()));
            let parts = [&failure.message].into_iter().chain(&failure.excerpt).chain(&failure.cure);
            case.output = parts.chain([&failure.repeat]).map(|part| format!("{part}\n")).collect();
            self.add(&case);
        }
        for left_out in &stage.not_run {
            self.add(&case(left_out, Status::Skipped, Some(&"not run".to_owned())));
        }
        match stage.verdict {
            Verdict::NotRun => self.add(&case("stage", Status::Skipped, stage.reason.as_ref())),
            Verdict::Passed if stage.tests.total == 0 => {
                self.add(&case("stage", Status::Passed, None))
            }
            _ => {}
        }
    }

    pub(crate) fn finish(&self) -> Result<(), Error> {
        self.writer().take().map(|writer| writer?.finish()).transpose()?;
        Ok(())
    }

    /// Adds failed hooks to the finished file.
    pub(crate) fn append(&self, hooks: &[StageRecord]) -> Result<(), Error> {
        let mut failed = hooks.iter().filter(|hook| !hook.verdict.is_success()).peekable();
        if failed.peek().is_none() {
            return Ok(());
        }
        *self.writer() = Some(JunitWriter::create(&self.path));
        gantry_results::read_file(&self.path, |case| self.add(&case))?;
        failed.for_each(|hook| self.add_stage(hook));
        self.finish()
    }
}
