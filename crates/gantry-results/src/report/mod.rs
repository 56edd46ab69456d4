//! Recognises a test report by its content, and streams its cases.
//!
//! `gantry-bytes` decodes the bytes, tracks the position and walks elements. Each format has a
//! module that turns its tests into [`TestCase`]s. Judging the run is left to the caller.
//! `cobertura` and `benchmark_json` read coverage and times in the same way.

mod benchmark_json;
mod cobertura;
mod ctest;
mod gtest_json;
mod junit;

use std::cell::Cell;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use gantry_bytes::report::{CUT_SHORT, ParseError, Position, Source, Xml};
use serde::{Deserialize, Serialize};

use crate::case::TestCase;
use crate::error::Error;
pub use benchmark_json::{Measurement, read_benchmarks};
pub use cobertura::read_cobertura;

const EXPECTED: &str = "give CTest's Test.xml, GoogleTest's XML or JSON, or JUnit XML";
const ONLY_LISTED: &str = "this test is listed but has no result; run without --gtest_list_tests";

/// The caller's function, which is given each test as soon as it has been read.
type OnCase<'a> = &'a mut dyn FnMut(TestCase);

/// A kind of test report.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// The `Test.xml` of `ctest -T Test`.
    Ctest,
    /// What `--gtest_output=xml` writes.
    GtestXml,
    /// What `--gtest_output=json` writes.
    GtestJson,
    /// JUnit XML, from Catch2, `ctest --output-junit` or anything else.
    Junit,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ctest => "CTest",
            Self::GtestXml => "GoogleTest XML",
            Self::GtestJson => "GoogleTest JSON",
            Self::Junit => "JUnit",
        })
    }
}

/// Calls `each` with every test in a report, in order, and returns the report's format.
///
/// The [crate's front page](crate) has an example.
///
/// # Errors
///
/// Returns [`Error::Invalid`] if the report cannot be read to its end, or is empty, malformed,
/// over a limit or not a test report. By then `each` may have seen some tests, and no verdict
/// should rest on them. A complete report that holds no test is not an error.
pub fn read(mut reader: impl Read, mut each: impl FnMut(TestCase)) -> Result<Format, Error> {
    read_any(&mut reader, None, &mut each)
}

/// Like [`read`], with errors that name the file.
///
/// # Errors
///
/// Returns [`Error::Open`] if the file cannot be opened, and otherwise fails as [`read`] does.
pub fn read_file(path: impl AsRef<Path>, mut each: impl FnMut(TestCase)) -> Result<Format, Error> {
    let path = path.as_ref();
    read_any(&mut open(path)?, Some(path), &mut each)
}

fn open(path: &Path) -> Result<File, Error> {
    File::open(path).map_err(|cause| Error::Open { path: path.into(), cause })
}

// Not generic, so that the parsers are compiled once, and not for each caller.
fn read_any(reader: &mut dyn Read, path: Option<&Path>, each: OnCase<'_>) -> Result<Format, Error> {
    with_position(reader, path, |source| parse(source, each))
}

/// Calls `parse`, and adds to its error where it stopped.
fn with_position<T>(
    reader: &mut dyn Read,
    path: Option<&Path>,
    parse: impl FnOnce(&mut Source<'_>) -> Result<T, ParseError>,
) -> Result<T, Error> {
    let item_size = Cell::new(0);
    let mut source = Source::new(reader, &item_size);
    parse(&mut source).map_err(|reason| {
        let Position { line, column } = source.position();
        Error::Invalid { path: path.map(Into::into), line, column, reason: reason.to_string() }
    })
}

fn parse(source: &mut Source<'_>, each: OnCase<'_>) -> Result<Format, ParseError> {
    match source.peek_after_whitespace()? {
        Some(b'{') => gtest_json::read(source, each),
        Some(b'<') => parse_xml(source, each),
        Some(_) => Err(format!("this is neither XML nor JSON; {EXPECTED}").into()),
        None => Err("the report is empty; did the tests run to their end?".into()),
    }
}

fn parse_xml(source: &mut Source<'_>, each: OnCase<'_>) -> Result<Format, ParseError> {
    let mut xml = Xml::new(source);
    let root = xml.child()?.ok_or(CUT_SHORT)?;
    let format = match root.name() {
        b"Site" => ctest::read(&mut xml, &root, each)?,
        b"testsuites" | b"testsuite" => junit::read(&mut xml, &root, each)?,
        _ => return Err(format!("{root} does not start a test report; {EXPECTED}").into()),
    };
    Xml::new(source).expect_end()?;
    Ok(format)
}

/// Parses `1.5`, `1.5s`, Surefire's `1,234.5` and a locale's `1,5`.
///
/// Anything else counts as zero, since no verdict depends on a time.
fn parse_seconds(text: &str) -> Duration {
    let text = text.trim().trim_end_matches('s');
    let number = if text.contains('.') { text.replace(',', "") } else { text.replace(',', ".") };
    let Ok(seconds) = number.parse() else { return Duration::ZERO };
    Duration::try_from_secs_f64(seconds).unwrap_or_default()
}
