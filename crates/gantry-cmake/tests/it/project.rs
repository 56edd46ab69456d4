use std::fs;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use gantry_cmake::{Exec, Workspace};
use gantry_exec::{Event, cmd};
use tempfile::TempDir;

/// A checkout whose path has a space in it, and the notes of the work done on it.
pub(crate) struct Project {
    dir: TempDir,
    notes: Arc<Mutex<String>>,
}

impl Project {
    pub(crate) fn new(language: &str, commands: &str) -> Self {
        let project =
            Self { dir: TempDir::with_prefix("a project").unwrap(), notes: Arc::default() };
        let head = format!(
            "cmake_minimum_required(VERSION 3.22)\nproject(p {language})\nenable_testing()"
        );
        project.write("CMakeLists.txt", &format!("{head}\n{commands}\n"));
        project
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.dir.path().join("source").join(file)
    }

    pub(crate) fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Writes a program. A child does it, since a file that another thread's fork still holds open
    /// cannot be run.
    pub(crate) fn write_script(&self, file: &str, text: &str) {
        let script = r#"mkdir -p "${0%/*}" && cat > "$0" && chmod +x "$0""#;
        let write = cmd!("sh", "-c", script, self.path(file));
        Exec::host().run(write.stdin(format!("#!/bin/sh\n{text}\n"))).unwrap();
    }

    pub(crate) fn workspace(&self, folder: &str) -> Workspace {
        let notes = Arc::clone(&self.notes);
        let exec = Exec::host().with_env([("CCACHE_DIR", self.dir.path().join("ccache"))]);
        let exec = exec.on_event(move |event| {
            if let Event::Note(note) | Event::Warning(note) = event {
                *notes.lock().unwrap() += &format!("{note}\n");
            }
        });
        Workspace::new(exec, self.dir.path().join("source"), self.dir.path().join(folder))
    }

    /// The notes since the last call.
    pub(crate) fn notes(&self) -> String {
        std::mem::take(&mut self.notes.lock().unwrap())
    }
}
