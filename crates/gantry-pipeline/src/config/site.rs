//! Reads `gantry.toml`, which holds what is true of a site and not of a pipeline.

use std::collections::BTreeMap;
use std::fs;
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use gantry_cmake::{CompileCache, Launchers, RemoteCache};
use gantry_container::EngineKind;
use gantry_exec::support::nearest;
use gantry_gpu::Arch;
use gantry_toolchain::{MpiKind, SetUp};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use toml::de::{DeTable, ValueDeserializer};

use super::schedulers::{FluxSite, SlurmSite};
use crate::error::Error;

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
    /// The program that caches compiled objects.
    pub compile_cache: CompileCache,
    /// The address of a cache of compiled objects that machines share.
    pub remote_cache: Option<String>,
    /// Where built dependencies are kept.
    pub dependencies: Option<PathBuf>,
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
    /// The Slurm cluster.
    pub slurm: SlurmSite,
    pub(super) flux: FluxSite,
    /// Single stages, by `stage` or `pipeline/stage`.
    pub stages: BTreeMap<String, StageSite>,
    hosts: BTreeMap<String, IgnoredAny>,
    cdash: BTreeMap<String, IgnoredAny>,
    pub(crate) pipelines: BTreeMap<String, IgnoredAny>,
    #[serde(skip)]
    file: Option<SiteFile>,
}

/// The file that a site was read from.
#[derive(Debug, Clone)]
struct SiteFile {
    path: PathBuf,
    text: String,
}

/// The table `[stages."NAME"]`, which changes one stage.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct StageSite {
    /// A ready image or a SIF file, in place of the stage's image.
    pub image: Option<String>,
    /// Environment modules to load in order, in place of any container.
    pub modules: Vec<String>,
    /// Modules, scripts and Spack environments, in place of the stage's own.
    pub set_up: Option<Vec<SetUp>>,
    /// The MPI, in place of the stage's choice.
    pub mpi: Option<MpiKind>,
    /// The tasks to ask of a scheduler, in place of the stage's number.
    pub tasks: Option<NonZeroU32>,
    /// The nodes to ask of a scheduler, in place of the stage's number.
    pub nodes: Option<NonZeroU32>,
    /// More flags for the scheduler, over the site's. A job that only builds does not get them.
    pub scheduler_args: Vec<String>,
    /// More flags for starting the container.
    pub run_args: Vec<String>,
    /// Variables, over the stage's own.
    pub env: BTreeMap<String, String>,
    /// Prefixes, in place of the site's.
    pub launchers: Option<Launchers>,
    /// The architecture of the GPUs that test it, for a machine that builds it without one.
    pub gpu_arch: Option<Arch>,
}

impl Site {
    /// Reads a site file.
    ///
    /// # Errors
    ///
    /// It fails if the file cannot be read or has a mistake. The error points at the line, and
    /// suggests the key that was meant.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let wrong = |why: String| Error::Input(format!("site file {}: {why}", path.display()));
        if path.metadata().is_ok_and(|file| file.len() > LARGEST) {
            return Err(wrong("it is over 1 MiB, so it is probably another file".to_owned()));
        }
        let bytes = fs::read(path).map_err(|cause| wrong(cause.to_string()))?;
        let text = encoding_rs::UTF_8.decode(&bytes).0.into_owned();
        let mut site: Self = toml::from_str(&text).map_err(|error| wrong(explain(&error)))?;
        if let Some(version) = site.version
            && version != VERSION
        {
            let why = format!("this Gantry reads version {VERSION}, not {version}; upgrade it");
            return Err(wrong(why));
        }
        let path = std::path::absolute(path).unwrap_or(path.to_owned());
        site.file = Some(SiteFile { path, text });
        site.resolve_paths();
        if let Some(url) = &site.remote_cache
            && let Err(why) = RemoteCache::new(url).check(site.compile_cache)
        {
            return Err(site.error_at("remote-cache", &format!("remote-cache: {why}")));
        }
        Ok(site)
    }

    fn resolve_paths(&mut self) {
        let as_written = self.clone();
        let paths = [
            &mut self.folder,
            &mut self.ccache,
            &mut self.dependencies,
            &mut self.leases,
            &mut self.slurm.xtask,
            &mut self.flux.xtask,
        ];
        for path in paths.into_iter().flatten() {
            *path = as_written.resolve(&*path);
        }
        for image in self.stages.values_mut().filter_map(|stage| stage.image.as_mut()) {
            if image.ends_with(".sif") || image.starts_with(['.', '~']) {
                *image = as_written.resolve(&*image).display().to_string();
            }
        }
        let resolve = |path: &mut String| *path = as_written.resolve(&*path).display().to_string();
        for step in self.stages.values_mut().flat_map(|stage| stage.set_up.iter_mut().flatten()) {
            match step {
                SetUp::Use(folder) => *folder = as_written.resolve(&*folder),
                SetUp::Source(words) if !words.is_empty() => resolve(&mut words[0]),
                SetUp::Spack(name) if name.contains('/') || name == "." => resolve(name),
                _ => {}
            }
        }
    }

    /// The file that was read, if any was.
    pub fn path(&self) -> Option<&Path> {
        self.file.as_ref().map(|file| file.path.as_path())
    }

    /// Makes a path of the file absolute: `~` is the home folder, and others start at the file.
    pub fn resolve(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = path.as_ref();
        let resolved = match (path.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => self.path().and_then(Path::parent).unwrap_or(Path::new("")).join(path),
        };
        resolved.components().collect()
    }

    /// The table at `keys`, such as `["pipelines", "nightly"]`, or the default if there is none.
    ///
    /// # Errors
    ///
    /// It fails if the table is no `T`. The error points at the line.
    pub fn table<T: DeserializeOwned + Default>(&self, keys: &[&str]) -> Result<T, Error> {
        let (Some(file), Some((first_key, inner_keys))) = (&self.file, keys.split_first()) else {
            return Ok(T::default());
        };
        let wrong = |mut error: toml::de::Error| {
            error.set_input(Some(&file.text));
            Error::Input(format!("site file {}: {}", file.path.display(), explain(&error)))
        };
        let top = DeTable::parse(&file.text).map_err(wrong)?;
        let mut found = top.get_ref().get(*first_key);
        for key in inner_keys {
            found = found.and_then(|table| table.get_ref().get(*key));
        }
        match found {
            Some(table) => T::deserialize(ValueDeserializer::from(table.clone())).map_err(wrong),
            None => Ok(T::default()),
        }
    }

    /// An error about `word`, at the first line of the file that has it.
    pub(crate) fn error_at(&self, word: &str, why: &str) -> Error {
        let Some(file) = &self.file else { return Error::Input(format!("the site: {why}")) };
        let line = 1 + file.text.lines().position(|line| line.contains(word)).unwrap_or(0);
        Error::Input(format!("site file {}, line {line}: {why}", file.path.display()))
    }
}

/// A line that names what `typed` most likely stands for, or nothing.
pub(crate) fn suggestion<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    nearest(typed, known).map(|near| format!("\ndid you mean `{near}`?")).unwrap_or_default()
}

/// The parser's picture of the line, in a user's words, and for an unknown key the likely cure.
fn explain(error: &toml::de::Error) -> String {
    let mut text = error.to_string().trim_end().to_owned();
    if let Some((before, rust_type)) = text.rsplit_once("expected ") {
        let words = match rust_type {
            "u8" | "u16" | "u32" | "u64" | "usize" | "i32" | "i64" => "a whole number",
            "f32" | "f64" => "a number",
            other => other,
        };
        text = format!("{before}expected {words}");
    }
    if error.message().starts_with("unknown ") {
        // The message quotes the unknown key, and then those that are known.
        let mut quoted = error.message().split('`').skip(1).step_by(2);
        let key = quoted.next().unwrap_or_default();
        if key.starts_with(|c: char| c.is_ascii_digit()) {
            text += "\na name with a dot needs quotes, as in [stages.\"gcc-10.5\"]";
        } else {
            text += &suggestion(key, quoted);
        }
    }
    text
}
