//! Where scripts run, so that none sees files that it would not have seen under Jenkins.

use crate::{Imported, import, script, stages, steps};

const TYPED: &str = "sh 'cmake -B build && make -C build'";

/// A matrix of two cells, each with an agent of its own and these stages.
fn cells(inner: &str) -> Imported {
    stages(&format!(
        "stage('All') {{ matrix {{ agent any
            axes {{ axis {{ name 'CC'; values 'gcc', 'clang' }} }}
            stages {{ {inner} }}
        }} }}"
    ))
}

#[test]
fn the_scripts_of_each_workspace_get_one_copy_of_the_checkout() {
    cells(
        "stage('Build') { steps { sh 'rm -f log; make' } }
         stage('Test') {
            environment { DATA = \"$WORKSPACE/data\" }
            steps { dir('test') { sh './run' }; junit 'test/*.xml'; archiveArtifacts 'log' }
         }",
    )
    .is(&["gcc-build-test: partly shell", "clang-build-test: partly shell"])
    .has("copy_checkout(cx)?;")
    .has(r#"in_workspace(cx, sh(cx, "./run").dir("test").env("DATA", workspace(cx).join("data")))"#)
    .has(r#"record_reports(cx, start, &["workspace/test/*.xml"])"#)
    .has(r#".artifacts(["workspace/log"])"#)
    .lacks("hold_checkout");
}

#[test]
fn stages_with_a_tree_hold_the_checkout_from_their_first_command_to_their_last() {
    cells(&format!(
        "stage('A') {{ steps {{ sh './gen' }} }}\nstage('B') {{ steps {{ {TYPED} }} }}"
    ))
    .is(&["gcc-a-b: partly shell", "clang-a-b: partly shell"])
    .has("hold_checkout(cx)")
    .lacks("copy_checkout")
    .notes("take turns");
}

#[test]
fn a_workspace_that_cannot_be_kept_apart_is_to_do() {
    cells(
        "stage('A') { steps { sh 'make' } }
         stage('B') { when { tag 'v*' }; steps { sh 'make dist' } }",
    )
    .is(&["gcc-a: to do", "clang-a: to do", "gcc-b: to do", "clang-b: to do"]);
}

#[test]
fn stages_in_turn_share_the_checkout_only_if_they_share_a_label() {
    let on = |first: &str, second: &str| {
        stages(&format!(
            "stage('A') {{ agent {{ label '{first}' }}; steps {{ sh 'make' }} }}
             stage('B') {{ agent {{ label '{second}' }}; steps {{ sh 'make check' }} }}"
        ))
    };
    on("rhel", "rhel").lacks("copy_checkout");
    on("rhel", "sles").has("copy_checkout");
}

#[test]
fn a_workspace_that_jenkins_emptied_starts_afresh() {
    import(
        "pipeline { agent any; stages { stage('A') { steps { sh 'make' } } }
         post { always { cleanWs() } } }",
    )
    .has("copy_checkout(cx)");
    steps("sh 'git clean -fdx'\nsh 'make'").has("copy_checkout(cx)").lacks("git clean");
    steps("sh 'make'").lacks("copy_checkout");
    steps(&format!("{TYPED}\ndeleteDir()\ncheckout scm\n{TYPED}")).is(&["only: typed"]);
    steps("sh 'make'\ndeleteDir()\ncheckout scm\nsh 'make CC=clang'").is(&["only: to do"]);
}

#[test]
fn a_script_cannot_change_the_sources_of_another_agents_tree() {
    let bench = "sh 'git checkout origin/master && ./bench.sh'";
    let before_build = |agent: &str, steps: &str| {
        stages(&format!(
            "stage('A') {{ {agent}\nsteps {{ {steps} }} }}
             stage('B') {{ agent {{ label 'cpu' }}; steps {{ {TYPED} }} }}"
        ))
    };
    for agent in ["agent { label 'bench' }", "agent { label 'cpu' }", ""] {
        before_build(agent, bench).is(&["a: partly shell", "b: typed"]).has("copy_checkout(cx)?;");
    }
    // A stage with a tree of its own gets no copy.
    before_build("", &format!("sh 'git checkout origin/master'\n{TYPED}"))
        .is(&["a: to do", "b: typed"]);
    before_build("", &format!("sh './generate'\n{TYPED}")).notes("from which other stages build");
}

#[test]
fn no_script_throws_away_the_work_in_the_checkout() {
    let refusal = "would delete work in your checkout";
    for erasing in [
        "cd docs && make html && cd .. && git clean -xfd",
        "cd b && make && cd .. && rm -rf *",
        "rm -rf build *",
        "rm -r -f *",
        "git -C . clean -xfd",
        "cd docs;git clean -xfd",
        "(cd b && make); /bin/rm -rf ./*",
        "pushd b; popd; rm -rf .[!.]*",
        "cd b && rm -rf ../*",
        "cd $UNKNOWN && rm -rf *",
        "if test -d b; then cd b; fi; rm -rf *",
        "cd b; rm -rf \"${WORKSPACE}\"/*",
        "TOP=$PWD; cd b; sudo rm -rf $TOP",
        "cat <<END\nit's\nEND\ngit checkout -- .",
        "bash -c 'git reset -q --hard'",
        "find . -mindepth 1 -delete",
    ] {
        script(erasing).has(refusal).lacks("cx.run(");
    }
    steps("dir('src') { sh 'git reset --hard' }").has(refusal);
    for harmless in [
        "cd b && rm -rf *",
        "B=out; rm -rf $B/* *.o",
        "echo 'git clean -xfd' > hint",
        "git clone https://example.org/fft.git && cd fft && git reset --hard v2",
        "cd /opt/fft && git clean -xfd",
        "find . -name '*.gcda' -delete",
    ] {
        script(harmless).is(&["only: partly shell"]);
    }
    steps("sh 'git  clean -x -fd # afresh'\nsh 'make'").has("copy_checkout(cx)").lacks(refusal);
}
