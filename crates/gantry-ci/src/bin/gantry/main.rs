//! `gantry`: the whole command line for a CMake project that has no xtask yet.
//!
//! It derives stages from the project's CMake files. In a project that has an xtask, it hands every
//! command that needs stages over to that.

mod cmake_lists;
mod handover;
mod init;
mod names;
mod options;
mod output;
mod recipe;
mod variants;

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
const STAGELESS: [&str; 7] =
    ["completions", "gpus", "import", "init", "options", "results", "stats"];
/// The commands that use the stages if there are any.
const STAGES_OPTIONAL: [&str; 5] = ["clean", "doctor", "logs", "report", "toolchains"];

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
    let source = if needs_stages { source_for_command(&root)? } else { None };
    let xtask = match source {
        Some(source) => with_derived_stages(&source)?,
        None => command_line(None),
    };
    Ok(xtask.root(root).main())
}

/// The project that the typed command works on, or `None` if it can do without one.
fn source_for_command(root: &Path) -> Result<Option<PathBuf>> {
    let Ok(matches) = command_line(None).definition().try_get_matches() else {
        // The user asked for help or made a mistake. `Xtask::main` reports either.
        return Ok(None);
    };
    let command = matches.subcommand_name().unwrap_or_default();
    ensure!(
        command != "generate",
        "a CI host's wrapper runs the project's xtask; `gantry init --host HOST` writes both"
    );
    let source = matches.get_one::<PathBuf>("source").map_or(root, PathBuf::as_path);
    let source = path::absolute(source)?;
    if STAGES_OPTIONAL.contains(&command) && !source.join("CMakeLists.txt").exists() {
        return Ok(None);
    }
    Ok(Some(source))
}

fn command_line(pipeline: Option<Pipeline>) -> Xtask {
    Xtask::new(pipeline)
        .program("gantry")
        .command("init", init::run)
        .command("import", init::import::run)
        .command("options", options::run)
        .command("completions", completions)
}

/// The command that was typed, which may be one that only the project's xtask knows.
fn command_name() -> Option<String> {
    let path_flag = |name| Arg::new(name).long(name).value_parser(value_parser!(PathBuf));
    let lenient = clap::Command::new("gantry").args(["source", "site", "folder"].map(path_flag));
    let matches = lenient.allow_external_subcommands(true).try_get_matches().ok()?;
    matches.subcommand_name().map(str::to_owned)
}

/// The nearest folder at or above `here` that is the top of a project, or else `here`.
fn project_root(here: &Path) -> PathBuf {
    here.ancestors().find(|dir| is_project_root(dir)).unwrap_or(here).to_owned()
}

/// A `CMakeLists.txt` is not enough, since a subfolder such as `src/` has one too.
fn is_project_root(dir: &Path) -> bool {
    let markers = [".git", "gantry.toml", "CMakePresets.json"];
    markers.iter().any(|marker| dir.join(marker).exists())
        || handover::has_xtask(dir)
        || cmake_lists::is_top_level(dir)
}

/// One stage for each of the project's presets, or a single default stage if it has none.
fn with_derived_stages(source: &Path) -> Result<Xtask> {
    let project = Project::read(source)?;
    let presets = Presets::read(&Exec::host(), source)?;
    let mut recipes = Recipe::of_presets(&project, &presets)?;
    if recipes.is_empty() {
        recipes.push(Recipe::default_of(&project));
    }
    let pipeline = Pipeline::new(PIPELINE).wave(recipes.into_iter().map(Recipe::into_stage));
    let mut xtask = command_line(Some(pipeline));
    for (name, reason) in presets.left_out() {
        xtask = xtask.left_out(name, reason);
    }
    Ok(xtask)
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
