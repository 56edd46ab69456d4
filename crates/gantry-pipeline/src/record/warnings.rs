//! The warnings of a stage's builds. Each counts once, however many units and trees show it.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use gantry_results::Warning;
use serde::{Deserialize, Serialize};

/// How many warnings are listed, of the project's own files and of others.
const LISTED_OWN: usize = 1000;
const LISTED_OTHERS: usize = 100;

/// What compilers and clang-tidy warned of.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct BuildWarnings {
    /// How many are in the project's own files.
    pub own_count: u64,
    /// The first 1,000 of those.
    pub own: Vec<Warning>,
    /// How many are in other people's files, or in generated ones.
    pub others_count: u64,
    /// The first 100 of those.
    pub others: Vec<Warning>,
}

impl BuildWarnings {
    /// Whether there is none.
    pub fn is_empty(&self) -> bool {
        self.own_count + self.others_count == 0
    }

    pub(crate) fn add(&mut self, warning: Warning, is_own: bool) {
        let (count, list, room) = if is_own {
            (&mut self.own_count, &mut self.own, LISTED_OWN)
        } else {
            (&mut self.others_count, &mut self.others, LISTED_OTHERS)
        };
        *count += 1;
        if list.len() < room {
            list.push(warning);
        }
    }

    /// Orders them by their places, since a parallel build prints them in any order.
    pub(crate) fn sort(&mut self) {
        for list in [&mut self.own, &mut self.others] {
            list.sort_by_cached_key(|it| (it.location.file.clone(), it.location.line));
        }
    }
}

/// The warnings that have been counted, as eight bytes each.
#[derive(Default)]
pub(crate) struct SeenWarnings(HashSet<u64>);

impl SeenWarnings {
    /// Whether `warning` comes for the first time. Clang and clang-tidy differ only in the check.
    pub(crate) fn is_new(&mut self, warning: &Warning) -> bool {
        let place = &warning.location;
        let mut hasher = DefaultHasher::new();
        (&place.file, place.line, place.column, &warning.message).hash(&mut hasher);
        self.0.insert(hasher.finish())
    }
}
