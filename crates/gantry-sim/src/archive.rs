//! Fetches the last build's statistics from the results repository, and pushes this build's.
//!
//! `review` compares the two, and `gantry_publish` runs git.

use std::collections::BTreeMap;
use std::fs;

use gantry_exec::support::AtPath;
use gantry_publish::{Archive, Repository};
use gantry_stats::Stats;

use crate::error::{Result, bail};
use crate::lab::Lab;
use crate::results::Results;

/// The statistics that this branch archived last. Before its first run there are none.
#[derive(Debug, Clone)]
pub struct Baseline {
    /// Its folder in the results repository.
    folder: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Baseline {
    /// Parses the archived file `name`, if there is one.
    pub(crate) fn read(&self, name: &str) -> Result<Option<Stats>> {
        let Some(csv) = self.files.get(name) else { return Ok(None) };
        match Stats::from_csv(csv.as_slice()) {
            Ok(stats) => Ok(Some(stats)),
            Err(error) => {
                bail!("mend or remove {}/{name} in the results repository: {error}", self.folder)
            }
        }
    }
}

impl Lab {
    /// Fetches this branch's last statistics.
    ///
    /// # Errors
    ///
    /// Fails if the results repository cannot be cloned, updated or read.
    pub fn baseline(&self) -> Result<Baseline> {
        let folder = self.branch_folder();
        let files = self.open_archive()?.read(&folder)?;
        Ok(Baseline { folder, files })
    }

    /// Commits the statistics and pushes them. What cannot be pushed goes with the next run's.
    ///
    /// # Errors
    ///
    /// Fails if the statistics cannot be written, committed or pushed.
    pub fn archive(&self, results: &[Results]) -> Result<()> {
        let folder = self.work_folder("statistics")?;
        let mut saved = Vec::new();
        for variant_results in results {
            saved.extend(variant_results.save(&folder)?);
        }
        if saved.is_empty() && !self.exec.is_dry_run() {
            return Ok(());
        }
        let commit = self.origin.commit.as_deref().unwrap_or("an unknown commit");
        let message = format!(
            "Archive build {} of {}\n\nOf {commit}.",
            self.build_number(),
            self.branch_folder()
        );
        let archive = self.open_archive()?;
        archive.commit(&self.branch_folder(), saved, &message)?;
        Ok(archive.push()?)
    }

    fn open_archive(&self) -> Result<Archive> {
        let repository = match &self.settings.results {
            Some(repository) => repository.clone(),
            None => Repository::folder(self.home.join("results.git")),
        };
        // One clone for each address, so that a site can move its repository.
        let digest = md5::compute(format!("{} {:?}", repository.url, repository.branch));
        if !self.exec.is_dry_run() {
            fs::create_dir_all(&self.home).at(&self.home)?;
        }
        let clone = self.branch_file(&format!("results-{digest:x}"));
        Ok(Archive::open(&self.exec, &repository, clone)?)
    }
}
