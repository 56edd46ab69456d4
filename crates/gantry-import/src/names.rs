//! Turns a Jenkinsfile's free text into names for stages, trees and Rust items.

use std::collections::BTreeMap;

/// Names of stages are names of folders too.
const LONGEST: usize = 60;

/// A name for a stage or a tree: `C++20 Modules` is `cxx20-modules`.
pub(crate) fn slug(text: &str, if_empty: &str) -> String {
    let text = text.to_lowercase().replace("++", "xx");
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
    let mut slug = Vec::from_iter(words.filter(|word| !word.is_empty())).join("-");
    slug.truncate(LONGEST);
    let slug = slug.trim_matches(|c: char| !c.is_ascii_alphanumeric());
    if slug.is_empty() { if_empty.to_owned() } else { slug.to_owned() }
}

/// A name for a Rust function or variable. `kind` goes before one that would start with a digit.
pub(crate) fn identifier(text: &str, kind: &str) -> String {
    let slug = slug(text, kind);
    let words = slug.split(['-', '.', '_']).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_");
    if name.starts_with(char::is_alphabetic) { name } else { format!("{kind}_{name}") }
}

/// The names that are in use, each with the last number that was put after it.
#[derive(Debug, Clone, Default)]
pub(crate) struct Taken(BTreeMap<String, usize>);

impl Taken {
    pub(crate) fn of<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self(names.into_iter().map(|name| (name.to_owned(), 1)).collect())
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    /// Takes `name`, with a number after it if it is in use.
    pub(crate) fn unique(&mut self, name: &str, separator: &str) -> String {
        let mut candidate = name.to_owned();
        while self.has(&candidate) {
            let number = self.0.entry(name.to_owned()).or_default();
            *number += 1;
            candidate = format!("{name}{separator}{number}");
        }
        self.0.insert(candidate.clone(), 1);
        candidate
    }
}

/// Whether `name` can name a variable of the shell.
pub(crate) fn is_variable(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// The runs of `text` that could be names of variables.
pub(crate) fn variables_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
}

/// The runs of `text` that could be names of files or programs.
pub(crate) fn files_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && !"._-+".contains(c))
}
