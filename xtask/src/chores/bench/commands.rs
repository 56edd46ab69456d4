//! The rows that show what Gantry adds to each command.

use std::path::Path;

use gantry_ci::anyhow::{Result, ensure};
use xshell::{Cmd, cmd};

use super::args::Name;
use super::compile::prepare_xtask;
use super::rig::{Rig, ci};
use super::rounds::interleave;
use super::table::{Goal, Row};

/// This must equal the number of commands in the `commands` pipeline of `subject.rs`.
const COMMANDS: usize = 20;

const WORKFLOW: &str = "on: push\njobs:\n  twenty:\n    runs-on: here\n    steps:\n";

/// Times twenty `echo` commands under Gantry, `just` and `act`.
pub fn trivial(rig: &Rig) -> Result<()> {
    prepare_xtask(rig)?;
    let sh = &rig.sh;
    let dir = &rig.work.join("commands");
    let steps = |indent: &str| -> String {
        (1..=COMMANDS).map(|step| format!("{indent}echo step-{step}\n")).collect()
    };
    sh.write_file(dir.join("justfile"), format!("twenty:\n{}", steps("    ")))?;
    let workflow = WORKFLOW.to_owned() + &steps("      - run: ");
    sh.write_file(dir.join(".github/workflows/ci.yml"), workflow)?;
    rig.commit(dir)?;

    let time = |dir: &Path, command: Cmd<'_>| {
        let wall = rig.wall(dir, command)?;
        let printed = sh.read_file(rig.console())?;
        let echoes =
            printed.lines().filter(|line| line.contains("step-") && !line.contains("echo"));
        ensure!(echoes.count() == COMMANDS, "not every command ran:\n{printed}");
        Ok(wall)
    };
    let ours = || time(&rig.xtask, rig.built_xtask().args(ci("commands", dir)));
    let just = || time(dir, cmd!(sh, "just twenty"));
    let home = sh.create_dir(rig.work.join("home"))?;
    let act = || {
        let offline = ["--pull=false", "--action-offline-mode", "--no-cache-server"];
        let act = cmd!(sh, "act -P here=-self-hosted {offline...}").env("HOME", &home);
        time(dir, act.env("XDG_CACHE_HOME", &home).env("ACT_DISABLE_VERSION_CHECK", "1"))
    };
    let work = "20 trivial commands*";
    let pairs = interleave(rig.rounds * 7, ours, just)?;
    rig.print(Name::Commands, Row::new(work, "`just`", Goal::Times(1.5), &pairs));
    let pairs = interleave(rig.rounds * 7, ours, act)?;
    rig.print(Name::Commands, Row::new(work, "`act`", Goal::Faster(5.0), &pairs));
    Ok(())
}
