//! A job as it is stored.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use gantry_exec::{Cancel, Cmd, Exec, Recorder, Var};
use serde::{Deserialize, Serialize};

use crate::error::AtPath;
use crate::{Error, Job, JobId, Report, Request, State};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Word(#[serde(with = "text")] pub(crate) OsString);

/// Everything needed to run a job again, and what became of its latest attempt.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Entry {
    pub(crate) attempt: u32,
    pub(crate) report: Report,
    pub(crate) request: Request,
    pub(crate) argv: Vec<Word>,
    /// A variable with no value is removed.
    pub(crate) env: BTreeMap<String, Option<Word>>,
    /// When it was first seen to be gone from Slurm without an exit record.
    pub(crate) missing_since: Option<SystemTime>,
}

impl Entry {
    pub(crate) fn new(exec: &Exec, batch_dir: &Path, id: JobId, job: Job) -> Result<Self, Error> {
        let Job { name, cmd, stdout, stderr, request } = job;
        let cmd = completed(exec, cmd)?;
        if cmd.get_stdin().is_some() {
            return Err(Error::Invalid(format!("{name}: a job has no input; give it a file")));
        }
        if cmd.get_argv()[0].as_encoded_bytes().starts_with(b"-") {
            return Err(Error::Invalid(format!("{name}: write `./` before a program's dash")));
        }
        let dir = cmd.get_dir().unwrap_or(Path::new("."));
        let dir = std::path::absolute(dir).at(dir)?;
        let output = |path: Option<PathBuf>, extension| match path {
            Some(path) => dir.join(path),
            None => batch_dir.join(format!("jobs/{}.{extension}", id.0)),
        };
        let env = cmd.get_env().iter().filter_map(|(name, var)| match var {
            Var::Set(value) => Some((name.clone(), Some(Word(value.clone())))),
            Var::Unset => Some((name.clone(), None)),
            _ => None,
        });
        let (stdout, stderr) = (output(stdout, "out"), output(stderr, "err"));
        let (state, reason, node, slurm_id, elapsed) = (State::Waiting, None, None, None, None);
        Ok(Self {
            attempt: 1,
            report: Report {
                id,
                name,
                state,
                reason,
                node,
                slurm_id,
                elapsed,
                dir,
                stdout,
                stderr,
            },
            request,
            argv: cmd.get_argv().iter().cloned().map(Word).collect(),
            env: env.collect(),
            missing_since: None,
        })
    }

    pub(crate) fn begin_again(&mut self) {
        self.attempt += 1;
        self.missing_since = None;
        let job = &mut self.report;
        job.state = State::Waiting;
        (job.reason, job.node, job.slurm_id, job.elapsed) = (None, None, None, None);
    }
}

/// `cmd` with the folder and environment that `exec` would give it.
fn completed(exec: &Exec, cmd: Cmd) -> Result<Cmd, Error> {
    let recorder = Arc::new(Recorder::default());
    exec.with_runner(recorder.clone())
        .with_cancel(Cancel::new())
        .on_event(|_| {})
        .witnessed_by(|_| {})
        .run(cmd)?;
    Ok(recorder.commands().swap_remove(0))
}

/// Paths and arguments as JSON strings, or as lists of bytes where they are not UTF-8.
pub(crate) mod text {
    use std::ffi::{OsStr, OsString};
    use std::os::unix::ffi::OsStringExt;

    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    pub(crate) fn serialize<S: Serializer>(
        text: &impl AsRef<OsStr>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        match text.as_ref().to_str() {
            Some(text) => text.serialize(to),
            None => text.as_ref().as_encoded_bytes().serialize(to),
        }
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>, T: From<OsString>>(
        from: D,
    ) -> Result<T, D::Error> {
        #[derive(Deserialize)]
        #[serde(untagged)]
        enum Text {
            Utf8(String),
            Bytes(Vec<u8>),
        }
        Ok(T::from(match Text::deserialize(from)? {
            Text::Utf8(text) => text.into(),
            Text::Bytes(bytes) => OsString::from_vec(bytes),
        }))
    }
}
