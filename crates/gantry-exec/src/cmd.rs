//! A command as a value: its words, its folder and its environment.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// Makes a [`Cmd`] from a program and its arguments, each a string or a path.
#[macro_export]
macro_rules! cmd {
    ($program:expr $(, $arg:expr)* $(,)?) => {
        $crate::Cmd::new($program)$(.arg($arg))*
    };
}

/// What a command says about one environment variable.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Var {
    /// It has this value, which plans and records may show.
    Set(OsString),
    /// It is absent, which is not the same as empty.
    Unset,
    /// It has this process's value, even in a container, and that value is never shown.
    Secret,
}

/// A command that has not run yet. It displays as a line that a shell would accept.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use = "a command does nothing until it is run"]
pub struct Cmd {
    argv: Vec<OsString>,
    pub(crate) dir: Option<PathBuf>,
    pub(crate) env: BTreeMap<String, Var>,
    stdin: Option<Vec<u8>>,
    timeout: Option<Duration>,
    title: Option<String>,
    detached: bool,
}

impl Cmd {
    /// A command with no arguments. A relative path is taken from the command's folder.
    pub fn new(program: impl AsRef<OsStr>) -> Self {
        Self {
            argv: vec![program.as_ref().to_owned()],
            dir: None,
            env: BTreeMap::new(),
            stdin: None,
            timeout: None,
            title: None,
            detached: false,
        }
    }

    /// Adds one argument.
    pub fn arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.args([arg])
    }

    /// Adds several arguments, or an `Option` of one.
    pub fn args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.argv.extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    /// Puts a launcher, such as `srun`, before the program.
    pub fn behind(mut self, launcher: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.argv.splice(..0, launcher.into_iter().map(|word| word.as_ref().to_owned()));
        self
    }

    /// Runs in `dir`. A relative one is taken from the folder of the [`Exec`](crate::Exec).
    pub fn dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.dir = Some(dir.into());
        self
    }

    /// Sets an environment variable.
    pub fn env(self, name: impl Into<String>, value: impl AsRef<OsStr>) -> Self {
        self.var(name, Var::Set(value.as_ref().to_owned()))
    }

    /// Sets, removes or passes on an environment variable.
    pub fn var(mut self, name: impl Into<String>, var: Var) -> Self {
        self.env.insert(name.into(), var);
        self
    }

    /// Feeds `input` to the command, whose standard input is otherwise empty.
    pub fn stdin(mut self, input: impl Into<Vec<u8>>) -> Self {
        self.stdin = Some(input.into());
        self
    }

    /// Ends the command if it runs for longer than `limit`.
    pub fn timeout(mut self, limit: Duration) -> Self {
        self.timeout = Some(limit);
        self
    }

    /// Names the step for people, such as `build main`.
    pub fn title(mut self, title: impl Into<String>) -> Self {
        self.title = Some(title.into());
        self
    }

    /// Lets what the command leaves running outlive its runner: [`Host::sweep`](crate::Host::sweep)
    /// passes it by.
    pub fn detached(mut self) -> Self {
        self.detached = true;
        self
    }

    /// The program and its arguments.
    pub fn get_argv(&self) -> &[OsString] {
        &self.argv
    }

    /// The folder, if one is set.
    pub fn get_dir(&self) -> Option<&Path> {
        self.dir.as_deref()
    }

    /// The variables that differ from the runner's own.
    pub fn get_env(&self) -> &BTreeMap<String, Var> {
        &self.env
    }

    /// The standard input, if any is given.
    pub fn get_stdin(&self) -> Option<&[u8]> {
        self.stdin.as_deref()
    }

    /// The title, or else the program's file name.
    pub fn get_title(&self) -> Cow<'_, str> {
        let program = || Path::new(&self.argv[0]).file_name().unwrap_or_default().to_string_lossy();
        self.title.as_deref().map_or_else(program, Cow::Borrowed)
    }

    pub(crate) fn get_timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub(crate) fn is_detached(&self) -> bool {
        self.detached
    }
}

impl fmt::Display for Cmd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> =
            self.argv.iter().map(|word| quote(&word.to_string_lossy()).into_owned()).collect();
        f.write_str(&words.join(" "))
    }
}

/// Quotes `word` for a POSIX shell, unless it needs no quotes.
pub fn quote(word: &str) -> Cow<'_, str> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "%+,-./:=@_".contains(c);
    if !word.is_empty() && word.chars().all(is_plain) {
        Cow::Borrowed(word)
    } else {
        Cow::Owned(format!("'{}'", word.replace('\'', r"'\''")))
    }
}
