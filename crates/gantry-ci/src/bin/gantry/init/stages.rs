//! Writes recipes as Rust: the text of a new xtask's `main.rs`.

use std::collections::BTreeSet;

use gantry_ci::outline::syntax::is_true;
use gantry_ci::prelude::*;

use super::settings::{Define, Settings};
use crate::cmake_lists::Project;
use crate::names::{unique, words};
use crate::recipe::{PIPELINE, Recipe};
use crate::variants::Variants;

/// The longest line that a chain of calls may make.
const WIDTH: usize = 100;

/// All that the stages have in common.
pub(super) struct Writer<'a> {
    pub(super) project: &'a Project,
    pub(super) variants: &'a Variants,
    pub(super) settings: &'a Settings,
    /// Whether a CI host is to run the stages.
    pub(super) is_hosted: bool,
}

impl Writer<'_> {
    /// The whole file, with one function for each recipe and for each dependency.
    pub(super) fn source(&self, recipes: &[Recipe]) -> String {
        let mut taken = BTreeSet::new();
        let mut dependency_functions = String::new();
        let mut depends_on = Vec::new();
        for dependency in &self.settings.dependencies {
            let name = unique(&function_name(dependency.name(), "DEPENDENCY"), "_", &mut taken);
            let body = joined(&dependency_calls(dependency, self.settings, self.project), 4);
            dependency_functions += &format!("\nfn {name}() -> Dependency {{\n    {body}\n}}\n");
            depends_on.push(format!(".depends_on(&{name}())"));
        }
        let mut calls = String::new();
        let mut functions = String::new();
        for recipe in recipes {
            let name = unique(&function_name(&recipe.name, "STAGE"), "_", &mut taken);
            let body = self.stage_body(recipe, &depends_on);
            calls += &format!("        {name}(),\n");
            functions += &format!("\nfn {name}() -> Stage {{\n{body}}}\n");
        }
        let import = if functions.contains("able([Opt::") {
            "use options::Opt;"
        } else {
            "// With `use options::Opt;`, a stage can add `.enable([Opt::…])` after `cx.cmake(\"main\")`."
        };
        format!(
            "\
//! This project's CI. `cargo xtask ci` runs the stages that this machine can.
//! To add one, copy a function and list it in `main`. A `?` ends the stage if the step failed.

mod options;

use gantry_ci::prelude::*;
{import}

fn main() -> ExitCode {{
    // A wave's stages run in parallel. A second `.wave([..])` would wait for them to pass.
    let stages = [
{calls}    ];
    Xtask::new([Pipeline::new({PIPELINE:?}).wave(stages)]).main()
}}
{functions}{dependency_functions}"
        )
    }

    /// The body of the function that returns the recipe's stage.
    fn stage_body(&self, recipe: &Recipe, depends_on: &[String]) -> String {
        let mut chain = vec!["cx.cmake(\"main\")".to_owned()];
        if let Some(kind) = recipe.cxx {
            chain.push(format!(".cxx({kind:?})"));
        }
        if recipe.uses_nvcc {
            chain.push(".cuda(Nvcc)".to_owned());
        }
        if recipe.sets_gpu_arch {
            chain.push(".for_gpu_arch()".to_owned());
        }
        chain.extend_from_slice(depends_on);
        chain.extend(self.variable_calls(recipe));
        let mut comment = "";
        if recipe.finds_no_tests {
            comment =
                "        // Once the project has tests, add `.test()?` and remove `.no_tests()`.\n";
            chain.extend(recipe.configure_preset.iter().map(|name| format!(".preset({name:?})?")));
            chain.extend([".configure()?", ".build()?;"].map(str::to_owned));
        } else if let Some(preset) = &recipe.preset {
            chain.push(format!(".run_preset({preset:?})?;"));
        } else {
            chain.extend([".configure()?", ".build()?", ".test()?;"].map(str::to_owned));
        }
        let name = &recipe.name;
        let chain = joined(&chain, 8);
        let mut body = format!(
            "    Stage::new({name:?}, |cx| {{\n{comment}        {chain}\n        Ok(())\n    }})\n"
        );
        if let Some(vendor) = recipe.gpu {
            body += &format!("    .gpus({vendor:?}, 1)\n");
        }
        if let Some(label) = label(recipe, self.is_hosted) {
            body += &format!("    .label({label:?})\n");
        }
        if recipe.no_tests || recipe.finds_no_tests {
            body += "    .no_tests()\n";
        }
        body
    }

    /// The calls that set the tree's variables, typed where they are the project's options.
    fn variable_calls(&self, recipe: &Recipe) -> Vec<String> {
        let variant = |option: &str| format!("Opt::{}", self.variants.of(option));
        let turned_on = |name: &String| Define { name: name.clone(), value: "ON".to_owned() };
        let of_recipe: Vec<_> = recipe.enable.iter().map(turned_on).collect();
        let mut enabled = Vec::new();
        let mut disabled = Vec::new();
        let mut calls = Vec::new();
        for define in of_recipe.iter().chain(self.settings.for_project(self.project)) {
            let is_option = self.project.options.contains_key(define.bare_name());
            let is_off = ["OFF", "FALSE", "NO", "N", "0"].contains(&&*define.value.to_uppercase());
            if is_option && is_true(&define.value) {
                enabled.push(variant(define.bare_name()));
            } else if is_option && is_off {
                disabled.push(variant(define.bare_name()));
            } else {
                calls.push(define_call(define));
            }
        }
        for (method, options) in [("disable", disabled), ("enable", enabled)] {
            if !options.is_empty() {
                calls.insert(0, format!(".{method}([{}])", options.join(", ")));
            }
        }
        calls
    }
}

/// The label that keeps the recipe's job off a CI host's plain runners, on which it could only fail.
///
/// A machine gets a GPU's label by having one. `oneapi` must be claimed, so it is only for a host.
pub(super) fn label(recipe: &Recipe, is_hosted: bool) -> Option<&'static str> {
    match recipe.gpu {
        Some(Nvidia) => Some("nvidia"),
        Some(Amd) => Some("amd"),
        _ if is_hosted && recipe.cxx == Some(Icpx) => Some("oneapi"),
        _ => None,
    }
}

/// The chain of calls that describes a dependency, with the variables that are meant for it.
pub(super) fn dependency_calls(
    dependency: &Dependency,
    settings: &Settings,
    project: &Project,
) -> Vec<String> {
    let mut chain = vec![dependency.as_rust(&project.source)];
    for define in settings.for_dependency(dependency, project) {
        chain.push(format!(".setup(|tree| tree{})", define_call(define)));
    }
    chain
}

pub(super) fn define_call(define: &Define) -> String {
    format!(".define({:?}, {:?})", define.name, define.value)
}

/// A chain of calls that starts at this indent, on one line if it fits.
fn joined(chain: &[String], indent: usize) -> String {
    if indent + chain.concat().len() <= WIDTH {
        return chain.concat();
    }
    chain.join(&format!("\n{}", " ".repeat(indent + 4)))
}

/// The suffix avoids keywords and the prelude's names.
fn function_name(name: &str, suffix: &str) -> String {
    let mut words = words(name);
    words.push(suffix.to_owned());
    let name = words.join("_").to_lowercase();
    if name.starts_with(char::is_alphabetic) { name } else { format!("v{name}") }
}
