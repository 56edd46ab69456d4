//! `gantry.toml`: what is true of a site and not of a pipeline.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use gantry_cmake::Launchers;
use gantry_container::EngineKind;
use gantry_exec::support::nearest;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::de::{DeTable, ValueDeserializer};

use crate::{Error, Pipeline};

const VERSION: u32 = 1;
const LARGEST: u64 = 1 << 20;

/// The site file. Relative paths in it are taken from its folder.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Site {
    version: Option<u32>,
    /// Gantry's folder.
    pub folder: Option<PathBuf>,
    /// ccache's folder.
    pub ccache: Option<PathBuf>,
    /// Whether ccache may answer with objects from a checkout at another path. That makes
    /// `__FILE__` relative, which can change what a test does.
    pub ccache_across_checkouts: bool,
    /// Where GPU leases are kept. All who share the GPUs must name the same folder.
    pub leases: Option<PathBuf>,
    /// Labels that this machine has beside those detected.
    pub labels: Vec<String>,
    /// The container engine.
    pub engine: Option<EngineKind>,
    /// The budget of parallel compile jobs.
    pub jobs: Option<usize>,
    /// Starts of image names, and what replaces them.
    pub mirrors: BTreeMap<String, String>,
    /// Prefixes for every stage's build and test commands.
    pub launchers: Launchers,
    /// The cluster.
    pub slurm: SlurmSite,
    /// Single stages, by `stage` or `pipeline/stage`.
    pub stages: BTreeMap<String, StageSite>,
    hosts: BTreeMap<String, IgnoredAny>,
    pipelines: BTreeMap<String, IgnoredAny>,
    #[serde(skip)]
    file: Option<(PathBuf, String)>,
}

/// `[slurm]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct SlurmSite {
    /// The partition, in place of the cluster's default.
    pub partition: Option<String>,
    /// The account to charge.
    pub account: Option<String>,
    /// More flags for `sbatch`.
    pub args: Vec<String>,
    /// How many jobs may be queued or running at once.
    pub max_queued: Option<usize>,
    /// Labels, and the node features that stand for them. Any other label is its own feature.
    pub features: BTreeMap<String, String>,
    /// The longest pause between two queries of the queue. By default 30.
    pub poll_seconds: Option<u64>,
    /// How long a node's files may take to appear here before its job counts as lost. By default 90.
    pub filesystem_delay_seconds: Option<u64>,
    /// The xtask that nodes run, in place of this very program.
    pub xtask: Option<PathBuf>,
}

/// `[stages."NAME"]`.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct StageSite {
    /// A ready image or a SIF file, in place of the stage's image.
    pub image: Option<String>,
    /// Environment modules to load in order, in place of any container.
    pub modules: Vec<String>,
    /// More flags for starting the container.
    pub run_args: Vec<String>,
    /// Variables, over the stage's own.
    pub env: BTreeMap<String, String>,
    /// Prefixes, in place of the site's.
    pub launchers: Option<Launchers>,
}

impl Site {
    /// Reads a site file. An error points at the line and suggests the key that was meant.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let wrong = |why: String| Error::Input(format!("site file {}: {why}", path.display()));
        if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
            return Err(wrong("it is over 1 MiB, so it is probably another file".to_owned()));
        }
        let bytes = fs::read(path).map_err(|cause| wrong(cause.to_string()))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        let mut site: Self = toml::from_str(&text).map_err(|error| wrong(explain(&error)))?;
        if let Some(version) = site.version.filter(|version| *version != VERSION) {
            return Err(wrong(format!(
                "this Gantry reads version {VERSION}, not {version}; upgrade it"
            )));
        }
        site.file = Some((std::path::absolute(path).unwrap_or(path.to_owned()), text));
        let resolver = site.clone();
        let paths = [&mut site.folder, &mut site.ccache, &mut site.leases, &mut site.slurm.xtask];
        for path in paths.into_iter().flatten() {
            *path = resolver.resolve(&*path);
        }
        for image in site.stages.values_mut().filter_map(|stage| stage.image.as_mut()) {
            if image.ends_with(".sif") || image.starts_with(['.', '~']) {
                *image = resolver.resolve(&*image).display().to_string();
            }
        }
        Ok(site)
    }

    /// The file that was read, if any was.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|(path, _)| path.as_path())
    }

    /// A path as the file wrote it: `~` is the home folder, and a relative one starts at the file.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let at_home =
            path.strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
        let folder = self.path().and_then(Path::parent).unwrap_or(Path::new(""));
        at_home.unwrap_or_else(|| folder.join(path)).components().collect()
    }

    /// The table at `keys`, such as `["pipelines", "nightly"]`, or the default if there is none.
    pub fn table<T: DeserializeOwned + Default>(&self, keys: &[&str]) -> Result<T, Error> {
        let Some((path, text)) = &self.file else { return Ok(T::default()) };
        let wrong = |mut error: toml::de::Error| {
            error.set_input(Some(text));
            Error::Input(format!("site file {}: {}", path.display(), explain(&error)))
        };
        let top = DeTable::parse(text).map_err(wrong)?;
        let (first, rest) = keys.split_first().unwrap_or((&"", &[]));
        let found = (top.get_ref().get(*first))
            .and_then(|first| rest.iter().try_fold(first, |table, key| table.get_ref().get(*key)));
        let read =
            |value: &toml::Spanned<_>| T::deserialize(ValueDeserializer::from(value.clone()));
        found.map_or_else(|| Ok(T::default()), read).map_err(wrong)
    }

    /// Fails if the file speaks of a stage or pipeline that is not among `pipelines`.
    pub fn check(&self, pipelines: &[Pipeline]) -> Result<(), Error> {
        let both_names = |pipeline: &Pipeline| -> Vec<String> {
            let names = pipeline.stages().map(|stage| &stage.traits.name);
            names.flat_map(|name| [name.clone(), format!("{}/{name}", pipeline.name)]).collect()
        };
        let stages: Vec<_> = pipelines.iter().flat_map(both_names).collect();
        let names: Vec<_> = pipelines.iter().map(|pipeline| pipeline.name.clone()).collect();
        let mut mentions = (self.stages.keys().map(|name| ("stage", name, &stages)))
            .chain(self.pipelines.keys().map(|name| ("pipeline", name, &names)));
        let Some((kind, name, known)) = mentions.find(|(_, name, known)| !known.contains(name))
        else {
            return Ok(());
        };
        let (path, text) = self.file.clone().unwrap_or_default();
        let line = text.lines().position(|line| line.contains(name)).map_or(1, |index| index + 1);
        let hint = suggestion(name, known.iter().map(String::as_str));
        let path = path.display();
        Err(Error::Input(format!(
            "site file {path}, line {line}: there is no {kind} `{name}`{hint}"
        )))
    }
}

fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|near| format!("\ndid you mean `{near}`?")).unwrap_or_default()
}

/// The parser's picture of the line, and for an unknown key the likely cure.
fn explain(error: &toml::de::Error) -> String {
    let picture = error.to_string();
    let mut quoted = error.message().split('`').skip(1).step_by(2);
    let hint = match quoted.next().filter(|_| error.message().starts_with("unknown ")) {
        Some(key) if key.starts_with(|c: char| c.is_ascii_digit()) => {
            "\na name with a dot needs quotes, as in [stages.\"gcc-10.5\"]".to_owned()
        }
        Some(key) => suggestion(key, quoted),
        None => String::new(),
    };
    format!("{}{hint}", picture.trim_end())
}
