//! The command line: parsing, dispatch and exit codes.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fmt};

use anyhow::{Context as _, Result};
use clap::{ArgMatches, Args, CommandFactory, FromArgMatches, Parser};
use gantry_exec::quote;
use gantry_pipeline::{Pipeline, Request, Site};

use crate::commands::Command;
use crate::out_folder::withdraw_earlier_run;
use crate::view::Screen;

const EXAMPLES: &str = "\
Examples:
  ci                      run the first pipeline's stages that this machine can
  ci STAGE --build-only   compile one stage with no GPU
  doctor                  say which stages run here, and what the others lack

Exit codes: 0 passed, 1 failed, 2 wrong usage or input, 3 this machine cannot, 130 cancelled.";

/// CI for GPU and HPC C++ projects
#[derive(Parser)]
#[command(version, after_help = EXAMPLES, disable_help_subcommand = true)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    places: Places,
}

#[derive(Args, Debug, Clone, Default)]
#[command(next_help_heading = "Files")]
struct Places {
    /// The checkout to build [default: the pipeline's own, or this repository]
    #[arg(long, global = true, value_name = "DIR")]
    source: Option<PathBuf>,
    /// The site file [default: $GANTRY_SITE, or gantry.toml in this repository]
    #[arg(long, global = true, value_name = "FILE")]
    site: Option<PathBuf>,
    /// Gantry's folder of build trees and records [default: .gantry in the checkout]
    #[arg(long, global = true, value_name = "DIR")]
    folder: Option<PathBuf>,
}

type Handler = Box<dyn Fn(&ArgMatches, &Invocation) -> Result<u8>>;

/// A command line over some pipelines. The first is the one that a bare `ci` runs.
#[must_use = "call `main` to run it"]
pub struct Xtask {
    pipelines: Vec<Pipeline>,
    extras: Vec<(clap::Command, Handler)>,
    program: Option<String>,
    root: Option<PathBuf>,
}

/// What a command is given: the pipelines, and where it was called.
#[derive(Debug)]
pub struct Invocation {
    pub(crate) pipelines: Vec<Pipeline>,
    pub(crate) root: PathBuf,
    pub(crate) program: Vec<String>,
    places: Places,
}

impl Xtask {
    /// The standard commands over these pipelines.
    pub fn new(pipelines: impl IntoIterator<Item = Pipeline>) -> Self {
        Self {
            pipelines: pipelines.into_iter().collect(),
            extras: Vec::new(),
            program: None,
            root: None,
        }
    }

    /// Adds a command of the project's own, with clap arguments `A`. `run` returns the exit code.
    pub fn command<A: Args>(
        mut self,
        name: &'static str,
        run: impl Fn(A, &Invocation) -> Result<u8> + 'static,
    ) -> Self {
        let handler =
            move |matches: &ArgMatches, call: &Invocation| run(A::from_arg_matches(matches)?, call);
        self.extras.push((A::augment_args(clap::Command::new(name)), Box::new(handler)));
        self
    }

    /// The name by which users start this program, where that is not `cargo xtask`.
    pub fn program(self, name: &str) -> Self {
        Self { program: Some(name.to_owned()), ..self }
    }

    /// The repository's top, in place of the nearest folder above with an xtask, a site file or `.git`.
    pub fn root(self, dir: impl Into<PathBuf>) -> Self {
        Self { root: Some(dir.into()), ..self }
    }

    /// The definition of the whole command line, as shell completions need it.
    pub fn definition(&self) -> clap::Command {
        let extras = self.extras.iter().map(|(command, _)| command.clone());
        let command = Cli::command().subcommands(extras).subcommand_required(true);
        command.name("gantry").bin_name(self.program_words().join(" ")).arg_required_else_help(true)
    }

    /// Parses this process's arguments and runs the command.
    pub fn main(self) -> ExitCode {
        withdraw_earlier_run();
        let matches = self.definition().get_matches();
        ExitCode::from(self.dispatch(&matches).unwrap_or_else(|error| {
            Screen::stderr().error(&format!("{error:#}"));
            exit_code(&error)
        }))
    }

    fn dispatch(self, matches: &ArgMatches) -> Result<u8> {
        let (program, places) = (self.program_words(), Places::from_arg_matches(matches)?);
        let root = self.root.map_or_else(find_root, Ok)?;
        let call = Invocation { pipelines: self.pipelines, root, program, places };
        let (name, arguments) = matches.subcommand().context("name a command")?;
        match self.extras.iter().find(|(command, _)| command.get_name() == name) {
            Some((_, handler)) => handler(arguments, &call),
            None => Command::from_arg_matches(matches)?.run(&call),
        }
    }

    /// How the user would start this program again.
    fn program_words(&self) -> Vec<String> {
        let is_under_cargo = env::var("CARGO_PKG_NAME").is_ok_and(|package| package == "xtask");
        // A hosted job runs the static build, but its commands are to be repeated at home.
        let is_hosted = env::args_os()
            .next()
            .is_some_and(|path| Path::new(&path).ends_with("static/debug/xtask"));
        match &self.program {
            Some(name) => vec![name.clone()],
            None if is_under_cargo || is_hosted => vec!["cargo".to_owned(), "xtask".to_owned()],
            None => {
                env::args_os().take(1).map(|path| path.to_string_lossy().into_owned()).collect()
            }
        }
    }
}

impl fmt::Debug for Xtask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Xtask").field("pipelines", &self.pipelines).finish_non_exhaustive()
    }
}

impl Invocation {
    /// The repository's top.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A plain request, with the site file read and `--source` and `--folder` applied.
    pub fn request(&self) -> Result<Request> {
        let mut request = Request::new(&self.root);
        request.program.clone_from(&self.program);
        request.folder = self.places.folder.as_deref().map(std::path::absolute).transpose()?;
        if let Some(source) = &self.places.source {
            let found =
                source.canonicalize().with_context(|| format!("--source {}", source.display()))?;
            request.source = Some(found);
        }
        let named =
            self.places.site.clone().or_else(|| env::var_os("GANTRY_SITE").map(PathBuf::from));
        let usual = || Some(self.root.join("gantry.toml")).filter(|file| file.exists());
        if let Some(file) = named.filter(|file| !file.as_os_str().is_empty()).or_else(usual) {
            request.site = Site::read(&file)?;
            request.site.check(&self.pipelines)?;
        }
        Ok(request)
    }

    /// A link on the way to `--source`, which a stranger could point at any folder of this machine.
    pub(crate) fn link_to_source(&self) -> Option<&Path> {
        self.places
            .source
            .as_ref()
            .filter(|source| source.is_relative())?
            .ancestors()
            .find(|dir| dir.is_symlink())
    }

    /// The command `name` as the user would type it, about the same checkout and folder.
    pub(crate) fn command_line(&self, name: &str) -> String {
        let Places { source, site, folder } = &self.places;
        let flags = [("--source", source), ("--site", site), ("--folder", folder)].into_iter();
        let flags = flags.filter_map(|(flag, path)| {
            Some(format!(" {flag} {}", quote(path.as_ref()?.to_str()?)))
        });
        format!("{} {name}{}", self.program.join(" "), flags.collect::<String>())
    }
}

fn find_root() -> Result<PathBuf> {
    let here = env::current_dir().context("the current folder")?;
    let nearest =
        |marks: &[&str]| here.ancestors().find(|dir| marks.iter().any(|it| dir.join(it).exists()));
    let root = nearest(&["xtask/Cargo.toml"]).or_else(|| nearest(&["gantry.toml", ".git"]));
    Ok(root.unwrap_or(&here).to_owned())
}

/// An error outside any stage is the input's fault unless it is known to be the machine's.
fn exit_code(error: &anyhow::Error) -> u8 {
    if let Some(error) = error.downcast_ref::<gantry_pipeline::Error>() {
        return error.exit_code();
    }
    let is_machine = error.is::<gantry_toolchain::Error>()
        || error.downcast_ref().is_some_and(gantry_container::Error::is_machine_fault);
    if is_machine { 3 } else { 2 }
}
