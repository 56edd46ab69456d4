//! `shell`, which opens a shell where a stage's commands run, with their environment.

use anyhow::Result;
use gantry_exec::{Cmd, Exit, cmd};
use gantry_pipeline::{Selection, Update};

use crate::Invocation;
use crate::request_flags::WhereFlags;
use crate::view::{Screen, View};

#[derive(clap::Args)]
pub(crate) struct Shell {
    /// A stage, or pipeline/stage
    stage: String,
    /// The build tree to start in, if it has been built
    #[arg(long, value_name = "NAME", default_value = "main")]
    tree: String,
    /// A command to run in place of the shell
    #[arg(last = true)]
    command: Vec<String>,
    #[command(flatten)]
    flags: WhereFlags,
}

impl Shell {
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
