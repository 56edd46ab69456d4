//! Reads Groovy's syntax, as far as a declarative pipeline uses it. Nothing here knows Jenkins.
//!
//! Any code whose brackets and strings are whole can be read. What is not a plain call, assignment
//! or value becomes [`Expr::Other`], so that later steps can name it without understanding it.

mod lexer;
mod parser;
mod strings;

use crate::error::Error;

/// Where a piece of the file is: its first line, and its bytes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Origin {
    pub(crate) line: usize,
    pub(crate) start: usize,
    pub(crate) end: usize,
}

#[derive(Debug)]
pub(crate) struct Statement {
    pub(crate) origin: Origin,
    pub(crate) kind: Kind,
}

#[derive(Debug)]
pub(crate) enum Kind {
    /// `name = value`, with or without `def` or a type.
    Assign(String, Expr),
    /// The definition of the function with this name.
    Function(String),
    /// An `import`, or an annotation such as `@Library`.
    Declaration(String),
    Expr(Expr),
}

/// `name(arguments) { block }`, where the brackets and the block are optional.
#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) name: String,
    pub(crate) positional: Vec<Expr>,
    pub(crate) named: Vec<(String, Expr)>,
    pub(crate) block: Option<Vec<Statement>>,
}

#[derive(Debug)]
pub(crate) enum Expr {
    /// A number, or a stretch of a string.
    Literal(String),
    Bool(bool),
    /// A variable or a property, such as `env.HOME`.
    Name(String),
    /// The parts of a string, or the operands of a `+` that starts with one.
    Join(Vec<Expr>),
    /// The operands of any other `+`, which joins them only if the first turns out to be a string.
    Plus(Vec<Expr>),
    /// A method without arguments, such as `trim`.
    Method(Box<Expr>, String),
    /// The operands of `||`, `&&`, `==` or `!=`.
    Operator(&'static str, Vec<Expr>),
    Not(Box<Expr>),
    List(Vec<Expr>),
    /// A map is a call with no name, since both hold named values.
    Call(Call),
    Closure(Vec<Statement>),
    Other,
}

/// Fails with the line of a syntax error. `text` must have Unix line ends.
pub(crate) fn parse(text: &str) -> Result<Vec<Statement>, Error> {
    Ok(parser::statements(&lexer::tokens(text)?))
}

impl Statement {
    pub(crate) fn call(&self) -> Option<&Call> {
        match &self.kind {
            Kind::Expr(expr) => expr.call(),
            _ => None,
        }
    }
}

impl Expr {
    pub(crate) fn call(&self) -> Option<&Call> {
        match self {
            Self::Call(call) => Some(call),
            _ => None,
        }
    }

    /// The items of a list, or else the value alone.
    pub(crate) fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }
}

impl Call {
    pub(crate) fn named(&self, name: &str) -> Option<&Expr> {
        self.named.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The argument `name`, which Jenkins also takes without its name if it is the only one.
    pub(crate) fn main(&self, name: &str) -> Option<&Expr> {
        match &self.positional[..] {
            [] => self.named(name),
            [only] => Some(only),
            _ => None,
        }
    }

    /// Whether it has no named arguments but these.
    pub(crate) fn has_only(&self, names: &[&str]) -> bool {
        self.named.iter().all(|(key, _)| names.contains(&key.as_str()))
    }

    pub(crate) fn is_true(&self, name: &str) -> bool {
        matches!(self.named(name), Some(Expr::Bool(true)))
    }

    /// The statements of its block, if it has one.
    pub(crate) fn body(&self) -> &[Statement] {
        self.block.as_deref().unwrap_or_default()
    }
}
