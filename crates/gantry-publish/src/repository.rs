//! The settings of a results repository. `archive` clones it and works in the clone.

use std::path::Path;

use gantry_exec::{Exec, quote};
use serde::Deserialize;

use crate::error::Error;
use crate::ssh::Ssh;
use crate::{git, paths};

/// A git repository that keeps results.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Repository {
    /// Anything that `git clone` takes, without a password.
    pub url: String,
    /// The branch; by default the remote's own.
    pub branch: Option<String>,
    /// The name on commits; by default `Gantry`.
    pub author_name: Option<String>,
    /// The address on commits; by default `gantry@localhost`.
    pub author_email: Option<String>,
    /// How to log in, for an ssh address.
    #[serde(default)]
    pub ssh: Ssh,
    #[serde(skip)]
    pub(crate) made_on_demand: bool,
}

impl Repository {
    /// A bare repository on this machine, which is made when it is first opened.
    pub fn folder(path: impl AsRef<Path>) -> Self {
        Self {
            url: path.as_ref().display().to_string(),
            branch: None,
            author_name: None,
            author_email: None,
            ssh: Ssh::default(),
            made_on_demand: true,
        }
    }

    /// The address to clone: an absolute path, or the URL if it holds no password.
    pub(crate) fn location(&self, exec: &Exec) -> Result<String, Error> {
        let first_component = self.url.split('/').next().unwrap_or_default();
        let is_local = self.made_on_demand || !first_component.contains(':');
        if is_local {
            return Ok(paths::absolute(exec, self.url.as_ref())?.display().to_string());
        }
        if has_password(&self.url) {
            return Err(Error::Invalid(
                "the results repository's `url` holds a password, which logs would show: \
                 use an ssh key or a git credential helper"
                    .into(),
            ));
        }
        Ok(self.url.clone())
    }

    /// Returns an `Exec` in which git logs in and commits as these settings say.
    pub(crate) fn environment(&self, exec: &Exec) -> Result<Exec, Error> {
        let mut ssh = exec.var("GIT_SSH_COMMAND").unwrap_or_else(|| "ssh".into());
        for option in self.ssh.options(exec)? {
            ssh.push(' ');
            ssh.push_str(&quote(&option));
        }
        let name = self.author_name.as_deref().unwrap_or("Gantry");
        let email = self.author_email.as_deref().unwrap_or("gantry@localhost");
        Ok(git::unattended(exec).with_env([
            ("GIT_SSH_COMMAND", &*ssh),
            ("GIT_LITERAL_PATHSPECS", "1"),
            ("GIT_AUTHOR_NAME", name),
            ("GIT_AUTHOR_EMAIL", email),
            ("GIT_COMMITTER_NAME", name),
            ("GIT_COMMITTER_EMAIL", email),
        ]))
    }
}

/// Whether `url` has the form `scheme://user:password@host`.
fn has_password(url: &str) -> bool {
    let Some((_scheme, rest)) = url.split_once("://") else { return false };
    let authority = rest.split('/').next().unwrap_or_default();
    authority.rsplit_once('@').is_some_and(|(login, _host)| login.contains(':'))
}
