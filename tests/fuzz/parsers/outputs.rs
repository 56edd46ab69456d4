//! What compilers, tests and other tools print.

use std::io::BufReader;
use std::path::Path;

use gantry_ci::results::{self, Counts, Inspector, JunitWriter, Status, WarningReader};
use gantry_stats::{Collector, Hardware, Log, Verdict};

use super::saved_as;

/// Whatever is read can be written as JUnit, and then has the same counts.
pub fn test_report(input: &[u8]) -> bool {
    let mut cases = Vec::new();
    if results::read(input, |case| cases.push(case)).is_err() {
        return false;
    }
    let (_folder, file) = saved_as("junit.xml", b"");
    let mut writer = JunitWriter::create(&file).unwrap();
    let mut counts = Counts::default();
    for case in &cases {
        writer.add(case).unwrap();
        counts.add(case.status);
    }
    writer.finish().unwrap();
    let mut again = Counts::default();
    results::read_file(&file, |case| again.add(case.status)).unwrap();
    assert_eq!(again, counts);
    true
}

/// A finding always fails its test, and it does not matter in which pieces the output comes.
pub fn test_output(input: &[u8]) -> bool {
    let in_pieces_of = |size: usize| {
        let mut inspector = Inspector::new();
        input.chunks(size).for_each(|piece| inspector.read(piece));
        inspector.finish()
    };
    let inspection = in_pieces_of(usize::MAX);
    assert_eq!(in_pieces_of(7), inspection);
    assert!(!inspection.has_finding || inspection.status == Some(Status::Failed));
    let text = String::from_utf8_lossy(input);
    results::explain_test(&text);
    results::explain_test(&inspection.evidence);
    results::machine_fault(&text);
    inspection.status.is_some()
}

/// An error or a warning is told in one line, in whichever pieces the log is read.
pub fn build_log(input: &[u8]) -> bool {
    let source = Path::new("/src");
    let error = results::first_error(input, source).unwrap();
    assert_eq!(results::first_error(BufReader::with_capacity(7, input), source).unwrap(), error);
    let text = String::from_utf8_lossy(input);
    results::machine_fault(&text);
    let mut reader = WarningReader::default();
    let warnings = text.lines().filter_map(|line| reader.read_line(line));
    let mut messages = Vec::from_iter(warnings.map(|warning| warning.message));
    messages.extend(error.map(|error| error.message));
    assert!(messages.iter().all(|message| !message.contains('\n')), "{messages:?}");
    !messages.is_empty()
}

pub fn cobertura(input: &[u8]) -> bool {
    let (_folder, file) = saved_as("coverage.xml", input);
    let Ok(coverage) = results::read_cobertura(&file) else { return false };
    assert!((0.0..=100.0).contains(&coverage.lines().percent()));
    true
}

/// No time is one that would make a comparison meaningless.
pub fn benchmarks(input: &[u8]) -> bool {
    let (_folder, file) = saved_as("benchmarks.json", input);
    let Ok(measurements) = results::read_benchmarks(&file) else { return false };
    for seconds in measurements.values().flat_map(|measurement| &measurement.seconds) {
        assert!(seconds.is_finite() && *seconds >= 0.0, "{seconds}");
    }
    true
}

/// What is collected from a log can be stored.
pub fn simulator_log(input: &[u8]) -> bool {
    Verdict::of(input, input).unwrap();
    let (_folder, file) = saved_as("app.o1", input);
    let logs = [Log::new("app/NO_ARGS", "GPU", file)];
    let Ok(collected) = Collector::new().unfinished(true).collect(&logs) else { return false };
    super::files::statistics(collected.per_kernel().to_csv().as_bytes());
    assert!(super::files::statistics(collected.per_app().to_csv().as_bytes()));
    true
}

/// A profile that was taken once is taken again, as a second run of the same program.
pub fn profile(input: &[u8]) -> bool {
    let mut hardware = Hardware::default();
    if hardware.add("app/NO_ARGS", input).is_err() {
        return false;
    }
    hardware.add("app/NO_ARGS", input).unwrap();
    true
}
