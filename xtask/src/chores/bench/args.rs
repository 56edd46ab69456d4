//! The command line of `cargo xtask bench`.

use clap::{ValueEnum, value_parser};

/// Measure Gantry beside its peers
#[derive(clap::Args)]
pub struct Bench {
    /// The rows to measure [default: all]
    pub rows: Vec<Name>,
    /// Runs of each side; nearly twice as many for cold compiles, a third for 20,000 tests, and seven times as many for short rows
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    pub rounds: u16,
    /// Shrink the workloads by this factor, to try it out; no goal is judged then
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = fraction)]
    pub scale: f64,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
pub enum Name {
    /// Cold compile of an xtask
    Compile,
    /// Recompile after editing a stage
    Recompile,
    /// Cold stage
    Cold,
    /// One file changed, with a fresh tree and with a kept one
    Edit,
    /// Another checkout, with `ccache-across-checkouts`
    Checkout,
    /// A new machine with a warm remote cache
    Remote,
    /// What a cached dependency adds to a run
    Dependency,
    /// Nothing changed
    Unchanged,
    /// Four uneven stages at once
    Uneven,
    /// 100 uneven tests on 4 GPUs
    GpuTests,
    /// 20 trivial commands
    Commands,
    /// Build output, prefixed and logged
    Output,
    /// Test output, read for cases and findings
    TestOutput,
    /// Test.xml to JUnit
    Junit,
    /// Simulator logs
    Simulator,
    /// Ten times the stages, tests, compile errors or log
    Tenfold,
    /// 20,000 tests
    ManyTests,
    /// Merging the records of 64 shards
    Shards,
    /// A checkout of 200,000 files
    Files,
    /// A million warnings, and 500 MB of a sanitizer's findings
    Findings,
    /// How long stages hold their GPUs
    Leases,
    /// Packing and unpacking trees
    Bundle,
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    match text.parse() {
        Ok(scale) if scale > 0.0 && scale <= 1.0 => Ok(scale),
        _ => Err("write a number above 0 and at most 1, such as 0.1"),
    }
}
