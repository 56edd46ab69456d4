//! Reports a build's warnings as it prints them. A compile cache prints them again on a hit.

use std::iter;
use std::sync::{Arc, Mutex, PoisonError};

use gantry_exec::{Cmd, Exec};
use gantry_results::{Warning, WarningReader};

use crate::lines::{self, ReadLines};
use crate::tree::{OwnFiles, Report, Workspace};

/// Runs `build` for the tree of this name. It also returns the first warning in an own file.
pub(super) fn run_and_report(
    workspace: &Workspace,
    tree: &str,
    files: OwnFiles,
    exec: &Exec,
    build: Cmd,
) -> (Result<(), gantry_exec::Error>, Option<Warning>) {
    let watcher = Arc::new(Mutex::new(Watcher {
        workspace: workspace.clone(),
        tree: tree.to_owned(),
        files,
        reader: WarningReader::default(),
        first_own: None,
    }));
    // GCC would otherwise translate the very word for a warning.
    let outcome = lines::feeding(&exec.with_env([("LANGUAGE", "en")]), &watcher).run(build);
    let mut watcher = watcher.lock().unwrap_or_else(PoisonError::into_inner);
    (outcome, watcher.first_own.take())
}

struct Watcher {
    workspace: Workspace,
    tree: String,
    files: OwnFiles,
    reader: WarningReader,
    first_own: Option<Warning>,
}

impl ReadLines for Watcher {
    fn read_line(&mut self, line: &str) {
        let Some(mut warning) = self.reader.read_line(line) else { return };
        // The fault is the caller's if the project's own call led someone else's code astray.
        let mut places = iter::once(&warning.location).chain(self.reader.inlined_at());
        if let Some(own) = places.find(|place| self.files.find(&place.file).is_own) {
            warning.location = own.clone();
        }
        let file = self.files.find(&warning.location.file);
        warning.location.file.clone_from(&file.name);
        if file.is_own {
            self.workspace.report(&self.tree, Report::OwnWarning(&warning));
            self.first_own.get_or_insert(warning);
        } else {
            self.workspace.report(&self.tree, Report::OtherWarning(&warning));
        }
    }
}
