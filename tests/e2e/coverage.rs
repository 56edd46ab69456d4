//! `--coverage` and a stage's minimums, with real compilers and gcovr.

use gantry_ci::pipeline::record::{Run, Verdict};
use gantry_ci::results::read_cobertura;

use crate::sandbox::Sandbox;

const SIGN: &str = "int sign(int n) {
  if (n < 0)
    return -1;
  return 1;
}
";

/// The test `plus` runs line 4 of the library, and `minus` line 3.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::scripted(
        "enable_language(C)\nset(CMAKE_C_FLAGS \"\")\nadd_subdirectory(src)
        add_executable(t tpls/main.c)\ntarget_link_libraries(t sign)
        add_test(NAME plus COMMAND t 1)\nadd_test(NAME minus COMMAND t -1)",
    );
    sandbox.write("src/CMakeLists.txt", "add_library(sign \"the sign.c\")\ninstall(TARGETS sign)");
    sandbox.write("src/the sign.c", SIGN);
    let main = "#include <stdlib.h>\nint sign(int);\nint main(int c, char **v) { return !sign(atoi(v[1])); }\n";
    sandbox.write("tpls/main.c", main);
    sandbox
}

/// How often lines 3 and 4 of the library ran, by the Cobertura file in `out`. It has no other file.
#[track_caller]
fn hits(sandbox: &Sandbox, out: &str) -> [u64; 2] {
    let coverage = read_cobertura(&sandbox.path(&format!("{out}/coverage.xml"))).unwrap();
    assert_eq!(Vec::from_iter(coverage.files.keys()), ["src/the sign.c"]);
    [3, 4].map(|line| coverage.files["src/the sign.c"][&line])
}

mod needs_gcovr {
    use super::*;

    #[test]
    #[ignore = "needs gcovr and clang"]
    fn gcc_and_clang_count_the_own_files_under_either_builder_needs_clang() {
        let mut sandbox = project();
        sandbox.append("gantry.toml", "ccache-across-checkouts = true");
        for (compiler, generator) in
            [("gcc", "Unix Makefiles"), ("gcc", "Ninja"), ("clang-15", "Ninja")]
        {
            sandbox.set("CMAKE_GENERATOR", generator);
            sandbox.xtask(&format!("ci serial --coverage --cc {compiler} --out ../out")).exits(0);
            assert_eq!(hits(&sandbox, "../out"), [1, 1], "{compiler} {generator}");
            assert!(
                sandbox.read("../out/coverage.info").starts_with("SF:src/the sign.c\nDA:1,2\n")
            );
        }
        sandbox.xtask("ci serial --out ../out").exits(0);
        assert!(!sandbox.path("../out/coverage.xml").exists());
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn a_kept_tree_counts_this_run_alone_and_a_failed_test_does_not_lose_the_counts() {
        let sandbox = project();
        sandbox.xtask("ci serial --coverage --incremental --out ../out").exits(0);
        sandbox.xtask("ci serial --coverage --tests plus --out ../out").exits(0).says("is kept");
        assert_eq!(hits(&sandbox, "../out"), [0, 1]);
        sandbox.append("CMakeLists.txt", "add_test(NAME broken COMMAND false)");
        sandbox.xtask("ci serial --coverage --out ../out").exits(1);
        assert_eq!(hits(&sandbox, "../out"), [1, 1]);
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn the_minimum_holds_for_the_shards_together() {
        let sandbox = project();
        let run_shards = || {
            for shard in [1, 2] {
                sandbox
                    .fixture(&format!("ci all-lines --shard {shard}/2 --out ../{shard}"))
                    .exits(0);
            }
            sandbox.fixture("report ../1 ../2 --out ../all")
        };
        run_shards().exits(0).says("coverage: 100.0%");
        assert_eq!(hits(&sandbox, "../all"), [1, 1]);
        sandbox.edit("CMakeLists.txt", "t -1", "t 2");
        run_shards().exits(1).says("src/the sign.c:3").says("the minimum is 100%");
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn stages_add_up_and_so_do_a_split_stage_and_a_tree_that_uses_another() {
        let sandbox = project();
        sandbox.write(
            "user/CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nenable_testing()
            find_library(SIGN sign REQUIRED)\nadd_executable(u ../tpls/main.c)
            target_link_libraries(u ${SIGN})\nadd_test(NAME u COMMAND u -5)",
        );
        sandbox.fixture("ci all-lines with-user --out ../out").exits(0);
        assert_eq!(hits(&sandbox, "../out"), [2, 1]);

        sandbox.fixture("ci all-lines --build-to ../bundle").exits(0);
        sandbox.sh("rm -r .gantry/stages").exits(0);
        sandbox.fixture("ci all-lines --test-from ../bundle --out ../out").exits(0);
        assert_eq!(hits(&sandbox, "../out"), [1, 1]);
        sandbox.fixture("ci fickle --build-to ../bundle").exits(0);
        sandbox
            .fixture("ci fickle --test-from ../bundle --coverage")
            .exits(2)
            .says("coverage differs");
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn only_the_lines_that_changed_count_for_that_minimum() {
        let sandbox = project();
        sandbox.edit("CMakeLists.txt", "t -1", "t 2");
        sandbox
            .fixture("ci new-lines --out ../out")
            .exits(0)
            .says("the minimum of coverage for changed");
        assert_eq!(Run::read(&sandbox.path("../out")).unwrap().verdict, Verdict::Partial);

        sandbox.commit();
        sandbox.sh("git checkout -qb feature && git config diff.interHunkContext 9").exits(0);
        sandbox.edit("src/the sign.c", "n < 0", "n <= -1");
        sandbox.edit("src/the sign.c", "return 1;", "return +1;");
        sandbox.commit();
        sandbox.fixture("ci new-lines").exits(0).says("of the changes, 100.0% (2 of 2 lines)");
        assert_eq!(sandbox.record().verdict, Verdict::Passed);

        // A file that has only moved keeps its untested line, which is no change.
        sandbox.sh("git mv 'src/the sign.c' src/moved.c").exits(0);
        sandbox.edit("src/CMakeLists.txt", "the sign.c", "moved.c");
        sandbox.fixture("ci new-lines").exits(0).says("of the changes, 100.0% (2 of 2 lines)");
        sandbox.sh("git reset -q --hard").exits(0);

        sandbox.append("src/the sign.c", "int idle(void) { return 0; }");
        sandbox.fixture("ci new-lines --changed-since HEAD").exits(1).says("0.0% (0 of 1 lines)");
        assert_eq!(sandbox.place_of_failure(), "src/the sign.c:6");
        sandbox.repeat_failure().exits(1).says("0.0% (0 of 1 lines)");
    }

    #[test]
    #[ignore = "needs gcovr and clang"]
    fn no_language_and_no_tree_is_left_out_in_silence_needs_clang() {
        let sandbox = project();
        sandbox.fixture("ci one-name-twice").exits(2).says("give each a name of its own");
        sandbox.append("CMakeLists.txt", "enable_language(CXX)");
        sandbox.fixture("ci all-lines --cxx clang++-15 --cc gcc").exits(2).says("the project's C,");
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn a_link_out_of_the_tree_brings_in_no_other_counts() {
        let sandbox = project();
        let link = "file(CREATE_LINK ${CMAKE_SOURCE_DIR} ${CMAKE_BINARY_DIR}/top SYMBOLIC)";
        sandbox.append("CMakeLists.txt", link);
        sandbox.fixture("ci fickle --coverage").exits(0);
        sandbox.edit("CMakeLists.txt", "t -1", "t 2");
        sandbox.fixture("ci all-lines --out ../out").exits(1).says("75.0%");
        assert_eq!(hits(&sandbox, "../out"), [0, 2]);
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn of_a_projects_own_settings_only_its_choice_of_files_is_taken() {
        let sandbox = project();
        sandbox.append("CMakeLists.txt", "target_sources(t PRIVATE idle.c src/spare.c)");
        sandbox.write("idle.c", "int idle(void) { return 0; }\n");
        sandbox.write("src/spare.c", "int spare(void) { return 0; }\n");
        let settings = "\u{feff}filter = src/ # ours\r\nexclude=src/spare\\.c\r\n# filter = .\r\n\
                        output = build/coverage.html\r\nsearch-path = build\r\nfail-under-line = 101\r\n";
        sandbox.write("gcovr.cfg", settings);
        sandbox.fixture("ci all-lines --out ../out").exits(0);
        assert_eq!(hits(&sandbox, "../out"), [1, 1]);
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn no_data_is_an_error() {
        let scripted = Sandbox::scripted("add_test(NAME t COMMAND true)");
        scripted.xtask("ci serial --coverage").exits(1).says("there is no data");

        let sandbox = project();
        sandbox.edit("tpls/main.c", "return !sign(atoi(v[1]));", "_Exit(!sign(1));");
        sandbox.xtask("ci serial --coverage").exits(1).says("no line of the project's own has run");
    }

    #[test]
    #[ignore = "needs gcovr"]
    fn counts_that_gcovr_passes_over_are_an_error() {
        let sandbox = project();
        sandbox.append("src/CMakeLists.txt", "\ntarget_sources(sign PRIVATE gone.c)");
        sandbox.write("src/gone.c", "int gone(void) { return 0; }\n");
        sandbox.append(
            "CMakeLists.txt",
            "add_test(NAME rm COMMAND rm ${CMAKE_SOURCE_DIR}/src/gone.c)",
        );
        sandbox.xtask("ci serial --coverage").exits(1);
        assert!(sandbox.first_failure().title.starts_with("coverage"));
    }
}

#[test]
fn a_machine_without_gcovr_says_so_before_it_builds() {
    let mut sandbox = project();
    let copy_path = "for d in $(echo $PATH | tr : ' '); do ln -s $d/* ../few/ 2>/dev/null; done";
    sandbox.sh(&format!("mkdir ../few; {copy_path}; rm -f ../few/gcovr")).exits(0);
    sandbox.set("PATH", sandbox.path("../few"));
    sandbox.xtask("ci serial --coverage").exits(3).says("needs gcovr").never_says("--build");
}
