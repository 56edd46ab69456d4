//! Runs stages on this machine, each in a thread of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use gantry_exec::Cancel;

use super::{Place, artifacts, coverage};
use crate::define::Reporter;
use crate::engine::{Ended, Ending, Journal, RunState, Update, Workers};
use crate::error::Error;
use crate::record::StageRecord;
use crate::select::{ResolvedJob, ResolvedStage};

const POLL: Duration = Duration::from_millis(25);
/// How long an interrupted stage's function has to return before it is left behind.
const PATIENCE: Duration = Duration::from_secs(3);
/// Stages that mostly wait should overlap even on a small machine. Compiling has its own budget.
const FEWEST_SLOTS: usize = 8;

/// The workers of a run on this machine. Each of their jobs is one stage.
pub(crate) struct Local {
    run: Arc<RunState>,
    running: BTreeMap<usize, Running>,
    /// The jobs whose wait has been announced.
    waiting: BTreeSet<usize>,
    sender: Sender<Ended>,
    receiver: Receiver<Ended>,
}

struct Running {
    task: Arc<Task>,
    interrupted_at: Option<Instant>,
    /// Keeps the stage's folder from other runs.
    _lock: File,
}

/// What a stage's thread shares with the workers, since either may have to end the stage.
struct Task {
    run: Arc<RunState>,
    index: usize,
    stage: Arc<ResolvedStage>,
    journal: Arc<Journal>,
    place: Place,
    cancel: Cancel,
    sender: Sender<Ended>,
}

impl Task {
    fn run(&self) {
        match self.place.enter(&self.cancel) {
            Ok(cx) => {
                if let Err(error) = self.stage.stage.call(&cx) {
                    self.journal.error("stage", &error);
                }
                self.place.give_gpus_back();
                coverage::gather(&self.stage, &cx, &self.journal);
                if let Err(error) = self.place.finish() {
                    self.journal.error("bundle", &error);
                }
            }
            Err(error) => self.journal.error("set-up", &error),
        }
        self.end();
    }

    /// Clears the stage's place and reports its end. Only the first call reports.
    fn end(&self) {
        // A limit that runs out while the place is being cleared does not count.
        let interrupt = self.cancel.check().err();
        self.place.clear();
        if let Some(mut stage) = self.journal.close(interrupt) {
            artifacts::keep(&self.run, &self.stage, &mut stage.0);
            // If nobody listens, the run has gone on without this thread.
            let _ = self.sender.send(Ended { index: self.index, stages: vec![stage] });
        }
    }
}

impl Local {
    pub(crate) fn new(run: &Arc<RunState>) -> Self {
        let (sender, receiver) = channel();
        let run = Arc::clone(run);
        Self { run, running: BTreeMap::new(), waiting: BTreeSet::new(), sender, receiver }
    }

    fn start(
        &mut self,
        index: usize,
        stage: &Arc<ResolvedStage>,
        lock: File,
        cancel: &Cancel,
    ) -> Result<(), Error> {
        let journal = Arc::new(Journal::open(&self.run, stage)?);
        let task = Arc::new(Task {
            run: Arc::clone(&self.run),
            index,
            stage: Arc::clone(stage),
            place: Place::new(&self.run, stage, &journal),
            journal,
            cancel: cancel.child(stage.timeout),
            sender: self.sender.clone(),
        });
        self.run.tell_started(stage.name());
        let threads_task = Arc::clone(&task);
        thread::Builder::new()
            .name(stage.name().to_owned())
            .spawn(move || threads_task.run())
            .map_err(|cause| Error::CannotRun(format!("cannot start a thread: {cause}")))?;
        self.running.insert(index, Running { task, interrupted_at: None, _lock: lock });
        Ok(())
    }

    /// Ends the interrupted stages whose functions do not return, all at once.
    fn abandon_stragglers(&mut self) {
        thread::scope(|scope| {
            for Running { task, interrupted_at, .. } in self.running.values_mut() {
                if task.cancel.check().is_err()
                    && interrupted_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE
                {
                    scope.spawn(|| task.end());
                }
            }
        });
    }
}

impl Workers for Local {
    fn try_start(&mut self, index: usize, job: &ResolvedJob, cancel: &Cancel) -> bool {
        // A stage that waits for a GPU must not keep another from building.
        let busy = self.running.values().filter(|it| !it.task.place.waits_for_gpus()).count();
        if busy >= self.run.cores.total().max(FEWEST_SLOTS) {
            return false;
        }
        let stage = &job.stages[0];
        let started = match self.run.request.store().try_hold(&stage.folder) {
            Ok(None) => {
                if self.waiting.insert(index) {
                    self.run.tell(stage.name(), Update::Waiting("another run of this stage"));
                }
                return false;
            }
            Ok(Some(lock)) => self.start(index, stage, lock, cancel),
            Err(error) => Err(error),
        };
        if let Err(error) = started {
            let stage = (StageRecord::named(stage.name()), Ending::NotSetUp(error.to_string()));
            let _ = self.sender.send(Ended { index, stages: vec![stage] });
        }
        true
    }

    fn poll(&mut self) -> Vec<Ended> {
        self.abandon_stragglers();
        let mut ended = Vec::from_iter(self.receiver.recv_timeout(POLL));
        ended.extend(self.receiver.try_iter());
        for job in &ended {
            self.running.remove(&job.index);
        }
        ended
    }
}
