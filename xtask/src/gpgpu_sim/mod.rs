//! The pipeline that replaces GPGPU-Sim's Jenkinsfile.
//!
//! It builds the simulator for two CUDA versions, runs the benchmarks on each, compares the results
//! with a baseline and with real cards, and archives them. The steps are in the crate `gantry-sim`.

use std::io;

use gantry_ci::Invocation;
use gantry_ci::pipeline::Output;
use gantry_ci::pipeline::record::Run;
use gantry_ci::prelude::*;
use gantry_sim::{Baseline, Benchmarks, ByHand, Finding, Lab, Results, Simulator, Variant};

fn variants() -> [Variant; 2] {
    [
        Variant::new("4.2").suites(["rodinia_2.0-ft"]).configs(["GTX480", "GTX480-PTXPLUS"]),
        Variant::new("9.1").suites(["rodinia_2.0-ft", "sdk-4.2"]).configs(["TITANV"]),
    ]
}

pub fn pipeline() -> Pipeline {
    let variants = variants();
    let builds = variants.clone().map(build);
    let benchmarks = benchmarks(outputs(&builds));
    let baseline = baseline();

    let mut regressions = Vec::new();
    let mut reviews = Vec::new();
    for (variant, build) in variants.iter().zip(&builds) {
        let regression = regress(variant, build.output(), benchmarks.output());
        reviews.push(compare(variant, regression.output(), baseline.output()));
        reviews.push(correlate(
            variant,
            regression.output(),
            baseline.output(),
            benchmarks.output(),
        ));
        regressions.push(regression);
    }
    let archive = archive(outputs(&regressions));
    let findings = outputs(&reviews);

    Pipeline::new("gpgpu-sim")
        .default_source("tests/projects/simulator")
        .concurrency(Concurrency::Queue)
        .timeout(hours(24))
        .secret("GANTRY_SMTP_PASSWORD")
        .wave(builds)
        .wave([benchmarks])
        .wave(regressions.into_iter().map(Stage::untyped).chain([baseline.untyped()]))
        .wave(reviews)
        .wave([archive])
        .always(announce(&findings, Lab::upload))
        .success(announce(&findings, Lab::mail))
        .failure(announce(&findings, Lab::mail))
}

/// Runs `cargo xtask sim`, with the newest variant as its default.
pub fn by_hand(command: ByHand, call: &Invocation) -> Result<u8> {
    let [.., newest] = variants();
    let request = call.request()?;
    let succeeded = command.run(&request, &pipeline(), &newest, &mut io::stdout(), io::stderr())?;
    Ok(if succeeded { 0 } else { 1 })
}

fn build(variant: Variant) -> Stage<Simulator> {
    Stage::new(format!("build-{}", variant.name()), move |cx| {
        // The variants are built at the same time, so they share the cores.
        let jobs = cx.jobs().div_ceil(variants().len());
        Ok(Lab::of(cx)?.build_simulator(&variant, jobs)?)
    })
    .no_tests()
}

fn benchmarks(simulators: Vec<Output<Simulator>>) -> Stage<Benchmarks> {
    Stage::using("benchmarks", simulators, |cx, simulators| {
        Ok(Lab::of(cx)?.build_benchmarks(&simulators, cx.jobs())?)
    })
    .no_tests()
}

fn regress(
    variant: &Variant,
    simulator: Output<Simulator>,
    benchmarks: Output<Benchmarks>,
) -> Stage<Results> {
    let inputs = (simulator, benchmarks);
    Stage::using(format!("regress-{}", variant.name()), inputs, |cx, (simulator, benchmarks)| {
        if !cx.should_test("simulations") {
            return Ok(Results::none());
        }
        let mut launch = Lab::of(cx)?.launch(&simulator, &benchmarks)?;
        launch.wait(|job| cx.record(&job.test_case()))?;
        let results = launch.collect()?;
        results.save(cx.out())?;
        Ok(results)
    })
}

fn baseline() -> Stage<Baseline> {
    Stage::new("baseline", |cx| Ok(Lab::of(cx)?.baseline()?)).no_tests()
}

fn compare(
    variant: &Variant,
    results: Output<Results>,
    baseline: Output<Baseline>,
) -> Stage<Finding> {
    let inputs = (results, baseline);
    Stage::using(format!("delta-{}", variant.name()), inputs, |cx, (results, baseline)| {
        let finding = Lab::of(cx)?.compare(&results, &baseline)?;
        record_check(cx, &finding);
        Ok(finding)
    })
    .no_tests()
}

fn correlate(
    variant: &Variant,
    results: Output<Results>,
    baseline: Output<Baseline>,
    benchmarks: Output<Benchmarks>,
) -> Stage<Finding> {
    let name = format!("correlate-{}", variant.name());
    let inputs = (results, baseline, benchmarks);
    Stage::using(name, inputs, |cx, (results, baseline, benchmarks)| {
        let finding = Lab::of(cx)?.correlate(&results, &baseline, &benchmarks)?;
        record_check(cx, &finding);
        Ok(finding)
    })
    .no_tests()
}

fn archive(results: Vec<Output<Results>>) -> Stage {
    Stage::using("archive", results, |cx, results| {
        if cx.is_untrusted() {
            cx.note("a stranger's results are not archived");
            return Ok(());
        }
        Ok(Lab::of(cx)?.archive(&results)?)
    })
    .no_tests()
}

/// Records the finding's check as a test. One over the site's threshold fails the stage, but the
/// hooks still publish the finding.
fn record_check(cx: &Context, finding: &Finding) {
    if let Some(check) = finding.check() {
        cx.record(check);
    }
}

/// Makes a hook that calls `publish` with the findings of the reviews that finished.
fn announce(
    findings: &[Output<Finding>],
    publish: fn(&Lab, &Run, &[Finding]) -> Result<(), gantry_sim::Error>,
) -> impl Fn(&Context, &Run) -> Result<()> + use<> {
    let findings = findings.to_vec();
    move |cx, run| {
        let found: Vec<_> = findings.iter().filter_map(|finding| finding.get()).collect();
        Ok(publish(&Lab::of(cx)?, run, &found)?)
    }
}

fn outputs<T: Send + 'static>(stages: &[Stage<T>]) -> Vec<Output<T>> {
    stages.iter().map(Stage::output).collect()
}
