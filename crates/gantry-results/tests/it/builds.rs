use std::path::Path;

use gantry_results::first_error;

use crate::project::{Project, check_log};

const HEADER: &str = "template <class T> void inner(T t) { int unused; t.nope(); }
template <class T> void outer(T t) { inner(t); }\n";

fn sources() -> Project {
    Project::new(&[
        ("../lib/lib.h", HEADER),
        ("../lib/broken.h", "#include \"deeper.h\"\n"),
        ("../lib/deeper.h", "\nint x = ;\n"),
        ("own.h", HEADER),
        ("wrap.h", "\n\n#include <broken.h>\n"),
        ("plain.cpp", "#warning \"a.cpp:1: error: decoy\"\nint main() {\n  return nope;\n}\n"),
        (
            "foreign.cpp",
            "#include <lib.h>\ntemplate <class T> void mine(T t) { outer(t); }\nint main() { mine(1); }\n",
        ),
        ("own.cpp", "#include \"own.h\"\n\n\nint main() { outer(1); }\n"),
        ("includes.cpp", "#include \"wrap.h\"\n"),
        ("missing.cpp", "\n#include <absent.h>\n"),
        ("unused.cpp", "int main() {\n  int unused;\n}\n"),
        ("undefined.cpp", "int absent(int);\nint main() { return absent(1); }\n"),
    ])
}

fn compiler_errors_are_placed(compiler: &str, tool: &str) {
    let project = sources();
    for (arguments, place, says) in [
        ("plain.cpp", "at plain.cpp:3", "nope"),
        ("foreign.cpp", "at lib.h:1 from foreign.cpp:2", "member"),
        ("-Wall own.cpp", "at own.h:1 from own.cpp:4", "member"),
        ("includes.cpp", "at deeper.h:2 from wrap.h:3", "expected"),
        ("missing.cpp", "at missing.cpp:2", "absent.h"),
        ("-Wall -Werror unused.cpp", "at unused.cpp:2", "unused variable"),
    ] {
        for colour in ["never", "always"] {
            let script =
                format!("{compiler} -fdiagnostics-color={colour} -I\"$LIB\" -c {arguments}");
            let error = project.check(&script, &format!("{tool} {place}"), says);
            assert!(error.excerpt.iter().any(|line| line.contains('^')), "{error:#?}");
        }
    }
}

fn link_errors_are_named(compiler: &str) {
    let project = sources();
    project.check(&format!("{compiler} -g undefined.cpp"), "ld at undefined.cpp:2", "absent(int)");
    project.check(&format!("{compiler} undefined.cpp"), "ld", "absent(int)");
    project.check(&format!("{compiler} unused.cpp -labsent"), "ld", "-labsent");
    project.check(&format!("{compiler} unused.cpp unused.cpp"), "ld", "main");
}

#[test]
fn gcc_errors_lead_back_to_the_users_line() {
    compiler_errors_are_placed("g++", "gcc");
    sources().check("g++ --absent unused.cpp", "g++", "--absent");
}

#[test]
fn a_macros_error_leads_back_to_its_use() {
    let source = "#include <m.h>\nint main() {\n  return BAD;\n}\n";
    let project = Project::new(&[("../lib/m.h", "#define BAD nope\n"), ("a.cpp", source)]);
    project.check("g++ -I\"$LIB\" -c a.cpp", "gcc at m.h:1 from a.cpp:3", "nope");
}

#[test]
fn the_linkers_own_error_comes_before_the_drivers() {
    link_errors_are_named("g++");
}

mod needs_clang {
    use super::*;

    #[test]
    #[ignore = "needs clang"]
    fn clang_errors_lead_back_to_the_users_line() {
        compiler_errors_are_placed("clang++-15", "clang");
    }

    #[test]
    #[ignore = "needs clang"]
    fn clang_tidy_is_named() {
        let project = Project::new(&[("a.cpp", "\nint *p = 0;\n")]);
        let script =
            "clang-tidy-15 -checks=-*,modernize-use-nullptr -warnings-as-errors=* a.cpp --";
        project.check(script, "clang-tidy at a.cpp:2", "modernize-use-nullptr");
    }
}

mod needs_gfortran {
    use super::*;

    #[test]
    #[ignore = "needs gfortran"]
    fn gfortran_errors_have_their_place_and_target() {
        let lists = "cmake_minimum_required(VERSION 3.16)\nproject(p Fortran)
add_compile_options(-Wall)
add_executable(late late.f90)
add_executable(uses uses.f90)
add_executable(strict strict.f90)
target_compile_options(strict PRIVATE -Werror)\n";
        let late = "subroutine a\n integer :: spare\nend\nprogram b\n implicit none\n x = 1\nend\n";
        let project = Project::new(&[
            ("CMakeLists.txt", lists),
            ("late.f90", late),
            ("uses.f90", "program a\n use grids\nend\n"),
            ("strict.f90", "program a\n\n integer :: spare\nend\n"),
        ]);
        for (folder, generator) in [("../make", "Unix Makefiles"), ("../ninja", "Ninja")] {
            let build = format!("cmake -B {folder} -G '{generator}' && cmake --build {folder} -t");
            for (target, line, says) in
                [("late", 6, "IMPLICIT"), ("uses", 2, "grids.mod"), ("strict", 3, "-Werror")]
            {
                let expected = format!("gfortran at {target}.f90:{line} in {target}");
                project.check(&format!("{build} {target}"), &expected, says);
            }
        }
    }
}

mod full {
    #[test]
    #[ignore = "full tier"]
    fn gold_and_lld_errors_are_named() {
        super::link_errors_are_named("g++ -fuse-ld=gold");
        super::link_errors_are_named("clang++-15 -fuse-ld=lld");
    }
}

fn builds_name_the_failed_target(generator: &str, tool: &str) {
    let lists = r#"cmake_minimum_required(VERSION 3.16)
project(p CXX)
add_library(fine OBJECT fine.cpp)
add_library(solver src/bad.cpp)
add_executable(app main.cpp $<TARGET_OBJECTS:fine>)
add_custom_target(noisy COMMAND echo "x.cpp:1:1: error: harmless" VERBATIM)
add_custom_target(tables COMMAND sh -c "echo no such table; exit 3" VERBATIM)
"#;
    let project = Project::new(&[
        ("CMakeLists.txt", lists),
        ("fine.cpp", "int fine;\n"),
        ("src/bad.cpp", "\nint bad = nope;\n"),
        ("main.cpp", "int absent();\nint main() { return absent(); }\n"),
    ]);
    let build = format!("cmake -B ../build -G '{generator}' && cmake --build ../build -j2 -t");
    let error = project.check(&format!("{build} solver"), "gcc at bad.cpp:2 in solver", "nope");
    assert_eq!(error.location.unwrap().to_string(), "src/bad.cpp:2:11");
    project.check(&format!("{build} app"), "ld in app", "absent()");
    let error = project.check(&format!("{build} tables"), &format!("{tool} in tables"), "tables");
    assert!(error.excerpt.contains(&"no such table".into()), "{error:#?}");
    if tool == "ninja" {
        let script = format!("{build} noisy && {build} solver");
        project.check(&script, "gcc at bad.cpp:2 in solver", "nope");
    }
    let log = project.run(&format!("{build} fine"));
    assert_eq!(first_error(log.as_bytes(), &project.dir()).unwrap(), None);
}

#[test]
fn make_names_the_failed_target() {
    builds_name_the_failed_target("Unix Makefiles", "make");
}

#[test]
fn ninja_names_the_failed_target_and_passed_jobs_are_ignored() {
    builds_name_the_failed_target("Ninja", "ninja");
}

#[test]
fn cmake_errors_lead_back_to_the_users_line() {
    let configure = |body: &str| {
        let lists = format!("cmake_minimum_required(VERSION 3.16)\nproject(p NONE)\n{body}\n");
        let project = Project::new(&[("CMakeLists.txt", &lists)]);
        let log = project.run("cmake -B ../build");
        first_error(log.as_bytes(), &project.dir()).unwrap().unwrap()
    };
    let noise = r#"execute_process(COMMAND echo "git: error: harmless")"#;
    let error = configure(&format!("{noise}\nmessage(FATAL_ERROR \"needs a back end\")"));
    assert_eq!(error.to_string(), "CMakeLists.txt:4: needs a back end");
    assert!(configure("if(").to_string().starts_with("CMakeLists.txt:3: Parse error"));

    let error = configure("\nfind_package(Git 99 REQUIRED)");
    assert!(error.message.starts_with("Could NOT find Git"), "{error:#?}");
    assert_eq!(error.origin.unwrap().to_string(), "CMakeLists.txt:4");
    Project::new(&[]).check("cmake -B ../build", "cmake", "CMakeLists.txt");
}

#[test]
fn among_parallel_failures_the_target_is_the_errors_own() {
    let log = "/src/b.cpp:1:1: error: first
/src/a.cpp:1:1: error: second
make[2]: *** [CMakeFiles/a.dir/build.make:76: CMakeFiles/a.dir/a.cpp.o] Error 1
make[1]: *** Waiting for unfinished jobs....
make[2]: *** [CMakeFiles/b.dir/build.make:76: CMakeFiles/b.dir/b.cpp.o] Error 1\n";
    check_log(log, Path::new("/src"), "gcc at b.cpp:1 in b", "first");
}

#[test]
fn long_logs_long_lines_and_broken_text_hide_nothing() {
    let noise = b"[ 10%] Building \xff\xfe\r\n".repeat(5000);
    let error = format!("/src/a.cpp:7:1: error: {}\r\n", "é".repeat(100_000));
    let log = [&noise, error.as_bytes(), &noise].concat();
    let error = first_error(&log[..], Path::new("/src")).unwrap().unwrap();
    assert!(error.to_string().starts_with("a.cpp:7:1: éé") && error.message.len() < 1000);
}
