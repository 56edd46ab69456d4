//! Stands before each step of a running stage, to lease or give back its GPUs, and to leave out
//! what the other job of a split stage does.

use std::sync::Arc;

use gantry_cmake::supervisor::{BuildStep, Supervisor, TestGpus};
use gantry_exec::gate::{Call, Gate, Start};
use gantry_exec::{Captured, Cmd, Var};
use gantry_gpu::Gpu;

use super::gpus::StageGpus;
use super::set_up::yield_to_mpi_flags;
use super::split::{Cue, Split};
use crate::define::{Devices, Reporter};
use crate::engine::Journal;
use crate::error::Error;

pub(super) struct Overseer {
    pub(super) gpus: Option<Arc<StageGpus>>,
    pub(super) split: Option<Split>,
    pub(super) journal: Arc<Journal>,
}

impl Overseer {
    /// All the devices that the stage may come to lease.
    pub(super) fn pool(&self) -> &[Gpu] {
        self.gpus.as_ref().map_or(&[], |gpus| gpus.pool())
    }

    /// Fails the stage, whatever its function does with the error that this returns.
    fn refuse(&self, why: String) -> gantry_exec::Error {
        self.journal.error("bundle", &Error::Input(why.clone()).into());
        gantry_exec::Error::NotStarted(why)
    }

    fn start_on_gpus(
        &self,
        mut cmd: Cmd,
        start: Start<'_>,
    ) -> Result<Captured, gantry_exec::Error> {
        let Some(gpus) = &self.gpus else { return start(cmd) };
        let leased = gpus.lease(1)?;
        for (name, var) in &leased.vars {
            if !cmd.get_env().contains_key(name) {
                cmd = cmd.var(name, var.clone());
            }
        }
        start(cmd)
    }
}

impl Supervisor for Overseer {
    fn build(
        &self,
        step: &BuildStep,
        run: &dyn Fn() -> Result<(), gantry_cmake::Error>,
    ) -> Result<(), gantry_cmake::Error> {
        if let Some(split) = &self.split
            && !split.script.runs_build(step).map_err(|why| self.refuse(why))?
        {
            return Ok(());
        }
        if let Some(gpus) = &self.gpus {
            gpus.give_back();
        }
        self.journal.building(&step.title, run)
    }

    fn reach_tests(&self) {
        if let Some(split) = &self.split {
            split.script.reach_tests();
        }
    }

    fn stop_sharing_gpus(&self) {
        if let Some(gpus) = &self.gpus {
            gpus.stop_sharing();
        }
    }

    fn lease(&self, jobs: usize) -> Result<TestGpus, gantry_cmake::Error> {
        match &self.gpus {
            Some(gpus) => Ok(gpus.lease(jobs)?),
            None => Ok(TestGpus::default()),
        }
    }
}

impl Gate for Overseer {
    fn pass(&self, cmd: Cmd, call: Call, start: Start<'_>) -> Result<Captured, gantry_exec::Error> {
        let cmd = yield_to_mpi_flags(cmd);
        // A probe is no step, so both jobs of a split stage ask it.
        let (Some(split), Call::Run | Call::Answer) = (&self.split, call) else {
            return self.start_on_gpus(cmd, start);
        };
        let step = BuildStep::of_command(&cmd);
        match split.script.cue(&step, call).map_err(|why| self.refuse(why))? {
            Cue::Run => self.start_on_gpus(cmd, start),
            Cue::RunAndRecord => {
                let answer = start(cmd)?;
                split.script.record_answer(&step, &answer).map_err(|why| self.refuse(why))?;
                Ok(answer)
            }
            Cue::Answer(answer) => Ok(answer),
            Cue::Stop => {
                let why = format!("{} is left to the job that tests", step.title);
                self.journal.expect_error(&why);
                Err(gantry_exec::Error::NotStarted(why))
            }
        }
    }

    fn var(&self, name: &str) -> Option<Var> {
        let gpus = self.gpus.as_ref()?;
        let value_for = |devices| gpus.mask(devices).into_iter().find(|(mask, _)| mask == name);
        // Only a question about a mask has to wait for a lease.
        value_for(gpus.for_building())?;
        value_for(gpus.pinned()).map(|(_, var)| var)
    }
}
