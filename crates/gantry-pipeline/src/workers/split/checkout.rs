//! Tells whether two jobs of a stage have the same sources.
//!
//! The jobs of a run on a cluster share one checkout, to which other stages may add files meanwhile. So
//! there the submitter lists the sources once, and each job checks only that those are unchanged.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Result, bail};
use gantry_bundle::{Change, Sources};
use gantry_exec::Cancel;
use gantry_gpu::Arch;
use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::record::digest;
use crate::record::json::{read_json, write_json};
use crate::select::ResolvedStage;

/// The file in such a job's folder that has the submitter's list.
const LISTED: &str = "sources.json";

/// Has the job whose folder is `out` hold the checkout to `sources`.
pub(crate) fn pin_sources(out: &Path, sources: &Sources) -> Result<(), Error> {
    write_json(&out.join(LISTED), sources)
}

/// The checkout as the build job had it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Checkout {
    /// The sources when the stage started.
    sources: Sources,
    /// Whether they are a submitter's list, beside which other files may appear.
    is_shared: bool,
    /// What the stage then wrote among them. A bundle does not carry that.
    written: Sources,
    /// The files in it that the job's own output went to.
    logs: Vec<PathBuf>,
}

impl Checkout {
    /// Reads the checkout before the build.
    pub(super) fn read(stage: &ResolvedStage, cancel: &Cancel) -> Result<Self> {
        let jobs_folder = stage.request.job_of.as_ref().and(stage.request.out.as_ref());
        let Some(sources) = jobs_folder.and_then(|out| read_json(&out.join(LISTED))) else {
            let logs = stage.logs_in_checkout();
            return Ok(Self { sources: stage.sources(&[], cancel)?, logs, ..Self::default() });
        };
        let checkout = Self { sources, is_shared: true, ..Self::default() };
        checkout.check_unchanged(stage, "since the stage was submitted", cancel)?;
        Ok(checkout)
    }

    /// Notes what the build has written since `start`. It fails if that changed a source.
    pub(super) fn after_build(
        self,
        stage: &ResolvedStage,
        start: SystemTime,
        cancel: &Cancel,
    ) -> Result<Self> {
        self.check_unchanged(stage, "during the build", cancel)?;
        if self.is_shared {
            return Ok(self);
        }
        let written = stage.written_since(start, cancel)?;
        Ok(Self { written, ..self })
    }

    fn check_unchanged(&self, stage: &ResolvedStage, when: &str, cancel: &Cancel) -> Result<()> {
        let now = stage.sources(&[], cancel)?;
        if let Some(changed) = self.sources.differences(&now).find(|it| it.change != Change::New) {
            bail!(Error::Input(format!(
                "the sources changed {when} ({changed}), so its jobs would not have the same: \
                 leave them alone meanwhile, have the stage write to cx.folder(), or have git \
                 ignore the file"
            )));
        }
        Ok(())
    }

    /// Fails unless the test job's checkout is the same.
    pub(super) fn check(&self, stage: &ResolvedStage, cancel: &Cancel) -> Result<()> {
        let here = stage.sources(&self.logs, cancel)?;
        for difference in self.sources.differences(&here) {
            let may_be_new = self.is_shared || self.written.has(&difference.path);
            if difference.change != Change::New || !may_be_new {
                bail!(Error::Input(format!(
                    "the bundle is of other sources: {difference} here. Check out what was built, \
                     build it again, or have git ignore a file that is no source"
                )));
            }
        }
        if let Some(stale) = self.written.changed_in(&stage.repository())? {
            bail!(Error::Input(format!(
                "the build wrote {} into its checkout, and this one has another: remove it here, \
                 and have the stage write what its tests need to cx.folder()",
                stale.display()
            )));
        }
        Ok(())
    }

    /// What all shards of one run have in common: the sources, and the options that the user gave.
    pub(super) fn subject(&self, stage: &ResolvedStage, arch: Option<&Arch>) -> String {
        let overrides = &stage.overrides;
        let options = (&overrides.defines, &overrides.cxx, arch, stage.request.no_gpu);
        let files = overrides.initial_caches.iter().chain(&overrides.toolchain_file);
        // One file may lie at another path on each machine.
        let texts: Vec<_> = files.map(|file| std::fs::read(file).ok()).collect();
        let toolchain = (&overrides.cc, &overrides.fc, texts, &overrides.sanitizers);
        digest(&serde_json::json!([self.sources.digest(), options, toolchain]).to_string())
    }
}
