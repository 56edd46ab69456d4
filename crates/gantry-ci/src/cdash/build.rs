//! Names a stage as CDash names a build, and makes the files for its commit, configure and build.
//!
//! Every failure that is no test's and no configure's becomes an error of the build, so that a red
//! stage is always red there too.

use std::fs;
use std::io::{BufRead, BufReader};
use std::time::{Duration, UNIX_EPOCH};

use gantry_pipeline::record::{Failure, Run, StageRecord, Step, Verdict};
use gantry_results::Location;

use crate::report::merge::log_in;
use crate::report::xml::{Attributes, Xml};

const GENERATOR: &str = concat!("gantry-", env!("CARGO_PKG_VERSION"));
const CONFIGURE: &str = "configure ";
/// How much of what CMake printed is sent.
const LONGEST_LOG: usize = 1 << 20;

/// One file of a submission.
pub(super) struct File {
    /// Such as `Test.xml`.
    pub(super) name: String,
    pub(super) text: String,
}

impl File {
    pub(super) fn new(kind: &str, xml: Xml) -> Self {
        Self { name: format!("{kind}.xml"), text: xml.finish() }
    }
}

/// A stage, under the three names by which CDash tells one build from another.
pub(super) struct Build<'a> {
    pub(super) run: &'a Run,
    pub(super) stage: &'a StageRecord,
    pub(super) site: String,
    pub(super) name: String,
    pub(super) stamp: String,
}

impl<'a> Build<'a> {
    pub(super) fn new(
        run: &'a Run,
        stage: &'a StageRecord,
        site: Option<&str>,
        group: &str,
    ) -> Self {
        let host = if stage.host.is_empty() { &run.host } else { &stage.host };
        let mut name = format!("{}-{}", run.pipeline, stage.name);
        // A stamp is only to the minute, in which several branches may be built.
        if let Some(branch) = &run.origin.branch {
            name +=
                &format!("-{}", branch.replace(|c: char| !c.is_alphanumeric() && c != '.', "-"));
        }
        let digits = date(run.started).replace(|c: char| !c.is_ascii_digit(), "");
        let stamp = format!("{}-{}-{group}", &digits[..8], &digits[8..12]);
        Self { run, stage, site: site.unwrap_or(host).to_owned(), name, stamp }
    }

    /// Begins a file, with the element `kind` in it.
    pub(super) fn begin(&self, kind: &'static str, attributes: Attributes<'_>) -> Xml {
        let mut xml = Xml::new();
        #[rustfmt::skip]
        xml.begin("Site", &[
            ("BuildName", &self.name), ("BuildStamp", &self.stamp), ("Name", &self.site),
            ("Generator", &GENERATOR),
        ]);
        xml.begin(kind, attributes);
        xml
    }

    /// The time of the stage's steps whose titles start so, or else the moment of its start.
    pub(super) fn period(&self, verb: &str) -> Period {
        let steps = Vec::from_iter(self.steps(verb));
        let started =
            steps.first().map_or(self.stage.started.max(self.run.started), |it| it.started);
        Period { started, seconds: steps.iter().map(|step| step.seconds).sum() }
    }

    fn steps(&self, verb: &str) -> impl Iterator<Item = &'a Step> {
        self.stage.steps.iter().filter(move |step| step.title.starts_with(verb))
    }

    fn commands(&self, verb: &str) -> String {
        Vec::from_iter(self.steps(verb).map(|step| step.command.as_str())).join("\n")
    }

    pub(super) fn update(&self) -> Option<File> {
        let commit = self.run.origin.commit.as_ref()?;
        let period = Period { started: self.run.started, seconds: 0.0 };
        let mut xml = Xml::new();
        xml.begin("Update", &[("mode", &"Client"), ("Generator", &GENERATOR)]);
        xml.element("Site", &[], &self.site);
        xml.element("BuildName", &[], &self.name);
        xml.element("BuildStamp", &[], &self.stamp);
        period.write_start(&mut xml, "StartTime");
        xml.element("UpdateType", &[], "GIT");
        xml.element("Revision", &[], commit);
        period.write_end(&mut xml, "EndTime");
        xml.element("UpdateReturnStatus", &[], "");
        Some(File::new("Update", xml))
    }

    pub(super) fn configure(&self) -> Option<File> {
        self.steps(CONFIGURE).next()?;
        let period = self.period(CONFIGURE);
        let mut xml = self.begin("Configure", &[]);
        period.write_start(&mut xml, "StartConfigureTime");
        xml.element("ConfigureCommand", &[], self.commands(CONFIGURE));
        xml.element("Log", &[], self.configure_log());
        xml.element(
            "ConfigureStatus",
            &[],
            u8::from(self.stage.failures.iter().any(is_of_configure)),
        );
        period.write_end(&mut xml, "EndConfigureTime");
        Some(File::new("Configure", xml))
    }

    /// What the steps that configure have printed. In a log, each step starts with its command.
    fn configure_log(&self) -> String {
        let mut text = String::new();
        let log = log_in(self.stage, &self.run.out).and_then(|path| fs::File::open(path).ok());
        let Some(log) = log else { return text };
        let mut is_in_configure = false;
        for line in BufReader::new(log).split(b'\n').map_while(Result::ok) {
            let line = String::from_utf8_lossy(&line);
            if let Some(command) = line.strip_prefix("$ ")
                && let Some(step) = self.stage.steps.iter().find(|step| step.command == command)
            {
                is_in_configure = step.title.starts_with(CONFIGURE);
            } else if is_in_configure && text.len() < LONGEST_LOG {
                text += &format!("{line}\n");
            }
        }
        text
    }

    pub(super) fn build(&self) -> File {
        let stage = self.stage;
        let period = self.period("build ");
        let mut xml = self.begin("Build", &[]);
        period.write_start(&mut xml, "StartBuildTime");
        xml.element("BuildCommand", &[], self.commands("build "));
        for failure in &stage.failures {
            if failure.test.is_none() && !is_of_configure(failure) {
                let place = failure.origin.as_ref().or(failure.location.as_ref());
                let context =
                    [&failure.excerpt[..], &[format!("repeat: {}", failure.repeat)]].concat();
                add_message(&mut xml, "Error", &failure.headline(), place, &context.join("\n"));
            }
        }
        // CDash knows no verdict between green and red.
        if let (Verdict::Partial, Some(reason)) = (stage.verdict, &stage.reason) {
            add_message(&mut xml, "Warning", &format!("the stage is partial: {reason}"), None, "");
        }
        for warning in stage.build_warnings.own.iter().chain(&stage.build_warnings.others) {
            let text = format!("{}: warning: {}", warning.location, warning.message);
            let check = warning.check.as_deref().unwrap_or_default();
            add_message(&mut xml, "Warning", &text, Some(&warning.location), check);
        }
        period.write_end(&mut xml, "EndBuildTime");
        File::new("Build", xml)
    }

    /// The last file, which tells CDash that the build with this number is whole.
    pub(super) fn done(&self, number: u64) -> File {
        let mut xml = Xml::new();
        xml.begin("Done", &[]);
        xml.element("buildId", &[], number);
        xml.element("time", &[], (self.run.started + self.run.seconds) as u64);
        File::new("Done", xml)
    }
}

fn is_of_configure(failure: &Failure) -> bool {
    failure.test.is_none() && failure.title.starts_with(CONFIGURE)
}

fn add_message(
    xml: &mut Xml,
    kind: &'static str,
    text: &str,
    place: Option<&Location>,
    more: &str,
) {
    xml.begin(kind, &[]);
    xml.element("BuildLogLine", &[], 1);
    xml.element("Text", &[], text);
    if let Some(place) = place {
        xml.element("SourceFile", &[], &place.file);
        xml.element("SourceLineNumber", &[], place.line);
    }
    xml.element("PreContext", &[], "");
    xml.element("PostContext", &[], more);
    xml.element("RepeatCount", &[], 0);
    xml.end();
}

/// When something started, in seconds since 1970, and how long it took.
#[derive(Clone, Copy)]
pub(super) struct Period {
    started: f64,
    seconds: f64,
}

impl Period {
    /// Each kind of file has its own `name` for the element with the number of seconds.
    pub(super) fn write_start(self, xml: &mut Xml, name: &str) {
        xml.element("StartDateTime", &[], date(self.started));
        xml.element(name, &[], self.started as u64);
    }

    pub(super) fn write_end(self, xml: &mut Xml, name: &str) {
        self.write_end_time(xml, name);
        xml.element("ElapsedMinutes", &[], format!("{:.1}", self.seconds.abs() / 60.0));
    }

    pub(super) fn write_end_time(self, xml: &mut Xml, name: &str) {
        xml.element("EndDateTime", &[], date(self.started + self.seconds));
        xml.element(name, &[], (self.started + self.seconds) as u64);
    }
}

fn date(seconds: f64) -> String {
    let time = UNIX_EPOCH + Duration::from_secs(u64::from(seconds as u32));
    humantime::format_rfc3339_seconds(time).to_string()
}
