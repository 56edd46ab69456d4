//! Keeps a command or a whole script as it is, where that keeps its meaning.
//!
//! Once a stage has a tree, the workspace is no longer laid out as under Jenkins. A command may
//! then stay only if every path that it could use is in its words, where it can be rewritten.
//! Any other might look for a tree in its old place, so the whole stage has to stay shell.

use super::actions::{Action, BUILD_TOOLS, Command, Program, Variables};
use super::body::{Mode, Translator};
use super::places::has_parent;
use super::relocation::MAY_USE_TREE;
use super::script::Shell;
use super::{Obstacle, Outcome};
use crate::model::{LOST_VARIABLES, Step, Variable};
use crate::names::{files_in, is_variable, variables_in};
use crate::paths::{holds, last_name};
use crate::shell::{self, Script, text};
use crate::value::{Piece, Value};

/// The commands that change the shell that runs them.
const CHANGE_THE_SHELL: [&str; 27] = [
    ".", "alias", "builtin", "cd", "command", "conda", "declare", "eval", "exec", "exit", "export",
    "local", "ml", "module", "popd", "pushd", "read", "readonly", "return", "set", "shopt",
    "source", "spack", "trap", "ulimit", "umask", "unset",
];
/// The other commands that only a shell has, or that differ from the program of the same name.
const BUILT_IN: [&str; 10] =
    [":", "[", "echo", "hash", "kill", "printf", "pwd", "time", "type", "wait"];
/// The commands that use no file of the workspace.
const ONLY_PRINT: [&str; 17] = [
    "date",
    "df",
    "echo",
    "free",
    "hostname",
    "id",
    "lscpu",
    "nproc",
    "nvidia-smi",
    "printenv",
    "printf",
    "pwd",
    "rocm-smi",
    "rocminfo",
    "sleep",
    "uname",
    "whoami",
];
/// The programs that change a container's system, and need root for that.
const NEED_ROOT: [&str; 7] = ["apk", "apt", "apt-get", "dnf", "ldconfig", "yum", "zypper"];

impl Translator<'_> {
    /// Keeps a script whole.
    pub(super) fn keep_script(&mut self, script: &Script<'_>, step: &Step) -> Outcome<Vec<Action>> {
        self.use_set_up(&[])?;
        let env = self.own_variables(step);
        let commands = script.commands.as_deref().unwrap_or_default();
        if let [only] = commands
            && let Some(words) = plain_words(only, shell::words::arguments(&only.words, &|_| None))
        {
            return self.run_words(words, step, &step.dir, &env);
        }
        let only_prints = !commands.is_empty() && commands.iter().all(only_prints);
        self.run_text(&script.shell, text::tidy(script.body), only_prints, step, &step.dir, &env)
    }

    /// Has a script run as root, if all that it does is to change its container's system.
    pub(super) fn as_root(&mut self, script: &Script<'_>, step: &Step) -> Option<Action> {
        let commands = script.commands.as_deref()?;
        let is_first = self.places.moved().is_empty() && step.dir.is_empty();
        if !self.is_in_container
            || !is_first
            || commands.is_empty()
            || !commands.iter().all(needs_root)
        {
            return None;
        }
        self.notes.add(self.line, "a script that changes the container's system runs as root");
        self.traces.names.extend(commands.iter().map(|command| command.programs[0].clone()));
        let program =
            Program::Script { shell: script.shell.clone(), text: text::tidy(script.body) };
        Some(Action::RunAsRoot(Command {
            program,
            dir: None,
            env: self.own_variables(step),
            timeout: None,
        }))
    }

    /// Keeps one command of a script whose others are typed.
    pub(super) fn keep_command(
        &mut self,
        command: &shell::Command,
        shell: &Shell<'_>,
    ) -> Outcome<Vec<Action>> {
        let changes_shell = |program: &String| {
            CHANGE_THE_SHELL.contains(&program.as_str()) || program.contains('=')
        };
        let uses_local = variables_in(&command.text).any(|name| shell.local.contains_key(name));
        // A sourced script may have defined the command as a function.
        if command.programs.iter().any(changes_shell)
            || command.text.contains(":=")
            || !shell.set_up.is_empty()
        {
            return Err(Obstacle("a command depends on the shell that ran those before it"));
        }
        let words = shell.expand(&command.words);
        let has_moved = !self.places.moved().is_empty();
        let words =
            if has_moved { known_words(command, words) } else { plain_words(command, words) };
        if let Some(words) = words {
            return self.run_words(words, shell.step, &shell.dir, &shell.exported);
        }
        if uses_local {
            return Err(Obstacle("a command uses a variable that only its shell has"));
        }
        let mut text = String::new();
        for (letter, option) in [('u', "set -u\n"), ('p', "set -o pipefail\n")] {
            if shell.options.contains(&letter) {
                text += option;
            }
        }
        text += &command.text;
        self.run_text(
            &shell.script.shell,
            text,
            only_prints(command),
            shell.step,
            &shell.dir,
            &shell.exported,
        )
    }

    fn run_text(
        &mut self,
        shell: &[String],
        text: String,
        only_prints: bool,
        step: &Step,
        dir: &str,
        env: &Variables,
    ) -> Outcome<Vec<Action>> {
        let mut env = env.clone();
        for name in variables_in(&text) {
            match step.env.get(name) {
                Some(Variable::Implied(value)) => {
                    _ = env.entry(name.to_owned()).or_insert(value.as_str().into())
                }
                None if LOST_VARIABLES.contains(&name) && !only_prints => {
                    return Ok(vec![Action::Gap(step.origin, format!("only Jenkins sets {name}"))]);
                }
                _ => {}
            }
        }
        if !only_prints {
            self.check_text(&text, dir)?;
            self.leave_traces(&text, dir, step);
        }
        self.run(Program::Script { shell: shell.to_vec(), text }, only_prints, step, dir, &env)
    }

    /// Checks that shell, whose paths cannot be rewritten, has none that would need it.
    fn check_text(&self, text: &str, dir: &str) -> Outcome<()> {
        let moved = self.places.moved();
        if moved.is_empty() {
            return self.check_names(text, dir);
        }
        let leads_out = has_parent(text)
            || files_in(text).any(|name| BUILD_TOOLS.contains(&name) || name == "dirname")
            || text.contains("WORKSPACE");
        if leads_out
            || self.places.tree_at(dir).is_none()
            || moved.iter().any(|it| it.starts_with('/'))
        {
            return Err(MAY_USE_TREE);
        }
        Ok(())
    }

    /// Checks that a command has nothing to do with a folder that is yet to become a tree.
    fn check_names(&self, text: &str, dir: &str) -> Outcome<()> {
        let Mode::Typed(survey) = &self.mode else { return Ok(()) };
        let is_used = |folder: &String| {
            holds(folder, dir) || files_in(text).any(|it| it == last_name(folder))
        };
        if survey.trees.iter().chain(&survey.clones).any(is_used) {
            return Err(Obstacle("a command uses a build folder before CMake does"));
        }
        Ok(())
    }

    fn run_words(
        &mut self,
        words: Vec<Value>,
        step: &Step,
        dir: &str,
        env: &Variables,
    ) -> Outcome<Vec<Action>> {
        let texts: Vec<_> = words.iter().flat_map(Value::texts).collect();
        let only_prints = prints(&texts);
        let text = texts.join(" ");
        let mut words = words;
        if !only_prints {
            if self.places.moved().is_empty() {
                self.check_names(&text, dir)?;
            } else {
                words = self.places.relocate_words(&words, dir)?;
            }
            self.leave_traces(&text, dir, step);
        }
        self.run(Program::Words(words), only_prints, step, dir, env)
    }

    fn leave_traces(&mut self, text: &str, dir: &str, step: &Step) {
        self.places.outdate_trees();
        if self.places.tree_at(dir).is_none() && files_in(text).any(|name| name == "rm") {
            self.traces.removals.push(step.origin.line);
        }
        if changes_sources(text) && !dir.starts_with('/') {
            self.traces.source_change.get_or_insert(step.origin);
        }
        self.traces.names.extend(files_in(text).chain(files_in(dir)).map(str::to_owned));
        self.traces.uses_checkout |= self.places.tree_at(dir).is_none();
    }

    fn run(
        &mut self,
        program: Program,
        only_prints: bool,
        step: &Step,
        dir: &str,
        env: &Variables,
    ) -> Outcome<Vec<Action>> {
        let mut actions = Vec::new();
        let mut command = Command { program, dir: None, env: Variables::new(), timeout: None };
        for (name, value) in env {
            let is_typed = !self.places.moved().is_empty();
            command.env.insert(
                name.clone(),
                if is_typed { self.places.relocate(value)? } else { value.clone() },
            );
        }
        // The folder may be one that is no longer made.
        let needs_folder = !only_prints
            || !matches!(self.mode, Mode::Typed(_))
            || self.check_names("", dir).is_ok();
        if self.places.in_folder(dir)?.is_some() {
            command.dir = Some(self.places.locate(dir)?);
        } else if !dir.is_empty() && needs_folder {
            self.check_names("", dir)?;
            command.dir = Some(dir.into());
            // Jenkins' `dir` makes its folder.
            if dir == step.dir && self.made_folders.insert(dir.to_owned()) {
                let words = ["mkdir", "-p", "--", dir].map(Value::from).to_vec();
                actions.push(Action::Run(Command {
                    program: Program::Words(words),
                    dir: None,
                    env: Variables::new(),
                    timeout: None,
                }));
            }
        }
        actions.push(Action::Run(command));
        Ok(actions)
    }
}

/// The words of a command that needs no shell, if they are all known.
fn known_words(command: &shell::Command, words: Option<Vec<Value>>) -> Option<Vec<Value>> {
    let words = words?;
    let is_known = |piece: &Piece| matches!(piece, Piece::Text(_) | Piece::Checkout);
    let program = words.first()?.text().unwrap_or("/");
    let is_assignment = program.split_once('=').is_some_and(|(name, _)| is_variable(name));
    let needs_shell =
        is_assignment || BUILT_IN.contains(&program) || CHANGE_THE_SHELL.contains(&program);
    (command.is_simple && !needs_shell && words.iter().flat_map(Value::pieces).all(is_known))
        .then_some(words)
}

/// The same, but not of a project's script, which may lack a `#!` line or read Jenkins' variables.
fn plain_words(command: &shell::Command, words: Option<Vec<Value>>) -> Option<Vec<Value>> {
    let words = known_words(command, words)?;
    let program =
        words[0].text().filter(|program| !program.contains('/') && !program.is_empty())?;
    let runs_script = ["sh", "bash", "env", "perl"].contains(&program)
        || program.starts_with("python")
        || BUILD_TOOLS.contains(&program);
    (!runs_script).then_some(words)
}

fn changes_sources(text: &str) -> bool {
    let of_git = [
        "am",
        "apply",
        "checkout",
        "cherry-pick",
        "merge",
        "pull",
        "rebase",
        "reset",
        "revert",
        "stash",
        "switch",
    ];
    text.split(['\n', ';', '&', '|']).any(|command| {
        let words = Vec::from_iter(command.split_whitespace());
        match words[..] {
            ["git", ..] => words.iter().any(|word| of_git.contains(word)),
            ["sed", ..] => words.iter().any(|word| word.starts_with("-i")),
            ["patch", ..] => true,
            _ => false,
        }
    })
}

fn prints(words: &[&str]) -> bool {
    match words {
        ["env"] | [_, "--version"] => !words[0].contains('/'),
        [program, ..] => ONLY_PRINT.contains(program),
        [] => false,
    }
}

fn only_prints(command: &shell::Command) -> bool {
    let words: Vec<_> = command.words.iter().map(String::as_str).collect();
    command.is_simple && prints(&words) && !command.text.contains(['(', '`'])
}

fn needs_root(command: &shell::Command) -> bool {
    if let [echo, .., to, file] = &command.words[..]
        && echo == "echo"
    {
        return command.programs.len() == 1 && to.starts_with('>') && file.starts_with("/etc/");
    }
    let program = command.words.iter().find(|word| !word.contains('='));
    command.is_simple && program.is_some_and(|it| NEED_ROOT.contains(&it.as_str()))
}
