//! Finds the cause and the place of a failed step or test, in terms of the user's checkout.
//!
//! Recognising what compilers and test frameworks print is left to `gantry-results`.

use std::fs;
use std::path::Path;

use gantry_exec::Cmd;
use gantry_results::{
    Diagnostic, FailedCase, Location, MachineFault, TestCase, Warning, explain_test, first_error,
};

use super::blame::blame_exec;
use super::{Failure, Fault, Log, lacks, submodules};

const EXCERPT_LINES: usize = 12;
/// A command with more words than this would bury the cause.
const QUOTED_WORDS: usize = 8;

/// The checkout that failures are explained in.
#[derive(Clone, Copy)]
pub(crate) struct Checkout<'a>(pub(crate) &'a Path);

impl Checkout<'_> {
    /// Explains a command that failed, whose output is the latest step of `log`.
    pub(crate) fn explain_step(
        self,
        title: &str,
        error: &gantry_exec::Error,
        log: &Log,
    ) -> Failure {
        let gantry_exec::Error::Failed { exit, cmd, .. } = error else {
            return Failure::new(title, error.to_string(), blame_exec(error));
        };
        let message = if cmd.get_argv().len() > QUOTED_WORDS {
            format!("it {exit}")
        } else {
            format!("`{cmd}` {exit}")
        };
        let tail = log.end_of_step().unwrap_or_default();
        let mut failure = Failure::new(title, message, Fault::Code);
        failure.excerpt = last_lines(&tail);
        if let Ok(Some(diagnostic)) = log.whole_step().and_then(|step| first_error(step, self.0)) {
            failure.message.clone_from(&diagnostic.message);
            self.locate(&mut failure, diagnostic);
        }

        let blamed_submodules = submodules::to_blame(self.0, &failure.message, &tail);
        if !blamed_submodules.is_empty() {
            failure.message = submodules::lack(&blamed_submodules);
            failure.fault = Fault::Machine;
            failure.cure = Some(submodules::CURE.to_owned());
        } else if let Some((fault, words)) = MachineFault::find(&tail) {
            if !(fault == MachineFault::MissingPackage && uses_own_install(cmd)) {
                failure.blame_machine(fault, &words);
            }
        } else if !uses_own_install(cmd) {
            lacks::blame_failed_search(self.0, &mut failure);
            lacks::blame_absent_program(&tail, &mut failure);
        }
        self.shorten_paths(&mut failure.excerpt);
        failure
    }

    /// Explains a test that failed.
    pub(crate) fn explain_test(self, test: &TestCase) -> Failure {
        let ending = test.message.as_deref().unwrap_or("failed");
        let explained = explain_test(&test.output);
        let mut failure = Failure::new(&test.name, ending, Fault::Code);
        failure.test = Some(test.name.clone());
        failure.seed = explained.seed;
        failure.excerpt = last_lines(&test.output);
        let is_checkers = explained.has_checkers_finding();
        let is_one_finding = is_checkers && explained.cases.len() <= 1;
        if let Some(finding) = explained.finding {
            if is_checkers {
                failure.checker = Some(finding.tool.clone());
            }
            if is_one_finding && let Some(place) = &finding.location {
                // The values, sizes and addresses in it differ from test to test.
                let kind = finding.message.replace(|c: char| c.is_ascii_digit(), "");
                failure.finding = Some(format!("{place} {kind}"));
            }
            failure.message = format!("{} ({ending})", finding.message);
            self.locate(&mut failure, finding);
        } else if let Some(first) = explained.cases.first() {
            // That CTest saw the framework's word for failure is no news.
            failure.message = if ending.starts_with("Error regular expression") {
                format!("{} failed", first.name)
            } else {
                format!("{} failed ({ending})", first.name)
            };
            self.locate(&mut failure, failed_check(first, &test.output));
        }
        failure.cases = explained.cases;
        for case in &mut failure.cases {
            case.location = case.location.take().map(|place| self.relative(place));
        }

        if !failure.cases.iter().any(is_codes_own_check) {
            failure.suspect_machine(&test.output);
        }
        self.shorten_paths(&mut failure.excerpt);
        failure
    }

    /// Explains a warning that a tree denies.
    pub(crate) fn explain_warning(self, title: &str, warning: &Warning) -> Failure {
        let mut failure = Failure::new(title, &warning.message, Fault::Code);
        if let Some(check) = &warning.check {
            failure.message += &format!(" [{check}]");
        }
        let mut diagnostic = Diagnostic::new("compiler", "");
        diagnostic.location = Some(warning.location.clone());
        self.locate(&mut failure, diagnostic);
        failure
    }

    /// Gives `failure` the place and the excerpt of `diagnostic`.
    fn locate(self, failure: &mut Failure, diagnostic: Diagnostic) {
        failure.location = diagnostic.location.map(|place| self.relative(place));
        let is_from_debug_info = diagnostic.tool == "ld" || diagnostic.tool.ends_with("Sanitizer");
        if is_from_debug_info && let Some(place) = &mut failure.location {
            self.find_in_this_checkout(place);
        }
        failure.origin = diagnostic.origin.map(|place| self.relative(place));
        failure.target = diagnostic.target;
        if !diagnostic.excerpt.is_empty() {
            failure.excerpt = diagnostic.excerpt;
        }
        // Compilers quote the line of the error, but not the user's. Other tools quote neither.
        if let Some(place) = failure.origin.as_ref().or(failure.location.as_ref())
            && let Some(code) = self.source_line(place)
            && !failure.excerpt.iter().any(|line| line.contains(code.trim()))
        {
            failure.excerpt.push(format!("{:>5} | {code}", place.line));
        }
    }

    /// Names the file from the checkout's top. A compiler may name it from the build folder.
    fn relative(self, mut place: Location) -> Location {
        let file = Path::new(place.file.trim_start_matches("../"));
        let mut candidates = self.0.ancestors().map(|dir| dir.join(file));
        if let Some(path) = candidates.find(|path| path.exists()) {
            let path = path.canonicalize().unwrap_or(path);
            place.file = path.strip_prefix(self.0).unwrap_or(&path).display().to_string();
        }
        place
    }

    /// An object that is shared across checkouts names the one that first compiled it.
    fn find_in_this_checkout(self, place: &mut Location) {
        if !place.file.starts_with('/') {
            return;
        }
        let mut tails = place.file.match_indices('/').map(|(slash, _)| &place.file[slash + 1..]);
        if let Some(tail) = tails.find(|tail| tail.contains('/') && self.0.join(tail).is_file()) {
            place.file = tail.to_owned();
        }
    }

    /// Reads only from the checkout: any output can name any file, and a link may lead anywhere.
    fn source_line(self, place: &Location) -> Option<String> {
        let file = self.0.join(&place.file).canonicalize().ok()?;
        if !file.starts_with(self.0) || !file.is_file() {
            return None;
        }
        let bytes = fs::read(file).ok()?;
        let index = place.line.checked_sub(1)? as usize;
        String::from_utf8_lossy(&bytes).lines().nth(index).map(capped)
    }

    /// Leaves the way to the checkout out of an excerpt, where it would fill a narrow screen.
    fn shorten_paths(self, excerpt: &mut [String]) {
        let top = format!("{}/", self.0.display());
        let shorten = |word: &str| {
            if word.starts_with("../") {
                let (file, rest) = word.split_at(word.find([':', '(', ' ']).unwrap_or(word.len()));
                return self.relative(Location::new(file, 0)).file + rest;
            }
            word.strip_prefix(&top).unwrap_or(word).to_owned()
        };
        for line in excerpt {
            *line = line.split_inclusive(' ').map(shorten).collect();
        }
    }
}

impl Failure {
    /// Blames the machine if `output`, which is not CMake's, shows one of its faults.
    pub(crate) fn suspect_machine(&mut self, output: &str) {
        // A package that a test looks for is most likely the project's own.
        if let Some((fault, words)) = MachineFault::find(output)
            && fault != MachineFault::MissingPackage
        {
            self.blame_machine(fault, &words);
        }
    }

    fn blame_machine(&mut self, fault: MachineFault, words: &str) {
        let is_in_message = MachineFault::find(&self.message).is_some();
        self.message = format!("{fault}: {}", if is_in_message { &self.message } else { words });
        self.fault = Fault::Machine;
        self.cure = Some(fault.cure().to_owned());
        if fault == MachineFault::MissingPackage {
            if let Some(package) = lacks::package_in(words) {
                self.cure = Some(lacks::package_cure(package));
            }
        } else if fault != MachineFault::DownloadFailed {
            // A compiler names the line that it had reached, which is not to blame.
            self.location = None;
            self.origin = None;
        }
    }
}

/// The first failed check of `case`, with what the framework printed about it in `output`.
fn failed_check(case: &FailedCase, output: &str) -> Diagnostic {
    let mut check = Diagnostic::new("test", "");
    check.location.clone_from(&case.location);
    let Some(place) = &case.location else {
        check.excerpt = vec![case.message.clone()];
        return check;
    };
    let headings = [format!("{place}: Failure"), format!("{place}: FAILED:")];
    let is_heading = |line: &str| headings.iter().any(|heading| line.contains(heading));
    let belongs = |line: &&str| {
        !line.trim().is_empty() && !line.contains("[  FAILED  ]") && !line.ends_with(": Failure")
    };
    let below = output.lines().skip_while(|line| !is_heading(line)).skip(1);
    check.excerpt = below.take_while(belongs).take(EXCERPT_LINES).map(capped).collect();
    check
}

/// Whether one of the project's own checks failed, for a reason that is not the machine's.
/// What else the test printed about the machine is then beside the point.
fn is_codes_own_check(case: &FailedCase) -> bool {
    let is_exception = case.message.contains("exception") || case.message.contains("THREW");
    case.location.is_some() && !is_exception && MachineFault::find(&case.message).is_none()
}

/// Whether `cmd` configures a tree against what a stage installed. If that lacks a package, the
/// project's install is broken.
fn uses_own_install(cmd: &Cmd) -> bool {
    cmd.get_argv().iter().map(|word| word.to_string_lossy()).any(|word| {
        word.starts_with("-DCMAKE_PREFIX_PATH")
            && word.contains("/stages/")
            && word.contains("/install/")
    })
}

fn last_lines(output: &str) -> Vec<String> {
    let latest_first = output.trim_end().lines().rev().take(EXCERPT_LINES);
    let mut lines: Vec<_> = latest_first.map(capped).collect();
    lines.reverse();
    lines
}

fn capped(line: &str) -> String {
    line.chars().take(1000).collect()
}
