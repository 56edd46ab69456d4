//! Compiles the Rust examples of the README and the manual.

macro_rules! pages {
    ($($module:ident = $path:literal,)*) => {
        $(#[doc = include_str!(concat!("../", $path))] mod $module {})*

        #[test]
        fn every_page_is_listed_here_and_in_the_readme() {
            for page in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs")).unwrap() {
                let page = format!("docs/{}", page.unwrap().file_name().display());
                let is_listed = [$($path),*].contains(&&*page) && include_str!("../README.md").contains(&page);
                assert!(is_listed || !page.ends_with(".md"), "{page}");
            }
        }
    };
}

pages! {
    readme = "README.md",
    architecture = "docs/architecture.md",
    benchmarks = "docs/benchmarks.md",
    caching = "docs/caching.md",
    cdash = "docs/cdash.md",
    clusters = "docs/clusters.md",
    commands = "docs/commands.md",
    concepts = "docs/concepts.md",
    containers = "docs/containers.md",
    coverage = "docs/coverage.md",
    dependencies = "docs/dependencies.md",
    failures = "docs/failures.md",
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
    promises = "docs/promises.md",
    record = "docs/record.md",
    results = "docs/results.md",
    runners = "docs/runners.md",
    sanitizers = "docs/sanitizers.md",
    site = "docs/site.md",
    speed = "docs/speed.md",
    statistics = "docs/statistics.md",
    toolchains = "docs/toolchains.md",
    trees = "docs/trees.md",
    tutorial = "docs/tutorial.md",
    warnings = "docs/warnings.md",
}
