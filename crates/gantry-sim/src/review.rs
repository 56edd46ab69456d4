//! Compares results with the last build's, and with measurements of real hardware.
//!
//! `gantry_stats` does the arithmetic, and `announce` publishes the findings.

use gantry_results::{Status, TestCase};
use gantry_stats::{Card, Comparison, Hardware, Plots, Stats, compare, correlate, merge};

use crate::archive::Baseline;
use crate::build::Benchmarks;
use crate::error::{Result, bail};
use crate::lab::Lab;
use crate::results::Results;

/// What a review found, for the plots and the mail.
#[derive(Debug, Clone)]
pub struct Finding {
    /// For the mail's body.
    pub(crate) summary: String,
    /// These are published beside the plots, and the `.txt` ones are attached to the mail.
    pub(crate) files: Vec<TextFile>,
    pub(crate) plots: Plots,
    check: Option<TestCase>,
}

/// A file that has not been written yet.
#[derive(Debug, Clone)]
pub(crate) struct TextFile {
    pub(crate) name: String,
    pub(crate) text: String,
}

impl Finding {
    fn new() -> Self {
        Self { summary: String::new(), files: Vec::new(), plots: Plots::new(""), check: None }
    }

    fn add_file(&mut self, name: String, text: String) {
        self.files.push(TextFile { name, text });
    }

    /// A test that fails if the site's `max-change` or `max-error` was exceeded, if it sets that limit.
    pub fn check(&self) -> Option<&TestCase> {
        self.check.as_ref()
    }
}

impl Lab {
    /// Finds what has changed since the baseline. A branch's first run has nothing to compare with.
    ///
    /// # Errors
    ///
    /// Fails if the baseline is malformed, or if the site sets `max-change` and the two cannot be
    /// compared.
    pub fn compare(&self, results: &Results, baseline: &Baseline) -> Result<Finding> {
        let mut finding = Finding::new();
        if results.is_empty() {
            return Ok(finding);
        }
        let variant = &results.variant;
        let new = &results.per_app;
        finding.add_file(results.per_app_file(), results.per_app.to_csv());
        finding.add_file(results.per_kernel_file(), results.per_kernel.to_csv());
        let old = baseline.read(&results.per_app_file())?;
        let comparison = self.compare_if_possible(old.as_ref(), new)?;
        if let Some(mut comparison) = comparison {
            comparison.changes.retain(|change| !change.wall_clock);
            finding.summary = format!("{variant} since the last build: {}\n", comparison.summary());
            finding.add_file(format!("delta.{variant}.txt"), comparison.to_string());
            finding.plots = finding.plots.deltas(&format!("{variant}: changes"), &comparison);
            if let Some(limit) = self.settings.max_change {
                let over = comparison.exceeding(limit).count();
                let what = format!("value(s) moved by more than {limit}% or vanished");
                finding.check =
                    Some(threshold_test("max-change", over, &what, comparison.to_string()));
            }
            self.exec.note(comparison.to_string());
        } else {
            finding.summary = format!("{variant} has no earlier build to compare with\n");
            self.exec.note(finding.summary.trim_end());
        }
        let both = merge_with_old(old, new)?;
        finding.plots = finding.plots.bars(&format!("{variant}: statistics"), &both);
        Ok(finding)
    }

    /// Compares the simulator with the cards that it models. The plots show the baseline too.
    ///
    /// # Errors
    ///
    /// Fails if the hardware profiles are missing or malformed, if the baseline is malformed, or if
    /// the results cannot be matched with the profiles.
    pub fn correlate(
        &self,
        results: &Results,
        baseline: &Baseline,
        benchmarks: &Benchmarks,
    ) -> Result<Finding> {
        let mut finding = Finding::new();
        if results.is_empty() {
            return Ok(finding);
        }
        let profiles = self.settings.hardware.clone().unwrap_or(benchmarks.root.join("run_hw"));
        if !profiles.is_dir() {
            let profiles = profiles.display();
            bail!("there is no {profiles}: name the profiles as `hardware` in the site file");
        }
        let hardware = Hardware::load(profiles, self.settings.warmup)?;
        let cards = self.cards();
        let variant = &results.variant;
        let new = &results.per_kernel;
        let correlation = correlate(new, &hardware, &cards)?;
        for warning in &correlation.warnings {
            self.warn(warning);
        }
        let lines = correlation.to_string();
        self.exec.note(lines.trim_end());

        let old = baseline.read(&results.per_kernel_file())?;
        let both = merge_with_old(old, new)?;
        let both = correlate(&both, &hardware, &cards)?;
        finding.plots = finding.plots.correlation(&format!("{variant}: against hardware"), &both);
        if let Some(limit) = self.settings.max_error {
            let over = correlation.exceeding(limit).count();
            let what = format!("chart(s) have an error over {limit}%");
            finding.check = Some(threshold_test("max-error", over, &what, lines.clone()));
        }
        finding.summary = format!("{variant} against hardware:\n{lines}");
        finding.add_file(format!("correl.{variant}.txt"), lines);
        Ok(finding)
    }

    /// Compares `new` with `old`, unless there is no `old` or the two cannot be compared.
    fn compare_if_possible(&self, old: Option<&Stats>, new: &Stats) -> Result<Option<Comparison>> {
        let Some(old) = old else { return Ok(None) };
        match compare(old, new) {
            Ok(comparison) => Ok(Some(comparison)),
            // A limit that cannot be checked must not pass.
            Err(error) if self.settings.max_change.is_some() => Err(error.into()),
            // Most likely the last build ran other suites or configurations.
            Err(error) => {
                self.warn(format!("the last build is no baseline: {error}"));
                Ok(None)
            }
        }
    }

    fn cards(&self) -> Vec<Card> {
        let mut cards = Vec::new();
        for (config, settings) in &self.settings.cards {
            let mut card = Card::new(config, &settings.name);
            if let Some(mhz) = settings.mhz {
                card = card.mhz(mhz);
            }
            cards.push(card);
        }
        cards
    }
}

/// Both builds' statistics in one table, so that a plot can show them side by side.
fn merge_with_old(old: Option<Stats>, new: &Stats) -> Result<Stats> {
    match old {
        Some(old) => Ok(merge([&old, new])?),
        None => Ok(new.clone()),
    }
}

/// A test named for the setting `key`, which fails if any value is `over` its limit.
fn threshold_test(key: &str, over: usize, what: &str, details: String) -> TestCase {
    let status = if over == 0 { Status::Passed } else { Status::Failed };
    let mut case = TestCase::new("", key, status);
    if over > 0 {
        case.message = Some(format!("{over} {what}"));
    }
    case.output = details;
    case
}
