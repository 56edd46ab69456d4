//! From an error or a failed test to its cause, its place and what is to blame.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use gantry_results::{
    Diagnostic, FailedCase, Location, MachineFault, TestCase, explain_test, first_error,
};

use crate::log::Log;
use crate::record::{Failure, Fault};

const EXCERPT_LINES: usize = 12;
/// How much of a step's last output is searched for signs of a sick machine.
const SEARCHED_TAIL: u64 = 256 << 10;

impl Failure {
    pub(crate) fn new(title: &str, message: impl Into<String>, fault: Fault) -> Self {
        Self { title: title.to_owned(), message: message.into(), fault, ..Self::default() }
    }

    /// A command failed, having written `log` from `offset` on.
    pub(crate) fn of_step(
        title: &str,
        error: &gantry_exec::Error,
        log: &Log,
        offset: u64,
        source: &Path,
    ) -> Self {
        let gantry_exec::Error::Failed { exit, cmd, .. } = error else {
            return Self::new(title, error.to_string(), blame_exec(error));
        };
        let read_tail = || -> io::Result<String> {
            let mut tail = Vec::new();
            log.since(offset.max(log.length.saturating_sub(SEARCHED_TAIL)))?
                .read_to_end(&mut tail)?;
            Ok(String::from_utf8_lossy(&tail).into_owned())
        };
        let tail = read_tail().unwrap_or_default();
        let message =
            if cmd.get_argv().len() > 8 { format!("it {exit}") } else { format!("`{cmd}` {exit}") };
        let mut failure =
            Self { excerpt: last_lines(&tail), ..Self::new(title, message, Fault::Code) };
        if let Ok(Some(diagnostic)) =
            log.since(offset).and_then(|output| first_error(output, source))
        {
            failure.message.clone_from(&diagnostic.message);
            failure.take_place(diagnostic, source);
        }
        if let Some(submodule) = empty_submodule(source, &tail) {
            failure.message = format!("the submodule {submodule} is not checked out");
            failure.fault = Fault::Machine;
            failure.cure = Some("run `git submodule update --init --recursive`".to_owned());
        }
        failure.suspect_machine(&tail, !uses_own_install(cmd));
        failure.shorten_paths(source);
        failure
    }

    pub(crate) fn of_test(case: &TestCase, source: &Path) -> Self {
        let how = case.message.clone().unwrap_or_else(|| "failed".to_owned());
        let explained = explain_test(&case.output);
        let mut failure = Self {
            test: Some(case.name.clone()),
            seed: explained.seed,
            cases: explained.cases,
            excerpt: last_lines(&case.output),
            ..Self::new(&case.name, how.clone(), Fault::Code)
        };
        if let Some(finding) = explained.finding {
            failure.message = format!("{} ({how})", finding.message);
            failure.take_place(finding, source);
        } else if let Some(first) = failure.cases.first() {
            let mut assertion = Diagnostic::new("test", "");
            assertion.excerpt = match &first.location {
                Some(place) => printed_under(place, &case.output),
                None => vec![first.message.clone()],
            };
            assertion.location.clone_from(&first.location);
            // That CTest saw the framework's word for failure is no news.
            failure.message = if how.starts_with("Error regular expression") {
                format!("{} failed", first.name)
            } else {
                format!("{} failed ({how})", first.name)
            };
            failure.take_place(assertion, source);
        }
        for inner in &mut failure.cases {
            inner.location = inner.location.take().map(|place| in_checkout(place, source));
        }
        // A package that a test looks for is most likely the project's own.
        if !failure.cases.iter().any(is_failed_check) {
            failure.suspect_machine(&case.output, false);
        }
        failure.shorten_paths(source);
        failure
    }

    fn take_place(&mut self, diagnostic: Diagnostic, source: &Path) {
        self.location = diagnostic.location.map(|place| in_checkout(place, source));
        if diagnostic.tool == "ld" || diagnostic.tool.ends_with("Sanitizer") {
            self.location.iter_mut().for_each(|place| bring_home(place, source));
        }
        self.origin = diagnostic.origin.map(|place| in_checkout(place, source));
        self.target = diagnostic.target;
        if !diagnostic.excerpt.is_empty() {
            self.excerpt = diagnostic.excerpt;
        }
        // Compilers quote the line of the error, but not the user's; other tools quote neither.
        if let Some(place) = self.origin.as_ref().or(self.location.as_ref())
            && let Some(code) = source_line(place, source)
            && !self.excerpt.iter().any(|line| line.contains(code.trim()))
        {
            self.excerpt.push(format!("{:>5} | {code}", place.line));
        }
    }

    /// Leaves the way to the checkout out of the excerpt, where it would fill a narrow screen.
    fn shorten_paths(&mut self, source: &Path) {
        let top = format!("{}/", source.display());
        let shorten = |word: &str| match word.strip_prefix(&top) {
            Some(path) => path.to_owned(),
            None if word.starts_with("../") => {
                let (file, rest) = word.split_at(word.find([':', '(', ' ']).unwrap_or(word.len()));
                in_checkout(Location::new(file, 0), source).file + rest
            }
            None => word.to_owned(),
        };
        for line in &mut self.excerpt {
            *line = line.split_inclusive(' ').map(shorten).collect();
        }
    }

    pub(crate) fn suspect_machine(&mut self, output: &str, may_lack_package: bool) {
        let Some((fault, words)) = MachineFault::find(output) else { return };
        if self.cure.is_some() || fault == MachineFault::MissingPackage && !may_lack_package {
            return;
        }
        let said = if MachineFault::find(&self.message).is_some() { &self.message } else { &words };
        self.message = format!("{fault}: {said}");
        (self.fault, self.cure) = (Fault::Machine, Some(fault.cure().to_owned()));
        if fault == MachineFault::MissingPackage {
            return;
        }
        // A compiler names the line that it had reached, which is not to blame.
        (self.location, self.origin) = (None, None);
    }

    /// The cause in one line, with its place.
    pub fn headline(&self) -> String {
        let place = self.origin.as_ref().or(self.location.as_ref());
        let place = place.map(|place| format!("{place}: ")).unwrap_or_default();
        format!("{}: {place}{}", self.title, self.message.lines().next().unwrap_or_default())
    }
}

/// Whether one of the project's own checks failed, for a reason that is not the machine's.
/// What else the test printed about the machine is then beside the point.
fn is_failed_check(case: &FailedCase) -> bool {
    let is_exception = case.message.contains("exception") || case.message.contains("THREW");
    case.location.is_some() && !is_exception && MachineFault::find(&case.message).is_none()
}

/// Whether `cmd` configures a tree against what a stage installed. If that lacks a package, the
/// project's install is broken.
fn uses_own_install(cmd: &gantry_exec::Cmd) -> bool {
    cmd.get_argv().iter().map(|word| word.to_string_lossy()).any(|word| {
        word.starts_with("-DCMAKE_PREFIX_PATH")
            && word.contains("/stages/")
            && word.contains("/install/")
    })
}

/// A submodule of the checkout that has no files, and that `output` speaks of.
fn empty_submodule(source: &Path, output: &str) -> Option<String> {
    let top = source.ancestors().find(|dir| dir.join(".gitmodules").is_file())?;
    let modules = fs::read_to_string(top.join(".gitmodules")).ok()?;
    // CMake wraps its messages, and its status lines do not say why it failed.
    let errors = output.find("CMake Error").map_or(output, |start| &output[start..]);
    let speaks_of_submodules = errors.to_lowercase().contains("submodule");
    for line in modules.lines() {
        let Some((key, path)) = line.split_once('=') else { continue };
        let path = path.trim().trim_matches('"');
        let is_empty = || {
            fs::read_dir(top.join(path)).is_ok_and(|mut files| files.next().is_none())
                || !top.join(path).exists()
        };
        if key.trim() == "path" && (errors.contains(path) || speaks_of_submodules) && is_empty() {
            return Some(path.to_owned());
        }
    }
    None
}

fn last_lines(output: &str) -> Vec<String> {
    let mut lines: Vec<_> = output.trim_end().lines().rev().take(EXCERPT_LINES).collect();
    lines.reverse();
    lines.into_iter().map(capped).collect()
}

/// What a test framework printed under the heading of the failed assertion at `place`.
fn printed_under(place: &Location, output: &str) -> Vec<String> {
    let headings = [format!("{place}: Failure"), format!("{place}: FAILED:")];
    let lines = output.lines().skip_while(|line| !headings.iter().any(|it| line.contains(it)));
    let is_its_own = |line: &&str| {
        !line.trim().is_empty() && !line.contains("[  FAILED  ]") && !line.ends_with(": Failure")
    };
    lines.skip(1).take_while(is_its_own).take(EXCERPT_LINES).map(capped).collect()
}

/// Only from the checkout: any output can name any file, and a link may lead anywhere.
fn source_line(place: &Location, source: &Path) -> Option<String> {
    let file = source.join(&place.file).canonicalize().ok()?;
    let text = (file.starts_with(source) && file.is_file()).then(|| fs::read(file).ok())??;
    String::from_utf8_lossy(&text).lines().nth(place.line.checked_sub(1)? as usize).map(capped)
}

fn capped(line: &str) -> String {
    line.chars().take(1000).collect()
}

/// Names the file from the checkout's top. Under ccache, compilers name it from their own folder.
fn in_checkout(mut place: Location, source: &Path) -> Location {
    let file = Path::new(place.file.trim_start_matches("../"));
    let found = source.ancestors().map(|dir| dir.join(file)).find(|path| path.exists());
    let found = found.map(|path| path.canonicalize().unwrap_or(path));
    if let Some(path) = found {
        place.file = path.strip_prefix(source).unwrap_or(&path).display().to_string();
    }
    place
}

/// The debug information of an object from ccache names the checkout that first compiled it.
fn bring_home(place: &mut Location, source: &Path) {
    let mut tails = place.file.match_indices('/').map(|(slash, _)| &place.file[slash + 1..]);
    let is_here = |tail: &&str| tail.contains('/') && source.join(tail).is_file();
    if let Some(tail) = tails.find(is_here).filter(|_| place.file.starts_with('/')) {
        place.file = tail.to_owned();
    }
}

fn blame_exec(error: &gantry_exec::Error) -> Fault {
    use gantry_exec::Error::{Io, NotFound, RunnerLost};
    match error {
        NotFound { program, .. } if !program.contains('/') => Fault::Machine,
        Io { cause, .. } => blame_io(cause),
        RunnerLost(_) => Fault::Machine,
        _ => Fault::Code,
    }
}

fn blame_io(error: &io::Error) -> Fault {
    use io::ErrorKind::{OutOfMemory, QuotaExceeded, ReadOnlyFilesystem, StorageFull, WouldBlock};
    match error.kind() {
        OutOfMemory | QuotaExceeded | ReadOnlyFilesystem | StorageFull | WouldBlock => {
            Fault::Machine
        }
        _ => Fault::Code,
    }
}

pub(crate) fn blame_cmake(error: &gantry_cmake::Error) -> Fault {
    use gantry_cmake::Error::{Exec, Io, Refused, Toolchain, UnknownTarget};
    match error {
        Exec(error) => blame_exec(error),
        Toolchain(_) | Io { .. } => Fault::Machine,
        Refused(_) | UnknownTarget(_) => Fault::Usage,
        _ => Fault::Code,
    }
}

/// What is to blame for the error that a stage's function, or setting the stage up, returned.
pub(crate) fn blame(error: &anyhow::Error) -> Fault {
    let of_cause = |cause: &(dyn std::error::Error + 'static)| {
        if let Some(error) = cause.downcast_ref::<crate::Error>() {
            return Some(if error.exit_code() == 2 { Fault::Usage } else { Fault::Machine });
        }
        if let Some(error) = cause.downcast_ref::<gantry_container::Error>() {
            return Some(match error {
                gantry_container::Error::Invalid(_) => Fault::Usage,
                _ if error.is_machine_fault() => Fault::Machine,
                _ => Fault::Code,
            });
        }
        (cause.downcast_ref().map(blame_cmake))
            .or_else(|| cause.downcast_ref().map(blame_exec))
            .or_else(|| cause.downcast_ref().map(blame_io))
            .or_else(|| cause.is::<gantry_toolchain::Error>().then_some(Fault::Machine))
    };
    error.chain().find_map(of_cause).unwrap_or_default()
}
