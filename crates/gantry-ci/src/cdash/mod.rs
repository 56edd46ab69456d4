//! Submits each stage of a finished run to CDash as a build.
//!
//! All that is sent comes from the record, so a stage that several jobs have shared is one build, and
//! what was not accepted can be sent again. `build` makes the files, and `upload` sends one.

mod build;
mod coverage;
mod testing;
mod upload;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use gantry_exec::Exec;
use gantry_pipeline::Request;
use gantry_pipeline::record::{Run, StageRecord, Submission, Verdict};
use serde::Deserialize;

use self::build::Build;
use crate::view::{Screen, Tone};

const SCRIPT: &str = "submit.php";

/// The site file's table `[cdash]`.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    url: String,
    project: String,
    /// The name that the builds are listed under, in place of each stage's machine.
    site: Option<String>,
    /// Such as `Nightly`, in place of the one that the run's trigger gives.
    group: Option<String>,
}

/// A project on a CDash server.
pub(crate) struct Dashboard {
    settings: Settings,
    exec: Exec,
    /// The checkout, for a record that was made in another one.
    checkout: PathBuf,
}

impl Dashboard {
    /// Fails if the site file names no dashboard.
    pub(crate) fn of(request: &Request) -> Result<Self> {
        let settings: Settings = request.site.table(&["cdash"])?;
        let Settings { url, project, .. } = &settings;
        ensure!(
            !url.is_empty() && !project.trim().is_empty(),
            "--cdash needs a table [cdash] in the site file, with `url` and `project`"
        );
        let is_web = url.starts_with("https://") || url.starts_with("http://");
        ensure!(
            is_web && url.ends_with(&format!("/{SCRIPT}")) && !url.contains(['@', '?', '#', ' ']),
            "the site file's [cdash] must have a `url` such as https://cdash.example.org/{SCRIPT}, \
             with nothing after that: the project is `project`, and the token is CDASH_TOKEN"
        );
        Ok(Self {
            settings,
            exec: Exec::host().with_cancel(request.cancel.clone()),
            checkout: request.source.clone().unwrap_or_else(|| request.root.clone()),
        })
    }

    /// Sends the stages that CDash does not have yet, and writes the record with what came of it.
    pub(crate) fn submit(&self, run: &mut Run, screen: Screen) {
        if let Some(why) = why_not(run) {
            screen.print(Tone::Doubtful, &format!("nothing is sent to CDash, since {why}"));
            return;
        }
        let mut due = Vec::new();
        for (index, stage) in run.stages.iter_mut().enumerate() {
            if stage.part.is_some() {
                let line =
                    format!("{} goes to CDash when `report --cdash` joins its parts", stage.name);
                screen.print(Tone::Doubtful, &line);
            } else if is_due(stage) {
                stage.cdash =
                    Some(Submission::Failed("the run ended before it was sent".to_owned()));
                due.push(index);
            }
        }
        // A run that is killed meanwhile must not stay green on disk.
        save(run);
        for index in due {
            let submission = match self.send(run, &run.stages[index]) {
                Ok(link) => Submission::Accepted(link),
                Err(error) => Submission::Failed(format!("{error:#}")),
            };
            run.stages[index].cdash = Some(submission);
            save(run);
        }
    }

    /// Returns the address of the stage's build.
    fn send(&self, run: &Run, stage: &StageRecord) -> Result<String> {
        let settings = &self.settings;
        let usual_group = if run.scheduled { "Nightly" } else { "Experimental" };
        let group = settings.group.as_deref().unwrap_or(usual_group);
        let build = Build::new(run, stage, settings.site.as_deref(), group);
        let checkout = if run.source.is_dir() { &run.source } else { &self.checkout };

        let mut files = Vec::from_iter(build.update());
        files.extend(build.configure());
        files.push(build.build());
        files.extend(testing::results(&build)?);
        files.extend(coverage::files(&build, checkout));
        files.extend(testing::findings(&build));
        let mut id = 0;
        for file in &files {
            id = self.upload(&build, file)?;
        }
        self.upload(&build, &build.done(id))?;
        Ok(format!("{}builds/{id}", settings.url.trim_end_matches(SCRIPT)))
    }
}

fn why_not(run: &Run) -> Option<&'static str> {
    match run.verdict {
        _ if run.untrusted => Some("the checkout is a stranger's"),
        Verdict::Cancelled => Some("the run was cancelled"),
        Verdict::Unfinished => Some("the run has not finished"),
        _ => None,
    }
}

fn is_due(stage: &StageRecord) -> bool {
    let has_result = stage.verdict.is_success() || stage.verdict.is_failure();
    has_result && !matches!(stage.cdash, Some(Submission::Accepted(_)))
}

/// A record that cannot be written is a problem of the run, which never hides a stage's failure.
fn save(run: &mut Run) {
    run.conclude();
    if let Err(error) = run.write()
        && !run.problems.contains(&error.to_string())
    {
        run.problems.push(error.to_string());
        run.conclude();
    }
}
