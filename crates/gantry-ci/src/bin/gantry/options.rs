//! `gantry options`: finds the project's CMake options, and refreshes the xtask's enum of them.
//!
//! Naming the variants and writing their source is left to `variants`.

use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};
use std::{env, fs, io};

use gantry_ci::Invocation;
use gantry_ci::cmake::Workspace;
use gantry_ci::exec::{Event, Exec};
use gantry_ci::outline::syntax::is_true;
use gantry_ci::pipeline::Request;
use gantry_ci::prelude::*;

use crate::cmake_lists::{Project, Switch};
use crate::handover;
use crate::names::words;
use crate::output::say;
use crate::recipe::Recipe;
use crate::variants::{FILE, HEADER, Variants, add_imported, imported_in};

/// Refresh xtask/src/options.rs, the project's CMake options as a Rust enum
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  options                           after adding or removing an option() in CMake
  options -D SOLVER_ENABLE_MPI=ON   also the options that only an MPI build declares")]
pub(crate) struct Options {
    /// Configure with this variable
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    defines: Vec<String>,
    /// Build this CMake package first, as `ci --with` does
    #[arg(long, value_name = "DIR|URL#REF")]
    with: Vec<String>,
}

/// Why the project did not configure.
pub(crate) struct NotConfigured {
    pub(crate) error: gantry_ci::anyhow::Error,
    /// All that CMake printed.
    pub(crate) output: String,
}

/// Fails if there is no xtask, if the file is not Gantry's, or if the project does not configure.
pub(crate) fn run(arguments: Options, call: &Invocation) -> Result<u8> {
    let root = call.root();
    let file = root.join(FILE);
    ensure!(handover::has_xtask(root), "this project has no xtask yet; `gantry init` adds one");
    let old =
        if file.exists() { fs::read_to_string(&file).context(FILE)? } else { HEADER.to_owned() };
    ensure!(
        old.lines().next() == HEADER.lines().next(),
        "{FILE} was not written by Gantry, so it is left alone; move it away to get a new one"
    );
    let mut project = Project::read(root)?;
    let mut variants = Variants::parse(&old);
    let before = variants.options();
    let configured = add_configured(&mut project, &arguments.defines, &arguments.with);
    if let Err(NotConfigured { error, .. }) = configured {
        bail!(
            "{FILE} is unchanged, since the project did not configure (-D sets a variable, and --with builds a package): {error:#}"
        );
    }
    add_imported(&mut project, imported_in(&old));
    variants.update(&project);
    replace_file(&file, &variants.source(&project)).context(FILE)?;

    let after = variants.options();
    for name in before.difference(&after) {
        say(format!("removed {name}"));
    }
    for name in after.difference(&before) {
        say(format!("added   {name}"));
    }
    say(format!("{FILE} has {} options", after.len()));
    Ok(0)
}

/// Replaces the file in one step, so that a full disk cannot leave half of it.
fn replace_file(file: &Path, text: &str) -> io::Result<()> {
    let draft = file.with_extension("rs.new");
    fs::write(&draft, text)?;
    fs::rename(&draft, file)
}

/// Adds the options that only configuring shows: those of subfolders, loops and macros.
///
/// Fails if the project does not configure. The options that CMake reached are still added.
pub(crate) fn add_configured(
    project: &mut Project,
    defines: &[String],
    with: &[String],
) -> Result<(), NotConfigured> {
    let output = Arc::new(Mutex::new(Vec::new()));
    let heard = Arc::clone(&output);
    let exec = Exec::host().on_event(move |event| {
        if let Event::Output(bytes) = event {
            heard.lock().unwrap_or_else(PoisonError::into_inner).extend_from_slice(bytes);
        }
    });
    configure(project, exec, defines, with).map_err(|error| {
        let output = output.lock().unwrap_or_else(PoisonError::into_inner);
        NotConfigured { error, output: String::from_utf8_lossy(&output).into_owned() }
    })
}

fn configure(project: &mut Project, exec: Exec, defines: &[String], with: &[String]) -> Result<()> {
    let source = &project.source;
    let scratch = tempfile::tempdir()?;
    let recipe = Recipe::default_of(project);
    let mut workspace = Workspace::new(exec, source, scratch.path());
    let request = Request::new(source);
    workspace.finder = request.finder();
    workspace.dependencies = request.dependencies();
    for define in defines {
        let (name, value) = define.split_once('=').context("write -D NAME=VALUE")?;
        workspace.overrides.defines.insert(name.to_owned(), value.to_owned());
    }
    let mut tree = workspace.tree("options").ccache(Ccache::Off);
    if recipe.uses_nvcc {
        tree = tree.cuda(Nvcc);
    }
    tree = tree.enable(recipe.enable.into_iter().map(Named));
    for dependency in Dependency::all_from(with).map_err(gantry_ci::anyhow::Error::msg)? {
        tree = tree.depends_on(&dependency.relative_to(&env::current_dir()?));
    }
    let outcome = tree.configure().map(drop);
    let cache = fs::read(workspace.build_dir("options").join("CMakeCache.txt")).unwrap_or_default();
    for (name, switch) in cached_switches(&String::from_utf8_lossy(&cache), &project.name) {
        project.options.entry(name).or_insert(switch);
    }
    Ok(outcome?)
}

/// The cache's Boolean entries, without CMake's own and the advanced ones that its modules leave.
fn cached_switches(cache: &str, project: &str) -> Vec<(String, Switch)> {
    let mut switches = Vec::new();
    // An entry's help is in the comment lines above it.
    let mut help = String::new();
    for line in cache.lines() {
        if let Some(text) = line.strip_prefix("//") {
            help += &text.replace("\\n", " ");
            continue;
        }
        let help = std::mem::take(&mut help);
        let Some((name, value)) = line.split_once(":BOOL=") else { continue };
        let is_advanced = cache.contains(&format!("\n{name}-ADVANCED:INTERNAL=1"));
        let is_from_cmake =
            ["CMAKE_", "CPACK_", "FETCHCONTENT_"].iter().any(|prefix| name.starts_with(prefix));
        if is_advanced || is_from_cmake {
            continue;
        }
        let is_own = words(name).starts_with(&words(project));
        let switch = Switch { help, is_on: is_true(value), is_own, ..Switch::default() };
        switches.push((name.trim_matches('"').to_owned(), switch));
    }
    switches
}
