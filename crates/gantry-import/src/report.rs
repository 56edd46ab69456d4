//! What the user is told: how each stage came out, what is left to do, and what was changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::Serialize;

/// The account of an import. It displays as text for a terminal, and serialises for `--json`.
#[derive(Debug, Serialize)]
pub struct Report {
    pub(crate) pipeline: String,
    pub(crate) stages: Vec<Row>,
    pub(crate) hooks: Vec<Row>,
    pub(crate) to_do: Vec<Remark>,
    pub(crate) notes: Vec<Remark>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Row {
    pub(crate) name: String,
    /// The names of the Jenkinsfile's stages that it stands for.
    pub(crate) jenkins: Vec<String>,
    pub(crate) status: Status,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) enum Status {
    #[serde(rename = "typed")]
    Typed,
    #[serde(rename = "partly shell")]
    PartlyShell,
    #[serde(rename = "to do")]
    ToDo,
}

#[derive(Debug, Serialize)]
pub(crate) struct Remark {
    lines: BTreeSet<usize>,
    text: String,
}

/// Remarks as they are gathered. Each is said once, with all the lines that it is about.
#[derive(Debug, Clone, Default)]
pub(crate) struct Remarks(BTreeMap<String, BTreeSet<usize>>);

impl Remarks {
    pub(crate) fn add(&mut self, line: usize, text: impl Into<String>) {
        self.0.entry(text.into()).or_default().insert(line);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (text, lines) in other.0 {
            self.0.entry(text).or_default().extend(lines);
        }
    }

    pub(crate) fn in_order(self) -> Vec<Remark> {
        let mut all: Vec<_> =
            self.0.into_iter().map(|(text, lines)| Remark { lines, text }).collect();
        all.sort_by_key(|remark| remark.lines.first().copied());
        all
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (heading, remarks) in [
            ("Dropped or changed:", &self.notes),
            ("To do, each as a step that fails:", &self.to_do),
        ] {
            if remarks.is_empty() {
                continue;
            }
            writeln!(f, "{heading}")?;
            for remark in remarks {
                writeln!(f, "  {remark}")?;
            }
            writeln!(f)?;
        }
        let rows = Vec::from_iter(self.stages.iter().chain(&self.hooks));
        let width = rows.iter().map(|row| row.name.len()).fold("Stage".len(), usize::max);
        write!(f, "{:width$}  {:12}  In the Jenkinsfile", "Stage", "Result")?;
        for row in rows {
            let status = match row.status {
                Status::Typed => "typed",
                Status::PartlyShell => "partly shell",
                Status::ToDo => "to do",
            };
            write!(
                f,
                "\n{:width$}  {status:12}  {}",
                row.name,
                printable(&row.jenkins.join(", "))
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.lines.iter().map(usize::to_string).collect();
        match &lines[..] {
            [only] => write!(f, "line {only}")?,
            [first, _, _, _, ..] => write!(f, "line {first} and {} more", lines.len() - 1)?,
            _ => write!(f, "lines {}", lines.join(", "))?,
        }
        write!(f, ": {}", printable(&self.text))
    }
}

/// Whether a character shows as itself, and cannot end a line or turn its direction.
pub(crate) fn is_printable(character: char) -> bool {
    "'\"\\".contains(character) || character.escape_debug().len() == 1
}

/// One line of `text`, with escapes for the characters that do not show as themselves.
pub(crate) fn printable(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        if is_printable(character) {
            line.push(character);
        } else {
            line.extend(character.escape_debug());
        }
    }
    line
}
