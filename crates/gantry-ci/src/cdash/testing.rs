//! Makes CDash's files for a stage's tests, and for what sanitizers found in them.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use anyhow::Result;
use gantry_pipeline::record::{Case, Failure};
use gantry_results::{Status, read_file};

use super::build::{Build, File};
use crate::report::xml::Xml;
use crate::view::text::truncate;

/// How much of a test's output is sent. These are CTest's own limits.
const OUTPUT_OF_PASS: usize = 1 << 10;
const OUTPUT_OF_FAILURE: usize = 300 << 10;

/// The outputs of the tests that have one name, in the order in which they ran.
type Outputs = BTreeMap<String, VecDeque<String>>;

/// Fails if `junit.xml`, which has the tests' output, cannot be read.
pub(super) fn results(build: &Build<'_>) -> Result<Option<File>> {
    let cases = &build.stage.cases;
    if cases.is_empty() {
        return Ok(None);
    }
    let mut outputs = outputs(build)?;
    let period = build.period("test ");
    let mut xml = build.begin("Testing", &[]);
    period.write_start(&mut xml, "StartTestTime");
    add_list(&mut xml, cases.iter().map(|case| name_of(&case.suite, &case.name)));
    for case in cases {
        let name = name_of(&case.suite, &case.name);
        let output = outputs.get_mut(&name).and_then(VecDeque::pop_front).unwrap_or_default();
        add_result(&mut xml, &name, case, &output);
    }
    period.write_end(&mut xml, "EndTestTime");
    Ok(Some(File::new("Test", xml)))
}

fn outputs(build: &Build<'_>) -> Result<Outputs> {
    let mut outputs = Outputs::new();
    read_file(build.run.out.join("junit.xml"), |case| {
        // There a test's class is `STAGE`, or `STAGE/TREE` outside the main tree.
        let (stage, tree) = case.suite.split_once('/').unwrap_or((&case.suite, ""));
        if stage == build.stage.name {
            let limit =
                if case.status == Status::Failed { OUTPUT_OF_FAILURE } else { OUTPUT_OF_PASS };
            let output = case.output.chars().take(limit).collect();
            outputs.entry(name_of(tree, &case.name)).or_default().push_back(output);
        }
    })?;
    Ok(outputs)
}

fn name_of(tree: &str, test: &str) -> String {
    if tree.is_empty() || tree == "main" { test.to_owned() } else { format!("{tree}/{test}") }
}

fn add_list(xml: &mut Xml, names: impl Iterator<Item = String>) {
    xml.begin("TestList", &[]);
    for name in names {
        xml.element("Test", &[], format!("./{name}"));
    }
    xml.end();
}

/// Begins a test's element, and its results in that.
fn begin_test(xml: &mut Xml, name: &str, status: &str, command: &str) {
    xml.begin("Test", &[("Status", &status)]);
    xml.element("Name", &[], name);
    xml.element("Path", &[], ".");
    xml.element("FullName", &[], format!("./{name}"));
    xml.element("FullCommandLine", &[], command);
    xml.begin("Results", &[]);
}

fn add_result(xml: &mut Xml, name: &str, case: &Case, output: &str) {
    let (status, completion) = match case.status {
        Status::Passed => ("passed", "Completed"),
        Status::Failed => ("failed", case.message.as_deref().unwrap_or("Completed")),
        // CDash counts any other test that did not run against the build.
        _ => ("notrun", "Disabled"),
    };
    begin_test(xml, name, status, "");
    for (kind, measurement, value) in [
        ("numeric/double", "Execution Time", case.seconds.to_string()),
        ("text/string", "Completion Status", truncate(completion, 200).to_string()),
    ] {
        xml.begin("NamedMeasurement", &[("type", &kind), ("name", &measurement)]);
        xml.element("Value", &[], value);
        xml.end();
    }
    xml.begin("Measurement", &[]);
    xml.element("Value", &[], output);
    xml.end();
    xml.end();
    xml.end();
}

pub(super) fn findings(build: &Build<'_>) -> Option<File> {
    let mut findings = Vec::new();
    for failure in build.stage.failures.iter().filter(|failure| failure.checker.is_some()) {
        let tree = failure.tree.as_deref().unwrap_or_default();
        for test in failure.test.iter().chain(&failure.also_in) {
            findings.push((name_of(tree, test), failure));
        }
    }
    let checker = findings.first()?.1.checker.as_ref()?;
    let period = build.period("test ");
    let mut xml = build.begin("DynamicAnalysis", &[("Checker", checker)]);
    period.write_start(&mut xml, "StartTestTime");
    add_list(&mut xml, findings.iter().map(|(name, _)| name.clone()));
    for (name, failure) in &findings {
        begin_test(&mut xml, name, "failed", &failure.repeat);
        xml.element("Defect", &[("type", &kind_of(failure))], 1);
        xml.end();
        xml.element("Log", &[], format!("{}\n{}", failure.headline(), failure.excerpt.join("\n")));
        xml.end();
    }
    xml.begin("DefectList", &[]);
    for kind in BTreeSet::from_iter(findings.iter().map(|(_, failure)| kind_of(failure))) {
        xml.element("Defect", &[("Type", &kind)], "");
    }
    xml.end();
    period.write_end(&mut xml, "EndTestTime");
    Some(File::new("DynamicAnalysis", xml))
}

/// The cause without its sizes and addresses, since CDash gives each kind a column.
fn kind_of(finding: &Failure) -> String {
    let cause = finding.message.split(" (").next().unwrap_or_default();
    let words = cause.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit()));
    Vec::from_iter(words.take(5)).join(" ")
}
