//! `report`: opens a run's page, after merging the records of its jobs if there are several.

use std::env;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use gantry_pipeline::record::{Run, Verdict};

use crate::report::merge::merge;
use crate::view::{Screen, Tone, summary};
use crate::{Invocation, hosted, report};

#[derive(clap::Args)]
pub(crate) struct Report {
    /// The --out folders of a run's jobs; the exit code is then that run's [default: the last run]
    #[arg(value_name = "DIR")]
    dirs: Vec<PathBuf>,
    /// Where the merged record, reports and logs go [default: merged, in Gantry's folder]
    #[arg(long, value_name = "DIR", requires = "dirs")]
    out: Option<PathBuf>,
    /// Fail if a stage of the pipeline has no record, instead of listing it as not run
    #[arg(long, requires = "dirs")]
    whole: bool,
}

impl Report {
    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let screen = Screen::stdout();
        let store = call.request()?.store();
        let is_merge = self.dirs.len() > 1 || self.out.is_some() || self.whole;
        let run = match &self.dirs[..] {
            [] => store.last_run(|_| true).with_context(|| {
                let folder = store.folder().display();
                let ci = call.command_line("ci");
                format!("there is no run in {folder} yet: start one with `{ci}`")
            })?,
            [dir] if !is_merge => Run::read(&std::path::absolute(dir)?)?,
            dirs => {
                let out = self.out.unwrap_or_else(|| store.folder().join("merged"));
                merge(dirs, &std::path::absolute(out)?, &call.pipelines, self.whole)?
            }
        };
        let page = report::path(&run);
        if is_merge || run.verdict == Verdict::Unfinished || !page.exists() {
            report::write(&run)?;
        }
        if is_merge {
            if let Err(error) = hosted::conclude(screen, &run) {
                screen.print(Tone::Doubtful, &format!("warning: {error:#}"));
            }
            summary::print(screen, &run, "report.html");
        }
        screen.print(Tone::Plain, &page.display().to_string());
        open(&page);
        Ok(if self.dirs.is_empty() { 0 } else { run.exit_code })
    }
}

/// Opens the page in a browser, if this is a desktop session and not CI.
fn open(page: &Path) {
    if !has_display() || is_set("CI") {
        return;
    }
    let opener = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    // The browser outlives this process, so it is not waited for.
    _ = Command::new(opener)
        .arg(page)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn();
}

fn has_display() -> bool {
    if cfg!(target_os = "macos") {
        !is_set("SSH_CONNECTION") && io::stdout().is_terminal()
    } else {
        is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")
    }
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}
