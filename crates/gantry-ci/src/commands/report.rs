//! `report`: opens a run's page, after merging the records of its jobs if there are several.

use std::env;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result};
use clap::arg;
use gantry_pipeline::Selection;
use gantry_pipeline::record::{Run, Verdict};

use crate::arguments::CommandLine;
use crate::cdash::Dashboard;
use crate::report::merge::{Demands, merge};
use crate::view::{Screen, Tone, View, summary};
use crate::{Invocation, hosted, report, signals};

pub(crate) struct Report {
    dirs: Vec<PathBuf>,
    out: Option<PathBuf>,
    whole: bool,
    hooks: bool,
    cdash: bool,
    scheduled: bool,
    advisory: Vec<String>,
}

impl Report {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let dirs = arg!(
            dirs: [DIR]...
            "The --out folders of a run's jobs; the exit code is then that run's [default: the \
             last run]"
        );
        let out = arg!(
            --out <DIR>
            "Where the merged record, reports and logs go [default: merged, in Gantry's folder]"
        );
        let whole = arg!(
            --whole
            "Fail if a stage of the pipeline has no record, instead of listing it as not run"
        );
        let hooks = arg!(
            --hooks
            "Run the pipeline's hooks on the merged record, as the last job of a hosted run"
        );
        let cdash = arg!(--cdash "Submit each stage that the site file's CDash does not have yet");
        let scheduled = arg!(
            --scheduled
            "A schedule started the run, so the stages that wait for one must have records too"
        );
        let advisory = arg!(
            --advisory <STAGE>
            "Take this stage as advisory, because the CI host allows its job to fail; repeatable"
        );
        Self {
            dirs: line.list(dirs),
            out: line.optional(out.requires("dirs")),
            whole: line.switch(whole.requires("dirs")),
            hooks: line.switch(hooks.requires("whole")),
            cdash: line.switch(cdash),
            scheduled: line.switch(scheduled.requires("whole")),
            advisory: line.list(advisory.requires("whole")),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let screen = Screen::stdout();
        let request = call.request()?;
        let dashboard = if self.cdash { Some(Dashboard::of(&request)?) } else { None };
        let store = request.store();
        let is_merge = self.dirs.len() > 1 || self.out.is_some() || self.whole;
        let mut run = match &self.dirs[..] {
            [] => store.last_run(|_| true).with_context(|| {
                let folder = store.folder().display();
                let ci = call.command_line("ci");
                format!("there is no run in {folder} yet: start one with `{ci}`")
            })?,
            [dir] if !is_merge => Run::read(&std::path::absolute(dir)?)?,
            dirs => {
                let out = self.out.clone().unwrap_or_else(|| store.folder().join("merged"));
                let demands = Demands {
                    whole: self.whole,
                    is_scheduled: self.scheduled,
                    advisory: &self.advisory,
                };
                merge(dirs, &std::path::absolute(out)?, &call.pipelines, &demands)?
            }
        };
        if self.hooks {
            self.run_hooks(call, &mut run, screen)?;
        }
        if let Some(dashboard) = dashboard {
            dashboard.submit(&mut run, screen);
        }
        let page = report::path(&run);
        if is_merge || self.cdash || run.verdict == Verdict::Unfinished || !page.exists() {
            report::write(&run)?;
        }
        if is_merge && let Err(error) = hosted::conclude(screen, &run) {
            screen.print(Tone::Doubtful, &format!("warning: {error:#}"));
        }
        if is_merge || self.cdash {
            summary::print(screen, &run, "report.html");
            summary::advise_on_cdash(screen, &run, &call.command_line("report"));
        }
        screen.print(Tone::Plain, &page.display().to_string());
        open(&page);
        Ok(if self.dirs.is_empty() && !self.cdash { 0 } else { run.exit_code })
    }

    fn run_hooks(&self, call: &Invocation, run: &mut Run, screen: Screen) -> Result<()> {
        let selection = Selection::named(&call.pipelines, &[&run.pipeline])?;
        let mut request = call.request()?;
        request.inputs.clone_from(&self.dirs);
        let view = View::new(screen, true, 0);
        signals::watch(&request, {
            let view = view.clone();
            move |text| view.notice(text)
        })?;
        let observers = call.observers.clone();
        Ok(selection.run_hooks(&request, run, move |hook, update| {
            view.update(hook, update);
            observers.tell(hook, update);
        })?)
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
