//! Which shell becomes typed, and above all which does not.

use crate::{import, script, stages, steps};

const BUILD: &str = "mkdir -p build && cd build && cmake .. && make";

#[test]
fn every_spelling_of_a_build_is_the_same_tree() {
    let expected =
        r#"cx.cmake("main").build_type(Debug).enable([Opt::MPI]).configure()?.build()?.test()?;"#;
    for spelling in [
        "rm -rf build; mkdir build; cd build; cmake -DCMAKE_BUILD_TYPE=Debug -DMPI=ON ..; make -j8; make test",
        "cmake -S . -B out -D CMAKE_BUILD_TYPE=Debug -DMPI:BOOL=on\ncmake --build out -j $(nproc)\nctest --test-dir out -V",
        "T=Debug\ncmake -Bb -DMPI=OFF -DMPI=ON \"-DCMAKE_BUILD_TYPE=$T\" $WORKSPACE\nmake -C b all\npushd b\nctest -T Test\npopd",
        "time cmake -Bb -DMPI=ON -DCMAKE_BUILD_TYPE=Debug; cd b; time make; ctest -D ExperimentalTest",
    ] {
        script(spelling).has(expected).is(&["only: typed"]);
    }
    steps(
        "cmakeBuild buildDir: 'b', buildType: 'Debug', cmakeArgs: '-DMPI=ON', steps: [[withCmake: true]]
         ctest workingDir: 'b', installation: 'InSearchPath'",
    )
    .has(expected);
}

#[test]
fn ctests_flags_are_kept() {
    script(&format!("{BUILD} && ctest -R a -E 'b|c' -LE slow -j4 --timeout 90"))
        .has(r#".args(["-LE", "slow"]).parallel(4).timeout(Duration::from_secs(90))"#)
        .has(r#".include("a").exclude("b|c")"#)
        .lacks(".no_tests()");
    script(&format!("{BUILD} && make test ARGS='-V -R a'")).has(r#".include("a")"#);
    script(BUILD).has(".no_tests()");
}

#[test]
fn an_installed_tree_is_found_by_the_next() {
    script(
        "cmake -B build -DCMAKE_INSTALL_PREFIX=$PWD/prefix && make -C build install
         cmake -S example -B example/build -DCMAKE_PREFIX_PATH=\"$PWD/prefix;$BOOST\" -DDATA=$PWD/prefix/share",
    )
    .has("let installed = built.install()?;")
    .has(r#".source("example").define("CMAKE_PREFIX_PATH", var(cx, "BOOST"))"#)
    .has(r#".define("DATA", cx.folder().join("install/main/share")).against(&installed)"#);
}

#[test]
fn a_clone_that_is_only_installed_is_a_dependency() {
    let clone = "rm -rf fft* && git clone -b v2 https://example.org/fft.git && cmake -B fft/b fft -DFFT_MPI=ON";
    script(&format!("{clone} && make -C fft/b install && {BUILD}"))
        .has(r#"Dependency::git("fft", "https://example.org/fft.git", "v2")"#)
        .has(r#"tree.define("FFT_MPI", "ON")"#)
        .has(".depends_on(&fft)")
        .is(&["only: typed"]);
    for more in ["make -C fft/b install", "make -C fft/b install test", "cp patch fft/"] {
        let last = if more == "make -C fft/b install" { "true" } else { BUILD };
        script(&format!("{clone} && {more} && {last}")).lacks("Dependency::").has("git clone");
    }
}

#[test]
fn a_command_after_a_build_gets_the_trees_new_place() {
    let in_tree = r#".dir(cx.folder().join("build/main"))"#;
    script(&format!("{BUILD} && ./solver ../data/wing.msh"))
        .has(&format!(r#"cmd!("./solver", cx.source().join("data/wing.msh")){in_tree}"#));
    script(&format!("{BUILD} && ./solver | grep ok > log"))
        .has(r#""./solver | grep ok > log""#)
        .has(in_tree);
    script(&format!("{BUILD} && cd .. && mpirun -n 2 build/solver data"))
        .has(r#"cmd!("mpirun", "-n", "2", cx.folder().join("build/main/solver"), "data")"#);
}

#[test]
fn whatever_could_miss_a_tree_keeps_the_whole_build_in_shell() {
    for later in [
        "./scripts/test.sh",
        "pytest",
        "for t in build/test_*; do $t; done",
        "cd build && ../scripts/test.sh",
        "cd build && cat ../a | ./solver",
        "cd build && ctest || true",
        "cd build && make -j $TARGETS",
        "cd build && make ARGS=-V check",
        "cd build && cmake -DMORE=ON .. && make",
        "cd build && ctest && GTEST_FILTER=A.* ctest",
        "cd build && ninja",
        "cd build && make DESTDIR=/tmp/x install",
        "cd build && make install && solver --version-check",
        "tar czf all.tgz build",
        "cp -r . /srv/nightly",
    ] {
        steps(&format!("sh '{BUILD}'\nsh '{later}'"))
            .lacks("cx.cmake(")
            .has(BUILD)
            .notes("stays shell");
    }
    steps(&format!("sh 'conan install . -if build'\nsh '{BUILD}'")).lacks("cx.cmake(");
    script("cmake . && make").lacks("cx.cmake(");
    script("cmake -B build $FLAGS && make -C build").lacks("cx.cmake(");
}

#[test]
fn a_command_whose_failure_the_shell_ignores_is_not_made_a_step() {
    for start in ["test -d old && rm -r old\n", "#!/bin/bash\n./optional\n", "set +e\n./optional\n"]
    {
        script(&format!("{start}{BUILD}")).lacks("cx.cmake(");
    }
    script(&format!("./generate\n{BUILD}"))
        .has(r#"cx.run(sh(cx, "./generate"))?;cx.cmake("main")"#);
}

#[test]
fn reports_are_read_unless_gantry_ran_their_tests() {
    let typed = format!("sh '{BUILD} && ctest -T Test'");
    steps(&format!("{typed}\nxunit([CTest(pattern: 'build/Testing/**/Test.xml')])"))
        .lacks("record_reports");
    steps(&format!("{typed}\ndir('build') {{ sh './more || true' }}\njunit 'build/more.xml'"))
        .has(r#"record_reports(cx, start, &["build/main/more.xml"])"#);
    steps(&format!("{typed}\njunit 'build/gtest/*.xml'")).has("record_reports");
    steps(&format!("sh '{BUILD} && ctest --output-junit a.xml'\njunit 'build/a.xml'"))
        .lacks("record_reports");
    steps("sh './test || true'\njunit 'out/*.xml'").has("ensure!(has_reports").lacks(".no_tests()");
    steps("sh './test'\nxunit thresholds: [skipped(failureThreshold: '0')], tools: [JUnit(pattern: 'a')]")
        .is(&["only: to do"]);
}

#[test]
fn artifacts_follow_their_tree_and_must_exist() {
    steps(&format!("sh '{BUILD}'\narchiveArtifacts 'build/*.so, docs/'"))
        .has(r#".artifacts(["build/main/*.so", "docs/**"])"#)
        .has("expect_files(");
    steps("archiveArtifacts artifacts: '*.log', allowEmptyArchive: true").lacks("expect_files");
}

#[test]
fn a_gate_on_warnings_reaches_every_tree_or_is_to_do() {
    let with = |build: &str, gates: &str| {
        import(&format!(
            "pipeline {{ agent any; stages {{ stage('A') {{ steps {{ sh '{build}' }} }} }}
             post {{ always {{ recordIssues tools: [gcc()], qualityGates: [{gates}] }} }} }}"
        ))
    };
    with(BUILD, "[threshold: 1, type: 'TOTAL']").has(".deny_warnings()").is(&["a: typed"]);
    with(BUILD, "").lacks("deny_warnings").notes("`recordIssues` is dropped");
    with(BUILD, "[threshold: 9, type: 'NEW']").has("to_do(");
    with("make", "[threshold: 1]").is(&["a: to do"]);
    for (gate, result) in [("unstable: true", "only: typed"), ("unstable: false", "only: to do")] {
        let gate = format!("qualityGates: [[threshold: 1, {gate}]]");
        steps(&format!("sh '{BUILD}'\nrecordIssues tools: [cmake()], {gate}")).is(&[result]);
    }
}

#[test]
fn what_scripts_load_first_sets_the_stage_up() {
    let load = ". /opt/env.sh -q && module load gcc/13";
    steps(&format!("sh '{load} && {BUILD}'\nsh '{load} && cd build && ctest'"))
        .has(r#".source_script("/opt/env.sh", &["-q"]).load_modules(["gcc/13"])"#);
    steps(&format!("sh '{load} && {BUILD}'\nsh 'cd build && ctest'")).lacks("cx.cmake(");
}

#[test]
fn a_secret_stays_in_the_environment() {
    steps(
        "withCredentials([string(credentialsId: 'key', variable: 'KEY')]) {
            sh \"cmake -B build -DKEY=${KEY}\"
         }",
    )
    .has(r#"sh(cx, "cmake -B build -DKEY=${KEY}")"#)
    .has(r#".secret("KEY")"#);
}

#[test]
fn shared_settings_go_in_one_function_and_flags_keep_their_order() {
    let stage = |name: &str, flags: &str| {
        format!(
            "stage('{name}') {{ steps {{ sh 'cmake -B b -DA=ON -D{name}=ON -DCMAKE_CXX_FLAGS=\"{flags}\"' }} }}\n"
        )
    };
    stages(&format!(
        "stage('All') {{ parallel {{ {}{} }} }}",
        stage("X", "-g -O2 -w"),
        stage("Y", "-g -w -O2")
    ))
    .has(r#"-> Tree {cx.cmake("main").cxx_flags(["-g"]).enable([Opt::A])}"#)
    .has(r#"main_tree(cx).cxx_flags(["-O2", "-w"]).enable([Opt::X])"#)
    .has(r#"main_tree(cx).cxx_flags(["-w", "-O2"]).enable([Opt::Y])"#);
}

#[test]
fn the_reason_for_staying_shell_is_the_real_one() {
    script("rm -rf b && mkdir b && cd b\ncmake ..\nninja").notes("builds with another tool");
    script("cmake --preset ci").notes("whose arguments are all known");
}

#[test]
fn an_ignored_exit_code_of_ctest_counts_only_where_its_reports_did() {
    let tests = format!("sh '{BUILD}'\nsh 'cd build && ctest -T Test || true'");
    let reports = "xunit([CTest(pattern: 'build/Testing/**/Test.xml')])";
    steps(&format!("{tests}\n{reports}")).has(".test()?").is(&["only: typed"]);
    steps(&tests).has("|| true").lacks(".test()");
    steps(&format!("sh '{BUILD} && ./a && ctest || true'\n{reports}")).has("|| true");
}

#[test]
fn a_stage_whose_steps_all_have_a_limit_cannot_hang() {
    steps(&format!("timeout(20) {{ sh '{BUILD}' }}\ntimeout(5) {{ sh 'cd build && ctest' }}"))
        .has("ensure!(clock_2.elapsed() <= minutes(5)")
        .has("}).timeout(minutes(25))");
    steps("sleep 3\nsleep time: 1, unit: 'MINUTES'").has(r#""sleep", "3""#).has(r#""sleep", "60""#);
}

#[test]
fn a_tree_is_built_again_after_whatever_could_outdate_it() {
    let all = r#"cx.run(target(cx, &built, "all")?)?;"#;
    script("cmake -B b && cmake --build b && cp config/double.h src/config.h && cmake --build b")
        .has(&format!(r#""src/config.h"))?;{all}"#));
    script(&format!("{BUILD} && make regenerate && make && ctest"))
        .has(&format!(r#""regenerate")?)?;{all}built.test()?;"#));
    script(&format!("{BUILD} && ctest && make")).has(&format!("built.test()?;{all}"));
    for between in ["make regenerate", "./generate"] {
        script(&format!("{BUILD} && {between} && make install"))
            .has(&format!("{all}built.install()?;"));
    }
    script(&format!("{BUILD} && echo done && make install")).has(".install()?").lacks(all);
}

#[test]
fn a_variable_of_one_step_never_reaches_the_steps_before_it() {
    for later in [
        "make check && SKIP_GPU=1 ctest",
        "LD_PRELOAD=libasan.so ctest",
        "export SKIP_GPU=1 && make check",
    ] {
        script(&format!("{BUILD} && {later}"))
            .lacks("cx.cmake(")
            .has(later)
            .notes("a variable changes");
    }
    script(&format!("export SKIP_GPU=1 && {BUILD} && ctest"))
        .has(r#".env("SKIP_GPU", "1").configure()"#);
}

#[test]
fn a_build_that_the_gate_cannot_see_is_to_do_or_noted() {
    let gate = "recordIssues tool: gcc(), qualityGates: [[threshold: 1, type: 'TOTAL']]";
    for again in ["sh 'make -C build tests'", "retry(2) { sh 'make -C build tests' }"] {
        steps(&format!("sh '{BUILD}'\n{again}\n{gate}"))
            .is(&["only: to do"])
            .has("only the first build");
    }
    let beside = |command: &str| {
        import(&format!(
            "pipeline {{ agent none; stages {{
                stage('A') {{ agent any; steps {{ sh '{BUILD}' }} }}
                stage('B') {{ agent {{ label 'cuda' }}; steps {{ sh '{command}' }} }}
             }}; post {{ always {{ {gate} }} }} }}"
        ))
    };
    beside("./ci/build-cuda.sh").is(&["a: typed", "b: to do"]);
    beside("g++-13 a.cpp").is(&["a: typed", "b: to do"]);
    beside("./ci/run").is(&["a: typed", "b: partly shell"]).notes("the quality gate misses");
}

#[test]
fn an_unknown_number_of_tests_at_once_is_not_guessed() {
    for jobs in ["-j$JOBS", "--parallel $JOBS"] {
        script(&format!("{BUILD} && ctest {jobs}")).lacks("cx.cmake(").has(jobs);
    }
    script(&format!("{BUILD} && ctest -j$(nproc)")).has(".parallel(cx.jobs())");
}

#[test]
fn a_variable_that_a_loaded_script_may_change_is_left_to_the_shell() {
    let with = |steps: &str| {
        stages(&format!("stage('A') {{ environment {{ CXX = 'g++' }}; steps {{ {steps} }} }}"))
    };
    let configure = "cmake -B build -DCMAKE_CXX_COMPILER=$CXX";
    for load in [". /opt/env.sh", "module load intel", "export CXX=c++; . /opt/env.sh"] {
        with(&format!("sh '{load}; {configure}'")).lacks("cx.cmake(").has(configure);
    }
    with("withEnv(['CC=gcc']) { sh '. /opt/env.sh; cmake -B build' }").lacks("cx.cmake(");
    with(&format!("sh '. /opt/env.sh; export CXX=icpx; {configure}'")).has(r#".cxx("icpx")"#);
    with(&format!("sh '{configure}'")).has(r#".cxx("g++")"#);
}
