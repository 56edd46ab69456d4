//! Runs a build that is not CMake's on the same budget of cores as those that are.

use std::path::Path;

use gantry_exec::Cmd;
use gantry_toolchain::Want;

use super::warnings;
use crate::error::Error;
use crate::tree::supervisor::BuildStep;
use crate::tree::{OwnFiles, Report, Workspace};

impl Workspace {
    /// Runs `ninja`, `make`, or a script that calls make, with jobs from [`cores`](Self::cores).
    #[doc(hidden)]
    pub fn run_build_tool(&self, command: Cmd) -> Result<(), gantry_exec::Error> {
        let step = BuildStep::of_command(&command);
        match self.supervise(&step, || Ok(self.run_with_jobs(command.clone())?)) {
            Ok(_) => Ok(()),
            Err(Error::Exec(error)) => Err(error),
            Err(error) => Err(gantry_exec::Error::NotStarted(error.to_string())),
        }
    }

    fn run_with_jobs(&self, command: Cmd) -> Result<(), gantry_exec::Error> {
        let program = command.get_argv()[0].clone();
        let name = Path::new(&program).file_name().unwrap_or_default().to_string_lossy();
        let is_ninja = name.starts_with("ninja");
        let is_build_tool = is_ninja || name.ends_with("make");
        let want = if is_build_tool { Want::named(&program) } else { Want::named("make") };
        let builder = self.finder.find_installed(&self.exec, &want);
        let with_jobs = |build: Cmd, jobs: usize| {
            let flag = format!("-j{jobs}");
            if is_ninja { build.arg(flag) } else { build.env("MAKEFLAGS", flag) }
        };
        // The step keeps its title even if a shell goes before it.
        let title = command.get_title().into_owned();
        let (command, _claim) =
            self.cores.claim(command.title(title), builder.as_ref(), 1, &self.exec, with_jobs)?;
        if self.exec.is_dry_run() {
            return self.exec.run(command);
        }
        let start = self.source.join(command.get_dir().unwrap_or("".as_ref()));
        let files = OwnFiles::new(self, &self.source, &start);
        let (outcome, warning) = warnings::run_and_report(self, "", files, &self.exec, command);
        if self.overrides.deny_warnings
            && let Some(warning) = warning
        {
            self.report("", Report::Failed(&Error::Warning(Box::new(warning))));
        }
        outcome
    }
}
