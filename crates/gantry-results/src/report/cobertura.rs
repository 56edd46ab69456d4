//! Reads the lines of a Cobertura report, as gcovr writes it. Branches are passed over.

use std::path::Path;

use gantry_bytes::report::{Element, ParseError, Source, Xml};

use super::{open, with_position};
use crate::coverage::Coverage;
use crate::error::Error;

/// Reads a Cobertura report. Its files are named as the report names them.
///
/// # Errors
///
/// It fails if the file cannot be opened, is cut short, or is no such report.
pub fn read_cobertura(path: &Path) -> Result<Coverage, Error> {
    with_position(&mut open(path)?, Some(path), parse)
}

fn parse(source: &mut Source<'_>) -> Result<Coverage, ParseError> {
    let mut xml = Xml::new(source);
    match xml.child()? {
        Some(root) if root.name() == b"coverage" => {}
        _ => return Err("this is no Cobertura report".into()),
    }
    let mut coverage = Coverage::default();
    read_classes(&mut xml, &mut coverage)?;
    Ok(coverage)
}

/// Reads every `<class>` below the current element. Each stands for a file.
fn read_classes(xml: &mut Xml<'_, '_>, coverage: &mut Coverage) -> Result<(), ParseError> {
    while let Some(element) = xml.child()? {
        if element.name() != b"class" {
            read_classes(xml, coverage)?;
            continue;
        }
        let file = required(&element, "filename")?;
        while let Some(part) = xml.child()? {
            // Its methods list the same lines again.
            if part.name() != b"lines" {
                xml.skip()?;
                continue;
            }
            while let Some(line) = xml.child()? {
                let number = required(&line, "number")?.parse()?;
                coverage.add_line(&file, number, required(&line, "hits")?.parse()?);
                xml.skip()?;
            }
        }
    }
    Ok(())
}

fn required(element: &Element, name: &str) -> Result<String, ParseError> {
    element.attribute(name)?.ok_or_else(|| format!("{element} has no {name}").into())
}
