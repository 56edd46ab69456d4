//! The environment in which every git command of this crate runs.

use gantry_exec::support::GIT_HOOK_VARIABLES;
use gantry_exec::{Exec, Var};

/// Returns an `Exec` in which git never prompts, and uses the repository in its working folder even
/// if this process was started by another repository's hook.
pub(crate) fn unattended(exec: &Exec) -> Exec {
    exec.with_vars(GIT_HOOK_VARIABLES.map(|name| (name, Var::Unset)))
        .with_env([("GIT_TERMINAL_PROMPT", "0"), ("GCM_INTERACTIVE", "never")])
}
