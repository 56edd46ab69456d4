//! Writes `report.html`, one page that holds the run's record, and the files that other tools read.
//!
//! The layout is left to the page's own script, which is in `page/`.

pub(crate) mod coverage;
mod devices;
pub(crate) mod merge;
pub(crate) mod warnings;
pub(crate) mod xml;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use gantry_exec::{Exec, cmd};
use gantry_pipeline::record::Run;
use serde::Serialize;

use self::devices::Device;
use crate::view::measures;
use crate::view::summary::verdict_note;
use crate::view::text::format_seconds;
use crate::view::times::Column;

const PAGE: &str = "report.html";
const HEAD: &str = concat!(
    include_str!("page/head.html"),
    "<style>\n",
    include_str!("page/style.css"),
    "</style>\n",
);
const SCRIPT: &str = concat!(
    include_str!("page/dom.js"),
    include_str!("page/failures.js"),
    include_str!("page/stages.js"),
    include_str!("page/tests.js"),
    include_str!("page/timeline.js"),
    include_str!("page/warnings.js"),
    include_str!("page/coverage.js"),
    include_str!("page/benchmarks.js"),
    include_str!("page/main.js"),
);

/// The path of the page of `run`.
pub(crate) fn path(run: &Run) -> PathBuf {
    run.out.join(PAGE)
}

/// Writes the page beside the run's record, with its coverage and its warnings if it has any.
///
/// Fails if a file cannot be written.
pub(crate) fn write(run: &Run) -> Result<()> {
    write_page(run)?;
    coverage::write(run)?;
    if run.stages.iter().any(|stage| stage.build_warnings.own_count > 0) {
        warnings::write(run)?;
    }
    Ok(())
}

/// The way from the repository's top to the checkout. A record's paths start there, and a host's at
/// the top. It ends in a slash, or is empty.
pub(crate) fn path_from_top(run: &Run) -> String {
    let git = Exec::host().in_dir(&run.source);
    git.ask(cmd!("git", "rev-parse", "--show-prefix")).unwrap_or_default()
}

fn write_beside(run: &Run, name: &str, text: &str) -> Result<()> {
    let path = run.out.join(name);
    fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))
}

fn write_page(run: &Run) -> Result<()> {
    let record = script_data(run)?;
    let times = Column::all_for(run);
    let devices = devices::of(run);
    // Given `null`, the page leaves the timeline out.
    let timeline = script_data(&if times.is_empty() { None } else { Some(&devices) })?;
    let plain = plain_text(run, times, &devices).replace('&', "&amp;").replace('<', "&lt;");
    let page = format!(
        "{HEAD}<body>\n<pre id=\"plain\">{plain}</pre>\n\
         <script id=\"record\" type=\"application/json\">{record}</script>\n\
         <script id=\"devices\" type=\"application/json\">{timeline}</script>\n\
         <script type=\"module\">\n{SCRIPT}</script>\n"
    );
    write_beside(run, PAGE, &page)
}

/// JSON with every `<` escaped, so that no string in it can close the `<script>` element.
fn script_data(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string(value)?.replace('<', "\\u003c"))
}

/// The text that is shown where scripts are forbidden, as they are in Jenkins' view of an artifact.
fn plain_text(run: &Run, times: &[Column], devices: &[Device<'_>]) -> String {
    let mut text = format!("{} {}: {}\n", run.pipeline, run.verdict, run.tests);
    for stage in run.stages.iter().chain(&run.hooks) {
        text += &format!("\n{}: {}{}\n", stage.name, stage.verdict, verdict_note(stage));
        for artifact in &stage.artifacts {
            text += &format!("  kept {}\n", artifact.path.display());
        }
        if !times.is_empty() && !stage.timeline.is_empty() {
            let cells: Vec<_> =
                times.iter().map(|it| format!("{} {}", it.title(), it.cell(stage))).collect();
            text += &format!("  {}\n", cells.join(", "));
        }
        for (_, line) in measures::lines(stage) {
            text += &format!("  {line}\n");
        }
        for failure in &stage.failures {
            text += &format!("  {}\n    {}\n", failure.headline(), failure.repeat);
        }
    }
    for Device { host, id, name, held } in devices {
        let held = format_seconds(*held);
        text +=
            &format!("\n{name} {id} on {host}: held {held} of {}\n", format_seconds(run.seconds));
    }
    for problem in &run.problems {
        text += &format!("\n{problem}\n");
    }
    text + "\nThe whole report needs its script: save this file, and open it from there."
}
