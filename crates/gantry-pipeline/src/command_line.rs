//! A request as flags again: to repeat a failure, and to hand a stage to another machine.

use std::path::Path;

use gantry_cmake::Narrowing;
use gantry_exec::quote;
use gantry_results::MachineFault;

use crate::record::{Failure, StageRecord};
use crate::shared::Shared;
use crate::{Request, Traits};

impl Shared {
    /// The command that runs as little as will fail in the same way.
    pub(crate) fn repeat(&self, stage: &Traits, record: &StageRecord, failure: &Failure) -> String {
        let (request, asked) = (&self.request, self.narrowing(stage));
        let narrowing = failure.tree.as_ref().and_then(|tree| {
            let mut narrowing =
                asked.filter(|asked| asked.tree == *tree).cloned().unwrap_or_default();
            narrowing.tree.clone_from(tree);
            if let Some(test) = &failure.test {
                narrowing.tests = Some(record.regex_for(tree, &[test])?);
            } else if let Some(target) = &failure.target {
                (narrowing.targets, narrowing.tests) = (vec![target.clone()], None);
            } else if failure.title.starts_with("test ") {
                // It may be any of the tree's test steps, and `--tree` stops after the first.
                return None;
            }
            Some(narrowing)
        });
        let mut request = request.clone();
        if failure.target.is_some() && request.gpu_arch.is_none() {
            // Building one target leases no GPU, and the error may be particular to the one leased.
            request.gpu_arch = record.gpus.first().and_then(|gpu| gpu.arch.clone());
        }
        let name = match &self.pipeline().name {
            pipeline if stage.is_hook() => pipeline.clone(),
            pipeline => format!("{pipeline}/{}", stage.name),
        };
        let seed = failure.seed.filter(|seed| (1..100_000).contains(seed));
        let ran_out_of_memory = failure.cure.as_deref() == Some(MachineFault::OutOfMemory.cure());
        let words = (request.program.iter().cloned().chain(["ci".to_owned(), name]))
            .chain(request.flags(narrowing.as_ref().or(asked)))
            .chain(seed.map(|seed| format!("--seed={seed}")))
            .chain(ran_out_of_memory.then(|| format!("-j{}", self.cores.total().div_ceil(2))))
            .chain(request.on_slurm.then(|| "--on=slurm".to_owned()));
        self.secrets
            .hide(&words.map(|word| quote(&word).into_owned()).collect::<Vec<_>>().join(" "))
    }
}

impl Request {
    /// The arguments of `ci` that run the same build, over the part that `narrowing` names.
    pub(crate) fn flags(&self, narrowing: Option<&Narrowing>) -> Vec<String> {
        // From the repository's top, a relative path also works on another machine.
        let top = Some(&self.root)
            .filter(|root| std::env::current_dir().is_ok_and(|here| here == **root));
        let path = |path: &Path| match top.and_then(|top| path.strip_prefix(top).ok()) {
            Some(relative) if relative.as_os_str().is_empty() => ".".to_owned(),
            relative => relative.unwrap_or(path).display().to_string(),
        };
        let is_usual = |file: &Path| {
            file == self.root.join("gantry.toml") && std::env::var_os("GANTRY_SITE").is_none()
        };
        let overrides = &self.overrides;
        let mut values = vec![
            ("--source", self.source.as_deref().map(path)),
            ("--site", self.site.path().filter(|file| !is_usual(file)).map(path)),
            ("--folder", self.folder.as_deref().map(path)),
            ("--engine", self.engine.map(|engine| engine.to_string())),
            ("--image", self.image.clone()),
            ("--gpu-arch", self.gpu_arch.as_ref().map(ToString::to_string)),
            ("--cxx", overrides.cxx.clone()),
            ("--timeout", self.timeout.map(|limit| humantime::format_duration(limit).to_string())),
        ];
        values.extend(self.labels.iter().map(|label| ("--label", Some(label.clone()))));
        values.extend(overrides.defines.iter().map(|(k, v)| ("-D", Some(format!("{k}={v}")))));
        if let Some(Narrowing { tree, targets, tests, .. }) = narrowing {
            let goes_without_saying = tree == "main" && (tests.is_some() || !targets.is_empty());
            values.push(("--tree", Some(tree.clone()).filter(|_| !goes_without_saying)));
            values.extend(targets.iter().map(|target| ("--target", Some(target.clone()))));
            values.push(("--tests", tests.clone()));
        }
        let switches = [
            ("--host", self.host),
            ("--provision", self.provision),
            ("--no-gpu", self.no_gpu),
            ("--untrusted", self.untrusted),
            ("--build-only", overrides.build_only),
            ("--incremental", overrides.incremental),
        ];
        let switches = switches.into_iter().filter(|(_, on)| *on).map(|(flag, _)| flag.to_owned());
        let values = values.into_iter().flat_map(|(flag, value)| match value {
            Some(value) if value.starts_with('-') => vec![format!("{flag}={value}")],
            Some(value) => vec![flag.to_owned(), value],
            None => Vec::new(),
        });
        switches.chain(values).collect()
    }
}
