//! The tests that a tree defines, and what the project says about each of them.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use gantry_exec::Cmd;
use serde::Deserialize;
use serde_json::Value;

use crate::error::Error;
use crate::files;
use crate::steps::Configured;

/// Listing may run test programs to discover their cases, and may wait in a launcher's queue.
pub(super) const PATIENCE: Duration = Duration::from_secs(24 * 3600);

/// Takes the tests that the project ignores from its settings for CTest, but not its commands.
const CUSTOM: &str = r#"include("${CMAKE_CURRENT_LIST_DIR}/../../CTestCustom.cmake" OPTIONAL
  RESULT_VARIABLE gantry_found)
if(NOT gantry_found)
  include("${CMAKE_CURRENT_LIST_DIR}/../../CTestCustom.ctest" OPTIONAL)
endif()
unset(CTEST_CUSTOM_PRE_TEST)
unset(CTEST_CUSTOM_POST_TEST)
"#;

const HAS_SPEC: &str = "The project names a resource spec file.";

/// Tests by name. Tests in different folders may share one.
#[derive(Debug, Default)]
pub(super) struct Listing {
    tests: BTreeMap<String, Vec<Listed>>,
    /// Whether the project sets `CTEST_RESOURCE_SPEC_FILE`.
    pub(super) names_resource_spec: bool,
}

#[derive(Debug, Deserialize)]
struct Listed {
    name: String,
    /// It is empty if CTest cannot find the program.
    #[serde(default)]
    command: Box<[String]>,
    #[serde(default)]
    properties: Box<[Property]>,
}

#[derive(Debug, Deserialize)]
struct Property {
    name: String,
    value: Value,
}

impl Listed {
    fn property(&self, name: &str) -> Option<&Value> {
        let property = self.properties.iter().find(|property| property.name == name)?;
        Some(&property.value)
    }

    fn has_any(&self, names: [&str; 2]) -> bool {
        names.iter().any(|name| self.property(name).is_some())
    }
}

impl Listing {
    /// Runs `command`, which is `ctest --show-only=json-v1` with any filters.
    pub(super) fn ask(built: &Configured, command: Cmd) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Answer {
            tests: Vec<Listed>,
        }

        // In the tree itself, CTest would run the commands of CTestCustom.cmake even for a listing.
        let folder = built.tree.own_file("listing");
        let list = format!(
            "subdirs(../..)\nif(CTEST_RESOURCE_SPEC_FILE)\n  message(\"{HAS_SPEC}\")\nendif()\n"
        );
        files::write(&folder.join("CTestTestfile.cmake"), &list)?;
        files::write(&folder.join("CTestCustom.cmake"), CUSTOM)?;
        let answer = built.exec.probe(command.dir(folder).timeout(PATIENCE))?;
        // Discovering tests may print lines of its own first.
        let start = answer.stdout.rfind("\n{\n").unwrap_or(0);
        // CTest then lists no test, and succeeds.
        if answer.stdout[..start].contains("RegularExpression::compile()") {
            return Err(Error::Refused(
                "CTest cannot read a pattern that chooses tests: write a regular expression, such \
                 as `mpi` or `^mpi.*big$`, and not one like `*mpi*`"
                    .to_owned(),
            ));
        }
        let mut values = serde_json::Deserializer::from_str(&answer.stdout[start..]).into_iter();
        let Some(Ok(Answer { tests })) = values.next() else {
            let problem = format!("it cannot list them\n{}", answer.stderr.trim_end());
            return Err(Error::CtestProblem(problem));
        };
        let names_resource_spec =
            answer.stderr.contains(HAS_SPEC) || answer.stdout[..start].contains(HAS_SPEC);
        drop(answer);
        let mut listing = Self { tests: BTreeMap::new(), names_resource_spec };
        for test in tests {
            // Room for namesakes, which are rare, would double the memory of a large suite.
            let namesakes = listing.tests.entry(test.name.clone()).or_default();
            namesakes.reserve_exact(1);
            namesakes.push(test);
        }
        Ok(listing)
    }

    pub(super) fn names(&self) -> BTreeSet<&str> {
        self.tests.keys().map(String::as_str).collect()
    }

    fn named(&self, name: &str) -> &[Listed] {
        self.tests.get(name).map_or(&[], Vec::as_slice)
    }

    /// How many tests have this name.
    pub(super) fn count(&self, name: &str) -> usize {
        self.named(name).len()
    }

    /// Whether a test of this name has the property.
    pub(super) fn has(&self, name: &str, property: &str) -> bool {
        self.named(name).iter().any(|test| test.property(property).is_some())
    }

    /// Whether any test has the property.
    pub(super) fn any_has(&self, property: &str) -> bool {
        self.tests.keys().any(|name| self.has(name, property))
    }

    /// The program and the arguments of the tests of this name.
    pub(super) fn command(&self, name: &str) -> impl Iterator<Item = &str> {
        self.named(name).iter().flat_map(|test| &test.command).map(String::as_str)
    }

    /// A property that is one text, such as `WORKING_DIRECTORY`, of the first test of this name.
    pub(super) fn text(&self, name: &str, property: &str) -> Option<&str> {
        self.named(name).first()?.property(property)?.as_str()
    }

    /// The items of a property that is a list, such as `DEPENDS`.
    pub(super) fn values(&self, name: &str, property: &str) -> impl Iterator<Item = &str> {
        let lists = self.named(name).iter().filter_map(|test| test.property(property)?.as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    /// The labels of each test of this name.
    pub(super) fn labels_of_each(&self, name: &str) -> impl Iterator<Item = Vec<&str>> {
        self.named(name).iter().map(|test| {
            let labels = test.property("LABELS").and_then(Value::as_array);
            labels.into_iter().flatten().filter_map(Value::as_str).collect()
        })
    }

    /// The same, less the tests with these names.
    pub(super) fn without(mut self, names: &BTreeSet<String>) -> Self {
        self.tests.retain(|name, _| !names.contains(name));
        self
    }

    /// Whether the project has said how to judge the test that ran in `folder`.
    pub(super) fn has_own_rule(&self, name: &str, folder: &str) -> bool {
        let has_rule = |test: &Listed| test.has_any(["WILL_FAIL", "PASS_REGULAR_EXPRESSION"]);
        match self.named(name) {
            [only] => has_rule(only),
            namesakes => namesakes.iter().any(|test| {
                has_rule(test) && test.property("WORKING_DIRECTORY").is_some_and(|it| it == folder)
            }),
        }
    }

    /// Whether the test counts as skipped merely for printing a framework's word for that, as
    /// `gtest_discover_tests` arranges. Such a rule says nothing about a failure beside the skip.
    pub(super) fn skips_on_frameworks_word(&self, name: &str) -> bool {
        self.named(name).iter().all(|test| {
            let expressions = test.property("SKIP_REGULAR_EXPRESSION").and_then(Value::as_array);
            let is_frameworks = |it: &Value| it.as_str().is_some_and(|it| it.contains("SKIPPED"));
            test.property("SKIP_RETURN_CODE").is_none()
                && expressions.is_some_and(|all| all.iter().all(is_frameworks))
        })
    }

    /// Whether the test needs a fixture.
    pub(super) fn requires_fixture(&self, name: &str) -> bool {
        self.has(name, "FIXTURES_REQUIRED")
    }

    /// Whether the test sets up or cleans up for others.
    pub(super) fn is_fixture(&self, name: &str) -> bool {
        let is_fixture = |test: &Listed| test.has_any(["FIXTURES_SETUP", "FIXTURES_CLEANUP"]);
        let tests = self.named(name);
        !tests.is_empty() && tests.iter().all(is_fixture)
    }

    /// These tests and all that must run before them.
    ///
    /// CTest lists a fixture's set-up among what its tests depend on, and those tests among what
    /// its clean-up depends on.
    pub(super) fn with_dependencies<'a>(
        &'a self,
        names: impl IntoIterator<Item = &'a str>,
    ) -> BTreeSet<&'a str> {
        let mut found = BTreeSet::new();
        let mut unvisited = Vec::from_iter(names);
        while let Some(name) = unvisited.pop() {
            if !found.insert(name) {
                continue;
            }
            unvisited.extend(self.values(name, "DEPENDS"));
        }
        found
    }
}
