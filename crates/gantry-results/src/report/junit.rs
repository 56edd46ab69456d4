//! Reads JUnit XML, in the dialects of GoogleTest, Catch2, CTest and others.
//!
//! The totals in a suite's header are often wrong, so only its cases are counted. Catch2's totals
//! are the exception: in some of its reports, only they tell an expected failure from a real one.

use gantry_bytes::report::{Element, KEPT_OUTPUT, ParseError, Xml};
use gantry_bytes::text::{Capped, one_line};

use super::{Format, ONLY_LISTED, OnCase, ctest, parse_seconds};
use crate::case::{Status, TestCase};

/// The name of the case that stands for a failure of the suite itself.
const OUTSIDE_ANY_TEST: &str = "(outside any test)";
const UNSHOWN_FAILURE: &str =
    "Catch2 counts a failure that no case shows; did a [!shouldfail] case pass?";

pub(super) fn read(
    xml: &mut Xml<'_, '_>,
    root: &Element,
    each: OnCase<'_>,
) -> Result<Format, ParseError> {
    let is_gtest =
        root.name() == b"testsuites" && root.attribute("name")?.as_deref() == Some("AllTests");
    let format = if is_gtest { Format::GtestXml } else { Format::Junit };
    read_suite(xml, root, format, each)?;
    Ok(format)
}

/// Reads a `<testsuite>` or `<testsuites>`, and the suites nested in it.
fn read_suite(
    xml: &mut Xml<'_, '_>,
    tag: &Element,
    format: Format,
    each: OnCase<'_>,
) -> Result<(), ParseError> {
    let name = one_line(&tag.attribute("name")?.unwrap_or_default());
    let catch2_failed = catch2_verdict(tag)?;
    let mut has_failed_case = false;
    while let Some(element) = xml.child()? {
        match element.name() {
            b"testsuite" | b"testsuites" => read_suite(xml, &element, format, each)?,
            b"testcase" => {
                let mut case = read_case(xml, &element, &name, format)?;
                // Early releases of Catch2 2 do not mark the cases that may fail.
                if case.status == Status::Failed && catch2_failed == Some(false) {
                    case.status = Status::Skipped;
                    case.message = Some("failed as expected".into());
                }
                has_failed_case |= case.status == Status::Failed;
                each(case);
            }
            b"failure" | b"error" => {
                let reason = read_reason(xml, &element)?;
                let mut case = TestCase::new(&name, OUTSIDE_ANY_TEST, Status::Failed);
                case.message = Some(reason.message);
                case.output = reason.detail;
                each(case);
            }
            _ => xml.skip()?,
        }
    }
    if catch2_failed == Some(true) && !has_failed_case {
        let mut case = TestCase::new(&name, OUTSIDE_ANY_TEST, Status::Failed);
        case.message = Some(UNSHOWN_FAILURE.into());
        each(case);
    }
    Ok(())
}

/// Whether Catch2 counted a real failure in this suite, or `None` if Catch2 did not write it.
fn catch2_verdict(suite: &Element) -> Result<Option<bool>, ParseError> {
    // Catch2 never fills in the host's name.
    if suite.attribute("hostname")?.as_deref() != Some("tbd") {
        return Ok(None);
    }
    let Some(failures) = suite.attribute("failures")? else { return Ok(None) };
    let Some(errors) = suite.attribute("errors")? else { return Ok(None) };
    Ok(Some(failures != "0" || errors != "0"))
}

fn read_case(
    xml: &mut Xml<'_, '_>,
    tag: &Element,
    suite: &str,
    format: Format,
) -> Result<TestCase, ParseError> {
    let name = tag.attribute("name")?.ok_or("this <testcase> has no name")?;
    // CTest repeats the name as the class.
    let class = tag.attribute("classname")?.filter(|class| !class.is_empty() && *class != name);
    let status = tag.attribute("status")?;
    let result = tag.attribute("result")?;
    let time = tag.attribute("time")?;
    if format == Format::GtestXml && status.is_none() && time.is_none() {
        return Err(ONLY_LISTED.into());
    }

    let mut failure = None;
    let mut skip = None;
    let mut output = Capped::new(KEPT_OUTPUT);
    while let Some(element) = xml.child()? {
        match element.name() {
            b"failure" | b"error" => {
                let reason = read_reason(xml, &element)?;
                failure.get_or_insert(reason.message);
                output.push(reason.detail.as_bytes());
            }
            b"skipped" => {
                let reason = read_reason(xml, &element)?;
                skip.get_or_insert(reason.message);
                output.push(reason.detail.as_bytes());
            }
            b"system-out" | b"system-err" => xml.stream_text(&mut |bytes| output.push(bytes))?,
            _ => xml.skip()?,
        }
    }

    // CTest's JUnit shows a failure to start only as a failure that took no time at all.
    let failed_to_start =
        status.as_deref() == Some("fail") && class.is_none() && time.as_deref() == Some("0");
    let started = !failed_to_start && !matches!(status.as_deref(), Some("notrun" | "disabled"));

    let (status, message) = judge(status.as_deref(), result.as_deref(), failure, skip);
    Ok(TestCase {
        duration: time.as_deref().map(parse_seconds).unwrap_or_default(),
        message: message.filter(|message| !message.is_empty()),
        output: output.finish(),
        started,
        ..TestCase::new(class.unwrap_or_else(|| suite.into()), name, status)
    })
}

/// Returns a case's verdict and message.
///
/// `status` and `result` are the case's attributes. `failure` and `skip` are the messages of its
/// first `<failure>` or `<error>`, and of its first `<skipped>`.
fn judge(
    status: Option<&str>,
    result: Option<&str>,
    failure: Option<String>,
    skip: Option<String>,
) -> (Status, Option<String>) {
    if failure.is_some() {
        let may_fail = skip.as_ref().is_some_and(|skip| skip.contains("!mayfail"));
        return if may_fail { (Status::Skipped, skip) } else { (Status::Failed, failure) };
    }
    if matches!(status, Some("fail" | "failed" | "error")) {
        return (Status::Failed, None);
    }
    if let Some(reason) = skip {
        // CTest writes every test that it did not run as skipped, whatever the reason.
        if status == Some("notrun") && result.is_none() && !reason.is_empty() {
            return ctest::judge_not_run(&reason);
        }
        return (Status::Skipped, Some(reason));
    }
    if matches!(status, Some("notrun" | "disabled")) {
        return (Status::Skipped, Some("disabled".into()));
    }
    if status == Some("skipped") || result == Some("skipped") {
        return (Status::Skipped, None);
    }
    (Status::Passed, None)
}

/// What a `<failure>`, `<error>` or `<skipped>` says.
struct Reason {
    /// Its `message` attribute or else its text, on one line.
    message: String,
    /// Its whole text.
    detail: String,
}

fn read_reason(xml: &mut Xml<'_, '_>, tag: &Element) -> Result<Reason, ParseError> {
    let message = tag.attribute("message")?.filter(|message| !message.is_empty());
    let text = xml.text()?;
    let detail = match text.trim() {
        "" => String::new(),
        detail => format!("{detail}\n"),
    };
    let message = one_line(message.as_ref().unwrap_or(&detail));
    Ok(Reason { message, detail })
}
