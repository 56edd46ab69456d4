//! `generate`: writes or checks the CI hosts' wrappers. `hosted::wrappers` decides what they hold.

use std::path::Path;
use std::{fs, io};

use anyhow::{Context as _, Result};
use clap::arg;
use gantry_pipeline::Site;
use similar::TextDiff;

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::hosted::wrappers::{File, Generator, Target, has_hosts};
use crate::view::{Screen, Tone};

/// Where a repository whose site file is not committed keeps its `[hosts]`.
const HOSTS_FILE: &str = "ci/hosts.toml";

pub(super) const EXAMPLES: &str = "\
Examples:
  generate --host github   write .github/workflows/PIPELINE.yml
  generate                 bring the wrappers up to date
  generate --check         exit with 1 if that would change any";

pub(crate) struct Generate {
    hosts: Vec<Target>,
    check: bool,
}

impl Generate {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let hosts = arg!(
            --host <HOST>
            "Write for this host [default: those with wrappers or a table in the site file, or \
             else all]"
        );
        let check = arg!(
            --check
            "Write nothing; show what is stale, and exit with 1 if anything is"
        );
        Self { hosts: line.list(hosts), check: line.switch(check) }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        call.check_commands_of_jobs()?;
        let mut request = call.request()?;
        let screen = Screen::stdout();
        request.source = None;
        if !has_hosts(&request.site)? && call.root.join(HOSTS_FILE).exists() {
            request.site = Site::read(&call.root.join(HOSTS_FILE))?;
            request.site.check(&call.pipelines)?;
        }
        // Nothing is written until every file is known to be right.
        let plan = Generator::new(&request, &call.pipelines)?.plan(&self.hosts)?;
        let stale: Vec<_> = plan.files.iter().filter(|file| file.old != file.new).collect();

        for file in &stale {
            let name =
                file.path.strip_prefix(&call.root).unwrap_or(&file.path).display().to_string();
            if self.check {
                print_diff(screen, &name, file);
            } else {
                update(screen, &name, file)?;
            }
        }
        if !self.check {
            for note in &plan.notes {
                screen.line(&format!("note: {note}"));
            }
        }
        let count = plan.files.len();
        if stale.is_empty() {
            screen.line(&format!("wrappers are up to date ({count} checked)"));
        } else if self.check {
            let fix = self.command_that_writes(call);
            screen.line(&format!("stale wrappers: {} of {count}; run `{fix}`", stale.len()));
            return Ok(1);
        }
        Ok(0)
    }

    /// This command as the user would type it without `--check`.
    fn command_that_writes(&self, call: &Invocation) -> String {
        let mut command = call.command_line("generate");
        for host in &self.hosts {
            command += &format!(" --host {host}");
        }
        command
    }
}

/// Writes or removes a stale wrapper, and says so.
fn update(screen: Screen, name: &str, file: &File) -> Result<()> {
    match &file.new {
        Some(text) => {
            write_with_folder(&file.path, text).with_context(|| format!("cannot write {name}"))?;
            screen.line(&format!("wrote {name}"));
        }
        None => {
            fs::remove_file(&file.path).with_context(|| format!("cannot remove {name}"))?;
            screen.line(&format!("removed {name}, which no pipeline asks for any more"));
        }
    }
    Ok(())
}

fn write_with_folder(path: &Path, text: &str) -> io::Result<()> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder)?;
    }
    fs::write(path, text)
}

fn print_diff(screen: Screen, name: &str, file: &File) {
    let old = file.old.as_deref().unwrap_or_default();
    let new = file.new.as_deref().unwrap_or_default();
    let diff = TextDiff::from_lines(old, new).unified_diff().header(name, name).to_string();
    for line in diff.lines() {
        let tone = match line.chars().next() {
            Some('-') => Tone::Bad,
            Some('+') => Tone::Good,
            _ => Tone::Plain,
        };
        screen.print(tone, line);
    }
}
