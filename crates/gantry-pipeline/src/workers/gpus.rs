//! Leases a stage's GPUs late: for its tests and its own commands, and not while it builds.
//!
//! The stage is given a *pool* when it starts, which is every suitable device of one architecture.
//! It builds for that architecture, and each lease takes whichever of the pool's devices are free.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use gantry_cmake::supervisor::TestGpus;
use gantry_container::EngineKind;
use gantry_exec::{Event, Exec, Var};
use gantry_gpu::{Arch, Gpu, Lease, Leases, Sharing, visibility, visibility_among};

use crate::define::{Devices, Reporter};
use crate::engine::{Journal, RunState};
use crate::error::Error;
use crate::record::{Activity, now};
use crate::select::{GpuNeed, Location, ResolvedStage};

/// The GPUs of one running stage.
pub(super) struct StageGpus {
    need: GpuNeed,
    pool: Vec<Gpu>,
    /// Whether commands run in a container that numbers the pool's devices afresh.
    is_renumbered: bool,
    /// Whether its ranks also run on other nodes, where a mask of this node's devices would hide all.
    spans_nodes: bool,
    leases: Leases,
    /// The devices that the stage's function has been told of. No others will do from then on.
    pinned: OnceLock<Vec<Gpu>>,
    state: Mutex<State>,
    /// Waits under the stage's time limit, and writes to its log.
    exec: Exec,
    journal: Arc<Journal>,
}

#[derive(Default)]
struct State {
    /// Keeps the lease from one command to the next.
    kept: Option<Arc<Held>>,
    /// A command in another thread may still have the lease that a build has given up.
    latest: Weak<Held>,
    /// Whether the last attempt at a lease found the devices busy.
    is_awaited: bool,
    /// Whether it measures times, which another stage on the same device would disturb.
    is_alone: bool,
    has_ended: bool,
}

/// A lease, which goes on the stage's timeline when it ends.
struct Held {
    lease: Lease,
    since: f64,
    journal: Arc<Journal>,
}

impl Drop for Held {
    fn drop(&mut self) {
        for gpu in self.lease.gpus() {
            self.journal.span(Activity::HoldingGpu, &gpu.id(), self.since);
        }
    }
}

impl StageGpus {
    /// Gives the stage its pool, if it needs GPUs. A bundle insists on what it was `built_for`.
    pub(super) fn new(
        run: &RunState,
        stage: &ResolvedStage,
        built_for: Option<&Arch>,
        exec: &Exec,
        journal: &Arc<Journal>,
    ) -> Result<Option<Self>, Error> {
        let Some(mut need) = stage.gpus else { return Ok(None) };
        let leases =
            Leases::new(run.request.site.leases.clone().unwrap_or_else(Leases::default_dir));
        let candidates = candidates(run, stage, need, built_for, exec)?;
        let pool = choose_pool(run, &leases, &candidates, need);
        let spans_nodes = run.request.job_of.is_some() && stage.surroundings.nodes > Some(1);
        if spans_nodes {
            // With no mask, it could use any of them.
            need.count = pool.len();
        }
        let is_apptainer =
            run.machine.engine.as_ref().is_ok_and(|engine| engine.kind() == EngineKind::Apptainer);
        Ok(Some(Self {
            need,
            pool,
            is_renumbered: matches!(stage.location, Location::Container { .. }) && !is_apptainer,
            spans_nodes,
            leases,
            pinned: OnceLock::new(),
            state: Mutex::default(),
            exec: exec.clone(),
            journal: Arc::clone(journal),
        }))
    }

    /// All the devices that the stage may come to lease.
    pub(super) fn pool(&self) -> &[Gpu] {
        &self.pool
    }

    /// The devices that a step sees while it holds no lease, since projects probe one as they build.
    pub(super) fn for_building(&self) -> &[Gpu] {
        &self.pool[..self.need.count]
    }

    /// The variables under which the stage's commands see exactly `gpus`.
    pub(super) fn mask(&self, gpus: &[Gpu]) -> Vec<(String, Var)> {
        if self.spans_nodes {
            return Vec::new();
        }
        if self.is_renumbered { visibility_among(gpus, &self.pool) } else { visibility(gpus) }
    }

    /// Waits for the stage's GPUs, and adds free ones for up to `jobs` tests at once.
    ///
    /// The stage keeps its own until [`give_back`](Self::give_back), and the others for as long as
    /// the result lives.
    pub(super) fn lease(&self, jobs: usize) -> Result<TestGpus, gantry_exec::Error> {
        let own = self.wait_for_own()?;
        let mut gpus = own.lease.gpus().to_vec();
        let mut held = vec![own];
        let sharing = self.sharing(&self.state());
        while held.len() < jobs {
            let others: Vec<_> =
                self.pool.iter().filter(|gpu| !gpus.contains(gpu)).cloned().collect();
            // Too few devices, or too few that are free, only mean fewer tests at once.
            let Ok(Some(more)) = self.try_hold(&others, sharing) else { break };
            gpus.extend_from_slice(more.lease.gpus());
            held.push(more);
        }
        let vars = self.mask(&gpus);
        Ok(TestGpus { gpus, per_test: self.need.count, vars, guard: Some(Box::new(held)) })
    }

    /// Takes the stage's GPUs if they are free, and says whether it did.
    pub(super) fn try_lease(&self) -> Result<bool, Error> {
        Ok(self.try_own()?.is_some())
    }

    /// Whether the stage waits for them.
    pub(super) fn is_awaited(&self) -> bool {
        self.state().is_awaited
    }

    /// Gives the GPUs back, as soon as no command of the stage uses them.
    pub(super) fn give_back(&self) {
        self.state().kept = None;
    }

    /// Gives the GPUs back, and shares no later lease.
    pub(super) fn stop_sharing(&self) {
        let mut state = self.state();
        state.is_alone = true;
        state.kept = None;
        state.latest = Weak::new();
    }

    /// Gives the GPUs back for good. A thread that the stage has left behind gets no more.
    pub(super) fn end(&self) {
        let mut state = self.state();
        state.has_ended = true;
        state.kept = None;
    }

    fn wait_for_own(&self) -> Result<Arc<Held>, gantry_exec::Error> {
        let what = match self.need.count {
            1 => "a free GPU".to_owned(),
            count => format!("{count} free GPUs"),
        };
        let error = match self.exec.wait_for(&what, || self.try_own().transpose()) {
            Ok(Ok(held)) => return Ok(held),
            Ok(Err(error)) => anyhow::Error::from(error),
            Err(interrupt) => anyhow::anyhow!("the wait for {what} ended: {interrupt}"),
        };
        self.journal.error("lease", &error);
        Err(gantry_exec::Error::NotStarted(error.to_string()))
    }

    fn try_own(&self) -> Result<Option<Arc<Held>>, Error> {
        let mut state = self.state();
        if state.has_ended {
            return Err(Error::CannotRun("the stage has ended".to_owned()));
        }
        state.kept = state.latest.upgrade();
        if state.kept.is_none() {
            let among = self.pinned.get().unwrap_or(&self.pool);
            state.kept = self.try_hold(among, self.sharing(&state))?;
            state.latest = state.kept.as_ref().map(Arc::downgrade).unwrap_or_default();
        }
        state.is_awaited = state.kept.is_none();
        Ok(state.kept.clone())
    }

    fn sharing(&self, state: &State) -> Sharing {
        if state.is_alone { Sharing::Exclusive } else { self.need.sharing }
    }

    fn try_hold(&self, among: &[Gpu], sharing: Sharing) -> Result<Option<Arc<Held>>, Error> {
        let attempt = self.leases.try_acquire(among, self.need.count, sharing);
        let Some(lease) = attempt.map_err(|error| Error::CannotRun(error.to_string()))? else {
            return Ok(None);
        };
        for gpu in lease.gpus() {
            self.exec.note(format!("leased {} {}", gpu.name, gpu.id()));
            self.journal.amend(|record| {
                if !record.gpus.contains(gpu) {
                    record.gpus.push(gpu.clone());
                }
            });
        }
        Ok(Some(Arc::new(Held { lease, since: now(), journal: Arc::clone(&self.journal) })))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Devices for StageGpus {
    fn pinned(&self) -> &[Gpu] {
        match self.wait_for_own() {
            Ok(held) => self.pinned.get_or_init(|| held.lease.gpus().to_vec()),
            // The stage has failed already, and its function only has to get to its end.
            Err(_) => self.for_building(),
        }
    }
}

/// The devices that will do for the stage. There are at least as many as it needs.
fn candidates(
    run: &RunState,
    stage: &ResolvedStage,
    need: GpuNeed,
    built_for: Option<&Arch>,
    host: &Exec,
) -> Result<Vec<Gpu>, Error> {
    let suitable = under_sites_masks(run.machine.gpus_for(stage, need.vendor), stage, need, host)?;
    let mut matching = suitable.clone();
    if let Some(arch) = built_for.or(stage.gpu_arch.as_ref()) {
        matching.retain(|gpu| gpu.arch.as_ref().is_none_or(|own| *own == arch.base()));
    }
    if matching.len() >= need.count {
        return Ok(matching);
    }
    match built_for {
        None if suitable.len() >= need.count => {
            // A newer card may run older code, and a stage may have ROCm take a card for another.
            let warning = format!(
                "--gpu-arch names another architecture than that of {}, so kernels may not load",
                suitable[0]
            );
            host.emit(Event::Warning(&warning));
            Ok(suitable)
        }
        None => Err(Error::CannotRun(format!("too few {} GPUs are here", need.vendor))),
        Some(arch) => {
            let here: Vec<_> = suitable.iter().map(ToString::to_string).collect();
            Err(Error::CannotRun(format!(
                "the bundle was built for {arch}, and this machine has {}: \
                 test it on such a GPU, or build it again with another --gpu-arch",
                here.join(", ")
            )))
        }
    }
}

/// Those of `gpus` that are left by the masks which the site file gives the stage.
fn under_sites_masks(
    gpus: Vec<Gpu>,
    stage: &ResolvedStage,
    need: GpuNeed,
    host: &Exec,
) -> Result<Vec<Gpu>, Error> {
    let masks = stage.sites_masks();
    if masks.is_empty() {
        return Ok(gpus);
    }
    let mut left = gantry_gpu::detect_vendor(&host.with_env(&masks), need.vendor).gpus;
    left.retain(|shown| gpus.iter().any(|gpu| gpu.id() == shown.id()));
    if left.len() < need.count {
        let names = Vec::from_iter(masks.into_keys()).join(" and ");
        return Err(Error::CannotRun(format!(
            "{names} in the site file leaves {} of the GPUs that suit it, and it needs {}: change \
             that, or give --no-gpu",
            left.len(),
            need.count
        )));
    }
    Ok(left)
}

/// On a machine with several architectures, the pool that the fewest stages wait for.
fn choose_pool(run: &RunState, leases: &Leases, candidates: &[Gpu], need: GpuNeed) -> Vec<Gpu> {
    let mut pools: Vec<Vec<Gpu>> = Vec::new();
    for pool in gantry_gpu::pools(&Vec::from_iter(candidates), need.count) {
        pools.push(pool.into_iter().cloned().collect());
    }
    let mut stages = run.stages_by_pool.lock().unwrap_or_else(PoisonError::into_inner);
    if pools.len() > 1 {
        pools.sort_by_cached_key(|pool| {
            let rounds = stages.get(&pool[0].id()).unwrap_or(&0) * need.count / pool.len();
            let is_free = matches!(leases.try_acquire(pool, need.count, need.sharing), Ok(Some(_)));
            (rounds, !is_free)
        });
    }
    let mut pool = pools.swap_remove(0);
    *stages.entry(pool[0].id()).or_default() += 1;
    if pool.iter().any(|gpu| gpu.arch != pool[0].arch) {
        // The build is for the first device, so a mixed pool must always give the same ones.
        pool.sort_by_key(|gpu| gpu.integrated);
        pool.truncate(need.count);
    }
    pool
}
