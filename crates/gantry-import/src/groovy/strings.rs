//! Reads Groovy's six kinds of string, which differ in their escapes and in what `$` means.

use super::lexer::{Lexer, Part};
use crate::error::Error;

/// Each kind's opening and closing marks, the longer before its own start.
const MARKS: [(&str, &str); 6] =
    [("'''", "'''"), ("\"\"\"", "\"\"\""), ("'", "'"), ("\"", "\""), ("$/", "/$"), ("/", "/")];

impl Lexer<'_> {
    /// Reads the string that starts here, if one does.
    pub(super) fn string(&mut self, follows_value: bool) -> Result<Option<Vec<Part>>, Error> {
        let marks = MARKS.into_iter().find(|(open, _)| self.rest().starts_with(open));
        let Some((open, close)) = marks else { return Ok(None) };
        if open == "/" && follows_value {
            return Ok(None);
        }
        let line = self.line;
        self.take(open.len());
        let may_span_lines = open != "'" && open != "\"";
        let mut parts = Vec::new();
        let mut text = String::new();
        while !self.skip(close) {
            let Some(next) = self.take_char().filter(|c| *c != '\n' || may_span_lines) else {
                return Err(Error::at(line, format!("the string from `{open}` is never closed")));
            };
            match (next, open) {
                ('\\', "/" | "$/") if self.skip("\n") => {}
                ('\\', "/") if self.skip("/") => text.push('/'),
                ('\\', "/" | "$/") => text.push('\\'),
                ('\\', _) => text.extend(self.escape()?),
                ('$', "'" | "'''") => text.push('$'),
                ('$', "$/") if self.skip("$") => text.push('$'),
                ('$', "$/") if self.skip("/") => text.push('/'),
                ('$', _) => match self.interpolation()? {
                    Some(part) => parts.extend([Part::Text(std::mem::take(&mut text)), part]),
                    None if open.ends_with('/') => text.push('$'),
                    None => {
                        let why = "a `$` in double quotes must start a Groovy variable; \
                                   write `\\$` for the shell's";
                        return Err(Error::at(self.line, why));
                    }
                },
                _ => text.push(next),
            }
        }
        parts.push(Part::Text(text));
        Ok(Some(parts))
    }

    /// Reads what follows a backslash. A line end stands for nothing.
    fn escape(&mut self) -> Result<Option<char>, Error> {
        let octal = self.rest().bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7')).count();
        if octal > 0 {
            return Ok(u32::from_str_radix(self.take(octal), 8).ok().and_then(char::from_u32));
        }
        let escaped = match self.take_char() {
            None | Some('\n') => return Ok(None),
            Some('n') => '\n',
            Some('t') => '\t',
            Some('r') => '\r',
            Some('b') => '\u{8}',
            Some('f') => '\u{c}',
            Some('u') => self.unicode_escape()?,
            Some(same @ ('\\' | '\'' | '"' | '$')) => same,
            Some(other) => {
                let other = other.escape_debug();
                let why = format!("Groovy has no escape `\\{other}`; write `\\\\` for a backslash");
                return Err(Error::at(self.line, why));
            }
        };
        Ok(Some(escaped))
    }

    fn unicode_escape(&mut self) -> Result<char, Error> {
        let mut units = Vec::from_iter(self.code_unit());
        if matches!(units[..], [0xd800..=0xdbff]) && self.skip("\\u") {
            units.extend(self.code_unit());
        }
        let character = char::decode_utf16(units).next().and_then(Result::ok);
        character.ok_or_else(|| Error::at(self.line, "`\\u` needs four hexadecimal digits"))
    }

    fn code_unit(&mut self) -> Option<u16> {
        let unit = u16::from_str_radix(self.rest().get(..4)?, 16).ok()?;
        self.take(4);
        Some(unit)
    }

    /// Reads what follows a `$`, if that is a variable or code.
    fn interpolation(&mut self) -> Result<Option<Part>, Error> {
        if self.skip("{") {
            return Ok(Some(Part::Code(self.group('{')?)));
        }
        let starts_name = |text: &str| text.starts_with(|c: char| c.is_alphabetic() || c == '_');
        if !starts_name(self.rest()) {
            return Ok(None);
        }
        let mut name = String::new();
        loop {
            name += self.take_while(|c| c.is_alphanumeric() || c == '_');
            if !self.rest().strip_prefix('.').is_some_and(starts_name) {
                return Ok(Some(Part::Name(name)));
            }
            name += self.take(1);
        }
    }
}
