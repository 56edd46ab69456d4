//! `gantry import`: adds the xtask that `init` would, with the stages of a Jenkinsfile.
//!
//! The translation is `gantry-import`'s. This module reads the file, names the options, has the
//! Rust formatted, and tells the user.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use gantry_ci::Invocation;
use gantry_ci::prelude::*;
use gantry_import::LARGEST_FILE;
use xshell::Shell;

use super::settings::Settings;
use super::stages::{define_call, dependency_calls};
use super::{FOR_A_HOST, Init, LOCAL_ORIGIN, advice, cargo, generate, refuse_second_xtask, write};
use crate::cmake_lists::Project;
use crate::output::say;
use crate::recipe::PIPELINE;
use crate::variants::{self, Variants};

const SITE_FILE: &str = "gantry.toml";

/// Add an xtask to this project, with the stages of its declarative Jenkinsfile
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  import                           then `cargo xtask ci --dry-run` shows what each stage does
  import .jenkins/nightly.groovy   a file of another name
  import --host gitlab             also a GitLab pipeline that runs the stages")]
pub(crate) struct Import {
    /// The Jenkinsfile [default: Jenkinsfile at the top of the project]
    file: Option<PathBuf>,
    /// Print the report as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    init: Init,
}

/// Fails if the project has an xtask, if the file is refused, or if a file cannot be written.
pub(crate) fn run(arguments: Import, call: &Invocation) -> Result<u8> {
    let root = call.root();
    refuse_second_xtask(root)?;
    let settings = arguments.init.settings.read(root)?;
    let has_cmake = root.join("CMakeLists.txt").exists();
    let mut project = if has_cmake { Project::read(root)? } else { Project::unknown(root) };
    let import = read(arguments.file.as_deref(), &project)?;

    // Everything is worked out before anything is written, so that a refusal changes nothing.
    let origin = arguments.init.origin.find()?;
    let mut files = cargo::files(root, &origin)?;
    let mut warnings = Vec::new();
    files.extend(sources(&import, &mut project, &settings, &mut warnings)?);
    if arguments.init.host.is_some() {
        warnings.extend(advice::on_hosting(&[], root, &settings));
    }
    if origin.is_local() {
        warnings.push(LOCAL_ORIGIN.to_owned());
    }

    for (name, text) in &files {
        let what_happened = write(root, name, text)?;
        if !arguments.json {
            say(what_happened);
        }
    }
    // The report is needed all the more if the wrapper cannot be written.
    let wrapper = arguments.init.host.map_or(Ok(()), |host| generate(root, host, arguments.json));
    if arguments.json {
        let mut report = serde_json::to_value(import.report())?;
        report["files"] = files.iter().map(|(name, _)| *name).collect();
        report["warnings"] = warnings.into();
        say(format!("{report:#}"));
        return wrapper.map(|()| 0);
    }
    for warning in warnings {
        say(format!("warning: {warning}"));
    }
    say("\nSee what each stage does: cargo xtask ci --dry-run");
    if arguments.init.host.is_none() {
        say(FOR_A_HOST);
    }
    say(format!("\n{}", import.report()));
    wrapper.map(|()| 0)
}

fn read(given: Option<&Path>, project: &Project) -> Result<gantry_import::Import> {
    let name = given.unwrap_or(Path::new("Jenkinsfile"));
    let path = given.map_or_else(|| project.source.join(name), Path::to_owned);
    let mut bytes = Vec::new();
    // One byte too many is enough for it to be refused.
    File::open(&path)
        .and_then(|file| file.take(LARGEST_FILE as u64 + 1).read_to_end(&mut bytes))
        .with_context(|| format!("name the Jenkinsfile, since {} cannot be read", path.display()))?;
    let file_name = name.file_name().unwrap_or_default().to_string_lossy();
    let import =
        gantry_import::Import::read(&String::from_utf8_lossy(&bytes), &file_name, PIPELINE);
    import.with_context(|| format!("{} is not imported", name.display()))
}

/// The xtask's Rust, and a site file unless the project has one.
fn sources(
    import: &gantry_import::Import,
    project: &mut Project,
    settings: &Settings,
    warnings: &mut Vec<String>,
) -> Result<Vec<(&'static str, String)>> {
    variants::add_imported(project, import.options());
    let mut variants = Variants::default();
    variants.update(project);
    let mut extra_calls: Vec<_> =
        settings.for_project(project).into_iter().map(define_call).collect();
    for dependency in &settings.dependencies {
        let dependency = dependency_calls(dependency, settings, project).concat();
        extra_calls.push(format!(".depends_on(&{dependency})"));
    }
    let has_site_file = project.source.join(SITE_FILE).symlink_metadata().is_ok();
    if has_site_file {
        warnings.push(format!(
            "{SITE_FILE} is left as it is, so any volumes are in the stages' `run_args`"
        ));
    }
    let mut files =
        import.files(&|option| variants.of(option).to_owned(), &extra_calls, has_site_file);
    let is_used = |call: &String| files.values().any(|text| text.contains(call));
    ensure!(
        extra_calls.iter().all(is_used),
        "-D and --with apply to build trees, and no stage of this Jenkinsfile becomes one; leave them out"
    );
    files.insert(variants::FILE, variants.source(project));

    let sh = Shell::new()?;
    sh.change_dir(&project.source);
    for (_, text) in files.iter_mut().filter(|(name, _)| name.ends_with(".rs")) {
        match xshell::cmd!(sh, "rustfmt --edition 2024").stdin(&*text).ignore_stderr().read() {
            Ok(formatted) => *text = formatted + "\n",
            Err(error) => {
                warnings.push(format!("the Rust is not formatted, so run `cargo fmt`: {error}"));
                break;
            }
        }
    }
    Ok(files.into_iter().collect())
}
