//! Finds GoogleTest's bracketed markers in a line. What they add up to is left to `gtest`.

/// What stands between the brackets.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Marker {
    Run,
    Ok,
    Failed,
    Skipped,
    Passed,
    Banner,
    Section,
}

const WIDTH: usize = "[ RUN      ]".len();

/// The first marker in `text`, the words that belong to it, and the rest of the line.
///
/// A marker may follow text that had no newline. The rest is empty, unless another rank's marker
/// has torn the line.
pub(super) fn split(text: &str) -> Option<(Marker, &str, &str)> {
    let (start, marker) = find(text)?;
    let tail = &text[start + WIDTH..];
    let end = find(tail).map_or(tail.len(), |(next, _)| next);
    Some((marker, tail[..end].trim(), &tail[end..]))
}

fn find(text: &str) -> Option<(usize, Marker)> {
    let bytes = text.as_bytes();
    for start in memchr::memchr_iter(b'[', bytes) {
        let marker = match bytes.get(start..start + WIDTH)? {
            b"[ RUN      ]" => Marker::Run,
            b"[       OK ]" => Marker::Ok,
            b"[  FAILED  ]" => Marker::Failed,
            b"[  SKIPPED ]" => Marker::Skipped,
            b"[  PASSED  ]" => Marker::Passed,
            b"[==========]" => Marker::Banner,
            b"[----------]" => Marker::Section,
            _ => continue,
        };
        return Some((start, marker));
    }
    None
}

/// The name in `A.b (3 ms)`, `A/B.c/0, where GetParam() = 2` or `A: SetUpTestSuite or ...`.
pub(super) fn case_name(words: &str) -> &str {
    let end = memchr::memchr2(b' ', b',', words.as_bytes()).unwrap_or(words.len());
    words[..end].trim_end_matches(':')
}
