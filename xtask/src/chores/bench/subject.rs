//! The xtask that the benchmark compiles and runs.

use gantry_ci::prelude::*;

fn cmake(name: &str, dir: &'static str) -> Stage {
    Stage::new(name, move |cx| {
        Ok(cx.cmake("main").source(dir).build_type(Release).configure()?.build()?.test()?)
    })
}

fn on_a_gpu(numbers: std::ops::RangeInclusive<u32>) -> impl Iterator<Item = Stage> {
    numbers.map(|number| cmake(&format!("stage-{number}"), ".").gpus(Nvidia, 1))
}

/// Each command is a shell, as it is under `just`.
fn echo(name: &str, count: usize) -> Stage {
    Stage::new(name, move |cx| {
        for step in 1..=count {
            cx.run(cmd!("sh", "-c", format!("echo step-{step}")))?;
        }
        Ok(())
    })
    .no_tests()
}

/// Each stage follows the two that are a few places before it.
fn graph(count: usize) -> Vec<Stage> {
    let mut stages: Vec<Stage> = Vec::new();
    for index in 0..count {
        let before = [3, 7].iter().filter_map(|back| stages.get(index.checked_sub(*back)?));
        stages.push(echo(&format!("s{index}"), 1).after(before));
    }
    stages
}

fn main() -> ExitCode {
    let stages = std::env::var("BENCH_STAGES").map_or(1, |count| count.parse().unwrap_or(1));
    let output = Stage::new("cat", |cx| Ok(cx.run(cmd!("cat", "build.log"))?)).no_tests();
    let warnings = Stage::new("cat", |cx| Ok(cx.build(cmd!("cat", "build.log"))?)).no_tests();
    let errors = Stage::new("cat", |cx| Ok(cx.build(cmd!("sh", "-c", "cat build.log; exit 1"))?));
    let code = Xtask::new([
        Pipeline::new("project").wave([cmake("build", ".")]),
        Pipeline::new("uneven").wave(["a", "b", "c", "d"].map(|part| cmake(part, part))),
        Pipeline::new("gpu").wave([cmake("on-gpus", ".").gpus(Nvidia, 1)]),
        Pipeline::new("commands").wave([echo("twenty", 20)]),
        Pipeline::new("graph").wave(graph(stages)),
        Pipeline::new("ten").wave((0..10).map(|index| cmake(&format!("s{index}"), "."))),
        Pipeline::new("errors").wave([errors.advisory()]),
        Pipeline::new("output").wave([output]),
        Pipeline::new("warnings").wave([warnings]),
        Pipeline::new("findings").wave([cmake("found", ".").advisory()]),
        Pipeline::new("waves").wave(on_a_gpu(1..=1)).wave(on_a_gpu(2..=5)).wave(on_a_gpu(6..=13)),
        Pipeline::new("one-wave").wave(on_a_gpu(1..=4)),
    ])
    .main();
    // Report this process's own peak memory. `time` would give that of its child, CTest.
    if let Some(file) = std::env::var_os("BENCH_STATUS")
        && let Ok(status) = std::fs::read("/proc/self/status")
    {
        let _ = std::fs::write(file, status);
    }
    code
}
