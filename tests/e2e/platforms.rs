//! Other processors and systems: their labels, cross builds, and Gantry itself built for them.

use std::env::consts::{ARCH, OS};

use crate::sandbox::Sandbox;

#[test]
fn the_processor_and_the_system_are_labels() {
    let sandbox = Sandbox::scripted("add_test(sound true)");
    let labels = sandbox.xtask("doctor --json").json()["labels"].take();
    for label in [ARCH, OS] {
        assert!(labels.as_array().unwrap().contains(&label.into()), "{labels}");
    }
    if (ARCH, OS) == ("x86_64", "linux") {
        sandbox.fixture("ci on-x86").exits(0);
        sandbox.fixture("ci on-arm").exits(3).says("this machine lacks aarch64");
    }
}

/// These need an x86-64 machine that does not start an emulator by itself.
mod full {
    use std::path::{Path, PathBuf};

    use gantry_ci::exec::quote;

    use super::*;
    use crate::machines::with_nvidia;
    use crate::sandbox::in_repository;

    const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
    const TOOLCHAIN: &str = "set(CMAKE_SYSTEM_NAME Linux)
        set(CMAKE_SYSTEM_PROCESSOR aarch64)
        set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
        set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)\n";

    fn set_emulator(sandbox: &Sandbox, emulator: &str) {
        let text = format!("{TOOLCHAIN}set(CMAKE_CROSSCOMPILING_EMULATOR {emulator})\n");
        sandbox.write("arm.cmake", text);
    }

    /// A C project with these `tests` of its program `probe`, which prints its processor and its
    /// GPUs, and fails if it is given an argument.
    fn project(tests: &str) -> Sandbox {
        let sandbox = Sandbox::scripted(&format!(
            "enable_language(C)\nadd_executable(probe probe.c)\n{tests}"
        ));
        let source = r#"#include <stdio.h>
            #include <stdlib.h>
            int main(int argc, char** argv) {
            #ifdef __aarch64__
              puts("on Arm");
            #endif
              const char* mask = getenv("CUDA_VISIBLE_DEVICES");
              printf("sees %s.\n", mask ? mask : "none");
              return argc - 1;
            }"#;
        sandbox.write("probe.c", source);
        set_emulator(&sandbox, QEMU);
        sandbox
    }

    const EXPECTS_FAILURE: &str = "set_tests_properties(refuses PROPERTIES WILL_FAIL ON)";

    #[test]
    #[ignore = "full tier"]
    fn the_sample_is_cross_compiled_and_tested_under_qemu() {
        let sandbox = Sandbox::of("numerics");
        set_emulator(&sandbox, QEMU);
        sandbox.xtask("ci serial --toolchain arm.cmake --test-jobs 2").exits(0).says("4 passed");
        let tools = sandbox.stage("serial").tools;
        assert!(tools.iter().any(|tool| tool.path.ends_with("aarch64-linux-gnu-g++")));
        sandbox.xtask("ci dependent --toolchain arm.cmake").exits(0);
    }

    #[test]
    #[ignore = "full tier"]
    fn a_cross_build_shares_no_object_with_a_native_one_and_can_be_split() {
        let mut sandbox = project(
            "add_test(NAME arm COMMAND probe)
            set_tests_properties(arm PROPERTIES PASS_REGULAR_EXPRESSION \"on Arm\")",
        );
        sandbox.set("CCACHE_DIR", sandbox.path("../ccache"));
        sandbox.fixture("ci cross -D CMAKE_TOOLCHAIN_FILE=").exits(1);
        sandbox.fixture("ci cross").exits(0).says("0 hits, 1 misses");
        sandbox.fixture("ci cross --build-to ../bundle").exits(0).says("1 hits, 0 misses");
        sandbox.sh("rm -r .gantry").exits(0);
        sandbox.fixture("ci cross --test-from ../bundle").exits(0).says("1 passed");
        sandbox.stand_in("qemu-aarch64", "exit 1");
        sandbox.fixture("ci cross --test-from ../bundle").exits(3).says("does not run");
    }

    #[test]
    #[ignore = "full tier"]
    fn a_program_that_cannot_start_is_not_the_failure_that_a_test_expects() {
        let sandbox =
            project(&format!("add_test(NAME refuses COMMAND probe x)\n{EXPECTS_FAILURE}"));
        sandbox.fixture("ci cross").exits(0);
        sandbox.stand_in("careless", &format!("{QEMU} \"$@\"; exit 0"));
        for (emulator, cause) in [
            ("", "set CMAKE_CROSSCOMPILING_EMULATOR"),
            ("absent-qemu", "`absent-qemu` does not run"),
            ("qemu-aarch64 -L /absent", "ld-linux-aarch64"),
            ("true", "`true` does not run"),
            ("careless", "hides that a program has failed"),
        ] {
            set_emulator(&sandbox, emulator);
            sandbox.fixture("ci cross").exits(3).says(cause);
        }
        sandbox.fixture("ci cross --build-only").exits(0).says("partial");
        sandbox.xtask("ci serial --cc aarch64-linux-gnu-gcc").exits(3).says("do not run here");
    }

    #[test]
    #[ignore = "full tier"]
    fn a_project_that_leaves_out_what_it_cannot_run_is_not_green() {
        let sandbox = project(
            "add_test(NAME script COMMAND true)
            if(CMAKE_CROSSCOMPILING_EMULATOR)
              add_test(NAME program COMMAND probe)
            endif()",
        );
        set_emulator(&sandbox, "");
        sandbox.fixture("ci cross").exits(0).says("do not run here").says("verdict: partial");
        sandbox.append("arm.cmake", "set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)");
        sandbox.fixture("ci cross").exits(0).says("do not run here").says("verdict: partial");
    }

    #[test]
    #[ignore = "full tier"]
    fn a_plain_test_needs_the_emulator_unless_it_only_reads_the_program() {
        let sandbox = project("add_test(NAME runs COMMAND probe)");
        set_emulator(&sandbox, "absent-qemu");
        sandbox.fixture("ci cross").exits(3).says("`absent-qemu` does not run");
        let sandbox = project("add_test(NAME size COMMAND test -s $<TARGET_FILE:probe>)");
        set_emulator(&sandbox, "");
        sandbox.fixture("ci cross").exits(0).says("1 passed");
        let sandbox = project("add_test(NAME negated COMMAND sh -c \"! $<TARGET_FILE:probe>\")");
        sandbox.fixture("ci cross").exits(3).says("the test negated has a program");
    }

    #[test]
    #[ignore = "full tier"]
    fn a_file_that_names_this_very_system_and_reads_the_source_is_no_cross_build() {
        let sandbox = project("add_test(NAME runs COMMAND probe)");
        sandbox.write("own.cmake", "");
        let file = "set(CMAKE_SYSTEM_NAME Linux)
            get_property(is_trial GLOBAL PROPERTY IN_TRY_COMPILE)
            if(NOT is_trial)
              include(${CMAKE_SOURCE_DIR}/own.cmake)
            endif()";
        sandbox.write("arm.cmake", file);
        sandbox.fixture("ci cross").exits(0).says("verdict: passed");
    }

    #[test]
    #[ignore = "full tier"]
    fn a_test_that_goes_round_the_emulator_is_refused() {
        for test in [
            "add_test(refuses probe x)",
            "add_test(NAME refuses COMMAND ${CMAKE_COMMAND} -E env A=1 $<TARGET_FILE:probe> x)",
            "add_test(NAME refuses COMMAND sh -c \"./probe x\")",
        ] {
            let sandbox = project(&format!("{test}\n{EXPECTS_FAILURE}"));
            sandbox.fixture("ci cross").exits(3).says("the test refuses has a program");
        }
        let sandbox = project(
            "add_test(NAME refuses COMMAND env ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:probe> x)
            add_test(NAME target COMMAND test probe = other)
            add_test(NAME trusted COMMAND test -d $<TARGET_FILE:probe>)
            add_test(NAME reads COMMAND test -f $<TARGET_FILE:probe>)
            set_tests_properties(refuses target trusted PROPERTIES WILL_FAIL ON)",
        );
        sandbox.fixture("ci cross").exits(0).says("4 passed");
    }

    #[test]
    #[ignore = "full tier"]
    fn an_emulated_test_gets_a_gpu_of_its_own() {
        let sandbox = project(
            "add_test(NAME a COMMAND probe)
            add_test(NAME b COMMAND probe)
            set_tests_properties(a b PROPERTIES RESOURCE_GROUPS gpus:1
              PASS_REGULAR_EXPRESSION \"on Arm.sees [^,]*[.]\")",
        );
        with_nvidia(&sandbox, &["8.0"; 2]);
        sandbox.fixture("ci cross-cards --test-jobs 2").exits(0).says("2 passed");
        sandbox.write("arm.cmake", TOOLCHAIN);
        let emulator = format!("CMAKE_CROSSCOMPILING_EMULATOR={}", QEMU.replace(' ', ";"));
        sandbox.fixture(&format!("ci cross-cards -D '{emulator}'")).exits(0).says("2 passed");
    }

    /// The target folder of the builds for other platforms, which later runs reuse.
    fn cross_target() -> PathBuf {
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("cross")
    }

    /// Runs the Cargo that `ci/services/install` has set up with other platforms' libraries.
    /// It takes the release profile with no optimisation, since the other optimises some crates.
    fn cross_cargo(variables: &str, args: &str) -> String {
        let target = cross_target();
        in_repository(&format!(
            r#"rust=${{GANTRY_TEST_TOOLS:?}}/cross-rust/bin
            CARGO_TARGET_DIR={} CARGO_INCREMENTAL=0 CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
              RUSTC=$rust/rustc {variables} "$rust/cargo" {args} --quiet --locked --release"#,
            quote(&target.to_string_lossy())
        ))
    }

    #[test]
    #[ignore = "full tier"]
    fn an_aarch64_xtask_runs_the_samples_serial_stage_under_qemu() {
        let linker = "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc";
        cross_cargo(linker, "build --package xtask --target aarch64-unknown-linux-gnu");
        let xtask = cross_target().join("aarch64-unknown-linux-gnu/release/xtask");
        let xtask = format!("{QEMU} {} --source .", quote(&xtask.to_string_lossy()));

        let sandbox = Sandbox::of("numerics");
        let labels = sandbox.sh(&format!("{xtask} doctor --json")).json()["labels"].to_string();
        assert!(labels.contains(r#""aarch64""#) && !labels.contains(r#""x86_64""#), "{labels}");
        // The programs that it starts are this machine's, so its compiler is too.
        sandbox.sh(&format!("{xtask} ci sample/serial")).exits(0).says("4 passed");
        sandbox.append("CMakeLists.txt", "add_test(NAME broken COMMAND false)");
        sandbox.sh(&format!("{xtask} ci sample/serial --incremental")).exits(1).says("broken");
    }

    #[test]
    #[ignore = "full tier"]
    fn the_oldest_rust_that_we_name_builds_the_workspace() {
        let oldest = env!("CARGO_PKG_RUST_VERSION");
        let target = cross_target().with_file_name("oldest");
        let printed = in_repository(&format!(
            r#"rust=${{GANTRY_TEST_TOOLS:?}}/rust-{oldest}/bin
            "$rust/rustc" --version &&
            CARGO_TARGET_DIR={} CARGO_INCREMENTAL=0 CARGO_PROFILE_RELEASE_OPT_LEVEL=0 \
              RUSTC=$rust/rustc "$rust/cargo" build --quiet --locked --release --workspace"#,
            quote(&target.to_string_lossy())
        ));
        assert!(printed.starts_with(&format!("rustc {oldest}.")), "{printed}");
        assert!(target.join("release/gantry").is_file());
    }

    #[test]
    #[ignore = "full tier"]
    fn the_workspace_is_checked_for_macos_with_no_warning() {
        // ring's C needs Apple's headers. A check links nothing, so its build script is left out.
        let ring = "--config 'target.aarch64-apple-darwin.ring_core_0_17_14_.rustc-link-lib=[]'";
        let check = "check --workspace --all-targets --target aarch64-apple-darwin";
        // Another dependency has some assembly, which Clang can assemble for any system.
        let clang = "CC_aarch64_apple_darwin=clang-15 AR_aarch64_apple_darwin=llvm-ar-15";
        let messages = cross_cargo(clang, &format!("{check} {ring} --message-format json"));
        assert!(messages.contains("gantry_exec"), "{messages}");
        let warnings = messages.lines().filter(|line| line.contains(r#""compiler-message""#));
        let mut text = String::new();
        for warning in warnings {
            let warning: serde_json::Value = serde_json::from_str(warning).unwrap();
            text += warning["message"]["rendered"].as_str().unwrap();
        }
        assert!(text.is_empty(), "{text}");
    }
}
