//! Keeps an `--out` folder from showing an earlier run's pass as this one's.

use std::env;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use gantry_pipeline::record::Run;

/// Removes the record and the reports from the folder that `ci --out` names.
///
/// It reads the arguments by itself, before anything else does, since a mistake among them or in
/// any file also ends a run. What cannot be removed is reported when the run starts.
pub fn withdraw_earlier_run() {
    let args: Vec<OsString> = env::args_os().skip(1).collect();
    let has = |word: &str| args.iter().any(|arg| arg == word);
    if command(&args) != Some("ci".as_ref()) || ["--dry-run", "--help", "-h"].into_iter().any(has) {
        return;
    }
    let Some(out) = out_folder(&args) else { return };
    // A rerun has yet to read which tests failed.
    let has_failures = |run: Run| run.stages.iter().any(|stage| !stage.failures.is_empty());
    let is_needed = has("--rerun-failed") && Run::read(&out).is_ok_and(has_failures);
    if !is_needed {
        let _ = Run::withdraw(&out);
    }
}

/// The first argument that is neither a flag nor the value of one.
fn command(args: &[OsString]) -> Option<&OsStr> {
    let mut args = args.iter();
    loop {
        let arg = args.next()?;
        if ["--source", "--site", "--folder"].iter().any(|flag| arg == flag) {
            args.next();
        } else if !arg.as_bytes().starts_with(b"-") {
            return Some(arg);
        }
    }
}

fn out_folder(args: &[OsString]) -> Option<PathBuf> {
    for (index, arg) in args.iter().enumerate() {
        if arg == "--out" {
            return args.get(index + 1).map(PathBuf::from);
        }
        if let Some(value) = arg.as_bytes().strip_prefix(b"--out=") {
            return Some(OsStr::from_bytes(value).into());
        }
    }
    None
}
