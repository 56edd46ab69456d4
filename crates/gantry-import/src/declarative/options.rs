//! Reads the `options` of a pipeline or a stage, and the `triggers`.

use super::Reader;
use super::scope::Scope;
use crate::groovy::{Call, Statement};
use crate::model::Pipeline;

/// The options that change only how Jenkins keeps or shows a build.
const FOR_JENKINS_ALONE: [&str; 14] = [
    "ansiColor",
    "buildDiscarder",
    "copyArtifactPermission",
    "disableRestartFromStage",
    "disableResume",
    "durabilityHint",
    "gitLabConnection",
    "githubProjectProperty",
    "newContainerPerStage",
    "preserveStashes",
    "quietPeriod",
    "skipDefaultCheckout",
    "skipStagesAfterUnstable",
    "timestamps",
];

/// The least and the greatest value of each field of a schedule.
const CRON_FIELDS: [(u32, u32); 5] = [(0, 59), (0, 23), (1, 28), (1, 12), (0, 6)];

pub(super) const FAIL_FAST: &str =
    "to stop the other stages at the first failure, give --fail-fast";

impl Reader<'_> {
    pub(super) fn pipeline_option(
        &mut self,
        option: &Statement,
        scope: &Scope,
        pipeline: &mut Pipeline,
    ) -> Option<()> {
        let call = option.call()?;
        match call.name.as_str() {
            "timeout" => pipeline.timeout = Some(seconds(call, scope)?),
            "disableConcurrentBuilds" if call.is_true("abortPrevious") => {
                pipeline.concurrency = Some("CancelPrevious");
            }
            "disableConcurrentBuilds" => pipeline.concurrency = Some("Queue"),
            "parallelsAlwaysFailFast" => self.notes.add(option.origin.line, FAIL_FAST),
            "retry" => {
                let note = "a run is not repeated; --retries N repeats the tests that fail";
                self.notes.add(option.origin.line, note);
            }
            _ => return self.drop_option(option),
        }
        Some(())
    }

    /// Drops an option, if it means nothing outside Jenkins.
    pub(super) fn drop_option(&mut self, option: &Statement) -> Option<()> {
        let name = FOR_JENKINS_ALONE
            .iter()
            .find(|it| option.call().is_some_and(|call| call.name == **it))?;
        self.notes
            .add(option.origin.line, format!("`{name}` is dropped: it is about Jenkins itself"));
        Some(())
    }

    pub(super) fn trigger(
        &mut self,
        trigger: &Statement,
        scope: &Scope,
        pipeline: &mut Pipeline,
    ) -> Option<()> {
        let call = trigger.call()?;
        let line = trigger.origin.line;
        match call.name.as_str() {
            "cron" => {
                let text = scope.text(call.main("spec")?)?;
                let lines = text.lines().map(str::trim);
                let entries = lines.filter(|it| !it.is_empty() && !it.starts_with('#'));
                pipeline.schedules.extend(entries.map(schedule).collect::<Option<Vec<_>>>()?);
                self.notes
                    .add(line, "a schedule is in UTC, and `H` is the first value of its range");
            }
            "issueCommentTrigger" => {
                let pattern = scope.text(call.main("commentPattern")?)?;
                let phrase = pattern.trim_start_matches(".*").trim_end_matches(".*");
                if phrase.is_empty() || phrase.contains(|c| "\\.[]{}()*+?^$|\n".contains(c)) {
                    return None;
                }
                pipeline.phrases.push(phrase.to_owned());
            }
            name @ ("pollSCM" | "githubPush" | "bitbucketPush") => {
                self.notes.add(line, format!("`{name}` is dropped: a push starts the pipeline"));
            }
            _ => return None,
        }
        Some(())
    }
}

/// The length of a `timeout` or a `sleep`.
pub(super) fn seconds(call: &Call, scope: &Scope) -> Option<u64> {
    if !call.has_only(&["time", "unit", "activity"]) || call.is_true("activity") {
        return None;
    }
    let count: u32 = scope.text(call.main("time")?)?.parse().ok()?;
    let unit = match call.named("unit") {
        Some(unit) => scope.text(unit)?.to_uppercase(),
        None if call.name == "sleep" => "SECONDS".to_owned(),
        None => "MINUTES".to_owned(),
    };
    let unit = match unit.as_str() {
        "SECONDS" => 1,
        "MINUTES" => 60,
        "HOURS" => 3600,
        "DAYS" => 86400,
        _ => return None,
    };
    Some(u64::from(count) * unit)
}

/// One line of Jenkins' schedule as plain cron, which has no `H` and no aliases.
fn schedule(entry: &str) -> Option<String> {
    let entry = match entry {
        "@hourly" => "H * * * *",
        "@daily" | "@midnight" => "H H * * *",
        "@weekly" => "H H * * H",
        "@monthly" => "H H H * *",
        "@yearly" | "@annually" => "H H H H *",
        other => other,
    };
    let fields: Vec<_> = entry.split_whitespace().collect();
    if fields.len() != CRON_FIELDS.len() {
        return None;
    }
    let mut plain = Vec::new();
    for (field, range) in fields.into_iter().zip(CRON_FIELDS) {
        let items: Option<Vec<_>> = field.split(',').map(|item| cron_item(item, range)).collect();
        plain.push(items?.join(","));
    }
    Some(plain.join(" "))
}

fn cron_item(item: &str, (least, greatest): (u32, u32)) -> Option<String> {
    let plain = match item.strip_prefix('H') {
        None => item.to_owned(),
        Some("") => least.to_string(),
        Some(step) if step.starts_with('/') => format!("{least}-{greatest}{step}"),
        Some(rest) => match rest.strip_prefix('(')?.split_once(')')? {
            (range, "") => range.split_once('-')?.0.to_owned(),
            (range, step) => format!("{range}{step}"),
        },
    };
    let is_cron =
        !plain.is_empty() && plain.chars().all(|c| c.is_ascii_digit() || "*-/".contains(c));
    is_cron.then_some(plain)
}
