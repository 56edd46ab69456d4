//! Tests the wrappers of pipelines whose jobs form a graph, pass files, or keep a cache.

use super::*;

/// A split stage with shards, a sent output, a graph with a scheduled stage in it, and a hook.
fn divided() -> Pipeline {
    let lint = stage("lint");
    let meshes = Stage::new("meshes", |_| Ok(7)).sends_output();
    let nightly = stage("nightly").scheduled_only().build_on("").after([&lint]);
    let cuda = Stage::using("cuda", meshes.output(), |_, _| Ok(()))
        .image(Image::named("cuda:12"))
        .gpus(Nvidia, 1)
        .label("sm_80")
        .secret("LICENCE")
        .build_on("big")
        .shards(2)
        .after([&meshes]);
    let report = stage("report").after([&nightly]);
    Pipeline::new("solver")
        .triggers([Trigger::Push, Trigger::PullRequest, Trigger::Schedule("30 2 * * *".into())])
        .triggers([Trigger::Comment("go".into())])
        .timeout(minutes(60))
        .secret("MAIL")
        .wave([lint, meshes.untyped()])
        .wave([nightly, cuda, report])
        .always(|_, _| Ok(()))
}

impl Project {
    /// Checks that the YAML job `name` has each of `present` and none of `absent`.
    #[track_caller]
    pub(super) fn check_job(&self, file: &str, name: &str, present: &[&str], absent: &[&str]) {
        let text = self.read(file);
        let indent = if file == GITLAB { "" } else { "  " };
        let (_, rest) = text.split_once(&format!("\n{indent}{name}:\n")).expect(name);
        let job = rest.split("\n\n").next().unwrap();
        for piece in present {
            assert!(job.contains(piece), "no {piece:?} in {name}:\n{job}");
        }
        for piece in absent {
            assert!(!job.contains(piece), "{piece:?} is in {name}:\n{job}");
        }
    }
}

#[test]
fn only_the_test_jobs_of_a_split_stage_get_a_gpu_and_the_bundle() {
    let project = generated(EVERY_KEY, divided());
    let building = ["runs-on: [\"big\"]", "--build-to=gantry-bundle --gpu-arch=sm_80"];
    project.check_job(GITHUB, "cuda-build", &building, &["--gpus", "--shard"]);
    let testing = [
        "needs: [xtask, meshes, cuda-build]",
        "runs-on: [\"sm_80\"]",
        "--gpus all",
        "--test-from=gantry-bundle --shard=2/2 --inputs=gantry-inputs",
        "CI_BUNDLE_FROM: \"cuda-build\", CI_INPUTS: \"${{ needs.meshes.outputs.record }}\"",
    ];
    project.check_job(GITHUB, "cuda-2", &testing, &[]);

    let testing = ["{ job: \"solver/cuda@build\", artifacts: true }", "cache: []"];
    project.check_job(GITLAB, "solver/cuda@2", &testing, &[]);
    let merging = ["when: always", "\"solver/cuda@build-failed\", \"solver/cuda@1\""];
    project.check_job(GITLAB, "solver/@report", &merging, &["@build\""]);
}

#[test]
fn a_job_after_a_scheduled_one_still_waits_for_what_that_would_have() {
    let project = generated("", divided());
    let on_github = ["needs: [xtask, lint, nightly-build, nightly]", "if: ${{ !cancelled()"];
    project.check_job(GITHUB, "report", &on_github, &[]);
    project.check_job(BY_COMMENT, "report", &["needs: [approval, xtask, lint]"], &[]);
    let on_gitlab = [
        "{ job: \"solver/lint\", artifacts: false }",
        "{ job: \"solver/nightly\", artifacts: false, optional: true }",
    ];
    project.check_job(GITLAB, "solver/report", &on_gitlab, &["meshes"]);
}

#[test]
fn the_merge_counts_and_has_only_the_hooks_secrets_and_no_comment_runs_hooks() {
    let project = generated("", divided());
    let merging = ["if: always()", "runs-on: ubuntu-latest", "secrets.MAIL"];
    project.check_job(GITHUB, "_report", &merging, &["LICENCE"]);
    project.check_job(GITHUB, "verdict", &["_report]"], &[]);
    project.check(GITHUB, &["--whole --out gantry-out ${{ !env.FORK && '--hooks' || '' }}"]);
    for file in [GITHUB, GITLAB, "Jenkinsfile"] {
        project.check(file, &["--scheduled"]);
    }
    project.check_job(BY_COMMENT, "verdict", &["_report]"], &[]);
    let by_comment = project.read(BY_COMMENT);
    assert!(!by_comment.contains("--hooks") && !by_comment.contains("secrets."), "{by_comment}");
}

#[test]
fn the_merge_reads_the_same_site_file_as_the_stages() {
    let site = "hosts.gitlab.args = ['--provision', '--site', 'lab.toml', '--folder=/kept']";
    let line = "--whole --out gantry-out --site lab.toml --folder=/kept $(";
    generated(site, divided()).check(GITLAB, &[line]);
}

#[test]
fn the_site_file_names_a_part_a_stage_or_a_whole_pipeline_with_hooks() {
    let site = "[hosts.gitlab.jobs]
        'solver/solver' = ['lab']
        'solver/cuda' = ['cards']
        'solver/cuda@2' = ['spare']
        'solver/@report' = ['mailer']";
    let project = generated(site, divided());
    for (job, tag) in
        [("cuda@build", "lab"), ("cuda@1", "cards"), ("cuda@2", "spare"), ("@report", "mailer")]
    {
        project.check_job(GITLAB, &format!("solver/{job}"), &[&format!("tags: [\"{tag}\"]")], &[]);
    }
}

#[test]
fn an_entry_for_all_the_labels_of_a_pipeline_with_hooks_covers_each_stage() {
    let stages = [stage("a").label("big"), stage("b").label("volta || ampere")];
    let pipeline = Pipeline::new("solver").wave(stages).always(|_, _| Ok(()));
    let project = generated("hosts.gitlab.labels.'(big) && (volta || ampere)' = ['lab']", pipeline);
    project.check_job(GITLAB, "solver/a", &["tags: [\"lab\"]", "--label=big"], &[]);
    project.check_job(GITLAB, "solver/b", &["tags: [\"lab\"]"], &[]);
}

#[test]
fn a_gitlab_job_with_too_many_needs_waits_for_whole_waves() {
    let after =
        |shards| Pipeline::new("solver").wave([stage("wide").shards(shards)]).wave([stage("last")]);
    let project = generated("", after(49));
    project.check_job(GITLAB, "solver/last", &["needs:"], &["dependencies"]);
    let notes = project.generate(after(50)).unwrap().notes;
    project.check_job(GITLAB, "solver/last", &["wave-2", "dependencies: [xtask]"], &["needs:"]);
    assert!(notes.iter().any(|note| note.contains("`last` needs too many jobs")), "{notes:?}");
}

#[test]
fn the_host_keeps_the_compile_cache_unless_the_runner_may_have_its_own() {
    let hosts = "hosts = { github = {}, gitlab = {} }";
    let usual = generated(hosts, divided());
    let only_hosted = "if: runner.environment == 'github-hosted' && env.CI_ARGS && env.CI_BUNDLE";
    usual.check(GITHUB, &[only_hosted, "restore-keys: ccache/${{ env.FORK && 'fork' ||"]);
    usual.check(GITLAB, &["key: ccache$FORK-", "when: always }", "CI_DISPOSABLE_ENVIRONMENT"]);

    let everywhere = generated("ccache = 'objects'\nhosts.gitlab.keeps-cache = true", divided());
    everywhere.check(GITLAB, &["paths: [\"objects\",", "- export CCACHE_DIR=\"$PWD/objects\""]);

    let switched_off = hosts.replace("{}", "{ keeps-cache = false }");
    for site in [switched_off, format!("ccache = '/lasting'\n{hosts}")] {
        let project = generated(&site, divided());
        let text = project.read(GITHUB) + &project.read(GITLAB);
        assert!(!text.contains("/ccache") && !text.contains("CCACHE_DIR"), "{site}");
    }
}

#[test]
fn only_trusted_jobs_that_compile_get_the_remote_caches_secrets() {
    let project = generated("remote-cache = 'http://cache.example.org'", divided());
    let token = "GANTRY_CACHE_TOKEN: \"${{ secrets.GANTRY_CACHE_TOKEN }}\"";
    project.check_job(GITHUB, "cuda-build", &[token], &[]);
    project.check_job(GITHUB, "cuda-1", &[], &[token]);
    project.check_job(GITHUB, "_report", &[], &[token]);
    project.check_job(BY_COMMENT, "cuda-build", &[], &[token]);
    generated("", divided()).check_job(GITHUB, "cuda-build", &[], &[token]);
}

#[test]
#[ignore = "needs actionlint"]
fn needs_actionlint_to_accept_a_divided_pipeline() {
    let line = format!("actionlint -ignore 'label \".*\" is unknown' {GITHUB} {BY_COMMENT}");
    generated(EVERY_KEY, divided()).run(&line);
}

mod full {
    use super::*;

    #[test]
    #[ignore = "full tier"]
    fn gitlabs_schema_accepts_a_divided_pipeline() {
        let line = format!("check-jsonschema --builtin-schema vendor.gitlab-ci {GITLAB}");
        generated(EVERY_KEY, divided()).run(&line);
    }

    /// Jenkins' steps. Branches start last first, each in a thread, and as in Jenkins only one runs
    /// at a time. A stash holds a list of words, and `sh` prints those that its job has fetched.
    const STEPS: &str = r#"
        def play(String title, Map env, Map exits) {
            def turn = new java.util.concurrent.locks.ReentrantLock()
            def job = new ThreadLocal()
            def stashed = [:]
            def steps = [env: env, currentBuild: [getBuildCauses: { [] }],
                scm: [userRemoteConfigs: [[refspec: '+refs/pull/1/head:pr']]],
                stage: { name, body -> job.set([name: name]); body() },
                node: { label, body -> job.get().has = []; body() },
                checkout: { [GIT_COMMIT: 'c0ffee'] }, string: { it.variable },
                withCredentials: { secrets, body -> job.get().has += secrets; body() },
                error: { throw new IllegalStateException(it) },
                stash: { assert !it.name.contains('@'); stashed[it.name] = "$it.name:${job.get().exit}" },
                unstash: { assert stashed[it]; if (it != 'xtask') job.get().has << stashed[it] },
                waitUntil: { options, isDone ->
                    assert job.get() == null : 'it waits on a machine'
                    while (!isDone()) { turn.unlock(); sleep 5; turn.lock() }
                },
                parallel: { branches ->
                    def errors = []
                    branches.values().toList().reverse().collect { branch ->
                        Thread.start { turn.lock(); try { branch() } catch (Throwable red) { errors << red } finally { turn.unlock() } }
                    }*.join()
                    if (errors) throw errors.find { !(it instanceof IllegalStateException) } ?: errors[0]
                },
                sh: { step ->
                    if (!(step instanceof Map)) return
                    def hooks = step.script.contains('--hooks') ? ' hooks' : ''
                    println "$title: ${job.get().name}$hooks ${job.get().has*.toString().sort()}"
                    job.get().exit = exits[job.get().name]?.remove(0) ?: 0
                }];
            ['timeout', 'dir', 'withEnv'].each { steps[it] = { a, body -> body() } };
            ['properties', 'pipelineTriggers', 'cron', 'scmGit', 'input', 'deleteDir', 'junit',
             'archiveArtifacts', 'issueCommentTrigger'].each { steps.put(it, { Object... a -> }) }
            try { new GroovyShell(new Binding(steps)).evaluate(new File('Jenkinsfile').text); println "$title is green" }
            catch (IllegalStateException red) { println "$title is red: $red.message" }
        }
        play('retried', [:], ['cuda@1': [3, 0]])
        play('fork', [CHANGE_ID: '1', CHANGE_FORK: 'x'], [lint: [1]])
        play('unmerged', [:], ['@report': [3]])
    "#;

    #[test]
    #[ignore = "full tier"]
    fn the_jenkinsfile_follows_the_graph_passes_files_and_always_merges() {
        let project = generated(EVERY_KEY, divided());
        fs::write(project.0.path().join("play.groovy"), STEPS).unwrap();
        let seen =
            project.run("micromamba run -p \"$GANTRY_TEST_TOOLS/groovy\" groovy play.groovy");
        for line in [
            "retried: cuda@2 [LICENCE, MAIL, bundle-cuda=build:0, record-meshes:0]\n",
            "retried: @report hooks [MAIL, record-cuda=1:0, record-cuda=2:0, record-cuda=build:0, \
             record-lint:0, record-meshes:0, record-report:0]\nretried is green",
            // A failure stops only the jobs that follow it, even through one that is not scheduled.
            "fork: @report [record-cuda=1:0, record-cuda=2:0, record-cuda=build:0, record-lint:1, \
             record-meshes:0]\nfork is red: lint exited with 1",
            "unmerged is red: the report exited with 3",
        ] {
            assert!(seen.contains(line), "no {line:?} in:\n{seen}");
        }
    }
}

#[test]
fn only_a_last_job_submits_to_cdash_and_not_for_a_fork() {
    let site =
        "[hosts.github]\ncdash = true\n[hosts.gitlab]\ncdash = true\n[hosts.jenkins]\ncdash = true";
    let project = generated(site, Pipeline::new("solver").wave([stage("gcc")]));
    project.check_job(GITHUB, "gcc", &[], &["CDASH_TOKEN"]);
    project.check_job(GITHUB, "report", &["secrets.CDASH_TOKEN"], &[]);
    project.check(GITHUB, &["${{ !env.FORK && '--cdash' || '' }}"]);
    project.check_job(GITLAB, "solver/@report", &["$([ -n \"$FORK\" ] || echo --cdash)"], &[]);
    project.check(
        "Jenkinsfile",
        &["if (!env.CHANGE_FORK) script += ' --cdash'", "secrets: ['CDASH_TOKEN']"],
    );
}

#[test]
fn a_stage_with_coverage_gets_its_history_and_its_reports() {
    let covered = stage("gcc").min_coverage_of_changes(90.0);
    let project = generated("", Pipeline::new("solver").wave([covered]));
    project.check(GITHUB, &["persist-credentials: false, fetch-depth: 0"]);
    project.check_job(GITLAB, "solver/gcc", &["GIT_DEPTH: \"0\""], &[]);
    let reports = &project.yaml(GITLAB)[".gantry-stage"]["artifacts"]["reports"];
    assert_eq!(reports["coverage_report"]["path"], "gantry-out/coverage.xml");
    assert_eq!(reports["codequality"], "gantry-out/code-quality.json");
}
