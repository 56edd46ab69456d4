//! Writes XML in which every value stays text, whatever bytes a tool has printed.

use std::fmt::Display;

use gantry_results::without_escapes;

/// The names and values of an element's attributes.
pub(crate) type Attributes<'a> = &'a [(&'a str, &'a dyn Display)];

/// A document that is being written.
pub(crate) struct Xml {
    text: String,
    /// The elements that have begun and not ended, the innermost last.
    open: Vec<&'static str>,
}

impl Xml {
    pub(crate) fn new() -> Self {
        Self { text: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n".to_owned(), open: Vec::new() }
    }

    /// Begins an element that holds others.
    pub(crate) fn begin(&mut self, name: &'static str, attributes: Attributes<'_>) {
        self.start_tag(name, attributes);
        self.text += "\n";
        self.open.push(name);
    }

    /// Ends the innermost element.
    pub(crate) fn end(&mut self) {
        if let Some(name) = self.open.pop() {
            self.text += &format!("</{name}>\n");
        }
    }

    /// Adds a whole element that holds only text.
    pub(crate) fn element(&mut self, name: &str, attributes: Attributes<'_>, text: impl Display) {
        self.start_tag(name, attributes);
        self.text += &format!("{}</{name}>\n", escape(text));
    }

    /// Ends all elements, and returns the document.
    pub(crate) fn finish(mut self) -> String {
        while !self.open.is_empty() {
            self.end();
        }
        self.text
    }

    fn start_tag(&mut self, name: &str, attributes: Attributes<'_>) {
        self.text += &format!("<{name}");
        for (key, value) in attributes {
            self.text += &format!(" {key}=\"{}\"", escape(value));
        }
        self.text += ">";
    }
}

fn escape(value: impl Display) -> String {
    let mut escaped = String::new();
    for character in without_escapes(&value.to_string()).chars() {
        match character {
            '&' => escaped += "&amp;",
            '<' => escaped += "&lt;",
            '>' => escaped += "&gt;",
            '"' => escaped += "&quot;",
            '\n' | '\r' | '\t' => escaped.push(character),
            // XML has no way to spell these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => escaped.push(char::REPLACEMENT_CHARACTER),
            _ => escaped.push(character),
        }
    }
    escaped
}
