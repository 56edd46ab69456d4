//! Decides each of a stage's environment variables by one rule, whoever has set it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use gantry_cmake::RemoteCache;
use gantry_exec::Var;

use super::caches;
use crate::config::{Request, StageSite};
use crate::define::{Pipeline, Stage, Traits};
use crate::record::Secrets;

/// Who set an environment variable. A later one outranks an earlier one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum SetBy {
    Gantry,
    Pipeline,
    Stage,
    Site,
    /// What keeps a stranger's checkout from the trusted cache.
    Distrust,
}

/// A stage's variables, each with who set it.
#[derive(Debug, Default)]
pub(super) struct Environment(BTreeMap<String, (Var, SetBy)>);

impl Environment {
    fn set(&mut self, name: &str, var: Var, set_by: SetBy) {
        if self.0.get(name).is_none_or(|(_, earlier)| *earlier <= set_by) {
            self.0.insert(name.to_owned(), (var, set_by));
        }
    }

    pub(super) fn vars(&self) -> impl Iterator<Item = (&String, Var)> {
        self.0.iter().map(|(name, (var, _))| (name, var.clone()))
    }

    /// The values that also outrank those of a build tree and of its presets.
    pub(super) fn above_the_stage(&self) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        for (name, (var, set_by)) in &self.0 {
            if let Var::Set(value) = var
                && *set_by > SetBy::Stage
            {
                values.insert(name.clone(), value.to_string_lossy().into_owned());
            }
        }
        values
    }

    /// Whether `name` is a secret, is withheld, or keeps a stranger's checkout from the trusted cache.
    pub(super) fn guards(&self, name: &str) -> bool {
        let Some((var, set_by)) = self.0.get(name) else { return false };
        !matches!(var, Var::Set(_)) || *set_by == SetBy::Distrust
    }
}

pub(super) fn environment(
    request: &Request,
    pipeline: &Pipeline,
    stage: &Traits,
    site: &StageSite,
    ccache: &Path,
    withheld: &BTreeSet<String>,
) -> Environment {
    let mut env = Environment::default();
    env.set("CCACHE_DIR", Var::Set(ccache.into()), SetBy::Gantry);
    for name in RemoteCache::CREDENTIALS {
        // Only a build is given them.
        env.set(name, Var::Unset, SetBy::Gantry);
    }
    for (name, var) in &pipeline.env {
        env.set(name, var.clone(), SetBy::Pipeline);
    }
    for (name, var) in &stage.env {
        env.set(name, var.clone(), SetBy::Stage);
    }
    for name in withheld {
        // A value that the pipeline states in the open is no secret.
        if !matches!(env.0.get(name), Some((Var::Set(_), _))) {
            env.set(name, Var::Unset, SetBy::Stage);
        }
    }
    for (name, value) in &site.env {
        env.set(name, Var::Set(value.into()), SetBy::Site);
    }
    if request.untrusted {
        for (name, var) in caches::for_a_stranger(ccache, &stage.name, env.0.keys()) {
            env.set(&name, var, SetBy::Distrust);
        }
    }
    env
}

/// The secrets that only other stages have declared or, from a stranger's checkout, every secret.
pub(super) fn withheld_secrets(
    request: &Request,
    pipeline: &Pipeline,
    stage: &Stage,
) -> BTreeSet<String> {
    let declared = pipeline.all_secrets();
    if !request.untrusted {
        return declared
            .difference(&pipeline.secrets(stage))
            .map(|&name| name.to_owned())
            .collect();
    }
    let mut names = BTreeSet::from_iter(Secrets::of(&declared).names);
    names.extend(declared.into_iter().map(str::to_owned));
    names
}
