//! Rewrites the words of a command that runs after a tree has left Jenkins' workspace.
//!
//! It refuses whatever it cannot be sure of, and the stage then stays shell.

use super::actions::BUILD_TOOLS;
use super::places::{Places, has_parent};
use super::{Obstacle, Outcome};
use crate::names::files_in;
use crate::paths::{self, holds, last_name};
use crate::value::{Piece, Value};

/// The programs that use only the files that they are given.
const FILE_TOOLS: [&str; 18] = [
    "cat",
    "chmod",
    "cmp",
    "cp",
    "diff",
    "du",
    "file",
    "grep",
    "head",
    "ldd",
    "ls",
    "md5sum",
    "mkdir",
    "sha256sum",
    "stat",
    "tail",
    "test",
    "touch",
];
const LAUNCHERS: [&str; 6] =
    ["compute-sanitizer", "mpiexec", "mpirun", "srun", "timeout", "valgrind"];

pub(super) const MAY_USE_TREE: Obstacle =
    Obstacle("a command may look for a build folder in its old place");

impl Places {
    /// The words of a command that runs in `dir`, with each path leading to where it is now.
    pub(super) fn relocate_words(&self, words: &[Value], dir: &str) -> Outcome<Vec<Value>> {
        let program = words[0].text().unwrap_or_default();
        let is_installed_outside = self.trees.iter().any(|tree| {
            tree.progress.is_installed && tree.prefix.as_ref().is_none_or(|it| it.starts_with('/'))
        });
        let mut names = words.iter().flat_map(Value::texts).flat_map(files_in);
        if is_installed_outside || names.any(|name| BUILD_TOOLS.contains(&name)) {
            return Err(MAY_USE_TREE);
        }
        let mut relocated = Vec::new();
        for (index, word) in words.iter().enumerate() {
            let is_on_path = index == 0 && word.text().is_some_and(|it| !it.contains('/'));
            relocated.push(if is_on_path {
                word.clone()
            } else {
                self.relocate_word(word, program, dir)?
            });
        }
        let is_moved = |word: &Value| word.pieces().contains(&Piece::Folder);
        let starts_built_program = is_moved(&relocated[0])
            || (LAUNCHERS.contains(&program) && relocated.iter().any(is_moved));
        // A script of the project's may find a tree from its own place.
        let is_script = |word: &Value| {
            word.pieces().contains(&Piece::Checkout)
                && [".sh", ".py"].iter().any(|end| word.contains(end))
        };
        let runs_script =
            relocated[0].pieces().contains(&Piece::Checkout) || relocated.iter().any(is_script);
        let is_in_tree = self.tree_at(dir).is_some() && !runs_script;
        if !is_in_tree && !starts_built_program && !FILE_TOOLS.contains(&program) {
            return Err(MAY_USE_TREE);
        }
        Ok(relocated)
    }

    fn relocate_word(&self, word: &Value, program: &str, dir: &str) -> Outcome<Value> {
        let moved = self.moved();
        let has_moved_inside = |path: &str| moved.iter().any(|it| *it != path && holds(path, it));
        let Some(text) = word.text() else {
            if word.path(dir).is_some_and(|path| has_moved_inside(&path)) {
                return Err(MAY_USE_TREE);
            }
            return self.relocate(word);
        };
        let start = match text.split_once('=') {
            Some((name, _)) => name.len() + 1,
            None if text.starts_with("-I") || text.starts_with("-L") => 2,
            None => 0,
        };
        let (flag, given) = text.split_at(start);
        let is_in_tree = self.tree_at(dir).is_some();
        let may_be_several = given.starts_with('-') || given.contains([' ', ':', ';', ',']);
        if may_be_several || given.is_empty() {
            let names_moved =
                files_in(text).any(|name| moved.iter().any(|it| last_name(it) == name));
            return if has_parent(text) || (names_moved && !is_in_tree) {
                Err(MAY_USE_TREE)
            } else {
                Ok(word.clone())
            };
        }
        let path = paths::join(dir, given).ok_or(MAY_USE_TREE)?;
        let is_installed = !self.installed_at(&path).is_empty();
        if is_in_tree && !has_parent(given) && !given.starts_with('/') && !is_installed {
            return Ok(word.clone());
        }
        // A moved folder has another name, and a word such as `build` need not be a path at all.
        let is_whole = moved.contains(&path.as_str()) && !["ls", "du", "test"].contains(&program);
        if has_moved_inside(&path) || is_whole {
            return Err(MAY_USE_TREE);
        }
        if self.in_folder(&path)?.is_none() && !is_in_tree && !has_parent(given) {
            return Ok(word.clone());
        }
        Ok(Value::join(&[flag.into(), self.locate(&path)?], ""))
    }
}
