//! Helpers for tables, whose rows and columns keep the order in which they were first seen.

use std::collections::HashMap;
use std::hash::Hash;

/// A set that keeps its items in the order of insertion, and gives each an index.
pub(crate) struct OrderedSet<T> {
    pub(crate) items: Vec<T>,
    indices: HashMap<T, usize>,
}

impl<T: Clone + Eq + Hash> OrderedSet<T> {
    pub(crate) fn new() -> Self {
        Self { items: Vec::new(), indices: HashMap::new() }
    }

    pub(crate) fn of(items: impl IntoIterator<Item = T>) -> Self {
        let mut set = Self::new();
        for item in items {
            set.insert(item);
        }
        set
    }

    /// Adds the item unless it is already there, and returns its index.
    pub(crate) fn insert(&mut self, item: T) -> usize {
        *self.indices.entry(item).or_insert_with_key(|item| {
            self.items.push(item.clone());
            self.items.len() - 1
        })
    }
}

/// A name that may repeat, made unique by counting.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Occurrence<'a> {
    pub(crate) name: &'a str,
    /// How many times the same name came before.
    pub(crate) number: usize,
}

/// Numbers the repeats of each name, so that `a b a` becomes `a0 b0 a1`.
pub(crate) fn occurrences<'a>(names: impl Iterator<Item = &'a str>) -> Vec<Occurrence<'a>> {
    let mut counts = HashMap::new();
    let mut occurrences = Vec::new();
    for name in names {
        let count = counts.entry(name).or_insert(0);
        occurrences.push(Occurrence { name, number: *count });
        *count += 1;
    }
    occurrences
}
