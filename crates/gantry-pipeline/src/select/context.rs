//! Turns a stage's settings into what its function and its container are given.

use std::collections::BTreeMap;
use std::path::PathBuf;

use gantry_cmake::{Cores, RemoteCache, Workspace};
use gantry_container::Spec;
use gantry_exec::Exec;
use gantry_gpu::Gpu;

use super::ResolvedStage;
use crate::config::Request;
use crate::define::Context;
use crate::store::DEPENDENCIES;

impl ResolvedStage {
    /// The context that the stage's function gets, with its commands run by `exec`.
    pub(crate) fn context(&self, exec: &Exec) -> Context {
        let request = &self.request;
        let exec = exec.in_dir(&self.source).with_vars(self.env.vars());
        let mut workspace = Workspace::new(exec, &self.source, &self.folder);
        workspace.overrides.clone_from(&self.overrides);
        workspace.finder = request.finder();
        workspace.launchers.clone_from(&self.launchers);
        workspace.gpu_arch.clone_from(&self.gpu_arch);
        workspace.site_env = self.env.above_the_stage();
        workspace.ccache_across_checkouts = request.site.ccache_across_checkouts;
        workspace.compile_cache = request.site.compile_cache;
        workspace.remote_cache = request.site.remote_cache.as_ref().map(RemoteCache::new);
        if let Some(remote) = &mut workspace.remote_cache {
            remote.is_read_only = request.untrusted;
        }
        (workspace.dependencies, workspace.others_dependencies) = self.dependency_folders();
        workspace.mpi_ranks = self.surroundings.tasks;
        workspace.shard = self.part.shard;
        workspace.half = self.part.half;
        if let Some(jobs) = request.chosen_jobs() {
            workspace.cores = Cores::new(jobs);
        }
        Context {
            exec: workspace.exec.clone(),
            workspace,
            devices: None,
            root: None,
            reporter: None,
            pipeline: self.pipeline.clone(),
            site: request.site.clone(),
            origin: request.origin.clone(),
            store: request.store(),
            is_untrusted: request.untrusted,
        }
    }

    /// The variables of the site file that hide GPUs from the stage.
    pub(crate) fn sites_masks(&self) -> BTreeMap<String, String> {
        let mut masks = self.env.above_the_stage();
        masks.retain(|name, _| gantry_gpu::is_mask(name));
        masks
    }

    /// Where its dependencies are built, and where it may only read those of others.
    fn dependency_folders(&self) -> (PathBuf, Option<PathBuf>) {
        if self.part.half.is_some() {
            // An installed package cannot be moved, and a bundle has only the stage's folder.
            return (self.folder.join(DEPENDENCIES), None);
        }
        let mut trusted = None;
        if self.request.untrusted {
            let request = Request { untrusted: false, ..Request::clone(&self.request) };
            trusted = Some(request.dependencies()).filter(|folder| folder.is_dir());
        }
        (self.request.dependencies(), trusted)
    }

    /// Where its container keeps its home folder.
    pub(crate) fn container_scratch(&self) -> PathBuf {
        self.folder.join("container")
    }

    /// How its container is started. It sees the checkout, the stages' folders and the caches.
    pub(crate) fn container_spec(&self, run_args: &[String], owner: &str, gpus: &[Gpu]) -> Spec {
        // A pipeline's own default source is part of a larger repository, which git reaches into.
        let checkout = self.request.source.as_ref().unwrap_or(&self.request.root);
        // Another stage's output may be a path in its folder.
        let stage_folders = self.folder.parent().unwrap_or(&self.folder);
        let (dependencies, others_dependencies) = self.dependency_folders();
        let mut spec = Spec::new(owner, self.name())
            .mount(checkout)
            .mount(stage_folders)
            .mount_at(&self.ccache, &self.ccache)
            .scratch(self.container_scratch())
            .run_args(run_args.to_vec());
        if self.part.half.is_none() {
            spec = spec.mount_at(&dependencies, &dependencies);
        }
        if let Some(folder) = others_dependencies {
            spec = spec.mount_read_only(folder);
        }
        match self.gpus {
            Some(need) => spec.gpus(need.vendor, gpus),
            None => spec,
        }
    }
}
