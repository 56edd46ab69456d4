//! Support for CI hosts such as GitHub Actions, GitLab CI and Jenkins.
//!
//! [`wrappers`] writes the files that make a host start Gantry. The other modules adapt a run to
//! the host that it finds itself on. None of them calls a host's API.

mod annotations;
mod failures;
pub(crate) mod folds;
mod host;
pub(crate) mod jobs;
mod junit;
pub(crate) mod log_limit;
mod occasion;
mod origin;
mod summary;
pub(crate) mod wrappers;

use std::fs::{self, File};
use std::io::{self, Write};

use anyhow::{Context as _, Result};
use gantry_pipeline::record::Run;

use self::host::{Host, variable};
pub(crate) use self::occasion::occasion;
pub(crate) use self::origin::origin;
use crate::report;
use crate::view::screen::Screen;

/// Gives the CI host, if there is one, the annotations and the summary of a finished run.
///
/// Call it just before the closing table is printed. It fails if a file cannot be written, or if
/// `junit.xml` cannot be made small enough for GitLab.
pub(crate) fn conclude(screen: Screen, run: &Run) -> Result<()> {
    let Some(host) = Host::detect() else { return Ok(()) };
    if host == Host::GitHub {
        for command in annotations::commands(run) {
            screen.line(&command);
        }
    }
    let summary = summary::markdown(run);
    if let Some(page) = variable("GITHUB_STEP_SUMMARY") {
        append(&page, &summary).context(page)?;
    }
    let copy = run.out.join("summary.md");
    fs::write(&copy, summary).with_context(|| copy.display().to_string())?;
    report::warnings::write(run)?;
    if host == Host::GitLab {
        junit::shrink(&run.out, junit::GITLAB_LIMIT)?;
    }
    Ok(())
}

fn append(path: &str, text: &str) -> io::Result<()> {
    let mut file = File::options().create(true).append(true).open(path)?;
    file.write_all(text.as_bytes())
}
