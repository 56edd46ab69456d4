//! Sets up where a stage's commands run, on the host or in a container, and clears it afterwards.

use std::fs;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use gantry_container::{Container, Image};
use gantry_exec::support::AtPath;
use gantry_exec::{Cancel, Exec, Host};
use gantry_gpu::{Gpu, Vendor};

use super::gpus::StageGpus;
use super::overseer::Overseer;
use super::set_up::set_up;
use super::split::Split;
use crate::define::{Context, Reporter};
use crate::engine::{Journal, RunState, sent};
use crate::error::Error;
use crate::record::ImageRecord;
use crate::select::{Location, ResolvedStage};

/// Names a folder that stands for `/` when hardware is looked for.
pub(super) const SYSROOT: &str = "GANTRY_SYSROOT";
/// Has ROCm take a card for another architecture.
const GFX_OVERRIDE: &str = "HSA_OVERRIDE_GFX_VERSION";

/// What a running stage has on the machine: its processes, its container and its GPUs.
pub(crate) struct Place {
    run: Arc<RunState>,
    stage: Arc<ResolvedStage>,
    journal: Arc<Journal>,
    host: Arc<Host>,
    container: OnceLock<Arc<Container>>,
    overseer: OnceLock<Arc<Overseer>>,
}

impl Place {
    pub(crate) fn new(
        run: &Arc<RunState>,
        stage: &Arc<ResolvedStage>,
        journal: &Arc<Journal>,
    ) -> Self {
        let host = Host::owned_by(&format!("{}_{:08x}", run.owner.name, fastrand::u32(..)));
        Self {
            run: Arc::clone(run),
            stage: Arc::clone(stage),
            journal: Arc::clone(journal),
            host: Arc::new(host),
            container: OnceLock::new(),
            overseer: OnceLock::new(),
        }
    }

    /// Fetches what other jobs have made for the stage, starts its container, sets up its
    /// environment, and returns its context.
    pub(crate) fn enter(&self, cancel: &Cancel) -> Result<Context> {
        let stage = &self.stage;
        let witness = Arc::clone(&self.journal);
        let host = stage
            .withhold_secrets(&Exec::new(self.host.clone()))
            .in_dir(&stage.source)
            .with_cancel(cancel.clone())
            .witnessed_by(move |event| witness.event(event));
        fs::create_dir_all(&stage.folder).at(&stage.folder).map_err(Error::from)?;
        host.note(format!("on {}", self.run.machine.name));
        let overseer = self.appoint_overseer(&host)?;
        self.receive_outputs()?;

        let mut cx = self.context(&host, overseer);
        let mut exec = match &stage.location {
            Location::Host | Location::Modules(_) => cx.exec.clone(),
            Location::Container { image, run_args } => {
                let (container, image) = self.start_container(image, run_args, &host, overseer)?;
                cx.root = container.as_root();
                cx.workspace.image = Some(image);
                let mut inside = cx.with_runner(container);
                if has_amd_gpus(overseer) {
                    // A card that needs this on the host needs it in a container too.
                    let version = cx.exec.var(GFX_OVERRIDE);
                    inside = inside.with_env(version.map(|version| (GFX_OVERRIDE, version)));
                }
                inside
            }
        };
        exec = set_up(stage, &exec, &mut cx)?;
        if let Some(gpus) = &overseer.gpus {
            if matches!(stage.location, Location::Container { .. }) {
                let with_all = exec.with_vars(gpus.mask(gpus.pool()));
                check_gpus_inside(&for_detection(&with_all, &host), gpus.pool())?;
            }
            // The mask comes after the set-up, so that no module or script widens it.
            exec = exec.with_vars(gpus.mask(gpus.for_building()));
        }
        if has_amd_gpus(overseer) {
            self.follow_rocms_architecture(&for_detection(&exec, &host), overseer, &mut cx)?;
        }
        if let Some(make_runner) = &stage.stage.make_runner {
            exec = exec.with_runner(make_runner(Arc::clone(exec.runner()))?);
        }
        cx.exec = exec.behind_gate(overseer.clone());
        cx.workspace.exec = exec;
        Ok(cx)
    }

    /// Chooses the stage's GPUs, and unpacks its bundle if that suits them.
    fn appoint_overseer(&self, host: &Exec) -> Result<&Arc<Overseer>> {
        let split = Split::begin(&self.run, &self.stage, host, &self.journal)?;
        let built_for = split.as_ref().and_then(Split::built_for);
        let gpus = StageGpus::new(&self.run, &self.stage, built_for, host, &self.journal)?;
        if let Some(split) = &split {
            split.unpack()?;
        }
        let overseer = Overseer { gpus: gpus.map(Arc::new), split, journal: self.journal.clone() };
        Ok(self.overseer.get_or_init(|| Arc::new(overseer)))
    }

    fn receive_outputs(&self) -> Result<()> {
        let stage = &self.stage;
        for sender in &stage.senders {
            let records = &stage.request.inputs;
            if !sent::receive(&self.run, &stage.pipeline, sender, records, &stage.folder)? {
                bail!(Error::Input(format!(
                    "no record under --inputs has the output of {}: give the --out folder of the \
                     job in which it passed, or leave out --inputs to run it here",
                    sender.traits.name
                )));
            }
        }
        Ok(())
    }

    /// The stage's context, with what only a real run knows.
    fn context(&self, host: &Exec, overseer: &Arc<Overseer>) -> Context {
        let mut cx = self.stage.context(host);
        cx.reporter = Some(self.journal.clone());
        cx.origin.clone_from(&self.run.origin);
        let listener = Arc::clone(&self.journal);
        let mut workspace =
            cx.workspace.on_report(move |tree, report| listener.report(tree, report));
        workspace.supervisor = Some(overseer.clone());
        workspace.cores = self.run.cores.clone();
        workspace.test_seconds = Arc::new(self.run.history.test_seconds(self.stage.name()));
        if let Some(split) = &overseer.split {
            workspace.bundled_dependencies = split.dependencies().to_vec();
        }
        if let Some(arch) = overseer.split.as_ref().and_then(Split::built_for) {
            workspace.gpu_arch = Some(arch.clone());
        }
        if let Some(gpus) = &overseer.gpus {
            cx.devices = Some(gpus.clone());
            workspace.gpus = gpus.for_building().to_vec();
            // The site's masks have chosen the pool, and each lease now chooses from that.
            for (name, _) in gpus.mask(gpus.pool()) {
                workspace.site_env.remove(&name);
            }
            workspace.gpu_arch = workspace.gpu_arch.or(gpus.for_building()[0].arch.clone());
        }
        self.journal.amend(|record| record.gpu_arch.clone_from(&workspace.gpu_arch));
        Context { workspace, ..cx }
    }

    /// Builds for what ROCm takes the card to be where the stage's commands run, unless an
    /// architecture was asked for. The stage's variables, set-up and image all have a say in that.
    fn follow_rocms_architecture(
        &self,
        exec: &Exec,
        overseer: &Overseer,
        cx: &mut Context,
    ) -> Result<(), Error> {
        let built_for = overseer.split.as_ref().and_then(Split::built_for);
        if self.stage.gpu_arch.is_some() || built_for.is_some() {
            return Ok(());
        }
        let found = gantry_gpu::detect_vendor(exec, Vendor::Amd);
        if let Some(problem) = found.problems.iter().find(|it| it.message.contains(GFX_OVERRIDE)) {
            return Err(Error::CannotRun(problem.to_string()));
        }
        for note in found.notes.iter().filter(|note| note.contains(GFX_OVERRIDE)) {
            exec.note(note);
        }
        if let Some(arch) = found.gpus.first().and_then(|gpu| gpu.arch.as_ref()) {
            cx.workspace.gpu_arch = Some(arch.clone());
            self.journal.amend(|record| record.gpu_arch = Some(arch.clone()));
        }
        Ok(())
    }

    /// Builds or pulls the image, and returns a container of it together with the image's id.
    fn start_container(
        &self,
        image: &Image,
        run_args: &[String],
        host: &Exec,
        overseer: &Overseer,
    ) -> Result<(Arc<Container>, String)> {
        let run = &self.run;
        let engine = run.machine.engine.as_ref().map_err(|why| Error::CannotRun(why.clone()))?;
        let ready = engine.prepare(host, image, run.request.overrides.clean)?;
        host.note(format!("in {} ({})", ready.name, ready.id));
        self.journal.amend(|record| {
            let engine = engine.kind().to_string();
            record.image =
                Some(ImageRecord { engine, name: ready.name.clone(), id: ready.id.clone() });
        });

        // Each container gets a fresh home, as under Jenkins.
        let _ = fs::remove_dir_all(self.stage.container_scratch());
        // A running container cannot be given a device, so it gets all that the stage may lease.
        let spec = self.stage.container_spec(run_args, &run.owner.name, overseer.pool());
        let mut spec = spec.mount(run.scratch.path());
        if let Some(sysroot) = host.var(SYSROOT) {
            spec = spec.mount_read_only(sysroot);
        }
        if let Some(split) = &overseer.split {
            spec = split.mount(spec)?;
        }
        let container = Arc::new(engine.start(host, &ready, &spec)?);
        self.container.get_or_init(|| Arc::clone(&container));
        Ok((container, ready.id))
    }

    /// Leases the stage's GPUs without waiting, and says whether it has all that it needs.
    pub(crate) fn try_lease(&self) -> Result<bool, Error> {
        self.gpus().map_or(Ok(true), StageGpus::try_lease)
    }

    /// Whether the stage waits for its GPUs.
    pub(crate) fn waits_for_gpus(&self) -> bool {
        self.gpus().is_some_and(StageGpus::is_awaited)
    }

    /// Frees the stage's GPUs for others, while it does what needs none.
    pub(crate) fn give_gpus_back(&self) {
        if let Some(gpus) = self.gpus() {
            gpus.give_back();
        }
    }

    /// Does what is left once the stage's function has returned: a build job packs its bundle.
    pub(crate) fn finish(&self) -> Result<()> {
        self.overseer
            .get()
            .and_then(|overseer| overseer.split.as_ref())
            .map_or(Ok(()), Split::finish)
    }

    /// Removes the container, ends whatever the stage left running, and then frees its GPUs.
    pub(crate) fn clear(&self) {
        if let Some(container) = self.container.get() {
            container.remove();
        }
        self.host.sweep();
        if let Some(gpus) = self.gpus() {
            gpus.end();
        }
    }

    fn gpus(&self) -> Option<&StageGpus> {
        self.overseer.get()?.gpus.as_deref()
    }
}

fn has_amd_gpus(overseer: &Overseer) -> bool {
    overseer.pool().iter().any(|gpu| gpu.vendor == Vendor::Amd)
}

/// `exec` with the host's settings for detecting GPUs, which a container does not inherit.
fn for_detection(exec: &Exec, host: &Exec) -> Exec {
    let settings = [SYSROOT, "GANTRY_GPU_TIMEOUT"];
    exec.with_env(settings.into_iter().filter_map(|name| Some((name, host.var(name)?))))
}

/// What the host sees proves nothing about the groups, toolkits and drivers in a container.
fn check_gpus_inside(container: &Exec, passed: &[Gpu]) -> Result<(), Error> {
    let Some(vendor) = passed.first().map(|gpu| gpu.vendor) else { return Ok(()) };
    let inside = gantry_gpu::detect_vendor(container, vendor);
    let usable = inside.gpus.len();
    let given = passed.len();
    if usable >= given {
        return Ok(());
    }
    let why: String = inside.problems.iter().map(|problem| format!(": {problem}")).collect();
    Err(Error::CannotRun(format!(
        "the container can use {usable} of its {given} {vendor} GPUs{why}"
    )))
}
