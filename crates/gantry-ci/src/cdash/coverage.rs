//! Makes CDash's files for a stage's coverage: the counts by file, and then the lines themselves.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use gantry_results::{Coverage, LineCounts};

use super::build::{Build, File};
use crate::report::xml::Xml;

/// CTest puts as many into one, which keeps each under a server's limit on a request.
const FILES_IN_A_LOG: usize = 100;

pub(super) fn files(build: &Build<'_>, checkout: &Path) -> Vec<File> {
    let Some(coverage) = &build.stage.coverage else { return Vec::new() };
    let period = build.period("coverage ");
    let mut files = vec![summary(build, &coverage.files)];
    for (index, sources) in Vec::from_iter(&coverage.files.files).chunks(FILES_IN_A_LOG).enumerate()
    {
        let mut xml = build.begin("CoverageLog", &[]);
        period.write_start(&mut xml, "StartTime");
        for (file, lines) in sources {
            add_lines(&mut xml, file, lines, &source_text(checkout, file).unwrap_or_default());
        }
        period.write_end_time(&mut xml, "EndTime");
        files.push(File::new(&format!("CoverageLog-{index}"), xml));
    }
    files
}

fn summary(build: &Build<'_>, coverage: &Coverage) -> File {
    let period = build.period("coverage ");
    let mut xml = build.begin("Coverage", &[]);
    period.write_start(&mut xml, "StartTime");
    for (file, lines) in &coverage.files {
        let counts = LineCounts::of(lines.values());
        xml.begin("File", &[("FullPath", &format!("./{file}")), ("Covered", &true)]);
        xml.element("LOCTested", &[], counts.covered);
        xml.element("LOCUnTested", &[], counts.total - counts.covered);
        xml.element("PercentCoverage", &[], format!("{:.2}", counts.percent()));
        xml.end();
    }
    let all = coverage.lines();
    xml.element("LOCTested", &[], all.covered);
    xml.element("LOCUntested", &[], all.total - all.covered);
    xml.element("LOC", &[], all.total);
    xml.element("PercentCoverage", &[], format!("{:.2}", all.percent()));
    period.write_end(&mut xml, "EndTime");
    File::new("Coverage", xml)
}

/// CDash numbers lines from 0, and gives one without code the count -1.
fn add_lines(xml: &mut Xml, file: &str, hits: &BTreeMap<u32, u64>, text: &str) {
    let mut lines = BTreeMap::from_iter(hits.keys().map(|number| (*number, "")));
    lines.extend((1..).zip(text.lines()));
    if lines.is_empty() {
        return;
    }
    xml.begin("File", &[("FullPath", &format!("./{file}"))]);
    xml.begin("Report", &[]);
    for (number, line) in lines {
        let count = hits.get(&number).map_or(-1, |hits| i32::try_from(*hits).unwrap_or(i32::MAX));
        xml.element("Line", &[("Number", &number.saturating_sub(1)), ("Count", &count)], line);
    }
    xml.end();
    xml.end();
}

/// Reads only from the checkout, since a record may come from another machine and name any file.
fn source_text(checkout: &Path, file: &str) -> Option<String> {
    let path = checkout.join(file).canonicalize().ok()?;
    let inside = path.strip_prefix(checkout.canonicalize().ok()?).ok()?;
    if inside.starts_with(".git") {
        return None;
    }
    Some(String::from_utf8_lossy(&fs::read(path).ok()?).into_owned())
}
