//! The value that code passes around to run commands. Starting processes is left to a runner.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{env, fmt, fs, io};

use crate::cancel::POLL;
use crate::error::TAIL_BYTES;
use crate::gate::{Call, Gate, Start, answer};
use crate::library_path::{self, LIBRARY_PATH};
use crate::listeners::Listeners;
use crate::{Cancel, Cmd, Error, Event, Exit, Host, Interrupt, Output, Place, Runner, Var, cmd};

/// The deadline of a probe that sets none.
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// What a probe printed, and how it ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Captured {
    /// How it ended.
    pub exit: Exit,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

/// A [`Runner`] with a folder, an environment, a [`Cancel`] token and a listener. Cheap to clone.
///
/// *Steps* ([`run`](Self::run), [`status`](Self::status), [`read`](Self::read)) are the work: they
/// are announced, logged and listed by a dry run. A [`probe`](Self::probe) is a silent question.
#[derive(Clone)]
#[must_use]
pub struct Exec {
    runner: Arc<dyn Runner>,
    listeners: Listeners,
    gate: Option<Arc<dyn Gate>>,
    /// The variables that were set after the gate was. They outrank the gate's.
    set_over_gate: BTreeSet<String>,
    cancel: Cancel,
    dir: Option<PathBuf>,
    env: BTreeMap<String, Var>,
}

impl Exec {
    /// Runs commands on this machine, with nobody listening.
    pub fn host() -> Self {
        Self::new(Arc::new(Host::default()))
    }

    /// Runs commands with `runner`, with nobody listening.
    pub fn new(runner: Arc<dyn Runner>) -> Self {
        let listeners = Listeners::default();
        Self {
            runner,
            listeners,
            gate: None,
            set_over_gate: BTreeSet::new(),
            cancel: Cancel::new(),
            dir: None,
            env: BTreeMap::new(),
        }
    }

    /// The same, with its commands run by another runner.
    pub fn with_runner(&self, runner: Arc<dyn Runner>) -> Self {
        Self { runner, ..self.clone() }
    }

    /// The same, with `listener` in place of the present one. A stage's log hears all the same.
    pub fn on_event(&self, listener: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        let mut exec = self.clone();
        exec.listeners.replaceable = Some(Arc::new(listener));
        exec
    }

    /// The same, with a listener that [`on_event`](Self::on_event) does not replace. A verdict
    /// that rests on events needs one.
    pub fn witnessed_by(&self, witness: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        let mut exec = self.clone();
        exec.listeners.witness = Some(Arc::new(witness));
        exec
    }

    /// The same, with `gate` before every command.
    #[doc(hidden)]
    pub fn behind_gate(&self, gate: Arc<dyn Gate>) -> Self {
        Self { gate: Some(gate), set_over_gate: BTreeSet::new(), ..self.clone() }
    }

    /// The same, under another token. Cleaning up after a cancel needs a fresh one.
    pub fn with_cancel(&self, cancel: Cancel) -> Self {
        Self { cancel, ..self.clone() }
    }

    /// The same, in `dir`. A relative one is taken from the present folder.
    pub fn in_dir(&self, dir: impl AsRef<Path>) -> Self {
        Self { dir: Some(self.path(dir)), ..self.clone() }
    }

    /// The same, with these variables set.
    pub fn with_env(
        &self,
        env: impl IntoIterator<Item = (impl Into<String>, impl AsRef<OsStr>)>,
    ) -> Self {
        self.with_vars(env.into_iter().map(|(name, value)| (name, Var::Set(value.as_ref().into()))))
    }

    /// The same, with these variables set, removed or passed on.
    pub fn with_vars(&self, vars: impl IntoIterator<Item = (impl Into<String>, Var)>) -> Self {
        let mut exec = self.clone();
        for (name, var) in vars {
            let name = name.into();
            if self.gate.is_some() {
                exec.set_over_gate.insert(name.clone());
            }
            exec.env.insert(name, var);
        }
        exec
    }

    /// The runner.
    pub fn runner(&self) -> &Arc<dyn Runner> {
        &self.runner
    }

    /// The token that stops these commands.
    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// The variables that differ from the runner's own.
    pub fn vars(&self) -> &BTreeMap<String, Var> {
        &self.env
    }

    /// Whether commands are only recorded. If so, libraries write and send nothing either.
    pub fn is_dry_run(&self) -> bool {
        self.runner.place() == Place::DryRun
    }

    /// Tells the listener.
    pub fn emit(&self, event: Event<'_>) {
        self.listeners.tell(event);
    }

    /// Puts a line in the log.
    pub fn note(&self, text: impl AsRef<str>) {
        self.emit(Event::Note(text.as_ref()));
    }

    /// Calls `attempt` until it gives a value. The listener hears that there is a wait for `what`,
    /// and the wait does not count toward this token's own time limit.
    #[doc(hidden)]
    pub fn wait_for<T>(
        &self,
        what: &str,
        mut attempt: impl FnMut() -> Option<T>,
    ) -> Result<T, Interrupt> {
        self.cancel.check()?;
        if let Some(value) = attempt() {
            return Ok(value);
        }
        let _pause = self.cancel.pause();
        let start = Instant::now();
        self.emit(Event::Waiting(what));
        let outcome = loop {
            let attempted = Instant::now();
            if let Some(value) = attempt() {
                break Ok(value);
            }
            if let Err(interrupt) = self.cancel.sleep(POLL.saturating_sub(attempted.elapsed())) {
                break Err(interrupt);
            }
        };
        self.emit(Event::Waited { what, elapsed: start.elapsed() });
        outcome
    }

    /// Runs a step that must succeed.
    ///
    /// # Errors
    ///
    /// It fails if the command cannot start, is interrupted, or does not exit with 0.
    pub fn run(&self, cmd: Cmd) -> Result<(), Error> {
        self.step(cmd, Call::Run, |cmd| {
            let mut tail = Vec::new();
            let exit = self.start(cmd, Output::Merged(&mut |bytes| self.log(bytes, &mut tail)))?;
            if !exit.success() {
                return Err(Error::failed(cmd, exit, &tail));
            }
            Ok(answer(exit, String::new()))
        })?;
        Ok(())
    }

    /// Runs a step whose exit status the caller judges.
    ///
    /// # Errors
    ///
    /// It fails only if the command cannot start or is interrupted.
    pub fn status(&self, cmd: Cmd) -> Result<Exit, Error> {
        let ended = self.step(cmd, Call::Answer, |cmd| {
            let mut log = |bytes: &[u8]| self.emit(Event::Output(bytes));
            Ok(answer(self.start(cmd, Output::Merged(&mut log))?, String::new()))
        })?;
        Ok(ended.exit)
    }

    /// Runs a step that must succeed, and returns its standard output less trailing white space.
    ///
    /// # Errors
    ///
    /// It fails as [`run`](Self::run) does. A dry run lists it, and fails with [`Error::DryRun`].
    pub fn read(&self, cmd: Cmd) -> Result<String, Error> {
        let ended = self.step(cmd, Call::Answer, |cmd| {
            let mut stdout = Vec::new();
            let mut tail = Vec::new();
            let mut keep = |bytes: &[u8]| stdout.extend_from_slice(bytes);
            let mut log = |bytes: &[u8]| self.log(bytes, &mut tail);
            let exit = self.start(cmd, Output::Split(&mut keep, &mut log))?;
            if !exit.success() {
                let last_words = if tail.is_empty() { &stdout } else { &tail };
                return Err(Error::failed(cmd, exit, last_words));
            }
            Ok(answer(exit, String::from_utf8_lossy(&stdout).trim_end().to_owned()))
        })?;
        Ok(ended.stdout)
    }

    /// Hands this process's terminal to a command, such as a shell.
    ///
    /// # Errors
    ///
    /// It fails if the command cannot start.
    pub fn interact(&self, cmd: Cmd) -> Result<Exit, Error> {
        let ended = self.pass_gate(cmd, Call::Probe, &|cmd| {
            Ok(answer(self.start(&self.complete(cmd), Output::Terminal)?, String::new()))
        })?;
        Ok(ended.exit)
    }

    /// Asks a question silently, within the command's timeout or else a minute. An unsuccessful
    /// exit is an answer too.
    ///
    /// # Errors
    ///
    /// It fails if the command cannot start or is interrupted. A dry run lists nothing, and fails
    /// with [`Error::DryRun`].
    pub fn probe(&self, cmd: Cmd) -> Result<Captured, Error> {
        if self.is_dry_run() {
            return Err(Error::DryRun(format!("what `{cmd}` prints")));
        }
        self.pass_gate(cmd, Call::Probe, &|cmd| self.capture(cmd))
    }

    fn capture(&self, cmd: Cmd) -> Result<Captured, Error> {
        let timeout = cmd.get_timeout().unwrap_or(PROBE_TIMEOUT);
        let mut stdout = Vec::new();
        let mut stderr = Vec::new();
        let exit = self.start(
            &self.complete(cmd.timeout(timeout)),
            Output::Split(&mut |out| stdout.extend(out), &mut |err| stderr.extend(err)),
        )?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ok(Captured { exit, stdout: text(&stdout), stderr: text(&stderr) })
    }

    /// Runs a [`probe`](Self::probe), and returns its standard output less trailing white space.
    ///
    /// # Errors
    ///
    /// It fails as a probe does, and also if the command does not exit with 0.
    pub fn ask(&self, cmd: Cmd) -> Result<String, Error> {
        let Captured { exit, stdout, stderr } = self.probe(cmd.clone())?;
        if !exit.success() {
            return Err(Error::failed(&cmd, exit, (stdout + &stderr).as_bytes()));
        }
        Ok(stdout.trim_end().to_owned())
    }

    /// The value that commands see for a variable. A dry run cannot know an image's own.
    pub fn var(&self, name: &str) -> Option<String> {
        let from_gate = match &self.gate {
            Some(gate) if !self.set_over_gate.contains(name) => gate.var(name),
            _ => None,
        };
        let mut var = from_gate.as_ref().or(self.env.get(name));
        if name == LIBRARY_PATH && self.runner.inherits_env() {
            var = var.or(library_path::FOR_COMMANDS.as_ref());
        }
        match var {
            Some(Var::Set(value)) => Some(value.to_string_lossy().into_owned()),
            Some(Var::Unset) => None,
            Some(Var::Secret) => env::var(name).ok(),
            None if self.runner.inherits_env() => env::var(name).ok(),
            None => self.without_gate().ask(cmd!("printenv", name)).ok(),
        }
    }

    /// Where commands would find `program`. A dry run finds nothing.
    pub fn which(&self, program: impl AsRef<OsStr>) -> Option<PathBuf> {
        if self.runner.place() == Place::Host {
            return which::which_in(program, self.var("PATH"), self.path(".")).ok();
        }
        let script = r#"found=$(command -v -- "$1") && [ -x "$found" ] && printf %s "$found""#;
        let found = self.without_gate().ask(cmd!("sh", "-c", script, "sh", program));
        found.ok().map(|found| self.path(found))
    }

    /// Reads a text file as commands would see it.
    ///
    /// # Errors
    ///
    /// It fails if the file cannot be read, and in a dry run.
    pub fn read_file(&self, path: impl AsRef<Path>) -> Result<String, Error> {
        let path = self.path(path);
        let text = match self.runner.place() {
            Place::DryRun => return Err(Error::DryRun(format!("what is in {}", path.display()))),
            Place::Host => fs::read(&path).map(|bytes| String::from_utf8_lossy(&bytes).into()),
            Place::Container => match self.without_gate().probe(cmd!("cat", "--", &path))? {
                cat if cat.exit.success() => Ok(cat.stdout),
                cat => Err(io::Error::other(cat.stderr.trim_end().to_owned())),
            },
        };
        text.map_err(|cause| Error::Read { path, cause })
    }

    fn path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.dir.as_ref().map_or_else(|| path.as_ref().to_owned(), |dir| dir.join(&path))
    }

    /// Gives `cmd` this folder and these variables, where it has none of its own.
    fn complete(&self, mut cmd: Cmd) -> Cmd {
        cmd.dir = cmd.dir.map(|dir| self.path(dir)).or_else(|| self.dir.clone());
        for (name, var) in &self.env {
            cmd.env.entry(name.clone()).or_insert_with(|| var.clone());
        }
        cmd
    }

    /// For this type's own questions about files and variables, which no gate has to hold up.
    fn without_gate(&self) -> Self {
        Self { gate: None, ..self.clone() }
    }

    fn pass_gate(&self, mut cmd: Cmd, call: Call, start: Start<'_>) -> Result<Captured, Error> {
        let Some(gate) = &self.gate else { return start(cmd) };
        for name in &self.set_over_gate {
            cmd.env.entry(name.clone()).or_insert_with(|| self.env[name].clone());
        }
        gate.pass(cmd, call, start)
    }

    fn step(
        &self,
        cmd: Cmd,
        call: Call,
        run: impl Fn(&Cmd) -> Result<Captured, Error>,
    ) -> Result<Captured, Error> {
        self.pass_gate(cmd, call, &|cmd| {
            let cmd = &self.complete(cmd);
            let start = Instant::now();
            self.emit(Event::Started(cmd));
            let result = run(cmd);
            let failure = result.as_ref().err();
            self.emit(Event::Finished { cmd, elapsed: start.elapsed(), failure });
            result
        })
    }

    fn start(&self, cmd: &Cmd, output: Output<'_>) -> Result<Exit, Error> {
        self.cancel.check().map_err(|interrupt| Error::interrupted(cmd, interrupt))?;
        self.runner.run(cmd, &self.cancel.child(cmd.get_timeout()), output)
    }

    /// Passes on output, and keeps its end in `tail` for the error of a command that fails.
    fn log(&self, bytes: &[u8], tail: &mut Vec<u8>) {
        self.emit(Event::Output(bytes));
        tail.extend_from_slice(&bytes[bytes.len().saturating_sub(TAIL_BYTES)..]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
}

impl fmt::Debug for Exec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Exec");
        fields.field("place", &self.runner.place()).field("dir", &self.dir).finish_non_exhaustive()
    }
}
