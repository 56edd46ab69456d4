//! Reads the `Test.xml` that `ctest -T Test` writes.
//!
//! CTest's JUnit output is left to `junit`.

use gantry_bytes::report::{Element, ParseError, Xml, ctest_output};
use gantry_bytes::text::one_line;

use super::{Format, OnCase, parse_seconds};
use crate::case::{Status, TestCase};

/// The measurements that say how a test ended.
#[derive(Default)]
struct Ending {
    completion: String,
    exit_code: String,
    exit_value: String,
    fail_reason: String,
}

/// Reads the tests inside `site`, the root element.
pub(super) fn read(
    xml: &mut Xml<'_, '_>,
    site: &Element,
    each: OnCase<'_>,
) -> Result<Format, ParseError> {
    let suite = match site.attribute("BuildName")? {
        Some(name) => one_line(&name),
        None => "ctest".to_owned(),
    };
    let mut has_testing_section = false;
    while let Some(section) = xml.child()? {
        if section.name() != b"Testing" {
            xml.skip()?;
            continue;
        }
        has_testing_section = true;
        while let Some(element) = xml.child()? {
            match element.name() {
                b"Test" => each(read_test(xml, &element, &suite)?),
                _ => xml.skip()?,
            }
        }
    }
    if !has_testing_section {
        return Err("this CTest file has no <Testing> section; give the Test.xml beside it".into());
    }
    Ok(Format::Ctest)
}

fn read_test(xml: &mut Xml<'_, '_>, test: &Element, suite: &str) -> Result<TestCase, ParseError> {
    let status = test.attribute("Status")?.unwrap_or_default();
    let mut case = TestCase::new(suite, "", Status::Passed);
    let mut ending = Ending::default();
    while let Some(element) = xml.child()? {
        match element.name() {
            b"Name" => case.name = xml.text()?,
            b"FullCommandLine" => {
                let command = xml.text()?;
                case.command = if command.is_empty() { None } else { Some(command) };
            }
            b"Results" => read_results(xml, &mut case, &mut ending)?,
            _ => xml.skip()?,
        }
    }
    case.started = status != "notrun" && !ending.failed_to_start();
    let (status, message) = match status.as_str() {
        "passed" => (Status::Passed, None),
        "failed" => (Status::Failed, Some(ending.failure_message())),
        // CTest 2 gives the reason only as the output.
        "notrun" if ending.completion.is_empty() => judge_not_run(&case.output),
        "notrun" => judge_not_run(&ending.completion),
        other => {
            let other = one_line(other);
            return Err(format!("Status is {other:?}, not passed, failed or notrun").into());
        }
    };
    Ok(TestCase { status, message, ..case })
}

/// Returns the verdict and the message for a test that CTest did not run.
///
/// The test counts as skipped only if it was meant not to run. Otherwise it has failed.
pub(super) fn judge_not_run(reason: &str) -> (Status, Option<String>) {
    let (status, message) = match reason.trim() {
        "Disabled" => (Status::Skipped, "disabled"),
        skip if skip.starts_with("SKIP_") => (Status::Skipped, skip),
        missing if missing.starts_with("Unable to find executable") => {
            (Status::Failed, "executable not found")
        }
        "Fixture dependency failed" => (Status::Failed, "fixture failed"),
        "Required Files Missing" => (Status::Failed, "required file missing"),
        "Insufficient resources" => (Status::Failed, "insufficient resources"),
        "" => (Status::Failed, "not run"),
        other => (Status::Failed, other),
    };
    (status, Some(one_line(message)))
}

impl Ending {
    fn failed_to_start(&self) -> bool {
        self.exit_code.trim() == "BAD_COMMAND" || self.completion.trim() == "Failed to start"
    }

    fn failure_message(&self) -> String {
        match (self.exit_code.trim(), self.exit_value.trim()) {
            ("Timeout", _) => "timeout".into(),
            ("Failed" | "", _) if !self.fail_reason.is_empty() => one_line(&self.fail_reason),
            ("Failed" | "", "") => "failed".into(),
            ("Failed", "0") => "exit code 0, but the test is expected to fail".into(),
            ("Failed" | "", value) => one_line(&format!("exit code {value}")),
            (signal, _) => one_line(signal),
        }
    }
}

/// Reads a `<Results>` element, which holds a test's output and its named measurements.
fn read_results(
    xml: &mut Xml<'_, '_>,
    case: &mut TestCase,
    ending: &mut Ending,
) -> Result<(), ParseError> {
    while let Some(element) = xml.child()? {
        match (element.name(), element.attribute("name")?.as_deref()) {
            (b"Measurement", _) => case.output = ctest_output::read(xml)?,
            (_, Some("Execution Time")) => case.duration = parse_seconds(&xml.text()?),
            (_, Some("Completion Status")) => ending.completion = xml.text()?,
            (_, Some("Exit Code")) => ending.exit_code = xml.text()?,
            (_, Some("Exit Value")) => ending.exit_value = xml.text()?,
            (_, Some("Fail Reason")) => ending.fail_reason = xml.text()?,
            _ => xml.skip()?,
        }
    }
    Ok(())
}
