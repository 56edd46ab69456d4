//! Finds the values that must appear nowhere, and hides them in text.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeSet;

use gantry_exec::support::percent_encoded;
use gantry_results::without_escapes;
use memchr::{memchr, memmem};

/// A variable whose name ends so is a secret, even if no pipeline declares it.
const SECRET_ENDINGS: [&str; 8] =
    ["TOKEN", "PASSWORD", "PASSWD", "SECRET", "API_KEY", "ACCESS_KEY", "PRIVATE_KEY", "_JWT"];
/// A shorter value under such a name is more likely a switch.
const SHORTEST_SECRET: usize = 8;
/// The remote cache's credentials are secrets however short they are.
const CACHE_SECRETS: [&str; 2] = ["GANTRY_CACHE_TOKEN", "GANTRY_CACHE_PASSWORD"];

#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets {
    /// The variables that hold them.
    pub(crate) names: Vec<String>,
    /// Their lines, the longest first, since one secret may hold another.
    values: Vec<String>,
}

impl Secrets {
    /// Takes from this process's variables the `declared` ones, and any that look like secrets.
    pub(crate) fn of(declared: &BTreeSet<&str>) -> Self {
        let mut secrets = Self::default();
        for (name, value) in std::env::vars_os() {
            let name = name.to_string_lossy();
            let value = value.to_string_lossy();
            let looks_secret = value.len() >= SHORTEST_SECRET
                && SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending));
            let is_for_cache = CACHE_SECRETS.contains(&&*name) && !value.trim().is_empty();
            if is_for_cache {
                // ccache is given it in this form, which a build that prints its variables shows.
                secrets.values.push(percent_encoded(&value));
            }
            if looks_secret || is_for_cache || declared.contains(&*name) {
                secrets.names.push(name.into_owned());
                secrets.add_lines(value.trim());
            }
        }
        secrets.values.sort_by_key(|value| Reverse(value.len()));
        secrets
    }

    fn add_lines(&mut self, value: &str) {
        for line in value.lines().map(str::trim) {
            // The lone braces of a JSON key tell nothing, and stand in all sorts of output.
            if line == value || line.contains(char::is_alphanumeric) {
                self.values.push(line.to_owned());
            }
        }
    }

    /// Returns `text` with `***` in place of each secret.
    pub(crate) fn hide(&self, text: &str) -> String {
        let hidden = self.replace(text);
        // A colour escape may split a secret, which is whole again wherever escapes are removed.
        let plain = without_escapes(&hidden);
        if self.are_in(plain.as_bytes()) { self.replace(&plain) } else { hidden }
    }

    /// The same for output, which is not copied unless it holds a secret.
    pub(super) fn hide_bytes<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.values.is_empty() {
            return Cow::Borrowed(bytes);
        }
        let text = || String::from_utf8_lossy(bytes);
        let has_escape = memchr(0x1b, bytes).is_some();
        if self.are_in(bytes) || has_escape && self.are_in(without_escapes(&text()).as_bytes()) {
            return Cow::Owned(self.hide(&text()).into_bytes());
        }
        Cow::Borrowed(bytes)
    }

    pub(crate) fn are_in(&self, bytes: &[u8]) -> bool {
        self.values.iter().any(|value| memmem::find(bytes, value.as_bytes()).is_some())
    }

    fn replace(&self, text: &str) -> String {
        let mut text = text.to_owned();
        for value in &self.values {
            let as_shell_quotes_it = value.replace('\'', r"'\''");
            text = text.replace(value, "***").replace(&as_shell_quotes_it, "***");
        }
        text
    }
}
