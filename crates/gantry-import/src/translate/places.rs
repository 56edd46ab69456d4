//! Where the files of a stage lie now, which under Jenkins all lay in the workspace.
//!
//! Trees, their installed files and copies of sources are in the stage's own folder, and a
//! dependency is in Gantry's cache. Every path that a typed stage uses is passed through here.

use super::actions::{Repository, Tree};
use super::{Obstacle, Outcome};
use crate::paths::{self, below, holds};
use crate::value::{Piece, Value};

#[derive(Debug, Clone, Default)]
pub(super) struct Places {
    pub(super) trees: Vec<Tree>,
    /// The clones that have not been removed.
    pub(super) clones: Vec<Repository>,
    /// The folders that are copies of a folder of the checkout.
    pub(super) copies: Vec<String>,
}

impl Places {
    /// The tree that has not been removed, and has `path` in its build folder.
    pub(super) fn tree_at(&self, path: &str) -> Option<usize> {
        self.trees.iter().rposition(|tree| !tree.progress.is_removed && holds(&tree.dir, path))
    }

    /// The trees that have been installed into a prefix that holds `path`.
    pub(super) fn installed_at(&self, path: &str) -> Vec<usize> {
        let has_it = |tree: &Tree| {
            tree.progress.is_installed && tree.prefix.as_ref().is_some_and(|it| holds(it, path))
        };
        (0..self.trees.len()).filter(|index| has_it(&self.trees[*index])).collect()
    }

    /// The folders of Jenkins' workspace that are elsewhere now.
    pub(super) fn moved(&self) -> Vec<&str> {
        let mut moved = Vec::new();
        for tree in &self.trees {
            if !tree.progress.is_removed {
                moved.push(tree.dir.as_str());
            }
            if tree.progress.is_installed {
                moved.push(tree.prefix.as_deref().unwrap_or("/usr/local"));
            }
        }
        moved.extend(self.clones.iter().map(|clone| clone.dir.as_str()));
        moved.extend(self.copies.iter().map(String::as_str));
        moved
    }

    /// Where `path` is now in the stage's folder, or `None` if it has not moved.
    pub(super) fn in_folder(&self, path: &str) -> Outcome<Option<String>> {
        let in_dependency = Obstacle("it uses a dependency's own files");
        let (tree, folder, old) = match (self.installed_at(path).last(), self.tree_at(path)) {
            (Some(&index), _) => {
                let tree = &self.trees[index];
                (tree, "install", tree.prefix.as_deref().unwrap_or_default())
            }
            (None, Some(index)) => (&self.trees[index], "build", self.trees[index].dir.as_str()),
            _ if self.clones.iter().any(|clone| holds(&clone.dir, path)) => {
                return Err(in_dependency);
            }
            _ if self.copies.iter().any(|copy| holds(copy, path)) => {
                return Ok(Some(copy_of(path)));
            }
            _ => return Ok(None),
        };
        if tree.repository.is_some() {
            return Err(in_dependency);
        }
        let rest = below(old, path).unwrap_or_default();
        Ok(paths::join(&format!("{folder}/{}", tree.name), rest))
    }

    /// The full path at which `path` is now.
    pub(super) fn locate(&self, path: &str) -> Outcome<Value> {
        Ok(match self.in_folder(path)? {
            Some(moved) => Value::of_path(Piece::Folder, &moved),
            None => Value::of_path(Piece::Checkout, path),
        })
    }

    /// `value`, with each path in it that starts at the workspace leading to where it is now.
    pub(super) fn relocate(&self, value: &Value) -> Outcome<Value> {
        let mut result = Value::default();
        let mut pieces = value.pieces().iter().peekable();
        while let Some(piece) = pieces.next() {
            let text = match (piece, pieces.peek()) {
                (Piece::Checkout, Some(Piece::Text(text))) if text.starts_with('/') => text,
                (Piece::Text(text), _) if has_parent(text) => {
                    return Err(Obstacle("it has a path that leads out of a build folder"));
                }
                _ => {
                    result.push(piece.clone());
                    continue;
                }
            };
            pieces.next();
            let end = text.find(|c: char| c.is_whitespace() || ";:,\"'".contains(c));
            let (path, rest) = text.split_at(end.unwrap_or(text.len()));
            let place = paths::join("", path.trim_start_matches('/'));
            let place = place.ok_or(Obstacle("it has a path that leads out of the workspace"))?;
            let slash = if path.ends_with('/') { "/" } else { "" };
            let rest = self.relocate(&format!("{slash}{rest}").as_str().into())?;
            result = Value::join(&[result, self.locate(&place)?, rest], "");
        }
        Ok(result)
    }

    /// Notes that something has run that may have changed any tree's sources.
    pub(super) fn outdate_trees(&mut self) {
        for tree in &mut self.trees {
            tree.progress.is_up_to_date = false;
        }
    }

    /// Forgets all that lay in `folder`.
    pub(super) fn remove(&mut self, folder: &str) {
        for tree in &mut self.trees {
            tree.progress.is_removed |= holds(folder, &tree.dir);
            if tree.prefix.as_ref().is_some_and(|prefix| holds(folder, prefix)) {
                tree.progress.is_installed = false;
            }
        }
        self.clones.retain(|clone| !holds(folder, &clone.dir));
        self.copies.retain(|copy| !holds(folder, copy));
    }

    /// Marks the trees that a block has made or advanced since `before`, when that block ends.
    pub(super) fn end_block(&mut self, before: &Self) {
        for (index, tree) in self.trees.iter_mut().enumerate() {
            let step = |tree: &Tree| (tree.progress.is_built, tree.progress.is_installed);
            if before.trees.get(index).map(step) != Some(step(tree)) {
                tree.progress.is_out_of_scope = true;
            }
            // The block may not have run.
            tree.progress.is_up_to_date &=
                before.trees.get(index).is_some_and(|it| it.progress.is_up_to_date);
        }
    }
}

/// Where in the stage's folder a copy lies that was at `path`.
pub(super) fn copy_of(path: &str) -> String {
    format!("copies/{}", path.trim_start_matches('/'))
}

/// Whether `text` has `..` as a name in a path.
pub(super) fn has_parent(text: &str) -> bool {
    text.contains("../")
        || text.contains("/..")
        || crate::names::files_in(text).any(|it| it == "..")
}
