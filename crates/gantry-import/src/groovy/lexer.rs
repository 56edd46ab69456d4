//! Splits Groovy into tokens, with what lies between two brackets as one token.
//!
//! All syntax errors are found here and in `strings`, and so is nesting that is too deep. Every
//! later step can therefore recurse without a limit of its own.

use super::Origin;
use crate::error::Error;

const MOST_LEVELS: usize = 100;
const OPERATORS: [&str; 10] = ["==~", "==", "!=", "=~", "&&", "||", "->", "++", "--", "+="];

#[derive(Debug)]
pub(super) struct Token {
    pub(super) origin: Origin,
    pub(super) kind: TokenKind,
}

#[derive(Debug)]
pub(super) enum TokenKind {
    Word(String),
    Number(String),
    String(Vec<Part>),
    Sign(String),
    /// An opening bracket, and all up to its partner.
    Group(char, Vec<Token>),
    LineEnd,
}

/// A part of a string.
#[derive(Debug)]
pub(super) enum Part {
    Text(String),
    /// `$name` or `$name.property`.
    Name(String),
    /// `${...}`.
    Code(Vec<Token>),
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    position: usize,
    pub(super) line: usize,
    depth: usize,
}

pub(super) fn tokens(text: &str) -> Result<Vec<Token>, Error> {
    let mut lexer = Lexer { text, position: 0, line: 1, depth: 0 };
    if text.starts_with("#!") {
        lexer.take_while(|c| c != '\n');
    }
    let tokens = lexer.up_to_closing_bracket()?;
    match lexer.peek() {
        Some(stray) => Err(Error::at(lexer.line, format!("this `{stray}` closes nothing"))),
        None => Ok(tokens),
    }
}

impl<'a> Lexer<'a> {
    pub(super) fn rest(&self) -> &'a str {
        &self.text[self.position..]
    }

    pub(super) fn peek(&self) -> Option<char> {
        self.rest().chars().next()
    }

    pub(super) fn take(&mut self, bytes: usize) -> &'a str {
        let taken = &self.rest()[..bytes];
        self.position += bytes;
        self.line += taken.matches('\n').count();
        taken
    }

    pub(super) fn take_char(&mut self) -> Option<char> {
        let next = self.peek()?;
        self.take(next.len_utf8());
        Some(next)
    }

    pub(super) fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest().find(|c| !is_wanted(c)).unwrap_or(self.rest().len()))
    }

    /// Takes `text` if it comes next.
    pub(super) fn skip(&mut self, text: &str) -> bool {
        let is_next = self.rest().starts_with(text);
        if is_next {
            self.take(text.len());
        }
        is_next
    }

    /// Reads what follows the bracket `open`, and takes its partner.
    pub(super) fn group(&mut self, open: char) -> Result<Vec<Token>, Error> {
        let line = self.line;
        self.depth += 1;
        if self.depth > MOST_LEVELS {
            let why = format!("brackets are nested more than {MOST_LEVELS} levels deep");
            return Err(Error::at(line, why));
        }
        let tokens = self.up_to_closing_bracket()?;
        self.depth -= 1;
        match (open, self.take_char()) {
            ('(', Some(')')) | ('[', Some(']')) | ('{', Some('}')) => Ok(tokens),
            (_, Some(wrong)) => {
                let why = format!("this `{wrong}` cannot close the `{open}` of line {line}");
                Err(Error::at(self.line, why))
            }
            (_, None) => Err(Error::at(line, format!("this `{open}` is never closed"))),
        }
    }

    fn up_to_closing_bracket(&mut self) -> Result<Vec<Token>, Error> {
        let mut tokens = Vec::new();
        loop {
            self.skip_blanks_and_comments()?;
            let Some(first) = self.peek().filter(|c| !")]}".contains(*c)) else {
                return Ok(tokens);
            };
            let line = self.line;
            let start = self.position;
            let kind = self.token(first, tokens.last())?;
            tokens.push(Token { origin: Origin { line, start, end: self.position }, kind });
        }
    }

    fn skip_blanks_and_comments(&mut self) -> Result<(), Error> {
        loop {
            self.take_while(|c| c != '\n' && c.is_whitespace());
            if self.skip("//") {
                self.take_while(|c| c != '\n');
            } else if self.skip("/*") {
                let Some(length) = self.rest().find("*/") else {
                    return Err(Error::at(self.line, "this comment is never closed"));
                };
                self.take(length + 2);
            } else if !self.skip("\\\n") {
                return Ok(());
            }
        }
    }

    fn token(&mut self, first: char, previous: Option<&Token>) -> Result<TokenKind, Error> {
        if let Some(parts) = self.string(is_value(previous))? {
            return Ok(TokenKind::String(parts));
        }
        if first.is_ascii_digit() {
            let number = self.take_while(|c| c.is_ascii_alphanumeric() || c == '.');
            return Ok(TokenKind::Number(number.to_owned()));
        }
        let is_in_word = |c: char| c.is_alphanumeric() || c == '_' || c == '$';
        if is_in_word(first) {
            return Ok(TokenKind::Word(self.take_while(is_in_word).to_owned()));
        }
        if let Some(operator) = OPERATORS.iter().find(|it| self.rest().starts_with(**it)) {
            return Ok(TokenKind::Sign(self.take(operator.len()).to_owned()));
        }
        self.take_char();
        match first {
            '\n' => Ok(TokenKind::LineEnd),
            '(' | '[' | '{' => Ok(TokenKind::Group(first, self.group(first)?)),
            _ if "!%&*+,-./:;<=>?@^|~".contains(first) => Ok(TokenKind::Sign(first.to_string())),
            _ => Err(Error::at(self.line, format!("Groovy allows no {first:?} here"))),
        }
    }
}

/// Whether a `/` after this token divides, and does not start a string.
fn is_value(token: Option<&Token>) -> bool {
    match token.map(|token| &token.kind) {
        None | Some(TokenKind::LineEnd) => false,
        Some(TokenKind::Sign(sign)) => sign == "++" || sign == "--",
        Some(TokenKind::Word(word)) => !["return", "case"].contains(&word.as_str()),
        Some(_) => true,
    }
}
