//! Translates a declarative Jenkinsfile into the Rust of a Gantry pipeline, for `gantry import`.
//!
//! It takes text and returns text. It runs neither Groovy nor shell, and touches no file.
//!
//! ```
//! let jenkinsfile = "pipeline { agent any; stages { stage('GCC') { steps {
//!     sh 'cmake -B build -DSOLVER_TESTS=ON && cmake --build build && ctest --test-dir build'
//! } } } }";
//! let import = gantry_import::Import::read(jenkinsfile, "Jenkinsfile", "solver")?;
//! assert!(import.options().contains("SOLVER_TESTS"));
//!
//! let files = import.files(&|_| "Tests".to_owned(), &[], false);
//! assert!(files["xtask/src/main.rs"].contains(".enable([Opt::Tests]).configure()?.build()?.test()?"));
//! # Ok::<(), gantry_import::Error>(())
//! ```
//!
//! The work is done in four steps. `groovy` reads the syntax, and `declarative` reads that as the
//! stages and steps of `model`. `translate` follows their scripts, with the help of `shell`, and
//! decides what can be typed. `rust` and `site` write the result.

mod declarative;
mod error;
mod groovy;
mod model;
mod names;
mod paths;
mod report;
mod rust;
mod shell;
mod site;
mod translate;
mod value;

use std::collections::{BTreeMap, BTreeSet};

pub use crate::error::Error;
pub use crate::report::Report;
use crate::report::{Remarks, Row, Status};
use crate::translate::actions::{Action, Body, Program};
use crate::translate::{Plan, bare_name};

/// The size in bytes above which a Jenkinsfile is refused.
pub const LARGEST_FILE: usize = 1 << 20;

/// A Jenkinsfile that has been read and translated.
#[derive(Debug)]
pub struct Import {
    text: String,
    file_name: String,
    plan: Plan,
    report: Report,
}

impl Import {
    /// Translates `text`. Messages call the file `file_name`, and the pipeline is named after `project`.
    ///
    /// What is not understood is no error. It becomes a step that fails, and the report lists it.
    ///
    /// # Errors
    ///
    /// It fails if the text is too large or too deeply nested, has a syntax error, or is no
    /// declarative pipeline.
    pub fn read(text: &str, file_name: &str, project: &str) -> Result<Self, Error> {
        if text.len() > LARGEST_FILE {
            return Err(Error("it is larger than 1 MiB; name the Jenkinsfile itself".to_owned()));
        }
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let name = names::slug(project, "pipeline");
        let mut notes = Remarks::default();
        let pipeline = declarative::read(&text, &groovy::parse(&text)?, &name, &mut notes)?;
        let plan = translate::plan(pipeline, &name, &mut notes);
        let report = report_of(&plan, name, notes);
        Ok(Self { text, file_name: file_name.to_owned(), plan, report })
    }

    /// The project's CMake options that the stages turn on or off.
    pub fn options(&self) -> BTreeSet<&str> {
        let trees = self.plan.stages.iter().flat_map(|stage| &stage.body.trees);
        let defines = trees.filter(|tree| tree.repository.is_none()).flat_map(|tree| &tree.defines);
        let switches = defines.filter(|(name, value)| rust::switch(name, value).is_some());
        switches.map(|(name, _)| bare_name(name)).collect()
    }

    /// The text of each file to write, by its path in the project.
    ///
    /// The caller adds `xtask/src/options.rs`, with an enum `Opt` in which `variant_of` names each
    /// of the [`options`](Self::options). Each of the project's trees ends with `extra_calls`, such
    /// as `.define("A", "1")`. If the project `has_site_file`, none is written, and the stages
    /// mount their volumes themselves.
    pub fn files(
        &self,
        variant_of: &dyn Fn(&str) -> String,
        extra_calls: &[String],
        has_site_file: bool,
    ) -> BTreeMap<&'static str, String> {
        let (main, helpers) = rust::sources(self, variant_of, extra_calls, has_site_file);
        let mut files = BTreeMap::from([("xtask/src/main.rs", main)]);
        files.extend(helpers.map(|text| ("xtask/src/jenkins.rs", text)));
        if !has_site_file {
            files.extend(site::source(&self.plan).map(|text| ("gantry.toml", text)));
        }
        files
    }

    /// How each stage came out, what is left to do, and what was dropped or changed.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

fn report_of(plan: &Plan, pipeline: String, mut notes: Remarks) -> Report {
    let mut to_do = Remarks::default();
    let mut status_of = |body: &Body| {
        notes.merge(body.notes.clone());
        notes.merge(body.reasons.clone());
        if body.runs_in_checkout() {
            for line in &body.traces.removals {
                notes.add(*line, "an `rm` is kept, and now runs in your checkout");
            }
        }
        let mut status = Status::Typed;
        for action in body.all_actions() {
            match action {
                Action::Gap(origin, why) => {
                    to_do.add(origin.line, why);
                    status = Status::ToDo;
                }
                Action::Run(command) if matches!(command.program, Program::Target(..)) => {}
                Action::Run(_) | Action::RunAsRoot(_) | Action::Retry(..) => {
                    status = status.max(Status::PartlyShell)
                }
                _ => {}
            }
        }
        status
    };
    let mut stages = Vec::new();
    for stage in &plan.stages {
        stages.push(Row {
            name: stage.name.clone(),
            jenkins: stage.titles.clone(),
            status: status_of(&stage.body),
        });
    }
    let mut hooks = Vec::new();
    for (method, body) in &plan.hooks {
        let status = status_of(body);
        if !body.actions.is_empty() {
            hooks.push(Row {
                name: format!("{method} hook"),
                jenkins: vec!["post".to_owned()],
                status,
            });
        }
    }
    Report { pipeline, stages, hooks, to_do: to_do.in_order(), notes: notes.in_order() }
}
