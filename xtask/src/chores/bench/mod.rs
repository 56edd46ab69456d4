//! Measures Gantry beside its peers. `docs/speed.md` has the method.

mod builds;
mod commands;
mod compile;
mod generate;
mod project;
mod rig;
mod streams;
// The benchmark compiles this as a crate of its own. Here it is only kept in step with the API.
#[cfg(test)]
#[allow(dead_code)]
mod subject;
mod table;

use clap::{ValueEnum, value_parser};
use gantry_ci::Invocation;
use gantry_ci::anyhow::Result;

use self::rig::Rig;

/// Measure Gantry beside its peers
#[derive(clap::Args)]
pub struct Bench {
    /// The rows to measure [default: all]
    rows: Vec<Name>,
    /// Runs of each side; half as many for cold compiles, and seven times as many for short rows
    #[arg(long, value_name = "N", default_value_t = 3, value_parser = value_parser!(u16).range(1..))]
    rounds: u16,
    /// Shrink the workloads by this factor, to try it out; no goal is judged then
    #[arg(long, value_name = "F", default_value_t = 1.0, value_parser = fraction)]
    scale: f64,
}

#[derive(ValueEnum, Debug, Clone, Copy, PartialEq, Eq)]
enum Name {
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
    /// Nothing changed
    Unchanged,
    /// Four uneven stages at once
    Uneven,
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
    /// Ten times the stages, tests or log
    Tenfold,
}

type Measure = fn(&Rig) -> Result<()>;

/// Rows that share runs are measured together. The first leaves the xtask that later ones use.
const GROUPS: [(&[Name], Measure); 10] = [
    (&[Name::Compile, Name::Recompile], compile::cold_and_edited),
    (&[Name::Cold, Name::Edit, Name::Checkout], builds::against_the_shell),
    (&[Name::Unchanged], builds::unchanged),
    (&[Name::Uneven], builds::uneven),
    (&[Name::Commands], commands::trivial),
    (&[Name::Output], streams::output),
    (&[Name::TestOutput], streams::test_output),
    (&[Name::Junit], streams::junit),
    (&[Name::Simulator], streams::simulator),
    (&[Name::Tenfold], commands::tenfold),
];

fn fraction(text: &str) -> Result<f64, &'static str> {
    let scale = text.parse().ok().filter(|scale| *scale > 0.0 && *scale <= 1.0);
    scale.ok_or("write a number above 0 and at most 1, such as 0.1")
}

/// A missed goal is a result. Only a row that could not be measured makes the exit code 1.
pub fn run(bench: Bench, call: &Invocation) -> Result<u8> {
    let rig = Rig::new(bench, call)?;
    println!("{}", table::HEADER);
    let mut is_whole = true;
    for (names, measure) in GROUPS {
        if names.iter().any(|name| rig.wants(*name)) {
            if let Err(error) = measure(&rig) {
                eprintln!("error: {names:?} could not be measured: {error:#}");
                is_whole = false;
            }
            rig.clear()?;
        }
    }
    Ok(u8::from(!is_whole))
}
