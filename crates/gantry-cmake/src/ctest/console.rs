//! What CTest itself prints while it runs: its progress, and its own problems.

use gantry_results::{Status, TestCase};

use crate::lines::ReadLines;

/// With a failed test beside them, these leave no other trace in the exit code or the report.
const PROBLEMS: [&str; 2] = ["Problem executing ", "The stop time has been passed"];

#[derive(Default)]
pub(super) struct Console {
    /// The tests so far. They are all there is when CTest is stopped before it writes its report.
    pub(super) cases: Vec<TestCase>,
    /// The first thing that went wrong beside the tests.
    pub(super) problem: Option<String>,
}

impl ReadLines for Console {
    /// A test's own lines start with its number and a colon.
    fn wants(line: &[u8]) -> bool {
        let mut rest = line;
        while let [b'0'..=b'9', after @ ..] = rest {
            rest = after;
        }
        // CTest counts from 1, so `0: ` is a launcher's label on one of CTest's own lines.
        !matches!(rest, [b':', ..]) || matches!(line, [b'0', ..])
    }

    fn read_line(&mut self, line: &str) {
        let line = line.strip_prefix("0: ").unwrap_or(line).trim();
        if PROBLEMS.iter().any(|problem| line.starts_with(problem)) {
            self.problem.get_or_insert_with(|| line.to_owned());
        }
        let Some((head, rest)) = line.split_once(": ") else { return };
        if head.starts_with("Start ") {
            let mut case = TestCase::new("", rest, Status::Failed);
            case.message = Some("still running when ctest was stopped".to_owned());
            self.cases.push(case);
        } else if head.contains(" Test ") && head.contains('#') {
            self.read_result(rest);
        }
    }
}

impl Console {
    /// Reads `name ....***Failed  0.1 sec`, which follows `3/9 Test #3: `.
    fn read_result(&mut self, text: &str) {
        for case in self.cases.iter_mut().rev() {
            let Some(result) = text.strip_prefix(&case.name) else { continue };
            let Some(result) = result.strip_prefix(" .") else { continue };
            let result = result.trim_start_matches(['.', '*', ' ']);
            let words = result.split("  ").next().unwrap_or(result);
            case.status = match words {
                "Skipped" | "Not Run (Disabled)" => Status::Skipped,
                _ if words.starts_with("Passed") => Status::Passed,
                _ => Status::Failed,
            };
            case.message = (case.status != Status::Passed).then(|| words.to_owned());
            return;
        }
    }
}
