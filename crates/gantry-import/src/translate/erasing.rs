//! Finds the commands that throw away what is not committed, which was harmless in Jenkins' own copy.
//!
//! Unlike `script`, it reads any script, and errs on the safe side: a folder that it cannot work
//! out counts as the top of the checkout.

use std::collections::BTreeSet;

use brush_parser::Token;

use super::actions::Variables;
use super::arguments;
use crate::model::{Step, Variable};
use crate::names::{files_in, is_variable};
use crate::paths::{holds, last_name};
use crate::shell::{self, words};
use crate::value::{Piece, Value};

/// The words that may stand before a command's program.
const BEFORE_PROGRAM: [&str; 9] =
    ["!", "command", "do", "elif", "else", "env", "sudo", "then", "time"];

/// Whether `script` would delete work in the checkout. The folders that it clones into are added to `clones`.
pub(super) fn erases_work(script: &str, step: &Step, clones: &mut BTreeSet<String>) -> bool {
    let mut variables = Variables::from([("WORKSPACE".to_owned(), Piece::Checkout.into())]);
    for (name, variable) in step.env.iter() {
        if let Variable::Set(value) = variable {
            variables.insert(name.clone(), value.clone());
        }
    }
    let mut walk = Walk {
        dir: Some(step.dir.clone()),
        pushed: Vec::new(),
        blocks: Vec::new(),
        variables,
        clones,
    };
    walk.script(script, true)
}

struct Walk<'a> {
    /// The shell's folder, if it is known.
    dir: Option<String>,
    /// The folders that `popd` goes back to.
    pushed: Vec<Option<String>>,
    /// The folder at the start of each open subshell, `if` or loop.
    blocks: Vec<Option<String>>,
    variables: Variables,
    clones: &'a mut BTreeSet<String>,
}

impl Walk<'_> {
    fn script(&mut self, script: &str, is_outermost: bool) -> bool {
        // A script with a here-document has no tokens, but most of its lines have.
        let tokens = shell::tokens(&format!("{script}\n")).unwrap_or_else(|| {
            let lines = script.replace("\\\n", "").replace("<<", "<");
            lines.lines().filter_map(|line| shell::tokens(&format!("{line}\n"))).flatten().collect()
        });
        let mut command = Vec::new();
        for token in tokens {
            let operator = match token {
                Token::Operator(operator, _) if !operator.contains(['<', '>']) => operator,
                other => {
                    command.push(other.to_str().to_owned());
                    continue;
                }
            };
            if self.command(&std::mem::take(&mut command), is_outermost) {
                return true;
            }
            match operator.as_str() {
                "(" => self.blocks.push(self.dir.clone()),
                ")" => self.dir = self.blocks.pop().flatten(),
                _ => {}
            }
        }
        false
    }

    fn command(&mut self, mut words: &[String], is_outermost: bool) -> bool {
        while let [first, rest @ ..] = words {
            words = rest;
            match last_name(first) {
                _ if self.assign(first) => {}
                "case" | "for" | "if" | "until" | "while" | "{" => {
                    self.blocks.push(self.dir.clone())
                }
                // The block may not have run.
                "done" | "esac" | "fi" | "}" => {
                    if self.blocks.pop().flatten() != self.dir {
                        self.dir = None;
                    }
                }
                word if word == "export" || BEFORE_PROGRAM.contains(&word) => {}
                "bash" | "sh" if is_outermost => return self.inner_shell(rest),
                program => return self.program(program, rest),
            }
        }
        false
    }

    fn program(&mut self, program: &str, arguments: &[String]) -> bool {
        let mut operands = arguments.iter().filter(|word| !word.starts_with('-'));
        match program {
            "cd" | "pushd" => {
                if program == "pushd" {
                    self.pushed.push(self.dir.clone());
                }
                self.dir = operands.next().and_then(|folder| self.path(folder));
            }
            "popd" => self.dir = self.pushed.pop().flatten(),
            "rm" => return operands.any(|operand| self.is_everything(operand)),
            "find" if arguments.iter().any(|it| it == "-delete" || it == "rm") => {
                let narrows = ["-empty", "-iname", "-name", "-path", "-regex"];
                return !arguments.iter().any(|it| narrows.contains(&it.as_str()))
                    && operands.next().is_none_or(|folder| self.is_everything(folder));
            }
            "git" => return self.git(arguments),
            _ => {}
        }
        false
    }

    /// Follows `sh -c '...'`.
    fn inner_shell(&mut self, arguments: &[String]) -> bool {
        let dir = self.dir.clone();
        let quoted = arguments.iter().find(|word| word.starts_with(['\'', '"']));
        let erases = quoted.is_some_and(|word| self.script(word.trim_matches(['\'', '"']), false));
        self.dir = dir;
        erases
    }

    fn git(&mut self, mut arguments: &[String]) -> bool {
        let mut dir = self.dir.clone();
        while let [flag, rest @ ..] = arguments
            && flag.starts_with('-')
        {
            arguments = rest;
            if let ("-C" | "-c", [value, rest @ ..]) = (flag.as_str(), rest) {
                arguments = rest;
                if flag == "-C" {
                    dir = self.path(value);
                }
            }
        }
        let [subcommand, rest @ ..] = arguments else { return false };
        let has = |wanted: &[&str]| rest.iter().any(|word| wanted.contains(&word.as_str()));
        let erases = match subcommand.as_str() {
            "clone" => {
                self.add_clone(rest, dir.as_deref());
                false
            }
            "clean" => !has(&["-n", "--dry-run"]),
            "reset" => has(&["--hard"]),
            "checkout" | "switch" => has(&["-f", "--force", "--discard-changes", "--", "."]),
            "restore" => true,
            "submodule" => {
                rest.iter().flat_map(|it| files_in(it)).any(|it| it == "clean" || it == "--hard")
            }
            _ => false,
        };
        // In any other folder, git finds the checkout's repository above it.
        let is_elsewhere =
            |dir: &str| dir.starts_with('/') || self.clones.iter().any(|it| holds(it, dir));
        erases && !dir.as_deref().is_some_and(is_elsewhere)
    }

    fn add_clone(&mut self, arguments: &[String], here: Option<&str>) -> Option<()> {
        let arguments = words::arguments(arguments, &|name| self.lookup(name))?;
        let dir = arguments::git_clone(&arguments)?.folder(here?)?;
        self.clones.insert(dir);
        Some(())
    }

    /// Follows `NAME=VALUE`, and returns whether `word` is that.
    fn assign(&mut self, word: &str) -> bool {
        let Some((name, value)) = word.split_once('=').filter(|(name, _)| is_variable(name)) else {
            return false;
        };
        match words::assigned(value, &|name| self.lookup(name)) {
            Some(value) => self.variables.insert(name.to_owned(), value),
            None => self.variables.remove(name),
        };
        true
    }

    /// Whether `word` stands for the checkout, all that is in it, or its repository.
    fn is_everything(&self, word: &str) -> bool {
        let word = word.trim_end_matches('/');
        let (folder, name) = word.rsplit_once('/').unwrap_or((".", word));
        let matches_all = name.contains('*') && name.chars().all(|c| "*?.[]!^{},".contains(c));
        if matches_all {
            return self.path(folder).is_none_or(|path| path.is_empty());
        }
        let Some(value) = words::assigned(word, &|name| self.lookup(name)) else { return false };
        match value.path(self.dir.as_deref().unwrap_or_default()) {
            Some(path) => path.is_empty() || path == ".git",
            None => name == "..",
        }
    }

    fn path(&self, word: &str) -> Option<String> {
        let value = words::assigned(word, &|name| self.lookup(name))?;
        value.path(self.dir.as_deref().unwrap_or_default())
    }

    fn lookup(&self, name: &str) -> Option<Value> {
        if name == "PWD" {
            return Some(Value::of_path(Piece::Checkout, self.dir.as_deref().unwrap_or_default()));
        }
        self.variables.get(name).cloned()
    }
}
