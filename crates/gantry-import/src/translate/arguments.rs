//! Reads the command lines of `cmake`, `make`, `ninja`, `ctest` and `git clone`.
//!
//! Each reader returns `None` at the first argument that it does not know, and the command then
//! stays as it is. The arguments that are skipped change only what is printed, or how many jobs run.

use super::actions::TestSetting;
use super::places::has_parent;
use crate::paths::last_name;
use crate::shell::words::of_line;
use crate::value::{Piece, Value};

#[derive(Debug, Default)]
pub(super) struct Configure {
    pub(super) source: Option<Value>,
    pub(super) dir: Option<Value>,
    pub(super) defines: Vec<(String, Value)>,
    pub(super) initial_caches: Vec<Value>,
    pub(super) is_ninja: bool,
}

#[derive(Debug, Default)]
pub(super) struct Build {
    pub(super) dir: Option<Value>,
    pub(super) targets: Vec<String>,
    /// What `ARGS=` gives to the target `test`.
    pub(super) test: Test,
}

#[derive(Debug, Default)]
pub(super) struct Test {
    pub(super) dir: Option<Value>,
    pub(super) settings: Vec<TestSetting>,
    pub(super) writes_junit: bool,
}

#[derive(Debug, Default)]
pub(super) struct GitClone {
    pub(super) url: String,
    pub(super) reference: Option<String>,
    pub(super) dir: Option<Value>,
}

impl GitClone {
    /// The folder that it makes, when it runs in `here`.
    pub(super) fn folder(&self, here: &str) -> Option<String> {
        let own_name = last_name(self.url.trim_end_matches('/')).trim_end_matches(".git");
        self.dir.as_ref().unwrap_or(&own_name.into()).path(here).filter(|dir| !dir.is_empty())
    }
}

/// The arguments that have not been read yet.
struct Words<'a>(&'a [Value]);

impl Words<'_> {
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn take(&mut self) -> Option<Value> {
        let (first, rest) = self.0.split_first()?;
        self.0 = rest;
        Some(first.clone())
    }

    fn take_if(&mut self, is_wanted: impl Fn(&str) -> bool) -> Option<String> {
        let text = self.0.first()?.text().filter(|text| is_wanted(text))?.to_owned();
        self.take();
        Some(text)
    }

    fn flag(&mut self, names: &[&str]) -> bool {
        self.take_if(|text| names.contains(&text)).is_some()
    }

    /// Takes one of these flags with its value: `-B x`, `-Bx` or `--prefix=x`.
    fn value(&mut self, names: &[&str]) -> Option<Value> {
        let first = self.0.first()?;
        if self.0.len() > 1 && self.flag(names) {
            return self.take();
        }
        for name in names {
            let start = if name.len() == 2 { (*name).to_owned() } else { format!("{name}=") };
            if let Some(value) = first.strip_prefix(&start).filter(|it| it.text() != Some("")) {
                self.take();
                return Some(value);
            }
        }
        None
    }

    /// Takes one of these flags, and the count that may follow it.
    fn count(&mut self, names: &[&str]) -> Option<Value> {
        if !self.flag(names) {
            return self.value(names);
        }
        let is_count = |word: &Value| match word.pieces() {
            [Piece::Text(text)] => text.parse::<u32>().is_ok(),
            [Piece::Cores] => true,
            // Any other variable might hold targets.
            [Piece::Variable(name) | Piece::Setting { name, .. }] => {
                let name = name.to_uppercase();
                ["CORE", "CPU", "JOBS", "PROC", "THREADS"].iter().any(|it| name.contains(it))
            }
            _ => false,
        };
        if self.0.first().is_some_and(is_count) { self.take() } else { Some(Piece::Cores.into()) }
    }

    /// Takes a word that is known not to be a flag.
    fn operand(&mut self) -> Option<Value> {
        match self.0.first()?.pieces() {
            [Piece::Text(text), ..] if !text.starts_with('-') => self.take(),
            [Piece::Checkout, ..] => self.take(),
            _ => None,
        }
    }
}

/// Sets `slot`, which must not have been set before.
fn set_once<T>(slot: &mut Option<T>, value: T) -> Option<()> {
    slot.replace(value).is_none().then_some(())
}

pub(super) fn configure(arguments: &[Value]) -> Option<Configure> {
    let mut words = Words(arguments);
    let mut command = Configure::default();
    while !words.is_empty() {
        if words.flag(&["-Wno-dev", "--no-warn-unused-cli", "--fresh", "-L", "-LA", "-LH", "-LAH"])
            || words.value(&["--log-level"]).is_some()
        {
            continue;
        }
        if let Some(define) = words.value(&["-D"]) {
            command.defines.push(define.split_assignment().filter(|(name, _)| !name.is_empty())?);
        } else if let Some(file) = words.value(&["--toolchain"]) {
            command.defines.push(("CMAKE_TOOLCHAIN_FILE".to_owned(), file));
        } else if let Some(prefix) = words.value(&["--install-prefix"]) {
            command.defines.push(("CMAKE_INSTALL_PREFIX".to_owned(), prefix));
        } else if let Some(file) = words.value(&["-C"]) {
            command.initial_caches.push(file);
        } else if let Some(dir) = words.value(&["-B"]) {
            set_once(&mut command.dir, dir)?;
        } else if let Some(generator) = words.value(&["-G"]) {
            command.is_ninja = generator.text()? == "Ninja";
            if !command.is_ninja && generator.text()? != "Unix Makefiles" {
                return None;
            }
        } else {
            set_once(&mut command.source, words.value(&["-S", "-H"]).or_else(|| words.operand())?)?;
        }
    }
    Some(command)
}

/// Reads what follows `cmake --build`.
pub(super) fn cmake_build(arguments: &[Value]) -> Option<Build> {
    let mut words = Words(arguments);
    let mut command = Build { dir: Some(words.operand()?), ..Build::default() };
    while !words.is_empty() {
        if words.flag(&["--"]) {
            let native = build_tool(words.0).filter(|native| native.dir.is_none())?;
            command.targets.extend(native.targets);
            command.test = native.test;
            break;
        }
        // Only a generator with several configurations heeds `--config`.
        if words.flag(&["-v", "--verbose"])
            || words.count(&["-j", "--parallel"]).is_some()
            || words.value(&["--config"]).is_some()
        {
            continue;
        }
        command.targets.push(target(&words.value(&["--target", "-t"])?)?);
        while let Some(more) = words.operand() {
            command.targets.push(target(&more)?);
        }
    }
    Some(command)
}

/// Reads the arguments of `make` or `ninja`.
pub(super) fn build_tool(arguments: &[Value]) -> Option<Build> {
    let quiet = ["-v", "-s", "--verbose", "--keep-going", "--no-print-directory", "--output-sync"];
    let settings = ["VERBOSE=", "V=", "CTEST_OUTPUT_ON_FAILURE=", "--output-sync="];
    let mut words = Words(arguments);
    let mut command = Build::default();
    let mut has_test_arguments = false;
    while !words.is_empty() {
        if words.flag(&quiet)
            || words.count(&["-j", "--jobs", "-l", "-k"]).is_some()
            || words.take_if(|text| settings.iter().any(|it| text.starts_with(it))).is_some()
        {
            continue;
        }
        if let Some(line) = words.value(&["ARGS"]) {
            // make hands the line to a shell of its own.
            let line = line.text().filter(|line| !line.contains('$'))?;
            command.test = ctest(&of_line(line, &|_| None)?).filter(|it| it.dir.is_none())?;
            has_test_arguments = true;
            continue;
        }
        match words.value(&["-C", "--directory"]) {
            Some(dir) => set_once(&mut command.dir, dir)?,
            None => command.targets.push(target(&words.operand()?)?),
        }
    }
    // A project's own target may read `ARGS` too.
    (!has_test_arguments || command.targets == ["test"]).then_some(command)
}

fn target(word: &Value) -> Option<String> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.+".contains(c);
    let name = word.text().filter(|name| name.chars().all(is_plain) && !name.starts_with('-'))?;
    // Ninja and make each have targets of their own, which the other lacks.
    (!["", "clean", "help", "preinstall", "depend"].contains(&name)).then(|| name.to_owned())
}

pub(super) fn ctest(arguments: &[Value]) -> Option<Test> {
    let quiet = [
        "-V",
        "-VV",
        "--verbose",
        "--extra-verbose",
        "-Q",
        "--quiet",
        "--progress",
        "--output-on-failure",
        "--no-compress-output",
        "--no-label-summary",
        "--no-tests=error",
        "--force-new-ctest-process",
    ];
    let sizes = ["--test-output-size-passed", "--test-output-size-failed"];
    let passed_on = [
        "-LE",
        "--label-exclude",
        "-L",
        "--label-regex",
        "-C",
        "--build-config",
        "--repeat",
        "--output-junit",
    ];
    let mut words = Words(arguments);
    let mut dir = None;
    let mut include = None;
    let mut exclude = None;
    let mut settings = Vec::new();
    let mut writes_junit = false;
    while !words.is_empty() {
        if words.flag(&quiet) || words.value(&sizes).is_some() {
            continue;
        }
        if let Some(action) = words.value(&["-T", "--test-action"]) {
            action.text().filter(|action| action.eq_ignore_ascii_case("test"))?;
        } else if let Some(step) = words.value(&["-D", "--dashboard"]) {
            step.text().filter(|step| *step == "ExperimentalTest")?;
        } else if let Some(folder) = words.value(&["--test-dir"]) {
            set_once(&mut dir, folder)?;
        } else if let Some(regex) = words.value(&["-R", "--tests-regex"]) {
            set_once(&mut include, regex)?;
        } else if let Some(regex) = words.value(&["-E", "--exclude-regex"]) {
            set_once(&mut exclude, regex)?;
        } else if let Some(limit) = words.value(&["--timeout"]) {
            settings.push(TestSetting::Timeout(limit.text()?.parse::<u32>().ok()?.into()));
        } else if let Some(count) = words.count(&["-j", "--parallel"]) {
            // A count that is not known may be 1, for tests that cannot run side by side.
            let count = match count.pieces() {
                [Piece::Cores] => None,
                _ => Some(count.text()?.parse().ok()?),
            };
            settings.push(TestSetting::Parallel(count.filter(|count| *count > 0)));
        } else if let Some(flag) =
            words.take_if(|it| ["--schedule-random", "--stop-on-failure"].contains(&it))
        {
            settings.push(TestSetting::Args(vec![flag]));
        } else {
            let flag = words.take_if(|flag| passed_on.contains(&flag))?;
            let value = words.take()?.text().filter(|value| !has_parent(value))?.to_owned();
            writes_junit |= flag == "--output-junit";
            settings.push(TestSetting::Args(vec![flag, value]));
        }
    }
    // An unknown pattern could be empty, and an empty one means something else to CTest.
    if include.iter().chain(&exclude).any(|regex| regex.text().is_none_or(str::is_empty)) {
        return None;
    }
    settings.extend(include.map(TestSetting::Include));
    settings.extend(exclude.map(TestSetting::Exclude));
    Some(Test { dir, settings, writes_junit })
}

/// Reads what follows `git clone`.
pub(super) fn git_clone(arguments: &[Value]) -> Option<GitClone> {
    let quiet = ["-q", "--quiet", "--recursive", "--recurse-submodules", "--single-branch"];
    let mut words = Words(arguments);
    let mut url = None;
    let mut command = GitClone::default();
    while !words.is_empty() {
        if words.flag(&quiet) || words.value(&["--depth"]).is_some() {
            continue;
        }
        match words.value(&["-b", "--branch"]) {
            Some(branch) => command.reference = Some(branch.text()?.to_owned()),
            None if url.is_none() => url = Some(words.operand()?.text()?.to_owned()),
            None => set_once(&mut command.dir, words.operand()?)?,
        }
    }
    // Gantry refuses an address with a token in it.
    command.url =
        url.filter(|url| url.contains(':') && !(url.starts_with("http") && url.contains('@')))?;
    Some(command)
}
