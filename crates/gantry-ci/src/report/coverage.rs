//! Writes the coverage of all of a run's stages together, for CI hosts and other tools.

use std::collections::BTreeMap;

use anyhow::Result;
use gantry_pipeline::record::Run;
use gantry_results::{Coverage, LineCounts};

use super::write_beside;
use super::xml::Xml;

/// The lines that any stage has run, if one measured that.
pub(crate) fn of(run: &Run) -> Option<Coverage> {
    let mut all: Option<Coverage> = None;
    for coverage in run.stages.iter().filter_map(|stage| stage.coverage.as_ref()) {
        all.get_or_insert_default().add(&coverage.files);
    }
    all
}

/// Writes `coverage.xml` and `coverage.info`, if a stage measured coverage.
pub(super) fn write(run: &Run) -> Result<()> {
    let Some(coverage) = of(run) else { return Ok(()) };
    write_beside(run, "coverage.xml", &cobertura(run, &coverage))?;
    write_beside(run, "coverage.info", &lcov(&coverage))
}

fn cobertura(run: &Run, coverage: &Coverage) -> String {
    let rate = |counts: LineCounts| counts.percent() / 100.0;
    let all = coverage.lines();
    let mut xml = Xml::new();
    #[rustfmt::skip]
    xml.begin("coverage", &[
        ("line-rate", &rate(all)), ("lines-covered", &all.covered), ("lines-valid", &all.total),
        ("branch-rate", &0), ("branches-covered", &0), ("branches-valid", &0), ("complexity", &0),
        ("version", &"gantry"), ("timestamp", &(run.started as u64)),
    ]);
    xml.begin("sources", &[]);
    xml.element("source", &[], run.source.display());
    xml.end();
    xml.begin("packages", &[]);
    #[rustfmt::skip]
    xml.begin("package", &[
        ("name", &run.pipeline), ("line-rate", &rate(all)), ("branch-rate", &0), ("complexity", &0),
    ]);
    xml.begin("classes", &[]);
    for (file, lines) in &coverage.files {
        #[rustfmt::skip]
        xml.begin("class", &[
            ("name", file), ("filename", file), ("line-rate", &rate(LineCounts::of(lines.values()))),
            ("branch-rate", &0), ("complexity", &0),
        ]);
        xml.element("methods", &[], "");
        xml.begin("lines", &[]);
        for (number, hits) in lines {
            xml.element("line", &[("number", number), ("hits", hits), ("branch", &false)], "");
        }
        xml.end();
        xml.end();
    }
    xml.finish()
}

fn lcov(coverage: &Coverage) -> String {
    coverage.files.iter().map(|(file, lines)| lcov_record(file, lines)).collect()
}

fn lcov_record(file: &str, lines: &BTreeMap<u32, u64>) -> String {
    let mut record = format!("SF:{}\n", file.replace(['\n', '\r'], " "));
    for (number, hits) in lines {
        record += &format!("DA:{number},{hits}\n");
    }
    let LineCounts { covered, total, .. } = LineCounts::of(lines.values());
    record + &format!("LF:{total}\nLH:{covered}\nend_of_record\n")
}
