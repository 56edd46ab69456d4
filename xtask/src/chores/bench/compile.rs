//! The generated xtask, and what it costs to compile.

use std::path::Path;

use gantry_ci::anyhow::{Context as _, Result, ensure};
use xshell::cmd;

use super::args::Name;
use super::rig::Rig;
use super::rounds::{Pair, interleave};
use super::table::{Goal, Row};

const SUBJECT: &str = include_str!("subject.rs");

const SEVEN_PACKAGES: &str = r#"anyhow = "1"
cmake = "0.1"
duct = "1"
junit-report = "0.9"
serde_json = "1"
which = "8"
xshell = "0.2""#;

/// Turns off incremental compilation for path dependencies, as Cargo does for published ones.
const AS_PUBLISHED: &str = "[profile.dev.package.\"*\"]\nincremental = false";

/// Writes a crate with this repository's profile and versions, and downloads what it needs.
fn write_crate(rig: &Rig, dir: &Path, dependencies: &str, main: &str) -> Result<()> {
    let sh = &rig.sh;
    let workspace = sh.read_file("Cargo.toml")?;
    let tables = workspace.split("\n[").filter(|table| table.starts_with("profile."));
    let profile: String = tables.map(|table| format!("\n[{table}")).collect();
    let package = "[package]\nname = \"xtask\"\nedition = \"2024\"\n\n[workspace]";
    let manifest = format!("{package}\n\n[dependencies]\n{dependencies}\n{profile}\n");
    sh.write_file(dir.join(".cargo/config.toml"), AS_PUBLISHED)?;
    sh.write_file(dir.join("Cargo.toml"), manifest)?;
    sh.write_file(dir.join("src/main.rs"), main)?;
    sh.copy_file("Cargo.lock", dir)?;
    rig.wall(dir, cmd!(sh, "cargo tree --quiet"))?;
    Ok(())
}

fn write_xtask(rig: &Rig) -> Result<()> {
    let path = rig.root.join("crates/gantry-ci");
    let dependency = format!("gantry-ci = {{ path = {path:?}, default-features = false }}");
    write_crate(rig, &rig.xtask, &dependency, SUBJECT)
}

/// Builds the crate in `dir`, and returns the CPU seconds that it took.
fn build(rig: &Rig, dir: &Path) -> Result<f64> {
    Ok(rig.cost(dir, cmd!(rig.sh, "cargo build --offline"))?.cpu)
}

/// Brings the generated xtask up to date, outside any timing.
pub fn prepare_xtask(rig: &Rig) -> Result<()> {
    write_xtask(rig)?;
    build(rig, &rig.xtask).context("the generated xtask does not compile")?;
    Ok(())
}

/// Times a cold compile of the xtask, and a recompile after editing a stage.
pub fn cold_and_edited(rig: &Rig) -> Result<()> {
    let peer_crate = rig.work.join("seven");
    write_xtask(rig)?;
    write_crate(rig, &peer_crate, SEVEN_PACKAGES, "fn main() {}\n")?;
    let cold = |dir: &Path| {
        rig.sh.remove_path(dir.join("target"))?;
        build(rig, dir)
    };
    let mut edits = Vec::new();
    let ours = || {
        let cold_seconds = cold(&rig.xtask)?;
        for build_type in ["Debug", "MinSizeRel"] {
            let edited = SUBJECT.replace("Release", build_type);
            ensure!(edited != SUBJECT, "the edit changed no stage");
            rig.sh.write_file(rig.xtask.join("src/main.rs"), edited)?;
            edits.push(Pair { ours: build(rig, &rig.xtask)?, peer: cold_seconds });
            rig.expect_printed("Compiling xtask")?;
        }
        write_xtask(rig)?;
        Ok(cold_seconds)
    };
    // One side takes much longer than the other, so the machine's drift weighs heavily on each round.
    let pairs = interleave(2 * rig.rounds - 1, ours, || cold(&peer_crate))?;
    let work = "Cold compile of an xtask, CPU time";
    let peer = "a crate with the seven packages";
    rig.print(Name::Compile, Row::new(work, peer, Goal::Times(3.5), &pairs));
    let work = "Recompile after editing a stage, CPU time";
    let peer = "that cold compile";
    rig.print(Name::Recompile, Row::new(work, peer, Goal::Faster(20.0), &edits));
    Ok(())
}
