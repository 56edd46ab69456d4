//! Carries a stage's output from the job that ran it to the jobs that use it.
//!
//! It travels as a bundle in the record's folder: the value as the header, and the files that the
//! value names as the entries.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use gantry_bundle::{Bundle, Sources};
use gantry_exec::support::{AtPath, remove_all};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::RunState;
use crate::define::{Skipped, Stage};
use crate::error::Error;
use crate::record::{StageRecord, now};
use crate::select::ResolvedStage;

/// The folder, in a receiver's own, that holds a folder of files for each sender.
pub(crate) const RECEIVED: &str = "received";
/// How many folders may lie between one that `--inputs` names and a job's record.
const DEPTH: usize = 3;

#[derive(Serialize, Deserialize)]
struct Header {
    pipeline: String,
    commit: Option<String>,
    /// A commit says nothing of files that were edited since.
    sources: Sources,
    is_untrusted: bool,
    sent: f64,
    /// The sender's folder, with which the value's paths start.
    folder: PathBuf,
    outcome: Outcome,
}

#[derive(Serialize, Deserialize)]
enum Outcome {
    Returned(Value),
    Skipped {
        reason: String,
    },
    /// This keeps an earlier attempt's output from being taken.
    Failed,
}

/// Where a stage's output is, from the record's folder.
pub(crate) fn file_of(stage: &str) -> PathBuf {
    format!("sent/{stage}.bundle").into()
}

/// Packs the output of a stage that has its verdict, if the output travels.
pub(super) fn send(run: &RunState, stage: &ResolvedStage, record: &StageRecord) -> Result<()> {
    let Some(output) = &stage.stage.portable else { return Ok(()) };
    let cancel = &run.request.cancel;
    let mut outcome = match output.save() {
        _ if cancel.check().is_err() => return Ok(()),
        _ if record.skipped => {
            Outcome::Skipped { reason: record.reason.clone().unwrap_or_default() }
        }
        Some(value) if record.verdict.is_success() => {
            Outcome::Returned(value.context("its output cannot be written as JSON")?)
        }
        _ => Outcome::Failed,
    };
    let mut named = Vec::new();
    if let Outcome::Returned(value) = &mut outcome {
        for text in strings_in(value) {
            if run.secrets.are_in(text.as_bytes()) {
                bail!("its output holds a secret, which must not be written to a file");
            }
            if let Ok(path) = Path::new(text).strip_prefix(&stage.folder) {
                named.push(path.to_owned());
            }
        }
    }
    // The jobs of a run on a cluster get each other's outputs, as the stages of a local run do.
    let is_on_cluster = run.request.job_of.is_some();
    let header = Header {
        pipeline: stage.pipeline.clone(),
        commit: run.origin.commit.clone(),
        sources: if is_on_cluster { Sources::default() } else { stage.sources(&[], cancel)? },
        is_untrusted: run.request.untrusted,
        sent: now(),
        folder: stage.folder.clone(),
        outcome,
    };
    let travels = |path: &Path| named.iter().any(|it| path.starts_with(it) || it.starts_with(path));
    std::fs::create_dir_all(&stage.folder).at(&stage.folder).map_err(Error::from)?;
    check_links(&stage.folder, &named)?;
    let file = run.out.join(file_of(stage.name()));
    gantry_bundle::pack(&file, &header, &stage.folder, travels, cancel)?;
    Ok(())
}

/// Fails if one of the `named` paths in `folder` is a link to a file that would be left behind.
fn check_links(folder: &Path, named: &[PathBuf]) -> Result<()> {
    let folder = folder.canonicalize()?;
    for path in named {
        if let Ok(target) = folder.join(path).canonicalize()
            && let Ok(target) = target.strip_prefix(&folder)
            && !named.iter().any(|travelling| target.starts_with(travelling))
        {
            bail!(
                "its output names {}, which leads to {} and would arrive without it: return that \
                 path, or a folder that holds both",
                path.display(),
                target.display()
            );
        }
    }
    Ok(())
}

/// Gives `sender`'s output the value that it had in its own job, with its files under `folder`.
///
/// Returns false if none of `records` has it. If the sender skipped itself, the error is a skip.
pub(crate) fn receive(
    run: &RunState,
    pipeline: &str,
    sender: &Stage,
    records: &[PathBuf],
    folder: &Path,
) -> Result<bool> {
    let name = &sender.traits.name;
    let Some(output) = &sender.portable else { return Ok(false) };
    let Some((bundle, header)) = newest(name, records)? else { return Ok(false) };
    if let Some(what) = header.foreign_to(run, pipeline)? {
        let message = format!("the output of {name} that --inputs has is of {what}");
        bail!(Error::Input(message + ": give this run's own"));
    }
    let mut value = match header.outcome {
        Outcome::Returned(value) => value,
        Outcome::Skipped { reason } => bail!(Skipped(reason)),
        Outcome::Failed => return Ok(false),
    };

    let received = folder.join(RECEIVED);
    if received.is_symlink() {
        // A test or a bundle has left it, and it could lead anywhere.
        remove_all(&received).at(&received).map_err(Error::from)?;
    }
    let copy = received.join(name);
    remove_all(&copy).at(&copy).map_err(Error::from)?;
    bundle.unpack(&copy, &run.request.abort)?;
    for text in strings_in(&mut value) {
        if let Ok(path) = Path::new(text).strip_prefix(&header.folder) {
            *text = copy.join(path).display().to_string();
        }
    }
    output.load(value).map_err(|why| {
        Error::Input(format!("the output of {name} was sent by another xtask than this: {why}"))
    })?;
    Ok(true)
}

impl Header {
    /// What it is of, if that is not what `run` is of.
    fn foreign_to(&self, run: &RunState, pipeline: &str) -> Result<Option<String>> {
        if self.pipeline != pipeline || self.commit != run.origin.commit {
            let commit = self.commit.as_deref().unwrap_or("no known commit");
            return Ok(Some(format!("{} at {commit}", self.pipeline)));
        }
        if self.is_untrusted && !run.request.untrusted {
            return Ok(Some("a stranger's checkout".to_owned()));
        }
        let changed = self.sources.changed_in(&run.repository)?;
        Ok(changed.map(|file| format!("other sources, in which {} differs", file.display())))
    }
}

/// The stage's output in or below `records`. If its job was run again, the last one counts.
fn newest(stage: &str, records: &[PathBuf]) -> Result<Option<(Bundle, Header)>> {
    let mut newest: Option<(Bundle, Header)> = None;
    for folder in records.iter().flat_map(|top| WalkDir::new(top).max_depth(DEPTH)).flatten() {
        let file = folder.path().join(file_of(stage));
        if !file.is_file() {
            continue;
        }
        let bundle = Bundle::open(&file)?;
        let header: Header = bundle.header()?;
        if newest.as_ref().is_none_or(|(_, other)| other.sent < header.sent) {
            newest = Some((bundle, header));
        }
    }
    Ok(newest)
}

fn strings_in(value: &mut Value) -> Vec<&mut String> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter_mut().flat_map(strings_in).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(strings_in).collect(),
        Value::Null | Value::Bool(_) | Value::Number(_) => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::{Header, Value};

    #[test]
    fn headers_of_version_1_open_whole() {
        let stored = include_str!("../../tests/formats/v1/output-headers.json");
        let headers: Vec<Header> = serde_json::from_str(stored).unwrap();
        let stored: Value = serde_json::from_str(stored).unwrap();
        assert_eq!(serde_json::to_value(headers).unwrap(), stored);
    }
}
