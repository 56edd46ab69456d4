//! One record, one JUnit file and one folder of logs from those of a run's hosted jobs.

use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context as _, Result, bail, ensure};
use gantry_pipeline::Pipeline;
use gantry_pipeline::record::{Failure, Fault, Run, StageRecord, Verdict};
use gantry_results::{JunitWriter, Status, TestCase, read_file};

/// Merges the records in `dirs` into `out`. A stage of the pipeline that no record has is
/// listed as not run or, if the run has to be `whole` and nothing else failed, as lost.
pub(crate) fn merge(
    dirs: &[PathBuf],
    out: &Path,
    pipelines: &[Pipeline],
    whole: bool,
) -> Result<Run> {
    let (parts, unread) = read(dirs, out)?;
    fs::create_dir_all(out.join("logs")).with_context(|| format!("--out {}", out.display()))?;
    let mut merged =
        Merged { run: heading(&parts, out), junit: JunitWriter::create(out.join("junit.xml"))? };
    let was_cancelled = parts.iter().any(|part| part.verdict == Verdict::Cancelled);
    for part in parts {
        merged.add_part(part)?;
    }
    for (dir, why) in unread {
        merged.add_missing(lost(named(&dir.display().to_string()), &why))?;
    }
    if let Some(pipeline) = pipelines.iter().find(|it| it.name() == merged.run.pipeline) {
        merged.complete(pipeline, whole)?;
    }

    let Merged { mut run, mut junit } = merged;
    for problem in &run.problems {
        junit.add(&case(&run.pipeline, Status::Failed, Some(problem.clone())))?;
    }
    junit.finish()?;
    run.conclude();
    // Jobs that a host cancelled because another failed do not make the run a cancelled one.
    if was_cancelled && !run.verdict.is_failure() {
        run.verdict = Verdict::Cancelled;
        run.conclude();
    }
    run.write()?;
    Ok(run)
}

type Unread<'a> = Vec<(&'a Path, String)>;

/// The records, the earliest first, and the folders that have none.
fn read<'a>(dirs: &'a [PathBuf], out: &Path) -> Result<(Vec<Run>, Unread<'a>)> {
    let (mut parts, mut unread) = (Vec::<Run>::new(), Vec::new());
    if let Ok(out) = out.canonicalize() {
        for dir in dirs {
            let is_out = dir.canonicalize().is_ok_and(|dir| dir == out);
            ensure!(!is_out, "--out would overwrite {}: name another folder", dir.display());
        }
        Run::withdraw(&out)?;
    }
    for dir in dirs {
        match Run::read(dir) {
            Ok(part) if parts.iter().any(|it| it.id == part.id && it.host == part.host) => {}
            Ok(part) => parts.push(part),
            Err(error) => unread.push((dir.as_path(), error.to_string())),
        }
    }
    parts.sort_by(|a, b| a.started.total_cmp(&b.started));
    let Some(first) = parts.first() else {
        let whys: Vec<_> = unread.into_iter().map(|(_, why)| why).collect();
        bail!("there is no record to merge; name the jobs' --out folders\n{}", whys.join("\n"));
    };
    let subject = |run: &Run| {
        let commit = run.origin.commit.as_deref().unwrap_or("no known commit");
        format!("{} at {commit}", run.pipeline)
    };
    if let Some(other) = parts.iter().find(|part| subject(part) != subject(first)) {
        let [first, other] =
            [first, other].map(|run| format!("{} is of {}", run.out.display(), subject(run)));
        bail!("these are not parts of one run: {first}, but {other}");
    }
    Ok((parts, unread))
}

fn heading(parts: &[Run], out: &Path) -> Run {
    let (first, mut run) = (&parts[0], Run::default());
    let ended = parts.iter().map(|part| part.started + part.seconds).fold(first.started, f64::max);
    (run.version, run.started, run.seconds) = (first.version, first.started, ended - first.started);
    (run.id, run.pipeline) = (format!("{}-merged", first.id), first.pipeline.clone());
    (run.host, run.source, run.out) = (first.host.clone(), first.source.clone(), out.to_owned());
    (run.origin, run.overrides) = (first.origin.clone(), first.overrides.clone());
    run
}

struct Merged {
    run: Run,
    junit: JunitWriter,
}

impl Merged {
    fn add_part(&mut self, part: Run) -> Result<()> {
        let job = part.out.display();
        let problems = part.problems.iter().map(|problem| format!("{}: {problem}", part.host));
        self.run.problems.extend(problems);
        self.run.overrides.defines.extend(part.overrides.defines);
        self.run.overrides.cxx = self.run.overrides.cxx.take().or(part.overrides.cxx);
        self.run.overrides.incremental |= part.overrides.incremental;
        if part.verdict == Verdict::Unfinished {
            self.run.problems.push(format!("the job in {job} never finished"));
        } else {
            let mut written = Ok(());
            let read = read_file(part.out.join("junit.xml"), |case| {
                if written.is_ok() {
                    written = self.junit.add(&case);
                }
            });
            written?;
            self.run.problems.extend(read.err().map(|error| error.to_string()));
        }
        for stage in part.stages {
            let earlier = self.run.stages.iter().position(|it| it.name == stage.name);
            match earlier.map(|index| (index, self.run.stages[index].verdict)) {
                Some(_) if stage.verdict == Verdict::NotRun => continue,
                Some((index, Verdict::NotRun)) => _ = self.run.stages.remove(index),
                _ => {}
            }
            match self.adopt(stage, &part.out)? {
                stage if stage.verdict == Verdict::Unfinished => {
                    self.add_missing(lost(stage, "its job was killed, or is still running"))?
                }
                stage => self.run.stages.push(stage),
            }
        }
        for hook in part.hooks {
            let hook = self.adopt(hook, &part.out)?;
            self.run.hooks.push(hook);
        }
        Ok(())
    }

    /// Copies the stage's log. A stage that ran twice is kept twice, so no try hides another.
    fn adopt(&self, mut stage: StageRecord, from: &Path) -> Result<StageRecord> {
        let (name, taken) = (stage.name.clone(), || self.run.stages.iter().chain(&self.run.hooks));
        for count in 2.. {
            if taken().all(|other| other.name != stage.name) {
                break;
            }
            stage.name = format!("{name}+{count}");
        }
        // A record comes from another machine, and must name no file outside its folder.
        let is_inside =
            |log: &PathBuf| log.components().all(|it| matches!(it, Component::Normal(_)));
        let log = stage.log.take().filter(is_inside).map(|log| from.join(log));
        if let Some(log) = log.filter(|log| log.symlink_metadata().is_ok_and(|it| it.is_file())) {
            let copy = Path::new("logs").join(format!("{}.log", stage.name.replace('/', "_")));
            fs::copy(&log, self.run.out.join(&copy))
                .with_context(|| format!("cannot copy {}", log.display()))?;
            stage.log = Some(copy);
        }
        Ok(stage)
    }

    fn add_missing(&mut self, stage: StageRecord) -> Result<()> {
        let status = if stage.verdict.is_failure() { Status::Failed } else { Status::Skipped };
        self.junit.add(&case(&stage.name, status, stage.reason.clone()))?;
        self.run.stages.push(stage);
        Ok(())
    }

    /// Adds the stages that no job reported, and puts all in the pipeline's order.
    fn complete(&mut self, pipeline: &Pipeline, whole: bool) -> Result<()> {
        let was_stopped = self.run.stages.iter().any(|it| !it.optional && it.verdict.is_failure());
        let stages: Vec<_> = pipeline.stages().map(|stage| stage.traits()).collect();
        for traits in &stages {
            if self.run.stages.iter().all(|stage| stage.name != traits.name) {
                let (mut stage, why) = (named(&traits.name), "no job left a record of it");
                stage.optional = traits.advisory || traits.scheduled_only;
                (stage.verdict, stage.reason) = (Verdict::NotRun, Some(why.to_owned()));
                let is_lost = whole && !was_stopped && !stage.optional;
                self.add_missing(if is_lost { lost(stage, why) } else { stage })?;
            }
        }
        let position = |name: &str| stages.iter().position(|traits| traits.name == name);
        self.run.stages.sort_by_key(|stage| position(&stage.name).unwrap_or(usize::MAX));
        Ok(())
    }
}

fn named(name: &str) -> StageRecord {
    let mut stage = StageRecord::default();
    stage.name = name.to_owned();
    stage
}

fn lost(mut stage: StageRecord, why: &str) -> StageRecord {
    let mut failure = Failure::default();
    (failure.title, failure.message) = ("lost job".to_owned(), why.to_owned());
    failure.fault = Fault::Machine;
    failure.cure = Some("read the job's log on its CI host, and run it again".to_owned());
    (stage.verdict, stage.fault) = (Verdict::Unfinished, Some(Fault::Machine));
    stage.reason = Some(failure.headline());
    stage.failures.push(failure);
    stage
}

fn case(suite: &str, status: Status, message: Option<String>) -> TestCase {
    let mut case = TestCase::new(suite, "stage", status);
    case.message = message;
    case
}
