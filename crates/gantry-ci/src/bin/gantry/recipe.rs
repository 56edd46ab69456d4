//! Derives stages from a project's presets, languages and options.
//!
//! `gantry ci` runs them, and `gantry init` writes them as Rust.

use std::collections::BTreeSet;

use gantry_ci::cmake::{Preset, Presets};
use gantry_ci::exec::support::is_name_character;
use gantry_ci::gpu::Vendor;
use gantry_ci::prelude::*;
use gantry_ci::toolchain::Kind;

use crate::cmake_lists::Project;
use crate::cmake_syntax::is_true;
use crate::names::unique;

pub(crate) const PIPELINE: &str = "project";

/// The subjects of options that build a project's tests. See [`Project::subject`].
const TESTS: [&str; 6] = ["TEST", "TESTS", "TESTING", "UNITTEST", "UNITTESTS", "UNITTESTING"];

/// A back end that an option may turn on, with the C++ compiler and the GPU that it needs.
struct BackEnd {
    subject: &'static str,
    cxx: Option<Kind>,
    gpu: Option<Vendor>,
}

const BACK_ENDS: [BackEnd; 4] = [
    BackEnd { subject: "OPENMP", cxx: None, gpu: None },
    BackEnd { subject: "CUDA", cxx: None, gpu: Some(Nvidia) },
    BackEnd { subject: "HIP", cxx: Some(Hipcc), gpu: Some(Amd) },
    BackEnd { subject: "SYCL", cxx: Some(Icpx), gpu: None },
];

/// A description of one stage, which can be run or written as Rust.
#[derive(Debug, Clone, Default)]
pub(crate) struct Recipe {
    pub(crate) name: String,
    pub(crate) preset: Option<String>,
    pub(crate) enable: Vec<String>,
    pub(crate) cxx: Option<Kind>,
    pub(crate) uses_nvcc: bool,
    pub(crate) gpu: Option<Vendor>,
    pub(crate) sets_gpu_arch: bool,
    pub(crate) no_tests: bool,
}

impl Recipe {
    /// A recipe with the project's defaults, but with its tests turned on.
    pub(crate) fn default_of(project: &Project) -> Self {
        let mut enable = Vec::new();
        for (name, switch) in &project.options {
            if switch.is_own && !switch.is_on && TESTS.contains(&project.subject(name).as_str()) {
                enable.push(name.clone());
            }
        }
        let gpu = language_gpu(project);
        Self {
            name: "default".to_owned(),
            enable,
            uses_nvcc: gpu == Some(Nvidia),
            gpu,
            sets_gpu_arch: gpu.is_some(),
            ..Self::default()
        }
    }

    /// One recipe for each back end whose option is off by default.
    pub(crate) fn of_back_ends(project: &Project) -> Vec<Self> {
        let default = Self::default_of(project);
        let mut recipes = Vec::new();
        for back_end in BACK_ENDS {
            let found = project
                .options
                .iter()
                .find(|(name, switch)| !switch.is_on && project.subject(name) == back_end.subject);
            let Some((option, _)) = found else { continue };
            let mut enable = default.enable.clone();
            enable.push(option.clone());
            let gpu = back_end.gpu.or(default.gpu);
            recipes.push(Self {
                name: back_end.subject.to_lowercase(),
                enable,
                cxx: back_end.cxx,
                uses_nvcc: gpu == Some(Nvidia),
                gpu,
                sets_gpu_arch: gpu.is_some(),
                ..Self::default()
            });
        }
        recipes
    }

    /// One recipe for each usable preset. Fails if the presets are invalid.
    pub(crate) fn of_presets(project: &Project, presets: &Presets) -> Result<Vec<Self>> {
        let mut taken = BTreeSet::new();
        let mut recipes = Vec::new();
        for preset in presets.usable()? {
            let sets = |variable| preset.variables.contains_key(variable);
            let gpu = preset_gpu(project, &preset).or(language_gpu(project));
            let has_arch = sets("CMAKE_CUDA_ARCHITECTURES") || sets("CMAKE_HIP_ARCHITECTURES");
            recipes.push(Self {
                name: unique(&stage_name(&preset.name), "-", &mut taken),
                uses_nvcc: project.is_written_in("CUDA") && !sets("CMAKE_CUDA_COMPILER"),
                gpu,
                sets_gpu_arch: gpu.is_some() && !has_arch,
                no_tests: !preset.has_tests,
                preset: Some(preset.name.clone()),
                ..Self::default()
            });
        }
        Ok(recipes)
    }

    /// The stage that runs this recipe. `init::stages` writes the same steps as source.
    pub(crate) fn into_stage(self) -> Stage {
        let gpu = self.gpu;
        let no_tests = self.no_tests;
        let mut stage = Stage::new(self.name.clone(), move |cx| {
            let mut tree = cx.cmake("main").enable(self.enable.iter().cloned().map(Named));
            if let Some(cxx) = self.cxx {
                tree = tree.cxx(cxx);
            }
            if self.uses_nvcc {
                tree = tree.cuda(Nvcc);
            }
            if self.sets_gpu_arch {
                tree = tree.for_gpu_arch();
            }
            match &self.preset {
                Some(preset) => tree.run_preset(preset)?,
                None => tree.configure()?.build()?.test()?,
            }
            Ok(())
        });
        if let Some(vendor) = gpu {
            stage = stage.gpus(vendor, 1);
        }
        if no_tests {
            stage = stage.no_tests();
        }
        stage
    }
}

/// The GPU of the first back end that the preset turns on and that needs one.
fn preset_gpu(project: &Project, preset: &Preset) -> Option<Vendor> {
    let turns_on = |subject: &str| {
        preset
            .variables
            .iter()
            .any(|(name, value)| is_true(value) && project.subject(name) == subject)
    };
    BACK_ENDS.iter().filter(|back_end| turns_on(back_end.subject)).find_map(|back_end| back_end.gpu)
}

/// The GPU that the project's languages always need.
fn language_gpu(project: &Project) -> Option<Vendor> {
    if project.is_written_in("CUDA") {
        Some(Nvidia)
    } else if project.is_written_in("HIP") {
        Some(Amd)
    } else {
        None
    }
}

/// Makes a valid stage name from a preset's name, which may be any text.
fn stage_name(preset: &str) -> String {
    let parts = preset.split(|c| !is_name_character(c));
    let name = parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("-");
    let is_valid = name.starts_with(char::is_alphanumeric) && name != PIPELINE;
    if is_valid { name } else { format!("preset-{name}") }
}
