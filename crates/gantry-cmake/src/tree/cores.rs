//! One budget of parallel jobs for all the builds of a run, and for its tests that run at once.

use std::fs::File;
use std::io::{self, Read, Write};
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use gantry_exec::{Cmd, Exec, Interrupt};
use gantry_toolchain::{Kind, Tool, Version};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use crate::machine;

/// Template-heavy and CUDA units commonly peak between 1 and 2 GiB.
const MEMORY_PER_JOB: u64 = 2 << 30;

/// How many compilers may run at once. Clones of a [`shared`](Self::shared) budget draw on one pool.
#[derive(Debug, Clone)]
pub struct Cores {
    total: usize,
    pool: Option<Arc<Pool>>,
}

/// A GNU jobserver: a FIFO with one byte for each free core.
#[derive(Debug)]
struct Pool {
    path: PathBuf,
    fifo: File,
    /// Builds that hold tokens.
    builds: Mutex<usize>,
}

impl Cores {
    /// This process's cores, or fewer where its memory would give a job under 2 GiB.
    /// Both honour the limits of its control group.
    pub fn available() -> usize {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let fit = machine::memory(Path::new("/")).map(|bytes| (bytes / MEMORY_PER_JOB) as usize);
        cores.min(fit.unwrap_or(cores)).max(1)
    }

    /// Each build runs `total` jobs.
    pub fn new(total: usize) -> Self {
        Self { total: total.max(1), pool: None }
    }

    /// All builds together run `total` jobs, through a new FIFO at a path that each of them sees.
    ///
    /// # Errors
    ///
    /// It fails if the FIFO cannot be made.
    #[cfg(target_os = "linux")]
    pub fn shared(total: usize, fifo: &Path) -> io::Result<Self> {
        use rustix::fs::{CWD, Mode, OFlags, mkfifoat, open};

        mkfifoat(CWD, fifo, Mode::RUSR | Mode::WUSR)?;
        let file = open(fifo, OFlags::RDWR | OFlags::NONBLOCK | OFlags::CLOEXEC, Mode::empty())?;
        let pool = Pool { path: fifo.to_owned(), fifo: file.into(), builds: Mutex::new(0) };
        Ok(Self { pool: Some(Arc::new(pool)), ..Self::new(total) })
    }

    /// Only on Linux can a container open the host's FIFO.
    #[cfg(not(target_os = "linux"))]
    pub fn shared(_total: usize, _fifo: &Path) -> io::Result<Self> {
        Err(io::Error::new(io::ErrorKind::Unsupported, "a shared budget of cores needs Linux"))
    }

    /// The size of the budget.
    pub fn total(&self) -> usize {
        self.total
    }

    /// Waits for a core, and returns `build` with the right to more, which lasts while the claim does.
    ///
    /// Each of the build's jobs runs `threads` threads. Where `builder` cannot use a jobserver,
    /// `with_jobs` gives the build a fixed number of jobs instead.
    pub(crate) fn claim(
        &self,
        build: Cmd,
        builder: Option<&Tool>,
        threads: usize,
        exec: &Exec,
        with_jobs: impl Fn(Cmd, usize) -> Cmd,
    ) -> Result<(Cmd, Option<Claim>), gantry_exec::Error> {
        let jobs_on = |cores: usize| (cores / threads).max(1);
        let Some(pool) = &self.pool else {
            return Ok((with_jobs(build, jobs_on(self.total)), None));
        };
        let mut claim = Claim::wait_for_first(pool, self.total, exec)
            .map_err(|interrupt| gantry_exec::Error::interrupted(&build, interrupt))?;
        // A jobserver counts jobs, and knows nothing of their threads.
        let auth = if threads == 1 { builder.and_then(jobserver_auth) } else { None };
        let Some(auth) = auth else {
            claim.tokens += pool.take(self.total - 1);
            return Ok((with_jobs(build, jobs_on(claim.tokens)), Some(claim)));
        };
        // A shell opens the FIFO, since descriptors do not cross into a container and MAKEFLAGS
        // cannot hold a path with spaces. Any job count would turn the jobserver off.
        let open = r#"exec 3<>"$0" 4<>"$0"; unset CMAKE_BUILD_PARALLEL_LEVEL; exec "$@""#;
        let shell = ["sh".as_ref(), "-c".as_ref(), open.as_ref(), pool.path.as_os_str()];
        let flags = format!("-j{} --jobserver-auth={auth}", self.total);
        Ok((build.behind(shell).env("MAKEFLAGS", flags), Some(claim)))
    }

    /// Waits until nothing else draws on the budget, and keeps all of it for `command`.
    pub(crate) fn claim_all(
        &self,
        command: &Cmd,
        exec: &Exec,
    ) -> Result<Option<Claim>, gantry_exec::Error> {
        let Some(pool) = &self.pool else { return Ok(None) };
        let claim = exec.wait_for("all the cores", || Claim::all(pool, self.total));
        claim.map(Some).map_err(|interrupt| gantry_exec::Error::interrupted(command, interrupt))
    }

    /// Waits for a core, and returns the right to run up to `jobs` tests at once.
    ///
    /// A CTest that `takes_tokens` gets more cores as they come free. Any other keeps those that
    /// are free now.
    pub(crate) fn claim_for_tests(
        &self,
        jobs: usize,
        takes_tokens: bool,
        exec: &Exec,
    ) -> Result<TestCores, gantry_exec::Error> {
        let jobs = jobs.min(self.total);
        let Some(pool) = &self.pool else {
            return Ok(TestCores { jobs, claim: None, takes_tokens: false });
        };
        let mut claim = Claim::wait_for_first(pool, self.total, exec)
            .map_err(|interrupt| gantry_exec::Error::interrupted(&Cmd::new("ctest"), interrupt))?;
        if takes_tokens {
            return Ok(TestCores { jobs, claim: Some(claim), takes_tokens });
        }
        claim.tokens += pool.take(jobs - 1);
        Ok(TestCores { jobs: claim.tokens, claim: Some(claim), takes_tokens })
    }
}

/// The cores of one test step, until this is dropped.
pub(crate) struct TestCores {
    /// The most tests that may run at once.
    pub(crate) jobs: usize,
    claim: Option<Claim>,
    takes_tokens: bool,
}

impl TestCores {
    /// Whether CTest asks the pool before it starts a test beside another.
    pub(crate) fn has_jobserver(&self) -> bool {
        self.takes_tokens
    }

    /// Connects `ctest` to the pool, in the way that a build is, if it is to take tokens.
    pub(crate) fn serve(&self, ctest: Cmd) -> Cmd {
        match &self.claim {
            Some(claim) if self.takes_tokens => {
                let open = r#"exec 3<>"$0" 4<>"$0"; exec "$@""#;
                let fifo = claim.pool.path.as_os_str();
                let ctest = ctest.behind(["sh".as_ref(), "-c".as_ref(), open.as_ref(), fifo]);
                ctest.env("MAKEFLAGS", format!("-j{} --jobserver-auth=3,4", self.jobs))
            }
            _ => ctest,
        }
    }
}

/// How `builder` is told of the jobserver, if it is new enough to use one.
fn jobserver_auth(builder: &Tool) -> Option<&'static str> {
    match (builder.kind, builder.version?) {
        (Kind::Ninja, version) if version >= Version::new(1, 13, 0) => Some("fifo:/dev/fd/3"),
        (Kind::Make, version) if version >= Version::new(4, 2, 0) => Some("3,4"),
        _ => None,
    }
}

impl Pool {
    fn builds(&self) -> MutexGuard<'_, usize> {
        self.builds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes up to `most` tokens without waiting, and returns how many it got.
    fn take(&self, most: usize) -> usize {
        (&self.fifo).read(&mut vec![0; most]).unwrap_or(0)
    }

    fn give(&self, tokens: usize) {
        // The FIFO has room for them, and the next idle moment restores any that are lost.
        let _ = (&self.fifo).write(&vec![b'+'; tokens]);
    }
}

/// The tokens held for one build. One stands for the job that a build tool runs without asking.
#[derive(Debug)]
pub(crate) struct Claim {
    pool: Arc<Pool>,
    tokens: usize,
}

impl Claim {
    fn wait_for_first(pool: &Arc<Pool>, total: usize, exec: &Exec) -> Result<Self, Interrupt> {
        exec.wait_for("a free core", || Self::first(pool, total))
    }

    /// Takes the first token, if one is free within a moment.
    fn first(pool: &Arc<Pool>, total: usize) -> Option<Self> {
        Self::first_at_once(pool, total).or_else(|| {
            // The running builds take a token as soon as it is free, so sleeping would miss it.
            let patience = Timespec::try_from(Duration::from_millis(25)).ok();
            let _ = poll(&mut [PollFd::new(&pool.fifo, PollFlags::IN)], patience.as_ref());
            Self::first_at_once(pool, total)
        })
    }

    /// Takes every token, if no build has any.
    fn all(pool: &Arc<Pool>, total: usize) -> Option<Self> {
        let mut builds = pool.builds();
        if *builds > 0 {
            return None;
        }
        pool.take(total);
        *builds = 1;
        Some(Self { pool: Arc::clone(pool), tokens: total })
    }

    fn first_at_once(pool: &Arc<Pool>, total: usize) -> Option<Self> {
        let mut builds = pool.builds();
        if *builds == 0 {
            // A killed build takes its tokens with it, so an idle pool is filled afresh.
            pool.take(total);
            pool.give(total);
        }
        if pool.take(1) == 0 {
            return None;
        }
        *builds += 1;
        Some(Self { pool: Arc::clone(pool), tokens: 1 })
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let mut builds = self.pool.builds();
        self.pool.give(self.tokens);
        *builds -= 1;
    }
}

/// The threads that each job may start, going by nvcc's `-t` or `--threads` among `flags`.
pub(crate) fn nvcc_threads(flags: &str, cores: usize) -> usize {
    let words: Vec<_> = flags.split([' ', '=']).filter(|word| !word.is_empty()).collect();
    let mut most = 1;
    for (index, word) in words.iter().enumerate() {
        let count = match *word {
            "-t" | "--threads" => words.get(index + 1).copied(),
            _ => word.strip_prefix("-t"),
        };
        match count.map(str::parse) {
            Some(Ok(0)) => most = most.max(cores),
            Some(Ok(threads)) => most = most.max(threads),
            _ => {}
        }
    }
    most
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nvcc_threads_are_read_in_each_spelling() {
        let cases =
            [("-O2 -target x", 1), ("-t4", 4), ("-t=5", 5), ("-g --threads 6", 6), ("-t 0", 16)];
        for (flags, threads) in cases {
            assert_eq!(nvcc_threads(flags, 16), threads, "{flags}");
        }
    }

    #[test]
    fn jobs_times_threads_stay_within_the_budget() {
        let with_jobs = |build: Cmd, jobs: usize| build.args(["--parallel", &jobs.to_string()]);
        let claimed = Cores::new(16).claim(Cmd::new("cmake"), None, 4, &Exec::host(), with_jobs);
        let (build, _) = claimed.unwrap();
        assert_eq!(build.to_string(), "cmake --parallel 4");
    }
}
