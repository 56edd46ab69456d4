//! Works out Groovy's values, from the constants and variables that are in force at a statement.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::Reader;
use crate::groovy::{Expr, Kind, Origin, Statement};
use crate::model::{Env, LOST_VARIABLES, SUPPLIED_VARIABLES, Step, StepKind, Variable};
use crate::names::is_variable;
use crate::value::{Piece, Value};

#[derive(Debug, Clone)]
pub(super) struct Scope {
    /// What the file defines above the pipeline.
    pub(super) constants: Rc<BTreeMap<String, Constant>>,
    pub(super) env: Rc<Env>,
    /// The folder that `dir` has entered.
    pub(super) dir: String,
}

#[derive(Debug, Clone)]
pub(super) struct Constant {
    pub(super) text: String,
    /// It is false for a number or a boolean.
    pub(super) is_string: bool,
}

impl Scope {
    pub(super) fn new(pipeline: &str) -> Self {
        let mut scope = Self { constants: Rc::default(), env: Rc::default(), dir: String::new() };
        for name in ["JOB_NAME", "JOB_BASE_NAME"] {
            scope.set(name, Variable::Implied(pipeline.to_owned()));
        }
        scope
    }

    pub(super) fn set(&mut self, name: &str, variable: Variable) {
        Rc::make_mut(&mut self.env).insert(name.to_owned(), variable);
    }

    pub(super) fn step(&self, origin: Origin, kind: StepKind) -> Step {
        Step { origin, dir: self.dir.clone(), env: Rc::clone(&self.env), kind }
    }

    pub(super) fn gap(&self, origin: Origin, why: impl Into<String>) -> Step {
        self.step(origin, StepKind::Gap(why.into()))
    }

    /// The text of `expr`, if all of it is known now.
    pub(super) fn text(&self, expr: &Expr) -> Option<String> {
        Some(self.value(expr)?.text()?.to_owned())
    }

    pub(super) fn value(&self, expr: &Expr) -> Option<Value> {
        match expr {
            Expr::Literal(text) => Some(text.as_str().into()),
            Expr::Bool(holds) => Some(holds.to_string().as_str().into()),
            Expr::Name(name) => match self.constants.get(name) {
                Some(constant) => Some(constant.text.as_str().into()),
                None => self.variable(self.variable_name(name)?),
            },
            Expr::Plus(_) if !self.is_string(expr) => None,
            Expr::Join(parts) | Expr::Plus(parts) => {
                let mut value = Value::default();
                for part in parts {
                    value.append(&self.value(part)?)?;
                }
                Some(value)
            }
            Expr::Method(text, method) => Some(apply(method, &self.text(text)?)?.as_str().into()),
            Expr::Call(call) if call.name == "pwd" && call.named.is_empty() => {
                Some(Value::of_path(Piece::Checkout, &self.dir))
            }
            _ => None,
        }
    }

    /// Whether `expr` is a string, if it has a value at all. Every variable of the environment is one.
    pub(super) fn is_string(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Literal(_) | Expr::Bool(_) => false,
            Expr::Name(name) => self.constants.get(name).is_none_or(|it| it.is_string),
            Expr::Plus(operands) => operands.first().is_some_and(|it| self.is_string(it)),
            _ => true,
        }
    }

    /// The variable of the environment that Groovy's `name` stands for.
    pub(super) fn variable_name<'a>(&self, name: &'a str) -> Option<&'a str> {
        let is_known = |name| {
            self.env.contains_key(name)
                || SUPPLIED_VARIABLES.contains(&name)
                || ["WORKSPACE", "PATH", "HOME", "USER", "NODE_NAME"].contains(&name)
        };
        let variable = match name.split_once('.') {
            Some(("env", variable)) => variable,
            Some(("params", variable)) if self.env.contains_key(variable) => variable,
            None if is_known(name) => name,
            _ => return None,
        };
        is_variable(variable).then_some(variable)
    }

    /// A secret has no value here, so that it cannot end up in a command line.
    pub(super) fn variable(&self, name: &str) -> Option<Value> {
        match self.env.get(name) {
            Some(Variable::Set(value)) => Some(value.clone()),
            Some(Variable::Implied(text)) => Some(text.as_str().into()),
            Some(Variable::Secret | Variable::Unset) => None,
            None if name == "WORKSPACE" => Some(Piece::Checkout.into()),
            None if LOST_VARIABLES.contains(&name) => None,
            None => Some(Piece::Variable(name.to_owned()).into()),
        }
    }
}

pub(super) fn apply(method: &str, text: &str) -> Option<String> {
    match method {
        "toString" => Some(text.to_owned()),
        "trim" => Some(text.trim().to_owned()),
        "toLowerCase" => Some(text.to_lowercase()),
        "toUpperCase" => Some(text.to_uppercase()),
        "stripIndent" => {
            let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
            let least = text.lines().filter(|line| !line.trim().is_empty()).map(indent).min()?;
            let lines = text.split('\n').map(|line| &line[least.min(indent(line))..]);
            Some(Vec::from_iter(lines).join("\n"))
        }
        _ => None,
    }
}

impl Reader<'_> {
    /// Applies the lines of an `environment` block.
    pub(super) fn environment(
        &mut self,
        lines: &[Statement],
        scope: &mut Scope,
        gaps: &mut Vec<Step>,
    ) {
        for (index, line) in lines.iter().enumerate() {
            if self.set_variable(line, &lines[index + 1..], scope).is_none() {
                gaps.push(scope.gap(line.origin, "this variable's value is not translated"));
            }
        }
    }

    fn set_variable(
        &mut self,
        line: &Statement,
        later: &[Statement],
        scope: &mut Scope,
    ) -> Option<()> {
        let Kind::Assign(name, value) = &line.kind else { return None };
        if !is_variable(name) {
            return None;
        }
        if let Some(call) = value.call().filter(|call| call.name == "credentials") {
            let id = scope.text(call.positional.first()?)?;
            self.secret(name, &id, line.origin, scope);
            for part in [format!("{name}_USR"), format!("{name}_PSW")] {
                if self.text.contains(&part) {
                    self.secret(&part, &id, line.origin, scope);
                }
            }
            return Some(());
        }
        let value = scope.value(value)?;
        // Jenkins lets a line use one below it, which has no value here yet.
        let is_later = |used: &str| {
            later.iter().any(|it| matches!(&it.kind, Kind::Assign(name, _) if name == used))
        };
        if value.pieces().iter().any(|it| matches!(it, Piece::Variable(used) if is_later(used))) {
            return None;
        }
        match value.text() {
            Some(folder) if name == "CCACHE_DIR" => {
                let note = "CCACHE_DIR is dropped: `ccache` in gantry.toml names that folder";
                self.notes.add(line.origin.line, note);
                scope.set(name, Variable::Implied(folder.to_owned()));
            }
            Some("") => scope.set(name, Variable::Unset),
            _ => scope.set(name, Variable::Set(value)),
        }
        Some(())
    }

    pub(super) fn secret(&mut self, name: &str, id: &str, origin: Origin, scope: &mut Scope) {
        scope.set(name, Variable::Secret);
        let note = format!("set the secret {name} where the pipeline runs, from Jenkins' `{id}`");
        self.notes.add(origin.line, note);
    }

    /// Makes a parameter a variable, which has its default unless the run's environment sets it.
    pub(super) fn parameter(&mut self, statement: &Statement, scope: &mut Scope) -> Option<()> {
        let call = statement.call()?;
        let name = scope.text(call.named("name")?).filter(|name| is_variable(name))?;
        let default = match (call.name.as_str(), call.named("defaultValue")) {
            ("string" | "text" | "booleanParam", Some(value)) => scope.text(value)?,
            ("string" | "text", None) => String::new(),
            ("booleanParam", None) => "false".to_owned(),
            ("choice", _) => {
                let first = scope.text(call.named("choices")?.items().first()?)?;
                first.lines().next().unwrap_or_default().to_owned()
            }
            _ => return None,
        };
        let note = format!("the parameter {name} is a variable of the run's environment");
        self.notes.add(statement.origin.line, note);
        scope.set(&name, Variable::Set(Piece::Setting { name: name.clone(), default }.into()));
        Some(())
    }
}
