//! The flags of `ci`, each declared once.
//!
//! `gantry-ci` makes its command line from [`FLAGS`], and `Request::command_line` turns a request
//! back into flags. So a new row there also reaches a cluster's job and a failure's repeat line.

use std::path::Path;

use gantry_cmake::{Dependency, Narrowing};

use super::Request;
use super::setting::Setting;
use crate::record::MAIN_TREE;

/// Every flag that sets a field of a [`Request`], in the order of the help.
#[rustfmt::skip]
pub const FLAGS: &[Flag] = &[
    Flag::new(Group::Run, "available", |request| &mut request.available)
        .help("Run what this machine can, and list the rest with reasons")
        .never_passed_on(),
    Flag::new(Group::Run, "scheduled", |request| &mut request.scheduled)
        .help("Also run the stages that wait for a schedule")
        .never_passed_on(),
    Flag::new(Group::Run, "changed-since", |request| &mut request.changed_since)
        .value("REF")
        .help("Leave out the stages whose paths are untouched since the merge base with REF"),
    Flag::new(Group::Run, "decided", |request| &mut request.decided)
        .value("DIR")
        .help("Leave out the stages that `decide --out DIR` did, even if they are named")
        .conflicts_with(&["changed-since"])
        .never_passed_on(),
    Flag::new(Group::Run, "untrusted", |request| &mut request.untrusted)
        .help("The checkout is a stranger's: no secrets or hooks, and trees and a ccache of its own"),
    Flag::new(Group::Run, "timeout", |request| &mut request.timeout)
        .value("TIME")
        .help("The limit on each stage, such as 90s, 30m or 2h"),
    Flag::new(Group::Run, "fail-fast", |request| &mut request.fail_fast)
        .help("Cancel the other stages when one fails")
        .never_passed_on(),

    Flag::new(Group::Where, "host", |request| &mut request.host)
        .help("Run here with no container, whatever the label")
        .conflicts_with(&["image", "engine"]),
    Flag::new(Group::Where, "engine", |request| &mut request.engine)
        .value("ENGINE")
        .help("docker, podman or apptainer [default: the first that works]"),
    Flag::new(Group::Where, "image", |request| &mut request.image)
        .value("NAME")
        .help("A ready image, in place of the stage's"),
    Flag::new(Group::Where, "label", |request| &mut request.labels)
        .values("LABEL")
        .help("This machine also has this label"),
    Flag::new(Group::Where, "provision", |request| &mut request.provision)
        .help("Install missing tools for host stages in the user's cache, without root"),
    Flag::new(Group::Where, "build-only", |request| &mut request.overrides.build_only)
        .help("Compile with no label, GPU or device; tests are reported as not run"),
    Flag::new(Group::Where, "gpu-arch", |request| &mut request.gpu_arch)
        .value("ARCH")
        .help("Build for this architecture, such as sm_80 or gfx90a"),
    Flag::new(Group::Where, "no-gpu", |request| &mut request.no_gpu)
        .help("Run a GPU stage's tests without asking for a GPU, as on a CPU OpenCL device"),
    Flag::new(Group::Where, "cxx", |request| &mut request.overrides.cxx)
        .value("COMPILER")
        .help("The C++ compiler of every tree, in place of the stage's"),
    Flag::new(Group::Where, "cc", |request| &mut request.overrides.cc)
        .value("COMPILER")
        .help("The C compiler of every tree, in place of the stage's"),
    Flag::new(Group::Where, "fc", |request| &mut request.overrides.fc)
        .value("COMPILER")
        .help("The Fortran compiler of every tree, in place of the stage's"),
    Flag::new(Group::Where, "initial-cache", |request| &mut request.overrides.initial_caches)
        .only_short('C')
        .values("FILE")
        .help("Fill every tree's CMake cache from this file first, as `cmake -C` does"),
    Flag::new(Group::Where, "toolchain", |request| &mut request.overrides.toolchain_file)
        .value("FILE")
        .help("The CMake toolchain file of every tree, in place of the stage's"),

    Flag::new(Group::What, "define", |request| &mut request.overrides.defines)
        .only_short('D')
        .values("NAME=VALUE")
        .help("Set a CMake variable in every tree, over the stage's value"),
    Flag::new(Group::What, "with", |request| &mut request.overrides.with)
        .values("DIR|URL#REF")
        .help("Build and install this CMake dependency first; repeat it, in order"),
    Flag::new(Group::What, "pin", |request| &mut request.overrides.pins)
        .values("NAME=COMMIT")
        .help("Take the dependency NAME at this commit, in place of its branch or tag"),
    Flag::new(Group::What, "sanitize", |request| &mut request.overrides.sanitizers)
        .values("KIND[,KIND]")
        .help("address, undefined, thread, leak; memcheck, racecheck, initcheck, synccheck; valgrind"),
    Flag::new(Group::What, "coverage", |request| &mut request.overrides.coverage)
        .help("Measure which lines the tests run, and write coverage.xml beside the record"),
    Flag::new(Group::What, "deny-warnings", |request| &mut request.overrides.deny_warnings)
        .help("Fail a build that has warned about the project's own files, once it has ended"),
    Flag::new(Group::What, "benchmark", |request| &mut request.overrides.benchmarks)
        .values("TARGET")
        .help("After the tests, run this program of Google Benchmark's, and compare its times"),
    Flag::new(Group::What, "new-baseline", |request| &mut request.new_baseline)
        .help("Compare later runs' benchmarks with this one's, even if these are slower")
        .conflicts_with(&["untrusted"])
        .only_passed_to_jobs(),
    Flag::new(Group::What, "tree", |request| &mut narrowing(request).tree)
        .value("NAME")
        .help("Stop after this build tree, which --target and --tests narrow [default: main]"),
    Flag::new(Group::What, "target", |request| &mut narrowing(request).targets)
        .values("TARGET")
        .help("Build only this target; without --tests, implies --build-only"),
    Flag::new(Group::What, "tests", |request| &mut narrowing(request).tests)
        .value("REGEX")
        .help("Run only the tests that match")
        .conflicts_with(&["build-only"]),
    Flag::new(Group::What, "incremental", |request| &mut request.overrides.incremental)
        .help("Keep the build trees between runs; the verdict is then at best `partial`"),
    Flag::new(Group::What, "clean", |request| &mut request.overrides.clean)
        .help("Rebuild images, and start every tree empty even in an incremental or narrowed run")
        .only_passed_to_jobs(),
    Flag::new(Group::What, "jobs", |request| &mut request.jobs)
        .short('j')
        .number(1, 65_535)
        .help("Compile jobs for all stages together [default: what cores and memory allow]")
        .only_passed_to_jobs(),
    Flag::new(Group::What, "retries", |request| &mut request.overrides.retries)
        .number(0, u32::MAX)
        .help("Try a failed test this many more times; one that then passes is shown as flaky")
        .only_passed_to_jobs(),
    Flag::new(Group::What, "seed", |request| &mut request.overrides.seed)
        .number(1, 99_999)
        .help("GoogleTest's shuffle seed"),
    Flag::new(Group::What, "test-jobs", |request| &mut request.overrides.test_jobs)
        .number(1, 65_535)
        .help("Tests to run at once; in a GPU stage each has free devices of its own"),

    Flag::new(Group::Parts, "build-to", |request| &mut request.build_to)
        .value("FILE")
        .help("Build one stage with no GPU, and pack it for another machine to test")
        .conflicts_with(&["test-from"])
        .only_passed_to_jobs(),
    Flag::new(Group::Parts, "test-from", |request| &mut request.test_from)
        .value("FILE")
        .help("Run the tests of a stage that --build-to packed, and compile nothing")
        .conflicts_with(&["build-only", "incremental"])
        .only_passed_to_jobs(),
    Flag::new(Group::Parts, "split", |request| &mut request.split)
        .help("With --on: each GPU stage as a build job with no GPU, and then a test job")
        .conflicts_with(&["build-to", "test-from"])
        .never_passed_on(),
    Flag::new(Group::Parts, "shard", |request| &mut request.shard)
        .value("I/N")
        .help("Run one of N parts of the tests, from 1; `report` joins the parts")
        .only_passed_to_jobs(),
    Flag::new(Group::Parts, "inputs", |request| &mut request.inputs)
        .values("DIR")
        .help("Take the outputs that earlier jobs sent from their --out folders, in or below DIR")
        .only_passed_to_jobs(),
];

fn narrowing(request: &mut Request) -> &mut Narrowing {
    request.overrides.narrowing.get_or_insert_default()
}

/// The part of the help that a flag stands in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Group {
    /// About the run as a whole.
    Run,
    /// Where stages run. `doctor` and `shell` take these too.
    Where,
    /// What is built and tested.
    What,
    /// How the work is divided among machines.
    Parts,
}

/// What a request is turned back into flags for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// The command of a cluster's job.
    Job,
    /// The line that repeats a failure.
    Repeat,
}

/// One flag.
#[derive(Debug)]
pub struct Flag {
    /// Its name, which is also its long spelling unless `is_only_short`.
    pub name: &'static str,
    /// Its one-letter spelling.
    pub short: Option<char>,
    /// Whether it has no long spelling.
    pub is_only_short: bool,
    /// What the help calls its value. A switch has none.
    pub value_name: Option<&'static str>,
    /// Whether it may be given several times.
    pub repeats: bool,
    /// Its line in the help.
    pub help: &'static str,
    /// Its part of the help.
    pub group: Group,
    /// The names of the flags that cannot go with it.
    pub conflicts: &'static [&'static str],
    /// The least and the greatest value, if it takes a number.
    range: Option<(u32, u32)>,
    purposes: &'static [Purpose],
    field: fn(&mut Request) -> &mut dyn Setting,
}

impl Flag {
    /// A switch that is passed on to a cluster's jobs and repeat lines.
    const fn new(
        group: Group,
        name: &'static str,
        field: fn(&mut Request) -> &mut dyn Setting,
    ) -> Self {
        Self {
            name,
            short: None,
            is_only_short: false,
            value_name: None,
            repeats: false,
            help: "",
            group,
            conflicts: &[],
            range: None,
            purposes: &[Purpose::Job, Purpose::Repeat],
            field,
        }
    }

    const fn help(self, help: &'static str) -> Self {
        Self { help, ..self }
    }

    const fn value(self, name: &'static str) -> Self {
        Self { value_name: Some(name), ..self }
    }

    const fn values(self, name: &'static str) -> Self {
        Self { repeats: true, ..self.value(name) }
    }

    const fn number(self, least: u32, greatest: u32) -> Self {
        Self { range: Some((least, greatest)), ..self.value("N") }
    }

    const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    const fn only_short(self, letter: char) -> Self {
        Self { is_only_short: true, ..self.short(letter) }
    }

    const fn conflicts_with(self, conflicts: &'static [&'static str]) -> Self {
        Self { conflicts, ..self }
    }

    const fn never_passed_on(self) -> Self {
        Self { purposes: &[], ..self }
    }

    const fn only_passed_to_jobs(self) -> Self {
        Self { purposes: &[Purpose::Job], ..self }
    }

    /// Gives `request` this flag with `value`, which is empty for a switch.
    ///
    /// # Errors
    ///
    /// It fails with what is wrong with the value.
    pub fn apply(&self, request: &mut Request, value: &str) -> Result<(), String> {
        if let Some((least, greatest)) = self.range
            && !value.parse().is_ok_and(|number| (least..=greatest).contains(&number))
        {
            return Err(format!("write a whole number from {least} to {greatest}"));
        }
        (self.field)(request).set(value)
    }

    /// The words that give the flag this value.
    fn words(&self, value: String) -> Vec<String> {
        let flag = match self.short {
            Some(letter) if self.is_only_short => format!("-{letter}"),
            _ => format!("--{}", self.name),
        };
        if self.value_name.is_none() {
            vec![flag]
        } else if self.range.is_some() || value.starts_with('-') {
            vec![format!("{flag}={value}")]
        } else {
            vec![flag, value]
        }
    }
}

/// Fills in what the flags that were applied to `request` leave unsaid.
pub fn complete(request: &mut Request) {
    let overrides = &mut request.overrides;
    if let Some(narrowing) = &mut overrides.narrowing {
        overrides.build_only |= !narrowing.targets.is_empty() && narrowing.tests.is_none();
        if narrowing.tree.is_empty() {
            MAIN_TREE.clone_into(&mut narrowing.tree);
        }
    }
    // A path on the command line starts at the user's folder, not at the checkout.
    for compiler in [&mut overrides.cxx, &mut overrides.cc, &mut overrides.fc].into_iter().flatten()
    {
        if compiler.contains('/')
            && let Ok(path) = std::path::absolute(&*compiler)
        {
            *compiler = path.display().to_string();
        }
    }
    for flag in &mut overrides.with {
        if let (Ok(dependency), Ok(here)) = (flag.parse::<Dependency>(), std::env::current_dir()) {
            *flag = dependency.relative_to(&here).to_string();
        }
    }
}

impl Request {
    /// The flags of `ci` that make this request again.
    pub(crate) fn command_line(mut self, purpose: Purpose) -> Vec<String> {
        if let Some(narrowing) = &mut self.overrides.narrowing
            && narrowing.tree == MAIN_TREE
            && (narrowing.tests.is_some() || !narrowing.targets.is_empty())
        {
            // That tree goes without saying.
            narrowing.tree.clear();
        }
        let mut words = self.file_flags();
        for flag in FLAGS.iter().filter(|flag| flag.purposes.contains(&purpose)) {
            for value in (flag.field)(&mut self).values() {
                words.extend(flag.words(value));
            }
        }
        words
    }

    /// The flags that every command takes, to say where the files are.
    fn file_flags(&self) -> Vec<String> {
        let is_usual = |file: &&Path| {
            *file == self.root.join("gantry.toml") && std::env::var_os("GANTRY_SITE").is_none()
        };
        let files = [
            ("--source", self.source.as_deref()),
            ("--site", self.site.path().filter(|file| !is_usual(file))),
            ("--folder", self.folder.as_deref()),
        ];
        let mut words = Vec::new();
        for (flag, path) in files {
            if let Some(path) = path {
                words.extend([flag.to_owned(), self.portable(path)]);
            }
        }
        words
    }

    /// From the repository's top, a relative path also works on another machine.
    fn portable(&self, path: &Path) -> String {
        let is_at_top = std::env::current_dir().is_ok_and(|here| here == self.root);
        let text = match path.strip_prefix(&self.root) {
            Ok(relative) if is_at_top => relative.display().to_string(),
            _ => path.display().to_string(),
        };
        if text.is_empty() {
            ".".to_owned()
        } else if text.starts_with('-') {
            format!("./{text}")
        } else {
            text
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn request(flags: &[(&str, &str)]) -> Request {
        let mut request = Request::new("/repository");
        for (name, value) in flags {
            let flag = FLAGS.iter().find(|flag| flag.name == *name).unwrap();
            flag.apply(&mut request, value).unwrap();
        }
        complete(&mut request);
        request
    }

    #[test]
    fn flags_come_back_in_a_jobs_command_and_in_a_repeat_line() {
        type Typed = &'static [(&'static str, &'static str)];
        #[rustfmt::skip]
        let table: [(Typed, &str, &str); 7] = [
            (&[("host", ""), ("timeout", "90s")], "--timeout 1m 30s --host", "--timeout 1m 30s --host"),
            (&[("available", ""), ("fail-fast", "")], "", ""),
            (&[("retries", "2"), ("seed", "7")], "--retries=2 --seed=7", "--seed=7"),
            (&[("define", "X:BOOL=ON"), ("define", "X=OFF")], "-D X=OFF", "-D X=OFF"),
            (&[("tests", "-a")], "--tests=-a", "--tests=-a"),
            (&[("tree", "main")], "--tree main", "--tree main"),
            (&[("target", "a"), ("clean", "")], "--build-only --target a --clean", "--build-only --target a"),
        ];
        for (flags, job, repeat) in table {
            assert_eq!(request(flags).command_line(Purpose::Job).join(" "), job);
            assert_eq!(request(flags).command_line(Purpose::Repeat).join(" "), repeat);
        }
    }

    #[test]
    fn every_flag_sets_the_field_that_it_is_written_from() {
        for flag in FLAGS {
            let value = match flag.value_name {
                None => "",
                Some("TIME") => "2h",
                Some("ENGINE") => "podman",
                Some("ARCH") => "sm_80",
                Some("NAME=VALUE" | "NAME=COMMIT") => "A=1",
                Some("FILE" | "DIR" | "DIR|URL#REF") => "/a",
                Some("KIND[,KIND]") => "address,leak",
                Some("I/N") => "2/3",
                Some(_) => "3",
            };
            let mut request = request(&[(flag.name, value)]);
            assert_eq!((flag.field)(&mut request).values(), [value], "{}", flag.name);
        }
    }
}
