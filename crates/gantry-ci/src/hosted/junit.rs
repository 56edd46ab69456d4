//! Keeps `junit.xml` small enough for a CI host to read.

use std::fs;
use std::path::Path;

use anyhow::{Result, ensure};
use gantry_results::{JunitWriter, Status, read_file};

/// GitLab reads no report of 30 MB or more.
pub(super) const GITLAB_LIMIT: u64 = 29_000_000;

/// If `junit.xml` in `out` is over `limit` bytes, it moves to `junit-full.xml`. What takes its
/// place has every case, and the output of as many failures as fit.
///
/// Fails on an I/O error, or if the report is still too large.
pub(super) fn shrink(out: &Path, limit: u64) -> Result<()> {
    let report = out.join("junit.xml");
    let full = out.join("junit-full.xml");
    if report.metadata()?.len() <= limit {
        return Ok(());
    }
    fs::copy(&report, &full)?;
    let mut writer = JunitWriter::create(&report)?;
    let mut written = Ok(());
    let mut room_for_output = limit / 3;
    read_file(&full, |mut case| {
        let size = case.output.len() as u64;
        if case.status == Status::Failed && size <= room_for_output {
            room_for_output -= size;
        } else {
            case.output.clear();
        }
        if written.is_ok() {
            written = writer.add(&case);
        }
    })?;
    written?;
    writer.finish()?;
    ensure!(
        report.metadata()?.len() <= limit,
        "junit.xml has too many tests for the host to show; split the stage"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use gantry_results::TestCase;

    use super::*;

    #[test]
    fn a_large_report_loses_output_but_no_case() {
        let out = tempfile::tempdir().unwrap();
        let report = out.path().join("junit.xml");
        let mut writer = JunitWriter::create(&report).unwrap();
        for index in 0..100 {
            let status = if index < 50 { Status::Passed } else { Status::Failed };
            let mut case = TestCase::new("gcc", format!("test{index}"), status);
            case.output = "x".repeat(10_000);
            writer.add(&case).unwrap();
        }
        writer.finish().unwrap();
        let original = fs::read(&report).unwrap();

        shrink(out.path(), 100_000).unwrap();
        let mut cases = Vec::new();
        read_file(&report, |case| cases.push(case)).unwrap();
        let with_output = cases.iter().filter(|case| !case.output.is_empty());
        let with_output: Vec<_> = with_output.map(|case| case.name.as_str()).collect();
        assert_eq!((cases.len(), &with_output[..]), (100, &["test50", "test51", "test52"][..]));
        assert_eq!(fs::read(out.path().join("junit-full.xml")).unwrap(), original);
        assert!(shrink(out.path(), 1_000).is_err());
    }
}
