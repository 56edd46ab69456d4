//! `toolchains`: lists the compilers, build tools and MPIs of this machine.

use anyhow::Result;
use clap::arg;
use gantry_exec::Exec;
use gantry_toolchain::{Mpi, Tool};

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};

pub(crate) struct Toolchains {
    json: bool,
}

impl Toolchains {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        Self { json: line.switch(arg!(--json "Print JSON")) }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let screen = Screen::stdout();
        let tools = call.request()?.finder().all(&Exec::host());
        let mpis = Mpi::all(&Exec::host()).unwrap_or_default();
        if self.json {
            screen.json(&serde_json::json!({ "toolchains": tools, "mpi": mpis }))?;
        } else if tools.is_empty() {
            screen
                .line("no compilers or build tools; `ci --provision` installs what a stage needs");
        } else {
            screen
                .table(&tools.iter().map(row).chain(mpis.iter().map(mpi_row)).collect::<Vec<_>>());
        }
        Ok(0)
    }
}

fn row(tool: &Tool) -> Vec<(Tone, String)> {
    vec![
        (Tone::Strong, tool.kind.to_string()),
        (Tone::Plain, tool.version.map(|version| version.to_string()).unwrap_or_default()),
        (Tone::Faint, tool.origin.clone()),
        (Tone::Plain, tool.path.display().to_string()),
    ]
}

fn mpi_row(mpi: &Mpi) -> Vec<(Tone, String)> {
    vec![
        (Tone::Strong, mpi.kind.to_string()),
        (Tone::Plain, mpi.version.map(|version| version.to_string()).unwrap_or_default()),
        (Tone::Faint, "MPI".to_owned()),
        (Tone::Plain, mpi.path.display().to_string()),
    ]
}
