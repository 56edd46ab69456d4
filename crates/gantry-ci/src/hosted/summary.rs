//! Builds the Markdown page that a CI host shows as a job's summary.

use gantry_pipeline::record::{Failure, Run, StageRecord, Submission};

use super::failures;
use crate::view::measures;
use crate::view::summary::verdict_note;
use crate::view::text::{format_seconds, sanitize, truncate};
use crate::view::times::Column;

/// The tightest limit is a GitHub check's, at 65,535 bytes. This leaves room for the last lines.
const BUDGET: usize = 65_000;
/// The part of the budget that is kept for the table of stages.
const TABLE_ROOM: usize = 5_000;
const DETAIL_LINES: usize = 16;

/// The page for `run`: the machine's problems, the failures, then the table of stages.
pub(super) fn markdown(run: &Run) -> String {
    let took = format_seconds(run.seconds);
    let mut page = format!("### `{}` {} in {took}: {}\n\n", run.pipeline, run.verdict, run.tests);
    let problems =
        run.problems.iter().map(|problem| verbatim(&[format!("this machine: {problem}")]));
    append_within(&mut page, problems, TABLE_ROOM);

    let blocks =
        failures::ranked(run).into_iter().map(|(stage, failure)| failure_block(stage, failure));
    let shown = append_within(&mut page, blocks, BUDGET - TABLE_ROOM);
    let others = failures::count(run) - shown;
    if others > 0 {
        page += &format!("{others} more failures are in the job's artifact.\n\n");
    }

    let times = Column::all_for(run);
    page += &header(times);
    let shown = append_within(&mut page, run.stages.iter().map(|stage| row(stage, times)), BUDGET);
    let others = run.stages.len() - shown;
    if others > 0 {
        page += &format!("\n{others} more stages are in the job's artifact.\n");
    }
    page += "\n";
    append_within(&mut page, run.stages.iter().map(measures_block), BUDGET);
    page
}

fn measures_block(stage: &StageRecord) -> String {
    let mut lines = Vec::new();
    for (_, line) in measures::lines(stage) {
        lines.push(format!("{}: {line}", stage.name));
    }
    if lines.is_empty() {
        return String::new();
    }
    let Some(Submission::Accepted(link)) = &stage.cdash else { return verbatim(&lines) };
    // A record may come from a fork's job, so its link is followed only if it is plainly one.
    let is_plain = |c: char| c.is_ascii_alphanumeric() || ":/._~-".contains(c);
    if !link.starts_with("http") || !link.chars().all(is_plain) {
        return verbatim(&lines);
    }
    verbatim(&lines).replace(link, &format!("<a href=\"{link}\">{link}</a>"))
}

/// Appends whole pieces while `page` stays within `limit` bytes, and returns how many fitted.
fn append_within(page: &mut String, pieces: impl Iterator<Item = String>, limit: usize) -> usize {
    let mut count = 0;
    for piece in pieces {
        if page.len() + piece.len() > limit {
            break;
        }
        page.push_str(&piece);
        count += 1;
    }
    count
}

fn header(times: &[Column]) -> String {
    let mut titles = vec!["stage", "verdict", "tests", "time"];
    titles.extend(times.iter().map(|column| column.title()));
    format!("| {} |\n|{}\n", titles.join(" | "), "---|".repeat(titles.len()))
}

fn row(stage: &StageRecord, times: &[Column]) -> String {
    let note = verdict_note(stage);
    let took = format_seconds(stage.seconds);
    let cells: String = times.iter().map(|column| format!(" {} |", column.cell(stage))).collect();
    format!("| `{}` | {}{note} | {} | {took} |{cells}\n", stage.name, stage.verdict, stage.tests)
}

fn failure_block(stage: &StageRecord, failure: &Failure) -> String {
    let mut lines = vec![format!("✗ {}: {}", stage.name, failure.headline())];
    let details = failure.message.lines().skip(1).chain(failure.excerpt.iter().map(String::as_str));
    for line in details.take(DETAIL_LINES) {
        lines.push(format!("  {}", truncate(line, 200)));
    }
    if let Some(cure) = &failure.cure {
        lines.push(format!("cure: {cure}"));
    }
    if !failure.repeat.is_empty() {
        lines.push(format!("repeat: {}", failure.repeat));
    }
    verbatim(&lines)
}

/// Puts `lines` in `<pre>`, where a test's output cannot become links or pictures.
fn verbatim(lines: &[String]) -> String {
    let escaped: Vec<_> = lines.iter().map(|line| escape(line)).collect();
    format!("<pre>{}</pre>\n\n", escaped.join("\n"))
}

fn escape(line: &str) -> String {
    truncate(&sanitize(line), 1000).replace('&', "&amp;").replace('<', "&lt;")
}
