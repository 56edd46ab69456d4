//! Setting up where a stage's commands run: the host or a container, and its GPUs.

use std::fs;
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use gantry_container::{Container, Engine, Image, Spec};
use gantry_exec::{Exec, Host, Var};
use gantry_gpu::Gpu;

use crate::error::AtPath;
use crate::journal::Journal;
use crate::record::ImageRecord;
use crate::shared::Shared;
use crate::{Context, Error, Pipeline, Request, Traits};

const CONTAINER_SCRATCH: &str = "container";
const SYSROOT: &str = "GANTRY_SYSROOT";

/// What a running stage holds on the machine. Whoever sees the stage end first clears it.
pub(crate) struct Place {
    host: Arc<Host>,
    container: OnceLock<Arc<Container>>,
    gpus: Vec<Gpu>,
}

impl Place {
    pub(crate) fn new(run: &Shared, gpus: Vec<Gpu>) -> Self {
        let host = Host::owned_by(&format!("{}_{:08x}", run.owner.name, fastrand::u32(..)));
        Self { host: Arc::new(host), container: OnceLock::new(), gpus }
    }

    /// Starts the container, if the stage has one, and makes the stage's context.
    pub(crate) fn enter(
        &self,
        run: &Shared,
        stage: &Traits,
        journal: &Arc<Journal>,
        cancel: &gantry_exec::Cancel,
    ) -> Result<Context> {
        let (request, pipeline) = (&run.request, run.pipeline());
        let (events, reports) = (Arc::clone(journal), Arc::clone(journal));
        let withheld = run.secrets.names.iter().filter(|_| request.untrusted);
        let host = (Exec::new(self.host.clone()).in_dir(&run.source))
            .with_vars(withheld.map(|name| (name, Var::Unset)))
            .with_cancel(cancel.clone())
            .witnessed_by(move |event| events.event(event));
        let mut cx = Context::new(&host, request, pipeline, stage);
        cx.journal = Some(Arc::clone(journal));
        cx.workspace = cx.workspace.on_report(move |tree, report| reports.report(tree, report));
        cx.workspace.cores = run.cores.clone();
        cx.workspace.overrides.narrowing = run.narrowing(stage).cloned();
        cx.workspace.gpus.clone_from(&self.gpus);
        let leased_arch = self.gpus.first().and_then(|gpu| gpu.arch.clone());
        cx.workspace.gpu_arch = cx.workspace.gpu_arch.take().or(leased_arch);
        journal.amend(|record| record.gpus.clone_from(&self.gpus));
        fs::create_dir_all(cx.folder()).at(cx.folder())?;

        let gpus: String =
            self.gpus.iter().map(|gpu| format!(", {} {}", gpu.name, gpu.id())).collect();
        host.note(format!("on {}{gpus}", run.machine.name));
        match request.image_of(pipeline, stage).filter(|_| !stage.is_hook()) {
            Some(image) => self.enter_container(run, stage, &image, &host, &mut cx)?,
            None => {
                let modules = request.stage_site(pipeline, stage).modules;
                let loaded = if modules.is_empty() {
                    Vec::new()
                } else {
                    gantry_toolchain::load_modules(&cx, &modules)?
                };
                cx.workspace.exec =
                    cx.with_vars(loaded).with_vars(gantry_gpu::visibility(&self.gpus));
            }
        }
        Ok(cx)
    }

    fn enter_container(
        &self,
        run: &Shared,
        stage: &Traits,
        image: &Image,
        host: &Exec,
        cx: &mut Context,
    ) -> Result<()> {
        let request = &run.request;
        let engine: &Engine =
            run.machine.engine.as_ref().map_err(|why| Error::CannotRun(why.clone()))?;
        let ready = engine.prepare(host, image, request.overrides.clean)?;
        let (name, id) = (ready.name.clone(), ready.id.clone());
        host.note(format!("in {name} ({id})"));
        let image = ImageRecord { engine: engine.kind().to_string(), name, id };
        cx.journal
            .iter()
            .for_each(|journal| journal.amend(|record| record.image = Some(image.clone())));

        // Each container gets a fresh home, as under Jenkins.
        let _ = fs::remove_dir_all(cx.folder().join(CONTAINER_SCRATCH));
        let sysroot = host.var(SYSROOT);
        let spec = spec(request, run.pipeline(), stage, &run.owner.name, &self.gpus)
            .mount(run.scratch.path());
        let spec = sysroot.iter().fold(spec, Spec::mount_read_only);
        let container = Arc::new(engine.start(host, &ready, &spec)?);
        self.container.get_or_init(|| Arc::clone(&container));
        cx.root = container.as_root();
        cx.workspace.image = Some(ready.id);
        cx.workspace.exec = cx.with_runner(container);

        // The host's view proves nothing about groups, toolkits and drivers in there.
        let Some(vendor) = self.gpus.first().map(|gpu| gpu.vendor) else { return Ok(()) };
        let seen = gantry_gpu::detect_vendor(&cx.with_env(sysroot.map(|it| (SYSROOT, it))), vendor);
        if seen.gpus.len() < self.gpus.len() {
            let why: String = seen.problems.iter().map(|problem| format!(": {problem}")).collect();
            let (seen, given) = (seen.gpus.len(), self.gpus.len());
            return Err(Error::CannotRun(format!(
                "the container can use {seen} of its {given} {vendor} GPUs{why}"
            ))
            .into());
        }
        Ok(())
    }

    /// Removes the container, and ends whatever the stage left running.
    pub(crate) fn clear(&self) {
        self.container.get().into_iter().for_each(|container| container.remove());
        self.host.sweep();
    }
}

/// How the stage's container is started. It sees the checkout, its own folder and the ccache.
pub(crate) fn spec(
    request: &Request,
    pipeline: &Pipeline,
    stage: &Traits,
    owner: &str,
    gpus: &[Gpu],
) -> Spec {
    let (folder, ccache) =
        (request.store().stage(&pipeline.name, &stage.name), request.ccache_dir());
    // Another stage's output may be a path in its folder.
    let stage_folders = folder.parent().unwrap_or(&folder);
    // A pipeline's own default source is part of a larger repository, which git and links reach into.
    let spec = Spec::new(owner, &stage.name)
        .mount(request.source.as_ref().unwrap_or(&request.root))
        .mount(stage_folders)
        .mount_at(&ccache, &ccache)
        .scratch(folder.join(CONTAINER_SCRATCH))
        .run_args(stage.run_args.clone())
        .run_args(request.stage_site(pipeline, stage).run_args);
    request.gpus_of(stage).into_iter().fold(spec, |spec, (vendor, _)| spec.gpus(vendor, gpus))
}
