//! Works out a stage's settings, once, from the flags, the site file, the pipeline and the stage.
//!
//! The plan, the run, the repeat line, a cluster's job and the wrappers' jobs are all made from the
//! result. What is not known until the stage starts, such as its GPUs, is left to `workers`.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use gantry_cmake::supervisor::Half;
use gantry_cmake::{Launchers, Overrides};
use gantry_container::Image;
use gantry_exec::{Exec, Var};
use gantry_gpu::{Arch, Sharing, Vendor};

use super::Part;
use super::environment::{Environment, environment, withheld_secrets};
use super::set_up::Surroundings;
use crate::config::{Request, StageSite};
use crate::define::{Pipeline, Stage, Traits};
use crate::record::StageRecord;

/// A stage with all its settings.
#[derive(Debug)]
pub(crate) struct ResolvedStage {
    pub(crate) stage: Stage,
    /// What is the same for every stage of the run.
    pub(crate) request: Arc<Request>,
    pub(crate) pipeline: String,
    /// The names that the pipeline's primary branch may have.
    pub(crate) primary_branches: Vec<String>,
    /// Its position among the pipeline's stages.
    pub(super) position: usize,
    /// For each of those, whether this one waits for it.
    predecessors: Vec<bool>,
    /// What this run does of it.
    pub(crate) part: Part,
    /// The stages that have run in other jobs, and whose output it may use.
    pub(crate) senders: Vec<Stage>,
    /// The checkout.
    pub(crate) source: PathBuf,
    /// The stage's own folder.
    pub(crate) folder: PathBuf,
    pub(super) ccache: PathBuf,
    pub(crate) location: Location,
    pub(crate) surroundings: Surroundings,
    pub(super) env: Environment,
    /// The secrets that it must not inherit from this process.
    withheld: BTreeSet<String>,
    /// Whether the machine must satisfy the stage's label.
    pub(crate) checks_label: bool,
    pub(crate) gpus: Option<GpuNeed>,
    /// The architecture that the user asked for, if it is of this stage's vendor.
    pub(crate) gpu_arch: Option<Arch>,
    /// The architecture that the site file gives its GPUs.
    pub(super) sites_arch: Option<Arch>,
    /// Whether `--gpu-arch` matters when it runs alone, which brings the stages whose output it uses.
    needs_arch_flag: bool,
    pub(crate) timeout: Option<Duration>,
    pub(super) launchers: Launchers,
    /// The site's flags for a scheduler that is given this stage.
    pub(crate) scheduler_args: Vec<String>,
    /// What outranks its CMake settings, with its own narrowing.
    pub(crate) overrides: Overrides,
}

/// Where a stage's commands run.
#[derive(Debug, Clone)]
pub(crate) enum Location {
    Host,
    /// On the host, with these environment modules loaded.
    Modules(Vec<String>),
    Container {
        image: Image,
        run_args: Vec<String>,
    },
}

/// The GPUs that a stage leases.
#[derive(Debug, Clone, Copy)]
pub(crate) struct GpuNeed {
    pub(crate) vendor: Vendor,
    pub(crate) count: usize,
    pub(crate) sharing: Sharing,
}

impl ResolvedStage {
    pub(crate) fn new(request: &Arc<Request>, pipeline: &Pipeline, stage: &Stage) -> Self {
        Self::of_part(request, pipeline, stage, Part::default())
    }

    pub(super) fn of_part(
        request: &Arc<Request>,
        pipeline: &Pipeline,
        stage: &Stage,
        part: Part,
    ) -> Self {
        let traits = &stage.traits;
        let site = stage_site(request, pipeline, traits);
        let ccache = ccache_folder(request);
        let position = pipeline.stages().position(|other| other.traits.name == traits.name);
        let withheld = withheld_secrets(request, pipeline, stage);
        let mut overrides = request.overrides.clone();
        overrides.clean |= request.untrusted;
        overrides.build_only |= part.half == Some(Half::Build);
        overrides.coverage |= traits.coverage.is_some();
        if traits.is_hook {
            overrides.coverage = false;
            overrides.benchmarks.clear();
        }
        // Shards that run side by side on a cluster see the same files.
        let shard = if request.job_of.is_some() { part.shard } else { None };
        let folder_name = Part { half: None, shard }.name(&traits.name);
        let location = location(request, traits, &site);
        let mut resolved = Self {
            stage: stage.clone(),
            request: Arc::clone(request),
            pipeline: pipeline.name.clone(),
            primary_branches: pipeline.primary_branches(),
            position: position.unwrap_or(usize::MAX),
            predecessors: pipeline.predecessors(traits),
            part,
            senders: Vec::new(),
            source: request.source_of(pipeline),
            folder: request.store().stage(&pipeline.name, &folder_name),
            surroundings: Surroundings::new(traits, &site, &location),
            location,
            env: environment(request, pipeline, traits, &site, &ccache, &withheld),
            withheld,
            ccache,
            // A cluster's job is on a node that was chosen by the label.
            checks_label: !request.host && !overrides.build_only && request.job_of.is_none(),
            gpus: if overrides.build_only || request.no_gpu { None } else { gpu_need(traits) },
            gpu_arch: request.gpu_arch.clone().filter(|arch| builds_for(traits, arch)),
            sites_arch: site.gpu_arch,
            needs_arch_flag: needs_arch_flag(request, pipeline, traits),
            timeout: if traits.is_hook { None } else { request.timeout.or(traits.timeout) },
            launchers: site.launchers.unwrap_or_else(|| request.site.launchers.clone()),
            scheduler_args: site.scheduler_args,
            overrides,
        };
        if part.half == Some(Half::Build) {
            // `Selection::check` reports an architecture that is missing.
            resolved.gpu_arch = resolved.arch_for_building_apart().unwrap_or_default();
        }
        resolved
    }

    /// Whether it starts only once `other` has ended.
    pub(super) fn follows(&self, other: &Self) -> bool {
        self.predecessors.get(other.position) == Some(&true)
    }

    /// Where its log is, from the record's folder. Its jobs on a cluster each write their own.
    pub(crate) fn log(&self) -> PathBuf {
        let part = if self.request.job_of.is_some() { self.part } else { Part::default() };
        StageRecord::log_of(&part.name(self.name()))
    }

    pub(crate) fn traits(&self) -> &Traits {
        &self.stage.traits
    }

    pub(crate) fn name(&self) -> &str {
        &self.stage.traits.name
    }

    /// Its name on a command line, `pipeline/stage`.
    pub(crate) fn full_name(&self) -> String {
        format!("{}/{}", self.pipeline, self.name())
    }

    /// The request that runs this stage alone in the same way, to be turned into flags.
    pub(crate) fn as_request(&self) -> Request {
        let mut request = Request::clone(&self.request);
        request.overrides.narrowing.clone_from(&self.overrides.narrowing);
        request.changed_since = self.base_for_coverage();
        if !self.needs_arch_flag {
            request.gpu_arch = None;
        }
        request
    }

    /// The flags of the user's that do nothing for a stage with no CMake tree.
    pub(crate) fn flags_for_trees(&self) -> Vec<&'static str> {
        let overrides = &self.request.overrides;
        let mut flags = Vec::new();
        for (flag, is_given) in [
            ("--sanitize", !overrides.sanitizers.is_empty()),
            ("--coverage", overrides.coverage),
            ("--deny-warnings", overrides.deny_warnings),
            ("--benchmark", !overrides.benchmarks.is_empty()),
        ] {
            if is_given && !self.traits().is_hook {
                flags.push(flag);
            }
        }
        flags
    }

    /// The targets of `--benchmark` that this job has to run. Of several shards, the first does.
    pub(crate) fn wanted_benchmarks(&self) -> Vec<String> {
        let is_later_shard = self.part.shard.is_some_and(|shard| shard.number() > 1);
        if self.overrides.build_only || self.overrides.narrowing.is_some() || is_later_shard {
            return Vec::new();
        }
        self.overrides.benchmarks.clone()
    }

    /// The base of the run's change, if that is known and the stage's coverage is judged by it.
    pub(crate) fn base_for_coverage(&self) -> Option<String> {
        if !self.traits().coverage?.are_set() {
            return None;
        }
        self.request.base().cloned()
    }

    /// `exec`, without the variables that this stage's commands must not see.
    pub(crate) fn withhold_secrets(&self, exec: &Exec) -> Exec {
        exec.with_vars(self.withheld.iter().map(|name| (name, Var::Unset)))
    }

    /// Whether no module or script may change the variable `name`.
    pub(crate) fn guards(&self, name: &str) -> bool {
        self.env.guards(name)
    }
}

impl Request {
    /// The checkout that `pipeline` would build.
    pub fn source_of(&self, pipeline: &Pipeline) -> PathBuf {
        match (&self.source, &pipeline.source) {
            (Some(named), _) => named.clone(),
            (None, Some(default)) => self.root.join(default),
            (None, None) => self.root.clone(),
        }
    }

    /// The image that the stage would run in, or none for the host.
    pub fn image_of(&self, pipeline: &Pipeline, stage: &Traits) -> Option<Image> {
        match location(self, stage, &stage_site(self, pipeline, stage)) {
            Location::Container { image, .. } => Some(image),
            Location::Host | Location::Modules(_) => None,
        }
    }
}

/// What the site file says about the stage, under its full name or else its short one.
fn stage_site(request: &Request, pipeline: &Pipeline, stage: &Traits) -> StageSite {
    let stages = &request.site.stages;
    let by_full_name = stages.get(&format!("{}/{}", pipeline.name, stage.name));
    by_full_name.or_else(|| stages.get(&stage.name)).cloned().unwrap_or_default()
}

/// The flags outrank the site file, and that outranks the stage.
fn location(request: &Request, stage: &Traits, site: &StageSite) -> Location {
    let image = if request.host || stage.is_hook {
        None
    } else if let Some(name) = &request.image {
        Some(Image::named(name))
    } else if !site.modules.is_empty() {
        None
    } else if let Some(name) = &site.image {
        Some(Image::named(name))
    } else {
        stage.image.as_ref().map(|image| image.with_mirrors(&request.site.mirrors))
    };
    match image {
        Some(image) => {
            Location::Container { image, run_args: [&stage.run_args[..], &site.run_args].concat() }
        }
        None if site.modules.is_empty() => Location::Host,
        None => Location::Modules(site.modules.clone()),
    }
}

fn builds_for(stage: &Traits, arch: &Arch) -> bool {
    stage.gpus.is_some_and(|(vendor, _)| vendor == arch.vendor())
}

fn needs_arch_flag(request: &Request, pipeline: &Pipeline, stage: &Traits) -> bool {
    let Some(arch) = &request.gpu_arch else { return false };
    // A hook runs only with its whole pipeline.
    if stage.is_hook || builds_for(stage, arch) {
        return true;
    }
    let mut brought = BTreeSet::from_iter(&stage.inputs);
    for earlier in pipeline.waves.iter().rev().flatten().map(Stage::traits) {
        if brought.contains(&earlier.name) {
            if builds_for(earlier, arch) {
                return true;
            }
            brought.extend(&earlier.inputs);
        }
    }
    false
}

fn ccache_folder(request: &Request) -> PathBuf {
    if request.untrusted {
        return request.store().folder().join("ccache");
    }
    if let Some(folder) = &request.site.ccache {
        return folder.clone();
    }
    match std::env::var_os("CCACHE_DIR").map(std::path::absolute) {
        Some(Ok(inherited)) => inherited,
        _ => request.cache().join("ccache"),
    }
}

fn gpu_need(stage: &Traits) -> Option<GpuNeed> {
    let (vendor, count) = stage.gpus?;
    let sharing = if stage.shares_gpus { Sharing::Shared } else { Sharing::Exclusive };
    Some(GpuNeed { vendor, count, sharing })
}

#[cfg(test)]
mod tests {
    use super::*;

    type Change = fn(&mut Request);

    fn site(request: &mut Request) -> &mut StageSite {
        request.site.stages.entry("s".to_owned()).or_default()
    }

    fn resolve(change: Change) -> ResolvedStage {
        let stage = Stage::new("s", |_| Ok(()))
            .image(Image::named("own"))
            .gpus(Vendor::Amd, 2)
            .timeout(Duration::from_secs(1))
            .env([("BOTH", "stage"), ("CCACHE_DIR", "/own")])
            .secret("KEY");
        let pipeline = Pipeline::new("p").env([("BOTH", "pipeline"), ("ONE", "pipeline")]);
        let mut request = Request::new("/top");
        change(&mut request);
        ResolvedStage::new(&Arc::new(request), &pipeline.wave([stage.clone()]), &stage)
    }

    #[test]
    fn flags_outrank_the_site_and_the_site_outranks_the_stage() {
        #[rustfmt::skip]
        let table: [(Change, &str); 6] = [
            (|_| {}, "own"),
            (|request| site(request).image = Some("site".into()), "site"),
            (|request| site(request).modules = vec!["rocm".into()], "modules"),
            (|request| { site(request).modules = vec!["rocm".into()]; request.image = Some("flag".into()) }, "flag"),
            (|request| { site(request).modules = vec!["rocm".into()]; request.host = true }, "modules"),
            (|request| { site(request).image = Some("site".into()); request.host = true }, "host"),
        ];
        for (change, expected) in table {
            match resolve(change).location {
                Location::Host => assert_eq!("host", expected),
                Location::Modules(_) => assert_eq!("modules", expected),
                Location::Container { image, .. } => assert_eq!(image.name(), Some(expected)),
            }
        }
    }

    #[test]
    fn one_rule_decides_each_variable() {
        let set = |value: &str| Var::Set(value.into());
        let table: [(Change, &str, Var); 8] = [
            (|_| {}, "ONE", set("pipeline")),
            (|_| {}, "BOTH", set("stage")),
            (
                |request| _ = site(request).env.insert("BOTH".into(), "site".into()),
                "BOTH",
                set("site"),
            ),
            (|_| {}, "CCACHE_DIR", set("/own")),
            (|request| request.site.ccache = Some("/site".into()), "CCACHE_DIR", set("/own")),
            (
                |request| request.untrusted = true,
                "CCACHE_DIR",
                set("/top/.gantry/untrusted/ccache"),
            ),
            (|_| {}, "KEY", Var::Secret),
            (|request| request.untrusted = true, "KEY", Var::Unset),
        ];
        for (change, name, expected) in table {
            assert_eq!(resolve(change).context(&Exec::host()).vars()[name], expected, "{name}");
        }
    }

    #[test]
    fn gpus_labels_and_limits_follow_the_flags() {
        // The GPUs, whether the label counts, the architecture, and the seconds.
        let table: [(Change, &str); 7] = [
            (|_| {}, "2 true - 1"),
            (|request| request.host = true, "2 false - 1"),
            (|request| request.no_gpu = true, "0 true - 1"),
            (|request| request.overrides.build_only = true, "0 false - 1"),
            (|request| request.gpu_arch = "gfx90a".parse().ok(), "2 true gfx90a 1"),
            (|request| request.gpu_arch = "sm_80".parse().ok(), "2 true - 1"),
            (|request| request.timeout = Some(Duration::from_secs(9)), "2 true - 9"),
        ];
        for (change, expected) in table {
            let stage = resolve(change);
            let gpus = stage.gpus.map_or(0, |need| need.count);
            let arch = stage.as_request().gpu_arch.map_or("-".to_owned(), |arch| arch.to_string());
            let seconds = stage.timeout.unwrap().as_secs();
            assert_eq!(format!("{gpus} {} {arch} {seconds}", stage.checks_label), expected);
        }
    }

    #[test]
    fn the_architecture_is_repeated_for_a_stage_that_brings_one_which_builds_for_it() {
        let kernels = Stage::new("kernels", |_| Ok(())).gpus(Vendor::Amd, 1);
        let pack = Stage::using("pack", kernels.output(), |_, ()| Ok(()));
        let ship = Stage::using("ship", pack.output(), |_, ()| Ok(()));
        let lint = Stage::new("lint", |_| Ok(()));
        let pipeline = Pipeline::new("p").wave([kernels, lint]).wave([pack]).wave([ship]);
        let mut request = Request::new("/top");
        request.gpu_arch = "gfx90a".parse().ok();
        let request = Arc::new(request);
        let repeats_it =
            |stage| ResolvedStage::new(&request, &pipeline, stage).as_request().gpu_arch.is_some();
        assert_eq!(Vec::from_iter(pipeline.stages().map(repeats_it)), [true, false, true, true]);
    }

    #[test]
    fn a_secret_with_an_open_value_is_still_withheld_from_the_container_engine() {
        let stage = resolve(|request| {
            request.untrusted = true;
            site(request).env.insert("KEY".into(), "dummy".into());
        });
        let host = stage.withhold_secrets(&Exec::host());
        assert_eq!(host.vars()["KEY"], Var::Unset);
        assert_eq!(stage.context(&host).vars()["KEY"], Var::Set("dummy".into()));
    }
}
