//! Follows one script from command to command, with its folder, its variables and its options.
//!
//! A command that is known becomes typed or is dropped, and any other goes to `commands`. At the
//! first one that cannot be taken by itself, the caller gives up and keeps the script whole.

use std::collections::BTreeSet;

use super::actions::{Action, SetUp, Variables};
use super::body::Translator;
use super::{Obstacle, Outcome};
use crate::model::{LOST_VARIABLES, Step, Variable};
use crate::names::{is_variable, variables_in};
use crate::shell::{Command, Script, words};
use crate::value::{Piece, Value};

/// The variables that a shell sets or heeds by itself.
const SHELLS_OWN: [&str; 12] = [
    "BASH_SOURCE",
    "CDPATH",
    "EUID",
    "HOSTNAME",
    "HOSTTYPE",
    "IFS",
    "LINENO",
    "OLDPWD",
    "OSTYPE",
    "RANDOM",
    "SECONDS",
    "UID",
];
const STATE: Obstacle = Obstacle("a command changes the shell in a way that cannot be followed");

/// The state of the shell that runs a script.
pub(super) struct Shell<'a> {
    pub(super) step: &'a Step,
    pub(super) script: &'a Script<'a>,
    pub(super) dir: String,
    /// The folders that `popd` goes back to.
    pushed: Vec<String>,
    /// The variables that commands get, beside the stage's.
    pub(super) exported: Variables,
    /// The variables that only the shell has.
    pub(super) local: Variables,
    /// The letters of `set` that are on, with `p` for `pipefail`.
    pub(super) options: BTreeSet<char>,
    pub(super) set_up: Vec<SetUp>,
    /// Whether a command has become typed, or been dropped because Gantry does its job.
    pub(super) has_gained: bool,
}

impl Shell<'_> {
    pub(super) fn lookup(&self, name: &str) -> Option<Value> {
        if name == "PWD" {
            return Some(Value::of_path(Piece::Checkout, &self.dir));
        }
        if let Some(value) = self.local.get(name).or(self.exported.get(name)) {
            return Some(value.clone());
        }
        match self.step.env.get(name) {
            // A script or a module that was loaded may have changed it.
            Some(Variable::Set(_)) if !self.set_up.is_empty() => None,
            Some(Variable::Set(value)) => Some(value.clone()),
            Some(Variable::Implied(text)) => Some(text.as_str().into()),
            Some(Variable::Secret | Variable::Unset) => None,
            None if name == "WORKSPACE" => Some(Piece::Checkout.into()),
            None if SHELLS_OWN.contains(&name) || LOST_VARIABLES.contains(&name) => None,
            // With `set -u`, the shell must be the one to find that it is missing.
            None if self.options.contains(&'u') => None,
            None => Some(Piece::Variable(name.to_owned()).into()),
        }
    }

    pub(super) fn expand(&self, words: &[String]) -> Option<Vec<Value>> {
        words::arguments(words, &|name| self.lookup(name))
    }

    fn assignment(&self, word: &str) -> Option<(String, Value)> {
        let (name, value) = word.split_once('=')?;
        if !is_variable(name) || SHELLS_OWN.contains(&name) {
            return None;
        }
        Some((name.to_owned(), words::assigned(value, &|name| self.lookup(name))?))
    }

    /// Follows a command that only changes the shell. Returns `None` for any other.
    fn follow(&mut self, words: &[String]) -> Option<()> {
        let (program, arguments) = words.split_first()?;
        match program.as_str() {
            "cd" | "pushd" => {
                let [dir] = &self.expand(arguments)?[..] else { return None };
                if dir.strip_prefix("-").is_some() {
                    return None;
                }
                let dir = dir.path(&self.dir)?;
                let left = std::mem::replace(&mut self.dir, dir);
                if program == "pushd" {
                    self.pushed.push(left);
                }
            }
            "popd" if arguments.is_empty() => self.dir = self.pushed.pop()?,
            "export" => {
                let exported = |word: &String| match self.local.get(word) {
                    Some(value) => Some((word.clone(), value.clone())),
                    None => self.assignment(word),
                };
                for (name, value) in arguments.iter().map(exported).collect::<Option<Vec<_>>>()? {
                    self.local.remove(&name);
                    self.exported.insert(name, value);
                }
            }
            "set" => self.set_options(arguments)?,
            "." | "source" | "module" => self.add_set_up(program, arguments)?,
            _ => {
                let [word] = words else { return None };
                let (name, value) = self.assignment(word)?;
                let is_exported = name == "PATH"
                    || self.exported.contains_key(&name)
                    || self.step.env.contains_key(&name);
                if is_exported { &mut self.exported } else { &mut self.local }.insert(name, value);
            }
        }
        Some(())
    }

    fn set_options(&mut self, arguments: &[String]) -> Option<()> {
        let mut arguments = arguments.iter();
        while let Some(flag) = arguments.next() {
            for mut letter in flag.strip_prefix(['-', '+'])?.chars() {
                if letter == 'o' && arguments.next()? == "pipefail" {
                    letter = 'p';
                } else if !"euxv".contains(letter) {
                    return None;
                }
                if flag.starts_with('-') {
                    self.options.insert(letter);
                } else {
                    self.options.remove(&letter);
                }
            }
        }
        Some(())
    }

    /// A stage is set up before its function starts, so nothing may come before this in the script.
    fn add_set_up(&mut self, program: &str, arguments: &[String]) -> Option<()> {
        let arguments = self.expand(arguments)?;
        let texts: Vec<_> =
            arguments.iter().map(|it| Some(it.text()?.to_owned())).collect::<Option<_>>()?;
        let (first, rest) = texts.split_first()?;
        // It would not see these variables, and could not change them.
        if !self.local.is_empty() || !self.exported.is_empty() {
            return None;
        }
        let set_up = match program {
            "module" if first == "load" => SetUp::Modules(rest.to_vec()),
            "." | "source" if first.contains('/') => {
                SetUp::Source(crate::paths::join(&self.dir, first)?, rest.to_vec())
            }
            _ => return None,
        };
        self.set_up.push(set_up);
        Some(())
    }
}

impl Translator<'_> {
    /// Takes a script apart. Returns `None` if nothing would be gained by that.
    pub(super) fn take_apart(
        &mut self,
        script: &Script<'_>,
        step: &Step,
    ) -> Outcome<Option<Vec<Action>>> {
        let commands =
            script.commands.as_ref().ok_or(Obstacle("it is more than a list of commands"))?;
        let mut shell = Shell {
            step,
            script,
            dir: step.dir.clone(),
            pushed: Vec::new(),
            exported: self.own_variables(step),
            local: Variables::new(),
            options: ['e', 'u'].into_iter().filter(|it| script.starts_with_option(*it)).collect(),
            set_up: Vec::new(),
            has_gained: !self.places.moved().is_empty(),
        };
        let mut actions = Vec::new();
        for command in commands {
            let taken = self.take_command(command, &mut shell)?;
            if taken.iter().any(|action| !matches!(action, Action::Note(_))) {
                self.use_set_up(&shell.set_up)?;
            }
            actions.extend(taken);
        }
        // A sourced script can fail or do work, so one that nothing follows must still run.
        if !shell.set_up.is_empty() && self.set_up.as_ref() != Some(&shell.set_up) {
            return Err(STATE);
        }
        Ok(shell.has_gained.then_some(actions))
    }

    fn take_command(&mut self, command: &Command, shell: &mut Shell<'_>) -> Outcome<Vec<Action>> {
        let line = shell.step.origin.line;
        if labels_the_log(command) {
            self.notes.add(line, "a command that labels the log is dropped: Gantry does that");
            shell.has_gained = true;
            return Ok(Vec::new());
        }
        if command.is_simple {
            if shell.follow(&command.words).is_some() {
                return Ok(Vec::new());
            }
            if let Some(message) = message(command, shell) {
                return Ok(vec![Action::Note(message)]);
            }
            let mut env = shell.exported.clone();
            let mut words = &command.words[..];
            while let Some((name, value)) = words.first().and_then(|word| shell.assignment(word)) {
                env.insert(name, value);
                words = &words[1..];
            }
            // Gantry times every step.
            if words.first().is_some_and(|word| word == "time") {
                words = &words[1..];
            }
            if let Some(actions) = self.known_command(words, env, shell)? {
                shell.has_gained = true;
                return Ok(actions);
            }
        }
        // A typed step fails the stage in any case, which at worst is stricter than the script.
        // Other commands are often meant to fail, as the `test` in `test -d x && rm -r x` is.
        let is_heeded = command.ends_script || (command.ends_list && shell.options.contains(&'e'));
        if !is_heeded {
            return Err(Obstacle("it goes on after a command that fails"));
        }
        self.keep_command(command, shell)
    }

    /// Checks that all of the stage's commands are set up alike.
    pub(super) fn use_set_up(&mut self, set_up: &[SetUp]) -> Outcome<()> {
        if self.set_up.get_or_insert_with(|| set_up.to_vec()) != set_up {
            return Err(Obstacle("the stage's scripts load different environments"));
        }
        Ok(())
    }
}

/// Whether it is `exec > >(awk ...)` or the like, or prints the name of Jenkins' node.
fn labels_the_log(command: &Command) -> bool {
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    match words[..] {
        ["exec", ">", ">", "(", "awk" | "sed" | "ts", .., ")"]
        | ["exec", ">", ">", "(", "awk" | "sed" | "ts", .., ")", "2", ">&", "1"] => {
            command.programs.len() == 1
        }
        ["echo", ..] => {
            let names_node = variables_in(&command.text).any(|name| name == "NODE_NAME");
            command.is_simple && names_node && !command.text.contains(['(', '`'])
        }
        _ => false,
    }
}

/// What an `echo` prints, unless shells would disagree about that.
fn message(command: &Command, shell: &Shell<'_>) -> Option<Value> {
    let (program, arguments) = command.words.split_first()?;
    if program != "echo" {
        return None;
    }
    let message = Value::join(&shell.expand(arguments)?, " ");
    (!message.contains("\\") && message.strip_prefix("-").is_none()).then_some(message)
}
