//! Tells a project's own files from other people's and from generated ones.
//!
//! Only its own files count for coverage, and only their warnings can fail a build.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gantry_results::is_third_party;
use walkdir::WalkDir;

use super::Workspace;

/// Finds the files that a compiler or gcovr names.
#[derive(Debug, Clone)]
pub(crate) struct OwnFiles {
    /// The folder that the tool ran in.
    start: PathBuf,
    checkout: PathBuf,
    /// The project that is built, which may lie among third parties' or outside the checkout.
    source: PathBuf,
    /// The folders of all trees, prefixes and dependencies.
    generated: [PathBuf; 3],
    known: HashMap<String, SourceFile>,
}

#[derive(Debug, Clone)]
pub(crate) struct SourceFile {
    /// Its path from the checkout's top, or else its absolute one.
    pub(crate) name: String,
    pub(crate) is_own: bool,
}

impl OwnFiles {
    /// For a tool that works on the project in `source`, and runs in `start`.
    pub(crate) fn new(workspace: &Workspace, source: &Path, start: &Path) -> Self {
        let folder = real(&workspace.folder);
        Self {
            start: start.to_owned(),
            checkout: real(&workspace.source),
            source: real(source),
            generated: [
                folder.join("build"),
                folder.join("install"),
                real(&workspace.dependencies),
            ],
            known: HashMap::new(),
        }
    }

    /// The folders that the project's own files are in.
    pub(crate) fn tops(&self) -> [&Path; 2] {
        [&self.checkout, &self.source]
    }

    pub(crate) fn find(&mut self, name: &str) -> &SourceFile {
        if !self.known.contains_key(name) {
            self.known.insert(name.to_owned(), self.look_for(name));
        }
        &self.known[name]
    }

    fn look_for(&self, name: &str) -> SourceFile {
        // Make runs compilers in folders further down, and does not say in which.
        let tail = name.trim_start_matches("../");
        let mut candidates = vec![self.start.join(name)];
        candidates.extend(self.start.ancestors().map(|folder| folder.join(tail)));
        candidates.push(self.checkout.join(tail));
        let path = match candidates.iter().find_map(|path| path.canonicalize().ok()) {
            Some(path) => path,
            None if name.starts_with('/') => name.into(),
            // It may well be the project's. Brackets, as in `<command-line>`, name no file at all.
            None => {
                let is_others = name.starts_with('<') || is_third_party(tail.as_ref());
                let is_own = !is_others && !self.is_in_a_tree(tail);
                return SourceFile { name: tail.to_owned(), is_own };
            }
        };
        let is_generated = self.generated.iter().any(|folder| path.starts_with(folder));
        SourceFile {
            name: path.strip_prefix(&self.checkout).unwrap_or(&path).display().to_string(),
            is_own: !is_generated && self.tops().iter().any(|top| belongs_to(top, &path)),
        }
    }

    /// Whether some build folder has a file whose path ends so.
    fn is_in_a_tree(&self, tail: &str) -> bool {
        let [trees, ..] = &self.generated;
        WalkDir::new(trees).into_iter().flatten().any(|entry| entry.path().ends_with(tail))
    }
}

/// Whether `file` is below `top`, and neither in a folder for others' code nor in a submodule.
fn belongs_to(top: &Path, file: &Path) -> bool {
    let Ok(rest) = file.strip_prefix(top) else { return false };
    let mut folders = file.ancestors().skip(1).take_while(|folder| *folder != top);
    !is_third_party(rest) && !folders.any(|folder| folder.join(".git").exists())
}

fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
