//! Changes the tests that one call of CTest sees, with no change to the project.
//!
//! A few lines at the top of the tree's `CTestTestfile.cmake` hand over to a file that a variable
//! names, and do nothing without it. That file, `rules.cmake`, stands in for `add_test`, through
//! which every test passes, even one that a framework discovers. Those of `discover_tests` do not, so
//! it is refused wherever a rule must reach every test.

use std::fs;

use gantry_exec::Cmd;
use gantry_exec::support::AtPath;
use sha1_smol::Sha1;

use crate::error::Error;
use crate::files;
use crate::steps::Configured;

const VARIABLE: &str = "GANTRY_CTEST_RULES";
const HAND_OVER: &str = r#"if(DEFINED ENV{GANTRY_CTEST_RULES})
  include("$ENV{GANTRY_CTEST_RULES}" NO_POLICY_SCOPE)
  return()
endif()
"#;

/// The variables that `rules.cmake` reads, as CMake code.
#[derive(Default)]
pub(super) struct Rules(String);

impl Rules {
    /// Whether CTest can follow rules, which takes `cmake_language`.
    pub(super) fn are_possible(built: &Configured) -> bool {
        !built.tools.cmake_is_before(3, 18)
    }

    /// Fails if CTest is too old for the rules that `feature` needs.
    pub(super) fn require(built: &Configured, feature: &str) -> Result<(), Error> {
        if Self::are_possible(built) {
            return Ok(());
        }
        Err(Error::MachineLacks(format!(
            "{feature} needs CMake 3.18 or newer, and {} is older: put a newer one on PATH",
            built.tools.beside_cmake("cmake").display()
        )))
    }

    /// Keeps the test `name` from being added at all.
    pub(super) fn leave_out(&mut self, name: &str) {
        self.set_for_test("left_out", name, "TRUE");
        self.set("leaves_out", "TRUE");
    }

    /// Has the test `name` start before those with a lower cost, unless the project gives it one.
    pub(super) fn set_cost(&mut self, name: &str, seconds: f64) {
        self.set_for_test("cost", name, &seconds.to_string());
    }

    /// Has each test ask for these resource groups, and start behind `start-test.sh`, which narrows
    /// the variable `mask`.
    pub(super) fn give_groups(&mut self, groups: &str, mask: &str) {
        self.set("groups", groups);
        self.set("mask", mask);
    }

    /// Leaves the test `name` with the resource groups that the project gave it.
    pub(super) fn keep_groups(&mut self, name: &str) {
        self.set_for_test("has_groups", name, "TRUE");
    }

    /// Drops all the resource groups that the project gives.
    pub(super) fn ignore_groups(&mut self) {
        self.set("ignores_groups", "TRUE");
    }

    /// Keeps CTest's jobserver from the tests, of which a killed one would not return its tokens.
    pub(super) fn hide_jobserver(&mut self) {
        self.set("hides_jobserver", "TRUE");
    }

    /// Names the checker's command, and the folder that holds a folder of logs for each test.
    pub(super) fn use_checker(&mut self, command: &[String], logs: &str) {
        self.set("checker", &command.join(";"));
        self.set("checker_logs", logs);
    }

    /// Puts the checker before the word at `position` in the test's command, which is `program`.
    pub(super) fn check(&mut self, name: &str, position: usize, program: &str) {
        // The test's name comes before its command.
        self.set_for_test("checked_word", name, &(position + 1).to_string());
        self.set_for_test("checked_program", name, program);
    }

    fn set_for_test(&mut self, rule: &str, name: &str, value: &str) {
        self.set(&format!("{rule}_{}", Sha1::from(name).hexdigest()), value);
    }

    fn set(&mut self, rule: &str, value: &str) {
        self.0 += &format!("set(gantry_{rule} [[{value}]])\n");
    }

    /// Puts the rules into the tree. A test that builds can make CMake write the tree's list of
    /// tests afresh, so this comes before each call of CTest.
    pub(super) fn install(&self, built: &Configured) -> Result<(), Error> {
        let list = built.dir().join("CTestTestfile.cmake");
        if self.0.is_empty() || !list.exists() {
            return Ok(());
        }
        let rules = format!("{}\n{}", self.0, include_str!("rules.cmake"));
        files::write(&built.tree.own_file("rules.cmake"), &rules)?;
        let tests = fs::read(&list).at(&list)?;
        if !tests.starts_with(HAND_OVER.as_bytes()) {
            fs::write(&list, [HAND_OVER.as_bytes(), &tests].concat()).at(&list)?;
        }
        Ok(())
    }

    /// Has `ctest` follow the installed rules.
    pub(super) fn apply(&self, built: &Configured, ctest: Cmd) -> Cmd {
        if self.0.is_empty() {
            return ctest;
        }
        ctest.env(VARIABLE, built.tree.own_file("rules.cmake"))
    }
}
