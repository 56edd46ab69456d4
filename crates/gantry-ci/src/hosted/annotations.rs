//! Builds the workflow commands that make GitHub annotate the source lines of failures.

use std::path::Path;

use gantry_exec::{Exec, cmd};
use gantry_pipeline::record::{Failure, Run, StageRecord};

use super::failures;
use crate::view::text::{sanitize, truncate};

/// GitHub keeps ten errors for a step. The runner adds one, and we need one to count the rest.
const SHOWN: usize = 8;
const DETAIL_LINES: usize = 8;

/// The lines to print, one for each annotation.
pub(super) fn commands(run: &Run) -> Vec<String> {
    let ranked = failures::ranked(run);
    let Some(&(first_stage, _)) = ranked.first() else { return Vec::new() };
    // A failure's path starts at the source folder, and GitHub's at the repository's top.
    let prefix = Exec::host().in_dir(&run.source).ask(cmd!("git", "rev-parse", "--show-prefix"));
    let prefix = prefix.unwrap_or_default();
    let mut commands = Vec::new();
    for (stage, failure) in ranked.iter().take(SHOWN) {
        commands.push(annotation(stage, failure, prefix.trim_end()));
    }
    let others = failures::count(run) - commands.len();
    if others > 0 {
        let level = level(first_stage);
        commands.push(format!("::{level}::{others} more failures are in the job's artifact"));
    }
    commands
}

fn level(stage: &StageRecord) -> &'static str {
    if stage.optional { "warning" } else { "error" }
}

fn annotation(stage: &StageRecord, failure: &Failure, prefix: &str) -> String {
    let location = location_properties(failure, prefix).unwrap_or_default();
    let title = escape_property(&truncate(&format!("{}: {}", stage.name, failure.title), 200));
    let details = failure.message.lines().chain(failure.excerpt.iter().map(String::as_str));
    let mut lines = Vec::new();
    for line in details.take(DETAIL_LINES) {
        lines.push(escape_data(&truncate(line, 300)));
    }
    if !failure.repeat.is_empty() {
        lines.push(escape_data(&format!("repeat: {}", failure.repeat)));
    }
    format!("::{} {location}title={title}::{}", level(stage), lines.join("%0A"))
}

/// The `file`, `line` and `col` properties, if the failure has a location in the checkout.
fn location_properties(failure: &Failure, prefix: &str) -> Option<String> {
    let mut locations = failure.origin.iter().chain(&failure.location);
    let location = locations.find(|location| Path::new(&location.file).is_relative())?;
    let file = escape_property(&format!("{prefix}{}", location.file));
    let mut properties = format!("file={file},line={},", location.line);
    if let Some(column) = location.column {
        properties += &format!("col={column},");
    }
    Some(properties)
}

fn escape_data(line: &str) -> String {
    sanitize(line).replace('%', "%25")
}

fn escape_property(line: &str) -> String {
    escape_data(line).replace(':', "%3A").replace(',', "%2C")
}
