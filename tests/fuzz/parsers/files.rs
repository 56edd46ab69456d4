//! What users type, and the files that they keep.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::str::FromStr;

use gantry_bundle::Bundle;
use gantry_ci::cmake::{Dependency, Presets, Shard};
use gantry_ci::exec::{Cancel, Exec};
use gantry_ci::gpu::Arch;
use gantry_ci::outline::{Outline, Reach};
use gantry_ci::pipeline::{Label, Site};
use gantry_ci::toolchain::Version;
use gantry_import::Import;
use gantry_sim::{Definitions, Variant};
use gantry_stats::Stats;

use super::saved_as;

/// A value goes to a cluster's job as text, and must mean the same there.
pub fn words(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    let _ = text.parse::<Dependency>();
    let text = text.trim_end();
    survives::<Label>(text)
        | survives::<Version>(text)
        | survives::<Arch>(text)
        | survives::<Shard>(text)
}

fn survives<T: FromStr + Display + Debug>(text: &str) -> bool {
    let Ok(value) = text.parse::<T>() else { return false };
    let again = value.to_string().parse::<T>().ok().map(|again| again.to_string());
    assert_eq!(again, Some(value.to_string()), "{value:?}");
    true
}

/// A refusal names the file.
pub fn site(input: &[u8]) -> bool {
    let (_folder, file) = saved_as("gantry.toml", input);
    let Err(error) = Site::read(&file) else { return true };
    assert!(error.to_string().contains("gantry.toml"), "{error}");
    false
}

/// A refusal names its line, and the report lists a gap exactly if the Rust has one.
pub fn jenkinsfile(input: &[u8]) -> bool {
    let text = String::from_utf8_lossy(input);
    match Import::read(&text, "Jenkinsfile", "project") {
        Ok(import) => {
            let files = import.files(&|option| option.to_owned(), &[], false);
            let has_gap = files["xtask/src/main.rs"].contains("to_do(");
            assert_eq!(import.report().to_string().contains("To do, each"), has_gap);
            true
        }
        Err(error) => {
            assert!(error.to_string().starts_with("line "), "{error}");
            false
        }
    }
}

/// No two presets that can be used have the same name.
pub fn presets(input: &[u8]) -> bool {
    let (folder, _) = saved_as("CMakePresets.json", input);
    let Ok(presets) = Presets::read(&Exec::host(), folder.path()) else { return false };
    presets.left_out();
    let Ok(usable) = presets.usable() else { return false };
    let by_name = BTreeMap::from_iter(usable.iter().map(|preset| (&preset.name, preset)));
    assert_eq!(by_name.len(), usable.len());
    true
}

/// The quick look at a project is never surer than the whole one.
pub fn cmake_lists(input: &[u8]) -> bool {
    let (folder, _) = saved_as("CMakeLists.txt", input);
    let whole = Outline::of(folder.path(), &BTreeMap::new());
    let quick = Outline::of_gpu_and_tests(folder.path(), &BTreeMap::new());
    assert!(quick.enables("CUDA") != Reach::Surely || whole.enables("CUDA") == Reach::Surely);
    whole.enables("CUDA") != Reach::Never
}

/// Each simulation's folder is below the run's.
pub fn suites(input: &[u8]) -> bool {
    let (folder, _) = saved_as("apps/define-fuzz.yml", input);
    let configs = folder.path().join("configs");
    std::fs::create_dir(&configs).unwrap();
    std::fs::write(configs.join("define-fuzz.yml"), "GPU:\n  base_file: gpu.config\n").unwrap();
    let variant = Variant::new("any").suites(["apps"]).configs(["GPU"]);
    let Ok(definitions) = Definitions::load(&folder) else { return false };
    let Ok(simulations) = definitions.simulations(&variant) else { return false };
    for folder in simulations.iter().map(|simulation| simulation.folder()) {
        assert!(!folder.starts_with('/') && folder.split('/').all(|name| name != ".."), "{folder}");
    }
    true
}

/// An archive that was written once does not change when it is read and written again.
pub fn statistics(input: &[u8]) -> bool {
    let Ok(stats) = Stats::from_csv(input) else { return false };
    let written = stats.to_csv();
    assert_eq!(Stats::from_csv(written.as_bytes()).unwrap().to_csv(), written);
    true
}

/// A bundle that is refused leaves nothing behind.
pub fn bundle(input: &[u8]) -> bool {
    let (folder, file) = saved_as("trees.bundle", input);
    let Ok(bundle) = Bundle::open(&file) else { return false };
    let root = folder.path().join("root");
    if bundle.unpack(&root, &Cancel::new()).is_err() {
        assert_eq!(std::fs::read_dir(&root).unwrap().count(), 0);
    }
    true
}
