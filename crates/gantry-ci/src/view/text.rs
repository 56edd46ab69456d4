//! Prepares text for display: sanitizing, truncating, wrapping and formatting times.
//!
//! Output from tests and tools is untrusted, so it goes through [`sanitize`] before it is shown.

use std::time::Duration;

/// A CI host reads what follows one of these as a command, wherever it is in a line.
const HOST_COMMANDS: [&str; 3] = ["##[", "##vso[", "##teamcity["];

/// Turns `text` into one line with no escape sequences, control characters or CI host commands.
pub(crate) fn sanitize(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match c {
            '\x1b' => match chars.next() {
                // Skip to the end of a control sequence, such as a colour.
                Some('[') => _ = chars.find(|c| ('@'..='~').contains(c)),
                // Skip to the end of an operating system command, such as a window title.
                Some(']') => _ = chars.find(|c| matches!(c, '\x07' | '\\')),
                _ => {}
            },
            '\n' | '\r' => line.push(' '),
            _ if c.is_control() && c != '\t' => line.push(char::REPLACEMENT_CHARACTER),
            _ => line.push(c),
        }
    }
    // GitHub reads a line that starts with `::` as a command.
    if line.trim_start().starts_with("::") {
        line = line.replacen("::", ": :", 1);
    }
    for command in HOST_COMMANDS {
        line = line.replace(command, &command.replacen('#', "# ", 1));
    }
    line
}

/// Cuts `text` to at most `width` characters, and marks a cut with `…`.
pub(crate) fn truncate(text: &str, width: usize) -> String {
    if text.chars().count() <= width {
        return text.to_owned();
    }
    text.chars().take(width.saturating_sub(1)).chain(['…']).collect()
}

/// Breaks `text` at spaces into lines of at most `width` characters. A longer word stays whole.
pub(crate) fn wrap(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::<String>::new();
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.chars().count() + word.chars().count() < width => {
                line.extend([" ", word]);
            }
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}

/// Formats a duration as `4.2s`, `3m05s` or `2h10m`.
pub(crate) fn format_seconds(seconds: f64) -> String {
    match Duration::try_from_secs_f64(seconds).unwrap_or_default().as_secs() {
        ..60 => format!("{seconds:.1}s"),
        whole @ ..3600 => format!("{}m{:02}s", whole / 60, whole % 60),
        whole => format!("{}h{:02}m", whole / 3600, whole / 60 % 60),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_keep_a_long_word_whole() {
        assert_eq!(wrap("no match for a/long/path é", 8), ["no match", "for", "a/long/path", "é"]);
    }

    #[test]
    fn text_cannot_command_a_terminal_or_a_ci_host() {
        let cases = [
            ("\x1b[1;31mred\x1b[0m <b>語</b>", "red <b>語</b>"),
            ("\x1b]0;title\x07after", "after"),
            ("x\r::error::forged", "x ::error::forged"),
            ("  ::add-mask::x", "  : :add-mask::x"),
            ("a ##[error]b ##vso[task.complete]", "a # #[error]b # #vso[task.complete]"),
            ("#\x1b[m#[group]\0", "# #[group]\u{fffd}"),
        ];
        for (text, shown) in cases {
            assert_eq!(sanitize(text), shown);
        }
    }
}
