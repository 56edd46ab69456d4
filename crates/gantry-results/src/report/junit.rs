//! JUnit XML, in the dialects of GoogleTest, Catch2, CTest and others. Totals in headers are
//! often wrong, so only cases are counted. Catch2's totals alone have a say, since only they
//! tell an expected failure from a real one in some of its reports.

use super::xml::{Element, Xml};
use super::{Each, Fault, Format, KEPT_OUTPUT, ONLY_LISTED, ctest, seconds};
use crate::text::{Capped, one_line};
use crate::{Status, TestCase};

const UNSHOWN_FAILURE: &str =
    "Catch2 counts a failure that no case shows; did a [!shouldfail] case pass?";

pub(super) fn read(xml: &mut Xml<'_, '_>, root: &Element, each: Each<'_>) -> Result<Format, Fault> {
    let gtest =
        root.name() == b"testsuites" && root.attribute("name")?.as_deref() == Some("AllTests");
    let format = if gtest { Format::GtestXml } else { Format::Junit };
    suite(xml, root, format, each)?;
    Ok(format)
}

fn suite(
    xml: &mut Xml<'_, '_>,
    tag: &Element,
    format: Format,
    each: Each<'_>,
) -> Result<(), Fault> {
    let name = one_line(&tag.attribute("name")?.unwrap_or_default());
    let catch2_failed = catch2_verdict(tag)?;
    let mut has_failed_case = false;
    while let Some(element) = xml.child()? {
        match element.name() {
            b"testsuite" | b"testsuites" => suite(xml, &element, format, each)?,
            b"testcase" => {
                let mut case = case(xml, &element, &name, format)?;
                // Early releases of Catch2 2 do not mark the cases that may fail.
                if case.status == Status::Failed && catch2_failed == Some(false) {
                    case.status = Status::Skipped;
                    case.message = Some("failed as expected".into());
                }
                has_failed_case |= case.status == Status::Failed;
                each(case);
            }
            b"failure" | b"error" => {
                let mut case = TestCase::new(&name, "(outside any test)", Status::Failed);
                let (message, detail) = reason(xml, &element)?;
                (case.message, case.output) = (Some(message), detail);
                each(case);
            }
            _ => xml.skip()?,
        }
    }
    if catch2_failed == Some(true) && !has_failed_case {
        let mut case = TestCase::new(&name, "(outside any test)", Status::Failed);
        case.message = Some(UNSHOWN_FAILURE.into());
        each(case);
    }
    Ok(())
}

/// Whether Catch2 counted a real failure in this suite, or `None` if Catch2 did not write it.
fn catch2_verdict(suite: &Element) -> Result<Option<bool>, Fault> {
    // Catch2 never fills in the host's name.
    if suite.attribute("hostname")?.as_deref() != Some("tbd") {
        return Ok(None);
    }
    let Some(failures) = suite.attribute("failures")? else { return Ok(None) };
    let Some(errors) = suite.attribute("errors")? else { return Ok(None) };
    Ok(Some(failures != "0" || errors != "0"))
}

fn case(
    xml: &mut Xml<'_, '_>,
    tag: &Element,
    suite: &str,
    format: Format,
) -> Result<TestCase, Fault> {
    let name = tag.attribute("name")?.ok_or("this <testcase> has no name")?;
    // CTest repeats the name as the class.
    let class = tag.attribute("classname")?.filter(|class| !class.is_empty() && *class != name);
    let (status, result) = (tag.attribute("status")?, tag.attribute("result")?);
    let time = tag.attribute("time")?;
    if format == Format::GtestXml && status.is_none() && time.is_none() {
        return Err(ONLY_LISTED.into());
    }

    let (mut failure, mut skip, mut output) = (None, None, Capped::new(KEPT_OUTPUT));
    while let Some(element) = xml.child()? {
        let first = match element.name() {
            b"failure" | b"error" => &mut failure,
            b"skipped" => &mut skip,
            b"system-out" | b"system-err" => {
                xml.stream_text(&mut |bytes| output.push(bytes))?;
                continue;
            }
            _ => {
                xml.skip()?;
                continue;
            }
        };
        let (message, detail) = reason(xml, &element)?;
        first.get_or_insert(message);
        output.push(detail.as_bytes());
    }

    // CTest's JUnit shows a failure to start only as a failure that took no time at all.
    let failed_to_start =
        status.as_deref() == Some("fail") && class.is_none() && time.as_deref() == Some("0");
    let started = !failed_to_start && !matches!(status.as_deref(), Some("notrun" | "disabled"));

    let (status, message) = match (status.as_deref(), failure, skip) {
        (_, Some(_), Some(skip)) if skip.contains("!mayfail") => (Status::Skipped, Some(skip)),
        (_, Some(failure), _) => (Status::Failed, Some(failure)),
        (Some("fail" | "failed" | "error"), ..) => (Status::Failed, None),
        // CTest writes every test that it did not run as skipped, whatever the reason.
        (Some("notrun"), _, Some(why)) if result.is_none() && !why.is_empty() => {
            ctest::not_run(&why)
        }
        (_, _, Some(skip)) => (Status::Skipped, Some(skip)),
        (Some("notrun" | "disabled"), ..) => (Status::Skipped, Some("disabled".into())),
        (Some("skipped"), ..) => (Status::Skipped, None),
        _ if result.as_deref() == Some("skipped") => (Status::Skipped, None),
        _ => (Status::Passed, None),
    };
    Ok(TestCase {
        duration: time.as_deref().map(seconds).unwrap_or_default(),
        message: message.filter(|message| !message.is_empty()),
        output: output.finish(),
        started,
        ..TestCase::new(class.unwrap_or_else(|| suite.into()), name, status)
    })
}

/// The one-line message and the whole text of a `<failure>`, `<error>` or `<skipped>`.
fn reason(xml: &mut Xml<'_, '_>, tag: &Element) -> Result<(String, String), Fault> {
    let message = tag.attribute("message")?.filter(|message| !message.is_empty());
    let text = xml.text()?;
    let detail = match text.trim() {
        "" => String::new(),
        detail => format!("{detail}\n"),
    };
    Ok((one_line(message.as_ref().unwrap_or(&detail)), detail))
}
