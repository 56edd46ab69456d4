//! Reads a `.dockerignore`, to tell which files of a build context cannot affect the image.
//!
//! When in doubt it ignores nothing, because that can only cause a needless build.

use std::fs;
use std::path::{Path, PathBuf};

use regex_lite::Regex;

/// The longest path that Linux takes. Matching costs time and memory for each byte of a rule.
const LONGEST_RULE: usize = 4096;

/// The rules of a `.dockerignore`. The last one that matches a path decides.
#[derive(Default)]
pub(crate) struct IgnoreRules {
    rules: Vec<Rule>,
}

struct Rule {
    pattern: Regex,
    /// Whether the line starts with `!`, which brings back what an earlier rule ignored.
    is_exception: bool,
}

impl IgnoreRules {
    pub(crate) fn read(context: &Path, dockerfile: &Path) -> Self {
        let Ok(text) = fs::read_to_string(context.join(".dockerignore")) else {
            return Self::default();
        };
        // Some builders read one of these instead, so it is not known which rules apply.
        let beside = |suffix| PathBuf::from(format!("{}.{suffix}", dockerfile.display()));
        let alternatives =
            [context.join(".containerignore"), beside("dockerignore"), beside("containerignore")];
        if alternatives.iter().any(|file| file.exists()) {
            return Self::default();
        }
        Self::parse(&text).unwrap_or_default()
    }

    /// Returns `None` if any rule is not understood.
    fn parse(text: &str) -> Option<Self> {
        let mut rules = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines() {
            if line.starts_with('#') || line.trim().is_empty() {
                continue;
            }
            let line = line.trim();
            rules.push(match line.strip_prefix('!') {
                Some(pattern) => Rule { pattern: to_regex(pattern.trim())?, is_exception: true },
                None => Rule { pattern: to_regex(line)?, is_exception: false },
            });
        }
        Some(Self { rules })
    }

    pub(crate) fn ignores(&self, name: &Path) -> bool {
        let last_match =
            self.rules.iter().rfind(|rule| rule.pattern.is_match(&name.to_string_lossy()));
        last_match.is_some_and(|rule| !rule.is_exception)
    }

    pub(crate) fn has_exceptions(&self) -> bool {
        self.rules.iter().any(|rule| rule.is_exception)
    }
}

/// Matches what `pattern` names, and everything under it.
fn to_regex(pattern: &str) -> Option<Regex> {
    let parts: Vec<_> = pattern.split('/').filter(|part| !["", "."].contains(part)).collect();
    if parts.contains(&"..") || pattern.contains('\\') || pattern.len() > LONGEST_RULE {
        return None;
    }
    let wildcards = [
        (r"\*\*/", "(?:.*/)?"),
        (r"\*\*", ".*"),
        (r"\*", "[^/]*"),
        (r"\?", "[^/]"),
        (r"\[\^", "[^"),
        (r"\[", "["),
        (r"\]", "]"),
        (r"\-", "-"),
    ];
    let mut body = regex_lite::escape(&parts.join("/"));
    for (escaped, replacement) in wildcards {
        body = body.replace(escaped, replacement);
    }
    Regex::new(&format!("^{body}(?:/|$)")).ok()
}
