//! Picks the best of the candidates for one tool, and remembers the rest for the error message.
//!
//! Where to look, and in which order, is left to `finder`.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use gantry_exec::{Exec, cmd};

use crate::cache::Cache;
use crate::candidate::{Candidate, identify_all};
use crate::error::Error;
use crate::tool::Tool;
use crate::want::Want;
use crate::{modules, places};

/// A compiler on a cold network file system, or behind a licence server, can take this long.
const VERSION_TIMEOUT: Duration = Duration::from_secs(60);

/// One search for one tool.
pub(crate) struct Search<'a> {
    exec: &'a Exec,
    /// The folder of remembered answers. A container has none, as changes to its files are unseen.
    answers: Option<PathBuf>,
    /// The tools that work but do not match.
    found: Vec<Tool>,
    /// Why each broken program or module did not work.
    unusable: Vec<String>,
}

impl<'a> Search<'a> {
    pub(crate) fn new(exec: &'a Exec, cache: Option<&Cache>) -> Self {
        let answers = if places::is_host(exec) { cache.map(Cache::answers) } else { None };
        Self { exec, answers, found: Vec::new(), unusable: Vec::new() }
    }

    /// The program that the want's own spelling would run, if it matches.
    pub(crate) fn by_name(&mut self, want: &Want) -> Result<Option<Tool>, Error> {
        let origin = if want.is_path() { "its path" } else { "PATH" };
        let path = places::which(self.exec, want.spelling());
        self.best_of(want, path.map(|path| Candidate::new(path, origin)))
    }

    /// The best match among `candidates`.
    pub(crate) fn best_of(
        &mut self,
        want: &Want,
        candidates: impl IntoIterator<Item = Candidate>,
    ) -> Result<Option<Tool>, Error> {
        let candidates: Vec<_> = candidates.into_iter().collect();
        let answers =
            identify_all(self.exec, &candidates, VERSION_TIMEOUT, self.answers.as_deref());
        let mut matches = Vec::new();
        for (candidate, answer) in candidates.iter().zip(answers) {
            match answer {
                Ok(tool) if want.accepts(&tool) => matches.push((candidate.rank, tool)),
                Ok(tool) if self.found.iter().any(|seen| seen.path == tool.path) => {}
                Ok(tool) => self.found.push(tool),
                Err(error) => self.record_unusable(error.into())?,
            }
        }
        let best = matches.into_iter().min_by_key(|(rank, tool)| (*rank, Reverse(tool.version)));
        Ok(best.map(|(_, tool)| tool))
    }

    /// The first module whose program matches. Each is loaded by itself, which is slow.
    pub(crate) fn in_modules(&mut self, want: &Want) -> Result<Option<Tool>, Error> {
        let likely = match modules::likely(self.exec, want) {
            Ok(likely) => likely,
            Err(error) => {
                self.record_unusable(error)?;
                return Ok(None);
            }
        };
        for module in likely {
            let env = match modules::try_load(self.exec, &module) {
                Ok(env) => env,
                Err(error) => {
                    self.record_unusable(error)?;
                    continue;
                }
            };
            let path = places::which(&self.exec.with_env(env.clone()), want.spelling());
            let origin = format!("module {module}");
            let candidate = path.map(|path| Candidate { env, ..Candidate::new(path, origin) });
            if let Some(tool) = self.best_of(want, candidate)? {
                return Ok(Some(tool));
            }
        }
        Ok(None)
    }

    /// Ends the search with an error that lists what was turned down.
    pub(crate) fn not_found(self, want: &Want, advice: &str) -> Error {
        // An interrupted lookup of a name finds nothing, which must not be reported as an absence.
        if let Err(interrupt) = self.exec.cancel().check() {
            return gantry_exec::Error::interrupted(&cmd!(want.spelling()), interrupt).into();
        }
        let Self { found, unusable, .. } = self;
        Error::NotFound { want: Box::new(want.clone()), found, unusable, advice: advice.to_owned() }
    }

    /// Records a broken or hanging program, so that the search can go on. Returns the error instead
    /// if the run was cancelled or the runner is lost.
    fn record_unusable(&mut self, error: Error) -> Result<(), Error> {
        let is_lost = matches!(error, Error::Exec(gantry_exec::Error::RunnerLost(_)));
        if is_lost || self.exec.cancel().check().is_err() {
            return Err(error);
        }
        let cause = error.to_string().replace('\n', "\n    ");
        if !self.unusable.contains(&cause) {
            self.unusable.push(cause);
        }
        Ok(())
    }
}
