//! Formats test cases as JUnit XML, and makes any text fit to stand in it.

use std::io;

use junit_report::{Report, TestCase, TestSuite};

use crate::text::{cap, without_escapes};

const LONGEST_ATTRIBUTE: usize = 64 << 10;

/// Writes a `<testcase>` for each of `cases`, and then the `</testsuite>` that closes them.
///
/// `size` is about how many bytes that takes.
pub fn write_cases(cases: Vec<TestCase>, size: usize, file: &mut dyn io::Write) -> io::Result<()> {
    let mut report = Report::new();
    report.add_testsuite(TestSuite { testcases: cases, ..TestSuite::new("") });
    let mut document = Vec::with_capacity(size);
    report.write_xml(&mut document).map_err(io::Error::other)?;
    let elements = memchr::memmem::find(&document, b"<testcase ")
        .and_then(|first| document[first..].strip_suffix(b"</testsuites>"))
        .ok_or_else(|| io::Error::other("junit-report wrote no test case"))?;
    file.write_all(elements)
}

/// Makes `text` fit to stand between an attribute's quotes.
pub fn escaped_attribute(text: &str) -> String {
    quick_xml::escape::escape(attribute(text)).into_owned()
}

/// Makes `text` fit to be an attribute's value, apart from escaping it.
pub fn attribute(text: &str) -> String {
    replace_illegal(&cap(text, LONGEST_ATTRIBUTE), |byte| byte < b' ')
}

/// Makes `text` fit to stand inside a CDATA section.
pub fn cdata(text: &str) -> String {
    let is_control = |byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r');
    let text = replace_illegal(&without_escapes(text), is_control);
    // `]]>` would end the section, so it is split over two.
    if text.contains("]]>") { text.replace("]]>", "]]]]><![CDATA[>") } else { text }
}

/// Replaces the characters that XML 1.0 cannot hold. A control character becomes its picture,
/// such as ␀.
fn replace_illegal(text: &str, is_control: impl Fn(u8) -> bool) -> String {
    // 0xEF starts U+FFFE and U+FFFF. Not stopping early lets the scan use vector instructions.
    let may_be_illegal =
        text.bytes().fold(false, |found, byte| found | is_control(byte) | (byte == 0xEF));
    if !may_be_illegal {
        return text.to_owned();
    }
    const FIRST_PICTURE: u32 = '␀' as u32;
    let replace = |character| match character {
        '\0'..' ' if is_control(character as u8) => {
            char::from_u32(FIRST_PICTURE + character as u32).unwrap_or(char::REPLACEMENT_CHARACTER)
        }
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ => character,
    };
    text.chars().map(replace).collect()
}
