//! A run from its start to its record.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::local::Local;
use crate::pipeline::When;
use crate::record::{Fault, Run, StageRecord, Verdict, now};
use crate::scheduler::Schedule;
use crate::select::Slot;
use crate::shared::Shared;
use crate::slurm::{Nodes, OnSlurm};
use crate::turn::Turn;
use crate::{Error, Machine, Request, Selection, Stage, Update, jobs};

/// What hooks get after a cancel or a timeout, and otherwise.
const HURRIED_HOOKS: Duration = Duration::from_secs(30);
const UNHURRIED_HOOKS: Duration = Duration::from_secs(600);

impl Selection {
    /// Runs the stages and then the hooks, and writes `run.json`, `junit.xml` and the logs.
    ///
    /// `observer` hears, by stage, what happens meanwhile. Unless the request says `available`, a
    /// stage that cannot run is an error before anything starts.
    pub fn run(
        &self,
        request: &Request,
        observer: impl Fn(&str, Update<'_>) + Send + Sync + 'static,
    ) -> Result<Run, Error> {
        if let Some(out) = &request.out {
            Run::withdraw(out)?;
        }
        self.check_request(request)?;
        let nodes = request.on_slurm.then(|| Nodes::query(request)).transpose()?;
        let machine =
            Machine::detect_for(request, &self.pipeline, self.stages().filter(|_| nodes.is_none()));
        let (slots, left_out) = match &nodes {
            Some(nodes) => self.sort_out_for_cluster(request, nodes)?,
            None => {
                self.sort_out(request, |stage| self.obstacles_here(request, &machine, stage))?
            }
        };

        for stage in self.pipeline.stages() {
            (stage.forget_output)();
        }
        let id = new_id();
        let (out, _held) = match (&request.job_of, &request.out) {
            (Some(_), Some(out)) => (out.clone(), None),
            _ => request.store().open_run(&id, request.out.as_deref())?,
        };
        let shared = Arc::new(Shared::new(self, request, machine, &out, Box::new(observer))?);
        let mut run = shared.first_record(id, out);
        run.write()?;
        let mut records: BTreeMap<_, _> = (left_out.into_iter())
            .map(|(slot, record)| {
                (record.name.clone(), shared.finish_stage(record, &slot.stage.traits))
            })
            .collect();

        let waiting = || shared.notice("waiting for an earlier run of this branch");
        let turn = if self.is_official {
            Turn::take(&self.pipeline, request, &run.id, waiting)?
        } else {
            Turn::default()
        };
        let cancel =
            request.cancel.child(self.pipeline.get_timeout().filter(|_| request.job_of.is_none()));
        let schedule = Schedule { run: &shared, cancel: &cancel, turn: &turn };
        records.extend(match nodes {
            Some(nodes) => {
                schedule.run(&jobs::joined(&slots), &mut OnSlurm::new(&shared, nodes, &cancel)?)
            }
            None => schedule.run(&jobs::separate(&slots), &mut Local::new(&shared)),
        });
        run.stages = self.stages().filter_map(|stage| records.remove(&stage.traits.name)).collect();
        if request.cancel.check().is_err() {
            run.verdict = Verdict::Cancelled;
        }
        run.problems.extend(shared.junit.finish().err().map(|error| error.to_string()));
        if self.is_official && !request.untrusted && self.pipeline.has_hooks() {
            run_hooks(&shared, &mut run);
        }
        write(&mut run);
        if run
            .stages
            .iter()
            .all(|stage| stage.image.is_none() || stage.fault != Some(Fault::Machine))
        {
            shared.owner.retire();
        }
        Ok(run)
    }

    fn check_request(&self, request: &Request) -> Result<(), Error> {
        let source = request.source_of(&self.pipeline);
        if !source.is_dir() {
            let source = source.display();
            return Err(Error::Input(format!(
                "there is no checkout at {source}: name one with --source"
            )));
        }
        let mut vendors =
            self.stages().filter_map(|stage| stage.traits.gpus).map(|(vendor, _)| vendor);
        match &request.gpu_arch {
            Some(arch)
                if request.job_of.is_none() && !vendors.any(|vendor| vendor == arch.vendor()) =>
            {
                let vendor = arch.vendor();
                Err(Error::Input(format!(
                    "--gpu-arch {arch} is for {vendor} GPUs, which none of these stages asks for"
                )))
            }
            _ => Ok(()),
        }
    }

    fn obstacles_here(&self, request: &Request, machine: &Machine, stage: &Stage) -> Vec<String> {
        let obstacles = machine.obstacles(request, &self.pipeline, stage);
        let will_provision = request.provision && self.is_named(stage);
        if obstacles.is_empty() && request.available && !will_provision {
            return machine.missing_tools(request, &self.pipeline, stage);
        }
        obstacles
    }

    fn sort_out_for_cluster(&self, request: &Request, nodes: &Nodes) -> Result<Sorted, Error> {
        let mut obstacles = BTreeMap::new();
        for job in self.jobs() {
            let obstacle = Vec::from_iter(nodes.obstacle(request, &self.pipeline, &job));
            obstacles
                .extend(job.stages.into_iter().map(|stage| (stage.traits.name, obstacle.clone())));
        }
        self.sort_out(request, |stage| obstacles[&stage.traits.name].clone())
    }

    fn sort_out(
        &self,
        request: &Request,
        obstacles: impl Fn(&Stage) -> Vec<String>,
    ) -> Result<Sorted, Error> {
        let (mut slots, mut left_out): Sorted = Default::default();
        let mut refusal = String::new();
        for slot in self.slots() {
            let traits = &slot.stage.traits;
            let lost_input =
                left_out.iter().find(|(_, record)| traits.inputs.contains(&record.name));
            let mut record =
                StageRecord::not_run(&traits.name, "it runs on a schedule, or when named");
            if self.is_off_schedule(&slot.stage, request) {
                record.optional = true;
            } else if let Some((_, input)) = lost_input {
                record.reason = Some(format!("it needs the output of {}", input.name));
            } else {
                let obstacles = obstacles(&slot.stage);
                // A cancel stops the probes too, and that is no fault of the machine.
                if obstacles.is_empty() || request.cancel.check().is_err() {
                    slots.push(slot);
                    continue;
                }
                refusal += &format!(
                    "{} cannot run here:\n  - {}\n",
                    traits.name,
                    obstacles.join("\n  - ")
                );
                record.reason = obstacles.into_iter().next();
            }
            left_out.push((slot, record));
        }
        if refusal.is_empty() || request.available {
            return Ok((slots, left_out));
        }
        let hint = if slots.is_empty() { "" } else { "--available runs the other stages." };
        Err(Error::CannotRun((refusal + hint).trim_end().to_owned()))
    }
}

/// The stages to run, and those that are left out with their records.
type Sorted = (Vec<Slot>, Vec<(Slot, StageRecord)>);

/// The time in UTC, and something to tell apart runs that start together.
fn new_id() -> String {
    let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
    format!(
        "{}-{:04x}",
        time.replace(['-', ':', 'Z'], "").replace(['T', '.'], "-"),
        fastrand::u16(..)
    )
}

/// A record that cannot be written is one more problem, and the caller still gets the verdicts.
fn write(run: &mut Run) {
    run.seconds = now() - run.started;
    run.conclude();
    if let Err(error) = run.write() {
        run.problems.push(error.to_string());
        run.conclude();
    }
}

fn run_hooks(shared: &Arc<Shared>, run: &mut Run) {
    run.seconds = now() - run.started;
    run.conclude();
    // A hook can still fail the run, so a kill meanwhile must not leave a verdict.
    let unfinished = Run { verdict: Verdict::Unfinished, exit_code: 3, ..run.clone() };
    if let Err(error) = unfinished.write() {
        run.problems.push(error.to_string());
        run.conclude();
    }
    let is_hurried = matches!(run.verdict, Verdict::Cancelled | Verdict::TimedOut);
    let time =
        shared.request.abort.child(Some(if is_hurried { HURRIED_HOOKS } else { UNHURRIED_HOOKS }));
    let (signal, deadline) = (shared.request.cancel.clone(), time.clone());
    // A signal that comes during the hooks hurries them too. The thread ends with `time`.
    std::thread::spawn(move || {
        while signal.check().is_ok() && deadline.sleep(Duration::from_millis(100)).is_ok() {}
        if deadline.sleep(HURRIED_HOOKS).is_ok() {
            deadline.cancel("the hooks' time after a signal ran out");
        }
    });
    for (index, (when, hook)) in shared.pipeline().hooks.iter().enumerate() {
        let (kind, is_due) = match when {
            When::Always => ("always", true),
            When::Success => ("success", run.verdict.is_success()),
            When::Failure => ("failure", run.verdict.is_failure()),
        };
        if is_due {
            let (hook, so_far) = (Arc::clone(hook), run.clone());
            let stage = Stage::new(format!("{kind}@{}", index + 1), move |cx| hook(cx, &so_far));
            let jobs = jobs::separate(&[Slot { stage: stage.no_tests(), wave: 0 }]);
            let cancel = time.child(None);
            let schedule = Schedule { run: shared, cancel: &cancel, turn: &Turn::default() };
            run.hooks.extend(schedule.run(&jobs, &mut Local::new(shared)).into_values());
            run.conclude();
        }
    }
    time.cancel("the hooks are over");
    run.problems.extend(shared.junit.append(&run.hooks).err().map(|error| error.to_string()));
}
