//! The standard commands, one in each module.
//!
//! Each returns its exit code. Printing an error and choosing its code is left to `cli`.

mod ci;
mod clean;
mod decide;
mod doctor;
mod doctor_project;
mod generate;
mod gpus;
mod list;
mod logs;
mod matrix;
mod report;
mod results;
mod shell;
#[cfg(feature = "stats")]
mod stats;
mod toolchains;

use anyhow::Result;
use clap::{ArgMatches, Args};

use self::ci::Ci;
use self::clean::Clean;
use self::decide::Decide;
use self::doctor::Doctor;
use self::generate::Generate;
use self::gpus::Gpus;
use self::list::List;
use self::logs::Logs;
use self::matrix::Matrix;
use self::report::Report;
use self::results::Results;
use self::shell::Shell;
use self::toolchains::Toolchains;
use crate::Invocation;
use crate::arguments::{self, CommandLine};

/// A command, which is either a standard one or the project's own.
pub(crate) struct Command {
    pub(crate) definition: clap::Command,
    pub(crate) handler: Handler,
}

/// Runs a command with the arguments that were typed, and returns its exit code.
type Handler = Box<dyn Fn(&ArgMatches, &Invocation) -> Result<u8>>;

/// The standard commands, in the order of the help.
pub(crate) fn standard() -> Vec<Command> {
    vec![
        Command::new("ci", Ci::read, Ci::run)
            .about("Run a pipeline or some of its stages")
            .examples(ci::EXAMPLES),
        Command::new("list", List::read, List::run).about("List the pipelines and their stages"),
        Command::new("doctor", Doctor::read, Doctor::run)
            .about("Check the site, and say which stages can run and what the others lack"),
        Command::new("gpus", Gpus::read, |gpus, _| gpus.run())
            .about("List the GPUs that this process can use"),
        Command::new("toolchains", Toolchains::read, Toolchains::run)
            .about("List the compilers and build tools found here"),
        Command::new("shell", Shell::read, Shell::run)
            .about("Open a shell in a stage's container, environment and build tree"),
        Command::new("logs", Logs::read, Logs::run)
            .about("Show one stage's log from the last run that had it"),
        Command::new("report", Report::read, Report::run)
            .about("Open the last run's report, or merge the records of several jobs"),
        Command::new("clean", Clean::read, Clean::run)
            .about("Show and free the space that runs, build trees and images take"),
        Command::new("results", Results::read, |results, _| results.run())
            .about("Count the tests in CTest, GoogleTest and JUnit reports"),
        #[cfg(feature = "stats")]
        Command::derived("stats", stats::run)
            .about("Collect, merge, compare, plot and correlate simulator statistics"),
        Command::new("generate", Generate::read, Generate::run)
            .about("Write the wrappers for GitHub Actions, GitLab CI and Jenkins")
            .examples(generate::EXAMPLES),
        Command::new("matrix", Matrix::read, Matrix::run)
            .about("Print the jobs of a pipeline, for any other CI host"),
        Command::new("decide", Decide::read, Decide::run)
            .about("Print the stages that their conditions leave out, before any job is queued"),
    ]
}

impl Command {
    fn new<A: 'static>(
        name: &'static str,
        read: fn(&mut CommandLine<'_>) -> A,
        run: fn(A, &Invocation) -> Result<u8>,
    ) -> Self {
        Self {
            definition: clap::Command::new(name).args(arguments::asked_by(read)),
            handler: Box::new(move |matches, call| {
                run(read(&mut CommandLine::typed(matches)), call)
            }),
        }
    }

    /// A command whose arguments come from clap's derive macro.
    pub(crate) fn derived<A: Args>(
        name: &'static str,
        run: impl Fn(A, &Invocation) -> Result<u8> + 'static,
    ) -> Self {
        Self {
            definition: A::augment_args(clap::Command::new(name)),
            handler: Box::new(move |matches, call| run(A::from_arg_matches(matches)?, call)),
        }
    }

    fn about(self, text: &'static str) -> Self {
        Self { definition: self.definition.about(text), ..self }
    }

    fn examples(self, text: &'static str) -> Self {
        Self { definition: self.definition.after_help(text), ..self }
    }
}

#[cfg(test)]
mod tests {
    use clap::error::ErrorKind::{ArgumentConflict, MissingRequiredArgument};

    use crate::Xtask;

    /// These rules name other arguments in strings, which the compiler does not check.
    #[test]
    fn arguments_that_need_or_exclude_each_other_do_so() {
        for (words, expected) in [
            ("clean --all-images --keep-images", Some(ArgumentConflict)),
            ("ci --rerun-failed --target a", Some(ArgumentConflict)),
            ("ci --rerun-failed --tests a", Some(ArgumentConflict)),
            ("ci --rerun-failed --tree a", Some(ArgumentConflict)),
            ("ci --job-of a", Some(MissingRequiredArgument)),
            ("ci --job-of a --out b", None),
            ("report --out a", Some(MissingRequiredArgument)),
            ("report --whole", Some(MissingRequiredArgument)),
            ("report a --hooks", Some(MissingRequiredArgument)),
            ("report a --scheduled", Some(MissingRequiredArgument)),
            ("report a --advisory b", Some(MissingRequiredArgument)),
            ("report a --out b --whole --hooks --scheduled --advisory c", None),
        ] {
            let definition = Xtask::new([]).definition().no_binary_name(true);
            let parsed = definition.try_get_matches_from(words.split(' '));
            assert_eq!(parsed.err().map(|error| error.kind()), expected, "{words}");
        }
    }
}
