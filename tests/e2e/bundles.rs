//! `--build-to` and `--test-from`: a stage built on one machine and tested on another.

use gantry_ci::pipeline::record::{Run, Verdict};

use crate::adoption::gantry;
use crate::containers::assert_no_container;
use crate::machines::with_nvidia;
use crate::sandbox::{Outcome, Sandbox, fixture, xtask};

/// A project whose build makes the file that its test reads.
pub const ANSWERING: &str =
    "add_custom_target(everything ALL cp ${CMAKE_SOURCE_DIR}/answer.in answer)
add_test(NAME answers COMMAND grep good answer)";

pub fn answering() -> Sandbox {
    let sandbox = Sandbox::scripted(ANSWERING);
    sandbox.write("answer.in", "good");
    sandbox
}

/// Builds `stage` into `../bundle`, and leaves nothing else of that job.
fn build(sandbox: &Sandbox, stage_and_flags: &str) {
    sandbox.fixture(&format!("ci {stage_and_flags} --build-to ../bundle")).exits(0);
    assert_eq!(sandbox.record().verdict, Verdict::Partial);
    sandbox.sh("rm -r .gantry").exits(0);
}

fn test(sandbox: &Sandbox, stage_and_flags: &str) -> Outcome {
    sandbox.fixture(&format!("ci {stage_and_flags} --test-from ../bundle"))
}

fn titles(sandbox: &Sandbox) -> String {
    let steps = sandbox.record().stages.remove(0).steps;
    steps.into_iter().map(|step| step.title).collect::<Vec<_>>().join(", ")
}

#[test]
fn two_trees_and_an_install_are_tested_with_no_compiler_and_no_objects() {
    let sandbox = Sandbox::of("numerics");
    sandbox.fixture("ci two-trees --build-to ../bundle").exits(0).never_says("the last step");
    let built = "configure main, build main, install main, configure example, build example";
    assert_eq!(titles(&sandbox), built);
    sandbox.sh("rm -r .gantry").exits(0);

    for program in ["c++", "g++", "cc", "make", "ninja", "ccache"] {
        sandbox.stand_in(program, "touch ../compiled; exit 1");
    }
    test(&sandbox, "two-trees").exits(0).says("the last step");
    assert_eq!(titles(&sandbox), "test main, test example, echo");
    assert_eq!(sandbox.record().verdict, Verdict::Passed);
    assert!(sandbox.stage("two-trees").tools.iter().any(|tool| tool.kind == "gcc"));
    assert_eq!(sandbox.sh("find .. -name '*.o' -o -name compiled").stdout, "");
}

#[test]
fn each_of_the_stages_own_commands_runs_in_exactly_one_job() {
    let sandbox = answering();
    sandbox.write("any.sh", "echo $1 >> ../ran; echo $1-$(wc -l < ../ran)");
    build(&sandbox, "commands");
    assert_eq!(sandbox.read("../ran"), "before\n");
    test(&sandbox, "commands").exits(0).says("before-1 and after-3");
    assert_eq!(sandbox.read("../ran"), "before\nbetween\nafter\n");
}

#[test]
fn a_stage_that_cannot_be_split_says_why_and_leaves_no_bundle() {
    let mut sandbox = answering();
    sandbox.set("DEPLOY_TOKEN", "a-long-secret");
    sandbox.write("any.sh", "echo $DEPLOY_TOKEN");
    for (stage, why) in [
        ("misordered", "run it with cx.build"),
        ("renamed", "give the second another name"),
        ("remade", "builds after tests"),
        ("unbuilt", "no step that builds"),
        ("commands", "printed a secret"),
    ] {
        build(&sandbox, "fickle");
        sandbox
            .fixture(&format!("ci {stage} --build-to ../bundle"))
            .exits(2)
            .last_screen()
            .says(why);
        assert!(!sandbox.path("../bundle").exists(), "{stage} left an earlier bundle");
    }
    sandbox.fixture("ci halves --build-to ../bundle").exits(2).says("a bundle holds one stage");
    sandbox.fixture("ci fickle --build-to answer.in").exits(2).says("which is no bundle");
    assert_eq!(sandbox.read("answer.in"), "good");
}

#[test]
fn a_bundle_of_other_options_or_other_steps_is_refused() {
    let mut sandbox = answering();
    build(&sandbox, "fickle -D FAST=ON");
    test(&sandbox, "fickle").exits(2).says("the option FAST differs");
    test(&sandbox, "fickle -D FAST=OFF").exits(2).says("the option FAST differs");
    test(&sandbox, "fickle -D FAST=ON --cxx g++").exits(2).says("the C++ compiler differs");
    test(&sandbox, "renamed").exits(2).says("of another stage: name halves/fickle");
    sandbox.write("../flags.toml", "[stages.fickle]\nenv = { CXXFLAGS = '-DNDEBUG' }");
    test(&sandbox, "fickle -D FAST=ON --site ../flags.toml").exits(2).says("CXXFLAGS differs");
    sandbox.edit("../flags.toml", "CXXFLAGS", "LDFLAGS");
    test(&sandbox, "fickle -D FAST=ON --site ../flags.toml").exits(2).says("LDFLAGS differs");
    test(&sandbox, "fickle -D FAST=ON").exits(0);

    sandbox.set("SECOND_TREE", "yes");
    test(&sandbox, "fickle -D FAST=ON").exits(2).says("without the step configure second");
    build(&sandbox, "fickle");
    sandbox.unset("SECOND_TREE");
    test(&sandbox, "fickle").exits(2).says("only the bundle has the step configure second");

    sandbox.fixture("ci fickle --target everything --build-to ../bundle").exits(0);
    test(&sandbox, "fickle").exits(2).says("the list of targets differs");
}

#[test]
fn a_preset_that_extends_the_path_is_the_same_on_a_machine_with_another() {
    let mut sandbox = answering();
    let preset = r#"{ "name": "dev", "environment": { "PATH": "/opt/tools:$penv{PATH}" } }"#;
    sandbox.write(
        "CMakePresets.json",
        format!(r#"{{ "version": 3, "configurePresets": [{preset}] }}"#),
    );
    gantry(&sandbox, "ci --build-to ../bundle").exits(0);
    sandbox.set("PATH", format!("/elsewhere:{}", std::env::var("PATH").unwrap()));
    gantry(&sandbox, "ci --test-from ../bundle").exits(0);
    assert_eq!(sandbox.record().verdict, Verdict::Passed);
}

#[test]
fn a_bundle_of_other_sources_is_refused() {
    let sandbox = answering();
    build(&sandbox, "fickle");
    for (change, undo, why) in [
        ("echo bad > answer.in", "printf good > answer.in", "answer.in differs"),
        ("touch more.cpp", "rm more.cpp", "more.cpp is new"),
        ("mv answer.in ..", "mv ../answer.in .", "answer.in is missing"),
    ] {
        sandbox.sh(change).exits(0);
        test(&sandbox, "fickle").exits(2).says("of other sources").says(why);
        assert_eq!(sandbox.record().tests.total, 0);
        sandbox.sh(undo).exits(0);
    }
    test(&sandbox, "fickle").exits(0);
}

#[test]
fn the_sources_of_a_default_source_are_the_whole_repositorys() {
    let sandbox = answering();
    sandbox.sh("mkdir app && mv CMakeLists.txt app && git init -q").exits(0);
    sandbox.edit("app/CMakeLists.txt", "/answer.in", "/../answer.in");
    build(&sandbox, "nested");
    test(&sandbox, "nested").exits(0);
    sandbox.write("answer.in", "bad");
    test(&sandbox, "nested").exits(2).says("of other sources: answer.in differs");

    // Each job may have cloned it into a folder that the repository ignores.
    sandbox.write(".gitignore", "/app\n");
    build(&sandbox, "nested");
    sandbox.append("app/CMakeLists.txt", "# A later commit.");
    test(&sandbox, "nested").exits(2).says("of other sources: app/CMakeLists.txt differs");
}

#[test]
fn nothing_of_an_earlier_run_is_left_in_the_folder_that_is_tested() {
    let sandbox = answering();
    let folder = ".gantry/stages/halves/commands";
    sandbox.write("any.sh", format!("[ $1 != after ] || [ ! -e {folder}/result ]"));
    build(&sandbox, "commands");
    sandbox.write(&format!("{folder}/result"), "of yesterday");
    test(&sandbox, "commands").exits(0);

    sandbox.write("../outside/result", "precious");
    sandbox.sh(&format!("rm -r {folder} && ln -s $PWD/../outside {folder}")).exits(0);
    test(&sandbox, "commands").exits(0);
    assert_eq!(sandbox.sh("ls ../outside").stdout, "result\n");

    sandbox.sh(&format!("cp ../bundle {folder}")).exits(0);
    sandbox.fixture(&format!("ci commands --test-from {folder}/bundle")).exits(2).says("move it");
    assert!(sandbox.path(folder).join("bundle").exists());
}

#[test]
fn the_jobs_own_files_in_the_checkout_are_no_sources() {
    let sandbox = answering();
    sandbox.fixture("ci fickle --build-to stage.bundle --out built > build.log").exits(0);
    sandbox.fixture("ci fickle --test-from stage.bundle --out tested > test.log").exits(0);
}

#[test]
fn what_a_build_writes_in_the_checkout_is_never_taken_from_an_older_one() {
    let sandbox = answering();
    sandbox.write(".gitignore", "mesh\n");
    sandbox.write("any.sh", "[ $1 != before ] || echo new > mesh");
    sandbox.sh("git init -q").exits(0);
    build(&sandbox, "commands");
    test(&sandbox, "commands").exits(0);
    sandbox.write("mesh", "old");
    test(&sandbox, "commands").exits(2).says("the build wrote mesh into its checkout");

    sandbox.write("any.sh", "echo better >> answer.in");
    let outcome = sandbox.fixture("ci commands --build-to ../bundle").exits(2);
    outcome.says("the sources changed during the build (answer.in differs)");
}

#[test]
fn a_cut_or_corrupt_bundle_is_refused_even_beside_the_trees_that_it_was_made_of() {
    let sandbox = answering();
    sandbox.fixture("ci fickle --build-to ../bundle").exits(0);
    let whole = std::fs::read(sandbox.path("../bundle")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 100] ^= 1;
    for (bytes, why) in [
        (&whole[..whole.len() - 1], "cut short"),
        (&whole[..40], "cut short"),
        (&flipped[..], "corrupt"),
        (&b"PK and some more bytes of a zip file"[..], "not a Gantry bundle"),
    ] {
        sandbox.write("../bundle", bytes);
        test(&sandbox, "fickle").exits(2).says(why);
        assert_eq!(sandbox.record().tests.total, 0);
    }
    sandbox.write("../bundle", whole);
    sandbox.write(".gantry/stages/halves/fickle/.gantry-partial-of-a-killed-job/big", "");
    test(&sandbox, "fickle").exits(0);
    assert_eq!(sandbox.sh("find .gantry -name big").stdout, "");
    sandbox.fixture("ci fickle --test-from ../absent").exits(2).says("there is no bundle at");
}

#[test]
fn a_bundle_of_kept_trees_or_of_a_stranger_never_passes_as_a_clean_one() {
    let sandbox = answering();
    build(&sandbox, "fickle --incremental");
    test(&sandbox, "fickle").exits(0).says("no clean build");
    assert_eq!(sandbox.record().verdict, Verdict::Partial);
    sandbox.fixture("ci fickle --untrusted --build-to ../bundle").exits(0);
    test(&sandbox, "fickle").exits(2).says("give --untrusted");
    test(&sandbox, "fickle --untrusted").exits(0);
}

#[test]
fn a_gpu_stage_is_built_without_one_and_tested_only_on_what_it_was_built_for() {
    let sandbox = answering();
    sandbox.fixture("ci late1 --build-to ../bundle").exits(2).says("give `ci` --gpu-arch");
    sandbox.append("gantry.toml", "[stages.late1]\ngpu-arch = 'sm_80'");
    build(&sandbox, "late1");
    test(&sandbox, "late1").exits(3).says("no NVIDIA GPU is here");
    with_nvidia(&sandbox, &["7.0"]);
    test(&sandbox, "late1").exits(3).says("built for sm_80").says("(sm_70");
    with_nvidia(&sandbox, &["7.0", "8.0"]);
    test(&sandbox, "late1 --gpu-arch sm_70").exits(2).says("built for sm_80, not for sm_70");
    test(&sandbox, "late1").exits(0).says("leased NVIDIA Card GPU-1");
    build(&sandbox, "late2 --no-gpu");
    test(&sandbox, "late2").exits(2).says("built for no GPU");
    test(&sandbox, "late2 --no-gpu").exits(0);
}

#[test]
#[cfg(target_arch = "x86_64")]
fn only_a_native_build_is_refused_by_a_processor_that_lacks_a_feature() {
    let mut sandbox = Sandbox::scripted(
        "enable_language(C)\nadd_executable(t t.c)\ntarget_compile_options(t PRIVATE ${TUNING})
        add_test(NAME t COMMAND t)",
    );
    sandbox.write("t.c", "int main(void) { return 0; }");
    sandbox.set("GANTRY_SYSROOT", sandbox.path("../root"));
    for (flags, code) in [("-D TUNING=-O2", 0), ("-D TUNING=-march=native", 3)] {
        sandbox.write("../root/proc/cpuinfo", "flags : sse2 avx2 avx512f hypervisor\n");
        build(&sandbox, &format!("fickle {flags}"));
        sandbox.write("../root/proc/cpuinfo", "flags : sse2 avx2\n");
        let outcome = test(&sandbox, &format!("fickle {flags}")).exits(code);
        assert_eq!(outcome.text().contains("this one lacks avx512f:"), code == 3);
    }
}

#[test]
#[ignore = "needs gtest"]
fn test_programs_are_not_started_where_there_is_no_driver_needs_gtest() {
    let mut sandbox = Sandbox::scripted(
        "enable_language(CXX)\nfind_package(GTest REQUIRED)\ninclude(GoogleTest)
        add_executable(t t.cpp)\ntarget_link_libraries(t GTest::gtest_main)\ngtest_discover_tests(t)",
    );
    let needs_driver = "static int driver = getenv(\"DRIVER\") ? 0 : (_Exit(127), 0);";
    sandbox.write("t.cpp", format!("#include <gtest/gtest.h>\n{needs_driver}\nTEST(A, B) {{}}\n"));
    sandbox
        .fixture("ci late1 --gpu-arch sm_80 --build-to ../bundle")
        .exits(0)
        .never_says("warning");
    with_nvidia(&sandbox, &["8.0"]);
    sandbox.set("DRIVER", "loaded");
    test(&sandbox, "late1").exits(0).says("A.B");
}

#[test]
fn a_host_with_the_checkout_elsewhere_is_told_which_paths_it_needs() {
    let builder = answering();
    build(&builder, "fickle");
    let tester = answering();
    let args = format!("ci fickle --test-from {}", builder.path("../bundle").display());
    let source = builder.source();
    let outcome =
        tester.fixture(&args).exits(3).says(&format!("the checkout at {}", source.display()));
    outcome.says(&format!("(--folder) at {}/.gantry.", source.display()));
}

#[test]
fn a_failed_test_is_repeated_with_no_bundle_and_the_two_records_merge() {
    let sandbox = answering();
    for (answer, code) in [("good", 0), ("bad", 1)] {
        sandbox.write("answer.in", answer);
        sandbox.fixture("ci fickle --build-to ../bundle --out ../built").exits(0);
        sandbox.fixture("ci fickle --test-from ../bundle --out ../tested").exits(code);
        sandbox.fixture("report ../tested ../built --out ../merged").exits(code);
        let merged = Run::read(&sandbox.path("../merged")).unwrap();
        let stage = merged.stages.iter().find(|stage| stage.name == "fickle").unwrap();
        assert_eq!(stage.verdict, if code == 0 { Verdict::Passed } else { Verdict::Failed });
        assert_eq!((stage.steps.len(), stage.tests.total), (3, 1));
        let log = sandbox.read("../merged/logs/fickle.log");
        assert!(log.find("--build").unwrap() < log.find("unpacked").unwrap());
    }
    sandbox
        .fixture("report ../built --whole --out ../merged")
        .exits(3)
        .says("no job left a record of its tests");

    let repeat = sandbox.stage("fickle").failures.remove(0).repeat;
    sandbox.sh("rm -r ../bundle .gantry").exits(0);
    let flags = &repeat[repeat.find(" ci ").unwrap()..];
    sandbox.spawn(fixture(), flags).wait().exits(1).says("1 failed");
}

#[test]
#[ignore = "needs docker"]
fn the_sample_is_tested_at_another_path_in_a_container_with_no_compiler_needs_docker() {
    let builder = Sandbox::of("numerics");
    let tester = Sandbox::of("numerics");
    let removal = "cd /usr/bin && rm -r *gcc* *g++* c++ cc make ccache /usr/lib/gcc";
    tester.write("../image/Dockerfile", format!("FROM gantry-test-gcc\nRUN {removal}\n"));
    tester.sh("docker build --quiet --tag gantry-test-no-compiler ../image").exits(0);
    let bundle = tester.path("../bundle");
    let test = "ci serial --image gantry-test-no-compiler --test-from ../bundle --folder ../work";
    let build_and_test = || {
        builder
            .xtask(&format!("ci serial --image gantry-test-gcc --build-to {}", bundle.display()))
            .exits(0);
        builder.sh("rm -r .gantry").exits(0);
        tester.spawn(xtask(), &format!("--source . {test} --json")).wait()
    };
    let record = build_and_test().exits(0).json();
    assert_eq!((&record["verdict"], &record["tests"]["passed"]), (&"passed".into(), &4.into()));

    for sandbox in [&builder, &tester] {
        sandbox.append("CMakeLists.txt", "add_test(NAME broken COMMAND false)");
    }
    let record = build_and_test().exits(1).json();
    let repeat = record["stages"][0]["failures"][0]["repeat"].as_str().unwrap();
    assert!(repeat.contains("--image gantry-test-gcc") && !repeat.contains("bundle"), "{repeat}");
    assert_no_container(&tester);
}

mod full {
    use super::*;

    #[test]
    #[ignore = "full tier"]
    fn nvcc_builds_the_cuda_stage_where_there_is_no_gpu() {
        let mut sandbox = Sandbox::of("numerics");
        sandbox.unset("GANTRY_CACHE");
        sandbox.xtask("ci sample/cuda --provision --gpu-arch sm_80 --build-to ../bundle").exits(0);
        sandbox.sh("rm -r .gantry").exits(0);
        // A stand-in card cannot run the kernels, so the tests that have arrived must be red.
        with_nvidia(&sandbox, &["8.0"]);
        let outcome = sandbox.xtask("ci sample/cuda --test-from ../bundle");
        assert!(outcome.code != Some(0) && sandbox.record().tests.failed > 0, "{}", outcome.text());
        sandbox.sh("grep -rlq nv_fatbin .gantry/stages").exits(0);
    }
}
