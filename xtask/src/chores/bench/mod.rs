//! Measures Gantry beside its peers. `docs/speed.md` has the method.

mod args;
mod builds;
mod bundle;
mod commands;
mod compile;
mod dependency;
mod findings;
mod generate;
mod gpu_tests;
mod leases;
mod project;
mod record;
mod remote;
mod rig;
mod rounds;
mod scale;
mod streams;
// The benchmark compiles this as a crate of its own. Here it is only kept in step with the API.
#[cfg(test)]
#[allow(dead_code)]
mod subject;
mod table;

use gantry_ci::Invocation;
use gantry_ci::anyhow::Result;

use self::args::{Bench, Name};
use self::rig::Rig;

type Measure = fn(&Rig) -> Result<()>;

/// Rows that share runs are measured together. The first leaves the xtask that later ones use.
const GROUPS: [(&[Name], Measure); 19] = [
    (&[Name::Compile, Name::Recompile], compile::cold_and_edited),
    (&[Name::Cold, Name::Edit, Name::Checkout], builds::against_the_shell),
    (&[Name::Remote], remote::new_machine),
    (&[Name::Dependency], dependency::cached),
    (&[Name::Unchanged], builds::unchanged),
    (&[Name::Uneven], builds::uneven),
    (&[Name::GpuTests], gpu_tests::over_four_gpus),
    (&[Name::Commands], commands::trivial),
    (&[Name::Output], streams::output),
    (&[Name::TestOutput], streams::test_output),
    (&[Name::Junit], streams::junit),
    (&[Name::Simulator], streams::simulator),
    (&[Name::Tenfold], scale::tenfold),
    (&[Name::ManyTests], scale::many_tests),
    (&[Name::Shards], scale::merging_shards),
    (&[Name::Files], scale::large_checkout),
    (&[Name::Findings], findings::tenfold),
    (&[Name::Leases], leases::late_against_throughout),
    (&[Name::Bundle], bundle::against_tar),
];

/// Prints the table. The exit code is 1 if a row could not be measured, but not for a missed goal.
pub fn run(bench: Bench, call: &Invocation) -> Result<u8> {
    let rig = Rig::new(bench, call)?;
    println!("{}", table::HEADER);
    let mut exit_code = 0;
    for (names, measure) in GROUPS {
        if !names.iter().any(|name| rig.wants(*name)) {
            continue;
        }
        if let Err(error) = measure(&rig) {
            eprintln!("error: {names:?} could not be measured: {error:#}");
            exit_code = 1;
        }
        rig.clear()?;
    }
    Ok(exit_code)
}
