//! `gantry init`: adds an xtask to the project, with the settings that Cargo and git need for it.
//!
//! `gantry import` does the same with the stages of a Jenkinsfile. The submodules work out each
//! file's text, and only this module writes.

mod advice;
mod cargo;
pub(crate) mod import;
mod origin;
mod settings;
mod stages;

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use gantry_ci::Invocation;
use gantry_ci::cmake::Presets;
use gantry_ci::exec::Exec;
use gantry_ci::prelude::*;
use xshell::Shell;

use self::stages::Writer;
use crate::cmake_lists::Project;
use crate::output::say;
use crate::recipe::Recipe;
use crate::variants::{self, Variants};
use crate::{handover, options};

const LOCAL_ORIGIN: &str =
    "xtask/Cargo.toml takes Gantry from this machine; for others, put git = \"URL\" there";
const FOR_A_HOST: &str =
    "For a CI host: cargo xtask generate --host github (or gitlab, or jenkins)";

/// Add an xtask to this project, with a stage for each preset or back end
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  init                  then `cargo xtask ci` runs the stages in xtask/src/main.rs
  init --host github    also a GitHub Actions workflow that runs them
  init --with ../kokkos -D Kokkos_ENABLE_OPENMP=ON
                        stages that build Kokkos first, with that option")]
pub(crate) struct Init {
    /// Also write the wrapper for this CI host, which compiles the xtask
    #[arg(long)]
    host: Option<Host>,
    #[command(flatten)]
    settings: settings::Flags,
    #[command(flatten)]
    origin: origin::Flags,
}

#[derive(ValueEnum, Clone, Copy)]
enum Host {
    Github,
    Gitlab,
    Jenkins,
}

/// Fails if the project has an xtask or no `CMakeLists.txt`, or if a file cannot be written.
pub(crate) fn run(arguments: Init, call: &Invocation) -> Result<u8> {
    let root = call.root();
    refuse_second_xtask(root)?;
    let settings = arguments.settings.read(root)?;
    let mut project = Project::read(root)?;
    project.given = settings.variables();
    let presets = Presets::read_shared(&Exec::host(), root)?;
    let mut left_out = presets.left_out();
    let mut recipes = Recipe::of_presets(&project, &presets)?;
    recipes.retain(|recipe| {
        let lack = recipe.missing_files.first();
        left_out.extend(lack.map(|lack| (recipe.name.clone(), lack.clone())));
        lack.is_none()
    });
    // Everything is worked out before anything is written, so that a refusal changes nothing.
    let origin = arguments.origin.find()?;
    let mut files = cargo::files(root, &origin)?;

    let mut warnings = Vec::new();
    if let Err(failure) = options::add_configured(&mut project, &arguments.settings.defines, &[]) {
        warnings = advice::on_configuring(&failure, root, &settings);
    }
    if recipes.is_empty() {
        recipes.push(Recipe::default_of(&project));
        recipes.extend(Recipe::of_back_ends(&project));
    }
    for recipe in recipes.iter().filter(|recipe| recipe.finds_no_tests) {
        let name = &recipe.name;
        warnings
            .push(format!("{name} only builds, since the project's CMake files give it no test"));
    }
    let is_hosted = arguments.host.is_some();
    if is_hosted {
        warnings.extend(advice::on_hosting(&recipes, root, &settings));
    }
    let mut variants = Variants::default();
    variants.update(&project);
    let writer = Writer { project: &project, variants: &variants, settings: &settings, is_hosted };
    files.push(("xtask/src/main.rs", writer.source(&recipes)));
    files.push((variants::FILE, variants.source(&project)));
    for (name, text) in files {
        say(write(root, name, &text)?);
    }

    for (name, reason) in left_out {
        say(format!("left out the preset {name}: {reason}"));
    }
    for warning in warnings {
        say(format!("warning: {warning}"));
    }
    if origin.is_local() {
        say(format!("warning: {LOCAL_ORIGIN}"));
    }
    match arguments.host {
        Some(host) => generate(root, host, false)?,
        None => say(format!("\n{FOR_A_HOST}")),
    }
    let names: Vec<_> = recipes.iter().map(|recipe| recipe.name.as_str()).collect();
    say(format!("Run the stages ({}): cargo xtask ci", names.join(", ")));
    say("Then commit these files, with the Cargo.lock that the first run writes.");
    Ok(0)
}

fn refuse_second_xtask(root: &Path) -> Result<()> {
    ensure!(
        !handover::has_xtask(root),
        "this project has its xtask already: `gantry options` refreshes its options, \
         and `cargo xtask generate --host HOST` adds a CI host"
    );
    ensure!(
        root.join("xtask").symlink_metadata().is_err(),
        "xtask/ exists, and is left alone: make it depend on gantry-ci, or rename it and try again"
    );
    Ok(())
}

/// Creates a file, or replaces one with its old text and more lines. Returns a line that says which.
fn write(root: &Path, name: &str, text: &str) -> Result<String> {
    let path = root.join(name);
    let failure = || format!("writing {name}");
    let Ok(old) = path.canonicalize() else {
        Shell::new()?.write_file(&path, text).with_context(failure)?;
        return Ok(format!("created  {name}"));
    };
    replace(&old, text).with_context(failure)?;
    Ok(format!("added to {name}"))
}

/// Replaces a file in one step, so that a full disk cannot lose its old lines.
fn replace(file: &Path, text: &str) -> Result<()> {
    let draft = tempfile::NamedTempFile::new_in(file.with_file_name(""))?;
    fs::write(&draft, text)?;
    fs::set_permissions(&draft, file.metadata()?.permissions())?;
    draft.persist(file)?;
    Ok(())
}

/// Has the new xtask write a host's wrapper. With `is_quiet`, nothing goes to standard output.
fn generate(root: &Path, host: Host, is_quiet: bool) -> Result<()> {
    if !is_quiet {
        say("compiling the xtask, which writes the wrapper");
    }
    let host = host.to_possible_value().context("the host has no name")?;
    let host = host.get_name();
    let run = handover::RUN;
    let manifest = handover::MANIFEST;
    let sh = Shell::new()?;
    sh.change_dir(root);
    let mut generate = xshell::cmd!(sh, "cargo {run...} {manifest} -- generate --host {host}");
    generate.set_ignore_stdout(is_quiet);
    generate.quiet().run().with_context(|| {
        format!("the xtask is in place, but no wrapper; `cargo xtask generate --host {host}` tries again")
    })
}
