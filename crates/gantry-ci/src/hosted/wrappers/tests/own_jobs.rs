//! Tests that a user's own jobs outlive `generate`, and count in the verdict.

use serde_json::json;

use super::*;

const OWN_JOBS: &str = r#"  # Builds with MSVC: not a job.
  windows:  # needs: verdict
    needs: xtask
    runs-on: windows-latest
    steps:
      - run: |
          echo "inner:"

  'docs_2': { runs-on: ubuntu-latest, steps: [{ run: "true" }] }
  deploy:
    needs:
      - windows
      - "verdict"
    runs-on: ubuntu-latest
    steps: [{ run: "true" }]
  announce: { runs-on: ubuntu-latest, needs: [deploy], steps: [{ run: "true" }] }
"#;

fn with_own_jobs(file: &str, jobs: &str) -> Project {
    let project = generated("", demanding());
    let marker = ">>> your own jobs\n";
    let text = project.read(file).replace(marker, &format!("{marker}{jobs}"));
    fs::write(project.0.path().join(file), format!("\u{feff}{}", text.replace('\n', "\r\n")))
        .unwrap();
    project
}

#[test]
fn githubs_verdict_waits_for_every_job_that_does_not_wait_for_it() {
    for file in [GITHUB, BY_COMMENT] {
        let project = with_own_jobs(file, OWN_JOBS);
        let mut needs = generated("", demanding()).yaml(file)["jobs"]["verdict"]["needs"].clone();
        needs.as_array_mut().unwrap().extend([json!("docs_2"), json!("windows")]);
        project.generate(demanding()).unwrap();
        project.check(file, &[OWN_JOBS]);
        assert_eq!(project.yaml(file)["jobs"]["verdict"]["needs"], needs);
        assert!(project.generate(demanding()).unwrap().files.iter().all(|it| it.old == it.new));
    }
}

#[test]
fn githubs_verdict_is_skipped_in_a_duplicate_run_under_another_name() {
    let verdict = |site| generated(site, demanding()).yaml(GITHUB)["jobs"]["verdict"].clone();
    let guarded = verdict("");
    assert_eq!(guarded["if"], "always() && !needs.duplicate.outputs.found");
    assert!(guarded["name"].as_str().unwrap().starts_with("${{ needs.duplicate.outputs.found"));
    assert_eq!(verdict("hosts.github.branches = ['main']")["if"], "always()");
}

#[test]
fn a_job_with_the_id_of_one_of_gantrys_is_refused() {
    let refusal = with_own_jobs(GITHUB, "  Image: {}\n").generate(demanding()).err().unwrap();
    assert!(refusal.contains("solver.yml: Gantry writes a job `Image` too"), "{refusal}");
}

#[test]
fn a_job_that_github_would_skip_along_with_a_stage_is_refused() {
    let pipeline =
        || Pipeline::new("solver").wave([stage("nightly").scheduled_only()]).wave([stage("end")]);
    let generate = |condition: &str| {
        let job =
            format!("  windows:\n    needs: end\n{condition}    steps: [{{ if: always() }}]\n");
        with_own_jobs(GITHUB, &job).generate(pipeline()).map(drop)
    };
    assert!(generate("").unwrap_err().contains("would skip your job `windows`"));
    generate("    if: ${{ !cancelled() && !failure() }}\n").unwrap();
}

#[test]
fn a_job_after_a_skip_needs_the_xtask_of_every_job_before_it() {
    let pipeline = Pipeline::new("solver")
        .wave([stage("arm").label("aarch64"), stage("nightly").scheduled_only()])
        .wave([stage("publish")]);
    let workflow = generated("hosts.github.labels.aarch64 = ['arm']", pipeline).yaml(GITHUB);
    let needs = workflow["jobs"]["publish"]["needs"].as_array().unwrap();
    assert!(needs.contains(&json!("xtask-aarch64")), "{needs:?}");
}

#[test]
fn gitlab_has_the_stage_of_a_job_that_names_none() {
    let stages = generated("", demanding()).yaml(GITLAB)["stages"].clone();
    assert_eq!(stages.as_array().unwrap().last().unwrap(), "test");
}

#[test]
#[ignore = "needs actionlint"]
fn needs_actionlint_to_accept_a_workflow_with_the_users_jobs() {
    let project = with_own_jobs(GITHUB, OWN_JOBS);
    project.generate(demanding()).unwrap();
    project.run(&format!("actionlint -ignore 'label \"[ab]\" is unknown' {GITHUB}"));
}
