//! Cuts output into the passages that could report a fault, and leaves judging them to `signs`.
//!
//! A passage is one line, or one message that its tool wrapped. The lines around some text show
//! that it reports nothing: a compared value, quoted source, a CMake warning, or the output of a
//! GoogleTest case that did not fail. Such text is left out.

use std::borrow::Cow;

/// One line or one message, which starts at the line whose index is `line`.
pub(super) struct Passage<'a> {
    pub(super) line: usize,
    pub(super) text: Cow<'a, str>,
    /// Whether the line above announced this as the message of an unexpected exception.
    pub(super) is_exception: bool,
}

/// Splits `lines` into passages, and leaves out those that cannot report a fault.
pub(super) fn passages<'a>(lines: &[&'a str]) -> Vec<Passage<'a>> {
    let mut passages = Vec::new();
    let mut cases = Cases::default();
    let mut next = 0;
    while next < lines.len() {
        let index = next;
        let line = lines[index];
        let below = &lines[index + 1..];
        next += 1;

        if cases.follow(line, &mut passages) || is_status_or_source(line, below) {
            continue;
        }
        if heads_harmless_text(line) {
            next += indented(below).len();
            continue;
        }
        if line == "With diff:" {
            next += below.iter().take_while(|line| line.starts_with(['@', '+', '-', ' '])).count();
            continue;
        }
        // Open MPI gives the number of ranks at the end of the line, and wraps what follows.
        if line.starts_with("There are not enough slots") && !below.is_empty() {
            let text = format!("{line} {}", below[0]);
            passages.push(Passage { line: index, text: text.into(), is_exception: false });
            continue;
        }
        passages.push(Passage { line: index, text: line.into(), is_exception: false });

        if heads_wrapped_text(line) {
            let body = indented(below);
            let is_exception = line.contains("unexpected exception");
            for paragraph in body.chunk_by(|above, line| is_wrapped(above) && is_wrapped(line)) {
                let words: Vec<_> = paragraph.iter().map(|line| line.trim_start()).collect();
                passages.push(Passage { line: next, text: words.join(" ").into(), is_exception });
                next += paragraph.len();
            }
        }
    }
    passages
}

/// The first of `lines` that are indented or empty, which belong to the heading above them.
pub(super) fn indented<'a, 'b>(lines: &'a [&'b str]) -> &'a [&'b str] {
    let count = lines.iter().take_while(|line| line.is_empty() || line.starts_with(' ')).count();
    &lines[..count]
}

/// Whether this is one of CMake's status lines, or source that a compiler underlines.
fn is_status_or_source(line: &str, below: &[&str]) -> bool {
    let is_caret = |line: &&str| line.contains('^') && line.chars().all(|c| " \t^~-".contains(c));
    line.starts_with("-- ") || below.first().is_some_and(is_caret)
}

/// Whether the text indented under this line is a warning, or an assertion's source or values.
fn heads_harmless_text(line: &str) -> bool {
    line.starts_with("CMake Warning")
        || line == "Expected equality of these values:"
        || line == "with expansion:"
        || line.ends_with(": FAILED:")
}

/// Whether CMake or Catch2 wraps a message under this line.
fn heads_wrapped_text(line: &str) -> bool {
    line.starts_with("CMake Error")
        || line.ends_with("with message:")
        || line.ends_with("with messages:")
}

/// Both tools indent wrapped text by two spaces. They leave deeper lines as they were written.
fn is_wrapped(line: &str) -> bool {
    line.starts_with("  ") && !line.starts_with("   ")
}

/// Follows GoogleTest's cases, to drop what was printed by those that passed or were skipped.
#[derive(Default)]
struct Cases {
    running: usize,
    /// How many passages came before the running case. It is unknown while MPI ranks run cases at
    /// the same time, since their lines are mixed.
    passages_before: Option<usize>,
}

impl Cases {
    /// Takes note of a line that starts or ends a case, and says whether `line` is one.
    fn follow(&mut self, line: &str, passages: &mut Vec<Passage<'_>>) -> bool {
        if line.starts_with("[ RUN      ]") {
            self.running += 1;
            self.passages_before = if self.running == 1 { Some(passages.len()) } else { None };
            return true;
        }
        let did_no_harm = line.starts_with("[       OK ]") || line.starts_with("[  SKIPPED ]");
        let ends_case = did_no_harm || line.starts_with("[  FAILED  ]");
        if !ends_case {
            return false;
        }
        self.running = self.running.saturating_sub(1);
        if let Some(count) = self.passages_before.take()
            && did_no_harm
        {
            passages.truncate(count);
        }
        true
    }
}
