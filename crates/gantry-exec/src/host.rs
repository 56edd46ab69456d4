//! Runs commands as processes of this machine, and passes on their output as it comes.

use std::env;
use std::ffi::OsStr;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Access, access};
use rustix::process::Pid;

use crate::cancel::POLL;
use crate::family::Family;
use crate::library_path::{self, LIBRARY_PATH};
use crate::{Cancel, Cmd, Error, Exit, Output, Place, Runner, Var};

const MARK_PREFIX: &str = "GANTRY_OWNER_";

/// The [`Runner`] for this machine.
///
/// Each command gets a process group of its own and a mark in its environment. Descendants inherit
/// the mark, so they can be found even after this process has been killed.
///
/// Commands inherit this process's variables, without the folders that `cargo run` has added to
/// `LD_LIBRARY_PATH`.
#[derive(Debug)]
pub struct Host {
    mark: String,
    commands: AtomicU64,
}

impl Default for Host {
    fn default() -> Self {
        Self::owned_by(&format!("{:016x}", fastrand::u64(..)))
    }
}

impl Host {
    /// A runner whose processes belong to `owner`, a unique name of letters, digits and `_`.
    pub fn owned_by(owner: &str) -> Self {
        Self { mark: format!("{MARK_PREFIX}{owner}_"), commands: AtomicU64::new(0) }
    }

    /// Ends whatever this owner's commands left running, and those of owners named `OWNER_*`.
    /// Only Linux can find them.
    pub fn sweep(&self) {
        Family { group: None, mark: self.mark.clone() }.end(|| std::thread::sleep(POLL));
    }

    /// Starts the command and passes on its output, until it exits or `cancel` ends it.
    fn supervise(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> io::Result<Ended> {
        let mark = format!("{}={}", self.mark, self.commands.fetch_add(1, Ordering::Relaxed));
        let command = expression(cmd, &mark);
        let (handle, mut pipes) = match output {
            Output::Terminal => return Ok(Ok(command.run()?.status)),
            Output::Merged(both) => {
                let (reader, writer) = io::pipe()?;
                let command = command.stderr_to_stdout().stdout_file(writer);
                (start(cmd, command)?, Pipes::new(vec![(reader, both)]))
            }
            Output::Split(stdout, stderr) => {
                let (out, out_writer) = io::pipe()?;
                let (err, err_writer) = io::pipe()?;
                let command = command.stdout_file(out_writer).stderr_file(err_writer);
                (start(cmd, command)?, Pipes::new(vec![(out, stdout), (err, stderr)]))
            }
        };
        loop {
            pipes.pump(POLL);
            if let Some(ended) = handle.try_wait()? {
                pipes.drain();
                return Ok(Ok(ended.status));
            }
            if let Err(interrupt) = cancel.check() {
                let group = handle.pids().first().and_then(|&pid| Pid::from_raw(pid as i32));
                Family { group, mark: mark + "\0" }.end(|| {
                    pipes.pump(POLL);
                    let _ = handle.try_wait();
                });
                pipes.drain();
                return Ok(Err(interrupt));
            }
        }
    }
}

type Ended = Result<ExitStatus, crate::Interrupt>;

impl Runner for Host {
    fn run(&self, cmd: &Cmd, cancel: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        match self.supervise(cmd, cancel, output) {
            Ok(Ok(status)) => {
                Ok(status.code().map_or(Exit::Signal(status.signal().unwrap_or(0)), Exit::Code))
            }
            Ok(Err(interrupt)) => Err(Error::interrupted(cmd, interrupt)),
            Err(cause)
                if cause.kind() == io::ErrorKind::NotFound
                    && cmd.get_dir().is_none_or(Path::is_dir) =>
            {
                Err(Error::not_found(cmd.get_argv()[0].to_string_lossy()))
            }
            Err(cause) => Err(Error::Io { cmd: Box::new(cmd.clone()), cause }),
        }
    }

    fn place(&self) -> Place {
        Place::Host
    }
}

/// The command as duct runs it. `mark` is a `NAME=VALUE` that its descendants will inherit.
fn expression(cmd: &Cmd, mark: &str) -> duct::Expression {
    let name = cmd.get_argv()[0].clone();
    let args = &cmd.get_argv()[1..];
    let is_path = name.as_encoded_bytes().contains(&b'/');
    let found = if is_path { None } else { on_path(cmd, &name) };
    // duct takes a relative program from our own folder, whereas a container takes the command's.
    let program = match cmd.get_dir() {
        Some(dir) if is_path => dir.join(&name),
        _ => found.unwrap_or_else(|| PathBuf::from(&name)),
    };
    let mut expression = duct::cmd(program.into_os_string(), args).unchecked();
    if !is_path {
        expression = expression.before_spawn(move |command| {
            command.arg0(&name);
            Ok(())
        });
    }
    if let Some(dir) = cmd.get_dir() {
        expression = expression.dir(dir);
    }
    for (name, var) in cmd.get_env() {
        expression = with_var(expression, name, var);
    }
    if let Some(var) = &*library_path::FOR_COMMANDS
        && !cmd.get_env().contains_key(LIBRARY_PATH)
    {
        expression = with_var(expression, LIBRARY_PATH, var);
    }
    match mark.split_once('=') {
        Some((name, number)) if !cmd.is_detached() => expression.env(name, number),
        _ => expression,
    }
}

fn with_var(expression: duct::Expression, name: &str, var: &Var) -> duct::Expression {
    match var {
        Var::Set(value) => expression.env(name, value),
        Var::Unset => expression.env_remove(name),
        Var::Secret => expression,
    }
}

/// Given a bare name, the standard library forks this whole process in order to search for it.
/// Given a path it need not, which halves the cost of a short command.
fn on_path(cmd: &Cmd, name: &OsStr) -> Option<PathBuf> {
    let path = match cmd.get_env().get("PATH") {
        Some(Var::Set(path)) => path.clone(),
        Some(Var::Unset) => return None,
        Some(Var::Secret) | None => env::var_os("PATH")?,
    };
    // A relative folder starts from the command's own, so the rest of the search is left to it.
    let mut files =
        env::split_paths(&path).map_while(|dir| dir.is_absolute().then(|| dir.join(name)));
    files.find(|file| access(file, Access::EXEC_OK).is_ok() && file.is_file())
}

/// Takes `expression` by value: the pipes reach their end only once our copies of their writers close.
fn start(cmd: &Cmd, expression: duct::Expression) -> io::Result<duct::Handle> {
    let expression = match cmd.get_stdin() {
        Some(input) => expression.stdin_bytes(input),
        None => expression.stdin_null(),
    };
    let lead_a_group = |command: &mut std::process::Command| {
        command.process_group(0);
        Ok(())
    };
    expression.before_spawn(lead_a_group).start()
}

type Pipe<'a> = (PipeReader, &'a mut dyn FnMut(&[u8]));

/// A command's open output pipes, each with its listener.
struct Pipes<'a> {
    open: Vec<Pipe<'a>>,
    buffer: Vec<u8>,
    /// How long to sleep next, once the pipes have closed and the command has not yet exited.
    nap: Duration,
}

impl<'a> Pipes<'a> {
    fn new(open: Vec<Pipe<'a>>) -> Self {
        Self { open, buffer: vec![0; 64 << 10], nap: Duration::from_micros(20) }
    }

    /// Passes on what arrives within `patience`, and tells whether anything did.
    fn pump(&mut self, patience: Duration) -> bool {
        if self.open.is_empty() {
            // A command nearly always exits just after closing its output.
            std::thread::sleep(self.nap.min(patience));
            self.nap = (self.nap * 2).min(POLL);
            return false;
        }
        let mut polled: Vec<_> =
            self.open.iter().map(|(pipe, _)| PollFd::new(pipe, PollFlags::IN)).collect();
        // If a signal interrupts the poll, nothing is ready and the caller comes back.
        let _ = poll(&mut polled, Timespec::try_from(patience).ok().as_ref());
        let ready: Vec<_> = polled.iter().map(|fd| !fd.revents().is_empty()).collect();
        let mut is_ready = ready.iter();
        self.open.retain_mut(|(pipe, listener)| {
            if is_ready.next() == Some(&false) {
                return true;
            }
            let length = pipe.read(&mut self.buffer).unwrap_or(0);
            if length > 0 {
                listener(&self.buffer[..length]);
            }
            length > 0
        });
        ready.contains(&true)
    }

    /// Passes on what is left, without waiting for a daemon that holds a pipe or keeps filling it.
    fn drain(&mut self) {
        // A pipe holds at most 1 MiB, which is 16 reads.
        let start = Instant::now();
        let mut reads = 0;
        while !self.open.is_empty() && self.pump(Duration::ZERO) {
            reads += 1;
            if reads > 16 && start.elapsed() > POLL {
                break;
            }
        }
    }
}
