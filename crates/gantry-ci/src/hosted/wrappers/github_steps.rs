//! Writes the steps that the jobs of a GitHub workflow share.
//!
//! A step appears only if the pipeline has a use for it, and each job's variables switch it on.

use super::cache::{CACHE_IS_FREE, KeptCache, USERS_CACHE};
use super::github::Event;
use super::text::when;
use super::wrapper::Wrapper;
use crate::hosted::jobs::OUT;

const FETCH_INPUTS: &str = r#"
      - if: env.CI_INPUTS
        uses: actions/download-artifact@v7
        with: { artifact-ids: "${{ env.CI_INPUTS }}", path: «inputs», merge-multiple: true }"#;

const FETCH_BUNDLE: &str = r#"
      - if: env.CI_BUNDLE_FROM
        uses: actions/download-artifact@v7
        with: { name: "bundle-${{ env.CI_BUNDLE_FROM }}" }"#;

/// Its name has no attempt in it, so a test job that is run again by itself still finds it.
const KEEP_BUNDLE: &str = r#"
      - if: contains(env.CI_ARGS, '--build-to')
        uses: actions/upload-artifact@v6
        with: { name: "bundle-${{ github.job }}", path: «bundle», overwrite: true, compression-level: 0, retention-days: «bundle_days» }"#;

const MERGE: &str = r#"
      - name: report
        if: env.CI_ARGS == ''
        run: |
          chmod +x «xtask»
          exec «xtask» «args»"#;

/// An entry cannot be replaced, so each run saves a new one and restores the newest.
const RESTORE_CACHE: &str = r#"
      - id: ccache
        «if»
        uses: actions/cache/restore@v5
        with:
          path: |
            «path»
          key: «prefix»${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: «prefix»
      - if: steps.ccache.outcome == 'success'
        run: |
          echo "CCACHE_DIR=$PWD/«folder»" >> "$GITHUB_ENV"
          if «is_free»; then echo "GANTRY_CACHE=$PWD/«users_cache»" >> "$GITHUB_ENV"; fi"#;

const SAVE_CACHE: &str = r#"
      - if: always() && steps.ccache.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: |
            «path»
          key: ${{ steps.ccache.outputs.cache-primary-key }}"#;

pub(super) fn render(wrapper: &Wrapper, event: Event) -> String {
    let has_artifacts = wrapper.pipeline.stages().any(|stage| !stage.traits().artifacts.is_empty());
    let passes_records = wrapper.passes_records();
    let has_bundles = wrapper.has_bundles();
    // Several records are unpacked into one folder, so each needs a name of its own.
    let out = if passes_records { format!("\"{OUT}/$GITHUB_JOB\"") } else { OUT.to_owned() };

    let artifact =
        if wrapper.spans_platforms() { "\"${{ env.CI_XTASK || 'xtask' }}\"" } else { "xtask" };

    let mut restore_cache = String::new();
    let mut save_cache = String::new();
    // A comment's run has the default branch's rights, so it must save nothing.
    if let Some(cache) = &wrapper.cache
        && event == Event::Other
    {
        restore_cache = cache_step(wrapper, cache, RESTORE_CACHE);
        save_cache = cache_step(wrapper, cache, SAVE_CACHE);
    }
    wrapper.fill(
        include_str!("templates/github-steps.yml"),
        &[
            ("base", event.base()),
            ("commit", event.commit()),
            ("submodules", submodules(wrapper)),
            ("history", when(wrapper.pipeline.has_coverage_of_changes(), ", fetch-depth: 0")),
            ("artifact", artifact),
            ("hidden", when(has_artifacts, ", include-hidden-files: true")),
            ("fetch_inputs", when(passes_records, &step(wrapper, FETCH_INPUTS, &[]))),
            ("fetch_bundle", when(has_bundles, &step(wrapper, FETCH_BUNDLE, &[]))),
            ("restore_cache", &restore_cache),
            ("if_stage", when(wrapper.merge.is_some(), "if: env.CI_ARGS")),
            ("out", &out),
            ("merge", &merge_step(wrapper, event)),
            ("keep_bundle", when(has_bundles, &step(wrapper, KEEP_BUNDLE, &[]))),
            ("record_id", when(passes_records, "id: record")),
            ("save_cache", &save_cache),
        ],
    )
}

/// What a checkout needs to bring the submodules, if there are any.
pub(super) fn submodules(wrapper: &Wrapper) -> &'static str {
    when(wrapper.fetches_submodules(), ", submodules: recursive")
}

fn merge_step(wrapper: &Wrapper, event: Event) -> String {
    let Some(merge) = &wrapper.merge else { return String::new() };
    let mut args = wrapper.merge_args();
    let trusted_flags = merge.trusted_flags();
    if !trusted_flags.is_empty() && event == Event::Other {
        args += &format!(" ${{{{ !env.FORK && '{trusted_flags}' || '' }}}}");
    }
    if merge.has_scheduled_stages && event == Event::Other {
        args += " ${{ github.event_name == 'schedule' && '--scheduled' || '' }}";
    }
    step(wrapper, MERGE, &[("args", &args)])
}

fn cache_step(wrapper: &Wrapper, cache: &KeptCache, template: &str) -> String {
    let mut conditions = Vec::new();
    if !cache.on_every_runner {
        conditions.push("runner.environment == 'github-hosted'");
    }
    if wrapper.merge.is_some() {
        conditions.push("env.CI_ARGS");
    }
    if wrapper.has_bundles() {
        conditions.push("env.CI_BUNDLE_FROM == ''");
    }
    let condition = when(!conditions.is_empty(), format!("if: {}", conditions.join(" && ")));
    let folder = &cache.folder;
    let mut paths = Vec::new();
    for [trusted, of_fork] in cache.folders(wrapper.has_bundles()) {
        paths.push(format!("${{{{ env.FORK && '{of_fork}' || '{trusted}' }}}}"));
    }
    let path = paths.join("\n            ");
    let prefix = format!(
        "ccache/${{{{ env.FORK && 'fork' || 'trusted' }}}}/{}/${{{{ github.job }}}}/",
        wrapper.pipeline.name()
    );
    let values = [
        ("if", &*condition),
        ("path", &path),
        ("prefix", &prefix),
        ("folder", folder),
        ("is_free", CACHE_IS_FREE),
        ("users_cache", USERS_CACHE),
    ];
    step(wrapper, template, &values)
}

/// Fills in one of the templates above, which start with a line break for the reader's sake.
fn step(wrapper: &Wrapper, template: &str, values: &[(&str, &str)]) -> String {
    wrapper.fill(template.trim_start_matches('\n'), values)
}
