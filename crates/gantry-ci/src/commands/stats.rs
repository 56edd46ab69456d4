//! `stats`: works on a simulator's logs and statistics, outside any pipeline.
//!
//! This module holds the flags and the output. The calculations are in `gantry_stats`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use gantry_stats::{Card, Collector, Hardware, Log, Plots, Stats as Table};
use serde_json::json;

use crate::Invocation;

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(subcommand)]
    command: Stats,
}

pub(super) fn run(arguments: Arguments, _: &Invocation) -> Result<u8> {
    let passed = arguments.command.run(&mut io::stdout())?;
    Ok(if passed { 0 } else { 1 })
}

#[derive(clap::Subcommand)]
enum Stats {
    /// Say how each simulation in a run folder ended
    Verdicts(Verdicts),
    /// Gather the statistics in a run folder's logs
    Collect(Collect),
    /// Put the statistics of several builds in one file
    Merge(Merge),
    /// List what moved between two builds
    Compare(Compare),
    /// Draw each statistic, and in a merged file what moved in the last build
    Plot(Plot),
    /// Hold per-kernel statistics against nvprof or Nsight Compute profiles
    Correlate(Correlate),
}

impl Stats {
    /// Returns false if a threshold was exceeded, or a simulation did not pass.
    ///
    /// Fails if an input cannot be read, an output cannot be written, or a filter matches nothing.
    fn run(self, out: &mut dyn Write) -> Result<bool> {
        match self {
            Self::Verdicts(verdicts) => verdicts.run(out),
            Self::Collect(collect) => collect.run(out).map(|()| true),
            Self::Merge(merge) => merge.run(out).map(|()| true),
            Self::Compare(compare) => compare.run(out),
            Self::Plot(plot) => plot.run(out).map(|()| true),
            Self::Correlate(correlate) => correlate.run(out),
        }
    }
}

#[derive(clap::Args)]
struct Selection {
    /// The run folder, which holds <program>/<arguments>/<config>/
    dir: PathBuf,
    /// Only these configurations
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    config: Vec<String>,
    /// Only these programs, or <program>/<arguments>
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    app: Vec<String>,
    /// Only these jobs, in place of the newest of each
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    job: Vec<u64>,
}

impl Selection {
    fn logs(&self) -> Result<Vec<Log>> {
        let mut logs = gantry_stats::find_logs(&self.dir)?;
        let dir = self.dir.display();
        ensure!(
            !logs.is_empty(),
            "{dir} holds no <program>/<arguments>/<config>/*.o<job id>; name a run folder"
        );
        narrow(&mut logs, "--job", &self.job, |log, &job| log.job() == Some(job))?;
        narrow(&mut logs, "--config", &self.config, |log, config| log.config == *config)?;
        narrow(&mut logs, "--app", &self.app, |log, app| Path::new(&log.app).starts_with(app))?;
        Ok(logs)
    }
}

#[derive(clap::Args)]
struct Destination {
    /// Write the CSV to this file
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print JSON in place of CSV
    #[arg(long)]
    json: bool,
}

impl Destination {
    fn write(&self, table: &Table, out: &mut dyn Write) -> Result<()> {
        if let Some(path) = &self.out {
            table.save(path)?;
        } else if !self.json {
            out.write_all(table.to_csv().as_bytes())?;
        }
        if self.json {
            writeln!(out, "{}", json!(table))?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Verdicts {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Verdicts {
    fn run(self, out: &mut dyn Write) -> Result<bool> {
        let mut jobs = Vec::new();
        let mut passed = true;
        for log in gantry_stats::newest_logs(&self.selection.logs()?) {
            let Log { app, config, .. } = log;
            let verdict = log.verdict()?;
            passed &= verdict.passed();
            if !self.json {
                writeln!(out, "{:<12}  {config}  {app}: {}", verdict.outcome, verdict.reason)?;
            }
            jobs.push(
                json!({ "job": log.job(), "app": app, "config": config, "verdict": verdict }),
            );
        }
        if self.json {
            writeln!(out, "{}", json!({ "jobs": jobs }))?;
        }
        Ok(passed)
    }
}

#[derive(clap::Args)]
struct Collect {
    #[command(flatten)]
    selection: Selection,
    /// A column for each kernel launch, as `correlate` needs
    #[arg(long)]
    per_kernel: bool,
    /// A column for each kernel name, summed over its launches
    #[arg(long, conflicts_with = "per_kernel")]
    per_kernel_name: bool,
    /// Also collect the log line `KEY = value`, a running total
    #[arg(long, value_name = "KEY")]
    counter: Vec<String>,
    /// Also collect the log line `KEY = value`, as printed
    #[arg(long, value_name = "KEY")]
    gauge: Vec<String>,
    /// Keep the figures of simulations that did not finish
    #[arg(long)]
    unfinished: bool,
    #[command(flatten)]
    destination: Destination,
}

impl Collect {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let mut collector = Collector::new().unfinished(self.unfinished);
        for key in &self.counter {
            collector = collector.counter(key);
        }
        for key in &self.gauge {
            collector = collector.gauge(key);
        }
        let collected = collector.collect(&self.selection.logs()?)?;
        for warning in &collected.warnings {
            note("warning", warning);
        }
        let table = if self.per_kernel {
            collected.per_kernel()
        } else if self.per_kernel_name {
            collected.per_kernel_name()
        } else {
            collected.per_app()
        };
        self.destination.write(&table, out)
    }
}

#[derive(clap::Args)]
struct Merge {
    /// Statistics files, oldest first
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
}

impl Merge {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let tables = self.files.iter().map(Table::load).collect::<Result<Vec<_>, _>>()?;
        self.destination.write(&gantry_stats::merge(&tables)?, out)
    }
}

#[derive(clap::Args)]
struct Compare {
    /// The earlier build's statistics
    old: PathBuf,
    /// The later build's statistics
    new: PathBuf,
    /// Fail if a value moved by more than this, or vanished
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
    /// Only these statistics; wall-clock ones meet the threshold only when named here
    #[arg(long, value_name = "KEY", value_delimiter = ',')]
    stat: Vec<String>,
    /// Also plot the changes in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Compare {
    fn run(self, out: &mut dyn Write) -> Result<bool> {
        let comparison = gantry_stats::compare(&self.load(&self.old)?, &self.load(&self.new)?)?;
        if self.json {
            writeln!(out, "{}", json!(comparison))?;
        } else {
            write!(out, "{comparison}")?;
        }
        if let Some(folder) = &self.out {
            let title = format!("{} to {}", file_stem(&self.old), file_stem(&self.new));
            let plots = Plots::new(title).deltas("Changes", &comparison);
            note("plots", plots.write(folder)?.display());
        }
        let Some(percent) = self.threshold else { return Ok(true) };
        let over = if self.stat.is_empty() {
            comparison.exceeding(percent).count()
        } else {
            // `exceeding` leaves out wall-clock statistics, which count when they are named.
            comparison.changes.iter().filter(|change| change.exceeds(percent)).count()
        };
        if over > 0 {
            note("failed", format!("{over} value(s) moved by more than {percent}% or vanished"));
        }
        Ok(over == 0)
    }

    /// Loads a statistics file, and keeps only what `--stat` names.
    fn load(&self, path: &Path) -> Result<Table> {
        let mut table = Table::load(path)?;
        narrow(&mut table.blocks, "--stat", &self.stat, |block, key| block.title() == *key)
            .with_context(|| path.display().to_string())?;
        Ok(table)
    }
}

#[derive(clap::Args)]
struct Plot {
    /// A statistics file
    file: PathBuf,
    /// The folder for the pages
    #[arg(long, value_name = "DIR", default_value = ".gantry/plots")]
    out: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Plot {
    fn run(self, out: &mut dyn Write) -> Result<()> {
        let table = Table::load(&self.file)?;
        let mut plots = Plots::new(file_stem(&self.file));
        if let Some(comparison) = gantry_stats::compare_latest(&table) {
            plots = plots.deltas("Changes", &comparison);
        }
        let index = plots.bars("Statistics", &table).write(&self.out)?.display().to_string();
        if self.json {
            writeln!(out, "{}", json!({ "index": index }))?;
        } else {
            writeln!(out, "{index}")?;
        }
        Ok(())
    }
}

#[derive(clap::Args)]
struct Correlate {
    /// Per-kernel statistics, of one build or merged
    file: PathBuf,
    /// A folder with <program>/<arguments>/*.csv* below it
    #[arg(long, value_name = "DIR")]
    hardware: PathBuf,
    /// Leave out the first N timing runs of each application
    #[arg(long, value_name = "N", default_value_t = 0)]
    warmup: usize,
    /// The card that a configuration models, and its clock
    #[arg(long, value_name = "CONFIG=CARD[@MHZ]", value_parser = parse_card)]
    card: Vec<Card>,
    /// Only these charts, such as Cycles
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    chart: Vec<String>,
    /// Fail if a per-kernel Err is over this
    #[arg(long, value_name = "PERCENT", value_parser = parse_percent)]
    threshold: Option<f64>,
    /// Also plot the correlation in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Correlate {
    fn run(self, out: &mut dyn Write) -> Result<bool> {
        let table = Table::load(&self.file)?;
        let hardware = Hardware::load(&self.hardware, self.warmup)?;
        let mut correlation = gantry_stats::correlate(&table, &hardware, &self.card)?;
        for warning in &correlation.warnings {
            note("warning", warning);
        }
        narrow(&mut correlation.fits, "--chart", &self.chart, |fit, chart| {
            fit.chart.eq_ignore_ascii_case(chart)
        })?;
        if self.json {
            writeln!(out, "{}", json!(correlation))?;
        } else {
            write!(out, "{correlation}")?;
        }
        if let Some(folder) = &self.out {
            let plots =
                Plots::new(file_stem(&self.file)).correlation("Against hardware", &correlation);
            note("plots", plots.write(folder)?.display());
        }
        let Some(percent) = self.threshold else { return Ok(true) };
        let over: Vec<_> = correlation.exceeding(percent).collect();
        for fit in &over {
            let config = &fit.config;
            let chart = &fit.chart;
            let err = fit.per_kernel.err;
            note(
                "failed",
                format!("{chart} on {config} has an error of {err:.2}%, over {percent}%"),
            );
        }
        Ok(over.is_empty())
    }
}

/// Keeps the items that `wanted` names, or all of them if it is empty.
///
/// Fails if a name matches no item, so that a misspelling is noticed.
fn narrow<T, W: std::fmt::Display>(
    items: &mut Vec<T>,
    flag: &str,
    wanted: &[W],
    matches: impl Fn(&T, &W) -> bool,
) -> Result<()> {
    if let Some(absent) = wanted.iter().find(|name| !items.iter().any(|item| matches(item, name))) {
        bail!("nothing matches `{flag} {absent}`; run without {flag} to see what there is");
    }
    items.retain(|item| wanted.is_empty() || wanted.iter().any(|name| matches(item, name)));
    Ok(())
}

fn parse_percent(text: &str) -> Result<f64> {
    match text.trim_end_matches('%').parse::<f64>() {
        Ok(percent) if percent.is_finite() && percent >= 0.0 => Ok(percent),
        _ => bail!("give a percentage, such as 2.5"),
    }
}

fn parse_card(text: &str) -> Result<Card> {
    const EXAMPLE: &str = "write it like 'RTX3070=RTX 3070@1132'";
    let (config, device) = text.split_once('=').context(EXAMPLE)?;
    let Some((device, mhz)) = device.rsplit_once('@') else { return Ok(Card::new(config, device)) };
    match mhz.parse::<f64>() {
        Ok(mhz) if mhz.is_finite() && mhz > 0.0 => Ok(Card::new(config, device).mhz(mhz)),
        _ => bail!(EXAMPLE),
    }
}

fn file_stem(path: &Path) -> String {
    path.file_stem().unwrap_or_default().to_string_lossy().into_owned()
}

/// Prints to standard error, since standard output holds only the result. Errors are ignored.
fn note(kind: &str, text: impl std::fmt::Display) {
    let _ = writeln!(io::stderr(), "{kind}: {text}");
}
