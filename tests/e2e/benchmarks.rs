//! Benchmarks of the real Google Benchmark. They report set times, so that no test depends on speed.

use gantry_ci::pipeline::record::{Trend, Verdict};

use crate::leases::try_share;
use crate::machines::with_nvidia;
use crate::sandbox::{Outcome, Sandbox, eventually, fixture};

/// Its times come in turn from `TIMES`. The counter that is always 0 has the library write a `NaN`.
const PROGRAM: &str = r#"#include <benchmark/benchmark.h>
#include <cstdlib>
#include <sstream>
void halo(benchmark::State &state) {
  static std::istringstream times(getenv("TIMES"));
  static double time;
  if (double next; times >> next) time = next;
  for (auto _ : state) state.SetIterationTime(time);
  state.counters["lost"] = 0;
  if (getenv("MEANWHILE") && system(getenv("MEANWHILE"))) abort();
}
BENCHMARK(halo)->UseManualTime()->Iterations(1)->Name("halo<\"a\">");
BENCHMARK_MAIN();
"#;

pub fn project() -> Sandbox {
    let mut sandbox = Sandbox::scripted(
        "enable_language(CXX)\nfind_package(benchmark REQUIRED)\nadd_executable(timed timed.cpp)
        target_link_libraries(timed benchmark::benchmark)\nadd_test(NAME t COMMAND true)",
    );
    sandbox.write("timed.cpp", PROGRAM);
    sandbox.set("TIMES", "1");
    sandbox.commit();
    sandbox
}

fn run(sandbox: &mut Sandbox, times: &str, args: &str) -> (Outcome, Verdict) {
    sandbox.set("TIMES", times);
    (sandbox.fixture(&format!("ci {args}")), sandbox.record().verdict)
}

mod needs_frameworks {
    use super::*;

    #[test]
    #[ignore = "needs Google Benchmark"]
    fn a_limit_is_held_against_the_primary_branch_alone() {
        let sandbox = &mut project();
        let (outcome, verdict) = run(sandbox, "1", "measured/limited");
        outcome.says("with no baseline from the primary branch");
        assert_eq!(verdict, Verdict::Partial);
        assert_eq!(run(sandbox, "1.02", "measured/limited").1, Verdict::Passed);

        // What broke the limit is no baseline, so it stays red.
        run(sandbox, "1.53", "measured/limited")
            .0
            .exits(1)
            .says("takes 50% longer")
            .says("the limit is 10%");
        sandbox.repeat_failure().exits(1).says("takes 50% longer");

        // Nor is a run of another branch, or of files that are not committed.
        sandbox.append("timed.cpp", "// changed");
        assert_eq!(run(sandbox, "0.5", "measured/limited").1, Verdict::Passed);
        sandbox.sh("git checkout -qb feature").exits(0);
        sandbox.commit();
        run(sandbox, "0.5", "measured/limited").0.says("benchmarks: 1 faster");
        let benchmark = sandbox.stage("limited").benchmarks.remove(0);
        assert_eq!(benchmark.name, "halo<\"a\">/iterations:1/manual_time");
        assert_eq!(
            Vec::from_iter(benchmark.history.iter().map(|it| (it.seconds * 100.0).round())),
            [100.0, 102.0]
        );

        assert_eq!(run(sandbox, "2", "measured/limited --new-baseline").1, Verdict::Partial);
        assert_eq!(run(sandbox, "2", "measured/limited").1, Verdict::Passed);
        // Other flags make another program, with baselines of its own.
        assert_eq!(
            run(sandbox, "9", "measured/limited -D CMAKE_BUILD_TYPE=Debug").1,
            Verdict::Partial
        );

        let (outcome, verdict) = run(sandbox, "1 1 1 1 9 9 9 9 9 9", "measured/limited");
        outcome.says("whose times are too uneven");
        assert_eq!(verdict, Verdict::Partial);
    }

    #[test]
    #[ignore = "needs Google Benchmark"]
    fn no_other_measurement_of_the_stage_becomes_a_limits_baseline() {
        let sandbox = &mut project();
        let args = "tested-then-limited --benchmark timed";
        run(sandbox, "1", args).0.exits(0);
        for _ in 0..2 {
            run(sandbox, "2", args).0.exits(1).says("takes 100% longer");
        }
        run(sandbox, "1", "two-speeds").0.says("benchmarks: 2 with no baseline");
        run(sandbox, "1", "two-speeds").0.exits(0).says("benchmarks: 2 as before");
    }

    #[test]
    #[ignore = "needs Google Benchmark"]
    fn without_a_limit_a_slowdown_is_advisory_and_none_having_run_is_red() {
        let sandbox = &mut project();
        assert_eq!(run(sandbox, "1", "fickle --benchmark timed").1, Verdict::Passed);
        let (outcome, verdict) = run(sandbox, "2", "fickle --benchmark timed");
        outcome.says("warning: halo").says("takes 100% longer");
        assert_eq!(verdict, Verdict::Passed);
        assert_eq!(sandbox.stage("fickle").benchmarks[0].trend, Trend::Slower);

        run(sandbox, "1", "fickle --benchmark timid").0.exits(2).says("builds such a program");
        sandbox.edit("CMakeLists.txt", "timed timed.cpp", "timed EXCLUDE_FROM_ALL timed.cpp");
        run(sandbox, "1", "measured/limited").0.exits(1).says("has not been built");
        sandbox.edit("CMakeLists.txt", "EXCLUDE_FROM_ALL", "");
        sandbox.edit("timed.cpp", "BENCHMARK(halo)", "//");
        run(sandbox, "1", "measured/limited").0.exits(1).says("no benchmark ran");
        sandbox.write("timed.cpp", "int main() {}\n");
        run(sandbox, "1", "measured/limited").0.exits(1).says("does it use Google Benchmark?");
        sandbox.write("timed.cpp", "int main() { return 4; }\n");
        run(sandbox, "1", "measured/limited").0.exits(1);
        sandbox.repeat_failure().exits(1);
    }

    #[test]
    #[ignore = "needs Google Benchmark"]
    fn a_stage_that_shares_its_gpu_has_it_alone_while_it_measures() {
        let mut sandbox = project();
        with_nvidia(&sandbox, &["8.0"]);
        let shared = try_share(&sandbox).unwrap();
        let (started, go) = (sandbox.path("../started"), sandbox.path("../go"));
        let wait = format!("touch {started:?}; until test -e {go:?}; do sleep 0.02; done");
        sandbox.set("MEANWHILE", wait);
        let mut running = sandbox.spawn(fixture(), "ci limited-on-gpu");
        running.wait_for("a free GPU");
        assert!(!started.exists());
        drop(shared);
        eventually("it measures", || started.exists());
        assert!(try_share(&sandbox).is_none());
        sandbox.write("../go", "");
        running.wait().exits(0);
    }
}
