//! [`Xtask`], which parses the command line, hands it to a command, and gives the exit code.
//!
//! The commands themselves are in `commands/`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::{env, fmt};

use anyhow::{Context as _, Result};
use clap::{ArgMatches, Args};
use gantry_batch::Scheduler;
use gantry_pipeline::{Pipeline, Update};

use crate::arguments::{self, CommandLine};
use crate::commands::{self, Command};
use crate::invocation::{FileFlags, Invocation, Observers};
use crate::left_out::LeftOut;
use crate::out_folder::withdraw_earlier_run;
use crate::view::Screen;

const EXAMPLES: &str = "\
Examples:
  ci                      run the first pipeline's stages that this machine can
  ci STAGE --build-only   compile one stage with no GPU
  doctor                  say which stages run here, and what the others lack

Exit codes: 0 passed, 1 failed, 2 wrong usage or input, 3 this machine cannot, 130 cancelled.";

/// A command line over some pipelines. The first is the one that a bare `ci` runs.
///
/// The [crate's front page](crate) shows a whole program.
#[must_use = "call `main` to run it"]
pub struct Xtask {
    pipelines: Vec<Pipeline>,
    /// The standard commands, and then the project's own.
    commands: Vec<Command>,
    own_command_names: Vec<&'static str>,
    observers: Observers,
    schedulers: Vec<Arc<dyn Scheduler>>,
    left_out: Vec<LeftOut>,
    program: Option<String>,
    root: Option<PathBuf>,
}

impl Xtask {
    /// The standard commands over these pipelines.
    pub fn new(pipelines: impl IntoIterator<Item = Pipeline>) -> Self {
        Self {
            pipelines: pipelines.into_iter().collect(),
            commands: commands::standard(),
            own_command_names: Vec::new(),
            observers: Observers::default(),
            schedulers: Vec::new(),
            left_out: Vec::new(),
            program: None,
            root: None,
        }
    }

    /// Adds a command of the project's own, with clap arguments `A`. `run` returns the exit code.
    ///
    /// To derive `A`, depend on clap with its feature `derive`.
    ///
    /// It replaces a standard command of the same name, so that a later release cannot take the name
    /// away. Hosted jobs call `ci` and `report`, and also `decide` if a stage has a condition. So
    /// `generate` and `matrix` refuse to work if you have replaced one of those.
    pub fn command<A: Args>(
        mut self,
        name: &'static str,
        run: impl Fn(A, &Invocation) -> Result<u8> + 'static,
    ) -> Self {
        self.commands.retain(|command| command.definition.get_name() != name);
        self.commands.push(Command::derived(name, run));
        self.own_command_names.push(name);
        self
    }

    /// Calls `observer` with everything that happens in a run of `ci`, and the name of the stage
    /// that it happens to. The usual output goes on as well.
    ///
    /// On a cluster, only the program that submits the jobs calls it, so it hears of each
    /// stage once.
    ///
    /// ```no_run
    /// use gantry_ci::pipeline::Update;
    /// use gantry_ci::prelude::*;
    ///
    /// # fn solver() -> Pipeline { Pipeline::new("solver") }
    /// Xtask::new([solver()])
    ///     .on_update(|stage, update| {
    ///         if let Update::Finished(record) = update {
    ///             eprintln!("{stage}: {} after {:.0} s", record.verdict, record.seconds);
    ///         }
    ///     })
    ///     .main();
    /// ```
    pub fn on_update(
        mut self,
        observer: impl Fn(&str, Update<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.observers.add(observer);
        self
    }

    /// Lets `--on NAME` hand the stages to a batch system of the site's own, by its name.
    pub fn scheduler(mut self, scheduler: impl Scheduler + 'static) -> Self {
        self.schedulers.push(Arc::new(scheduler));
        self
    }

    /// Has `ci`, `list` and `doctor` say that the preset `name` is no stage, and why.
    #[doc(hidden)]
    pub fn left_out(mut self, name: String, reason: String) -> Self {
        self.left_out.push(LeftOut { name, reason });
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
        clap::Command::new("gantry")
            .about("CI for GPU and HPC C++ projects")
            .version(env!("CARGO_PKG_VERSION"))
            .after_help(EXAMPLES)
            .args(arguments::asked_by(FileFlags::read))
            .subcommands(self.commands.iter().map(|command| command.definition.clone()))
            .subcommand_required(true)
            .disable_help_subcommand(true)
            .bin_name(self.program_words().join(" "))
            .arg_required_else_help(true)
    }

    /// Parses this process's arguments and runs the command.
    pub fn main(self) -> ExitCode {
        withdraw_earlier_run();
        let matches = self.definition().get_matches();
        match self.dispatch(&matches) {
            Ok(code) => ExitCode::from(code),
            Err(error) => {
                Screen::stderr().error(&format!("{error:#}"));
                ExitCode::from(exit_code(&error))
            }
        }
    }

    fn dispatch(self, matches: &ArgMatches) -> Result<u8> {
        let call = Invocation {
            program: self.program_words(),
            root: match self.root {
                Some(root) => root,
                None => find_root()?,
            },
            pipelines: self.pipelines,
            files: FileFlags::read(&mut CommandLine::typed(matches)),
            observers: self.observers,
            schedulers: self.schedulers,
            left_out: self.left_out,
            own_command_names: self.own_command_names,
        };
        let (name, arguments) = matches.subcommand().context("name a command")?;
        let command = self.commands.iter().find(|command| command.definition.get_name() == name);
        (command.expect("clap accepts only these commands").handler)(arguments, &call)
    }

    /// How the user would start this program again.
    fn program_words(&self) -> Vec<String> {
        if let Some(name) = &self.program {
            return vec![name.clone()];
        }
        let started_as = env::args_os().next().unwrap_or_default();
        let is_under_cargo = env::var("CARGO_PKG_NAME").is_ok_and(|package| package == "xtask");
        // A hosted job runs the static build, but its commands are to be repeated at home.
        let is_hosted = Path::new(&started_as).ends_with("static/debug/xtask");
        if is_under_cargo || is_hosted {
            return vec!["cargo".to_owned(), "xtask".to_owned()];
        }
        vec![started_as.to_string_lossy().into_owned()]
    }
}

impl fmt::Debug for Xtask {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Xtask").field("pipelines", &self.pipelines).finish_non_exhaustive()
    }
}

/// The nearest folder above that has an xtask, or else a site file or `.git`, or else this one.
fn find_root() -> Result<PathBuf> {
    let here = env::current_dir().context("the current folder")?;
    let with_xtask = here.ancestors().find(|dir| dir.join("xtask/Cargo.toml").exists());
    let is_top = |dir: &&Path| dir.join("gantry.toml").exists() || dir.join(".git").exists();
    let root = with_xtask.or_else(|| here.ancestors().find(is_top));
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

#[cfg(test)]
mod tests {
    use crate::prelude::*;

    /// Runs `words` in an xtask that has `stage`, and a command `own` that exits with 42.
    fn run(own: &'static str, stage: Stage, words: &str) -> Result<u8> {
        let root = tempfile::tempdir().unwrap();
        let xtask = Xtask::new([Pipeline::new("solver").wave([stage])])
            .root(root.path())
            .command(own, |(), _| Ok(42));
        let matches =
            xtask.definition().no_binary_name(true).try_get_matches_from(words.split(' '))?;
        xtask.dispatch(&matches)
    }

    fn plain() -> Stage {
        Stage::new("gcc", |_: &Context| Ok(()))
    }

    #[test]
    fn a_projects_command_replaces_the_standard_one_of_its_name() {
        assert_eq!(run("decide", plain(), "decide").unwrap(), 42);
        assert!(run("decide", plain(), "decide --untrusted").is_err());
        assert_eq!(run("decide", plain(), "matrix").unwrap(), 0);
    }

    #[test]
    fn no_job_is_described_that_would_call_a_replaced_command() {
        for words in ["generate", "matrix"] {
            let conditional = plain().when(on_branch(["main"]));
            for (own, stage) in [("ci", plain()), ("report", plain()), ("decide", conditional)] {
                let error = run(own, stage, words).unwrap_err().to_string();
                assert!(error.contains(&format!("its own command `{own}`")), "{error}");
            }
        }
    }
}
