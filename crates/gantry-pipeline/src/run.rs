//! A run from its start to its record. It joins the parts of this crate, in order.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::config::Request;
use crate::engine::{Ending, NotStarted, RunState, Scheduler, Turn, Update, sent};
use crate::error::Error;
use crate::hooks;
use crate::record::{Fault, Run, StageRecord, VERSION, now};
use crate::select::{Decision, Machine, ResolvedJob, ResolvedStage, Selection};
use crate::store::RunFolder;
use crate::workers::Local;
use crate::workers::cluster::{self, Nodes, OnCluster};

/// The stages that are to run, and those that are left out from the start.
#[derive(Default)]
struct LineUp {
    due: Vec<Arc<ResolvedStage>>,
    left_out: Vec<(Arc<ResolvedStage>, NotStarted)>,
}

impl Selection {
    /// Runs the stages and then the hooks, and writes `run.json`, `junit.xml` and the logs.
    ///
    /// `observer` hears what happens meanwhile, with the name of the stage that it happens to.
    ///
    /// ```no_run
    /// use gantry_pipeline::{Pipeline, Request, Selection, Stage, Update};
    ///
    /// let gcc = Stage::new("gcc", |cx| Ok(cx.cmake("main").configure()?.build()?.test()?));
    /// let selection = Selection::whole(&Pipeline::new("solver").wave([gcc]))?;
    /// let run = selection.run(&Request::new("/src/solver"), |stage, update| {
    ///     if let Update::Step(title) = update {
    ///         println!("{stage}: {title}");
    ///     }
    /// })?;
    /// println!("{}", run.verdict);
    /// # Ok::<(), gantry_pipeline::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// A failed stage is a verdict, and no error. The run fails to start if [`check`](Self::check)
    /// fails, if Gantry's folder cannot be written to, or if a stage cannot run here and the
    /// request does not say `available`.
    pub fn run(
        &self,
        request: &Request,
        observer: impl Fn(&str, Update<'_>) + Send + Sync + 'static,
    ) -> Result<Run, Error> {
        if let Some(out) = &request.out {
            Run::withdraw(out)?;
        }
        self.check(request)?;
        let mut fitted = request.clone();
        fitted.fit_to_allocation();
        let request = &fitted;
        let jobs_folder = request.job_of.as_ref().and(request.out.as_deref());
        let stages = match jobs_folder {
            Some(out) => self.with_narrowings(cluster::narrowings_of_job(out)).resolve(request),
            None => self.resolve(request),
        };

        let decision = self.decide(request)?;
        let nodes = match request.scheduler() {
            Some(scheduler) => Some(Nodes::query(scheduler, request, &self.pipeline)?),
            None => None,
        };
        let machine = Machine::detect_for(request, if nodes.is_some() { &[] } else { &stages });
        let line_up = if let Some(nodes) = &nodes {
            self.line_up_for_cluster(request, &stages, &decision, nodes)?
        } else {
            self.line_up(request, &stages, &decision, |stage| self.obstacles_here(&machine, stage))?
        };
        for stage in self.pipeline.stages() {
            stage.slot.forget();
        }

        let id = Run::new_id();
        let folder = match jobs_folder {
            Some(out) => RunFolder::unlisted(out),
            None => request.store().open_run(&id, request.out.as_deref())?,
        };
        let state =
            Arc::new(RunState::new(self, request, machine, &folder.path, Box::new(observer))?);
        let mut run = self.start_record(&state, &stages, id, &folder.path)?;
        for line in request.describe_allocation().into_iter().chain(decision.notices()) {
            state.notice(&line);
        }
        let mut records = HashMap::new();
        for (stage, why) in line_up.left_out {
            let record = state.finish_stage(
                &stage,
                StageRecord::named(stage.name()),
                Ending::NotStarted(why),
            );
            records.insert(record.name.clone(), record);
        }

        let turn = if self.uses_hooks_and_queue {
            Turn::take(&state, &self.pipeline, &run.id)?
        } else {
            Turn::default()
        };
        records.extend(self.run_stages(&state, &line_up.due, nodes, &turn)?);
        run.stages = stages.iter().filter_map(|stage| records.remove(stage.name())).collect();
        self.finish_record(&state, &mut run);
        Ok(run)
    }

    /// Runs the pipeline's hooks on a record that was merged from those of its jobs, and writes it
    /// again. The hooks get the outputs that were sent in the folders of `request.inputs`.
    ///
    /// # Errors
    ///
    /// It fails if Gantry's folder cannot be written to. A hook that fails is a verdict.
    #[doc(hidden)]
    pub fn run_hooks(
        &self,
        request: &Request,
        run: &mut Run,
        observer: impl Fn(&str, Update<'_>) + Send + Sync + 'static,
    ) -> Result<(), Error> {
        if run.untrusted {
            observer("", Update::Notice("no hooks run, since the checkout was a stranger's"));
            return Ok(());
        }
        let mut request = request.clone();
        request.origin.clone_from(&run.origin);
        request.store().create()?;
        let machine = Machine::detect_for(&request, &[]);
        let state = Arc::new(RunState::new(self, &request, machine, &run.out, Box::new(observer))?);
        hooks::run(&state, &self.pipeline, run);
        write_last_record(&state, run);
        Ok(())
    }

    fn obstacles_here(&self, machine: &Machine, stage: &ResolvedStage) -> Vec<String> {
        let obstacles = machine.obstacles_to(stage);
        let will_provision = stage.request.provision && self.is_named(stage);
        if obstacles.is_empty() && stage.request.available && !will_provision {
            return stage.missing_tools();
        }
        obstacles
    }

    fn line_up_for_cluster(
        &self,
        request: &Request,
        stages: &[Arc<ResolvedStage>],
        decision: &Decision,
        nodes: &Nodes,
    ) -> Result<LineUp, Error> {
        let mut obstacles = BTreeMap::new();
        let mut wanted = stages.to_vec();
        wanted.retain(|stage| !decision.left_out.contains_key(stage.name()));
        for job in ResolvedJob::apart(&wanted) {
            let of_job = Vec::from_iter(nodes.obstacle(&job, &job.division()?));
            for stage in &job.stages {
                obstacles.insert(stage.name().to_owned(), of_job.clone());
            }
        }
        self.line_up(request, stages, decision, |stage| obstacles[stage.name()].clone())
    }

    /// Sorts out the stages that cannot run. Unless the request says `available`, any is an error.
    fn line_up(
        &self,
        request: &Request,
        stages: &[Arc<ResolvedStage>],
        decision: &Decision,
        obstacles_to: impl Fn(&ResolvedStage) -> Vec<String>,
    ) -> Result<LineUp, Error> {
        let mut line_up = LineUp::default();
        let mut absent = BTreeSet::new();
        let mut refusals = Vec::new();
        for stage in stages {
            let absent_input =
                stage.traits().inputs.iter().find(|input| absent.contains(input.as_str()));
            let why = if self.is_off_schedule(stage) {
                NotStarted::OffSchedule
            } else if let Some(reason) = decision.left_out.get(stage.name()) {
                NotStarted::Skipped(reason.clone())
            } else if let Some(input) = absent_input {
                NotStarted::Prevented(format!("it needs the output of {input}"))
            } else {
                let obstacles = obstacles_to(stage);
                // A cancel stops the probes too, and that is no fault of the machine.
                if obstacles.is_empty() || request.cancel.check().is_err() {
                    line_up.due.push(Arc::clone(stage));
                    continue;
                }
                refusals.push(format!(
                    "{} cannot run here:\n  - {}",
                    stage.name(),
                    obstacles.join("\n  - ")
                ));
                NotStarted::Prevented(obstacles[0].clone())
            };
            absent.insert(stage.name());
            line_up.left_out.push((Arc::clone(stage), why));
        }
        if refusals.is_empty() || request.available {
            return Ok(line_up);
        }
        refusals.extend(request.advice_on_refusal(!line_up.due.is_empty()));
        Err(Error::CannotRun(refusals.join("\n")))
    }

    /// Writes the record that is on disk while the run lasts, and stays there if it is killed.
    fn start_record(
        &self,
        state: &RunState,
        stages: &[Arc<ResolvedStage>],
        id: String,
        out: &Path,
    ) -> Result<Run, Error> {
        let request = &state.request;
        let mut run = Run {
            version: VERSION,
            id,
            pipeline: self.pipeline.name.clone(),
            exit_code: 3,
            started: now(),
            host: state.machine.name.clone(),
            source: request.source_of(&self.pipeline),
            out: out.to_owned(),
            origin: state.origin.clone(),
            untrusted: request.untrusted,
            scheduled: request.scheduled,
            overrides: request.overrides.clone(),
            ..Run::default()
        };
        for value in run.overrides.defines.values_mut().chain(&mut run.overrides.with) {
            *value = state.secrets.hide(value);
        }
        for stage in stages {
            let name = stage.name();
            let log = stage.log();
            if request.out.is_some() {
                // An earlier run's log and output must not pass for this one's.
                let _ = fs::remove_file(out.join(&log));
                let _ = fs::remove_file(out.join(sent::file_of(name)));
            }
            let optional = stage.traits().advisory;
            run.stages.push(StageRecord { log: Some(log), optional, ..StageRecord::named(name) });
        }
        for problem in &state.machine.inventory.problems {
            // Under `available` a sick GPU would otherwise only leave its stages out.
            if request.available {
                run.problems.push(problem.to_string());
            } else {
                state.notice(&format!("warning: {problem}"));
            }
        }
        run.write()?;
        Ok(run)
    }

    fn run_stages(
        &self,
        state: &Arc<RunState>,
        stages: &[Arc<ResolvedStage>],
        nodes: Option<Nodes>,
        turn: &Turn,
    ) -> Result<HashMap<String, StageRecord>, Error> {
        let request = &state.request;
        // The run that submitted a job keeps the pipeline's time.
        let limit = if request.job_of.is_some() { None } else { self.pipeline.get_timeout() };
        let cancel =
            request.cancel.child(limit.into_iter().chain(request.time_in_allocation()).min());
        let Some(nodes) = nodes else {
            let jobs = ResolvedJob::separate(stages);
            return Ok(Scheduler::new(state, &jobs, &cancel).run(&mut Local::new(state), turn));
        };
        let jobs = ResolvedJob::apart(stages);
        let mut workers = OnCluster::new(state, nodes, &cancel)?;
        Ok(Scheduler::new(state, &jobs, &cancel).run(&mut workers, turn))
    }

    /// Concludes the run, runs its hooks, and writes its last record.
    fn finish_record(&self, state: &Arc<RunState>, run: &mut Run) {
        if let Err(error) = state.junit.finish() {
            run.problems.push(error.to_string());
        }
        if state.request.cancel.check().is_err() {
            run.conclude_as_cancelled();
        }
        if self.uses_hooks_and_queue && !state.request.untrusted && self.pipeline.has_hooks() {
            hooks::run(state, &self.pipeline, run);
        }
        write_last_record(state, run);
    }
}

fn write_last_record(state: &RunState, run: &mut Run) {
    run.problems.extend(state.observer_problem.get().cloned());
    run.seconds = now() - run.started;
    run.conclude();
    // A record that cannot be written is one more problem. The caller still gets the verdicts.
    if let Err(error) = run.write() {
        run.problems.push(error.to_string());
        run.conclude();
    }

    // A run that may have lost its engine stays listed, so that the next one clears up.
    let may_have_left_container =
        |stage: &StageRecord| stage.image.is_some() && stage.fault == Some(Fault::Machine);
    if !run.stages.iter().any(may_have_left_container) {
        state.owner.retire();
    }
}
