//! Divides one stage among several jobs: one that builds it, and those that share its tests.
//!
//! Running a part is left to `workers`, and joining the parts' records to `engine`.

use gantry_cmake::Shard;
use gantry_cmake::supervisor::Half;
use gantry_gpu::{Arch, Vendor};

use super::{ResolvedJob, ResolvedStage};
use crate::config::Request;
use crate::define::Traits;
use crate::error::Error;

/// What one job does of a stage. The default is all of it.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Part {
    /// Whether it only builds or only tests.
    pub half: Option<Half>,
    /// The share of the tests that it runs.
    pub shard: Option<Shard>,
}

impl Part {
    /// The part that the flags ask for.
    pub(super) fn asked_by(request: &Request) -> Self {
        let half = if request.build_to.is_some() {
            Some(Half::Build)
        } else if request.test_from.is_some() {
            Some(Half::Test)
        } else {
            None
        };
        Self { half, shard: request.shard }
    }

    /// The name of this part of `stage`, such as `cuda@build` or `cuda@2`. No stage has such a name.
    pub fn name(self, stage: &str) -> String {
        let mut name = stage.to_owned();
        if self.half == Some(Half::Build) {
            name += "@build";
        }
        if let Some(shard) = self.shard {
            name += &format!("@{}", shard.number());
        }
        name
    }
}

/// How a job is divided on a cluster or a CI host.
#[derive(Debug, Clone, Default)]
pub(crate) struct Division {
    /// Whether it is built in one job and tested in others.
    pub(crate) is_split: bool,
    /// The architecture that such a build is for.
    pub(crate) gpu_arch: Option<Arch>,
    shards: Option<u32>,
}

impl Division {
    pub(crate) fn is_divided(&self) -> bool {
        self.is_split || self.shards.is_some()
    }

    /// The parts that run its tests. There is at least one.
    pub(crate) fn testing_parts(&self) -> Vec<Part> {
        let half = if self.is_split { Some(Half::Test) } else { None };
        match self.shards {
            Some(count) => {
                Shard::all(count).map(|shard| Part { half, shard: Some(shard) }).collect()
            }
            None => vec![Part { half, shard: None }],
        }
    }
}

impl ResolvedJob {
    /// Fails if it is to be built without a GPU, and nothing says for which.
    pub(crate) fn division(&self) -> Result<Division, Error> {
        // Outputs pass in memory between the stages of a larger job.
        let [stage] = &self.stages[..] else { return Ok(Division::default()) };
        if stage.part != Part::default() || stage.overrides.build_only {
            return Ok(Division::default());
        }
        let traits = stage.traits();
        let is_split = traits.build_on.is_some()
            || (stage.request.split && stage.gpus.is_some() && stage.may_build());
        let gpu_arch = if is_split { stage.arch_for_building_apart()? } else { None };
        Ok(Division { is_split, gpu_arch, shards: traits.shards.filter(|&count| count > 1) })
    }
}

impl ResolvedStage {
    /// The architecture to build for on a machine that will not run the tests.
    pub(crate) fn arch_for_building_apart(&self) -> Result<Option<Arch>, Error> {
        let Some((vendor, _)) = self.traits().gpus else { return Ok(None) };
        let arch = self.gpu_arch.clone().or(self.sites_arch.clone());
        let arch = arch.or_else(|| arch_in_label(self.traits()));
        let name = self.name();
        match &arch {
            Some(arch) if arch.vendor() != vendor => Err(Error::Input(format!(
                "{name} needs {vendor} GPUs, and {arch} is none of theirs"
            ))),
            // Code for Intel's GPUs is usually compiled when it first runs.
            None if vendor != Vendor::Intel && !self.request.no_gpu => Err(Error::Input(format!(
                "{name} is built with no GPU, so it must be told which will test it: \
                 set `gpu-arch` under [stages.\"{}\"] in the site file, or give `ci` --gpu-arch",
                self.full_name()
            ))),
            _ => Ok(arch),
        }
    }
}

/// The architecture, such as `sm_80`, that every machine with the stage's label must have.
fn arch_in_label(stage: &Traits) -> Option<Arch> {
    let alternatives = stage.label.alternatives()?;
    let is_required = |atom: &&str| alternatives.iter().all(|labels| labels.contains(atom));
    let mut required = stage.label.atoms().into_iter().filter(is_required);
    required.find_map(|atom| atom.parse().ok().filter(|arch: &Arch| arch.to_string() == atom))
}
