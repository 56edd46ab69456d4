//! Writes recipes as Rust: the text of a new xtask's `main.rs`.

use std::collections::BTreeSet;

use crate::names::{unique, words};
use crate::recipe::{PIPELINE, Recipe};
use crate::variants::Variants;

/// The longest line that a chain of calls may make.
const WIDTH: usize = 100;

/// The whole file, with one function for each recipe.
pub(super) fn source(recipes: &[Recipe], variants: &Variants) -> String {
    let mut taken = BTreeSet::new();
    let mut calls = String::new();
    let mut functions = String::new();
    for recipe in recipes {
        let name = unique(&function_name(&recipe.name), "_", &mut taken);
        calls += &format!("        {name}(),\n");
        functions += &format!("\nfn {name}() -> Stage {{\n{}}}\n", body(recipe, variants));
    }
    let import = if recipes.iter().any(|recipe| !recipe.enable.is_empty()) {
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
{functions}"
    )
}

fn function_name(stage: &str) -> String {
    let mut words = words(stage);
    // The suffix avoids keywords and the prelude's names.
    words.push("STAGE".to_owned());
    let name = words.join("_").to_lowercase();
    if name.starts_with(char::is_alphabetic) { name } else { format!("v{name}") }
}

/// The body of the function that returns the recipe's stage.
fn body(recipe: &Recipe, variants: &Variants) -> String {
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
    if !recipe.enable.is_empty() {
        let options: Vec<_> =
            recipe.enable.iter().map(|name| format!("Opt::{}", variants.of(name))).collect();
        chain.push(format!(".enable([{}])", options.join(", ")));
    }
    match &recipe.preset {
        Some(preset) => chain.push(format!(".run_preset({preset:?})?;")),
        None => chain.extend([".configure()?", ".build()?", ".test()?;"].map(str::to_owned)),
    }
    let indent = "        ";
    let fits = indent.len() + chain.concat().len() <= WIDTH;
    let chain = chain.join(if fits { "" } else { "\n            " });
    let mut body = format!(
        "    Stage::new({:?}, |cx| {{\n{indent}{chain}\n{indent}Ok(())\n    }})\n",
        recipe.name
    );
    if let Some(vendor) = recipe.gpu {
        body += &format!("    .gpus({vendor:?}, 1)\n");
    }
    if recipe.no_tests {
        body += "    .no_tests()\n";
    }
    body
}
