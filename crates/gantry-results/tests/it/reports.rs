use std::fs;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use gantry_results::{Counts, Status, TestCase, read, read_file};

use crate::project::Project;

pub(crate) fn cases(report: impl Read) -> Vec<TestCase> {
    let mut cases = Vec::new();
    read(report, |case| cases.push(case)).unwrap();
    cases
}

fn refusal(report: impl Read) -> String {
    read(report, drop).unwrap_err().to_string()
}

fn ctest_with(value: &str) -> String {
    let results = format!("<Results><Measurement>{value}</Measurement></Results>");
    format!(
        r#"<Site><Testing><Test Status="failed"><Name>t</Name>{results}</Test></Testing></Site>"#
    )
}

const JUNIT: &str = "<?xml version=\"1.0\"?>\n<testsuite name=\"s\">
<testcase name=\"café &amp; co\" time=\"1.5\"><failure>one\ntwo</failure></testcase>\n</testsuite>";
const JSON: &str = r#"{"testsuites": [{"testsuite": [
{"name": "café & co", "classname": "s", "status": "RUN", "time": "1.5s",
 "failures": [{"failure": "one\ntwo"}]}]}]}"#;

#[test]
fn only_a_test_meant_not_to_run_is_skipped() {
    let lists = r#"cmake_minimum_required(VERSION 3.16)
project(p NONE)
include(CTest)
add_test(pass true)
add_test(NAME fail COMMAND sh -c "printf '\\033[31mred\\n'; exit 3")
add_test(crash sh -c "kill -SEGV $$")
add_test(hang sleep 60)
add_test(missing no-such-program)
add_test(NAME unstartable COMMAND ${CMAKE_SOURCE_DIR}/no-interpreter)
add_test(after true)
add_test(off true)
add_test(skip sh -c "exit 77")
set_tests_properties(hang PROPERTIES TIMEOUT 0.2)
set_tests_properties(fail PROPERTIES FIXTURES_SETUP data)
set_tests_properties(after PROPERTIES FIXTURES_REQUIRED data)
set_tests_properties(off PROPERTIES DISABLED ON)
set_tests_properties(skip PROPERTIES SKIP_RETURN_CODE 77)
"#;
    let project =
        Project::new(&[("CMakeLists.txt", lists), ("no-interpreter", "#!/no/such/shell\n")]);
    let ctest = "ctest -T Test --output-junit junit.xml";
    project.run(&format!(
        "chmod +x no-interpreter; cmake -B b; cd b; {ctest}; cp Testing/2*/Test.xml ."
    ));
    let open = |name| cases(fs::File::open(project.dir().join("b").join(name)).unwrap());
    let (native, junit) = (open("Test.xml"), open("junit.xml"));

    assert_eq!((native.len(), junit.len()), (9, 9));
    for cases in [&native, &junit] {
        let mut started: Vec<_> =
            cases.iter().filter(|case| case.started).map(|case| &case.name).collect();
        started.sort();
        assert_eq!(started, ["crash", "fail", "hang", "pass"]);
    }
    for (name, status, message) in [
        ("pass", Status::Passed, None),
        ("fail", Status::Failed, Some("exit code 3")),
        ("crash", Status::Failed, Some("SEGFAULT")),
        ("hang", Status::Failed, Some("timeout")),
        ("missing", Status::Failed, Some("executable not found")),
        ("after", Status::Failed, Some("fixture failed")),
        ("off", Status::Skipped, Some("disabled")),
        ("skip", Status::Skipped, Some("SKIP_RETURN_CODE=77")),
    ] {
        let find =
            |cases: &[TestCase]| cases.iter().find(|case| case.name == name).unwrap().clone();
        let case = find(&native);
        assert_eq!((case.status, case.message.as_deref()), (status, message), "{name}");
        assert_eq!(find(&junit).status, status, "{name}");
        if name == "fail" {
            assert_eq!(case.output, "\x1b[31mred\n");
            assert!(case.command.unwrap().contains("exit 3"));
        }
    }
}

#[test]
fn a_report_reads_the_same_however_it_was_saved() {
    let mut expected = TestCase::new("s", "café & co", Status::Failed);
    expected.duration = Duration::from_millis(1500);
    (expected.message, expected.output) = (Some("one two".into()), "one\ntwo\n".into());
    for report in [JUNIT, JSON] {
        let marked = format!("\u{feff}{}\r\n", report.replace('\n', "\r\n"));
        let little = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [report.into(), marked.into_bytes(), little, big] {
            assert_eq!(cases(&bytes[..]), [expected.clone()]);
        }
    }
    assert_eq!(
        cases(&b"<testsuite><testcase name='a\xffb'/></testsuite>"[..])[0].name,
        "a\u{fffd}b"
    );
}

#[test]
fn a_report_cut_anywhere_is_refused() {
    for report in [JUNIT, JSON, &ctest_with("<Value><![CDATA[a]]>&lt;</Value>")] {
        for length in 1..report.len() {
            let reason = refusal(&report.as_bytes()[..length]);
            assert!(reason.contains("cut short"), "{length}: {reason}");
        }
    }
}

#[test]
fn what_is_not_one_whole_report_is_refused_with_its_place() {
    for (report, says) in [
        ("", "line 1, column 1: the report is empty"),
        ("\nAll tests passed", "line 2, column 1: this is neither XML nor JSON"),
        ("<html></html>", "column 7: <html> does not start a test report"),
        (r#"{"tests": 3}"#, "no \"testsuites\""),
        ("<Site><Build/></Site>", "no <Testing>"),
        ("<Site><Testing><Test Status='odd'/></Testing></Site>", "\"odd\""),
        ("<testsuite>\n\n<testcase name='a'></testsuite>\n", "line 3, column 32"),
        ("<testsuite/>\n<testsuite/>", "one report in each file"),
        ("<!DOCTYPE a [<!ENTITY big 'x'>]><testsuite>&big;</testsuite>", "&big;"),
        (&"<testsuite>".repeat(100), "limit of 64"),
    ] {
        let reason = refusal(report.as_bytes());
        assert!(reason.contains(says), "{report}: {reason}");
    }
    let project = Project::new(&[("cut.xml", "<testsuite>")]);
    for (name, says) in
        [("cut.xml", "cut.xml: line 1, column 12"), ("gone.xml", "gone.xml: No such")]
    {
        assert!(read_file(project.dir().join(name), drop).unwrap_err().to_string().contains(says));
    }
}

#[test]
fn an_endless_item_is_refused() {
    for start in ["<testsuite name='", "<testsuite><![CDATA[", "{\""] {
        assert!(refusal(start.as_bytes().chain(std::io::repeat(b'a'))).contains("32 MiB"));
    }
}

#[test]
fn long_output_keeps_its_start_and_end_compressed_or_not() {
    let text = format!("start{}end", "x".repeat(3 << 20));
    let zlib = miniz_oxide::deflate::compress_to_vec_zlib(text.as_bytes(), 1);
    let base64 = base64::engine::general_purpose::STANDARD.encode(zlib);
    let output = |attributes: &str, text: &str| {
        cases(ctest_with(&format!("<Value {attributes}>{text}</Value>")).as_bytes())
            .remove(0)
            .output
    };
    let gzip = r#"encoding="base64" compression="gzip""#;
    let plain = output("", &text);
    assert!(plain.starts_with("startx") && plain.ends_with("xend") && plain.len() < 513 << 10);
    assert!(plain.contains("2621448 bytes left out") && plain == output(gzip, &base64));
    assert!(output(gzip, &base64[..400]).contains("damaged"));
}

#[test]
fn a_skip_hides_a_failure_only_where_the_test_may_fail() {
    for (inside, status) in [
        ("<failure/><skipped/>", Status::Failed),
        ("<error/>", Status::Failed),
        ("<skipped message='TEST_CASE tagged with !mayfail'/><failure/>", Status::Skipped),
        ("<flakyFailure/>", Status::Passed),
    ] {
        let report = format!("<testsuite><testcase name='a'>{inside}</testcase></testsuite>");
        assert_eq!(cases(report.as_bytes())[0].status, status, "{inside}");
    }
}

#[test]
fn only_catch2s_totals_tell_an_expected_failure_from_a_real_one() {
    let fails = "<testcase name='a'><failure/></testcase>";
    let passes = "<testcase name='a'/>";
    for (header, inside, expected) in [
        ("hostname='tbd' errors='0' failures='0'", fails, &[Status::Skipped][..]),
        ("hostname='tbd' errors='0' failures='1'", fails, &[Status::Failed]),
        ("hostname='tbd' errors='1' failures='0'", fails, &[Status::Failed]),
        ("hostname='tbd' errors='0' failures='1'", passes, &[Status::Passed, Status::Failed]),
        ("hostname='tbd'", fails, &[Status::Failed]),
        ("hostname='node1' errors='0' failures='0'", fails, &[Status::Failed]),
        ("hostname='node1' errors='0' failures='1'", passes, &[Status::Passed]),
    ] {
        let report = format!("<testsuite {header}>{inside}</testsuite>");
        let statuses: Vec<_> = cases(report.as_bytes()).iter().map(|case| case.status).collect();
        assert_eq!(statuses, expected, "{report}");
    }
}

#[test]
fn a_case_saved_before_it_had_the_field_has_started() {
    let mut saved = serde_json::to_value(TestCase::new("s", "a", Status::Passed)).unwrap();
    saved.as_object_mut().unwrap().remove("started").unwrap();
    assert!(serde_json::from_value::<TestCase>(saved).unwrap().started);
}

#[test]
#[ignore = "needs shared"]
fn needs_shared_public_reports_have_their_known_counts() {
    let reports = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/reports");
    let table = fs::read_to_string(reports.join("expected.tsv")).unwrap();
    assert!(table.lines().count() > 1);
    for (file, expected) in table.lines().skip(1).map(|row| row.split_once('\t').unwrap()) {
        let mut counts = Counts::default();
        read_file(reports.join(file), |case| counts.add(case.status)).unwrap();
        let Counts { total, passed, failed, skipped, .. } = counts;
        assert_eq!(format!("{total}\t{passed}\t{failed}\t{skipped}"), expected, "{file}");
    }
}
