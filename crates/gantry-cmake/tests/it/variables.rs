//! Which value a variable gets when several set it.

use std::sync::Arc;

use gantry_cmake::{Exec, Tree, Workspace};
use gantry_exec::Recorder;

use crate::project::Project;

/// The `-D` flags for `name` with which `describe` would configure its last tree.
fn flags_for(name: &str, describe: impl FnOnce(&mut Workspace) -> Tree) -> Vec<String> {
    let recorder = Arc::new(Recorder::default());
    let mut workspace = Workspace::new(Exec::new(recorder.clone()), "/source", "/work");
    describe(&mut workspace).configure().map(drop).unwrap();
    let configure = recorder.commands().pop().unwrap();
    let words = configure.get_argv().iter().map(|word| word.to_string_lossy().into_owned());
    words.filter(|word| word.starts_with(&format!("-D{name}"))).collect()
}

#[test]
fn a_name_is_one_variable_with_or_without_its_type() {
    let flags = flags_for("X", |it| it.tree("main").define("X:BOOL", "ON").define("X", "OFF"));
    assert_eq!(flags, ["-DX=OFF"]);
    let flags = flags_for("CMAKE_CXX_FLAGS", |workspace| {
        workspace.tree("main").define("CMAKE_CXX_FLAGS:STRING", "-g").cxx_flags(["-O2"])
    });
    assert_eq!(flags, ["-DCMAKE_CXX_FLAGS:STRING=-g -O2"]);
}

#[test]
fn what_a_tree_installed_comes_before_the_users_prefixes() {
    let flags = flags_for("CMAKE_PREFIX_PATH", |workspace| {
        workspace.overrides.defines.insert("CMAKE_PREFIX_PATH".into(), "/opt/x".into());
        let built = workspace.tree("main").configure().unwrap().build().unwrap();
        workspace.tree("example").against(&built.install().unwrap())
    });
    assert_eq!(flags, ["-DCMAKE_PREFIX_PATH=/work/install/main;/opt/x"]);
}

#[test]
fn an_architecture_goes_to_its_own_vendors_variable() {
    let cases = [
        ("sm_80", vec!["-DCMAKE_CUDA_ARCHITECTURES=80"]),
        ("gfx90a", vec!["-DCMAKE_HIP_ARCHITECTURES=gfx90a"]),
        ("intel_gpu_pvc", vec![]),
    ];
    for (arch, expected) in cases {
        let mut flags = flags_for("CMAKE_", |workspace| {
            workspace.gpu_arch = Some(arch.parse().unwrap());
            workspace.tree("main").for_gpu_arch()
        });
        flags.retain(|flag| flag.contains("ARCHITECTURES"));
        assert_eq!(flags, expected);
    }
}

#[test]
fn a_typed_name_chooses_the_build_tool_once() {
    let project = Project::new("NONE", "");
    let tree = project.workspace("work").tree("main").define("CMAKE_MAKE_PROGRAM:FILEPATH", "make");
    assert!(tree.configure().unwrap().build().unwrap().dir().join("Makefile").exists());
}

#[test]
fn the_sites_environment_outranks_a_trees_and_that_outranks_a_presets() {
    let commands = r#"add_test(NAME a COMMAND sh -c "test $ENV{A}$ENV{B}$ENV{C}$A$B$C = stpstq")"#;
    let project = Project::new("NONE", commands);
    let presets = r#"{"version": 3,
        "configurePresets": [{"name": "p", "environment": {"A": "p", "B": "p", "C": "p"}}],
        "testPresets": [{"name": "q", "configurePreset": "p",
            "environment": {"A": "q", "B": "q", "C": "q"}}]}"#;
    project.write("CMakePresets.json", presets);
    let mut workspace = project.workspace("work");
    workspace.site_env.insert("A".into(), "s".into());
    workspace.tree("main").env("A", "t").env("B", "t").run_preset("q").unwrap();
}
