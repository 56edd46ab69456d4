//! `shell`, which opens a shell where a stage's commands run, with their environment.

use anyhow::Result;
use clap::arg;
use gantry_exec::{Cmd, Exit, cmd};
use gantry_pipeline::{Selection, Update};

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::request_flags::RequestFlags;
use crate::view::{Screen, View};

pub(crate) struct Shell {
    stage: String,
    tree: String,
    command: Vec<String>,
    flags: RequestFlags,
}

impl Shell {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let stage = arg!(stage: <STAGE> "A stage, or pipeline/stage");
        let tree = arg!(--tree <NAME> "The build tree to start in, if it has been built");
        let command = arg!(command: [COMMAND]... "A command to run in place of the shell");
        Self {
            stage: line.text(stage),
            tree: line.text(tree.default_value("main")),
            command: line.list(command.last(true)),
            flags: RequestFlags::of_where(line),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let request = self.flags.request(call)?;
        let selection = Selection::named(&call.pipelines, &[self.stage])?;
        let command = match self.command.split_first() {
            Some((program, args)) => Cmd::new(program).args(args),
            None => cmd!("sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"),
        };
        // The container must be removed even if the terminal goes away.
        crate::signals::watch(&request, |_| {})?;
        let view = View::new(Screen::stderr(), true, usize::MAX);
        let observer = move |stage: &str, update: Update<'_>| view.update(stage, update);
        match selection.shell(&request, &self.tree, command, observer)? {
            Exit::Code(code) => Ok(code as u8),
            _ => Ok(130),
        }
    }
}
