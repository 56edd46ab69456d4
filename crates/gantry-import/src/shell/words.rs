//! Expands a word of the shell as far as that can be done without running anything.

use brush_parser::ParserOptions;
use brush_parser::word::{self, Parameter, ParameterExpr, WordPiece};

use crate::value::{Piece, Value};

/// The usual ways to ask for the number of cores.
const COUNTS_CORES: [&str; 4] =
    ["nproc", "nproc --all", "getconf _NPROCESSORS_ONLN", "sysctl -n hw.ncpu"];

/// Gives a variable's value, or `None` if it must be left to the shell.
pub(crate) type Lookup<'a> = &'a dyn Fn(&str) -> Option<Value>;

/// The arguments that `words` become. Returns `None` for a pattern, a command's output and the like.
pub(crate) fn arguments(words: &[String], lookup: Lookup<'_>) -> Option<Vec<Value>> {
    let mut expansion = Expansion { lookup, splits: true, fields: Vec::new(), field: None };
    for word in words {
        expansion.word(word)?;
        expansion.end_field();
    }
    Some(expansion.fields)
}

/// The value that `word` gives a variable, which is never split.
pub(crate) fn assigned(word: &str, lookup: Lookup<'_>) -> Option<Value> {
    let mut expansion = Expansion { lookup, splits: false, fields: Vec::new(), field: None };
    expansion.word(word)?;
    Some(expansion.field.unwrap_or_default())
}

/// The arguments in a line of them, such as an agent's `args`.
pub(crate) fn of_line(line: &str, lookup: Lookup<'_>) -> Option<Vec<Value>> {
    let mut words = Vec::new();
    for token in super::tokens(line)? {
        match token {
            brush_parser::Token::Word(word, _) => words.push(word),
            brush_parser::Token::Operator(operator, _) if operator == "\n" => {}
            brush_parser::Token::Operator(..) => return None,
        }
    }
    arguments(&words, lookup)
}

struct Expansion<'a> {
    lookup: Lookup<'a>,
    splits: bool,
    fields: Vec<Value>,
    field: Option<Value>,
}

impl Expansion<'_> {
    fn word(&mut self, word: &str) -> Option<()> {
        // The word parser backtracks, and takes for ever over nested brackets.
        if word.matches(['(', '[']).count() > 3 || word.matches('{').count() > 20 {
            return None;
        }
        let plain_variables = word.split("${").skip(1).all(|after| {
            after.split_once('}').is_some_and(|(name, _)| crate::names::is_variable(name))
        });
        if !plain_variables {
            return None;
        }
        for piece in word::parse(word, &ParserOptions::default()).ok()? {
            self.piece(&piece.piece, false)?;
        }
        Some(())
    }

    fn piece(&mut self, piece: &WordPiece, is_quoted: bool) -> Option<()> {
        match piece {
            WordPiece::Text(text) if !is_quoted && text.contains(['{', '~', '(']) => None,
            WordPiece::Text(text) if !is_quoted && self.splits && is_pattern(text) => None,
            WordPiece::Text(text) | WordPiece::SingleQuotedText(text) => {
                self.add(&text.as_str().into())
            }
            WordPiece::EscapeSequence(escape) => match escape.strip_prefix('\\')? {
                "\n" => Some(()),
                escaped => self.add(&escaped.into()),
            },
            WordPiece::DoubleQuotedSequence(inside) => {
                self.add(&Value::default())?;
                inside.iter().try_for_each(|piece| self.piece(&piece.piece, true))
            }
            WordPiece::ParameterExpansion(ParameterExpr::Parameter {
                parameter: Parameter::Named(name),
                indirect: false,
            }) => self.variable(name, is_quoted),
            WordPiece::CommandSubstitution(command)
            | WordPiece::BackquotedCommandSubstitution(command) => match command.trim() {
                "pwd" => self.variable("PWD", is_quoted),
                command if COUNTS_CORES.contains(&command) => self.add(&Piece::Cores.into()),
                _ => None,
            },
            _ => None,
        }
    }

    fn variable(&mut self, name: &str, is_quoted: bool) -> Option<()> {
        let value = (self.lookup)(name)?;
        if is_quoted || !self.splits {
            return self.add(&value);
        }
        if ["*", "?", "["].iter().any(|wildcard| value.contains(wildcard)) {
            return None;
        }
        for (index, part) in value.split(|c| " \t\n".contains(c)).iter().enumerate() {
            if index > 0 {
                self.end_field();
            }
            if part.text() != Some("") {
                self.add(part)?;
            }
        }
        Some(())
    }

    fn add(&mut self, value: &Value) -> Option<()> {
        self.field.get_or_insert_default().append(value)
    }

    fn end_field(&mut self) {
        self.fields.extend(self.field.take());
    }
}

fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}
