//! Keeps a stage's folder and GPUs from other stages and runs.

use std::fs::File;

use gantry_gpu::{Gpu, Lease, Leases};

use crate::engine::RunState;
use crate::error::Error;
use crate::select::ResolvedStage;

/// The locks on a stage's folder and GPUs. Dropping this frees them.
pub(crate) struct StageLocks {
    _folder: File,
    lease: Option<Lease>,
}

/// What comes of trying to take a stage's locks.
pub(crate) enum Attempt {
    Locked(StageLocks),
    /// Nothing was taken, because the stage must wait for this.
    MustWait(&'static str),
}

impl StageLocks {
    /// Takes all that the stage must hold, or nothing.
    pub(crate) fn try_take(run: &RunState, stage: &ResolvedStage) -> Result<Attempt, Error> {
        let Some(folder) = run.request.store().try_hold(&stage.folder)? else {
            return Ok(Attempt::MustWait("another run of this stage"));
        };
        let mut lease = None;
        if let Some(need) = stage.gpus {
            let leases = run.request.site.leases.clone().unwrap_or_else(Leases::default_dir);
            let candidates = run.machine.gpus_for(stage, need.vendor);
            lease = Leases::new(leases)
                .try_acquire(&candidates, need.count, need.sharing)
                .map_err(|error| Error::CannotRun(error.to_string()))?;
            if lease.is_none() {
                return Ok(Attempt::MustWait("a free GPU"));
            }
        }
        Ok(Attempt::Locked(Self { _folder: folder, lease }))
    }

    pub(crate) fn gpus(&self) -> &[Gpu] {
        self.lease.as_ref().map_or(&[], Lease::gpus)
    }
}
