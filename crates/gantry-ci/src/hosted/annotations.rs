//! Builds the workflow commands that make GitHub annotate the source lines of failures and warnings.

use std::path::Path;

use gantry_pipeline::record::{Failure, Run, StageRecord};
use gantry_results::Location;

use super::failures;
use crate::report;
use crate::view::text::{sanitize, truncate};

/// GitHub keeps ten errors and ten warnings for a step. The runner adds one, and we need one to count the rest.
const SHOWN: usize = 8;
const DETAIL_LINES: usize = 8;

/// The lines to print, one for each annotation.
pub(super) fn commands(run: &Run) -> Vec<String> {
    let failures = failures::ranked(run);
    let mut warnings = report::warnings::of(run);
    // A warning that was denied is among the failures.
    let has_failed = |place| failures.iter().any(|(_, it)| it.location.as_ref() == Some(place));
    warnings.retain(|warning| !has_failed(&warning.location));
    if failures.is_empty() && warnings.is_empty() {
        return Vec::new();
    }
    let prefix = report::path_from_top(run);
    let mut commands = of_failures(run, &failures, &prefix);
    for warning in warnings.iter().take(SHOWN) {
        let location = location_properties(&warning.location, &prefix);
        let title = escape_property(warning.check.as_deref().unwrap_or("warning"));
        commands
            .push(format!("::warning {location}title={title}::{}", escape_data(&warning.message)));
    }
    if warnings.len() > SHOWN {
        commands
            .push(format!("::warning::{} more warnings are in the report", warnings.len() - SHOWN));
    }
    commands
}

fn of_failures(run: &Run, ranked: &[(&StageRecord, &Failure)], prefix: &str) -> Vec<String> {
    let Some(&(first_stage, _)) = ranked.first() else { return Vec::new() };
    let mut commands = Vec::new();
    for (stage, failure) in ranked.iter().take(SHOWN) {
        commands.push(annotation(stage, failure, prefix));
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
    let mut places = failure.origin.iter().chain(&failure.location);
    let in_checkout = places.find(|place| Path::new(&place.file).is_relative());
    let location = in_checkout.map(|place| location_properties(place, prefix)).unwrap_or_default();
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

/// The `file`, `line` and `col` properties.
fn location_properties(location: &Location, prefix: &str) -> String {
    let file = escape_property(&format!("{prefix}{}", location.file));
    let mut properties = format!("file={file},line={},", location.line);
    if let Some(column) = location.column {
        properties += &format!("col={column},");
    }
    properties
}

fn escape_data(line: &str) -> String {
    sanitize(line).replace('%', "%25")
}

fn escape_property(line: &str) -> String {
    escape_data(line).replace(':', "%3A").replace(',', "%2C")
}
