//! Writes lines, tables and JSON to standard output or standard error, in colour where it can.
//!
//! The callers decide what to say.

use std::env;
use std::io::{self, IsTerminal, Write};

use gantry_pipeline::record::Verdict;
use rustix::termios::tcgetwinsize;
use serde::Serialize;

use super::text::sanitize;

/// Standard output or standard error. Failures to write are ignored: a reader that has gone away
/// must not change a verdict.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Screen {
    is_stderr: bool,
    is_terminal: bool,
}

/// The style of a piece of text. Each value is its ANSI code.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tone {
    Plain = 0,
    Strong = 1,
    Faint = 2,
    Bad = 31,
    Good = 32,
    Doubtful = 33,
    Command = 36,
}

impl From<Verdict> for Tone {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Passed => Self::Good,
            Verdict::NotRun => Self::Faint,
            _ if verdict.is_failure() => Self::Bad,
            _ => Self::Doubtful,
        }
    }
}

impl Screen {
    pub(crate) fn stdout() -> Self {
        Self { is_stderr: false, is_terminal: io::stdout().is_terminal() }
    }

    pub(crate) fn stderr() -> Self {
        Self { is_stderr: true, is_terminal: io::stderr().is_terminal() }
    }

    /// The stream for messages to people. With `--json`, standard output holds only the JSON.
    pub(crate) fn for_people(json: bool) -> Self {
        if json { Self::stderr() } else { Self::stdout() }
    }

    fn supports_escapes(self) -> bool {
        self.is_terminal && env::var("TERM").is_ok_and(|term| term != "dumb")
    }

    /// Whether lines can be redrawn in place. A CI log cannot be, even if it has a terminal.
    pub(crate) fn can_redraw(self) -> bool {
        self.supports_escapes() && env::var_os("CI").is_none()
    }

    /// The number of columns and rows, if this is a terminal.
    pub(crate) fn size(self) -> Option<(usize, usize)> {
        let size =
            if self.is_stderr { tcgetwinsize(io::stderr()) } else { tcgetwinsize(io::stdout()) };
        match size {
            Ok(size) if size.ws_col > 0 => Some((size.ws_col.into(), size.ws_row.into())),
            _ => None,
        }
    }

    /// Returns `text` as one sanitized line, in colour if the screen supports it.
    pub(crate) fn paint(self, tone: Tone, text: &str) -> String {
        let text = sanitize(text);
        let wants_colour = env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        if tone != Tone::Plain && wants_colour && self.supports_escapes() {
            format!("\x1b[{}m{text}\x1b[0m", tone as u8)
        } else {
            text
        }
    }

    /// Writes `bytes` as they are, and flushes them.
    pub(crate) fn write(self, bytes: &[u8]) {
        let send = |out: &mut dyn Write| out.write_all(bytes).and_then(|()| out.flush());
        let _ = if self.is_stderr {
            send(&mut io::stderr().lock())
        } else {
            send(&mut io::stdout().lock())
        };
    }

    /// Writes `line` as it is. The caller must have sanitized any untrusted part of it.
    pub(crate) fn line(self, line: &str) {
        self.write(format!("{line}\n").as_bytes());
    }

    /// Sanitizes `text`, and writes it as one line in `tone`.
    pub(crate) fn print(self, tone: Tone, text: &str) {
        self.line(&self.paint(tone, text));
    }

    /// Writes `value` as indented JSON. Fails only if it cannot be serialized.
    pub(crate) fn json(self, value: &impl Serialize) -> anyhow::Result<()> {
        self.line(&serde_json::to_string_pretty(value)?);
        Ok(())
    }

    /// Writes `error:` and a message, which may have several lines.
    pub(crate) fn error(self, message: &str) {
        let lines: Vec<_> = message.lines().map(sanitize).collect();
        self.line(&format!("{} {}", self.paint(Tone::Bad, "error:"), lines.join("\n")));
    }

    /// Writes `rows` in aligned columns. A row's last cell is not padded, so it may be long.
    pub(crate) fn table(self, rows: &[Vec<(Tone, String)>]) {
        let widths = column_widths(rows);
        for row in rows {
            let last_filled = row.iter().rposition(|(_, text)| !text.is_empty());
            let filled = last_filled.map_or(0, |last| last + 1);
            let mut cells = Vec::new();
            for ((tone, text), width) in row[..filled].iter().zip(&widths) {
                let padding = " ".repeat(width - text.chars().count());
                cells.push(self.paint(*tone, text) + &padding);
            }
            self.line(cells.join("  ").trim_end());
        }
    }
}

fn column_widths(rows: &[Vec<(Tone, String)>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (column, (_, text)) in row.iter().enumerate() {
            widths[column] = widths[column].max(text.chars().count());
        }
    }
    widths
}
