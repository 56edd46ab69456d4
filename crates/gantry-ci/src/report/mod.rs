//! Writes `report.html`: one page that holds the run's record.
//!
//! The layout is left to the page's own script, which is in `page/`.

pub(crate) mod merge;

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use gantry_pipeline::record::Run;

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
    include_str!("page/main.js"),
);

/// The path of the page of `run`.
pub(crate) fn path(run: &Run) -> PathBuf {
    run.out.join("report.html")
}

/// Writes the page beside the run's record. Fails if the file cannot be written.
pub(crate) fn write(run: &Run) -> Result<()> {
    // With every `<` escaped, no string in the record can close the `<script>` element.
    let record = serde_json::to_string(run)?.replace('<', "\\u003c");
    let plain = plain_text(run).replace('&', "&amp;").replace('<', "&lt;");
    let page = format!(
        "{HEAD}<body>\n<pre id=\"plain\">{plain}</pre>\n\
         <script id=\"record\" type=\"application/json\">{record}</script>\n\
         <script type=\"module\">\n{SCRIPT}</script>\n"
    );
    let path = path(run);
    fs::write(&path, page).with_context(|| format!("cannot write {}", path.display()))
}

/// The text that is shown where scripts are forbidden, as they are in Jenkins' view of an artifact.
fn plain_text(run: &Run) -> String {
    let mut text = format!("{} {}: {}\n", run.pipeline, run.verdict, run.tests);
    for stage in run.stages.iter().chain(&run.hooks) {
        text += &format!("\n{}: {}\n", stage.name, stage.verdict);
        for failure in &stage.failures {
            text += &format!("  {}\n    {}\n", failure.headline(), failure.repeat);
        }
    }
    for problem in &run.problems {
        text += &format!("\n{problem}\n");
    }
    text + "\nThe whole report needs its script: save this file, and open it from there."
}
