//! What every command is given: the pipelines, the repository, and the flags that name files.

use std::env;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context as _, Result, bail, ensure};
use clap::{Arg, arg};
use gantry_batch::Scheduler;
use gantry_exec::quote;
use gantry_pipeline::{Pipeline, Request, Site, Update};

use crate::arguments::CommandLine;
use crate::left_out::LeftOut;

/// What a command is given: the pipelines, and where it was called.
#[derive(Debug)]
pub struct Invocation {
    pub(crate) pipelines: Vec<Pipeline>,
    pub(crate) root: PathBuf,
    /// The words by which the user would start this program again.
    pub(crate) program: Vec<String>,
    pub(crate) files: FileFlags,
    pub(crate) observers: Observers,
    /// The xtask's own.
    pub(crate) schedulers: Vec<Arc<dyn Scheduler>>,
    pub(crate) left_out: Vec<LeftOut>,
    pub(crate) own_command_names: Vec<&'static str>,
}

/// The flags that name files, which every command takes.
#[derive(Debug, Clone, Default)]
pub(crate) struct FileFlags {
    source: Option<PathBuf>,
    site: Option<PathBuf>,
    folder: Option<PathBuf>,
}

impl FileFlags {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let source = arg!(
            --source <DIR>
            "The checkout to build [default: the pipeline's own, or this repository]"
        );
        let site = arg!(
            --site <FILE>
            "The site file [default: $GANTRY_SITE, or gantry.toml in this repository]"
        );
        let folder = arg!(
            --folder <DIR>
            "Gantry's folder of build trees and records [default: .gantry in the checkout]"
        );
        let mut path = |flag: Arg| line.optional(flag.global(true).help_heading("Files"));
        Self { source: path(source), site: path(site), folder: path(folder) }
    }
}

impl Invocation {
    /// The repository's top.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// A plain request, with the site file read and `--source` and `--folder` applied.
    ///
    /// # Errors
    ///
    /// It fails if the checkout is missing, or if the site file cannot be read or has a mistake.
    pub fn request(&self) -> Result<Request> {
        let mut request = Request::new(&self.root);
        request.program.clone_from(&self.program);
        if let Some(folder) = &self.files.folder {
            request.folder = Some(std::path::absolute(folder)?);
        }
        if let Some(source) = &self.files.source {
            let checkout =
                source.canonicalize().with_context(|| format!("--source {}", source.display()))?;
            request.source = Some(checkout);
        }
        if let Some(file) = self.site_file() {
            request.site = Site::read(&file)?;
            request.site.check(&self.pipelines)?;
        }
        Ok(request)
    }

    /// The scheduler that `--on` names. One of the xtask's own outranks Gantry's of the same name.
    pub(crate) fn scheduler(&self, name: &str, site: &Site) -> Result<Arc<dyn Scheduler>> {
        let known = [&self.schedulers[..], &site.schedulers()].concat();
        if let Some(named) = known.iter().find(|it| it.name().eq_ignore_ascii_case(name)) {
            return Ok(Arc::clone(named));
        }
        let names = Vec::from_iter(known.iter().map(|it| it.name().to_lowercase())).join(", ");
        bail!("--on {name}: choose among {names}; inside a job of PBS, leave --on out")
    }

    /// Refuses a command of the xtask's own that a hosted job would call in place of the standard one.
    pub(crate) fn check_commands_of_jobs(&self) -> Result<()> {
        let mut called = vec!["ci", "report"];
        if self.pipelines.iter().any(Pipeline::has_conditions) {
            called.push("decide");
        }
        for name in called {
            ensure!(
                !self.own_command_names.contains(&name),
                "the xtask has its own command `{name}`, but hosted jobs call the standard one of \
                 that name: rename yours"
            );
        }
        Ok(())
    }

    fn site_file(&self) -> Option<PathBuf> {
        let from_environment = env::var_os("GANTRY_SITE").map(PathBuf::from);
        if let Some(named) = self.files.site.clone().or(from_environment)
            && !named.as_os_str().is_empty()
        {
            return Some(named);
        }
        let usual = self.root.join("gantry.toml");
        usual.exists().then_some(usual)
    }

    /// A link on the way to `--source`, which a stranger could point at any folder of this machine.
    pub(crate) fn link_to_source(&self) -> Option<&Path> {
        let source = self.files.source.as_ref()?;
        if source.is_absolute() {
            return None;
        }
        source.ancestors().find(|dir| dir.is_symlink())
    }

    /// The command `name` as the user would type it, about the same checkout and folder.
    pub(crate) fn command_line(&self, name: &str) -> String {
        let FileFlags { source, site, folder } = &self.files;
        let mut line = format!("{} {name}", self.program.join(" "));
        for (flag, path) in [("--source", source), ("--site", site), ("--folder", folder)] {
            if let Some(path) = path.as_deref().and_then(Path::to_str) {
                line += &format!(" {flag} {}", quote(path));
            }
        }
        line
    }
}

type Observer = Arc<dyn Fn(&str, Update<'_>) + Send + Sync>;

/// The functions that the xtask has given to [`Xtask::on_update`](crate::Xtask::on_update).
#[derive(Clone, Default)]
pub(crate) struct Observers(Vec<Observer>);

impl Observers {
    pub(crate) fn add(&mut self, observer: impl Fn(&str, Update<'_>) + Send + Sync + 'static) {
        self.0.push(Arc::new(observer));
    }

    pub(crate) fn tell(&self, stage: &str, update: Update<'_>) {
        for observer in &self.0 {
            observer(stage, update);
        }
    }
}

impl fmt::Debug for Observers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} observers", self.0.len())
    }
}
