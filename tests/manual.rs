//! Compiles the Rust examples of the README and the manual.
//!
//! `e2e/manual.rs` checks their links, and the page of flags.

macro_rules! pages {
    ($($module:ident = $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../", $path))] mod $module {})*

        #[test]
        fn every_page_is_listed_here_and_in_the_index() {
            let index = include_str!("../docs/README.md");
            for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
                let name = entry.unwrap().file_name().into_string().unwrap();
                if !name.ends_with(".md") || name == "README.md" {
                    continue;
                }
                let path = format!("docs/{name}");
                assert!([$($path),*].contains(&&*path), "tests/manual.rs does not list {path}");
                assert!(index.contains(&format!("]({name})")), "docs/README.md does not list {name}");
            }
        }
    };
}

pages! {
    readme = "README.md",
    api = "docs/api.md",
    architecture = "docs/architecture.md",
    benchmarks = "docs/benchmarks.md",
    caching = "docs/caching.md",
    cdash = "docs/cdash.md",
    clusters = "docs/clusters.md",
    commands = "docs/commands.md",
    concepts = "docs/concepts.md",
    containers = "docs/containers.md",
    coverage = "docs/coverage.md",
    cross_compiling = "docs/cross-compiling.md",
    dependencies = "docs/dependencies.md",
    failures = "docs/failures.md",
    flags = "docs/flags.md",
    gitlab = "docs/gitlab.md",
    gpgpu_sim = "docs/gpgpu-sim.md",
    gpu_time = "docs/gpu-time.md",
    gpus = "docs/gpus.md",
    hosted_ci = "docs/hosted-ci.md",
    jenkins = "docs/jenkins.md",
    libraries = "docs/libraries.md",
    mpi = "docs/mpi.md",
    offline = "docs/offline.md",
    pipelines = "docs/pipelines.md",
    platforms = "docs/platforms.md",
    presets = "docs/presets.md",
    promises = "docs/promises.md",
    record = "docs/record.md",
    results = "docs/results.md",
    runners = "docs/runners.md",
    rust = "docs/rust.md",
    sanitizers = "docs/sanitizers.md",
    site = "docs/site.md",
    speed = "docs/speed.md",
    statistics = "docs/statistics.md",
    tests = "docs/tests.md",
    toolchains = "docs/toolchains.md",
    trees = "docs/trees.md",
    tutorial = "docs/tutorial.md",
    warnings = "docs/warnings.md",
}
