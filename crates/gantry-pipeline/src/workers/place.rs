//! Sets up where a stage's commands run, on the host or in a container, and clears it afterwards.

use std::fs;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use gantry_container::{Container, Image};
use gantry_exec::support::AtPath;
use gantry_exec::{Cancel, Exec, Host};
use gantry_gpu::Gpu;

use crate::define::{Context, Reporter};
use crate::engine::{Journal, RunState};
use crate::error::Error;
use crate::record::ImageRecord;
use crate::select::{Location, ResolvedStage};

/// Names a folder that stands for `/` when GPUs are looked for.
const SYSROOT: &str = "GANTRY_SYSROOT";

/// What a running stage has on the machine: its processes, its container and its GPUs.
pub(crate) struct Place {
    host: Arc<Host>,
    container: OnceLock<Arc<Container>>,
    gpus: Vec<Gpu>,
}

impl Place {
    pub(crate) fn new(run: &RunState, gpus: &[Gpu]) -> Self {
        let host = Host::owned_by(&format!("{}_{:08x}", run.owner.name, fastrand::u32(..)));
        Self { host: Arc::new(host), container: OnceLock::new(), gpus: gpus.to_vec() }
    }

    /// Starts the stage's container or loads its modules, and returns its context.
    pub(crate) fn enter(
        &self,
        run: &RunState,
        stage: &ResolvedStage,
        journal: &Arc<Journal>,
        cancel: &Cancel,
    ) -> Result<Context> {
        let witness = Arc::clone(journal);
        let host = stage
            .withhold_secrets(&Exec::new(self.host.clone()))
            .in_dir(&stage.source)
            .with_cancel(cancel.clone())
            .witnessed_by(move |event| witness.event(event));
        let mut cx = self.context(run, stage, &host, journal);
        journal.amend(|record| record.gpus.clone_from(&self.gpus));
        fs::create_dir_all(&stage.folder).at(&stage.folder).map_err(Error::from)?;
        let gpus = self.gpus.iter().map(|gpu| format!(", {} {}", gpu.name, gpu.id()));
        host.note(format!("on {}{}", run.machine.name, gpus.collect::<String>()));

        match &stage.location {
            Location::Host => cx.workspace.exec = cx.with_vars(gantry_gpu::visibility(&self.gpus)),
            Location::Modules(modules) => {
                let loaded = gantry_toolchain::load_modules(&cx, modules)?;
                cx.workspace.exec =
                    cx.with_vars(loaded).with_vars(gantry_gpu::visibility(&self.gpus));
            }
            Location::Container { image, run_args } => {
                let (container, image) =
                    self.start_container(run, stage, image, run_args, &host, journal)?;
                cx.root = container.as_root();
                cx.workspace.image = Some(image);
                cx.workspace.exec = cx.with_runner(container);
                self.check_gpus_inside(&cx.with_env(host.var(SYSROOT).map(|dir| (SYSROOT, dir))))?;
            }
        }
        if let Some(make_runner) = &stage.stage.make_runner {
            cx.workspace.exec = cx.with_runner(make_runner(Arc::clone(cx.runner()))?);
        }
        Ok(cx)
    }

    /// The stage's context, with what only a real run knows.
    fn context(
        &self,
        run: &RunState,
        stage: &ResolvedStage,
        host: &Exec,
        journal: &Arc<Journal>,
    ) -> Context {
        let mut cx = stage.context(host);
        let listener = Arc::clone(journal);
        cx.reporter = Some(journal.clone());
        cx.origin.clone_from(&run.origin);
        cx.workspace = cx.workspace.on_report(move |tree, report| listener.report(tree, report));
        cx.workspace.cores = run.cores.clone();
        cx.workspace.gpus.clone_from(&self.gpus);
        if cx.workspace.gpu_arch.is_none() {
            cx.workspace.gpu_arch = self.gpus.first().and_then(|gpu| gpu.arch.clone());
        }
        cx
    }

    /// Builds or pulls the image, and returns a container of it together with the image's id.
    fn start_container(
        &self,
        run: &RunState,
        stage: &ResolvedStage,
        image: &Image,
        run_args: &[String],
        host: &Exec,
        journal: &Journal,
    ) -> Result<(Arc<Container>, String)> {
        let engine = run.machine.engine.as_ref().map_err(|why| Error::CannotRun(why.clone()))?;
        let ready = engine.prepare(host, image, run.request.overrides.clean)?;
        host.note(format!("in {} ({})", ready.name, ready.id));
        journal.amend(|record| {
            let engine = engine.kind().to_string();
            record.image =
                Some(ImageRecord { engine, name: ready.name.clone(), id: ready.id.clone() });
        });

        // Each container gets a fresh home, as under Jenkins.
        let _ = fs::remove_dir_all(stage.container_scratch());
        let mut spec =
            stage.container_spec(run_args, &run.owner.name, &self.gpus).mount(run.scratch.path());
        if let Some(sysroot) = host.var(SYSROOT) {
            spec = spec.mount_read_only(sysroot);
        }
        let container = Arc::new(engine.start(host, &ready, &spec)?);
        self.container.get_or_init(|| Arc::clone(&container));
        Ok((container, ready.id))
    }

    /// What the host sees proves nothing about the groups, toolkits and drivers in a container.
    fn check_gpus_inside(&self, container: &Exec) -> Result<(), Error> {
        let Some(vendor) = self.gpus.first().map(|gpu| gpu.vendor) else { return Ok(()) };
        let inside = gantry_gpu::detect_vendor(container, vendor);
        let usable = inside.gpus.len();
        let given = self.gpus.len();
        if usable >= given {
            return Ok(());
        }
        let why: String = inside.problems.iter().map(|problem| format!(": {problem}")).collect();
        Err(Error::CannotRun(format!(
            "the container can use {usable} of its {given} {vendor} GPUs{why}"
        )))
    }

    /// Removes the container, and ends whatever the stage left running.
    pub(crate) fn clear(&self) {
        if let Some(container) = self.container.get() {
            container.remove();
        }
        self.host.sweep();
    }
}
