//! The places where commands run, and how a command ends.

use std::fmt;
use std::sync::{Mutex, PoisonError};

use crate::{Cancel, Cmd, Error};

/// Somewhere that commands run.
pub trait Runner: Send + Sync {
    /// Runs `cmd` to its end. When `cancel` stops, ends every process of the command and returns
    /// [`Error::Interrupted`]. An unsuccessful exit is no error here.
    fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error>;

    /// What kind of place this is.
    fn place(&self) -> Place;

    /// Whether commands see this process's environment variables. On the host they do.
    fn inherits_env(&self) -> bool {
        self.place() == Place::Host
    }
}

/// The kinds of [`Runner`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Place {
    /// This machine, with this process's files and environment.
    Host,
    /// A container, with files and an environment of its own.
    Container,
    /// Nowhere: commands are only recorded.
    DryRun,
}

/// Where a [`Runner`] sends what a command prints.
#[non_exhaustive]
pub enum Output<'a> {
    /// Standard output and error as one stream, in the order written.
    Merged(&'a mut dyn FnMut(&[u8])),
    /// Standard output to the first, standard error to the second.
    Split(&'a mut dyn FnMut(&[u8]), &'a mut dyn FnMut(&[u8])),
    /// The command takes over this process's terminal, input included.
    Terminal,
}

/// How a command ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Exit {
    /// It exited with this code.
    Code(i32),
    /// This signal killed it.
    Signal(i32),
}

impl Exit {
    /// Whether it exited with 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }
}

impl fmt::Display for Exit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::Signal(signal) => write!(f, "was killed by signal {signal}"),
        }
    }
}

/// A [`Runner`] that starts nothing and remembers each step, for dry runs and unit tests.
#[derive(Debug, Default)]
pub struct Recorder {
    commands: Mutex<Vec<Cmd>>,
    stands_for_host: bool,
}

impl Recorder {
    /// A recorder of commands that would run on this machine, and so would see its variables.
    pub fn for_host() -> Self {
        Self { stands_for_host: true, ..Self::default() }
    }

    /// The steps so far, each with its whole folder and environment.
    pub fn commands(&self) -> Vec<Cmd> {
        self.commands.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Runner for Recorder {
    fn run(&self, cmd: &Cmd, _: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        self.commands.lock().unwrap_or_else(PoisonError::into_inner).push(cmd.clone());
        match output {
            Output::Split(..) => Err(Error::DryRun(format!("what `{cmd}` prints"))),
            Output::Merged(_) | Output::Terminal => Ok(Exit::Code(0)),
        }
    }

    fn place(&self) -> Place {
        Place::DryRun
    }

    fn inherits_env(&self) -> bool {
        self.stands_for_host
    }
}
