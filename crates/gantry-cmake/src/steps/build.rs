//! Builds and installs a configured tree, and reports what the build cost.

use std::collections::BTreeMap;
use std::fs;

use gantry_exec::{Cmd, Exit, Var, cmd};

use super::model::Model;
use super::{Built, Configured, coverage, warnings};
use crate::error::Error;
use crate::tools::{cache_storage, ccache};
use crate::tree::supervisor::BuildStep;
use crate::tree::{CompileUnit, Cores, Installed, OwnFiles, Report, nvcc_threads};
use crate::{files, reuse};

/// How many of the slowest units are reported.
const SLOWEST_UNITS: usize = 20;

impl Configured {
    /// Builds the default target.
    ///
    /// # Errors
    ///
    /// It fails if the build does, is cancelled, or has a warning that the tree denies.
    pub fn build(self) -> Result<Built, Error> {
        self.build_targets::<&str>([])
    }

    /// Builds these targets, or those that the user narrowed the run to.
    ///
    /// # Errors
    ///
    /// It fails if the build does, is cancelled, or has a warning that the tree denies.
    pub fn build_targets<T: Into<String>>(
        self,
        targets: impl IntoIterator<Item = T>,
    ) -> Result<Built, Error> {
        let targets = match self.users_targets() {
            [] => targets.into_iter().map(Into::into).collect(),
            chosen => chosen.to_vec(),
        };
        let mut step = BuildStep::of_tree("build", &self.tree.name);
        step.set("the list of targets", targets.join(" "));
        self.tree.reported(self.tree.workspace.supervise(&step, || self.run_build(&targets)))?;
        coverage::enrol(&self);
        Ok(Built(self))
    }

    /// The targets that the user asked for in place of the stage's.
    fn users_targets(&self) -> &[String] {
        self.tree.narrowing().map_or(&[], |narrowing| &narrowing.targets)
    }

    fn run_build(&self, targets: &[String]) -> Result<(), Error> {
        let workspace = &self.tree.workspace;
        let command = self.build_command(targets)?;
        // A launcher may start the build on another machine, out of the pool's reach.
        let launcher = &workspace.launchers.build;
        let alone = Cores::new(workspace.cores.total());
        let cores = if launcher.is_empty() { &workspace.cores } else { &alone };
        let builder = self.tools.builder.as_ref();
        let with_jobs = |build: Cmd, jobs: usize| build.args(["--parallel", &jobs.to_string()]);
        let (command, _claim) =
            cores.claim(command, builder, self.threads(), &self.exec, with_jobs)?;
        let command = cache_storage::connect(&self.tree, &self.tools, &self.exec, command)?;
        let command = command.behind(launcher);
        if self.exec.is_dry_run() {
            return Ok(self.exec.run(command)?);
        }

        ccache::prepare(&self.tree)?;
        reuse::start_build(&self.tree)?;
        let files = OwnFiles::new(workspace, &self.tree.source, &self.dir());
        let (outcome, warning) =
            warnings::run_and_report(workspace, &self.tree.name, files, &self.exec, command);
        self.report_statistics();
        if self.tree.denies_warnings
            && let Some(warning) = warning
        {
            // The tree stays unfit to keep, since a kept one would not show its warnings again.
            outcome?;
            return Err(Error::Warning(Box::new(warning)));
        }
        match outcome {
            Ok(()) => {
                coverage::forget_earlier_counts(&self.tree)?;
                reuse::end_build(&self.tree)
            }
            // After a compile error the build tool has tidied up. After a signal it may not have.
            Err(error @ gantry_exec::Error::Failed { exit: Exit::Code(..=125), .. }) => {
                // If the mark stays, the next run merely starts empty.
                let _ = reuse::end_build(&self.tree);
                Err(self.unknown_target(&error).unwrap_or(error.into()))
            }
            Err(error) => Err(error.into()),
        }
    }

    fn build_command(&self, targets: &[String]) -> Result<Cmd, Error> {
        if let Some(target) = targets.iter().find(|target| target.starts_with('-')) {
            let why = format!("CMake would read the target `{target}` as a flag");
            return Err(Error::Refused(why));
        }
        let mut command = cmd!(self.tools.beside_cmake("cmake"), "--build", self.dir());
        if !targets.is_empty() {
            command = command.arg("--target").args(targets);
        }
        Ok(command.title(format!("build {}", self.tree.name)))
    }

    /// Recognises a build that failed because the user named a target that does not exist.
    fn unknown_target(&self, error: &gantry_exec::Error) -> Option<Error> {
        let gantry_exec::Error::Failed { tail, .. } = error else { return None };
        let target = self.users_targets().iter().find(|target| {
            tail.contains(&format!("unknown target '{target}'"))
                || tail.contains(&format!("No rule to make target '{target}'."))
        })?;
        let mut message = format!("tree {} has no target `{target}`", self.tree.name);
        let known = Model::read(&self.tree).map(|model| model.targets).unwrap_or_default();
        if let Some(nearest) =
            gantry_exec::support::nearest(target, known.iter().map(|it| &*it.name))
        {
            message += &format!(". Did you mean `{nearest}`?");
        }
        Some(Error::UnknownTarget(message))
    }

    /// How many threads each compile job may start.
    fn threads(&self) -> usize {
        let cores = self.tree.workspace.cores.total();
        let mut threads = 1;
        for name in ["CMAKE_CXX_FLAGS", "CMAKE_CUDA_FLAGS"] {
            let flags = self.tree.variables.get(name).unwrap_or_default();
            threads = threads.max(nvcc_threads(&flags.to_string_lossy(), cores));
        }
        threads
    }

    fn report_statistics(&self) {
        if let Some(stats) = ccache::statistics(&self.tree) {
            self.exec.note(format!("ccache: {stats}"));
            self.tree.report(Report::Ccache(&stats));
        }
        if let Ok(log) = fs::read_to_string(self.dir().join(".ninja_log")) {
            self.tree.report(Report::Slowest(&slowest_units(&log)));
        }
    }
}

/// Ninja's log has a line of start, end, time stamp and output for each job, the latest last.
fn slowest_units(log: &str) -> Vec<CompileUnit> {
    let mut latest = BTreeMap::new();
    for line in log.lines() {
        let fields: Vec<_> = line.split('\t').collect();
        if let [start, end, _, output, ..] = fields[..]
            && output.ends_with(".o")
            && let (Ok(start), Ok(end)) = (start.parse::<u32>(), end.parse::<u32>())
            && let Some(milliseconds) = end.checked_sub(start)
        {
            latest.insert(output, f64::from(milliseconds) / 1000.0);
        }
    }
    let mut units: Vec<_> = latest
        .into_iter()
        .map(|(object, seconds)| CompileUnit { object: object.to_owned(), seconds })
        .collect();
    units.sort_by(|a, b| b.seconds.total_cmp(&a.seconds));
    units.truncate(SLOWEST_UNITS);
    units
}

impl Built {
    /// Installs into an emptied prefix in the workspace's folder.
    ///
    /// # Errors
    ///
    /// It fails if `cmake --install` does.
    pub fn install(&self) -> Result<Installed, Error> {
        let Configured { tree, in_use, .. } = &self.0;
        if self.0.users_targets().is_empty() {
            let step = BuildStep { is_install: true, ..BuildStep::of_tree("install", &tree.name) };
            tree.reported(tree.workspace.supervise(&step, || self.run_install()))?;
        } else {
            tree.report(Report::NotRun("install"));
        }
        Ok(Installed {
            prefix: tree.prefix(),
            dependencies: tree.provided.clone(),
            sanitizers: tree.compiled_sanitizers(),
            _in_use: Some(in_use.clone()),
        })
    }

    fn run_install(&self) -> Result<(), Error> {
        let Configured { tree, tools, exec, .. } = &self.0;
        let prefix = tree.prefix();
        if !exec.is_dry_run() {
            files::remove(&prefix)?;
        }
        let command =
            cmd!(tools.beside_cmake("cmake"), "--install", self.dir(), "--prefix", prefix)
                .var("DESTDIR", Var::Unset)
                .title(format!("install {}", tree.name));
        Ok(exec.run(command)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_line_of_ninjas_log_gives_no_time() {
        let log = "0\tNaN\t1\ta.o\n0\tinf\t1\tb.o\n9\t2\t1\tc.o\n500\t2000\t1\td.o\n";
        let units = slowest_units(log).into_iter().map(|unit| (unit.object, unit.seconds));
        assert_eq!(Vec::from_iter(units), [("d.o".to_owned(), 1.5)]);
    }
}
