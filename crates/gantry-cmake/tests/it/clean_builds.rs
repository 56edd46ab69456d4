//! After random changes inside and outside a project, the verdict is that of plain CMake in an
//! empty folder with no cache.

use std::fs::{self, File};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, SystemTime};

use gantry_cmake::{Ccache, Error, Generator, Workspace};
use gantry_exec::{Cancel, Event, Exec, cmd};

use crate::project::Project;

const COMMANDS: &str = r#"
include(settings.cmake)
file(READ "${CMAKE_SOURCE_DIR}/VERSION" version)
file(GLOB plugins plugins/*.c ../common/*.c)
find_package(Extra QUIET PATHS "${CMAKE_SOURCE_DIR}/../prefix")
add_custom_target(generate COMMAND sh "${CMAKE_SOURCE_DIR}/generate.sh" VERBATIM)
include_directories("${CMAKE_BINARY_DIR}" first ../sdk include)
add_compile_options(-Werror=implicit-fallthrough)
add_library(shared SHARED shared.c)
target_link_options(shared PRIVATE "-Wl,--version-script=${CMAKE_SOURCE_DIR}/exports.map")
add_executable(check check.c ${plugins})
add_dependencies(check generate)
target_link_libraries(check shared)
target_compile_definitions(check PRIVATE SUM=${STRICT}+${version}+0${Extra_FOUND}+0$ENV{KNOB})
add_test(NAME check COMMAND check)
add_test(NAME first_time COMMAND mkdir left-behind)
"#;

const CHECK: &str = r#"#include "value.h"
#include <sdk.h>
#if __has_include("optional.h")
#error found
#endif
enum small { one };
int shared(void);
int main(int count, char **words) {
  switch (count) {
  case 1: count = 0;
  // fall through
  default: return count + SUM + VALUE + SDK + shared() + (sizeof(enum small) != sizeof(int));
  }
}
"#;

/// A file as it is in a sound project, and as a fault has it. `None` is no file.
type Fault = (&'static str, Option<&'static str>, Option<&'static str>);

const FAULTS: [Fault; 15] = [
    ("settings.cmake", Some("set(STRICT 0 CACHE STRING x)"), Some("set(STRICT 1 CACHE STRING x)")),
    ("VERSION", Some("0"), Some("1")),
    ("include/value.h", Some("#define VALUE 0"), Some("#define VALUE 1")),
    ("first/value.h", None, Some("#define VALUE 1")),
    ("generate.sh", Some("true"), Some("echo '#define VALUE 1' > value.h")),
    ("plugins/bad.c", None, Some("#error")),
    ("exports.map", Some("{ global: shared; local: *; };"), Some("{ local: *; };")),
    ("shared.c", Some("int shared(void) { return 0; }"), None),
    ("../common/bad.c", None, Some("#error")),
    ("../sdk/sdk.h", Some("#define SDK 0"), Some("#define SDK 1")),
    ("../sdk/optional.h", None, Some("")),
    ("../prefix/ExtraConfig.cmake", None, Some("")),
    ("../wrapper-flags", Some(""), Some("-fshort-enums")),
    ("../knob", Some("0"), Some("1")),
    ("../comment", Some("// fall through"), Some("// carry on now")),
];

/// Lays out the project with these faults, and leaves alone what is as it should be.
fn lay_out(project: &Project, faults: &[usize], backdate: bool) {
    let put = |file: &str, text: Option<&str>| {
        let path = project.path(file);
        if fs::read_to_string(&path).ok().as_deref() == text {
            return;
        }
        let Some(text) = text else { return fs::remove_file(path).unwrap() };
        project.write(file, text);
        if backdate {
            let yesterday = SystemTime::now() - Duration::from_secs(86_400);
            File::open(path).unwrap().set_modified(yesterday).unwrap();
        }
    };
    for (index, (file, sound, broken)) in FAULTS.into_iter().enumerate() {
        put(file, if faults.contains(&index) { broken } else { sound });
    }
    let comment = fs::read_to_string(project.path("../comment")).unwrap();
    put("check.c", Some(&CHECK.replace("// fall through", &comment)));
}

fn with_variables(exec: &Exec, project: &Project) -> Exec {
    let knob = fs::read_to_string(project.path("../knob")).unwrap();
    exec.with_env([("KNOB", knob)]).with_env([("CC", project.path("../site-cc"))])
}

fn gantrys_verdict(
    mut workspace: Workspace,
    project: &Project,
    generator: Generator,
) -> &'static str {
    workspace.exec = with_variables(&workspace.exec, project);
    let tree = workspace.tree("main").generator(generator).ccache(Ccache::Required);
    match tree.configure().and_then(|tree| tree.build()?.test()) {
        Ok(()) => "passed",
        Err(Error::TestsFailed(_)) => "a test failed",
        Err(_) => "did not build",
    }
}

fn plain_cmakes_verdict(project: &Project) -> &'static str {
    let exec = with_variables(&Exec::host(), project).in_dir(project.path(""));
    let succeeds = |line: &str| exec.status(cmd!("sh", "-c", line)).unwrap().success();
    if !succeeds("rm -rf ../plain && cmake -S . -B ../plain && cmake --build ../plain") {
        "did not build"
    } else if succeeds("cd ../plain && ctest") {
        "passed"
    } else {
        "a test failed"
    }
}

/// Stops the work when it has printed `pieces` times.
fn interrupted(mut workspace: Workspace, pieces: usize) -> Workspace {
    let cancel = Cancel::new();
    let seen = AtomicUsize::new(0);
    workspace.exec = workspace.exec.with_cancel(cancel.clone()).on_event(move |event| {
        if matches!(event, Event::Output(_)) && seen.fetch_add(1, Ordering::Relaxed) == pieces {
            cancel.cancel("a fault");
        }
    });
    workspace
}

fn check_random_history(generator: Generator, seed: u64, steps: usize) {
    let project = Project::new("C", COMMANDS);
    let wrapper = r#"exec gcc $(cat "${0%/*}/wrapper-flags") "$@""#;
    project.write_script("../site-cc", wrapper);
    let mut random = fastrand::Rng::with_seed(seed);
    let mut each_fault = Vec::from_iter(0..FAULTS.len());
    random.shuffle(&mut each_fault);

    // The sound project goes first and last, so the cache has objects that a fault could hide behind.
    let mut history = vec![Vec::new()];
    history.extend(each_fault.into_iter().map(|fault| vec![fault]));
    while history.len() < steps - 1 {
        history.push((0..random.usize(..3)).map(|_| random.usize(..FAULTS.len())).collect());
    }
    history.push(Vec::new());

    for faults in history {
        lay_out(&project, &faults, random.bool());
        if random.u8(..4) == 0 {
            let workspace = interrupted(project.workspace("work"), random.usize(..16));
            gantrys_verdict(workspace, &project, generator);
        }
        let expected = plain_cmakes_verdict(&project);
        assert_eq!(
            expected == "passed",
            faults.is_empty(),
            "{faults:?} is not the trap it should be"
        );
        let verdict = gantrys_verdict(project.workspace("work"), &project, generator);
        assert_eq!(verdict, expected, "seed {seed}, faults {faults:?}");
    }
    let notes = project.notes();
    assert!(notes.ends_with("ccache: 2 hits, 0 misses\n"), "the cache had no part in it: {notes}");
}

#[test]
#[ignore = "needs ccache"]
fn every_verdict_is_that_of_plain_cmake_needs_ccache() {
    check_random_history(Generator::Ninja, 1, 20);
}

mod full {
    use super::*;

    #[test]
    #[ignore = "full tier"]
    fn longer_histories_give_the_verdicts_of_plain_cmake() {
        check_random_history(Generator::Make, 2, 50);
        check_random_history(Generator::Ninja, 3, 50);
    }
}
