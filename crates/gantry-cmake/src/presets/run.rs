//! Applies a preset's settings to a [`Tree`], and runs its steps there.
//!
//! Which steps those are is left to `route`.

use gantry_exec::Var;

use super::Presets;
use super::route::{Route, Step};
use super::schema::{CacheVariable, Configure, Environment, Test};
use crate::ctest::Tests;
use crate::error::Error;
use crate::steps::{Built, sanitize};
use crate::tree::{Generator, Report, Tree};

/// The cache variables that only a multi-config generator accepts.
const MULTI_CONFIG: [&str; 4] = [
    "CMAKE_CONFIGURATION_TYPES",
    "CMAKE_CROSS_CONFIGS",
    "CMAKE_DEFAULT_BUILD_TYPE",
    "CMAKE_DEFAULT_CONFIGS",
];

impl Tree {
    /// Takes from a configure preset whatever this tree has not set itself.
    ///
    /// The build and install folders stay in the workspace's folder. A multi-config generator
    /// gives way to a plain one, with the configuration as `CMAKE_BUILD_TYPE`.
    ///
    /// # Errors
    ///
    /// Fails if the presets cannot be read, if there is no configure preset `name`, or if it has a
    /// mistake or is not meant for this machine.
    pub fn preset(self, name: &str) -> Result<Self, Error> {
        let route = self.reported(self.route(&format!("configure:{name}")))?;
        let Route { configure, needs, .. } = route;
        self.check_needs(&configure, &needs)?;
        let configuration = if configure.is_multi_config() {
            Some(configure.default_configuration())
        } else {
            None
        };
        Ok(self.with_preset(&configure, configuration))
    }

    /// Configures as [`preset`](Self::preset) does, then builds and tests as the project's presets say.
    ///
    /// `name` is looked for among the workflow, test, build and configure presets, in that order;
    /// `build:NAME` and the like skip the search. A workflow runs its own steps, and those that
    /// package are reported as not run. Any other preset gets one build and one run of CTest.
    ///
    /// # Errors
    ///
    /// Fails if the preset cannot be used, as for [`preset`](Self::preset), or if a step fails.
    pub fn run_preset(self, name: &str) -> Result<(), Error> {
        self.run_preset_with(name, &Tests::new())
    }

    /// Runs a preset with `tests` in each of its test steps. A test must also pass the preset's filter.
    ///
    /// # Errors
    ///
    /// It fails as [`run_preset`](Self::run_preset) does.
    pub fn run_preset_with(self, name: &str, tests: &Tests) -> Result<(), Error> {
        let route = self.reported(self.route(name))?;
        self.check_needs(&route.configure, &route.needs)?;
        let configurations = route.configurations();
        if configurations.is_empty() {
            // This workflow has no step after configuring.
            drop(self.clone().with_preset(&route.configure, None).configure()?);
        }
        // Each configuration has a tree of its own. The first keeps this tree's name.
        for (index, configuration) in configurations.into_iter().enumerate() {
            let mut tree = self.clone();
            if index > 0
                && let Some(configuration) = configuration
            {
                tree.name = format!("{}-{configuration}", self.name);
            }
            tree.run_steps(&route, configuration, tests)?;
        }
        if !route.has_tests() {
            self.report(Report::NotRun("tests, of which the workflow has none"));
        }
        Ok(())
    }

    fn route(&self, name: &str) -> Result<Route, Error> {
        let presets = Presets::read(&self.workspace.exec, &self.source)?;
        let (_, route) = presets.find(name)?;
        Ok(route)
    }

    /// Fills in from `preset` what this tree has not set. `configuration` is given only if the
    /// preset has a multi-config generator.
    pub(super) fn with_preset(mut self, preset: &Configure, configuration: Option<&str>) -> Self {
        if let Some(configuration) = configuration {
            self.variables.set_default("CMAKE_BUILD_TYPE", configuration);
        }
        if let Some(file) = &preset.toolchain_file
            && !file.as_os_str().is_empty()
        {
            // Conan's is relative to the preset's own build folder, which CMake tries first.
            let in_build = self.source.join(&preset.binary_dir).join(file);
            let file = if in_build.exists() { in_build } else { self.source.join(file) };
            self.variables.set_default("CMAKE_TOOLCHAIN_FILE:FILEPATH", file);
        }
        for CacheVariable { name, kind, value } in preset.variables() {
            let is_for_multi_config = configuration.is_some() && MULTI_CONFIG.contains(&name);
            if name == "CMAKE_INSTALL_PREFIX" || is_for_multi_config {
                continue;
            }
            if self.take_default_compiler(name, value.as_ref()) {
                continue;
            }
            match kind {
                Some(kind) => self.variables.set_default(&format!("{name}:{kind}"), value),
                None => self.variables.set_default(name, value),
            }
        }
        if self.generator.is_none() {
            self.generator = preset.generator.as_deref().and_then(Generator::standing_for);
        }
        self.flags.extend(preset.flags());
        for (name, value) in &preset.environment {
            if let Some(value) = value {
                self.env.entry(name.clone()).or_insert_with(|| value.into());
            }
        }
        self
    }

    /// Runs those of the route's steps that are in `configuration`, in one tree.
    fn run_steps(
        self,
        route: &Route,
        configuration: Option<&str>,
        tests: &Tests,
    ) -> Result<(), Error> {
        let mut configured =
            self.clone().with_preset(&route.configure, configuration).configure()?;
        let configure_exec = configured.exec.clone();
        let exec_for = |step: &Environment| {
            configure_exec.with_vars(self.environment_changes(&route.configure.environment, step))
        };
        for (step_configuration, step) in route.configured_steps() {
            if step_configuration != configuration {
                continue;
            }
            match step {
                Step::Build(build) => {
                    if !build.native_tool_options.is_empty() {
                        let options = build.native_tool_options.join(" ");
                        self.warn(&format!(
                            "the preset's nativeToolOptions are not used: {options}"
                        ));
                    }
                    configured.exec = exec_for(&build.environment);
                    let built = configured.build_targets(Vec::from(build.targets.clone()))?;
                    configured = built.0;
                }
                Step::Test(test) => {
                    let tree = &configured.tree;
                    let tests =
                        tests.clone().over(tree.reported(tests_for(tree, test, configuration))?);
                    // The preset may have replaced the sanitizers' variables.
                    configured.exec = sanitize::with_options(tree, &exec_for(&test.environment));
                    // A workflow chooses its own order, and may test what it has not built.
                    let built = Built(configured);
                    if route.may_lack_tests && built.has_no_tests()? {
                        self.report(Report::NotRun("tests, of which the preset has none"));
                    } else {
                        built.test_with(&tests)?;
                    }
                    configured = built.0;
                }
                Step::Package(name) => {
                    configured.tree.report(Report::NotRun(&format!("package {name}")))
                }
            }
        }
        Ok(())
    }

    /// Returns the changes that turn the configure preset's environment into a later step's.
    ///
    /// A variable that the tree or the site sets is left alone, since those win over a preset.
    fn environment_changes(
        &self,
        configure: &Environment,
        step: &Environment,
    ) -> Vec<(String, Var)> {
        let value_in = |environment: &Environment, name| environment.get(name).cloned().flatten();
        let mut changes = Vec::new();
        for name in configure.keys().chain(step.keys()) {
            let is_outranked =
                self.env.contains_key(name) || self.workspace.site_env.contains_key(name);
            let value = value_in(step, name);
            if is_outranked || value == value_in(configure, name) {
                continue;
            }
            let var = match value.or_else(|| self.workspace.exec.var(name)) {
                Some(value) => Var::Set(value.into()),
                None => Var::Unset,
            };
            changes.push((name.clone(), var));
        }
        changes
    }
}

/// Turns a test preset into the options for a run of CTest.
fn tests_for(tree: &Tree, preset: &Test, configuration: Option<&str>) -> Result<Tests, Error> {
    let mut tests = Tests::new();
    if let Some(configuration) = configuration.or(preset.configuration.as_deref()) {
        tests = tests.args(["-C", configuration]);
    }
    tests = tests.args(preset.flags(tree.workspace.cores.total()));
    let passthrough = preset.passthrough();
    if passthrough.is_empty() {
        return Ok(tests);
    }
    let has_filter = tree.narrowing().is_some_and(|narrowing| narrowing.tests.is_some());
    if tree.workspace.overrides.retries > 0 || has_filter {
        let why = "a preset with testPassthroughArguments runs all its tests, once";
        return Err(Error::Refused(format!(
            "{why}: leave out --tests, --retries and --rerun-failed"
        )));
    }
    Ok(tests.args(["--"]).args(passthrough))
}
