//! [`Scheduler`], which is all that a batch needs to know of Slurm, Flux or a site's own system.
//!
//! When to ask, what an answer means for a job, and how long to wait are written once, in `queue`.

use std::ffi::OsString;
use std::fmt::Debug;
use std::panic::RefUnwindSafe;
use std::path::PathBuf;

use gantry_exec::{Cmd, Exec, Var};

use crate::backend::Backend;
use crate::cluster::Cluster;
use crate::error::Error;
use crate::job::Request;
use crate::report::{JobId, Outcome};
use crate::store::Store;

/// The submitting machine's device masks, which mean nothing on a node. `ONEAPI_DEVICE_SELECTOR` stays,
/// since it also chooses a backend, and without it a test could run on the CPU.
const MASKS: [&str; 6] = [
    "CUDA_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HIP_VISIBLE_DEVICES",
    "NVIDIA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "ZE_AFFINITY_MASK",
];

/// A batch system, as three commands: one submits a job, one lists jobs, and one cancels them.
///
/// A job writes its own exit record, and passes only by that. So a scheduler that says too little
/// can delay a verdict or make it vaguer, but cannot make it green.
///
/// ```
/// use gantry_batch::{Answer, Error, Listed, Phase, Scheduler, Submission};
/// use gantry_exec::{Exec, cmd};
///
/// #[derive(Debug)]
/// struct Lsf;
///
/// impl Scheduler for Lsf {
///     fn name(&self) -> &'static str {
///         "LSF"
///     }
///
///     fn submit(&self, exec: &Exec, job: &Submission<'_>) -> Result<Answer, Error> {
///         let cores = job.request.core_count().to_string();
///         let bsub = job.command(exec, "bsub")?.args(["-J", &job.name, "-n", &cores]);
///         let said = exec.probe(bsub.arg("-o").arg(&job.log).arg("sh").args(&job.words))?;
///         Ok(if said.exit.success() { Answer::Accepted(None) } else { Answer::Refused(said.stderr) })
///     }
///
///     fn list(&self, exec: &Exec) -> Result<Vec<Listed>, Error> {
///         let mut jobs = Vec::new();
///         for line in exec.ask(cmd!("bjobs", "-noheader", "-o", "id stat name"))?.lines() {
///             if let [id, state, name] = line.split(' ').collect::<Vec<_>>()[..] {
///                 let phase = if state == "PEND" { Phase::Pending } else { Phase::Running };
///                 jobs.push(Listed::new(id, name, phase));
///             }
///         }
///         Ok(jobs)
///     }
///
///     fn cancel(&self, exec: &Exec, ids: &[&str]) -> Result<(), Error> {
///         exec.probe(cmd!("bkill").args(ids))?;
///         Ok(())
///     }
/// }
/// ```
pub trait Scheduler: Debug + Send + Sync + RefUnwindSafe {
    /// Its name in messages, such as `Slurm`.
    fn name(&self) -> &'static str;

    /// Hands over one job, and does not wait for it.
    ///
    /// # Errors
    ///
    /// If it is unknown whether the job got through, return [`Error::Unreachable`] or the failed
    /// command's error. The job is then submitted again unless the next list has it.
    fn submit(&self, exec: &Exec, job: &Submission<'_>) -> Result<Answer, Error>;

    /// Lists every job of the user's that is pending or running. Listing those that have ended too
    /// lets a report say why.
    ///
    /// # Errors
    ///
    /// It must fail, and not list too few, if the scheduler does not answer.
    fn list(&self, exec: &Exec) -> Result<Vec<Listed>, Error>;

    /// Asks for these jobs to end. It is called again for as long as they are listed as active.
    ///
    /// # Errors
    ///
    /// It should not fail for a job that has just ended by itself.
    fn cancel(&self, exec: &Exec, ids: &[&str]) -> Result<(), Error>;

    /// What a batch's folder records of it.
    #[doc(hidden)]
    fn backend(&self) -> Backend {
        Backend::Other(self.name().to_owned())
    }

    /// Refuses settings under which jobs could not start or be followed.
    #[doc(hidden)]
    fn check_settings(&self) -> Result<(), Error> {
        Ok(())
    }

    /// Its nodes, if it can list them. A job that none can run is then refused before it is submitted.
    #[doc(hidden)]
    fn cluster(&self, _exec: &Exec) -> Result<Option<Cluster>, Error> {
        Ok(None)
    }

    /// Asks whether it would take such a job, without running one. `None` if it cannot be asked.
    #[doc(hidden)]
    fn try_out(&self, _exec: &Exec, _request: &Request) -> Result<Option<Answer>, Error> {
        Ok(None)
    }

    /// The notice that it leaves in the log of a job that it ends, which outlasts its lists.
    #[doc(hidden)]
    fn notice_in(&self, _log: &str) -> Option<(Outcome, String)> {
        None
    }
}

/// A job that a [`Scheduler`] is to submit.
#[derive(Debug)]
pub struct Submission<'a> {
    /// The name that it must have in [`Scheduler::list`]. Jobs are recognised by it, so one is found
    /// even if its id was never told. It has only letters, digits and `-._@`.
    pub name: String,
    /// What it needs.
    pub request: &'a Request,
    /// The path of a script for `sh`, and its arguments. They are to run once, on the first node.
    pub words: Vec<OsString>,
    /// The file for what the scheduler and that script print. The job's command has its own.
    pub log: PathBuf,
    /// The nodes, which are known if the job asks for features.
    pub(crate) cluster: Option<&'a Cluster>,
    pub(crate) store: &'a Store,
    pub(crate) id: JobId,
}

impl Submission<'_> {
    /// A command for `program`, such as `sbatch`, in the batch's folder and with the job's
    /// variables. The job must inherit them from it.
    ///
    /// # Errors
    ///
    /// It fails if `program` is not installed.
    pub fn command(&self, exec: &Exec, program: &str) -> Result<Cmd, Error> {
        // The job's own PATH need not lead to the scheduler.
        let path = exec.which(program).ok_or(gantry_exec::Error::not_found(program))?;
        let cmd = self.store.surround(self.id, Cmd::new(path));
        // The job belongs to the scheduler rather than to our runner.
        Ok(without_vars(cmd, &MASKS).detached())
    }
}

/// What a scheduler made of a [`Submission`].
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// It is in the queue, with this id if one was told.
    Accepted(Option<String>),
    /// It was turned away in these words, but may be taken when other jobs have ended.
    NotNow(String),
    /// It was turned away for good, in these words.
    Refused(String),
}

/// One job in a scheduler's list.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listed {
    /// The id by which it can be cancelled.
    pub id: String,
    /// Its name.
    pub name: String,
    /// How far it has come.
    pub phase: Phase,
    /// Where it runs or ran.
    pub node: Option<String>,
    /// Why it waits or how it ended, in the scheduler's own words.
    pub words: Option<String>,
}

impl Listed {
    /// A job with no node and no words.
    pub fn new(id: impl Into<String>, name: impl Into<String>, phase: Phase) -> Self {
        Self { id: id.into(), name: name.into(), phase, node: None, words: None }
    }

    /// Whether it is still in the queue or on a node.
    pub(crate) fn is_active(&self) -> bool {
        !matches!(self.phase, Phase::Finished | Phase::Stopped(_))
    }
}

/// A scheduler's many job states, grouped by what they mean for a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Phase {
    /// It waits for its turn.
    Pending,
    /// It waits for somebody to step in, so the user is warned.
    Held,
    /// It was accepted, but breaks a limit and will never start. It is cancelled, as refused.
    Unstartable,
    /// It has started.
    Running,
    /// It is being cleared up after, and needs no cancelling.
    Ending,
    /// Its script came to its end, and the exit record tells the rest.
    Finished,
    /// The scheduler ended it. An outcome of success is not believed.
    Stopped(Outcome),
}

/// Unsets `variables` for `cmd`.
pub(crate) fn without_vars(mut cmd: Cmd, variables: &[&str]) -> Cmd {
    for &name in variables {
        cmd = cmd.var(name, Var::Unset);
    }
    cmd
}

/// Refuses the first of `args` that is not one long option, or to which there is an `objection`.
/// That is given the option's name and its value.
pub(crate) fn check_args(
    args: &[String],
    objection: fn(&str, &str) -> Option<&'static str>,
) -> Result<(), Error> {
    for arg in args {
        let (option, value) = arg.split_once('=').unwrap_or((arg, ""));
        let why = if !option.starts_with("--") || option == "--" || option.contains(' ') {
            Some("write each option as one word in its long form, such as `--name=value`")
        } else {
            objection(option, value)
        };
        if let Some(why) = why {
            return Err(Error::Invalid(format!("the scheduler cannot be given `{arg}`: {why}")));
        }
    }
    Ok(())
}

/// The value that the last `option`, such as `--partition`, has among `args`.
pub(crate) fn value_of<'a>(option: &str, args: &'a [String]) -> Option<&'a str> {
    args.iter().rev().find_map(|arg| arg.strip_prefix(option)?.strip_prefix('='))
}
