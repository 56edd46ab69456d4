//! `gantry`: the whole command line for a CMake project that has no xtask yet.

mod cmake_lists;
mod handover;
mod init;
mod options;
mod recipe;

use std::fmt::Display;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{env, path};

use clap::{Arg, Args, value_parser};
use gantry_ci::cmake::Presets;
use gantry_ci::exec::Exec;
use gantry_ci::prelude::*;

use crate::cmake_lists::Project;
use crate::recipe::{PIPELINE, Recipe};

/// The commands that need no stages, and so neither a CMake project nor its xtask.
const STAGELESS: [&str; 6] = ["completions", "gpus", "init", "options", "results", "stats"];
/// The commands that use the stages if there are any.
const ANYWHERE: [&str; 5] = ["clean", "doctor", "logs", "report", "toolchains"];

fn main() -> ExitCode {
    gantry_ci::withdraw_earlier_run();
    start().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "error: {error:#}");
        ExitCode::from(if error.is::<handover::NoCargo>() { 3 } else { 2 })
    })
}

fn start() -> Result<ExitCode> {
    let root = project_root(&env::current_dir().context("the current folder")?);
    let needs_stages = command_name().is_some_and(|name| !STAGELESS.contains(&name.as_str()));
    if needs_stages && handover::has_xtask(&root) {
        return Err(handover::become_xtask(&root));
    }
    let mut stages = None;
    // Help and mistakes need no stages.
    if needs_stages && let Ok(matches) = command_line(None).definition().try_get_matches() {
        ensure!(
            matches.subcommand_name() != Some("generate"),
            "a CI host's wrapper runs the project's xtask; `gantry init --host HOST` writes both"
        );
        let source = path::absolute(matches.get_one::<PathBuf>("source").unwrap_or(&root))?;
        let is_optional = matches.subcommand_name().is_some_and(|name| ANYWHERE.contains(&name));
        if !is_optional || source.join("CMakeLists.txt").exists() {
            stages = Some(pipeline(&source)?);
        }
    }
    Ok(command_line(stages).root(root).main())
}

fn command_line(pipeline: Option<Pipeline>) -> Xtask {
    Xtask::new(pipeline)
        .program("gantry")
        .command("init", init::run)
        .command("options", options::run)
        .command("completions", completions)
}

/// The command that was typed, which may be one that only the project's xtask knows.
fn command_name() -> Option<String> {
    let place = |name| Arg::new(name).long(name).value_parser(value_parser!(PathBuf));
    let loose = clap::Command::new("gantry").args(["source", "site", "folder"].map(place));
    let matches = loose.allow_external_subcommands(true).try_get_matches().ok()?;
    matches.subcommand_name().map(str::to_owned)
}

/// The nearest folder that stands on its own. A `src/` with only a `CMakeLists.txt` does not.
fn project_root(here: &Path) -> PathBuf {
    let is_top = |dir: &&Path| {
        [".git", "gantry.toml", "CMakePresets.json"].iter().any(|mark| dir.join(mark).exists())
            || handover::has_xtask(dir)
            || cmake_lists::stands_alone(dir)
    };
    here.ancestors().find(is_top).unwrap_or(here).to_owned()
}

fn pipeline(source: &Path) -> Result<Pipeline> {
    let project = Project::read(source)?;
    let mut recipes = Recipe::of_presets(&project, &Presets::read(&Exec::host(), source)?)?;
    if recipes.is_empty() {
        recipes.push(Recipe::default_of(&project));
    }
    Ok(Pipeline::new(PIPELINE).wave(recipes.into_iter().map(Recipe::into_stage)))
}

/// Print a script that completes these commands in a shell
#[derive(Args)]
#[command(after_help = "\
Examples:
  completions bash > ~/.local/share/bash-completion/completions/gantry
  completions fish > ~/.config/fish/completions/gantry.fish")]
struct Completions {
    /// The shell
    shell: clap_complete::Shell,
}

fn completions(arguments: Completions, _: &gantry_ci::Invocation) -> Result<u8> {
    let mut script = Vec::new();
    let mut definition = command_line(None).definition();
    clap_complete::generate(arguments.shell, &mut definition, "gantry", &mut script);
    io::stdout().write_all(&script)?;
    Ok(0)
}

/// Prints a line. Work that is done stays done if nobody reads it.
fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
