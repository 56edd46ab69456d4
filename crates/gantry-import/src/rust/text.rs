//! Writes values as Rust. All of the Jenkinsfile's text passes through here, and stays text.

use super::Writer;
use crate::model::{Check, Condition, SUPPLIED_VARIABLES};
use crate::names::identifier;
use crate::report::is_printable;
use crate::value::{Piece, Value};

const WIDTH: usize = 100;
/// A longer text becomes a constant, since rustfmt gives up on code around one that does not fit.
const LONGEST_INLINE: usize = 56;

impl Writer<'_> {
    /// An expression of type `&str`. `what` names the constant that a long text becomes.
    pub(super) fn text(&mut self, text: &str, what: &str) -> String {
        let literal = literal(text);
        if literal.len() <= LONGEST_INLINE && !text.contains('\n') {
            return literal;
        }
        if let Some(name) = self.constants.get(text) {
            return name.clone();
        }
        let name = identifier(&format!("{} {what}", self.function), "text").to_uppercase();
        let name = self.names.unique(&name, "_");
        self.new_constants += &format!("const {name}: &str = {literal};\n");
        self.constants.insert(text.to_owned(), name.clone());
        name
    }

    pub(super) fn texts(&mut self, texts: &[String], what: &str) -> String {
        let items: Vec<_> = texts.iter().map(|text| self.text(text, what)).collect();
        format!("[{}]", items.join(", "))
    }

    /// The path of what was Jenkins' workspace.
    fn checkout(&mut self) -> String {
        if self.has_own_copy { self.call("workspace", "cx") } else { "cx.source()".to_owned() }
    }

    /// An array of patterns that started at Jenkins' workspace.
    pub(super) fn patterns(&mut self, patterns: &[String], what: &str) -> String {
        let folder = if self.has_own_copy { "workspace/" } else { "" };
        self.texts(&Vec::from_iter(patterns.iter().map(|it| format!("{folder}{it}"))), what)
    }

    /// An expression that is a string or a path.
    pub(super) fn value(&mut self, value: &Value, what: &str) -> String {
        match value.pieces() {
            [Piece::Checkout] => self.checkout(),
            [root @ (Piece::Checkout | Piece::Folder), Piece::Text(rest)] if is_one_path(rest) => {
                let root = if *root == Piece::Checkout {
                    self.checkout()
                } else {
                    "cx.folder()".to_owned()
                };
                format!("{root}.join({})", self.text(&rest[1..], what))
            }
            _ => self.string(value, what),
        }
    }

    /// An expression that is a `&str` or a `String`.
    pub(super) fn string(&mut self, value: &Value, what: &str) -> String {
        if let Some(text) = value.text() {
            return self.text(text, what);
        }
        let mut template = String::new();
        let mut arguments = Vec::new();
        for piece in value.pieces() {
            let argument = match piece {
                Piece::Text(text) => {
                    template += &text.replace('{', "{{").replace('}', "}}");
                    continue;
                }
                Piece::Variable(name) if SUPPLIED_VARIABLES.contains(&name.as_str()) => {
                    self.call("build_var", &format!("cx, {name:?}"))
                }
                Piece::Variable(name) => self.call("var", &format!("cx, {name:?}")),
                Piece::Setting { name, default } => {
                    self.call("setting", &format!("{name:?}, {default:?}"))
                }
                Piece::Checkout => self.checkout() + ".display()",
                Piece::Folder => "cx.folder().display()".to_owned(),
                Piece::Cores => "cx.jobs()".to_owned(),
            };
            template += "{}";
            arguments.push(argument);
        }
        match value.pieces() {
            [Piece::Variable(_) | Piece::Setting { .. }] => arguments.concat(),
            [_] => format!("{}.to_string()", arguments.concat()),
            _ => format!("format!({template:?}, {})", arguments.join(", ")),
        }
    }

    /// A call of one of the functions of `jenkins.rs`.
    pub(super) fn call(&mut self, helper: &'static str, arguments: &str) -> String {
        self.helpers.insert(helper);
        format!("{helper}({arguments})")
    }

    /// The call that fails unless `check` holds.
    pub(super) fn check(&mut self, check: &Check) -> String {
        let Check { name, value, syntax } = check;
        let value = self.string(value, name);
        self.call("expect_plain", &format!("cx, {name:?}, {value}, {syntax:?}"))
    }

    /// The argument of `Stage::when`.
    pub(super) fn declared(&mut self, condition: &Condition) -> String {
        match condition {
            Condition::Branch(name) => format!("on_branch([{name:?}])"),
            Condition::Tag(name) => format!("on_tag([{name:?}])"),
            Condition::Changed(files) => format!("changed([{files:?}])"),
            Condition::Scheduled => "on_schedule()".to_owned(),
            Condition::ByHand => "by_hand()".to_owned(),
            Condition::Any(all) | Condition::All(all) => {
                let method = if matches!(condition, Condition::Any(_)) { "or" } else { "and" };
                let operands = all.iter().map(|it| self.declared(it));
                operands
                    .reduce(|left, right| format!("{left}.{method}({right})"))
                    .unwrap_or_default()
            }
            _ => unreachable!("the condition is not declarable"),
        }
    }

    /// A boolean expression that is true if whether `condition` holds is `wanted`.
    pub(super) fn tested(&mut self, condition: &Condition, wanted: bool) -> String {
        let not = if wanted { "" } else { "!" };
        match condition {
            Condition::Not(inner) => self.tested(inner, !wanted),
            Condition::Branch(name) => {
                format!("{not}{}", self.call("is_branch", &format!("cx, {name:?}")))
            }
            Condition::PullRequest => format!("{not}{}", self.call("is_pull_request", "")),
            Condition::Equal(value, empty) | Condition::Equal(empty, value)
                if empty.text() == Some("") =>
            {
                format!("{not}{}.is_empty()", self.string(value, "value"))
            }
            Condition::Equal(left, right) => {
                let operator = if wanted { "==" } else { "!=" };
                format!("{} {operator} {}", self.string(left, "value"), self.string(right, "value"))
            }
            Condition::Any(all) | Condition::All(all) => {
                let needs_all = matches!(condition, Condition::All(_)) == wanted;
                let mut operands = Vec::new();
                for operand in all {
                    let inner = if let Condition::Not(inner) = operand { inner } else { operand };
                    let is_compound = matches!(inner, Condition::Any(_) | Condition::All(_));
                    let text = self.tested(operand, wanted);
                    operands.push(if is_compound { format!("({text})") } else { text });
                }
                operands.join(if needs_all { " && " } else { " || " })
            }
            _ => unreachable!("the condition is not testable"),
        }
    }
}

/// Whether `rest`, after a folder's path, only goes on down from there.
fn is_one_path(rest: &str) -> bool {
    rest.len() > 1 && rest.starts_with('/') && !rest.starts_with("//")
}

/// A string literal. It is raw where that spares escapes, and every character shows as itself.
fn literal(text: &str) -> String {
    let is_readable = text.chars().all(|c| c == '\n' || c == '\t' || is_printable(c));
    if !is_readable || !text.contains(['\n', '"', '\\']) || text.contains("\"##") {
        return format!("{text:?}");
    }
    let marks = if text.contains("\"#") {
        "##"
    } else if text.contains('"') {
        "#"
    } else {
        ""
    };
    format!("r{marks}\"{text}\"{marks}")
}

pub(super) fn duration(seconds: u64) -> String {
    match seconds {
        _ if seconds.is_multiple_of(3600) => format!("hours({})", seconds / 3600),
        _ if seconds.is_multiple_of(60) => format!("minutes({})", seconds / 60),
        _ => format!("Duration::from_secs({seconds})"),
    }
}

/// A chain of calls, on one line if that is short.
pub(super) fn chain(calls: &[String]) -> String {
    let line = calls.concat();
    if line.len() + 8 <= WIDTH { line } else { calls.join("\n    ") }
}

/// Indents code. No string in it has a line end, since those are constants.
pub(super) fn indented(code: &str) -> String {
    code.lines()
        .map(|line| if line.is_empty() { "\n".to_owned() } else { format!("    {line}\n") })
        .collect()
}
