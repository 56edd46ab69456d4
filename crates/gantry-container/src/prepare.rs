//! Makes sure that an image is on this machine.
//!
//! Docker's and Podman's pulls are done here. Builds are left to `build`, and Apptainer's images to
//! `sif`.

use std::thread;
use std::time::Duration;

use gantry_exec::{Cmd, Exec};

use crate::build::Build;
use crate::engine::{Engine, EngineKind};
use crate::error::{Error, tail};
use crate::image::{Image, Origin, ReadyImage};
use crate::log::with_log;
use crate::{reference, sif};

/// Podman can fail to find an image that it has, while another process builds, tags or removes one.
const PODMAN_TRIES: u32 = 3;
const PODMAN_PAUSE: Duration = Duration::from_millis(150);

impl Engine {
    /// Pulls a named image if it is absent. Builds a Dockerfile unless it, its context and its
    /// arguments have been built before; `rebuild` builds even then, with the engine's layer cache.
    /// A dry run does nothing.
    ///
    /// # Errors
    ///
    /// Returns [`Error::Invalid`] for a malformed name, [`Error::NotPulled`] if an image cannot be
    /// fetched, [`Error::Source`] or [`Error::Build`] for a Dockerfile that cannot be read or
    /// built, and [`Error::Engine`] if the engine is at fault. Apptainer cannot build at all.
    pub fn prepare(&self, exec: &Exec, image: &Image, rebuild: bool) -> Result<ReadyImage, Error> {
        let (name, id) = match (&image.origin, self.kind) {
            (Origin::Named(name), _) if !is_valid_name(name) => {
                return Err(Error::Invalid(format!(
                    "{name:?} is no image name: write one such as debian:12, or for a file ./NAME"
                )));
            }
            (Origin::Named(name), _) if exec.is_dry_run() => (name.clone(), String::new()),
            (Origin::Dockerfile(path), _) if exec.is_dry_run() => {
                (path.display().to_string(), String::new())
            }
            (Origin::Named(name), EngineKind::Apptainer) => sif::find_or_pull(self, exec, name)?,
            (Origin::Named(name), _) => (name.clone(), self.find_or_pull(exec, name)?),
            (Origin::Dockerfile(path), EngineKind::Apptainer) => {
                return Err(Error::Engine(format!(
                    "Apptainer cannot build {}: build it where there is Docker or Podman, and \
                     name that image or a SIF of it in its place",
                    path.display()
                )));
            }
            (Origin::Dockerfile(path), _) => {
                Build::new(exec, path, image)?.ensure(self, rebuild)?
            }
        };
        Ok(ReadyImage { name, id, keeps_entrypoint: image.keeps_entrypoint })
    }

    fn find_or_pull(&self, exec: &Exec, name: &str) -> Result<String, Error> {
        if let Some(id) = self.image_id(exec, name)? {
            return Ok(id);
        }
        self.check_alive(exec)?;
        // Podman's own aliases and search list come first, so it gets the name as it is.
        if self.kind == EngineKind::Podman
            && let Some(full_name) = reference::on_docker_hub(name)
        {
            let (logged, log) = with_log(exec);
            if logged.status(self.pull_command(name))?.success() {
                return self.id_of_new_image(exec, name);
            }
            let said = log.take();
            if !reference::is_unresolved(&said) {
                return Err(Error::from_refused_pull(name, tail(&said)));
            }
            return self.pull(exec, &full_name);
        }
        self.pull(exec, name)
    }

    /// Pulls the image `name`, and returns its id.
    pub(crate) fn pull(&self, exec: &Exec, name: &str) -> Result<String, Error> {
        exec.run(self.pull_command(name)).map_err(|error| Error::from_failed_pull(name, error))?;
        self.id_of_new_image(exec, name)
    }

    fn pull_command(&self, name: &str) -> Cmd {
        self.client(["pull", "--", name]).title("pull image")
    }

    /// The id of the image `name`, or `None` if the engine does not have it.
    pub(crate) fn image_id(&self, exec: &Exec, name: &str) -> Result<Option<String>, Error> {
        let mut id = self.look_up(exec, name)?;
        let mut tries = 1;
        while id.is_none() && self.kind == EngineKind::Podman && tries < PODMAN_TRIES {
            thread::sleep(PODMAN_PAUSE * tries);
            id = self.look_up(exec, name)?;
            tries += 1;
        }
        Ok(id)
    }

    fn look_up(&self, exec: &Exec, name: &str) -> Result<Option<String>, Error> {
        let inspect = self.client(["image", "inspect", "--format={{.Id}}", "--", name]);
        let found = exec.probe(inspect)?;
        if !found.exit.success() {
            return Ok(None);
        }
        // Docker prints the prefix, and Podman does not.
        let digits = found.stdout.trim().trim_start_matches("sha256:");
        Ok(Some(format!("sha256:{digits}")))
    }

    pub(crate) fn id_of_new_image(&self, exec: &Exec, name: &str) -> Result<String, Error> {
        self.image_id(exec, name)?.ok_or_else(|| {
            Error::Engine(format!(
                "{} made {name} but does not have it: see whether something prunes images, or \
                 the builder keeps them to itself",
                self.kind
            ))
        })
    }
}

fn is_valid_name(name: &str) -> bool {
    !name.trim().is_empty() && !name.starts_with('-') && !name.contains(char::is_control)
}
