//! Reads suites and configurations from `apps/define-*.yml` and `configs/define-*.yml`, and
//! expands a variant into simulations.
//!
//! Paths stay as they are written. `layout` expands their variables and checks that they exist.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::error::{Error, Result, bail};
use crate::settings::Mebibytes;
use crate::variant::Variant;
use crate::{files, yaml};

/// Every suite and configuration that a folder defines.
///
/// ```no_run
/// use gantry_sim::{Definitions, Variant};
///
/// let definitions = Definitions::load("util/job_launching")?;
/// let variant = Variant::new("11.8").suites(["rodinia_2.0-ft"]).configs(["QV100"]);
/// for simulation in definitions.simulations(&variant)? {
///     println!("{}", simulation.folder());
/// }
/// # Ok::<(), gantry_sim::Error>(())
/// ```
#[derive(Debug)]
pub struct Definitions {
    suites: BTreeMap<String, Suite<Run>>,
    configs: BTreeMap<String, Config>,
}

/// One program with one list of arguments, on one configuration.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Simulation {
    /// The program's file name.
    pub program: String,
    /// Its arguments, as a shell would take them.
    pub args: String,
    /// The configuration's whole name.
    pub config: String,
    /// The memory that its definition asks for.
    pub memory_mib: Option<u64>,
    pub(crate) exec_dir: String,
    pub(crate) data_dirs: String,
    pub(crate) base_file: String,
    /// What the configuration's extras add to the base file.
    pub(crate) extra_params: String,
}

/// A suite as it is written. `R` is a [`Run`] in newer files, and just its arguments in older ones.
#[derive(Debug, Deserialize)]
#[serde(expecting = "a suite with `exec_dir`, `data_dirs` and `execs`")]
struct Suite<R> {
    exec_dir: String,
    data_dirs: String,
    /// Programs by name, each with its runs. An empty item is a run with no arguments.
    execs: Vec<BTreeMap<String, Vec<Option<R>>>>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "`args: ...`")]
struct Run {
    args: Option<String>,
    #[serde(rename = "accel-sim-mem")]
    memory: Option<Mebibytes>,
}

/// The runs that a selector picks from one suite.
struct Selection<'a> {
    suite: &'a Suite<Run>,
    /// Each run, with its program's name.
    runs: Vec<(&'a str, Run)>,
}

#[derive(Debug, Deserialize)]
#[serde(expecting = "a configuration with `base_file` or `extra_params`")]
struct Config {
    base_file: Option<String>,
    extra_params: Option<String>,
}

impl Definitions {
    /// Reads the folder that holds `apps` and `configs`. If a name is defined twice, the later wins.
    ///
    /// # Errors
    ///
    /// Fails if either folder has no `define-*.yml`, or if one is unreadable, malformed or too large.
    pub fn load(folder: impl AsRef<Path>) -> Result<Self> {
        let folder = folder.as_ref();
        let suites = read_all(&folder.join("apps"), parse_suites)?;
        let configs = read_all(&folder.join("configs"), parse)?;
        Ok(Self { suites, configs })
    }

    /// Lists the runs of the variant's suites on each of its configurations, without repeats.
    ///
    /// # Errors
    ///
    /// Fails if a name is unknown, if a selected suite is malformed, if two different runs would
    /// share a folder, or if there is nothing to simulate.
    pub fn simulations(&self, variant: &Variant) -> Result<Vec<Simulation>> {
        let mut simulations = Vec::new();
        let mut by_folder = BTreeMap::new();
        for config in &variant.configs {
            let (base_file, extra_params) = self.config(config)?;
            for selector in &variant.suites {
                let Selection { suite, runs } = self.select(selector)?;
                for (program, Run { args, memory }) in runs {
                    let simulation = Simulation {
                        program: program.to_owned(),
                        args: args.unwrap_or_default().trim().to_owned(),
                        config: config.clone(),
                        memory_mib: memory.map(|memory| memory.0),
                        exec_dir: suite.exec_dir.clone(),
                        data_dirs: suite.data_dirs.clone(),
                        base_file: base_file.to_owned(),
                        extra_params: extra_params.clone(),
                    };
                    let folder = simulation.folder();
                    match by_folder.insert(folder.clone(), simulation.clone()) {
                        None => simulations.push(simulation),
                        Some(earlier) if earlier == simulation => {}
                        Some(earlier) => bail!(
                            "two different runs of {program}, with {:?} and {:?}, would share the \
                             folder {folder}; change or leave out one",
                            earlier.args,
                            simulation.args
                        ),
                    }
                }
            }
        }
        if simulations.is_empty() {
            bail!("there is nothing to simulate: name at least one suite and one configuration");
        }
        Ok(simulations)
    }

    /// Finds the runs that `suite`, `suite:program` or `suite:program:index` stands for.
    fn select(&self, selector: &str) -> Result<Selection<'_>> {
        let mut parts = selector.splitn(3, ':');
        let name = parts.next().unwrap_or_default();
        let Some(suite) = self.suites.get(name) else {
            return Err(unknown("suite", name, self.suites.keys().map(String::as_str)));
        };
        suite.check(name)?;

        let mut runs = Vec::new();
        for (program, listed) in suite.programs() {
            for run in listed {
                runs.push((program, run.clone().unwrap_or_default()));
            }
        }
        if let Some(wanted) = parts.next() {
            runs.retain(|(program, _)| *program == wanted);
            if runs.is_empty() {
                let known = suite.programs().map(|(program, _)| program);
                return Err(unknown("program", selector, known));
            }
        }
        if runs.is_empty() {
            bail!("the suite {name} has no programs");
        }
        if let Some(index) = parts.next() {
            match index.parse().ok().and_then(|index: usize| runs.get(index)) {
                Some(run) => runs = vec![run.clone()],
                None => bail!("`{selector}` must end in a number from 0 to {}", runs.len() - 1),
            }
        }
        Ok(Selection { suite, runs })
    }

    /// The base file of a configuration, and the text that its extras add.
    fn config(&self, name: &str) -> Result<(&str, String)> {
        let mut parts = name.split('-');
        let base = parts.next().unwrap_or_default();
        let base_file =
            self.config_field("base configuration", base, |config| config.base_file.as_deref())?;
        let mut extra_params = String::new();
        for extra in parts {
            let params =
                self.config_field("extra", extra, |config| config.extra_params.as_deref())?;
            extra_params.push_str(&format!("#{extra}\n{params}\n"));
        }
        Ok((base_file, extra_params))
    }

    /// One field of the configuration `name`. The error lists those that do have the field.
    fn config_field(
        &self,
        kind: &str,
        name: &str,
        field: fn(&Config) -> Option<&str>,
    ) -> Result<&str> {
        if let Some(value) = self.configs.get(name).and_then(field) {
            return Ok(value);
        }
        let known = self
            .configs
            .iter()
            .filter(|(_, config)| field(config).is_some())
            .map(|(name, _)| name.as_str());
        Err(unknown(kind, name, known))
    }
}

impl Suite<Run> {
    /// Each program's name and runs, in the order written.
    fn programs(&self) -> impl Iterator<Item = (&str, &[Option<Run>])> {
        self.execs.iter().flatten().map(|(program, runs)| (program.as_str(), runs.as_slice()))
    }

    /// Checks that every program has a run, and a name that can be a folder's.
    fn check(&self, name: &str) -> Result<()> {
        for (program, runs) in self.programs() {
            if runs.is_empty() {
                bail!("{name}:{program} lists no arguments; for none, give it one empty item, `-`");
            }
        }
        for (program, _) in self.programs() {
            if matches!(program, "" | "." | "..") {
                bail!("{name} lists the program `{program}`; give its file's name");
            }
        }
        Ok(())
    }
}

impl Simulation {
    /// `<program>/<arguments>/<config>`, its place in a run folder.
    pub fn folder(&self) -> String {
        format!("{}/{}", self.app(), self.config)
    }

    /// `<program>/<arguments>`, its name in statistics and among hardware profiles.
    pub(crate) fn app(&self) -> String {
        let args = match self.args.chars().count() {
            0 => "NO_ARGS".to_owned(),
            1..256 => self.args.replace(|c: char| !c.is_ascii_alphanumeric() && c != '^', "_"),
            _ => format!("hashed_args_{:x}", md5::compute(&self.args)),
        };
        format!("{}/{args}", self.program.replace('/', "_"))
    }
}

fn unknown<'a>(kind: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let known = known.collect::<Vec<_>>().join(", ");
    Error::Invalid(format!("no define-*.yml has the {kind} `{name}`; they have: {known}"))
}

type Parsed<T> = serde_norway::Result<BTreeMap<String, T>>;

/// Parses every `define-*.yml` in `folder`, in order of name, into one map.
fn read_all<T>(folder: &Path, parse: fn(&str) -> Parsed<T>) -> Result<BTreeMap<String, T>> {
    let mut paths = files::list(folder)?;
    paths.retain(|path| {
        files::name(path).starts_with("define-")
            && path.extension().is_some_and(|extension| extension == "yml")
    });
    if paths.is_empty() {
        bail!("{} holds no define-*.yml", folder.display());
    }
    let mut all = BTreeMap::new();
    for path in paths {
        let text = files::read(&path)?;
        if let Err(error) = yaml::check_size(&text) {
            bail!("{}: {error}", path.display());
        }
        match parse(&text) {
            Ok(defined) => all.extend(defined),
            Err(error) => bail!("{}: {error}", path.display()),
        }
    }
    Ok(all)
}

/// Parses one file. An empty file defines nothing.
fn parse<T: DeserializeOwned>(text: &str) -> Parsed<T> {
    serde_norway::from_str::<Option<_>>(text).map(Option::unwrap_or_default)
}

/// A run is a map in newer files and bare text in older ones. Each form is tried whole, since
/// guessing a value's type would turn the argument `1.10` into `1.1`.
fn parse_suites(text: &str) -> Parsed<Suite<Run>> {
    let newer_error = match parse::<Suite<Run>>(text) {
        Ok(suites) => return Ok(suites),
        Err(error) => error,
    };
    let older_error = match parse::<Suite<String>>(text) {
        Ok(suites) => {
            return Ok(suites.into_iter().map(|(name, suite)| (name, suite.into())).collect());
        }
        Err(error) => error,
    };
    // The form that got further into the file is most likely the one that its author meant.
    let offset = |error: &serde_norway::Error| error.location().map(|location| location.index());
    if offset(&older_error) > offset(&newer_error) { Err(older_error) } else { Err(newer_error) }
}

impl From<Suite<String>> for Suite<Run> {
    fn from(older: Suite<String>) -> Self {
        let mut execs = Vec::new();
        for programs in older.execs {
            let mut converted = BTreeMap::new();
            for (program, argument_lists) in programs {
                let runs = argument_lists.into_iter().map(|args| Some(Run { args, memory: None }));
                converted.insert(program, runs.collect());
            }
            execs.push(converted);
        }
        Self { exec_dir: older.exec_dir, data_dirs: older.data_dirs, execs }
    }
}
