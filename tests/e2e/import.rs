//! `gantry import`: a Jenkinsfile goes in, and the xtask that comes out is compiled and run.

use crate::adoption::{compile_xtask, gantry};
use crate::sandbox::{Outcome, Sandbox, in_repository, repository, xtask};

/// Imports the checkout's Jenkinsfile and compiles the result. Returns what `import` said.
fn import(sandbox: &Sandbox) -> Outcome {
    let outcome = gantry(sandbox, "import").exits(0);
    sandbox.sh("rustfmt --edition 2024 --check xtask/src/main.rs").exits(0);
    lint_and_compile(sandbox);
    outcome
}

/// Compiles the xtask with Clippy in the compiler's place.
fn lint_and_compile(sandbox: &Sandbox) {
    sandbox.stand_in("rustc", r#"exec clippy-driver "$@""#);
    compile_xtask(sandbox).exits(0);
}

fn run(sandbox: &Sandbox, args: &str) -> Outcome {
    sandbox.spawn(&sandbox.path("../xtask"), args).wait()
}

fn write_stages(sandbox: &Sandbox, stages: &str) {
    sandbox.write("Jenkinsfile", format!("pipeline {{ agent any; stages {{\n{stages}\n}} }}\n"));
}

#[test]
#[ignore = "needs shared"]
fn kokkos_is_imported_with_the_effects_of_its_own_shell_needs_shared() {
    let sandbox = Sandbox::new();
    let shared = repository().join("../shared");
    sandbox.write("Jenkinsfile", std::fs::read(shared.join("jenkinsfiles/kokkos.groovy")).unwrap());
    import(&sandbox).never_says("to do");

    // The check asks `cargo xtask ci PIPELINE` for Kokkos and for MIOpenGEMM, which is scripted.
    let imported = sandbox.path("../xtask");
    sandbox.stand_in(
        "cargo",
        &format!(
            "pipeline=$3; shift 3
             [ $pipeline != kokkos ] || exec '{}' ci project \"$@\"
             exec '{}' ci $pipeline \"$@\"",
            imported.display(),
            xtask().display()
        ),
    );
    sandbox.spawn(&shared.join("parity/check"), "").wait().exits(0).says("17 of 17 stages match");
}

#[test]
#[ignore = "needs docker"]
fn the_samples_jenkinsfile_passes_and_fails_with_a_test_broken_needs_docker() {
    let sandbox = Sandbox::of("numerics");
    sandbox.write("Jenkinsfile", include_str!("import/sample.groovy"));
    sandbox.commit();
    import(&sandbox).says("style  partly shell").says("gcc    typed");
    sandbox.sh("rm Jenkinsfile").exits(0);

    run(&sandbox, "ci").exits(0);
    let stage = sandbox.stage("gcc");
    assert_eq!(stage.image.unwrap().name, "gantry-test-gcc");
    // Seven are the library's, and one is the installed example's.
    assert_eq!(stage.tests.passed, 8);

    sandbox.edit("core/src/backends/serial.cpp", "sum += x[i] * y[i]", "sum -= x[i] * y[i]");
    run(&sandbox, "ci").exits(1).says("serial.dot");
}

#[test]
fn each_cell_of_a_matrix_tests_its_own_build() {
    let sandbox = Sandbox::new();
    sandbox.write("Makefile", "result:\n\tcp $(KIND).txt result\n");
    sandbox.write("first.txt", "good");
    sandbox.write("second.txt", "good");
    write_stages(
        &sandbox,
        "stage('All') { matrix {
            agent any
            axes { axis { name 'KIND'; values 'first', 'second' } }
            stages {
                stage('Build') { steps { sh 'make' } }
                stage('Test') {
                    steps { dir('test') { sh 'grep good ../result \"$WORKSPACE/result\" -c > log' } }
                    post { always { archiveArtifacts 'test/log' } }
                }
            }
        } }",
    );
    import(&sandbox);
    run(&sandbox, "ci").exits(1).says("must be in a git repository");

    sandbox.commit();
    sandbox.sh("rm Jenkinsfile").exits(0);
    run(&sandbox, "ci").exits(0);
    assert!(sandbox.record().out.join("artifacts/first-build-test/workspace/test/log").exists());
    assert!(!sandbox.path("result").exists());

    sandbox.write("second.txt", "bad");
    run(&sandbox, "ci").exits(1);
    let verdict = |name| format!("{:?}", sandbox.stage(name).verdict);
    assert_eq!(["first-build-test", "second-build-test"].map(verdict), ["Passed", "Failed"]);
}

#[test]
fn whatever_failed_under_jenkins_still_fails() {
    let sandbox = Sandbox::scripted(
        "add_test(NAME a COMMAND ${PROGRAM})\nadd_custom_target(check COMMAND false)",
    );
    let build = |program| format!("cmake -B build -DPROGRAM={program} && make -C build");
    let report = r#"<testsuite><testcase name="a"><failure/></testcase></testsuite>"#;
    let failing = [
        ("unknown", "slackSend channel: '#ci'".to_owned(), "to do: Jenkinsfile:3"),
        ("early", "sh 'ls absent; true'".to_owned(), "absent"),
        ("tests", format!("sh '{} && make -C build test'", build("false")), "1 failed"),
        ("target", format!("sh '{} && make -C build check'", build("true")), "check"),
        ("report", format!("sh '''echo '{report}' > a.xml'''; junit 'a.xml'"), "1 failed"),
        ("stale", "junit 'old.xml'".to_owned(), "no test report was written"),
        ("artifact", "archiveArtifacts 'dist/*.deb'".to_owned(), "no file matches"),
        ("retried", "retry(2) { sh 'echo try >> ../tries; false' }".to_owned(), "exited with 1"),
        ("slow", "timeout(time: 1, unit: 'SECONDS') { sh 'sleep 600' }".to_owned(), "timed out"),
        ("text", r#"error '"); $(touch x) {}\\'"#.to_owned(), r#""); $(touch x) {}\"#),
        ("post", "sh 'true' }; post { success { sh 'ls gone' }".to_owned(), "gone"),
    ];
    let mut stages = String::new();
    for (name, steps, _) in &failing {
        stages += &format!("stage('{name}') {{ steps {{ {steps} }} }}\n");
    }
    write_stages(&sandbox, &format!("stage('All') {{ parallel {{\n{stages}}} }}"));
    sandbox.write("old.xml", r#"<testsuite><testcase name="a"/></testsuite>"#);
    import(&sandbox);
    for (name, _, cause) in failing {
        run(&sandbox, &format!("ci {name}")).exits(1).says(cause);
    }
    assert_eq!(sandbox.read("../tries"), "try\ntry\n");
    assert!(!sandbox.path("x").exists());
}

#[test]
fn a_parameter_reaches_its_script_as_groovy_pasted_it_or_fails_the_stage() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "Jenkinsfile",
        r#"pipeline { agent any
            parameters { string(name: 'WORDS', defaultValue: 'a b') }
            stages { stage('A') {
                when { expression { params.WORDS != '' } }
                steps { sh "WORDS=other; printf %s, ${params.WORDS} > ../words" }
            } }
        }"#,
    );
    import(&sandbox);
    run(&sandbox, "ci").exits(0);
    assert_eq!(sandbox.read("../words"), "a,b,");
    sandbox.sh(r#"WORDS="'a b'" ../xtask ci"#).exits(1).says("WORDS has");
}

#[test]
fn a_tree_gets_the_compiler_that_the_scripts_environment_chose() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(p CXX)\n\
         message(FATAL_ERROR \"uses ${CMAKE_CXX_COMPILER}\")",
    );
    sandbox.sh("mkdir tools && for c in c++ g++; do ln -s $(which g++) tools/$c; done").exits(0);
    let ways = [
        ("variable", "sh 'CXX=$PWD/tools/g++ cmake -B variable'"),
        ("default", "withEnv([\"PATH+OURS=$WORKSPACE/tools\"]) { sh 'cmake -B default' }"),
        ("named", "sh 'export PATH=$PWD/tools:$PATH; cmake -B named -DCMAKE_CXX_COMPILER=g++'"),
    ];
    let stages = ways.map(|(name, steps)| format!("stage('{name}') {{ steps {{ {steps} }} }}\n"));
    write_stages(&sandbox, &stages.concat());
    import(&sandbox);
    for (name, _) in ways {
        let expected = format!("uses {}", sandbox.path("tools").display());
        run(&sandbox, &format!("ci {name}")).exits(1).says(&expected);
    }
}

#[test]
fn a_clone_is_built_as_a_dependency_and_ctest_gets_its_flags() {
    let library = Sandbox::scripted(
        "file(WRITE ${PROJECT_BINARY_DIR}/fftConfig.cmake \"set(FFT_KIND ${KIND})\")
         install(FILES ${PROJECT_BINARY_DIR}/fftConfig.cmake DESTINATION share/fft)",
    );
    library.commit();
    let sandbox = Sandbox::scripted(
        "find_package(fft REQUIRED)
         add_test(NAME kind COMMAND test ${FFT_KIND} = real)
         add_test(NAME slow COMMAND false)
         set_tests_properties(slow PROPERTIES LABELS long)",
    );
    write_stages(
        &sandbox,
        &format!(
            "stage('A') {{ steps {{
                sh '''git clone -b main file://{} fft
                      cmake -S fft -B fft/build -DKIND=real -DCMAKE_INSTALL_PREFIX=$PWD/prefix
                      make -C fft/build install'''
                sh 'cmake -B build -DCMAKE_PREFIX_PATH=$PWD/prefix && cmake --build build'
                sh 'cd build && ctest -C Release -LE long -j2 --output-junit all.xml || true'
                junit 'build/all.xml'
            }} }}",
            library.source().display()
        ),
    );
    import(&sandbox).says("a      typed");
    run(&sandbox, "ci").exits(0);
    assert_eq!(sandbox.stage("a").tests.passed, 1);
}

#[test]
fn every_directive_compiles_and_has_a_dry_run() {
    let sandbox = Sandbox::new();
    let jenkinsfile = include_str!("../../crates/gantry-import/tests/it/every_directive.groovy");
    sandbox.write("Jenkinsfile", jenkinsfile);
    let report = gantry(&sandbox, "import --json").exits(0).json();
    assert_eq!(report["to_do"].as_array().unwrap().len(), 1);
    lint_and_compile(&sandbox);
    let plan = run(&sandbox, "ci project --dry-run --json").exits(0).json();
    let names = |of: &serde_json::Value| {
        Vec::from_iter(of["stages"].as_array().unwrap().iter().map(|it| it["name"].to_string()))
    };
    assert_eq!(names(&plan), names(&report));
}

#[test]
fn a_refusal_writes_nothing_and_an_import_overwrites_nothing() {
    let sandbox = Sandbox::scripted("");
    gantry(&sandbox, "import").exits(2).says("name the Jenkinsfile");
    sandbox.write("Jenkinsfile", "// CI\nnode { sh 'make' }");
    gantry(&sandbox, "import").exits(2).says("line 2: this is a scripted pipeline");
    assert_eq!(sandbox.sh("ls -A").stdout, "CMakeLists.txt\nJenkinsfile\ngantry.toml\n");

    write_stages(
        &sandbox,
        "stage('A') { agent { docker { image 'a'; args '-v /d:/d' } }; steps { } }",
    );
    let site = sandbox.read("gantry.toml");
    gantry(&sandbox, "import").exits(0).says("gantry.toml is left as it is");
    assert_eq!(sandbox.read("gantry.toml"), site);
    assert!(sandbox.read("xtask/src/main.rs").contains("--volume=/d:/d"));
    compile_xtask(&sandbox).exits(0);
    gantry(&sandbox, "import").exits(2).says("has its xtask already");
}

#[test]
fn an_xtask_does_not_compile_the_importer() {
    let crates = |flags| in_repository(&format!("cargo tree -qp gantry-ci -e normal {flags}"));
    assert!(crates("").contains("gantry-import"));
    assert!(!crates("--no-default-features --features cdash,stats").contains("gantry-import"));
}
