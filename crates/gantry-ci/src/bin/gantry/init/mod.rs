//! `gantry init`: adds an xtask to the project, with the settings that Cargo and git need for it.
//!
//! The submodules work out each file's text, and only this module writes.

mod cargo;
mod origin;
mod stages;

use std::fs;
use std::path::Path;

use clap::ValueEnum;
use gantry_ci::Invocation;
use gantry_ci::cmake::Presets;
use gantry_ci::exec::Exec;
use gantry_ci::prelude::*;
use xshell::Shell;

use crate::cmake_lists::Project;
use crate::output::say;
use crate::recipe::Recipe;
use crate::variants::{self, Variants};
use crate::{handover, options};

/// Add an xtask to this project, with a stage for each preset or back end
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  init                  then `cargo xtask ci` runs the stages in xtask/src/main.rs
  init --host github    also a GitHub Actions workflow that runs them")]
pub(crate) struct Init {
    /// Also write the wrapper for this CI host, which compiles the xtask
    #[arg(long)]
    host: Option<Host>,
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
    let mut project = Project::read(root)?;
    let mut recipes = Recipe::of_presets(&project, &Presets::read_shared(&Exec::host(), root)?)?;
    // Everything is worked out before anything is written, so that a refusal changes nothing.
    let origin = arguments.origin.find()?;
    let mut files = cargo::files(root, &origin)?;

    if let Err(error) = options::add_configured(&mut project, root, &[]) {
        say(format!("warning: {error:#}"));
        say(
            "warning: the list of options may be short; `gantry options` completes it once the project configures",
        );
    }
    if recipes.is_empty() {
        recipes.push(Recipe::default_of(&project));
        recipes.extend(Recipe::of_back_ends(&project));
    }
    let mut variants = Variants::default();
    variants.update(&project);
    files.push(("xtask/src/main.rs", stages::source(&recipes, &variants)));
    files.push((variants::FILE, variants.source(&project)));
    for (name, text) in files {
        write(root, name, &text).with_context(|| format!("writing {name}"))?;
    }

    if origin.is_local() {
        say(
            "warning: xtask/Cargo.toml takes Gantry from this machine; for others, put git = \"URL\" there",
        );
    }
    match arguments.host.and_then(|host| host.to_possible_value()) {
        Some(host) => generate(root, host.get_name())?,
        None => say("\nFor a CI host: cargo xtask generate --host github (or gitlab, or jenkins)"),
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

/// Creates or replaces a file. For one that exists, `text` is its old text with lines added.
fn write(root: &Path, name: &str, text: &str) -> Result<()> {
    let path = root.join(name);
    let Ok(old) = path.canonicalize() else {
        Shell::new()?.write_file(&path, text)?;
        say(format!("created  {name}"));
        return Ok(());
    };
    // Replace it in one step, so that a full disk cannot lose the old lines.
    let draft = tempfile::NamedTempFile::new_in(old.parent().unwrap_or(root))?;
    fs::write(&draft, text)?;
    fs::set_permissions(&draft, old.metadata()?.permissions())?;
    draft.persist(old)?;
    say(format!("added to {name}"));
    Ok(())
}

fn generate(root: &Path, host: &str) -> Result<()> {
    say("compiling the xtask, which writes the wrapper");
    let run = handover::RUN;
    let manifest = handover::MANIFEST;
    let sh = Shell::new()?;
    sh.change_dir(root);
    let generate = xshell::cmd!(sh, "cargo {run...} {manifest} -- generate --host {host}");
    generate.quiet().run().with_context(|| {
        format!("the xtask is in place, but no wrapper; `cargo xtask generate --host {host}` tries again")
    })
}
