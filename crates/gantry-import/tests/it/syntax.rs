//! Groovy's quoting, the forms in which a file is saved, and the files that are refused.

use gantry_import::{Import, LARGEST_FILE};

use crate::{import, steps};

fn refusal(jenkinsfile: &str) -> String {
    Import::read(jenkinsfile, "Jenkinsfile", "project").unwrap_err().to_string()
}

#[test]
fn each_kind_of_string_gives_the_shell_what_jenkins_would() {
    for (groovy, script) in [
        (r#"'./a $N "\\t" \'q\''"#, r##"r#"./a $N "\t" 'q'"#"##),
        (r#""./a $N ${N}x ${env.N} \$N \u0041""#, r#""./a 1 1x 1 $N A""#),
        ("'''./a \\\n-b'''", r#""./a -b""#),
        (r#"'./a ' + N + " $TOOL""#, r#""./a 1 lint""#),
        (r"$/./a \d $$N/$", r#"r"./a \d $N""#),
        (r"(/.\/a \d/)", r#"r"./a \d""#),
        (r#""./a '${env.HOME}' $WORKSPACE""#, r##"r#"./a ''"${HOME}"'' ${WORKSPACE}"#"##),
    ] {
        import(&format!(
            "def TOOL = 'lint'\npipeline {{ agent any; environment {{ N = 1 }}
             stages {{ stage('A') {{ steps {{ sh {groovy} }} }} }} }}"
        ))
        .has(&format!("sh(cx, {script})"));
    }
}

#[test]
fn a_shebang_counts_only_at_the_very_start() {
    steps("sh '#!/bin/bash -e\\n./a'").has(r#"shell(cx, &["/bin/bash", "-e"], "./a")"#);
    steps("sh '\\n#!/bin/bash\\n./a'").has("sh(cx, ONLY_SCRIPT)");
    steps("sh '\\n#!/usr/bin/env bash\\n./a'.trim()").has(r#"shell(cx, &["bash"], "./a")"#);
    steps("sh '#!/usr/bin/python3\\nprint(1)'").is(&["only: to do"]);
}

#[test]
fn line_ends_marks_tabs_and_comments_change_nothing() {
    let plain = "pipeline {\n    agent any\n    stages {\n        stage('A')\n        {\n            \
        steps {\n                sh '''\n                    if true; then\n                        \
        ./a \\\n                            -b\n                    fi\n                '''\n            \
        }\n        }\n    }\n}\n";
    let expected = import(plain).rust;
    for variant in [
        plain.replace('\n', "\r\n"),
        format!("\u{feff}{plain}"),
        plain.replace("    ", "\t"),
        format!("#!/usr/bin/env groovy\n{plain}"),
        plain.replace("{\n", "{ // it's {\n").replace("stage(", "/* \" } */ stage /**/ ("),
    ] {
        assert_eq!(import(&variant).rust, expected, "{variant}");
    }
}

#[test]
fn a_refusal_names_its_line() {
    for (jenkinsfile, expected) in [
        ("pipeline {\n stages {\n}", "line 1: this `{` is never closed"),
        ("pipeline {\n a(\n}", "line 3: this `}` cannot close the `(` of line 2"),
        ("pipeline {}\n}", "line 2: this `}` closes nothing"),
        ("\n\nsh 'make\n'", "line 3: the string from `'` is never closed"),
        ("\n/* a", "line 2: this comment is never closed"),
        ("sh '''\n\\d'''", "line 2: Groovy has no escape `\\d`"),
        ("\nsh \"make -j$(nproc)\"", "line 2: a `$` in double quotes"),
        ("def a = 1\nnode { sh 'make' }", "line 2: this is a scripted pipeline"),
        ("// CI\n@Library('ci') _\nbuild()", "line 2: the pipeline comes from a shared library"),
        ("\npipeline { agent any }", "line 2: the pipeline has no stages"),
        ("pipeline { stages {\nstage('A') { } } }", "line 2: a stage needs exactly one of"),
        ("// nothing", "line 1: the file is empty"),
    ] {
        let message = refusal(jenkinsfile);
        assert!(message.starts_with(expected), "{message}");
    }
    assert!(refusal("node { }").contains("docs/jenkins.md"));
}

#[test]
fn a_file_that_is_too_large_or_too_deep_is_refused() {
    assert!(refusal(&" ".repeat(LARGEST_FILE + 1)).contains("larger than 1 MiB"));
    for opening in ["(", "a {", "\"${"] {
        assert!(refusal(&opening.repeat(100_000)).contains("more than 100 levels"));
    }
    let nested = format!("{}sh 'ls'{}", "dir('a') { ".repeat(96), " }".repeat(96));
    steps(&nested).has(r#"cmd!("ls")"#);
    let operands = format!("echo {}'a'{}", "'a' + (x || y && z == ".repeat(96), ")".repeat(96));
    steps(&operands).is(&["only: to do"]);

    let axis = "axis { name 'A'; values '1', '2', '3', '4', '5', '6', '7', '8', '9' }\n".repeat(30);
    let matrix =
        format!("matrix {{ axes {{ {axis} }}; stages {{ stage('B') {{ steps {{ }} }} }} }}");
    let message = refusal(&format!("pipeline {{ stages {{ stage('A') {{ {matrix} }} }} }}"));
    assert!(message.contains("more than 500 stages"), "{message}");
}

#[test]
fn numbers_are_never_joined_as_text() {
    let run = |code: &str| {
        import(&format!(
            "def RANKS = 4\ndef SAME = RANKS\ndef TEXT = '4'
             pipeline {{ agent any; stages {{ stage('A') {{ steps {{ sh \"./a ${{{code}}}\" }} }} }} }}"
        ))
    };
    for sum in ["RANKS + 1", "SAME + RANKS", "(4) + 1", "'n' + (RANKS + 1)"] {
        run(sum).is(&["a: to do"]);
    }
    run("TEXT + 1").has(r#""./a 41""#);
    run("'n' + RANKS + 1").has(r#""./a n41""#);
}

#[test]
fn a_value_that_groovy_pasted_keeps_its_meaning_or_is_refused() {
    let with = |section: &str, script: &str| {
        import(&format!(
            "pipeline {{ agent any; {section}
             stages {{ stage('A') {{ steps {{ sh \"{script}\" }} }} }} }}"
        ))
    };
    with(r#"environment { RUN = "cd ${WORKSPACE}/b && ./a" }"#, "${RUN}")
        .has(r#"sh(cx, "cd ${WORKSPACE}/b && ./a")"#);
    let data = r#"environment { D = "${WORKSPACE}/data" }"#;
    with(data, "./x ${D}").has(r#"sh(cx, "./x ${D}")"#);
    for change in ["export D=/scratch", "read D", ". ./env.sh"] {
        with(data, &format!("{change}; ./x ${{D}}"))
            .has(&format!(r#""groovy_D=${{D}}{change}; ./x ${{groovy_D}}""#));
    }

    let args = |default: &str| {
        format!("parameters {{ string(name: 'ARGS', defaultValue: \"{default}\") }}")
    };
    with(&args("-R 'unit|mpi'"), "ctest ${params.ARGS}").is(&["a: to do"]);
    with(&args("-R 'unit'"), r#"./a \"\$(ctest ${params.ARGS})\""#).is(&["a: to do"]);
    with(&args("A=1"), "${params.ARGS} ctest").is(&["a: to do"]);
    with(&args("1 -DB=2"), "cmake -B b -DA=${params.ARGS}").is(&["a: to do"]);
    with(&args("-L unit"), "ctest ${params.ARGS}")
        .has(r#"expect_plain(cx, "ARGS", setting("ARGS", "-L unit"), "\"'`$\\|&;<>(){}#~\n")?;"#);
    with(&args("unit|mpi"), "ctest -R '${params.ARGS}'")
        .has(r#"expect_plain(cx, "ARGS", setting("ARGS", "unit|mpi"), "'")?;"#);
    with("", "ctest ${env.ARGS}").has(r#"expect_plain(cx, "ARGS", var(cx, "ARGS"), "#);
    with(&args("a|b"), "ctest -R \\$ARGS").lacks("expect_plain").is(&["a: partly shell"]);
}
