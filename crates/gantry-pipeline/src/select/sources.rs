//! Says which files of a checkout are a stage's sources, for jobs that must have the same.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use gantry_bundle::Sources;
use gantry_exec::Cancel;

use super::ResolvedStage;
use crate::config::Request;

impl Request {
    /// The folder that holds all the sources of a build in `source`.
    ///
    /// A pipeline's default source is part of a larger repository, into which its build may reach.
    pub(crate) fn repository_of(&self, source: &Path) -> PathBuf {
        if self.source.is_none() && real(source).starts_with(real(&self.root)) {
            return self.root.clone();
        }
        source.to_owned()
    }
}

impl ResolvedStage {
    /// The folder that the paths of its [`sources`](Self::sources) start from.
    pub(crate) fn repository(&self) -> PathBuf {
        self.request.repository_of(&self.source)
    }

    /// Reads the sources, which are neither the run's own files nor any of `also_left_out`.
    pub(crate) fn sources(
        &self,
        also_left_out: &[PathBuf],
        cancel: &Cancel,
    ) -> Result<Sources, gantry_bundle::Error> {
        let mut left_out = self.not_sources();
        let repository = self.repository();
        left_out.extend(also_left_out.iter().map(|path| repository.join(path)));
        self.in_repository_and_source(|folder| Sources::read(folder, &left_out, cancel))
    }

    /// Reads the files that have been written among the sources since `start`.
    pub(crate) fn written_since(
        &self,
        start: SystemTime,
        cancel: &Cancel,
    ) -> Result<Sources, gantry_bundle::Error> {
        let left_out = self.not_sources();
        self.in_repository_and_source(|folder| {
            Sources::written_since(folder, &left_out, start, cancel)
        })
    }

    /// The repository may ignore the source's folder, as it would a clone, so that is read as well.
    fn in_repository_and_source(
        &self,
        read: impl Fn(&Path) -> Result<Sources, gantry_bundle::Error>,
    ) -> Result<Sources, gantry_bundle::Error> {
        let repository = real(&self.repository());
        let mut sources = read(&repository)?;
        let source = real(&self.source);
        if source != repository
            && let Ok(folder) = source.strip_prefix(&repository)
        {
            sources.add(folder, read(&source)?);
        }
        Ok(sources)
    }

    /// The run's own files and folders, which may lie in the checkout.
    pub(crate) fn not_sources(&self) -> Vec<PathBuf> {
        let request = &self.request;
        let mut paths =
            vec![request.store().folder().to_owned(), request.cache(), self.ccache.clone()];
        for path in [&request.out, &request.build_to, &request.test_from, &request.site.leases] {
            paths.extend(path.clone());
        }
        // Each machine may have a site file of its own, in the usual place or another.
        paths.push(request.root.join("gantry.toml"));
        paths.extend(request.site.path().map(Path::to_owned));
        paths.extend(request.inputs.iter().cloned());
        paths.extend(self.logs_in_checkout().iter().map(|log| self.repository().join(log)));
        // With `--out .` no source would be left.
        let source = real(&self.source);
        paths.retain(|path| !path.canonicalize().is_ok_and(|path| source.starts_with(path)));
        paths
    }

    /// The files in the checkout that this process's output goes to, as by `sbatch` or a shell's `>`.
    pub(crate) fn logs_in_checkout(&self) -> Vec<PathBuf> {
        let mut logs = Vec::new();
        for stream in ["/dev/stdout", "/dev/stderr"] {
            if let Ok(file) = Path::new(stream).canonicalize()
                && let Ok(inside) = file.strip_prefix(real(&self.repository()))
            {
                logs.push(inside.to_owned());
            }
        }
        logs
    }
}

fn real(folder: &Path) -> PathBuf {
    folder.canonicalize().unwrap_or_else(|_| folder.to_owned())
}
