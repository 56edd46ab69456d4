//! Parses and evaluates Jenkins' label expressions, which say what machines may run a stage.
//!
//! Which labels a machine has is left to `select::machine`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use crate::error::Error;

/// Far above any real expression, and low enough for the stack.
const LONGEST: usize = 1000;

/// Which machines may run a stage, such as `nvidia-docker && (volta || ampere)`.
///
/// The operators, from the one that binds most tightly, are `!`, `&&`, `||`, `->` and `<->`.
/// An empty expression matches every machine.
///
/// ```
/// use gantry_pipeline::Label;
///
/// let label: Label = "docker && (volta || ampere)".parse()?;
/// assert!(label.matches(&["docker".to_owned(), "ampere".to_owned()].into()));
/// # Ok::<(), gantry_pipeline::Error>(())
/// ```
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Label {
    text: String,
    expr: Option<Expr>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Expr {
    Atom(String),
    Not(Box<Expr>),
    Binary(Op, Box<Expr>, Box<Expr>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Op {
    Iff,
    Implies,
    Or,
    And,
}

const LOOSEST_FIRST: [(&str, Op); 4] =
    [("<->", Op::Iff), ("->", Op::Implies), ("||", Op::Or), ("&&", Op::And)];

impl Label {
    /// Whether a machine with these labels may run the stage.
    pub fn matches(&self, labels: &BTreeSet<String>) -> bool {
        self.expr.as_ref().is_none_or(|expr| expr.holds(labels))
    }

    /// The labels that the expression mentions, in order, each once.
    pub fn atoms(&self) -> Vec<&str> {
        let mut atoms = Vec::new();
        if let Some(expr) = &self.expr {
            expr.collect_atoms(&mut atoms);
        }
        atoms
    }

    /// The smallest sets of labels that satisfy it, for hosts that know only "all of these".
    ///
    /// `None` if such sets cannot say it, because it forbids a label or mentions over 12.
    pub fn alternatives(&self) -> Option<Vec<Vec<&str>>> {
        const MOST_ATOMS: usize = 12;
        let atoms = self.atoms();
        if atoms.len() > MOST_ATOMS {
            return None;
        }
        // A set of labels is a number, with a bit for each atom.
        let bits: Vec<usize> = (0..atoms.len()).map(|index| 1 << index).collect();
        let members = |set: usize| -> Vec<&str> {
            atoms
                .iter()
                .zip(&bits)
                .filter(|(_, bit)| set & *bit != 0)
                .map(|(atom, _)| *atom)
                .collect()
        };
        let matches = |set| self.matches(&members(set).into_iter().map(str::to_owned).collect());
        let holds: Vec<bool> = (0..1 << atoms.len()).map(matches).collect();

        let mut smallest = Vec::new();
        for set in (0..holds.len()).filter(|&set| holds[set]) {
            let forbids_a_label = bits.iter().any(|bit| !holds[set | bit]);
            if forbids_a_label {
                return None;
            }
            let needs_each_label = bits.iter().all(|bit| set & bit == 0 || !holds[set ^ bit]);
            if needs_each_label {
                smallest.push(members(set));
            }
        }
        Some(smallest)
    }

    /// The label of a machine that satisfies all of `labels`.
    #[doc(hidden)]
    pub fn all(labels: &[Self]) -> Self {
        let mut all = Self::default();
        for (index, label) in labels.iter().enumerate() {
            if !labels[..index].contains(label) {
                all = all.and(label);
            }
        }
        all
    }

    /// The label of a machine that satisfies both.
    #[must_use]
    pub fn and(&self, other: &Self) -> Self {
        match (&self.expr, &other.expr) {
            (None, _) => other.clone(),
            (Some(left), Some(right)) if left != right => Self {
                text: format!("({self}) && ({other})"),
                expr: Some(Expr::Binary(Op::And, left.clone().into(), right.clone().into())),
            },
            _ => self.clone(),
        }
    }
}

impl Expr {
    fn holds(&self, labels: &BTreeSet<String>) -> bool {
        match self {
            Self::Atom(atom) => labels.contains(atom),
            Self::Not(inner) => !inner.holds(labels),
            Self::Binary(op, left, right) => {
                let left = left.holds(labels);
                let right = right.holds(labels);
                match op {
                    Op::Iff => left == right,
                    Op::Implies => !left || right,
                    Op::Or => left || right,
                    Op::And => left && right,
                }
            }
        }
    }

    fn collect_atoms<'a>(&'a self, atoms: &mut Vec<&'a str>) {
        match self {
            Self::Atom(atom) if atoms.contains(&atom.as_str()) => {}
            Self::Atom(atom) => atoms.push(atom),
            Self::Not(inner) => inner.collect_atoms(atoms),
            Self::Binary(_, left, right) => {
                left.collect_atoms(atoms);
                right.collect_atoms(atoms);
            }
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl FromStr for Label {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let text = text.trim();
        if text.len() > LONGEST || text.matches('(').count() > 50 {
            return Err(Error::Input(format!(
                "a label may have {LONGEST} bytes and 50 parentheses"
            )));
        }
        if text.is_empty() {
            return Ok(Self::default());
        }
        let mut parser = Parser { rest: text };
        let expected = match parser.binary(0) {
            Ok(expr) if parser.rest.is_empty() => {
                return Ok(Self { text: text.to_owned(), expr: Some(expr) });
            }
            Ok(_) => "`&&` or `||`",
            Err(expected) => expected,
        };
        let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
        Err(Error::Input(format!("in the label `{text}`, column {column}: expected {expected}")))
    }
}

/// A parser by recursive descent. Its error is what it expected to find at `rest`.
struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    /// Skips `token` if it comes next, and says whether it did.
    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start_matches([' ', '\t']);
        let Some(rest) = self.rest.strip_prefix(token) else { return false };
        self.rest = rest;
        true
    }

    /// Reads operands joined by the operator at `level` of [`LOOSEST_FIRST`].
    fn binary(&mut self, level: usize) -> Result<Expr, &'static str> {
        let Some(&(token, op)) = LOOSEST_FIRST.get(level) else {
            return if self.eat("!") { Ok(Expr::Not(self.term()?.into())) } else { self.term() };
        };
        let mut left = self.binary(level + 1)?;
        while self.eat(token) {
            left = Expr::Binary(op, left.into(), self.binary(level + 1)?.into());
            if op == Op::Implies {
                // As in Jenkins, implications do not chain.
                break;
            }
        }
        Ok(left)
    }

    fn term(&mut self) -> Result<Expr, &'static str> {
        if self.eat("(") {
            let inner = self.binary(0)?;
            return if self.eat(")") { Ok(inner) } else { Err("`)`") };
        }
        if self.eat("\"") {
            return self.quoted();
        }
        let is_end = |&(at, c): &(usize, char)| {
            "&|!<>()\"' \t".contains(c) || self.rest[at..].starts_with("->")
        };
        let end = self.rest.char_indices().find(is_end).map_or(self.rest.len(), |(at, _)| at);
        let (atom, rest) = self.rest.split_at(end);
        self.rest = rest;
        if atom.is_empty() { Err("a label") } else { Ok(Expr::Atom(atom.to_owned())) }
    }

    fn quoted(&mut self) -> Result<Expr, &'static str> {
        let mut atom = String::new();
        let mut chars = self.rest.chars();
        loop {
            match chars.next().ok_or("a closing quote")? {
                '"' => break,
                '\\' => atom.extend(chars.next()),
                other => atom.push(other),
            }
        }
        self.rest = chars.as_str();
        Ok(Expr::Atom(atom))
    }
}
