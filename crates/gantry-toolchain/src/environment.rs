//! Runs a piece of bash, and reports how it changed the environment.
//!
//! The changes are returned for the caller to apply. This process's own variables never change.

use std::collections::{BTreeMap, HashMap};
use std::ffi::OsStr;
use std::path::Path;

use gantry_exec::{Cmd, Exec, Var, cmd};

use crate::error::Error;

/// Variables that were set or removed, in order of name.
pub(crate) type Changes = Vec<(String, Var)>;

/// Sources `$_gantry_script` with the shell's arguments. In a function, a script's `declare -x`
/// would be local.
pub(crate) const SOURCE_ONE: &str = r#"
trap 'echo "$_gantry_script ended the shell: a sourced script must return, not exit" >&2; exit 1' EXIT
[[ $_gantry_script == /* ]] || _gantry_script=$_gantry_folder/$_gantry_script
[[ -f $_gantry_script ]] ||
  _gantry_fail "there is no file $_gantry_script: correct its path, or install what has it"
if [[ $(<"$_gantry_script") =~ ^$'\xef\xbb\xbf'|$'\r'($'\n'|$) ]]; then
  _gantry_fail "$_gantry_script has Windows line ends or a byte-order mark: run dos2unix on it"
fi
source "$_gantry_script"
_gantry_status=$?
[[ $_gantry_status == 0 ]] ||
  _gantry_fail "$_gantry_script returned $_gantry_status: source it in bash to see why"
trap - EXIT
"#;

/// Sources `scripts` in one bash, in order and with no arguments, and returns what they changed.
///
/// Relative paths start from the folder of `exec`. A dry run records the step and returns no
/// changes.
///
/// # Errors
///
/// Returns [`Error::Environment`] if a script is missing, has Windows line ends, returns a failure
/// or calls `exit`. Returns [`Error::Exec`] if bash cannot run or is interrupted.
pub fn source_scripts(
    exec: &Exec,
    scripts: &[impl AsRef<Path>],
) -> Result<Vec<(String, Var)>, Error> {
    let scripts: Vec<_> = scripts.iter().map(|script| script.as_ref().as_os_str()).collect();
    let body = format!(
        r#"_gantry_scripts=("$@") _gantry_folder=$PWD
        for _gantry_script in "${{_gantry_scripts[@]}}"; do set --; {SOURCE_ONE} done"#
    );
    step(exec, "source", &body, &scripts)
}

/// Runs `body` on `args` as a step, so that what it prints is logged.
pub(crate) fn step(exec: &Exec, verb: &str, body: &str, args: &[&OsStr]) -> Result<Changes, Error> {
    titled_step(exec, format!("{verb} {}", args.join(" ".as_ref()).display()), body, args)
}

/// The same, with `step` as its whole title.
pub(crate) fn titled_step(
    exec: &Exec,
    step: String,
    body: &str,
    args: &[&OsStr],
) -> Result<Changes, Error> {
    if args.is_empty() {
        return Ok(Changes::new());
    }
    let bash = bash(body).args(args).title(&step);
    if exec.is_dry_run() {
        exec.run(bash)?;
        return Ok(Changes::new());
    }
    match exec.read(bash) {
        Ok(after) if after.is_empty() => {
            Err(Error::Environment { step, output: "it ended the shell".to_owned() })
        }
        Ok(after) => changes(exec, &after),
        Err(gantry_exec::Error::Failed { tail, .. }) => {
            Err(Error::Environment { step, output: tail })
        }
        Err(error) => Err(error.into()),
    }
}

/// A bash that runs `body` and then prints its environment, and nothing else, on standard output.
/// The text goes in by standard input, which keeps the command short enough to show.
pub(crate) fn bash(body: &str) -> Cmd {
    let prelude = r#"_gantry_fail() { echo "$1" >&2; trap - EXIT; exit 1; }"#;
    let text = format!("{prelude}\n{{ {body}\n}} >&2 </dev/null\nexec /usr/bin/env -0\n");
    cmd!("bash", "-s", "--").stdin(text)
}

/// How the environment that [`bash`] printed differs from that of a bash that does nothing.
pub(crate) fn changes(exec: &Exec, after: &str) -> Result<Changes, Error> {
    let before = exec.ask(bash(":"))?;
    let before = variables(&before);
    let after = variables(after);
    let mut changes = BTreeMap::new();
    for (&name, &value) in &after {
        if before.get(name) != Some(&value) {
            changes.insert(name.to_owned(), Var::Set(value.into()));
        }
    }
    for &name in before.keys() {
        if !after.contains_key(name) {
            changes.insert(name.to_owned(), Var::Unset);
        }
    }
    Ok(changes.into_iter().collect())
}

/// Parses the output of `env -0`.
fn variables(listing: &str) -> HashMap<&str, &str> {
    // The shell sets these itself, and the mark of a command differs each time.
    let is_incidental = |name: &str| {
        matches!(name, "_" | "SHLVL" | "PWD" | "OLDPWD" | "GANTRY_COMMAND")
            || name.starts_with("GANTRY_OWNER_")
    };
    let entries = listing.split('\0').filter_map(|entry| entry.split_once('='));
    entries.filter(|(name, _)| !is_incidental(name)).collect()
}
