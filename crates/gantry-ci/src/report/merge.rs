//! Makes one record, with its JUnit file, logs and artifacts, from those of a run's hosted jobs.
//!
//! It keeps the verdicts that the jobs gave. `gantry-pipeline` judges a stage that no job reported,
//! one that several jobs have shared, and the run as a whole.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use gantry_pipeline::Pipeline;
use gantry_pipeline::record::{Run, StageRecord, Verdict};
use gantry_results::{JunitWriter, Status, TestCase, read_file};

/// What a merge asks of the jobs' records.
pub(crate) struct Demands<'a> {
    /// Whether each stage that was due must have a record.
    pub(crate) whole: bool,
    /// Whether the stages that wait for a schedule were due.
    pub(crate) is_scheduled: bool,
    /// The stages to take as advisory, besides those that the pipeline calls so.
    pub(crate) advisory: &'a [String],
}

/// Merges the records in `dirs` into `out`. A stage of the pipeline that no record has is
/// listed as not run or, if the run has to be whole and nothing else failed, as lost.
pub(crate) fn merge(
    dirs: &[PathBuf],
    out: &Path,
    pipelines: &[Pipeline],
    demands: &Demands,
) -> Result<Run> {
    clear_out_folder(out, dirs)?;
    let parts = Parts::read(dirs);
    parts.check()?;
    let pipeline = pipelines.iter().find(|it| it.name() == parts.runs[0].pipeline);
    for name in demands.advisory {
        let is_stage = pipeline.is_some_and(|it| it.stages().any(|it| it.traits().name == *name));
        ensure!(is_stage, "--advisory {name}: `{}` has no such stage", parts.runs[0].pipeline);
    }
    fs::create_dir_all(out.join("logs")).with_context(|| format!("--out {}", out.display()))?;
    let mut merged = Merged {
        run: heading(&parts.runs, out),
        junit: JunitWriter::create(out.join("junit.xml"))?,
        shared: BTreeMap::new(),
        artifacts: BTreeSet::new(),
    };
    merged.run.scheduled = demands.is_scheduled;
    let was_cancelled = parts.runs.iter().any(|part| part.verdict == Verdict::Cancelled);
    for part in parts.runs {
        merged.add_part(part)?;
    }
    merged.join_shared(demands.whole)?;
    for stage in merged.run.stages.iter_mut().filter(|stage| stage.verdict.is_failure()) {
        stage.optional |= demands.advisory.contains(&stage.name);
    }
    for (dir, why) in parts.unread {
        merged.add_missing(named(&dir.display().to_string()).as_lost(&why))?;
    }
    if let Some(pipeline) = pipeline {
        merged.complete(pipeline, demands)?;
    }

    let Merged { mut run, mut junit, .. } = merged;
    for problem in &run.problems {
        junit.add(&case(&run.pipeline, Status::Failed, Some(problem.clone())))?;
    }
    junit.finish()?;
    run.conclude();
    // Jobs that a host cancelled because another failed do not make the run a cancelled one.
    if was_cancelled && !run.verdict.is_failure() {
        run.conclude_as_cancelled();
    }
    run.write()?;
    Ok(run)
}

/// Removes an earlier merge's verdict, so that it cannot pass for this one's.
fn clear_out_folder(out: &Path, dirs: &[PathBuf]) -> Result<()> {
    let Ok(out) = out.canonicalize() else { return Ok(()) };
    for dir in dirs {
        let is_out = dir.canonicalize().is_ok_and(|dir| dir == out);
        ensure!(!is_out, "--out would overwrite {}: name another folder", dir.display());
    }
    Ok(Run::withdraw(&out)?)
}

/// What the jobs left.
#[derive(Default)]
struct Parts {
    /// Their records, each once and the earliest first.
    runs: Vec<Run>,
    /// The folders that have no record, each with the reason.
    unread: Vec<(PathBuf, String)>,
}

impl Parts {
    fn read(dirs: &[PathBuf]) -> Self {
        let mut parts = Self::default();
        for dir in dirs {
            match Run::read(dir) {
                Ok(run) if parts.has(&run) => {}
                Ok(run) => parts.runs.push(run),
                Err(error) => parts.unread.push((dir.clone(), error.to_string())),
            }
        }
        parts.runs.sort_by(|a, b| a.started.total_cmp(&b.started));
        parts
    }

    fn has(&self, run: &Run) -> bool {
        self.runs.iter().any(|other| other.id == run.id && other.host == run.host)
    }

    /// Fails unless there are records, and all are of one pipeline at one commit.
    fn check(&self) -> Result<()> {
        let Some(first) = self.runs.first() else {
            let reasons: Vec<_> = self.unread.iter().map(|(_, why)| why.as_str()).collect();
            let reasons = reasons.join("\n");
            bail!("there is no record to merge; name the jobs' --out folders\n{reasons}");
        };
        for other in &self.runs {
            ensure!(
                subject(other) == subject(first),
                "these are not parts of one run: {} is of {}, but {} is of {}",
                first.out.display(),
                subject(first),
                other.out.display(),
                subject(other),
            );
        }
        Ok(())
    }
}

fn subject(run: &Run) -> String {
    let commit = run.origin.commit.as_deref().unwrap_or("no known commit");
    format!("{} at {commit}", run.pipeline)
}

/// The merged record, with no stages yet.
fn heading(parts: &[Run], out: &Path) -> Run {
    let first = &parts[0];
    let ended = parts.iter().map(|part| part.started + part.seconds).fold(first.started, f64::max);
    let mut run = Run::default();
    run.version = first.version;
    run.id = format!("{}-merged", first.id);
    run.pipeline = first.pipeline.clone();
    run.started = first.started;
    run.seconds = ended - first.started;
    run.host = first.host.clone();
    run.source = first.source.clone();
    run.out = out.to_owned();
    run.origin = first.origin.clone();
    run.overrides = first.overrides.clone();
    run
}

struct Merged {
    run: Run,
    junit: JunitWriter,
    /// The stages that several jobs have shared: each job's record, and the path of its log.
    shared: BTreeMap<String, Vec<(StageRecord, Option<PathBuf>)>>,
    /// The artifacts that have been copied, from the record's folder.
    artifacts: BTreeSet<PathBuf>,
}

impl Merged {
    fn add_part(&mut self, part: Run) -> Result<()> {
        for problem in &part.problems {
            self.run.problems.push(format!("{}: {problem}", part.host));
        }
        self.run.untrusted |= part.untrusted;
        self.run.scheduled |= part.scheduled;
        let overrides = &mut self.run.overrides;
        overrides.defines.extend(part.overrides.defines);
        overrides.sanitizers.extend(part.overrides.sanitizers);
        overrides.coverage |= part.overrides.coverage;
        overrides.incremental |= part.overrides.incremental;
        overrides.cxx = overrides.cxx.take().or(part.overrides.cxx);
        overrides.cc = overrides.cc.take().or(part.overrides.cc);
        overrides.fc = overrides.fc.take().or(part.overrides.fc);
        overrides.toolchain_file =
            overrides.toolchain_file.take().or(part.overrides.toolchain_file);
        if overrides.initial_caches.is_empty() {
            overrides.initial_caches = part.overrides.initial_caches;
        }

        if part.verdict == Verdict::Unfinished {
            self.run.problems.push(format!("the job in {} never finished", part.out.display()));
        } else {
            self.copy_cases(&part.out.join("junit.xml"))?;
        }
        for mut stage in part.stages {
            let log = take_log(&mut stage, &part.out);
            self.copy_artifacts(&mut stage, &part.out)?;
            if stage.part.is_some() {
                self.shared.entry(stage.name.clone()).or_default().push((stage, log));
            } else {
                self.add_stage(stage, log.as_slice())?;
            }
        }
        for mut hook in part.hooks {
            let log = take_log(&mut hook, &part.out);
            self.copy_artifacts(&mut hook, &part.out)?;
            let hook = self.adopt(hook, log.as_slice())?;
            self.run.hooks.push(hook);
        }
        Ok(())
    }

    /// Copies those of the stage's artifacts that its job's folder has, and warns of the others.
    fn copy_artifacts(&mut self, stage: &mut StageRecord, dir: &Path) -> Result<()> {
        for mut artifact in std::mem::take(&mut stage.artifacts) {
            let Some(file) = artifact.file_in(dir) else {
                stage
                    .warnings
                    .push(format!("its job's folder lacks the artifact {}", artifact.name));
                continue;
            };
            // A stage that ran twice has the files of both tries.
            while !self.artifacts.insert(artifact.path.clone()) {
                artifact.path.as_mut_os_string().push("+");
            }
            let copy = self.run.out.join(&artifact.path);
            let _ = fs::remove_file(&copy);
            fs::create_dir_all(copy.parent().unwrap_or(&copy))
                .and_then(|()| fs::copy(&file, &copy))
                .with_context(|| format!("cannot copy {}", file.display()))?;
            stage.artifacts.push(artifact);
        }
        Ok(())
    }

    /// A file that cannot be read is a problem of the run, and no error.
    fn copy_cases(&mut self, file: &Path) -> Result<()> {
        let mut written = Ok(());
        let read = read_file(file, |case| {
            if written.is_ok() {
                written = self.junit.add(&case);
            }
        });
        if let Err(error) = read {
            self.run.problems.push(error.to_string());
        }
        Ok(written?)
    }

    /// Makes one stage of the parts of each.
    fn join_shared(&mut self, whole: bool) -> Result<()> {
        for parts in std::mem::take(&mut self.shared).into_values() {
            let (parts, logs): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
            let has_failed_part = parts.iter().any(|part| part.verdict.is_failure());
            let stage = StageRecord::of_parts(parts, whole);
            if stage.verdict.is_failure() && !has_failed_part {
                self.junit.add(&case(&stage.name, Status::Failed, stage.reason.clone()))?;
            }
            let logs: Vec<_> = logs.into_iter().flatten().collect();
            self.run.stages.retain(|it| it.name != stage.name || it.verdict != Verdict::NotRun);
            let stage = self.adopt(stage, &logs)?;
            self.run.stages.push(stage);
        }
        Ok(())
    }

    fn add_stage(&mut self, stage: StageRecord, logs: &[PathBuf]) -> Result<()> {
        // A job also lists stages that it left to others, and such an entry gives way.
        if let Some(index) = self.run.stages.iter().position(|other| other.name == stage.name) {
            if stage.verdict == Verdict::NotRun {
                return Ok(());
            }
            if self.run.stages[index].verdict == Verdict::NotRun {
                self.run.stages.remove(index);
            }
        }
        let stage = self.adopt(stage, logs)?;
        if stage.verdict == Verdict::Unfinished {
            return self.add_missing(stage.as_lost("its job was killed, or is still running"));
        }
        self.run.stages.push(stage);
        Ok(())
    }

    /// Gives the stage a name of its own in the merged record, and one log that has all of `logs`.
    fn adopt(&self, mut stage: StageRecord, logs: &[PathBuf]) -> Result<StageRecord> {
        stage.name = self.unused_name(&stage.name);
        if logs.is_empty() {
            return Ok(stage);
        }
        let copy = Path::new("logs").join(format!("{}.log", stage.name.replace('/', "_")));
        let path = self.run.out.join(&copy);
        let mut file = File::create(&path).with_context(|| path.display().to_string())?;
        for log in logs {
            File::open(log)
                .and_then(|mut log| io::copy(&mut log, &mut file))
                .with_context(|| format!("cannot copy {}", log.display()))?;
        }
        stage.log = Some(copy);
        Ok(stage)
    }

    /// A stage that ran twice is kept twice, as `name` and `name+2`, so that no try hides another.
    fn unused_name(&self, name: &str) -> String {
        let mut candidate = name.to_owned();
        let mut count = 1;
        while self.run.stages.iter().chain(&self.run.hooks).any(|other| other.name == candidate) {
            count += 1;
            candidate = format!("{name}+{count}");
        }
        candidate
    }

    /// Adds a stage that no job's JUnit file has.
    fn add_missing(&mut self, stage: StageRecord) -> Result<()> {
        let status = if stage.verdict.is_failure() { Status::Failed } else { Status::Skipped };
        self.junit.add(&case(&stage.name, status, stage.reason.clone()))?;
        self.run.stages.push(stage);
        Ok(())
    }

    /// Adds the stages that no job reported, and puts all in the pipeline's order.
    fn complete(&mut self, pipeline: &Pipeline, demands: &Demands) -> Result<()> {
        const WHY: &str = "no job left a record of it";
        let was_stopped = self.run.stages.iter().any(|it| !it.optional && it.verdict.is_failure());
        let stages: Vec<_> = pipeline.stages().map(|stage| stage.traits()).collect();
        for traits in &stages {
            if let Some(stage) = self.run.stages.iter_mut().find(|it| it.name == traits.name) {
                traits.warn_of_missing_artifacts(stage);
                continue;
            }
            let mut stage = named(&traits.name);
            let is_advisory = traits.advisory || demands.advisory.contains(&traits.name);
            // A run can pass without an optional stage. Without an advisory one it is only partial.
            stage.optional = traits.scheduled_only && !demands.is_scheduled;
            let was_due = demands.whole && !was_stopped && !stage.optional && !is_advisory;
            self.add_missing(if was_due { stage.as_lost(WHY) } else { stage.as_not_run(WHY) })?;
        }
        let position = |name: &str| stages.iter().position(|traits| traits.name == name);
        self.run.stages.sort_by_key(|stage| position(&stage.name).unwrap_or(usize::MAX));
        Ok(())
    }
}

/// The path of the stage's log. A record comes from another machine, and must name no file outside
/// its folder `dir`.
pub(crate) fn log_in(stage: &StageRecord, dir: &Path) -> Option<PathBuf> {
    let log = stage.log.as_ref()?;
    let is_inside = log.components().all(|part| matches!(part, Component::Normal(_)));
    let path = dir.join(log);
    (is_inside && path.symlink_metadata().is_ok_and(|metadata| metadata.is_file())).then_some(path)
}

fn take_log(stage: &mut StageRecord, dir: &Path) -> Option<PathBuf> {
    let path = log_in(stage, dir);
    stage.log = None;
    path
}

fn named(name: &str) -> StageRecord {
    let mut stage = StageRecord::default();
    stage.name = name.to_owned();
    stage
}

fn case(suite: &str, status: Status, message: Option<String>) -> TestCase {
    let mut case = TestCase::new(suite, "stage", status);
    case.message = message;
    case
}
