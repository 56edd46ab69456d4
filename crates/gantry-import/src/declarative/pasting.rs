//! Puts Groovy's values into the text of a script.
//!
//! Groovy pasted a value before the shell started, so its quotes and `&&` counted, and nothing in
//! the script could change it. A value that is not known yet has to be a variable of the shell,
//! which is the same only if it has no such syntax, and the script leaves it alone.

use std::collections::BTreeSet;

use super::scope::{Scope, apply};
use crate::groovy::Expr;
use crate::model::{Check, SUPPLIED_VARIABLES, Variable};
use crate::names::{is_variable, variables_in};
use crate::shell::text::Builder;
use crate::value::Piece;

/// The commands that can set any variable.
const SET_VARIABLES: [&str; 7] = [".", "conda", "eval", "ml", "module", "source", "spack"];
/// The variables that hold a name or a path, and never shell.
const PLAIN_VARIABLES: [&str; 4] = ["HOME", "NODE_NAME", "PATH", "USER"];

/// The text of a script, and what must be checked before it runs.
pub(super) fn script(expr: &Expr, scope: &Scope) -> Option<(String, BTreeSet<Check>)> {
    let mut first = Pasting::new(scope, BTreeSet::new());
    let text = first.whole(expr)?;
    first.used.retain(|name| may_change(&text, name));
    if first.used.is_empty() {
        return Some((text, first.checks));
    }
    let mut second = Pasting::new(scope, first.used);
    let mut text = second.whole(expr)?;
    let start = if text.starts_with("#!") { text.find('\n')? + 1 } else { 0 };
    for name in &second.saved {
        text.insert_str(start, &format!("groovy_{name}=${{{name}}}\n"));
    }
    Some((text, second.checks))
}

/// The text of a line of arguments, in which nothing sets a variable.
pub(super) fn line(expr: &Expr, scope: &Scope) -> Option<String> {
    Pasting::new(scope, BTreeSet::new()).whole(expr)
}

fn may_change(script: &str, name: &str) -> bool {
    let without_reads =
        script.replace(&format!("${{{name}"), "$_").replace(&format!("${name}"), "$_");
    let sets_any = script.split(['\n', ';', '&', '|', '(']).any(|command| {
        let mut words = command.split_whitespace();
        let program = words.find(|word| !["do", "else", "then", "{"].contains(word));
        program.is_some_and(|it| SET_VARIABLES.contains(&it))
    });
    variables_in(&without_reads).any(|it| it == name) || (sets_any && name != "WORKSPACE")
}

struct Pasting<'a> {
    scope: &'a Scope,
    builder: Builder,
    /// The variables that stand for Groovy's values.
    used: BTreeSet<String>,
    /// Those of them that the script copies before it can change them.
    saved: BTreeSet<String>,
    checks: BTreeSet<Check>,
}

impl<'a> Pasting<'a> {
    fn new(scope: &'a Scope, saved: BTreeSet<String>) -> Self {
        Self {
            scope,
            builder: Builder::default(),
            used: BTreeSet::new(),
            saved,
            checks: BTreeSet::new(),
        }
    }

    fn whole(&mut self, expr: &Expr) -> Option<String> {
        if let Expr::Method(text, method) = expr {
            // The method would change the variables' names, and not their values.
            let text = self.whole(text)?;
            let changes_case = method.ends_with("Case") && !self.used.is_empty();
            return if changes_case { None } else { apply(method, &text) };
        }
        self.add(expr)?;
        Some(std::mem::take(&mut self.builder.script))
    }

    fn add(&mut self, expr: &Expr) -> Option<()> {
        match (expr, self.scope.text(expr)) {
            (Expr::Join(parts) | Expr::Plus(parts), _) if self.scope.is_string(expr) => {
                parts.iter().try_for_each(|part| self.add(part))?;
            }
            (_, Some(text)) => self.builder.text(&text),
            (Expr::Name(name), None) => self.add_value_of(self.scope.variable_name(name)?)?,
            (_, None) => return None,
        }
        (self.builder.script.len() <= crate::LARGEST_FILE).then_some(())
    }

    fn add_value_of(&mut self, name: &str) -> Option<()> {
        if self.scope.env.get(name) == Some(&Variable::Unset) {
            return None;
        }
        let value = self.scope.variable(name).unwrap_or_default();
        if !value.texts().any(|text| self.has_syntax(text)) {
            value.pieces().iter().try_for_each(|piece| self.check(piece))?;
            return self.add_variable(name);
        }
        for piece in value.pieces() {
            let inner = match piece {
                Piece::Text(text) => {
                    self.builder.text(text);
                    continue;
                }
                Piece::Variable(name) | Piece::Setting { name, .. } => name,
                _ => "WORKSPACE",
            };
            // The variable may have been given another value since.
            if self.scope.variable(inner)?.pieces() != std::slice::from_ref(piece) {
                return None;
            }
            self.check(piece)?;
            self.add_variable(inner)?;
        }
        Some(())
    }

    /// Has the run check a piece that only it knows. Returns `None` if the default would fail that.
    fn check(&mut self, piece: &Piece) -> Option<()> {
        let is_plain =
            |name: &str| PLAIN_VARIABLES.contains(&name) || SUPPLIED_VARIABLES.contains(&name);
        let name = match piece {
            Piece::Setting { default, .. } if self.has_syntax(default) => return None,
            Piece::Setting { name, .. } => name,
            Piece::Variable(name) if !is_plain(name) => name,
            _ => return Some(()),
        };
        let syntax = self.builder.syntax();
        self.checks.insert(Check { name: name.clone(), value: piece.clone().into(), syntax });
        Some(())
    }

    fn has_syntax(&self, text: &str) -> bool {
        let assigns = text.split_once('=').is_some_and(|(name, _)| is_variable(name));
        let before = self.builder.script.trim_end_matches([' ', '\t']);
        let starts_command = before.is_empty() || before.ends_with(['\n', ';', '&', '|', '(']);
        text.contains(|c| self.builder.syntax().contains(c)) || (assigns && starts_command)
    }

    fn add_variable(&mut self, name: &str) -> Option<()> {
        self.used.insert(name.to_owned());
        let prefix = if self.saved.contains(name) { "groovy_" } else { "" };
        self.builder.variable(&format!("{prefix}{name}"))
    }
}
