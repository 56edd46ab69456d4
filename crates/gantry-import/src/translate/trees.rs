//! Turns the commands that configure, build, install and test into the steps of a tree.

use std::collections::BTreeSet;

use super::actions::{Action, Command, Program, Progress, Tree, Variables};
use super::arguments::{Build, Configure, Test};
use super::body::Translator;
use super::places::has_parent;
use super::{Obstacle, Outcome};
use crate::names::{Taken, slug};
use crate::paths::{self, holds, last_name};
use crate::value::{Piece, Value};

/// Each script is tried on a copy of the trees, so their number must stay small.
const MOST_TREES: usize = 50;
const UNKNOWN_PATH: Obstacle = Obstacle("a path in it is not known until it runs");

/// The variables that change only what is printed, or how many jobs run.
const IDLE_VARIABLES: [&str; 3] =
    ["CMAKE_BUILD_PARALLEL_LEVEL", "CTEST_OUTPUT_ON_FAILURE", "VERBOSE"];

impl Translator<'_> {
    pub(super) fn configure(
        &mut self,
        command: Configure,
        here: &str,
        env: Variables,
    ) -> Outcome<Action> {
        let path = |given: &Option<Value>| match given {
            Some(given) => given.path(here).ok_or(UNKNOWN_PATH),
            None => Ok(here.to_owned()),
        };
        let dir = path(&command.dir)?;
        let source = path(&command.source)?;
        let is_copy = self.places.copies.iter().any(|copy| holds(copy, &source));
        if dir == source || dir.is_empty() || (holds(&dir, &source) && !is_copy) {
            return Err(Obstacle("it builds among the sources"));
        }
        if self.places.tree_at(&dir).is_some() || self.places.trees.len() == MOST_TREES {
            return Err(Obstacle("it configures a tree again, or one inside another"));
        }
        let mut tree = Tree { dir, is_ninja: command.is_ninja, ..Tree::default() };
        tree.repository =
            self.places.clones.iter().find(|clone| holds(&clone.dir, &source)).cloned();
        tree.source = match &tree.repository {
            Some(clone) => paths::below(&clone.dir, &source).map(Value::from),
            None if self.places.in_folder(&source)?.is_some() => Some(self.places.locate(&source)?),
            None => Some(source.as_str().into()),
        };
        tree.source.take_if(|source| source.text() == Some(""));
        tree.name = self.tree_name(&tree, &source);
        tree.progress = Progress { env: without_idle(env), ..Progress::default() };
        for file in &command.initial_caches {
            tree.initial_caches.push(self.places.locate(&file.path(here).ok_or(UNKNOWN_PATH)?)?);
        }
        // Its own settings may name its build folder.
        let index = self.places.trees.len();
        self.places.trees.push(tree.clone());
        self.set_variables(&mut tree, command.defines, here)?;
        if tree.repository.is_some() {
            self.check_dependency(&tree)?;
        }
        self.places.trees[index] = tree;
        Ok(Action::Configure(index))
    }

    fn tree_name(&self, tree: &Tree, source: &str) -> String {
        let trees = &self.places.trees;
        let name = match &tree.repository {
            Some(clone) => last_name(&clone.url).trim_end_matches(".git"),
            None if trees.iter().all(|earlier| earlier.repository.is_some()) => "main",
            None if last_name(&tree.dir) == "build" && !source.is_empty() => last_name(source),
            None => last_name(&tree.dir),
        };
        Taken::of(trees.iter().map(|tree| tree.name.as_str())).unique(&slug(name, "tree"), "-")
    }

    fn set_variables(
        &self,
        tree: &mut Tree,
        defines: Vec<(String, Value)>,
        here: &str,
    ) -> Outcome<()> {
        // What was installed outside the workspace may be found without being named.
        let mut against = BTreeSet::new();
        for (index, other) in self.places.trees.iter().enumerate() {
            if other.progress.is_installed
                && other.prefix.as_ref().is_none_or(|it| it.starts_with('/'))
            {
                against.insert(index);
            }
        }
        for (name, value) in defines {
            let bare = bare_name(&name).to_owned();
            tree.defines.retain(|(earlier, _)| bare_name(earlier) != bare);
            let value = match bare.as_str() {
                "CMAKE_INSTALL_PREFIX" => {
                    let prefix = prefix_path(&value, here).ok_or(UNKNOWN_PATH)?;
                    against.extend(self.places.installed_at(&prefix));
                    tree.prefix = Some(prefix);
                    continue;
                }
                "CMAKE_TOOLCHAIN_FILE" if value.text().is_some_and(has_parent) => {
                    Some(self.places.locate(&value.path(&tree.dir).ok_or(UNKNOWN_PATH)?)?)
                }
                _ => self.without_installed(&bare, &value, ';', here, &mut against)?,
            };
            tree.defines.extend(value.map(|value| (name, value)));
        }
        for (name, value) in &tree.progress.env {
            let value = self.without_installed(name, value, ':', here, &mut against)?;
            tree.env.extend(value.map(|value| (name.clone(), value)));
        }
        // A dependency sees only those that are named before it.
        for index in against.clone() {
            let used = self.places.trees[index].against.iter();
            against.extend(used.filter(|it| self.places.trees[**it].repository.is_some()));
        }
        if against.iter().any(|index| self.places.trees[*index].progress.is_out_of_scope) {
            return Err(OUT_OF_SCOPE);
        }
        tree.against = against.into_iter().collect();
        Ok(())
    }

    /// Takes the prefixes that a tree is built `against` out of a list of paths, and relocates the rest.
    ///
    /// Returns `None` if nothing is left of it.
    fn without_installed(
        &self,
        name: &str,
        list: &Value,
        separator: char,
        here: &str,
        against: &mut BTreeSet<usize>,
    ) -> Outcome<Option<Value>> {
        let is_prefix_path = name == "CMAKE_PREFIX_PATH";
        let finds_package = is_prefix_path || name.ends_with("_ROOT") || name.ends_with("_DIR");
        let mut kept = Vec::new();
        for item in list.split(|c| c == separator) {
            let is_relative = item.text().is_some_and(|text| !text.starts_with('/'));
            let path = if is_relative && !is_prefix_path { None } else { prefix_path(&item, here) };
            let installed =
                path.as_ref().map(|path| self.places.installed_at(path)).unwrap_or_default();
            let is_dependency =
                installed.iter().any(|it| self.places.trees[*it].repository.is_some());
            against.extend(&installed);
            match path {
                Some(_)
                    if !installed.is_empty()
                        && (is_prefix_path || (finds_package && is_dependency)) => {}
                Some(path) if is_relative || self.places.in_folder(&path)?.is_some() => {
                    kept.push(self.places.locate(&path)?);
                }
                _ => kept.push(self.places.relocate(&item)?),
            }
        }
        Ok((!kept.is_empty()).then(|| Value::join(&kept, &separator.to_string())))
    }

    /// A dependency is described outside the stage's function, and shared with other stages.
    fn check_dependency(&self, tree: &Tree) -> Outcome<()> {
        let mut values = tree.defines.iter().map(|(_, value)| value).chain(tree.env.values());
        let uses_project =
            tree.against.iter().any(|it| self.places.trees[*it].repository.is_none());
        if uses_project || !tree.initial_caches.is_empty() || !values.all(Value::is_known_early) {
            return Err(Obstacle("a clone's settings depend on the stage"));
        }
        Ok(())
    }

    pub(super) fn build(
        &mut self,
        index: usize,
        command: Build,
        env: &Variables,
    ) -> Outcome<Vec<Action>> {
        self.check_step(index, env)?;
        let mut actions = Vec::new();
        let mut waiting = Vec::new();
        let Build { targets, mut test, .. } = command;
        for target in &targets {
            match target.as_str() {
                "install" => {
                    // The target `install` builds the default one first.
                    if !waiting.is_empty() || !self.places.trees[index].progress.is_up_to_date {
                        waiting.push("all".to_owned());
                    }
                    actions.extend(self.build_targets(index, std::mem::take(&mut waiting))?);
                    actions.extend(self.install(index, env)?);
                }
                "test" => {
                    actions.extend(self.build_targets(index, std::mem::take(&mut waiting))?);
                    actions.push(self.test(index, std::mem::take(&mut test), env)?);
                }
                _ => waiting.push(target.clone()),
            }
        }
        if targets.is_empty() {
            waiting.push("all".to_owned());
        }
        actions.extend(self.build_targets(index, waiting)?);
        Ok(actions)
    }

    fn build_targets(&mut self, index: usize, mut targets: Vec<String>) -> Outcome<Vec<Action>> {
        targets.dedup();
        if targets.is_empty() {
            return Ok(Vec::new());
        }
        if targets != ["all"] {
            self.places.outdate_trees();
        }
        let tree = &mut self.places.trees[index];
        let was_built = std::mem::replace(&mut tree.progress.is_built, true);
        tree.progress.is_up_to_date = targets == ["all"];
        tree.progress.has_other_targets |= targets.iter().any(|target| target != "all");
        if tree.repository.is_some() {
            return if targets == ["all"] { Ok(Vec::new()) } else { Err(ONLY_INSTALLED) };
        }
        if !was_built {
            return Ok(vec![Action::Build(
                index,
                if targets == ["all"] { Vec::new() } else { targets },
            )]);
        }
        let command = |target| {
            let program = Program::Target(index, target);
            Action::Run(Command { program, dir: None, env: tree.env.clone(), timeout: None })
        };
        Ok(targets.into_iter().map(command).collect())
    }

    pub(super) fn install(&mut self, index: usize, env: &Variables) -> Outcome<Option<Action>> {
        self.check_step(index, env)?;
        let tree = &mut self.places.trees[index];
        if !tree.progress.is_built
            || env.contains_key("DESTDIR")
            || self.env.contains_key("DESTDIR")
        {
            return Err(Obstacle("it installs into DESTDIR, or before it builds"));
        }
        tree.progress.is_installed = true;
        let note = match tree.repository {
            Some(_) => {
                "a clone is now a cached dependency, whose defaults are the settings of the tree that uses it"
            }
            None => "a tree installs into the stage's folder, whatever its prefix was",
        };
        self.notes.add(self.line, note);
        Ok(tree.repository.is_none().then_some(Action::Install(index)))
    }

    pub(super) fn test(&mut self, index: usize, command: Test, env: &Variables) -> Outcome<Action> {
        self.check_step(index, env)?;
        let tree = &mut self.places.trees[index];
        if tree.repository.is_some() {
            return Err(ONLY_INSTALLED);
        }
        if !tree.progress.is_built {
            return Err(Obstacle("it tests a tree that it has not built"));
        }
        tree.progress.is_tested = true;
        tree.progress.writes_junit |= command.writes_junit;
        Ok(Action::Test(index, command.settings))
    }

    /// Checks that a tree can take one more step with `env`, since all its steps get the same variables.
    fn check_step(&self, index: usize, env: &Variables) -> Outcome<()> {
        let env = without_idle(env.clone());
        let progress = &self.places.trees[index].progress;
        if progress.is_out_of_scope {
            return Err(OUT_OF_SCOPE);
        }
        let is_lost = |name: &String| !env.contains_key(name) && !is_for_configuring(name);
        let is_new = |(name, value)| progress.env.get::<String>(name) != Some(value);
        if progress.env.keys().any(is_lost) || env.iter().any(is_new) {
            return Err(Obstacle("a variable changes between the steps of a tree"));
        }
        Ok(())
    }
}

const OUT_OF_SCOPE: Obstacle =
    Obstacle("it uses a tree of a stage that may have failed or been skipped");
const ONLY_INSTALLED: Obstacle = Obstacle("it does more with a clone than to build and install it");

fn without_idle(mut env: Variables) -> Variables {
    env.retain(|name, _| !IDLE_VARIABLES.contains(&name.as_str()));
    env
}

/// Whether CMake reads this variable of the environment when it configures.
fn is_for_configuring(name: &str) -> bool {
    ["CC", "CXX", "FC", "CUDACXX", "HIPCXX", "PATH", "PKG_CONFIG_PATH"].contains(&name)
        || name.starts_with("CMAKE_")
        || ["FLAGS", "_ROOT", "_DIR"].iter().any(|end| name.ends_with(end))
}

/// A cache variable's name without its type.
pub(crate) fn bare_name(name: &str) -> &str {
    name.split(':').next().unwrap_or(name)
}

/// The path of an install prefix. One that starts with a variable gets an absolute stand-in,
/// which is good for telling whether two of them are the same.
fn prefix_path(value: &Value, here: &str) -> Option<String> {
    match value.pieces() {
        [Piece::Variable(name)] => Some(format!("/${name}")),
        [Piece::Variable(name), Piece::Text(rest)] => paths::join("", &format!("/${name}{rest}")),
        _ => value.path(here),
    }
}
