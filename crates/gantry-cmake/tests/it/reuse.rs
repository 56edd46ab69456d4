//! Which runs keep a tree, and when they give it up.

use gantry_cmake::{Error, Narrowing, Workspace};
use gantry_exec::{Cancel, Event, cmd};

use crate::project::Project;

/// Builds, makes `change` to an incremental run, builds again, and looks for `note`.
#[track_caller]
fn check(change: impl FnOnce(&mut Workspace), note: &str) {
    let project = Project::new("NONE", "");
    let mut workspace = project.workspace("work");
    let left_behind =
        workspace.tree("main").configure().unwrap().build().unwrap().dir().join("left");
    std::fs::write(&left_behind, "").unwrap();
    workspace.overrides.incremental = true;
    change(&mut workspace);
    workspace.tree("main").configure().unwrap().build().unwrap();
    let notes = project.notes();
    assert!(notes.contains(note), "{notes}");
    assert_eq!(left_behind.exists(), note == "is kept");
}

fn with_variable(name: &str) -> impl FnOnce(&mut Workspace) {
    move |workspace| workspace.exec = workspace.exec.with_env([(name, "1")])
}

#[test]
fn only_the_edit_loop_keeps_a_tree() {
    check(|_| {}, "is kept");
    for mask in ["CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"] {
        check(with_variable(mask), "is kept");
    }
    check(|it| it.overrides.incremental = false, "");
    let narrowed = |workspace: &mut Workspace| {
        workspace.overrides.incremental = false;
        workspace.overrides.narrowing.insert(Narrowing::default()).tree = "main".into();
    };
    check(narrowed, "is kept");
}

#[test]
fn a_tree_starts_empty_and_says_why() {
    check(with_variable("SITE_KNOB"), "the variable SITE_KNOB changed");
    check(|it| it.overrides.defines.extend([("A".into(), "1".into())]), "an option changed");
    check(|it| it.image = Some("sha256:1".into()), "the image changed");
    check(|it| it.gpu_arch = "sm_80".parse().ok(), "the GPU architecture changed");
    check(|it| it.overrides.cxx = Some("g++".into()), "changed");
    check(|it| it.overrides.clean = true, "--clean was given");
}

#[test]
fn an_interrupted_build_is_not_kept() {
    let project = Project::new("NONE", "add_custom_target(t ALL sh ${CMAKE_SOURCE_DIR}/t.sh)");
    project.write("t.sh", "echo started; sleep 600");
    let mut workspace = project.workspace("work");
    workspace.overrides.incremental = true;
    workspace.tree("main").configure().map(drop).unwrap();

    let mut stopped = workspace.clone();
    let cancel = Cancel::new();
    stopped.exec = workspace.exec.with_cancel(cancel.clone()).on_event(move |event| {
        if matches!(event, Event::Started(cmd) if cmd.get_title() == "build main") {
            cancel.cancel("a fault");
        }
    });
    stopped.tree("main").configure().unwrap().build().unwrap_err();
    workspace.tree("main").configure().map(drop).unwrap();
    assert!(project.notes().contains("its last build did not finish"));
}

#[test]
fn a_source_that_the_stage_unpacks_is_never_built_in_a_kept_tree() {
    let project = Project::new("NONE", "file(COPY data DESTINATION .)\nadd_test(a grep good data)");
    let mut workspace = project.workspace("work");
    workspace.overrides.incremental = true;
    let run = |data: &str| {
        project.write("data", data);
        let unpack =
            "mkdir -p ../work && cp -r . ../work/dep && touch -t 200001010000 ../work/dep/*";
        workspace.exec.run(cmd!("sh", "-c", unpack).dir(project.path("")))?;
        workspace.tree("dep").source(project.path("../work/dep")).configure()?.build()?.test()
    };
    run("good").unwrap();
    assert!(matches!(run("bad"), Err(Error::TestsFailed(_))));
}

#[test]
fn a_projects_own_testing_folder_keeps_its_tests() {
    let project = Project::new("NONE", "add_test(NAME a COMMAND true)\nadd_subdirectory(Testing)");
    project.write("Testing/CMakeLists.txt", "add_test(b grep good ../../../../source/data)");
    project.write("data", "good");
    let built = project.workspace("work").tree("main").configure().unwrap().build().unwrap();
    built.test().unwrap();
    project.write("data", "bad");
    assert!(matches!(built.test(), Err(Error::TestsFailed(_))));
}

#[test]
fn an_old_install_is_seen_neither_by_configure_nor_after_the_next() {
    let commands = "install(DIRECTORY data DESTINATION .)
        if(EXISTS ${CMAKE_INSTALL_PREFIX}/stale)\nmessage(FATAL_ERROR stale)\nendif()";
    let project = Project::new("NONE", commands);
    project.write("data/a", "1");
    let workspace = project.workspace("work");
    for _ in 0..2 {
        let built = workspace.tree("main").configure().unwrap().build().unwrap();
        let stale = built.install().unwrap().prefix().join("stale");
        std::fs::write(&stale, "").unwrap();
        built.install().unwrap();
        assert!(!stale.exists());
        std::fs::write(&stale, "").unwrap();
    }
}

#[test]
fn two_different_trees_cannot_share_a_name_while_both_are_in_use() {
    let project = Project::new("NONE", "add_test(NAME a COMMAND ${PROGRAM})");
    let workspace = project.workspace("work");
    let tree = |program| workspace.tree("main").define("PROGRAM", program);
    let first = tree("false").configure().unwrap().build().unwrap();
    let refusal = tree("true").configure().unwrap_err().to_string();
    assert!(refusal.contains("two different trees are named `main`"), "{refusal}");
    tree("false").configure().map(drop).unwrap();
    assert!(matches!(first.test(), Err(Error::TestsFailed(_))));
    drop(first);
    tree("true").configure().unwrap().build().unwrap().test().unwrap();
}
