//! The warnings of real compilers and clang-tidy, as results.

use serde_json::Value;

use crate::sandbox::Sandbox;

/// Two units include one header that warns, and a third party's that does too.
pub fn project() -> Sandbox {
    let sandbox = Sandbox::scripted(
        "enable_language(CXX)\nadd_compile_options(-Wall -fdiagnostics-color)\nadd_subdirectory(src)",
    );
    sandbox
        .write("src/CMakeLists.txt", "add_executable(t a.cpp b.cpp)\nadd_test(NAME t COMMAND t)");
    sandbox.write("src/own & odd.h", "inline void own() {\n  int idle;\n}\n");
    sandbox.write("tpls/theirs.h", "inline void theirs() { int spare; }\n");
    let includes = "#include \"own & odd.h\"\n#include \"../tpls/theirs.h\"\n";
    sandbox.write("src/a.cpp", format!("{includes}#warning look here\nint main() {{}}\n"));
    sandbox.write("src/b.cpp", includes);
    sandbox
}

/// The project's own warnings in the newest run, as `file:line check`, and the number of others.
fn found(sandbox: &Sandbox) -> (Vec<String>, u64) {
    let warnings = sandbox.record().stages.remove(0).build_warnings;
    assert_eq!(warnings.own_count, warnings.own.len() as u64);
    let mut own = Vec::new();
    for warning in warnings.own {
        let check = warning.check.unwrap_or_default();
        own.push(format!("{}:{} {check}", warning.location.file, warning.location.line));
    }
    (own, warnings.others_count)
}

fn expected() -> (Vec<String>, u64) {
    (vec!["src/a.cpp:3 -Wcpp".into(), "src/own & odd.h:2 -Wunused-variable".into()], 1)
}

#[test]
#[ignore = "needs ccache"]
fn each_counts_once_with_its_place_also_on_a_cache_hit_needs_ccache() {
    let mut sandbox = project();
    for (generator, site) in [("Ninja", ""), ("Unix Makefiles", "ccache-across-checkouts = true")] {
        sandbox.set("CMAKE_GENERATOR", generator);
        sandbox.append("gantry.toml", site);
        for _ in 0..2 {
            sandbox.xtask("ci serial").exits(0).says("2 in the project's files, 1 in others");
            assert_eq!(found(&sandbox), expected(), "{generator}");
        }
        assert_eq!(sandbox.stage("serial").ccache.unwrap().misses, 0);
    }
}

#[test]
fn denied_warnings_fail_after_the_whole_build_and_no_kept_tree_hides_them() {
    let sandbox = project();
    sandbox.xtask("ci serial --incremental").exits(0);
    for _ in 0..2 {
        sandbox.xtask("ci serial --incremental --deny-warnings").exits(1).says("2 |   int idle;");
        assert_eq!(sandbox.stage("serial").failures.len(), 2);
        assert!(sandbox.path(".gantry/stages/sample/serial/build/main/src/t").exists());
    }
    sandbox.repeat_failure().exits(1).says("unused variable");

    sandbox.write("src/own & odd.h", "");
    sandbox.edit("src/a.cpp", "#warning look here", "");
    sandbox
        .xtask("ci serial --deny-warnings")
        .exits(0)
        .says("0 in the project's files, 1 in others");
}

#[test]
#[ignore = "needs clang"]
fn clang_tidy_is_heard_and_does_not_double_the_compilers_warning_needs_clang() {
    let sandbox = project();
    sandbox.write("src/a.cpp", "int main() {\n  int *p = 0;\n}\n");
    sandbox.write("src/b.cpp", "");
    let tidy = "'CMAKE_CXX_CLANG_TIDY=clang-tidy-15;-checks=modernize-use-nullptr'";
    sandbox.xtask(&format!("ci serial --cxx clang++-15 -D {tidy}")).exits(0);
    let (own, _) = found(&sandbox);
    assert_eq!(own.len(), 2, "{own:?}");
    assert!(own.contains(&"src/a.cpp:2 modernize-use-nullptr".to_owned()), "{own:?}");
}

#[test]
#[ignore = "needs gfortran"]
fn gfortran_and_a_build_that_is_not_cmakes_are_heard_needs_gfortran() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "all:\n\tgfortran -Wall -c heat.f90 -o /dev/null\n");
    sandbox.write("heat.f90", "program heat\ninteger :: idle\nend\n");
    sandbox.fixture("ci made").exits(0);
    assert_eq!(found(&sandbox), (vec!["heat.f90:2 -Wunused-variable".into()], 0));
    sandbox.fixture("ci made --deny-warnings").exits(1);
    assert_eq!(sandbox.place_of_failure(), "heat.f90:2");
    sandbox.repeat_failure().exits(1).says("Unused variable");

    sandbox.write("heat.f90", format!("program heat{}integer :: idle\nend\n", "\n".repeat(10_000)));
    sandbox.fixture("ci made").exits(0);
    assert_eq!(found(&sandbox), (vec!["heat.f90:10001 -Wunused-variable".into()], 0));
}

#[test]
fn an_overflow_in_a_system_header_is_the_callers() {
    let sandbox = project();
    let copy = "#include <algorithm>\nchar to[4];\nvoid f(char *s) { std::copy(s, s + 9, to); }\n";
    sandbox.write("src/a.cpp", format!("{copy}int main() {{}}\n"));
    sandbox.write("src/b.cpp", "");
    sandbox.xtask("ci serial --deny-warnings -D CMAKE_BUILD_TYPE=Release").exits(1);
    assert_eq!(sandbox.place_of_failure(), "src/a.cpp:3");
}

#[test]
#[ignore = "needs ccache"]
fn a_submodule_and_a_generated_file_are_not_the_projects_own_needs_ccache() {
    let mut sandbox = project();
    sandbox.set("CMAKE_GENERATOR", "Unix Makefiles");
    sandbox.append("gantry.toml", "ccache-across-checkouts = true");
    sandbox.write("extern/lib/.git", "gitdir: elsewhere");
    sandbox.write("extern/lib/lib.h", "inline void theirs() { int spare; }\n");
    sandbox.write("src/a.cpp", "#include \"../extern/lib/lib.h\"\nint main() {}\n");
    sandbox.write("src/b.cpp", "");
    let generate =
        "\nconfigure_file(../extern/lib/lib.h made.cpp)\ntarget_sources(t PRIVATE made.cpp)";
    sandbox.append("src/CMakeLists.txt", generate);
    sandbox.xtask("ci serial --deny-warnings").exits(0);
    assert_eq!(found(&sandbox), (vec![], 2));
}

#[test]
fn hosts_get_them_as_annotations_sarif_and_code_quality() {
    let mut sandbox = project();
    sandbox.set("GITHUB_ACTIONS", "true");
    let annotation = "::warning file=src/own & odd.h,line=2,col=7,title=-Wunused-variable::unused";
    sandbox
        .xtask("ci serial --out ../out")
        .exits(0)
        .says(annotation)
        .never_says("::warning file=tpls");
    let json = |name: &str| -> Value { serde_json::from_str(&sandbox.read(name)).unwrap() };
    let place = &json("../out/warnings.sarif")["runs"][0]["results"][1]["locations"][0];
    assert_eq!(place["physicalLocation"]["artifactLocation"]["uri"], "src/own%20%26%20odd.h");
    let before = json("../out/code-quality.json");
    assert_eq!(before[1]["location"]["lines"]["begin"], 2);

    sandbox.edit("src/own & odd.h", "inline", "\ninline");
    sandbox.xtask("ci serial --out ../out").exits(0);
    let after = json("../out/code-quality.json");
    assert_eq!(after[1]["location"]["lines"]["begin"], 3);
    assert_eq!(after[1]["fingerprint"], before[1]["fingerprint"]);
}
