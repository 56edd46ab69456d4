//! Helpers that turn a project's names into names for stages and Rust items.

use std::collections::BTreeSet;

/// Splits a name into upper-case words: `JSON_BuildTests` is `JSON`, `BUILD` and `TESTS`.
pub(crate) fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    let mut follows_lowercase = false;
    for c in name.chars() {
        if follows_lowercase && c.is_ascii_uppercase() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_alphanumeric() { c.to_ascii_uppercase() } else { ' ' });
        follows_lowercase = c.is_ascii_lowercase();
    }
    spaced.split_whitespace().map(str::to_owned).collect()
}

/// Returns `name`, with a number after it if it is already taken, and adds the result to `taken`.
pub(crate) fn unique(name: &str, separator: &str, taken: &mut BTreeSet<String>) -> String {
    let mut candidate = name.to_owned();
    let mut number = 2;
    while taken.contains(&candidate) {
        candidate = format!("{name}{separator}{number}");
        number += 1;
    }
    taken.insert(candidate.clone());
    candidate
}
