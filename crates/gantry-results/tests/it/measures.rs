//! Warnings, coverage and benchmarks, in the layouts of tools that cannot run here and when damaged.

use gantry_results::{WarningReader, read_benchmarks, read_cobertura};
use tempfile::NamedTempFile;

fn warnings(log: &str) -> Vec<String> {
    let mut reader = WarningReader::default();
    let found = log.lines().filter_map(|line| reader.read_line(line));
    found
        .map(|it| format!("{} {} {}", it.location, it.message, it.check.unwrap_or_default()))
        .collect()
}

#[test]
fn each_compilers_layout_of_a_warning_is_read() {
    for (log, expected) in [
        ("\x1b[1ma.c:3:5:\x1b[m \x1b[35mwarning: \x1b[mno [\x1b[35m-Wx\x1b[m]\r", "a.c:3:5 no -Wx"),
        ("a.c:3: warning: index is past a [n]", "a.c:3 index is past a [n] "),
        ("k.cu(7): warning #177-D: variable \"n\" is idle", "k.cu:7 variable \"n\" is idle #177-D"),
        ("k.cu(7): warning: idle", "k.cu:7 idle "),
        ("\"k.cpp\", line 7: warning: idle", "k.cpp:7 idle "),
        ("NVFORTRAN-W-0155-idle (h.f90: 4)", "h.f90:4 idle "),
        ("ftn-7212 ftn: WARNING HEAT, File = h.f90, Line = 4\n  idle", "h.f90:4 idle "),
        (
            "h.f90:4:9:\n\n    4 | x\n      | 1\nh.f90:2:1:\n\n    2 | y\nWarning: no [-Wx]",
            "h.f90:4:9 no -Wx",
        ),
    ] {
        assert_eq!(warnings(log), [expected], "{log}");
    }
}

#[test]
fn errors_quoted_source_and_words_with_no_place_are_no_warnings() {
    let log = "a.c:3:5: error: no [-Werror=x]\n    3 | puts(\"b.c:1: warning: no\");\n\
               ld: warning: no place\nh.f90:4:9:\n\nError: no\nWarning: of something else\n\
               12:30: warning: it is noon\na.c:3:5: note: warning: no";
    assert_eq!(warnings(log), [""; 0]);
}

fn file(text: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

const COBERTURA: &str = r#"<?xml version="1.0"?><!DOCTYPE coverage SYSTEM "coverage-04.dtd">
<coverage><sources><source>/b</source></sources><packages><package><classes><class filename="a &amp; b.c">
<methods><method><lines><line number="2" hits="5"/></lines></method></methods>
<lines><line number="2" hits="5"><conditions/></line><line number="3" hits="0"/></lines>
</class></classes></package></packages></coverage>"#;

const BENCHMARKS: &str = r#"{
  "context": {
    "caches": [
    ]
  },
  "benchmarks": [
    {
      "run_name": "each",
      "real_time": 2.0e+00,
      "time_unit": "ms",
      "lost": NaN
    },
    {
      "run_name": "each",
      "aggregate_name": "median",
      "real_time": 9.0e+00,
      "time_unit": "ms"
    },
    {
      "run_name": "summed up",
      "aggregate_name": "median",
      "rate": -Infinity,
      "real_time": 3.0e+00,
      "time_unit": "s"
    },
    {
      "run_name": "skipped",
      "skipped": true,
      "real_time": 0.0e+00,
      "time_unit": "ns"
    },
    {
      "run_name": "broken",
      "error_occurred": true,
      "error_message": "no NaN",
      "real_time": 0.0e+00,
      "time_unit": "ns"
    }
  ]"#;

#[test]
fn a_line_that_a_method_lists_again_counts_once() {
    let coverage = read_cobertura(file(COBERTURA.as_bytes()).path()).unwrap();
    assert_eq!(coverage.files["a & b.c"], [(2, 5), (3, 0)].into());
}

#[test]
fn a_benchmark_that_gave_up_or_skipped_has_no_time() {
    let read = read_benchmarks(file(BENCHMARKS.as_bytes()).path()).unwrap();
    let seconds = Vec::from_iter(read.iter().map(|(name, it)| (name.as_str(), &it.seconds[..])));
    assert_eq!(
        seconds,
        [("broken", &[][..]), ("each", &[0.002]), ("skipped", &[]), ("summed up", &[3.0])]
    );
    assert_eq!(read["broken"].error.as_deref(), Some("no NaN"));
}

#[test]
fn a_report_that_is_cut_anywhere_is_an_error() {
    for length in 0..COBERTURA.len() {
        assert!(read_cobertura(file(&COBERTURA.as_bytes()[..length]).path()).is_err(), "{length}");
    }
    for length in 1..BENCHMARKS.len() {
        assert!(
            read_benchmarks(file(&BENCHMARKS.as_bytes()[..length]).path()).is_err(),
            "{length}"
        );
    }
}
