//! Stages, agents, conditions and the other directives.

use crate::{import, stages, steps};

const BUILD: &str = "stage('Build') { steps { sh 'cmake -B build && make -C build' } }";

#[test]
fn what_is_not_understood_fails_at_its_line_with_the_original_beside_it() {
    for step in [
        "slackSend channel: '#ci'",
        "script { if (ready) { sh 'make' } }",
        "sh script: 'make', returnStatus: true",
        "sh \"make ${flags()}\"",
        "sh \"make $undefined\"",
        "sh 'test $CHANGE_ID'",
        "sh 'git clean -fdx && make'",
        "lock('gpu') { sh 'make' }",
        "dir('..') { sh 'make' }",
    ] {
        steps(step).has(&format!("// {step}to_do(cx, \"Jenkinsfile:2\"")).is(&["only: to do"]);
    }
    for directive in
        ["tools { cmake 'new' }", "when { not { tag 'v*' } }", "agent { kubernetes { } }"]
    {
        stages(&format!("stage('A') {{ {directive}\nparallel {{ {BUILD} }} }}"))
            .is(&["build: to do"]);
    }
    import(&format!("properties([])\npipeline {{ agent any; stages {{ {BUILD} }} }}"))
        .has(".wave([to_do_stage()]).wave([build()])");
    import("def sh(text) { }\npipeline { stages { stage('A') { steps { sh 'ls' } } } }")
        .is(&["a: to do"]);
}

#[test]
fn names_are_valid_and_distinct() {
    let titles = ["C++ 20", "c++-20", "fn", "2 fast", "сборка", "main", "project"];
    let all: String = titles.map(|it| format!("stage('{it}') {{ steps {{ }} }}\n")).concat();
    stages(&all)
        .has(r#"fn cxx_20_2() -> Stage {Stage::new("cxx-20-2""#)
        .has(r#"fn fn_stage() -> Stage {Stage::new("fn""#)
        .has(r#"fn stage_2_fast() -> Stage {Stage::new("2-fast""#)
        .has(r#"fn stage() -> Stage {Stage::new("stage""#)
        .has(r#"fn main_stage() -> Stage {Stage::new("main""#)
        .has(r#"Stage::new("project-2""#);
}

#[test]
fn stages_are_joined_only_where_one_needs_anothers_tree_or_container() {
    let test = "stage('Test') { steps { sh 'cd build && ctest' } }";
    let lint = "stage('Lint') { steps { sh './lint' } }";
    stages(&format!("{lint}\n{BUILD}\n{test}"))
        .is(&["lint: partly shell", "build-test: typed"])
        .has(r#"Stage::using("build-test", earlier.output()"#);
    let other = BUILD.replace("Build", "Other").replace("B build", "B b").replace("C build", "C b");
    stages(&format!("{BUILD}\n{other}")).is(&["build: typed", "other: typed"]);
    import(&format!("pipeline {{ agent {{ docker 'gcc' }}; stages {{ {lint}\n{BUILD} }} }}"))
        .is(&["lint-build: partly shell"]);
    let on_own_agent = |stage: &str| stage.replace("{ steps", "{ agent any; steps");
    stages(&format!("{}\n{}", on_own_agent(BUILD), on_own_agent(test))).is(&["build-test: typed"]);

    let elsewhere = "stage('Docs') { agent { label 'docs' }; steps { sh './docs' } }";
    stages(&format!("{BUILD}\n{elsewhere}\n{test}")).lacks("cx.cmake(").notes("cannot be joined");
    let deploy = "stage('Deploy') { when { branch 'main' }; steps { sh 'make -C build upload' } }";
    stages(&format!("{BUILD}\n{deploy}")).has(r#"if is_branch(cx, "main") {cx.run(target("#);
}

#[test]
fn a_matrix_has_a_stage_for_each_cell_that_is_left() {
    stages(
        "stage('All') { matrix {
            agent { label \"${OS}\" }
            axes { axis { name 'OS'; values 'rhel', 'sles' }; axis { name 'CC'; values 'gcc', 'clang', 'icx' } }
            excludes { exclude { axis { name 'OS'; values 'sles' }; axis { name 'CC'; notValues 'gcc' } } }
            when { expression { CC != 'icx' } }
            stages { stage('Build') { steps { sh 'cmake -B build -DCMAKE_C_COMPILER=$CC' } } }
        } }",
    )
    .has(".wave([rhel_gcc_build(), rhel_clang_build(), sles_gcc_build()])")
    .has(r#".c("clang")"#)
    .has(r#".label("sles").env([("CC", "gcc"), ("OS", "sles")])"#);
}

#[test]
fn an_agents_flags_become_gpus_variables_and_site_facts() {
    let with_args = |args: &str| {
        stages(&format!(
            "stage('A') {{ agent {{ dockerfile {{
                dir 'ci'; filename 'gpu/Dockerfile'; label 'big'
                additionalBuildArgs '--build-arg PACKAGES=\"a b\" --build-arg ARCH=$ARCH --target dev'
                args '{args}'
            }} }}; steps {{ }} }}"
        ))
    };
    let amd = with_args(
        "--device=/dev/dri --device /dev/kfd --group-add video -v /c:/tmp/ccache -v /d:/d:ro --ipc host -e A=1",
    );
    amd.has(r#"Image::dockerfile("ci/gpu/Dockerfile").context("ci").target("dev")"#)
        .has(r#".arg("PACKAGES", "a b").arg("ARCH", setting("ARCH", ""))"#)
        .has(r#".run_args(["--ipc", "host"]).gpus(Amd, 1).env([("A", "1")])"#);
    assert!(amd.site.contains("\nccache = \"/c\"\n"), "{}", amd.site);
    assert!(
        amd.site.contains("[stages.\"a\"]\nrun-args = [\"--volume=/d:/d:ro\"]"),
        "{}",
        amd.site
    );
    with_args("--gpus 2").has(".gpus(Nvidia, 2)");
    with_args("--shm-size=1g").lacks(".gpus(");
    with_args("-u $(id -u)").is(&["a: to do"]);
}

#[test]
fn options_triggers_and_hooks_become_the_pipelines() {
    import(&format!(
        "pipeline {{
            agent any
            options {{ timeout(90); disableConcurrentBuilds(); timestamps() }}
            triggers {{ cron('H/15 H(2-5) * * 1-5\\n@daily') }}
            parameters {{ choice(name: 'MODE', choices: ['fast', 'slow']) }}
            stages {{ {BUILD} }}
            post {{ failure {{ mail to: 'ci@example.org' }} }}
        }}"
    ))
    .has(r#".env([("MODE", setting("MODE", "fast"))])"#)
    .has(".concurrency(Concurrency::Queue).timeout(minutes(90))")
    .has(r#"Schedule("0-59/15 2 * * 1-5".into()), Trigger::Schedule("0 0 * * *".into())"#)
    .has(".failure(|cx, _| on_failure(cx))")
    .has("// mail to: 'ci@example.org'")
    .notes("`timestamps` is dropped");
}

#[test]
fn a_condition_is_declared_if_it_can_be_and_else_tested() {
    let when =
        |condition: &str| stages(&format!("stage('A') {{ when {{ {condition} }}; steps {{ }} }}"));
    when("anyOf { tag 'v*'; allOf { branch 'main'; changeset 'src/**' } }")
        .has(r#".when(on_tag(["v*"]).or(on_branch(["main"]).and(changed(["src/**"]))))"#);
    when("not { anyOf { branch 'main'; changeRequest() } }")
        .has(r#"if is_branch(cx, "main") || is_pull_request() {return cx.skip("#);
    when("branch '*'").lacks(".when(");
    when("expression { env.SET_BY_A_SCRIPT == 'yes' }").is(&["a: to do"]);
}

#[test]
fn only_a_failure_that_jenkins_forgave_is_advisory() {
    let forgiven = "catchError(buildResult: 'SUCCESS') { sh './flaky' }";
    steps(forgiven).has(".advisory()");
    steps("catchError { sh './flaky' }").lacks(".advisory()");
    steps(&format!("{forgiven}\nsh './test'")).lacks(".advisory()");
    steps("warnError('x') { unknown() }").lacks(".advisory()");
    stages(&format!(
        "stage('A') {{ steps {{ {forgiven} }}; post {{ always {{ sh './check' }} }} }}"
    ))
    .lacks(".advisory()");
}

#[test]
fn the_branches_of_a_parallel_step_run_in_turn() {
    steps("parallel 'a': { sh './a' },\n b: { sh './b'; sh './c' }, failFast: true")
        .has(r#"cx.run(sh(cx, "./a"))?;cx.run(sh(cx, "./b"))?;cx.run(sh(cx, "./c"))?;"#)
        .notes("run in turn");
    steps("parallel branches").is(&["only: to do"]);
}

#[test]
fn a_comparison_with_nothing_is_written_as_clippy_wants_it() {
    for (expression, skips_if) in [("params.X == ''", "!"), ("'' != params.X", "")] {
        import(&format!(
            "pipeline {{ agent any; parameters {{ string(name: 'X') }}
             stages {{ stage('A') {{ when {{ expression {{ {expression} }} }}; steps {{ }} }} }} }}"
        ))
        .has(&format!(r#"if {skips_if}setting("X", "").is_empty() {{return cx.skip("#));
    }
}

#[test]
fn a_branch_pattern_that_matched_pull_requests_still_does_or_is_to_do() {
    let when =
        |condition: &str| stages(&format!("stage('A') {{ when {{ {condition} }}; steps {{ }} }}"));
    when("branch 'PR*'").has(r#"if !is_pull_request() && !is_branch(cx, "PR*") {return cx.skip("#);
    for some in [
        "expression { BRANCH_NAME == 'PR-12' }",
        "branch 'PR-1*'",
        "not { branch 'PR-7' }",
        "branch '*-*'",
    ] {
        when(some).is(&["a: to do"]);
    }
    for none in ["PROD", "PR-fixes", "*-stable"] {
        when(&format!("branch '{none}'")).has(&format!(r#".when(on_branch(["{none}"]))"#));
    }
}

#[test]
fn a_stage_leases_as_many_gpus_as_its_flags_name() {
    let with_args = |args: &str| {
        stages(&format!(
            "stage('A') {{ agent {{ docker {{ image 'a'; args '{args}' }} }}; steps {{ }} }}"
        ))
    };
    for (args, vendor, count) in [
        ("--runtime nvidia -e NVIDIA_VISIBLE_DEVICES=0,1,2,3", "Nvidia", 4),
        ("--gpus all -e CUDA_VISIBLE_DEVICES=0,1", "Nvidia", 2),
        ("--gpus device=0,2,capabilities=compute", "Nvidia", 2),
        ("--gpus count=3", "Nvidia", 3),
        ("--device /dev/nvidia0 --device /dev/nvidia1 --device /dev/nvidiactl", "Nvidia", 2),
        ("--device /dev/kfd --device /dev/dri -e HIP_VISIBLE_DEVICES=4,5", "Amd", 2),
    ] {
        with_args(args).has(&format!(".gpus({vendor}, {count})")).notes(&format!("leases {count}"));
    }
    with_args("--gpus all").has(".gpus(Nvidia, 1)").notes("no count, so `gpus` leases 1");
}

#[test]
fn an_empty_value_unsets_its_variable() {
    steps("withEnv(['CUDA_VISIBLE_DEVICES=']) { sh './a' }\nsh './b'")
        .has(r#""unset CUDA_VISIBLE_DEVICES./a""#)
        .has(r#"sh(cx, "./b")"#)
        .lacks(".env(");
    stages(&BUILD.replace("steps", "environment { CXXFLAGS = '' }; steps"))
        .has("unset CXXFLAGScmake -B build")
        .lacks(".env(")
        .notes("cannot unset a variable");
}
