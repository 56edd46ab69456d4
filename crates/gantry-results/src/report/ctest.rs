//! CTest's `Test.xml`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::source::LARGEST_ITEM;
use super::xml::{Element, Xml};
use super::{Each, Fault, Format, KEPT_OUTPUT, seconds};
use crate::text::{Capped, one_line};
use crate::{Status, TestCase};

const LARGEST_INFLATED: usize = 256 << 20;

/// The measurements that say how a test ended.
#[derive(Default)]
struct Ending {
    completion: String,
    exit_code: String,
    exit_value: String,
    fail_reason: String,
}

pub(super) fn read(xml: &mut Xml<'_, '_>, site: &Element, each: Each<'_>) -> Result<Format, Fault> {
    let suite = site.attribute("BuildName")?.map_or("ctest".into(), |name| one_line(&name));
    let mut format = None;
    while let Some(section) = xml.child()? {
        if section.name() != b"Testing" {
            xml.skip()?;
            continue;
        }
        format = Some(Format::Ctest);
        while let Some(element) = xml.child()? {
            match element.name() {
                b"Test" => each(test(xml, &element, &suite)?),
                _ => xml.skip()?,
            }
        }
    }
    Ok(format.ok_or("this CTest file has no <Testing> section; give the Test.xml beside it")?)
}

fn test(xml: &mut Xml<'_, '_>, test: &Element, suite: &str) -> Result<TestCase, Fault> {
    let status = test.attribute("Status")?.unwrap_or_default();
    let mut case = TestCase::new(suite, "", Status::Passed);
    let mut ending = Ending::default();
    while let Some(element) = xml.child()? {
        match element.name() {
            b"Name" => case.name = xml.text()?,
            b"FullCommandLine" => case.command = Some(xml.text()?).filter(|line| !line.is_empty()),
            b"Results" => results(xml, &mut case, &mut ending)?,
            _ => xml.skip()?,
        }
    }
    case.started = status != "notrun" && !ending.failed_to_start();
    (case.status, case.message) = match status.as_str() {
        "passed" => (Status::Passed, None),
        "failed" => (Status::Failed, Some(ending.failure())),
        // CTest 2 gives the reason only as the output.
        "notrun" if ending.completion.is_empty() => not_run(&case.output),
        "notrun" => not_run(&ending.completion),
        other => {
            let other = one_line(other);
            return Err(format!("Status is {other:?}, not passed, failed or notrun").into());
        }
    };
    Ok(case)
}

/// Only a test that was meant not to run is skipped.
pub(super) fn not_run(reason: &str) -> (Status, Option<String>) {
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

    fn failure(&self) -> String {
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

fn results(xml: &mut Xml<'_, '_>, case: &mut TestCase, ending: &mut Ending) -> Result<(), Fault> {
    while let Some(element) = xml.child()? {
        match (element.name(), element.attribute("name")?.as_deref()) {
            (b"Measurement", _) => case.output = output(xml)?,
            (_, Some("Execution Time")) => case.duration = seconds(&xml.text()?),
            (_, Some("Completion Status")) => ending.completion = xml.text()?,
            (_, Some("Exit Code")) => ending.exit_code = xml.text()?,
            (_, Some("Exit Value")) => ending.exit_value = xml.text()?,
            (_, Some("Fail Reason")) => ending.fail_reason = xml.text()?,
            _ => xml.skip()?,
        }
    }
    Ok(())
}

fn output(xml: &mut Xml<'_, '_>) -> Result<String, Fault> {
    let mut text = String::new();
    while let Some(value) = xml.child()? {
        text = match value.attribute("compression")? {
            Some(_) => compressed(xml)?,
            None => xml.text()?,
        };
    }
    // Putting ESC back makes colour sequences recognisable again.
    const ESC: &str = "[NON-XML-CHAR-0x1B]";
    Ok(if text.contains(ESC) { text.replace(ESC, "\x1b") } else { text })
}

/// What CTest calls gzip is zlib. Damage here costs the output, and leaves the verdict.
fn compressed(xml: &mut Xml<'_, '_>) -> Result<String, Fault> {
    let mut base64 = Vec::new();
    xml.stream_text(&mut |bytes| {
        let digits = bytes.iter().filter(|&&byte| byte != b'=' && !byte.is_ascii_whitespace());
        base64.extend(digits.take(LARGEST_ITEM - base64.len()));
    })?;
    let zlib = STANDARD_NO_PAD.decode(base64).unwrap_or_default();

    let mut text = Capped::new(KEPT_OUTPUT);
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let (mut rest, mut chunk, mut inflated) = (&zlib[..], [0; 16 << 10], 0);
    loop {
        let step = inflate(&mut state, rest, &mut chunk, MZFlush::None);
        rest = &rest[step.bytes_consumed..];
        inflated += step.bytes_written;
        text.push(&chunk[..step.bytes_written]);
        match step.status {
            Ok(MZStatus::StreamEnd) => break,
            Ok(MZStatus::Ok) if inflated < LARGEST_INFLATED => {}
            _ => {
                text.push(b"\n[the rest of this compressed output is damaged or too large]\n");
                break;
            }
        }
    }
    Ok(text.finish())
}
