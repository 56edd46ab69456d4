//! The last screen of a run: the table of stages, then what broke and how to repeat it.

use gantry_exec::quote;
use gantry_pipeline::record::{Failure, Fault, Run, StageRecord, Verdict};
use gantry_results::Counts;

use super::text::{harmless, shortened, time, wrapped};
use super::{Screen, Tone};

/// With the first failure in full, these many more fit in 25 lines.
const OTHER_FAILURES: usize = 3;
const DETAIL_LINES: usize = 10;
/// Where a field's text starts.
const MARGIN: usize = 10;
const LISTED: usize = 5;

pub(crate) fn print(screen: Screen, run: &Run, report_command: &str) {
    let stages = || run.stages.iter().chain(&run.hooks);
    screen.line("");
    table(screen, run);
    for stage in stages() {
        remarks(screen, stage);
    }
    if let Some(overrides) = overrides(run) {
        screen.line(&screen.paint(Tone::Doubtful, &format!("overridden: {overrides}")));
    }

    let mut failures: Vec<_> = (stages().filter(|stage| stage.verdict.is_failure()))
        .flat_map(|stage| stage.failures.iter().map(move |failure| (stage, failure)))
        .collect();
    failures.sort_by_key(|(stage, _)| stage.optional);
    // The first cause goes last, where the eye lands.
    if let Some(((stage, first), others)) = failures.split_first() {
        screen.line("");
        for (stage, failure) in others.iter().take(OTHER_FAILURES) {
            let line = format!("✗ {}: {}", stage.name, failure.headline());
            screen.line(&screen.paint(Tone::Bad, &shortened(&line, width(screen))));
            if !failure.repeat.is_empty() {
                let label = screen.paint(Tone::Faint, "repeat:");
                screen.line(&format!("  {label} {}", screen.paint(Tone::Command, &failure.repeat)));
            }
        }
        if others.len() > OTHER_FAILURES {
            screen.line(&format!("  and {} more in the report", others.len() - OTHER_FAILURES));
        }
        if !others.is_empty() {
            screen.line("");
        }
        explain(screen, stage, first);
    }
    for problem in &run.problems {
        screen.line(&screen.paint(Tone::Bad, &format!("✗ this machine: {problem}")));
    }

    let out = std::env::current_dir().ok().and_then(|here| run.out.strip_prefix(here).ok());
    let out = out.filter(|out| !out.as_os_str().is_empty()).unwrap_or(&run.out);
    screen.line("");
    screen.line(
        &screen.paint(Tone::Faint, &format!("logs: {}  report: {report_command}", out.display())),
    );
    let verdict = screen.paint(run.verdict.into(), &format!("{} {}", run.pipeline, run.verdict));
    let tests =
        if run.tests.total == 0 { "no tests ran".to_owned() } else { run.tests.to_string() };
    screen.line(&format!("{verdict} in {}: {tests}", time(run.seconds)));
}

/// How much of a line from a tool is worth showing.
fn width(screen: Screen) -> usize {
    screen.size().map_or(240, |(columns, _)| columns)
}

/// Lines that fit a terminal behind a margin. In a log, the text stays one line for a search.
fn folded(screen: Screen, text: &str, margin: usize) -> Vec<String> {
    wrapped(text, screen.size().map_or(usize::MAX, |(columns, _)| columns.saturating_sub(margin)))
}

fn table(screen: Screen, run: &Run) {
    let header = ["stage", "verdict", "tests", "time"].map(|title| (Tone::Faint, title.to_owned()));
    let row = |stage: &StageRecord| {
        let flaky = stage.cases.iter().filter(|case| case.flaky).count();
        let Counts { passed, failed, skipped, .. } = stage.tests;
        let counts = [(passed, "passed"), (failed, "failed"), (skipped, "skipped")];
        let counts = counts.iter().filter(|(count, _)| *count > 0);
        let tests: Vec<_> = counts.map(|(count, status)| format!("{count} {status}")).collect();
        let tests = match (tests.join(", "), flaky) {
            (tests, _) if tests.is_empty() => "-".to_owned(),
            (tests, 0) => tests,
            (tests, _) => format!("{tests} ({flaky} flaky)"),
        };
        let note = if stage.optional && stage.verdict.is_failure() { " (advisory)" } else { "" };
        vec![
            (Tone::Strong, stage.name.clone()),
            (stage.verdict.into(), format!("{}{note}", stage.verdict)),
            (Tone::Plain, tests),
            (Tone::Plain, if stage.log.is_some() { time(stage.seconds) } else { "-".to_owned() }),
        ]
    };
    let stages =
        run.stages.iter().chain(run.hooks.iter().filter(|hook| hook.verdict != Verdict::Passed));
    screen.table(&[header.to_vec()].into_iter().chain(stages.map(row)).collect::<Vec<_>>());
}

/// What a person should know about a stage beside its failures.
fn remarks(screen: Screen, stage: &StageRecord) {
    let say = |tone, text: String| {
        for (index, line) in
            folded(screen, &format!("{}: {text}", stage.name), 2).iter().enumerate()
        {
            screen.line(&format!(
                "{}{}",
                if index == 0 { "" } else { "  " },
                screen.paint(tone, line)
            ));
        }
    };
    let list = |tone, what: &str, items: &[String]| {
        if !items.is_empty() {
            say(tone, format!("{what}: {}", listed(items)));
        }
    };
    match (stage.verdict, &stage.reason) {
        (Verdict::NotRun, Some(reason)) => say(Tone::Faint, format!("not run: {reason}")),
        (Verdict::Cancelled, Some(reason)) => say(Tone::Doubtful, reason.clone()),
        (Verdict::Partial, Some(reason)) => say(Tone::Doubtful, reason.clone()),
        _ => list(Tone::Doubtful, "not run", &stage.not_run),
    }
    if stage.inner_cases.total > 0 {
        say(Tone::Faint, format!("cases inside the tests: {}", stage.inner_cases));
    }
    if let Some(stats) = &stage.ccache {
        say(Tone::Faint, format!("ccache: {stats}"));
    }
    for warning in stage.warnings.iter().take(LISTED) {
        say(Tone::Doubtful, format!("warning: {warning}"));
    }
    if stage.warnings.len() > LISTED {
        say(
            Tone::Doubtful,
            format!("{} more warnings in the report", stage.warnings.len() - LISTED),
        );
    }
    let changes = &stage.changes;
    let slower = (changes.slower.iter()).map(|test| {
        format!("{} ({} to {})", test.name, time(test.seconds_before), time(test.seconds))
    });
    list(Tone::Good, "fixed since the last run", &changes.fixed);
    list(Tone::Doubtful, "slower than the last run", &slower.collect::<Vec<_>>());
    list(Tone::Bad, "new failures since the last run", &changes.new_failures);
}

fn overrides(run: &Run) -> Option<String> {
    let defines =
        run.overrides.defines.iter().map(|(k, v)| format!("-D {}", quote(&format!("{k}={v}"))));
    let words: Vec<_> = run
        .overrides
        .cxx
        .iter()
        .map(|cxx| format!("--cxx {}", quote(cxx)))
        .chain(defines)
        .collect();
    (!words.is_empty()).then(|| words.join(" "))
}

fn explain(screen: Screen, stage: &StageRecord, failure: &Failure) {
    let line = |label: &str, tone, text: &str| {
        let label = screen.paint(Tone::Faint, &format!("  {label:<0$}", MARGIN - 2));
        screen.line(&(label + &screen.paint(tone, text)));
    };
    let field = |label: &str, tone, text: &str| {
        let lines = folded(screen, &shortened(text, 3 * width(screen)), MARGIN);
        for (index, text) in lines.iter().enumerate() {
            line(if index == 0 { label } else { "" }, tone, text);
        }
    };
    let blame = match failure.fault {
        Fault::Machine => "the machine's fault",
        Fault::Usage => "wrong usage",
        _ => "the code's fault",
    };
    let heading = format!("✗ {}: {} ({blame})", stage.name, failure.title);
    screen.line(&screen.paint(Tone::Bad, &heading));
    field("cause:", Tone::Strong, failure.message.lines().next().unwrap_or_default());
    let origin = failure.origin.as_ref().filter(|it| failure.location.as_ref() != Some(it));
    for (label, place) in [("at:", failure.location.as_ref()), ("from:", origin)] {
        place.into_iter().for_each(|place| line(label, Tone::Strong, &place.to_string()));
    }
    for text in details(failure) {
        let text = shortened(&harmless(text), width(screen).saturating_sub(4));
        screen.line(&format!("    {text}"));
    }
    if failure.cases.iter().any(|case| !failure.message.starts_with(&format!("{} ", case.name))) {
        let names: Vec<_> = failure.cases.iter().map(|case| case.name.clone()).collect();
        field("cases:", Tone::Plain, &listed(&names));
    }
    if let Some(cure) = &failure.cure {
        field("cure:", Tone::Plain, cure);
    }
    // Unfolded, so that it can be copied.
    if !failure.repeat.is_empty() {
        line("repeat:", Tone::Command, &failure.repeat);
    }
}

/// The lines that add something to the cause.
fn details(failure: &Failure) -> Vec<&str> {
    let mut message = failure.message.lines();
    let cause = message.next().unwrap_or_default();
    let mut lines: Vec<_> = message.take(DETAIL_LINES).collect();
    if lines.is_empty() {
        // A test's cause ends with how it exited, which its output does not say.
        let said =
            cause.rsplit_once(" (").filter(|_| failure.test.is_some()).map_or(cause, |it| it.0);
        let is_repetition = |line: &str| {
            // A short line, such as an expected value, may be in the cause by chance.
            line.trim().len() > 6 && (line.ends_with(said) || cause.contains(line.trim()))
        };
        lines.extend(failure.excerpt.iter().map(String::as_str).filter(|it| !is_repetition(it)));
    }
    if failure.test.is_some() && failure.excerpt.is_empty() {
        lines.push("(it printed nothing)");
    }
    // Without a known place the excerpt is the output's end; with one, it ends in the user's line.
    let kept_first = if failure.location.is_some() { DETAIL_LINES - 1 } else { 0 };
    if lines.len() > DETAIL_LINES {
        lines.drain(kept_first..kept_first + lines.len() - DETAIL_LINES);
    }
    lines
}

fn listed(items: &[String]) -> String {
    match items.split_at_checked(LISTED) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => items.join(", "),
    }
}
