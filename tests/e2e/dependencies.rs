//! Packages that are built from source for a stage, and shared by all that need the same.

use gantry_ci::pipeline::record::Verdict;

use crate::adoption::gantry;
use crate::containers::assert_no_container;
use crate::sandbox::{Sandbox, fixture};

/// A package that installs its file `answer`, and notes each build in `../builds`.
fn package(sandbox: &Sandbox, name: &str, needs: &str) {
    let lists = format!(
        r#"cmake_minimum_required(VERSION 3.22)
project({name} NONE)
{needs}
add_custom_target(build ALL sh ${{CMAKE_SOURCE_DIR}}/build.sh "${{FLAVOUR}}${{CMAKE_BUILD_TYPE}}${{CMAKE_CXX_FLAGS}}")
install(FILES answer DESTINATION .)
install(FILES {name}Config.cmake DESTINATION lib/cmake/{name})
"#
    );
    sandbox.write(&format!("../{name}/CMakeLists.txt"), lists);
    let config =
        format!("{needs}\nset({name}_ANSWER ${{CMAKE_CURRENT_LIST_DIR}}/../../../answer)\n");
    sandbox.write(&format!("../{name}/{name}Config.cmake"), config);
    sandbox.write(&format!("../{name}/answer"), "good");
    let top = sandbox.path("../").display().to_string();
    let wait = format!("while [ -e {top}hold ]; do echo holding; sleep 0.05; done");
    sandbox.write(
        &format!("../{name}/build.sh"),
        format!("{wait}\necho {name} $1 >> {top}builds || :"),
    );
}

/// A project that needs `upper`, a folder, which needs `lower`, a git repository.
fn project() -> Sandbox {
    let sandbox = Sandbox::scripted(
        "find_package(upper REQUIRED)
        add_test(NAME upper COMMAND grep good ${upper_ANSWER})
        add_test(NAME lower COMMAND grep good ${lower_ANSWER})",
    );
    package(&sandbox, "lower", "");
    package(&sandbox, "upper", "find_package(lower REQUIRED)");
    sandbox.sh("git init -q -b main ../lower").exits(0);
    commit(&sandbox);
    sandbox
}

/// Commits all that is in `lower`, and returns the hash.
fn commit(sandbox: &Sandbox) -> String {
    let identity = "-c user.name=Test -c user.email=test@example.org";
    let line = format!(
        "cd ../lower && git add -A && git {identity} commit -qm change && git rev-parse HEAD"
    );
    sandbox.sh(&line).exits(0).stdout.trim().to_owned()
}

/// The builds since this was last asked.
fn builds(sandbox: &Sandbox) -> String {
    let builds = sandbox.sh("cat ../builds; rm ../builds").stdout;
    builds.lines().collect::<Vec<_>>().join(", ")
}

#[test]
fn stages_and_checkouts_share_one_build_which_has_their_build_type_and_not_their_flags() {
    let sandbox = project();
    sandbox.write("../hold", "");
    let mut run = sandbox.spawn(fixture(), "ci user1 user2");
    run.wait_for("waiting for another build of lower");
    sandbox.sh("rm ../hold").exits(0);
    run.wait().exits(0).says("4 passed").never_says("warning: tree dependency");
    assert_eq!(builds(&sandbox), "lower plainRelease, upper Release");

    sandbox.sh("rm -r .gantry; cp -r . ../other").exits(0);
    sandbox.fixture("ci user1 --source ../other").exits(0).says("dependency upper is cached");
    assert_eq!(builds(&sandbox), "");
}

#[test]
fn whatever_went_into_a_build_makes_another_when_it_changes() {
    let mut sandbox = project();
    sandbox.fixture("ci user1").exits(0);
    builds(&sandbox);
    sandbox.write("../upper/answer", "bad");
    sandbox.fixture("ci user1").exits(1);
    assert_eq!(builds(&sandbox), "upper Release");
    sandbox.write("../upper/answer", "good");
    sandbox.fixture("ci user1").exits(0);
    assert_eq!(builds(&sandbox), "");

    sandbox.write("../options.cmake", "set(A 1)");
    sandbox.stand_in("site-c++", "exec g++ \"$@\"");
    let toolchain =
        format!("-D CMAKE_TOOLCHAIN_FILE={}", sandbox.path("../options.cmake").display());
    let both = |sandbox: &Sandbox, args: &str| {
        sandbox.fixture(&format!("ci {args}")).exits(0);
        assert_eq!(builds(sandbox).matches(", ").count(), 1, "{args}");
    };
    both(&sandbox, "user1 --cxx site-c++");
    both(&sandbox, "user1 -D CMAKE_BUILD_TYPE=Debug");
    both(&sandbox, &format!("user1 {toolchain}"));
    sandbox.write("../options.cmake", "set(A 2)");
    both(&sandbox, &format!("user1 {toolchain}"));
    both(&sandbox, "for-card --build-only --gpu-arch sm_70");
    both(&sandbox, "for-card --build-only --gpu-arch sm_80");
    sandbox.set("FLAVOUR", "spicy");
    both(&sandbox, "user1");
    for name in ["CXXFLAGS", "MPI_HOME", "Boost_DIR", "Boost_ROOT"] {
        sandbox.set(name, "-O1");
        both(&sandbox, "user1");
    }
    let path = sandbox.sh("printf %s \"$PATH\"").stdout;
    sandbox.set("PATH", format!("{path}:/opt/other/bin"));
    both(&sandbox, "user1");
}

#[test]
fn a_sites_variable_makes_another_build_unless_it_is_a_mask() {
    let sandbox = project();
    sandbox.fixture("ci user1").exits(0);
    builds(&sandbox);
    sandbox.append("gantry.toml", "[stages.user1.env]\nCUDA_VISIBLE_DEVICES = '3'");
    sandbox.fixture("ci user1").exits(0);
    assert_eq!(builds(&sandbox), "");
    sandbox.append("gantry.toml", "SOLVER_MODE = 'fast'");
    sandbox.fixture("ci user1").exits(0);
    assert_eq!(builds(&sandbox), "lower plainRelease, upper Release");
}

#[test]
fn a_compiler_that_changes_behind_the_same_name_makes_another_build() {
    let mut sandbox = project();
    sandbox.append("../lower/CMakeLists.txt", "enable_language(C)");
    commit(&sandbox);
    sandbox.set("CC", "site-cc");
    for (flag, expected) in [("-O1", "lower plain"), ("-O2", "lower plain"), ("-O1", "")] {
        sandbox.stand_in("site-cc", &format!("exec gcc {flag} \"$@\""));
        sandbox.fixture("ci tool").exits(0).says("good");
        assert_eq!(builds(&sandbox), expected, "{flag}");
    }
}

#[test]
fn a_branch_is_followed_and_the_repeat_line_pins_it_and_needs_no_network() {
    let sandbox = project();
    sandbox.fixture("ci user1").exits(0);
    sandbox.write("../lower/answer", "bad");
    let broken = commit(&sandbox);
    sandbox.fixture("ci user1").exits(1);
    let stage = sandbox.stage("user1");
    assert_eq!(stage.dependencies[0].commit.as_ref(), Some(&broken));
    let repeat = &stage.failures[0].repeat;
    assert!(repeat.contains(&format!("--pin lower={broken}")), "{repeat}");

    sandbox.sh("mv ../lower ../gone").exits(0);
    sandbox.fixture(&repeat[repeat.find(" ci ").unwrap()..]).exits(1).says("1 failed");
    // Other options need a new build, of the sources that are kept.
    sandbox.fixture(&format!("ci tool --pin lower={broken}")).exits(0).says("bad");
    sandbox
        .fixture("ci user1")
        .exits(3)
        .last_screen()
        .says("in the dependency lower: cannot fetch");
}

#[test]
fn the_flag_alone_gives_any_project_its_dependencies_in_order() {
    let sandbox = project();
    let first = sandbox.sh("git -C ../lower rev-parse HEAD").stdout;
    sandbox
        .sh("git -C ../lower -c user.name=T -c user.email=t@example.org tag -m 1.0 v1.0")
        .exits(0);
    sandbox.write("../lower/answer", "bad");
    let second = commit(&sandbox);
    let ci = |lower: &str| {
        gantry(&sandbox, &format!("ci --with '{lower}' --with ../upper -D FLAVOUR=mild"))
    };
    ci("../lower#v1.0").exits(0).never_says("warning");
    assert_eq!(sandbox.record().stages[0].dependencies[0].content, first.trim());
    assert_eq!(builds(&sandbox), "lower mild, upper mild");
    ci("../lower#main").exits(1).last_screen().says(&format!("/lower#{second}"));
    ci("../lower#mian").exits(2).says("has no branch or tag `mian`");
    ci("../absent").exits(3).says("absent is missing or empty");
    ci("../lower.tar.gz").exits(2).says("needs its checksum");
    ci(&format!("../lower#main' --pin 'Lower={second}")).exits(2).says("leave out one of them");
    for address in ["https://me:hunter2@localhost/lower#main", "https://hunter2@localhost/a.zip"] {
        ci(address).exits(2).says("must hold no user or token").never_says("hunter2");
    }
    sandbox.fixture("ci user1 --with ../lower --dry-run").exits(0).says("dependency-lower");
}

#[test]
fn the_flag_replaces_the_sources_of_a_stages_own_dependency_and_keeps_its_options() {
    let sandbox = project();
    sandbox.write("../lower/answer", "bad, and not committed");
    sandbox.fixture("ci user1").exits(0);
    builds(&sandbox);
    sandbox.fixture("ci user1 --with ../lower").exits(1);
    assert_eq!(builds(&sandbox), "lower plainRelease, upper Release");
}

#[test]
fn an_archive_is_used_only_with_its_checksum() {
    let sandbox = project();
    let sum =
        sandbox.sh("cd .. && tar czf lower.tar.gz --exclude=.git lower && sha256sum lower.tar.gz");
    let sum = &sum.stdout[..64];
    let url = format!("file://{}", sandbox.path("../lower.tar.gz").display());
    let ci =
        |place: &str, sum: &str| sandbox.fixture(&format!("ci tool --with '{place}#sha256={sum}'"));
    ci(&url, &"0".repeat(64)).exits(2).says(&format!("has the SHA-256 {sum}"));
    ci("../lower.tar.gz", &"0".repeat(64)).exits(2).says(&format!("has the SHA-256 {sum}"));
    ci("file:///absent/lower.tar.gz", sum).exits(3).says("cannot fetch");
    ci(&url, sum).exits(0).says("good");
    sandbox.sh("rm ../lower.tar.gz").exits(0);
    ci(&url, sum).exits(0).says("is cached");
}

#[test]
fn a_build_that_fails_or_is_killed_leaves_nothing_that_counts_and_says_whose_it_is() {
    let sandbox = project();
    sandbox.write("../hold", "");
    let mut run = sandbox.spawn(fixture(), "ci tool");
    run.wait_for("--build");
    run.signal("KILL");
    run.wait();
    sandbox.fixture("ci card1 --no-gpu").exits(0);
    sandbox.sh("rm ../hold").exits(0);
    sandbox.fixture("ci tool").exits(0);
    assert_eq!(builds(&sandbox), "lower plain");

    sandbox.append("../upper/CMakeLists.txt", "enable_language(C)\nadd_library(code code.c)");
    sandbox.write("../upper/code.c", "#error upstream broke this\n");
    for _ in 0..2 {
        let outcome = sandbox.fixture("ci user1").exits(1).last_screen();
        outcome.says("in the dependency upper").says("upstream broke this").never_says("--target");
    }
    let failures = sandbox.stage("user1").failures;
    assert_eq!((failures.len(), failures[0].dependency.as_deref()), (1, Some("upper")));
}

#[test]
fn what_a_tree_installs_brings_its_dependencies_along() {
    let sandbox = project();
    sandbox.fixture("ci consumer").exits(0).says("2 passed");
    assert_eq!(builds(&sandbox), "lower plain, upper");
}

#[test]
fn a_dependency_that_cmake_passes_over_is_pointed_out_and_another_copy_is_refused() {
    let mut sandbox = project();
    package(&sandbox, "spare", "");
    let run = gantry(&sandbox, "ci --with ../lower --with ../upper --with ../spare");
    run.exits(0).last_screen().says("took nothing from the dependency spare");

    let config = "set(lower_ANSWER ${CMAKE_CURRENT_LIST_FILE}) # good";
    sandbox.write("../elsewhere/lowerConfig.cmake", config);
    let untyped = format!("-D lower_DIR={}", sandbox.path("../elsewhere").display());
    gantry(&sandbox, &format!("ci --with ../lower --with ../upper {untyped}"))
        .exits(3)
        .says("lower_DIR");
    sandbox.set("lower_ROOT", sandbox.path("../elsewhere"));
    sandbox.fixture("ci user1").exits(3).says("in the dependency upper").says("unset lower_ROOT");
    sandbox.write("../upper/CMakeLists.txt", sandbox.read("../spare/CMakeLists.txt"));
    sandbox.write("../upper/spareConfig.cmake", "");
    sandbox.edit("CMakeLists.txt", "find_package(upper", "find_package(lower");
    sandbox.fixture("ci user1").exits(3).never_says("in the dependency").says("unset lower_ROOT");
}

#[test]
fn a_folder_that_stands_in_for_a_fetch_is_part_of_the_build() {
    let sandbox = project();
    let inner = format!("-D FETCHCONTENT_SOURCE_DIR_INNER={}", sandbox.path("../inner").display());
    for (text, expected) in [("one", 2), ("one", 0), ("two", 2)] {
        sandbox.write("../inner/file", text);
        gantry(&sandbox, &format!("ci --with ../lower --with ../upper {inner}")).exits(0);
        assert_eq!(builds(&sandbox).split_terminator(", ").count(), expected, "{text}");
    }
}

#[test]
fn the_users_install_prefix_is_not_a_dependencys() {
    let sandbox = project();
    let rule = "install(FILES answer DESTINATION ${CMAKE_INSTALL_PREFIX}/share)";
    sandbox.append("../upper/CMakeLists.txt", rule);
    let prefix = sandbox.path("../prefix");
    sandbox.fixture(&format!("ci user1 -D CMAKE_INSTALL_PREFIX={}", prefix.display())).exits(0);
    assert!(!prefix.exists());
    assert!(sandbox.stage("user1").dependencies[1].prefix.join("share/answer").is_file());
}

#[test]
fn a_stranger_reads_the_cache_and_never_adds_to_it() {
    let sandbox = project();
    sandbox.fixture("ci user1").exits(0);
    let listing = || sandbox.sh("ls ../cache/dependencies").stdout;
    let before = listing();
    builds(&sandbox);
    sandbox.write("../upper/answer", "good, but the stranger's");
    sandbox.fixture("ci user1 --untrusted").exits(0);
    assert_eq!((builds(&sandbox), listing()), ("upper Release".to_owned(), before));
}

#[test]
fn clean_shows_and_frees_those_that_no_run_uses() {
    let sandbox = project();
    sandbox.fixture("ci tool").exits(0);
    sandbox.write("../hold", "");
    let mut run = sandbox.spawn(fixture(), "ci consumer");
    run.wait_for("dependency lower is cached");
    sandbox.fixture("clean --keep-images").exits(0).says("/sources-").never_says("/lower-");
    sandbox.sh("rm ../hold").exits(0);
    run.wait().exits(0);
    sandbox.write("../cache/dependencies/the-users-own/file", "");
    sandbox.fixture("clean --keep-images --dry-run").exits(0).says("/lower-");
    sandbox.fixture("clean --keep-images").exits(0).says("/lower-");
    assert_eq!(
        sandbox.sh("ls ../cache/dependencies").stdout,
        "CACHEDIR.TAG\nlocks\nthe-users-own\n"
    );
}

#[test]
fn a_bundle_carries_the_dependencies_and_shards_must_agree_on_them() {
    let sandbox = project();
    for stage in ["user1", "tool"] {
        sandbox.fixture(&format!("ci {stage} --build-to ../bundle")).exits(0);
        sandbox.sh("rm -rf .gantry ../cache; mv ../lower ../gone").exits(0);
        sandbox.fixture(&format!("ci {stage} --test-from ../bundle")).exits(0).says("good");
        assert_eq!(sandbox.record().verdict, Verdict::Passed);
        assert!(sandbox.stage(stage).dependencies[0].commit.is_some());
        sandbox.sh("mv ../gone ../lower").exits(0);
    }
    sandbox.fixture("ci user1 --build-to ../bundle").exits(0);
    sandbox.write("../upper/answer", "good, and newer");
    sandbox.fixture("ci user1 --test-from ../bundle").exits(2).says("upper has changed");

    sandbox.fixture("ci user1 --shard 1/2 --out ../1").exits(0);
    sandbox.write("../lower/answer", "good, and newer");
    commit(&sandbox);
    sandbox.fixture("ci user1 --shard 2/2 --out ../2").exits(0);
    sandbox.fixture("report ../1 ../2").exits(2).says("different versions of a dependency");
}

#[test]
#[cfg(target_arch = "x86_64")]
fn a_bundle_is_native_if_one_of_its_dependencies_is() {
    let mut sandbox = project();
    sandbox.append("../upper/CMakeLists.txt", "enable_language(C)\nadd_library(fast fast.c)");
    sandbox.append("../upper/CMakeLists.txt", "target_compile_options(fast PRIVATE -march=native)");
    sandbox.write("../upper/fast.c", "int fast;");
    sandbox.set("GANTRY_SYSROOT", sandbox.path("../root"));
    sandbox.write("../root/proc/cpuinfo", "flags : sse2 avx2\n");
    sandbox.fixture("ci user1 --build-to ../bundle").exits(0);
    sandbox.write("../root/proc/cpuinfo", "flags : sse2\n");
    sandbox.fixture("ci user1 --test-from ../bundle").exits(3).says("this one lacks avx2");
}

#[test]
#[ignore = "needs docker"]
fn a_shared_library_is_built_in_the_stages_container_and_apart_from_the_hosts_needs_docker() {
    let sandbox = Sandbox::scripted(
        "enable_language(C)\nfind_package(lower REQUIRED)\nadd_executable(t t.c)
        target_link_libraries(t lower)\nadd_test(NAME t COMMAND t)",
    );
    sandbox.write("t.c", "int answer(void);\nint main(void) { return answer() != 42; }");
    sandbox.write("../lower/lower.c", "int answer(void) { return 42; }");
    sandbox.write(
        "../lower/CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(lower C)\nadd_library(lower SHARED lower.c)
        install(TARGETS lower EXPORT lowerConfig)\ninstall(EXPORT lowerConfig DESTINATION lib/cmake/lower)",
    );
    let was_cached = |flags: &str| {
        gantry(&sandbox, &format!("ci --with ../lower {flags}")).exits(0).says("1 passed");
        sandbox.record().stages[0].dependencies[0].cached
    };
    let image = "--image gantry-test-gcc";
    assert_eq!([was_cached(image), was_cached(image), was_cached("")], [false, true, false]);
    assert_no_container(&sandbox);
}
