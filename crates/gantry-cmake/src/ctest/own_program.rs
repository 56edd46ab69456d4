//! Finds the project's own program in a test's command, behind any launchers.

use std::path::Path;

use crate::steps::{Configured, cross};
use crate::tools::resources;

/// The programs that run the command among their own arguments. MPI's may have a suffix.
const LAUNCHERS: [&str; 12] = [
    "aprun", "env", "flux", "jsrun", "mpiexec", "mpirun", "nice", "numactl", "srun", "taskset",
    "time", "timeout",
];

/// Which of `words`, a command that runs in `folder`, is the compiled program that it starts.
/// There is none if it starts a script or one of the machine's programs.
pub(super) fn position(built: &Configured, words: &[&str], folder: &Path) -> Option<usize> {
    let mut at = 0;
    loop {
        if is_built_here(built, &folder.join(words.get(at)?)) {
            return Some(at);
        }
        let arguments = at + launchers_words(&words[at..])?;
        at = arguments
            + words[arguments..].iter().position(|word| is_program(built, word, folder))?;
    }
}

/// How many words name the launcher that `command` starts with, if it starts with one.
fn launchers_words(command: &[&str]) -> Option<usize> {
    if let [_, "-E", "env" | "chdir" | "time", ..] | [_, "-c", resources::LAUNCHER, ..] = command {
        return Some(3);
    }
    let name = Path::new(command[0]).file_name()?.to_str()?;
    let name = if name.starts_with("mpi") { name.split('.').next()? } else { name };
    LAUNCHERS.contains(&name).then_some(1)
}

/// Whether `word` names a program, and is not one of a launcher's options or their values.
fn is_program(built: &Configured, word: &str, folder: &Path) -> bool {
    let is_option = word.starts_with('-') || word.parse::<f64>().is_ok();
    !is_option && built.exec.in_dir(folder).which(word).is_some()
}

/// Whether `path` is a compiled program among the stage's trees or in its checkout.
fn is_built_here(built: &Configured, path: &Path) -> bool {
    let workspace = &built.tree.workspace;
    (path.starts_with(&workspace.folder) || path.starts_with(&workspace.source))
        && cross::processor_of(path).is_some()
}
