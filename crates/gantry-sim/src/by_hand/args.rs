//! The command line of `sim`. Doc comments on these types are its help text.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use gantry_exec::support::check_name;

use crate::settings::Scheduler;

/// Run simulations by hand
#[derive(Debug, Args)]
pub struct ByHand {
    #[command(subcommand)]
    pub(super) action: Action,
}

#[derive(Debug, Subcommand)]
pub(super) enum Action {
    /// Build, and launch suites on configurations
    Run(Run),
    /// Show each job's state or verdict; exits with 1 if any has failed
    Status {
        #[command(flatten)]
        which: Which,
        /// Wait until all have ended
        #[arg(long)]
        wait: bool,
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Write the statistics per application and per kernel; exits with 1 unless all have passed
    Collect {
        #[command(flatten)]
        which: Which,
        /// The folder for the two files [default: the launch's]
        #[arg(long, value_name = "DIR")]
        out: Option<PathBuf>,
    },
    /// Run the failed jobs again
    Resubmit {
        #[command(flatten)]
        which: Which,
        /// Return at once
        #[arg(long)]
        detach: bool,
    },
    /// End the jobs that wait or run
    Cancel {
        #[command(flatten)]
        which: Which,
    },
    #[command(hide = true)]
    Supervise { launch: PathBuf },
}

#[derive(Debug, Args)]
pub(super) struct Run {
    /// What to run: SUITE, SUITE:PROGRAM or SUITE:PROGRAM:INDEX, with commas between
    #[arg(short = 'B', long, required = true, value_delimiter = ',', value_parser = parse_list_item)]
    pub(super) suites: Vec<String>,
    /// What to run it on: BASE or BASE-EXTRA-EXTRA, with commas between
    #[arg(short = 'C', long, required = true, value_delimiter = ',', value_parser = parse_list_item)]
    pub(super) configs: Vec<String>,
    /// A name for the launch [default: the time]
    #[arg(short = 'N', long, value_parser = parse_name)]
    pub(super) name: Option<String>,
    /// The build of the simulator [default: the pipeline's last]
    #[arg(long, value_parser = parse_name)]
    pub(super) variant: Option<String>,
    /// Where the jobs run [default: the site's scheduler]
    #[arg(long, value_name = "SCHEDULER")]
    pub(super) on: Option<Scheduler>,
    /// Take the simulator and the benchmarks as they were last built
    #[arg(long)]
    pub(super) no_build: bool,
    /// Return once the jobs are submitted
    #[arg(long)]
    pub(super) detach: bool,
}

#[derive(Debug, Args)]
pub(super) struct Which {
    /// The launch [default: the newest]
    #[arg(short = 'N', long)]
    pub(super) name: Option<String>,
}

fn parse_list_item(text: &str) -> Result<String, &'static str> {
    let item = text.trim();
    if item.is_empty() {
        return Err("a name is missing");
    }
    Ok(item.to_owned())
}

fn parse_name(text: &str) -> Result<String, &'static str> {
    if check_name(text).is_err() {
        return Err("use letters, digits and `-_.+`, from a letter or digit");
    }
    Ok(text.to_owned())
}
