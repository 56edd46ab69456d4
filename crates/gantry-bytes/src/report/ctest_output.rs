//! Reads a test's output from CTest's `Test.xml`, where it may be compressed and in base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use miniz_oxide::inflate::stream::{InflateState, inflate};
use miniz_oxide::{DataFormat, MZFlush, MZStatus};

use super::{KEPT_OUTPUT, LARGEST_ITEM, ParseError, Xml};
use crate::text::Capped;

/// Decompression of one test's output stops after this many bytes.
const LARGEST_INFLATED: usize = 256 << 20;
/// What CTest writes in place of the ESC character.
const ESC_PLACEHOLDER: &str = "[NON-XML-CHAR-0x1B]";

/// Reads the current `<Measurement>`, and returns what the test printed, capped in size.
pub fn read(xml: &mut Xml<'_, '_>) -> Result<String, ParseError> {
    let mut text = String::new();
    while let Some(value) = xml.child()? {
        text = match value.attribute("compression")? {
            Some(_) => decompress(&read_base64(xml)?),
            None => xml.text()?,
        };
    }
    // Putting ESC back makes colour sequences recognisable again.
    if text.contains(ESC_PLACEHOLDER) {
        text = text.replace(ESC_PLACEHOLDER, "\x1b");
    }
    Ok(text)
}

/// Decodes the current element's text. Returns no bytes if it is not valid base64.
fn read_base64(xml: &mut Xml<'_, '_>) -> Result<Vec<u8>, ParseError> {
    let mut base64 = Vec::new();
    xml.stream_text(&mut |bytes| {
        let digits = bytes.iter().filter(|&&byte| byte != b'=' && !byte.is_ascii_whitespace());
        base64.extend(digits.take(LARGEST_ITEM - base64.len()));
    })?;
    Ok(STANDARD_NO_PAD.decode(base64).unwrap_or_default())
}

/// Inflates a test's output, which CTest labels as gzip although it is zlib.
///
/// Damaged data is noted in the text and is no error, since the verdict does not depend on it.
fn decompress(zlib: &[u8]) -> String {
    let mut text = Capped::new(KEPT_OUTPUT);
    let mut state = InflateState::new_boxed(DataFormat::Zlib);
    let mut rest = zlib;
    let mut chunk = [0; 16 << 10];
    let mut inflated = 0;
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
    text.finish()
}
