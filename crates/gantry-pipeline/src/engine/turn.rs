//! Makes a run wait for, or cancel, an earlier run of the same pipeline and branch.

use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use gantry_exec::Cancel;

use super::RunState;
use crate::define::{Concurrency, Pipeline};
use crate::error::Error;
use crate::record::json::{read_json, write_json};
use crate::store::try_lock;

const POLL: Duration = Duration::from_millis(50);

/// A file lock that lets only one run of a pipeline and branch proceed at a time.
///
/// Dropping it lets the next run start. Under [`Concurrency::Parallel`] it locks nothing.
#[derive(Default)]
pub(crate) struct Turn {
    lock: Option<File>,
    /// Only a run that a newer one may cancel has this.
    claim: Option<Claim>,
}

/// A run's claim to be the newest. It stands for as long as `file` holds the run's `id`.
struct Claim {
    file: PathBuf,
    id: String,
}

impl Turn {
    /// Waits for the turn of the run `id`, or until that run is cancelled.
    pub(crate) fn take(run: &RunState, pipeline: &Pipeline, id: &str) -> Result<Self, Error> {
        let folder = run.request.store().branch(pipeline.name(), run.origin.branch.as_deref());
        let mut turn = Self::default();
        match pipeline.get_concurrency() {
            Concurrency::Parallel => return Ok(turn),
            Concurrency::Queue => {}
            Concurrency::CancelPrevious => {
                let file = folder.join("newest");
                write_json(&file, &id)?;
                turn.claim = Some(Claim { file, id: id.to_owned() });
            }
        }
        let cancel = &run.request.cancel;
        let mut has_said_so = false;
        loop {
            turn.yield_to_newer(cancel);
            turn.lock = try_lock(&folder.join("turn"))?;
            if turn.lock.is_some() || cancel.sleep(POLL).is_err() {
                return Ok(turn);
            }
            if !has_said_so {
                run.notice("waiting for an earlier run of this branch");
                has_said_so = true;
            }
        }
    }

    /// Cancels this run if a newer one has asked for that.
    pub(crate) fn yield_to_newer(&self, cancel: &Cancel) {
        if let Some(claim) = &self.claim
            && let Some(newest) = read_json::<String>(&claim.file)
            && newest != claim.id
        {
            cancel.cancel(format!("the newer run {newest} replaces it"));
        }
    }
}
