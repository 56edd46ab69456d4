//! Stages that follow single stages, outputs that travel between jobs, and hooks as a last job.

use gantry_ci::pipeline::record::{Run, Verdict};

use crate::sandbox::Sandbox;

/// The steps of the pipeline `sending`.
pub const SENDING: &str = r#"case $1 in
  meshes) mkdir -p "$2"; echo 'echo a fine mesh' > "$2/wing"; chmod +x "$2/wing"; echo wing$SUFFIX ;;
  solve) echo "solved $("$2/$3")" ;;
  hook) echo "the hook got $2"; [ ! -e ../bad-hook ] ;;
esac"#;

#[test]
fn a_stage_starts_as_soon_as_those_it_follows_have_passed() {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", "touch $1.done");
    sandbox.write("eager.sh", "ls quick.done && touch eager.done");
    sandbox.write(
        "tardy.sh",
        "until [ -e eager.done ]; do sleep 0.02; done; sleep 0.2; touch tardy.done",
    );
    sandbox.write("patient.sh", "ls tardy.done eager.done");
    sandbox.fixture("ci graph --timeout 2m").exits(0);

    // A failure stops only what comes after it.
    sandbox.write("tardy.sh", "exit 1");
    sandbox.fixture("ci graph").exits(1).says("patient: not run: tardy failed");
    assert_eq!(sandbox.stage("eager").verdict, Verdict::Passed);
    sandbox.write("quick.sh", "exit 1");
    sandbox.fixture("ci graph").exits(1).says("not run: quick failed");
    assert_eq!(sandbox.stage("eager").verdict, Verdict::NotRun);
}

fn sending() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("any.sh", SENDING);
    sandbox
}

#[test]
fn an_output_and_its_files_reach_a_job_on_another_machine() {
    let sender = sending();
    let receiver = sending();
    let records = receiver.path("../records");
    let send =
        |sender: &Sandbox| sender.fixture(&format!("ci meshes --out {}/job", records.display()));
    receiver.fixture("ci solve --inputs ../records").exits(2).says("has the output of meshes");
    send(&sender).exits(0);
    sender.sh("rm -r .gantry/stages").exits(0);
    receiver.fixture("ci solve --inputs ../records").exits(0).says("solved a fine mesh");
    assert_eq!(receiver.record().stages.len(), 1);

    receiver.append("any.sh", "");
    receiver.fixture("ci solve --inputs ../records").exits(2).says("in which any.sh differs");

    // A later attempt that fails takes the earlier one's output away.
    for sandbox in [&sender, &receiver] {
        sandbox.write("any.sh", format!("[ ! -e ../broken ] || exit 1\n{SENDING}"));
    }
    send(&sender).exits(0);
    sender.write("../broken", "");
    sender.fixture(&format!("ci meshes --out {}/again", records.display())).exits(1);
    receiver.fixture("ci solve --inputs ../records").exits(2).says("has the output of meshes");
    receiver.fixture("ci solve").exits(0).says("[meshes]").says("solved a fine mesh");
}

#[test]
fn no_link_leaves_a_file_of_an_output_behind_or_leads_one_out_of_the_folder() {
    let sandbox = sending();
    sandbox.fixture("ci meshes --out ../records").exits(0);
    sandbox.write("../outside/meshes/own", "precious");
    let folder = ".gantry/stages/sending/solve";
    sandbox.sh(&format!("mkdir {folder} && ln -s $PWD/../outside {folder}/received")).exits(0);
    sandbox.fixture("ci solve --inputs ../records").exits(0).says("solved a fine mesh");
    assert_eq!(sandbox.sh("ls ../outside/meshes").stdout, "own\n");

    sandbox.write("any.sh", r#"mv "$2" "$2-1.0" && ln -s meshes-1.0 "$2""#);
    let outcome = sandbox.fixture("ci meshes --out ../records").exits(1);
    outcome.says("names meshes, which leads to meshes-1.0");
}

#[test]
fn a_skip_travels_and_a_secret_or_another_commits_output_does_not() {
    let mut sandbox = sending();
    sandbox.set("GANTRY_COMMIT", "1111");
    sandbox.fixture("ci meshes --out ../sent").exits(0);
    sandbox.set("GANTRY_COMMIT", "2222");
    sandbox.fixture("ci solve --inputs ../sent").exits(2).says("is of sending at 1111");

    sandbox.fixture("ci meshes --untrusted --out ../sent").exits(0);
    sandbox.fixture("ci solve --inputs ../sent").exits(2).says("is of a stranger's checkout");
    let last_job = sandbox.fixture("report ../sent --whole --hooks --out ../merged");
    last_job.says("no hooks run").never_says("the hook got");

    sandbox.set("SUFFIX", "a-long-secret");
    sandbox.set("DEPLOY_TOKEN", "a-long-secret");
    sandbox.fixture("ci meshes --out ../sent").exits(1).says("its output holds a secret");

    sandbox.set("NO_MESHES", "yes");
    sandbox.fixture("ci meshes --out ../sent").exits(0);
    sandbox.fixture("ci solve --inputs ../sent").exits(0).says("not run: there is no geometry");
}

#[test]
fn hooks_run_as_a_last_job_on_the_merged_record_and_the_sent_outputs() {
    let sandbox = sending();
    sandbox.fixture("ci meshes --out ../first").exits(0).never_says("the hook");
    sandbox.fixture("ci solve --inputs ../first --out ../second").exits(0);
    let last_job =
        |dirs| sandbox.fixture(&format!("report {dirs} --whole --hooks --out ../merged"));
    last_job("../first ../second").exits(0).says("the hook got passed Some(\"wing\")");
    last_job("../first").exits(3).says("the hook got failed None");

    sandbox.write("../bad-hook", "");
    last_job("../first ../second").exits(1);
    let merged = Run::read(&sandbox.path("../merged")).unwrap();
    assert_eq!((merged.verdict, merged.hooks.len()), (Verdict::Failed, 1));
    assert!(sandbox.read("../merged/junit.xml").contains("always@1"));
}
