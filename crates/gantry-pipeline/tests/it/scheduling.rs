//! Which stages start, given how those before them ended.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::bail;
use gantry_exec::cmd;
use gantry_pipeline::{Context, Output, Pipeline, Request, Selection, Stage};

/// A pipeline from text such as `a:fail:advisory b | c:uses=a`, in which `|` ends a wave.
fn pipeline(text: &str) -> Pipeline {
    let mut pipeline = Pipeline::new("p");
    let mut outputs = BTreeMap::<&str, Output<()>>::new();
    for wave in text.split('|') {
        let mut stages = Vec::new();
        for word in wave.split_whitespace() {
            let (name, traits) = word.split_once(':').unwrap_or((word, ""));
            let has = |it: &str| traits.split(':').any(|other| other == it);
            let used = traits.split(':').filter_map(|it| it.strip_prefix("uses="));
            let inputs: Vec<_> = used.map(|input| outputs[input].clone()).collect();
            let action = ["fail", "skip", "hang"].into_iter().find(|it| has(it));
            let mut stage = Stage::using(name, inputs, move |cx, _| act(cx, action)).no_tests();
            if has("advisory") {
                stage = stage.advisory();
            }
            if has("nightly") {
                stage = stage.scheduled_only();
            }
            if has("elsewhere") {
                stage = stage.label("another-machine");
            }
            if has("impatient") {
                stage = stage.timeout(Duration::from_millis(1));
            }
            outputs.insert(name, stage.output());
            stages.push(stage);
        }
        pipeline = pipeline.wave(stages);
    }
    pipeline
}

fn act(cx: &Context, action: Option<&str>) -> anyhow::Result<()> {
    match action {
        Some("fail") => bail!("on purpose"),
        Some("skip") => cx.skip("on purpose"),
        Some("hang") => Ok(cx.run(cmd!("sleep", "120"))?),
        _ => Ok(()),
    }
}

#[test]
fn each_stage_and_the_run_get_the_verdict_in_the_table() {
    #[rustfmt::skip]
    let table = [
        ("a b | c", "", "passed, passed, passed => passed"),
        ("a:fail b | c", "", "failed, passed, not run => failed"),
        ("a:fail:advisory | b", "", "failed, passed => partial"),
        ("a:fail:advisory | b:advisory:uses=a c", "", "failed, not run, passed => partial"),
        ("a:skip | b:uses=a c | d", "", "not run, not run, passed, passed => partial"),
        ("a:hang:impatient | b", "", "timed out, not run => timed out"),
        ("a:nightly:fail b | c", "", "not run, passed, passed => passed"),
        ("a:nightly:fail b | c", "scheduled", "failed, passed, not run => failed"),
        ("a:elsewhere b | c:uses=a d", "available", "not run, passed, not run, passed => partial"),
        ("a:hang b:fail | c", "fail-fast", "cancelled, failed, not run => failed"),
        ("a:fail:advisory | b", "fail-fast", "failed, passed => partial"),
    ];
    for (stages, flag, expected) in table {
        let root = tempfile::tempdir().unwrap();
        let mut request = Request::new(root.path());
        request.scheduled = flag == "scheduled";
        request.available = flag == "available";
        request.fail_fast = flag == "fail-fast";
        let run = Selection::whole(&pipeline(stages)).unwrap().run(&request, |_, _| {}).unwrap();
        let verdicts: Vec<_> = run.stages.iter().map(|stage| stage.verdict.to_string()).collect();
        assert_eq!(
            format!("{} => {}", verdicts.join(", "), run.verdict),
            expected,
            "{stages} {flag}"
        );
    }
}
