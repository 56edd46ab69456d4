//! Edits the text of a script without changing what it means.

/// What the shell is in the middle of, at some point of a script.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Within {
    /// No word has started.
    #[default]
    Blanks,
    Word,
    SingleQuotes,
    DoubleQuotes,
    Comment,
}

/// Follows a script's quotes, character by character.
#[derive(Debug, Default)]
struct Quoting {
    within: Within,
    is_escaped: bool,
}

impl Quoting {
    fn take(&mut self, character: char) {
        if std::mem::take(&mut self.is_escaped) {
            return;
        }
        self.within = match (self.within, character) {
            (Within::Comment, '\n') => Within::Blanks,
            (Within::SingleQuotes, '\'') | (Within::DoubleQuotes, '"') => Within::Word,
            (same @ (Within::Comment | Within::SingleQuotes), _) => same,
            (same, '\\') => {
                self.is_escaped = true;
                same
            }
            (Within::DoubleQuotes, _) => Within::DoubleQuotes,
            (_, '\'') => Within::SingleQuotes,
            (_, '"') => Within::DoubleQuotes,
            (Within::Blanks, '#') => Within::Comment,
            (_, ' ' | '\t' | '\n' | ';') => Within::Blanks,
            _ => Within::Word,
        };
    }
}

/// A script that is put together from text, and from values that Groovy would have written into it.
#[derive(Debug, Default)]
pub(crate) struct Builder {
    pub(crate) script: String,
    quoting: Quoting,
    /// Whether the quotes can no longer be followed.
    is_lost: bool,
}

impl Builder {
    pub(crate) fn text(&mut self, text: &str) {
        for character in text.chars() {
            // A here-document has its own rules, and a substitution starts its quotes afresh.
            let is_in_double_quotes = self.quoting.within == Within::DoubleQuotes;
            self.is_lost |= character == '<' && self.script.ends_with('<');
            self.is_lost |= character == '\''
                && is_in_double_quotes
                && self.script.rsplit('\n').next().is_some_and(|line| line.contains("$("));
            self.quoting.take(character);
            self.script.push(character);
        }
    }

    /// The characters that mean something if they are written here, and nothing if a variable holds them.
    pub(crate) fn syntax(&self) -> &'static str {
        let line = self.script.rsplit('\n').next().unwrap_or_default();
        let mut within = self.quoting.within;
        // A substitution starts its quotes afresh.
        if within == Within::DoubleQuotes && (line.contains("$(") || line.contains('`')) {
            within = Within::Blanks;
        }
        match within {
            Within::Blanks => "\"'`$\\|&;<>(){}#~\n",
            // A blank would end an assignment, or start another argument.
            Within::Word => "\"'`$\\|&;<>(){}\n\t ",
            Within::SingleQuotes => "'",
            Within::DoubleQuotes => "\"`$\\",
            Within::Comment => "\n",
        }
    }

    /// Has the shell put in the variable `name` here. Returns `None` if that cannot be made sure.
    pub(crate) fn variable(&mut self, name: &str) -> Option<()> {
        if self.is_lost || self.quoting.is_escaped || self.script.ends_with('$') {
            return None;
        }
        if self.quoting.within == Within::SingleQuotes {
            self.text(&format!("'\"${{{name}}}\"'"));
        } else {
            self.text(&format!("${{{name}}}"));
        }
        Some(())
    }
}

/// Removes the Jenkinsfile's indentation, and breaks the lines that Groovy has joined.
///
/// The script is left as it is unless the shell reads the same tokens from both.
pub(crate) fn tidy(script: &str) -> String {
    let tidied = reflow(script);
    let texts = |script: &str| {
        let tokens = super::tokens(&format!("\n{script}\n"))?;
        let mut texts: Vec<_> = tokens.iter().map(|token| token.to_str().to_owned()).collect();
        texts.dedup_by(|next, last| next == "\n" && last == "\n");
        Some(texts)
    };
    match texts(script) {
        Some(before) if Some(&before) == texts(&tidied).as_ref() => tidied,
        _ => script.to_owned(),
    }
}

fn reflow(script: &str) -> String {
    let mut lines: Vec<(usize, String)> = vec![(0, String::new())];
    let mut quoting = Quoting::default();
    let mut blanks = 0;
    for character in script.chars() {
        let is_outside = matches!(quoting.within, Within::Blanks | Within::Word);
        let is_free = is_outside && !quoting.is_escaped;
        let ends_line = character == '\n' && (is_outside || quoting.within == Within::Comment);
        quoting.take(character);
        if is_free && (character == ' ' || character == '\t') {
            blanks += if character == ' ' { 1 } else { 4 };
            continue;
        }
        let blanks = std::mem::take(&mut blanks);
        if ends_line {
            lines.push((0, String::new()));
            continue;
        }
        let Some((indent, line)) = lines.last_mut() else { continue };
        match blanks {
            _ if line.is_empty() => *indent = blanks,
            0 => {}
            _ if blanks < 4 || character == '#' => line.push(' '),
            _ => line.push_str(" \\\n    "),
        }
        line.push(character);
    }
    // The first line follows the opening quote, so its indentation says nothing.
    let indents = lines[1..].iter().filter(|(_, line)| !line.is_empty()).map(|(indent, _)| *indent);
    let least = indents.min().unwrap_or(0);
    let mut text = String::new();
    for (indent, line) in &lines {
        text += &format!("{}{line}\n", " ".repeat(indent.saturating_sub(least)));
    }
    text.trim().to_owned()
}
