//! Writes JUnit XML that Jenkins and GitLab accept, whatever the tests printed.
//!
//! The `junit-report` crate formats the cases, but holds a whole report in memory. This module
//! hands it one batch at a time, and writes the elements around each batch itself.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use gantry_bytes::report::junit::{attribute, cdata, escaped_attribute, write_cases};
use gantry_bytes::text::cap;
use junit_report::TestResult;
use tempfile::NamedTempFile;

use crate::case::{Counts, Status, TestCase};
use crate::error::Error;

/// A batch is written once it holds this many bytes.
const BATCH_SIZE: usize = 1 << 20;
/// How many bytes a case adds to its batch, apart from its text.
const CASE_OVERHEAD: usize = 256;
const LONGEST_FAILED_OUTPUT: usize = 256 << 10;
const LONGEST_OTHER_OUTPUT: usize = 16 << 10;

/// Streams test cases into a JUnit file.
///
/// The file appears, complete, on [`finish`](Self::finish). A writer that is dropped before that
/// leaves the path as it was.
///
/// ```
/// use gantry_results::{JunitWriter, Status, TestCase};
///
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("junit.xml");
/// let mut writer = JunitWriter::create(&path)?;
/// writer.add(&TestCase::new("solver", "converges", Status::Passed))?;
/// assert_eq!(writer.finish()?.passed, 1);
/// # Ok::<(), gantry_results::Error>(())
/// ```
#[derive(Debug)]
pub struct JunitWriter {
    path: PathBuf,
    file: BufWriter<NamedTempFile>,
    batch: Batch,
    next_batch_id: u64,
    counts: Counts,
    /// A batch was lost, so the file must never appear.
    broken: bool,
}

/// Consecutive cases of one suite, which become one `<testsuite>`.
#[derive(Debug, Default)]
struct Batch {
    suite: String,
    cases: Vec<junit_report::TestCase>,
    counts: Counts,
    time: Duration,
    size: usize,
}

impl JunitWriter {
    /// Starts a file at `path`, making its folders.
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be made or written to, or if `path` exists and is not a regular
    /// file.
    pub fn create(path: impl AsRef<Path>) -> Result<Self, Error> {
        let path = path.as_ref().to_owned();
        let file = start_file(&path).map_err(|cause| write_error(&path, cause))?;
        Ok(Self {
            path,
            file,
            batch: Batch::default(),
            next_batch_id: 0,
            counts: Counts::default(),
            broken: false,
        })
    }

    /// Adds a case. Its suite is both the `<testsuite>` and the class name.
    ///
    /// # Errors
    ///
    /// Fails if the cases before it cannot be written. The file then never appears.
    pub fn add(&mut self, case: &TestCase) -> Result<(), Error> {
        if case.suite != self.batch.suite || self.batch.size >= BATCH_SIZE {
            self.write_batch()?;
            self.batch.suite.clone_from(&case.suite);
        }
        let junit = to_junit(case);
        let texts = [&junit.system_out, &junit.classname, &case.message];
        let text_size: usize = texts.into_iter().flatten().map(String::len).sum();
        self.batch.size += CASE_OVERHEAD + junit.name.len() + text_size;
        self.batch.time = self.batch.time.saturating_add(case.duration);
        self.batch.cases.push(junit);
        self.batch.counts.add(case.status);
        self.counts.add(case.status);
        Ok(())
    }

    /// Puts the file in place, and returns the counts of its cases.
    ///
    /// # Errors
    ///
    /// Fails if the file cannot be written or renamed, or if an earlier write failed.
    pub fn finish(mut self) -> Result<Counts, Error> {
        self.write_batch()?;
        finish_file(self.file, &self.path).map_err(|cause| write_error(&self.path, cause))?;
        Ok(self.counts)
    }

    fn write_batch(&mut self) -> Result<(), Error> {
        if self.broken {
            return Err(write_error(&self.path, io::Error::other("an earlier write failed")));
        }
        let batch = std::mem::take(&mut self.batch);
        let written = batch.write(self.next_batch_id, &mut self.file);
        self.next_batch_id += 1;
        self.broken = written.is_err();
        written.map_err(|cause| write_error(&self.path, cause))
    }
}

fn write_error(path: &Path, cause: io::Error) -> Error {
    Error::Write { path: path.into(), cause }
}

/// Opens a temporary file beside `path`, and writes the start of the document to it.
fn start_file(path: &Path) -> io::Result<BufWriter<NamedTempFile>> {
    // Renaming onto a device or a pipe would replace it.
    if path.metadata().is_ok_and(|existing| !existing.is_file()) {
        return Err(io::Error::other("it is not a regular file; name a file for the report"));
    }
    let folder = path.parent().unwrap_or(path);
    fs::create_dir_all(folder)?;
    // By default only its owner could read a temporary file.
    let permissions = Permissions::from_mode(0o666);
    let file = tempfile::Builder::new().permissions(permissions).tempfile_in(folder)?;
    let mut file = BufWriter::new(file);
    file.write_all(b"<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<testsuites>\n")?;
    Ok(file)
}

/// Writes the end of the document, and renames the temporary file to `path`.
fn finish_file(mut file: BufWriter<NamedTempFile>, path: &Path) -> io::Result<()> {
    file.write_all(b"</testsuites>\n")?;
    file.into_inner()?.persist(path)?;
    Ok(())
}

impl Batch {
    fn write(self, id: u64, file: &mut impl Write) -> io::Result<()> {
        if self.cases.is_empty() {
            return Ok(());
        }
        // junit-report's own header has no `skipped`, and more decimals than Jenkins allows.
        let Counts { total, failed, skipped, .. } = self.counts;
        let name = escaped_attribute(&self.suite);
        let time = self.time.as_secs_f64();
        write!(file, r#"<testsuite id="{id}" name="{name}" tests="{total}" failures="{failed}""#)?;
        write!(file, r#" errors="0" skipped="{skipped}" time="{time:.3}">"#)?;
        write_cases(self.cases, self.size, file)?;
        file.write_all(b"\n")
    }
}

fn to_junit(case: &TestCase) -> junit_report::TestCase {
    let message = attribute(case.message.as_deref().unwrap_or_default());
    let result = match case.status {
        Status::Passed => TestResult::Success,
        Status::Failed => TestResult::Failure { type_: "failed".into(), message, cause: None },
        Status::Skipped => {
            TestResult::SkippedWithCause { type_: "skipped".into(), message, cause: None }
        }
    };
    let limit =
        if case.status == Status::Failed { LONGEST_FAILED_OUTPUT } else { LONGEST_OTHER_OUTPUT };
    let system_out =
        if case.output.is_empty() { None } else { Some(cdata(&cap(&case.output, limit))) };
    let rounded_milliseconds = (case.duration.as_micros() + 500) / 1000;
    let milliseconds = rounded_milliseconds.min(u32::MAX.into()) as i64;
    junit_report::TestCase {
        name: attribute(&case.name),
        time: junit_report::Duration::milliseconds(milliseconds),
        result,
        classname: Some(attribute(&case.suite)),
        filepath: None,
        system_out,
        system_err: None,
    }
}
