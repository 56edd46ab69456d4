//! What must hold of each parser, whatever it is given.
//!
//! The quick tier gives each check damaged copies of its seeds, and libFuzzer searches further.

mod files;
mod machines;
mod outputs;

use std::path::PathBuf;

use tempfile::TempDir;

/// Panics if the parser misbehaves, and otherwise says whether it made sense of the input.
pub type Check = fn(&[u8]) -> bool;

/// Each check, under the name of its folder in `seeds`.
pub const ALL: &[(&str, Check)] = &[
    ("test_report", outputs::test_report),
    ("test_output", outputs::test_output),
    ("build_log", outputs::build_log),
    ("cobertura", outputs::cobertura),
    ("benchmarks", outputs::benchmarks),
    ("simulator_log", outputs::simulator_log),
    ("profile", outputs::profile),
    ("gpus", machines::gpus),
    ("schedulers", machines::schedulers),
    ("banner", machines::banner),
    ("words", files::words),
    ("site", files::site),
    ("jenkinsfile", files::jenkinsfile),
    ("presets", files::presets),
    ("cmake_lists", files::cmake_lists),
    ("suites", files::suites),
    ("statistics", files::statistics),
    ("bundle", files::bundle),
];

/// A new folder whose only file has this name, and that file's path.
fn saved_as(name: &str, input: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join(name);
    std::fs::create_dir_all(file.parent().unwrap()).unwrap();
    std::fs::write(&file, input).unwrap();
    (folder, file)
}
