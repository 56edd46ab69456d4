//! Parses the pipeline's table in the site file, and resolves its paths.
//!
//! Most defaults are applied by the step that uses the setting.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use gantry_batch::Local;
use gantry_pipeline::Site;
use gantry_publish::{Destination, Mailer, Repository, Ssh};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub(crate) struct Settings {
    pub(crate) variants: BTreeMap<String, VariantSettings>,
    pub(crate) benchmarks: Option<String>,
    pub(crate) benchmarks_branch: Option<String>,
    pub(crate) data: Option<PathBuf>,
    pub(crate) scheduler: Scheduler,
    pub(crate) local: Local,
    pub(crate) memory: Option<Mebibytes>,
    #[serde(deserialize_with = "duration")]
    pub(crate) time_limit: Option<Duration>,
    pub(crate) hardware: Option<PathBuf>,
    pub(crate) warmup: usize,
    pub(crate) cards: BTreeMap<String, CardSettings>,
    #[serde(deserialize_with = "percent")]
    pub(crate) max_error: Option<f64>,
    #[serde(deserialize_with = "percent")]
    pub(crate) max_change: Option<f64>,
    pub(crate) job_name: Option<String>,
    pub(crate) plots: Option<Destination>,
    pub(crate) results: Option<Repository>,
    pub(crate) mail: Mailer,
}

/// What a site overrides for one variant.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct VariantSettings {
    pub(crate) scripts: Option<Vec<PathBuf>>,
    pub(crate) suites: Option<Vec<String>>,
    pub(crate) configs: Option<Vec<String>>,
}

/// The real GPU that a configuration models.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct CardSettings {
    pub(crate) name: String,
    pub(crate) mhz: Option<f64>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Scheduler {
    #[default]
    Local,
    Slurm,
}

impl Settings {
    /// Takes relative paths from the site file's folder, as the rest of that file does.
    pub(crate) fn resolved(mut self, site: &Site) -> Self {
        resolve_optional(site, &mut self.data);
        resolve_optional(site, &mut self.hardware);
        if let Some(url) = &mut self.benchmarks {
            resolve_git_url(site, url);
        }
        for variant in self.variants.values_mut() {
            for script in variant.scripts.iter_mut().flatten() {
                *script = site.resolve(&*script);
            }
        }
        if let Some(smtp) = &mut self.mail.smtp {
            resolve_optional(site, &mut smtp.ca_file);
        }
        if let Some(plots) = &mut self.plots {
            resolve_ssh_files(site, &mut plots.ssh);
            if plots.host.is_none() && !names_host(&plots.path.to_string_lossy()) {
                plots.path = site.resolve(&plots.path);
            }
        }
        if let Some(results) = &mut self.results {
            resolve_ssh_files(site, &mut results.ssh);
            resolve_git_url(site, &mut results.url);
        }
        self
    }
}

fn resolve_optional(site: &Site, path: &mut Option<PathBuf>) {
    if let Some(path) = path {
        *path = site.resolve(&*path);
    }
}

fn resolve_ssh_files(site: &Site, ssh: &mut Ssh) {
    resolve_optional(site, &mut ssh.identity_file);
    resolve_optional(site, &mut ssh.known_hosts_file);
}

/// Resolves a repository's address if it is a path on this machine.
fn resolve_git_url(site: &Site, url: &mut String) {
    if !names_host(url) {
        *url = site.resolve(&*url).display().to_string();
    }
}

/// Whether `location` is remote, as `host:path` and `scheme://host/path` are.
fn names_host(location: &str) -> bool {
    location.split('/').next().is_some_and(|first| first.contains(':'))
}

/// An amount of memory, written as Slurm takes it: `500M`, `4G`, `1T`.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Mebibytes(pub(crate) u64);

impl TryFrom<String> for Mebibytes {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match parse_mib(&text) {
            Some(mib) if mib.is_finite() && mib > 0.0 => Ok(Self(mib.ceil() as u64)),
            _ => Err(format!("{text:?} is no amount of memory; write it like 500M or 4G")),
        }
    }
}

/// Reads a number and a unit, such as `4G`, `4GB` or `4 GiB`, in MiB.
fn parse_mib(text: &str) -> Option<f64> {
    let text = text.trim().to_ascii_uppercase();
    let amount = text.trim_end_matches('B').trim_end_matches('I');
    for (unit, mib_per_unit) in [('M', 1.0), ('G', 1024.0), ('T', 1024.0 * 1024.0)] {
        if let Some(number) = amount.strip_suffix(unit) {
            let number: f64 = number.trim().parse().ok()?;
            return Some(number * mib_per_unit);
        }
    }
    None
}

fn duration<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let duration = humantime::parse_duration(&text).map_err(D::Error::custom)?;
    Ok(Some(duration))
}

fn percent<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let percent = f64::deserialize(deserializer)?;
    if percent >= 0.0 {
        Ok(Some(percent))
    } else {
        Err(D::Error::custom("give a percentage, such as 2.5"))
    }
}
