//! Prints the last screen of a run: the table of stages, then what failed and how to repeat it.

use std::path::Path;

use gantry_exec::quote;
use gantry_pipeline::record::{Failure, Fault, Run, StageRecord, Submission, Verdict};
use gantry_results::Counts;

use super::measures;
use super::screen::{Screen, Tone};
use super::text::{format_seconds, sanitize, truncate, wrap};
use super::times::Column;

/// How many failures get a headline besides the one that is explained. They all fit in 25 lines.
const OTHER_FAILURES: usize = 3;
const DETAIL_LINES: usize = 10;
/// The column at which a field's text starts.
const MARGIN: usize = 10;
/// How many items of a list are shown before the rest are only counted.
const LISTED: usize = 5;

/// Prints the summary of `run`. `report_command` is what the user can type to see more.
pub(crate) fn print(screen: Screen, run: &Run, report_command: &str) {
    screen.line("");
    print_table(screen, run);
    for stage in run.stages.iter().chain(&run.hooks) {
        print_remarks(screen, stage);
    }
    let overrides = override_flags(run);
    if !overrides.is_empty() {
        screen.print(Tone::Doubtful, &format!("overridden: {}", overrides.join(" ")));
    }
    print_failures(screen, run);
    for problem in &run.problems {
        screen.print(Tone::Bad, &format!("✗ this machine: {problem}"));
    }

    let logs = relative_to_here(&run.out).display();
    screen.line("");
    screen.print(Tone::Faint, &format!("logs: {logs}  report: {report_command}"));
    let verdict = screen.paint(run.verdict.into(), &format!("{} {}", run.pipeline, run.verdict));
    let has_run = |stage: &StageRecord| stage.verdict != Verdict::NotRun;
    let tests = if run.verdict == Verdict::Partial && !run.stages.iter().any(has_run) {
        "every stage was left out, so no tests ran".to_owned()
    } else if run.tests.total == 0 {
        "no tests ran".to_owned()
    } else {
        run.tests.to_string()
    };
    screen.line(&format!("{verdict} in {}: {tests}", format_seconds(run.seconds)));
}

/// If CDash has not accepted a stage, says how to send it again.
pub(crate) fn advise_on_cdash(screen: Screen, run: &Run, report_command: &str) {
    if run.stages.iter().any(|stage| matches!(stage.cdash, Some(Submission::Failed(_)))) {
        let out = relative_to_here(&run.out).display().to_string();
        let command =
            screen.paint(Tone::Command, &format!("{report_command} {} --cdash", quote(&out)));
        screen.line(&format!("to send what CDash lacks again: {command}"));
    }
}

/// Shortens `path` if it is below the current folder.
fn relative_to_here(path: &Path) -> &Path {
    let Ok(here) = std::env::current_dir() else { return path };
    match path.strip_prefix(here) {
        Ok(relative) if !relative.as_os_str().is_empty() => relative,
        _ => path,
    }
}

/// How many characters of a line from a tool are shown.
fn line_width(screen: Screen) -> usize {
    screen.size().map_or(240, |(columns, _)| columns)
}

/// Wraps `text` to fit a terminal after a margin. In a log it stays one line, to be searchable.
fn wrap_to_screen(screen: Screen, text: &str, margin: usize) -> Vec<String> {
    let width = screen.size().map_or(usize::MAX, |(columns, _)| columns.saturating_sub(margin));
    wrap(text, width)
}

fn print_table(screen: Screen, run: &Run) {
    let times = Column::all_for(run);
    let mut header = vec!["stage", "verdict", "tests", "time"];
    header.extend(times.iter().map(|column| column.title()));
    let notable_hooks = run.hooks.iter().filter(|hook| hook.verdict != Verdict::Passed);
    let mut rows = vec![header.iter().map(|&title| (Tone::Faint, title.to_owned())).collect()];
    rows.extend(run.stages.iter().chain(notable_hooks).map(|stage| table_row(stage, times)));
    screen.table(&rows);
}

fn table_row(stage: &StageRecord, times: &[Column]) -> Vec<(Tone, String)> {
    let note = verdict_note(stage);
    let took = if stage.log.is_some() { format_seconds(stage.seconds) } else { "-".to_owned() };
    let mut row = vec![
        (Tone::Strong, stage.name.clone()),
        (stage.verdict.into(), format!("{}{note}", stage.verdict)),
        (Tone::Plain, test_counts(stage)),
        (Tone::Plain, took),
    ];
    row.extend(times.iter().map(|column| (Tone::Plain, column.cell(stage))));
    row
}

/// What follows a stage's verdict in a table.
pub(crate) fn verdict_note(stage: &StageRecord) -> &'static str {
    if stage.skipped {
        " (skipped)"
    } else if stage.optional && stage.verdict.is_failure() {
        " (advisory)"
    } else {
        ""
    }
}

/// A cell such as `7 passed, 1 skipped (2 flaky)`.
fn test_counts(stage: &StageRecord) -> String {
    let Counts { passed, failed, skipped, .. } = stage.tests;
    let mut counts = Vec::new();
    for (count, status) in [(passed, "passed"), (failed, "failed"), (skipped, "skipped")] {
        if count > 0 {
            counts.push(format!("{count} {status}"));
        }
    }
    if counts.is_empty() {
        return "-".to_owned();
    }
    let mut text = counts.join(", ");
    let flaky = stage.cases.iter().filter(|case| case.flaky).count();
    if flaky > 0 {
        text += &format!(" ({flaky} flaky)");
    }
    text
}

/// Prints what a person should know about a stage besides its failures.
fn print_remarks(screen: Screen, stage: &StageRecord) {
    let remark = |tone, text: &str| print_remark(screen, stage, tone, text);
    let list = |tone, title: &str, items: &[String]| {
        if !items.is_empty() {
            remark(tone, &format!("{title}: {}", short_list(items)));
        }
    };
    match (stage.verdict, &stage.reason) {
        (Verdict::NotRun, Some(reason)) => remark(Tone::Faint, &format!("not run: {reason}")),
        (Verdict::Cancelled | Verdict::Partial, Some(reason)) => remark(Tone::Doubtful, reason),
        _ => list(Tone::Doubtful, "not run", &stage.not_run),
    }
    if stage.inner_cases.total > 0 {
        remark(Tone::Faint, &format!("cases inside the tests: {}", stage.inner_cases));
    }
    list(Tone::Faint, "kept", &Vec::from_iter(stage.artifacts.iter().map(|it| it.name.clone())));
    if let Some(stats) = &stage.ccache {
        remark(Tone::Faint, &format!("ccache: {stats}"));
    }
    for (tone, line) in measures::lines(stage) {
        remark(tone, &line);
    }
    for warning in stage.warnings.iter().take(LISTED) {
        remark(Tone::Doubtful, &format!("warning: {warning}"));
    }
    if stage.warnings.len() > LISTED {
        let hidden = stage.warnings.len() - LISTED;
        remark(Tone::Doubtful, &format!("{hidden} more warnings in the report"));
    }

    let changes = &stage.changes;
    let mut slower = Vec::new();
    for test in &changes.slower {
        let before = format_seconds(test.seconds_before);
        let now = format_seconds(test.seconds);
        slower.push(format!("{} ({before} to {now})", test.name));
    }
    list(Tone::Good, "fixed since the last run", &changes.fixed);
    list(Tone::Doubtful, "slower than the last run", &slower);
    list(Tone::Bad, "new failures since the last run", &changes.new_failures);
}

fn print_remark(screen: Screen, stage: &StageRecord, tone: Tone, text: &str) {
    let lines = wrap_to_screen(screen, &format!("{}: {text}", stage.name), 2);
    for (index, line) in lines.iter().enumerate() {
        let indent = if index == 0 { "" } else { "  " };
        screen.line(&format!("{indent}{}", screen.paint(tone, line)));
    }
}

/// The flags with which the user replaced the stages' own settings.
fn override_flags(run: &Run) -> Vec<String> {
    let mut flags = Vec::new();
    let overrides = &run.overrides;
    for (flag, compiler) in
        [("--cxx", &overrides.cxx), ("--cc", &overrides.cc), ("--fc", &overrides.fc)]
    {
        if let Some(compiler) = compiler {
            flags.push(format!("{flag} {}", quote(compiler)));
        }
    }
    for file in &overrides.initial_caches {
        flags.push(format!("-C {}", quote(&file.display().to_string())));
    }
    if let Some(file) = &overrides.toolchain_file {
        flags.push(format!("--toolchain {}", quote(&file.display().to_string())));
    }
    if !overrides.sanitizers.is_empty() {
        let kinds = Vec::from_iter(overrides.sanitizers.iter().map(ToString::to_string));
        flags.push(format!("--sanitize {}", kinds.join(",")));
    }
    for (name, value) in &run.overrides.defines {
        flags.push(format!("-D {}", quote(&format!("{name}={value}"))));
    }
    flags
}

/// Explains the first failure in full. It is printed last, where the reader looks first.
fn print_failures(screen: Screen, run: &Run) {
    let mut failures = Vec::new();
    for stage in run.stages.iter().chain(&run.hooks) {
        if stage.verdict.is_failure() {
            failures.extend(stage.failures.iter().map(|failure| (stage, failure)));
        }
    }
    failures.sort_by_key(|(stage, _)| stage.optional);
    let Some(((first_stage, first_failure), others)) = failures.split_first() else { return };

    screen.line("");
    for (stage, failure) in others.iter().take(OTHER_FAILURES) {
        print_headline(screen, stage, failure);
    }
    if others.len() > OTHER_FAILURES {
        screen.line(&format!("  and {} more in the report", others.len() - OTHER_FAILURES));
    }
    if !others.is_empty() {
        screen.line("");
    }
    explain(screen, first_stage, first_failure);
}

fn print_headline(screen: Screen, stage: &StageRecord, failure: &Failure) {
    let line = format!("✗ {}: {}", stage.name, failure.headline());
    screen.print(Tone::Bad, &truncate(&line, line_width(screen)));
    if !failure.repeat.is_empty() {
        let label = screen.paint(Tone::Faint, "repeat:");
        screen.line(&format!("  {label} {}", screen.paint(Tone::Command, &failure.repeat)));
    }
}

fn explain(screen: Screen, stage: &StageRecord, failure: &Failure) {
    let blame = match failure.fault {
        Fault::Machine => "the machine's fault",
        Fault::Usage => "wrong usage",
        _ => "the code's fault",
    };
    screen.print(Tone::Bad, &format!("✗ {}: {} ({blame})", stage.name, failure.title));
    let cause = failure.message.lines().next().unwrap_or_default();
    print_wrapped_field(screen, "cause:", Tone::Strong, cause);
    if let Some(location) = &failure.location {
        print_field(screen, "at:", Tone::Strong, &location.to_string());
    }
    if let Some(origin) = &failure.origin
        && failure.origin != failure.location
    {
        print_field(screen, "from:", Tone::Strong, &origin.to_string());
    }
    for text in details(failure) {
        let text = truncate(&sanitize(text), line_width(screen).saturating_sub(4));
        screen.line(&format!("    {text}"));
    }
    let cause_names_all_cases =
        failure.cases.iter().all(|case| failure.message.starts_with(&format!("{} ", case.name)));
    if !cause_names_all_cases {
        let names: Vec<_> = failure.cases.iter().map(|case| case.name.clone()).collect();
        print_wrapped_field(screen, "cases:", Tone::Plain, &short_list(&names));
    }
    if !failure.also_in.is_empty() {
        print_wrapped_field(screen, "also:", Tone::Plain, &short_list(&failure.also_in));
    }
    if let Some(cure) = &failure.cure {
        print_wrapped_field(screen, "cure:", Tone::Plain, cure);
    }
    // The command is not wrapped, so that it can be copied.
    if !failure.repeat.is_empty() {
        print_field(screen, "repeat:", Tone::Command, &failure.repeat);
    }
}

fn print_field(screen: Screen, label: &str, tone: Tone, text: &str) {
    let label_width = MARGIN - 2;
    let label = screen.paint(Tone::Faint, &format!("  {label:<label_width$}"));
    screen.line(&(label + &screen.paint(tone, text)));
}

/// Prints a field of up to about three lines.
fn print_wrapped_field(screen: Screen, label: &str, tone: Tone, text: &str) {
    let text = truncate(text, 3 * line_width(screen));
    for (index, line) in wrap_to_screen(screen, &text, MARGIN).iter().enumerate() {
        let label = if index == 0 { label } else { "" };
        print_field(screen, label, tone, line);
    }
}

/// The lines to show below the cause: the rest of the message, or else the output's excerpt.
fn details(failure: &Failure) -> Vec<&str> {
    let mut message = failure.message.lines();
    let cause = message.next().unwrap_or_default();
    let mut lines: Vec<_> = message.take(DETAIL_LINES).collect();
    if lines.is_empty() {
        let excerpt = failure.excerpt.iter().map(String::as_str);
        lines.extend(excerpt.filter(|line| !repeats_cause(line, cause, failure)));
    }
    if failure.test.is_some() && failure.excerpt.is_empty() {
        lines.push("(it printed nothing)");
    }
    if lines.len() > DETAIL_LINES {
        // An excerpt with a location starts at the error, and its last line is in the user's code.
        // One without is the end of the output, where the last lines matter most.
        let kept_at_start = if failure.location.is_some() { DETAIL_LINES - 1 } else { 0 };
        let excess = lines.len() - DETAIL_LINES;
        lines.drain(kept_at_start..kept_at_start + excess);
    }
    lines
}

/// Whether a line of output only says what `cause` already does.
fn repeats_cause(line: &str, cause: &str, failure: &Failure) -> bool {
    // A short line, such as an expected value, may be in the cause by chance.
    if line.trim().len() <= 6 {
        return false;
    }
    // A test's cause ends with how it exited, in parentheses. Its output does not have that part.
    let quoted_output = match cause.rsplit_once(" (") {
        Some((output, _)) if failure.test.is_some() => output,
        _ => cause,
    };
    line.ends_with(quoted_output) || cause.contains(line.trim())
}

/// Joins the first few `items`, and counts the rest.
fn short_list(items: &[String]) -> String {
    if items.len() <= LISTED {
        return items.join(", ");
    }
    format!("{} and {} more", items[..LISTED].join(", "), items.len() - LISTED)
}
