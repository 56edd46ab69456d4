//! Turns login settings into options for `ssh`, which both rsync and git use.

use std::path::{Path, PathBuf};

use gantry_exec::Exec;
use serde::Deserialize;

use crate::error::Error;
use crate::paths;

/// How to log in, where the user's own ssh configuration does not say. The host must be known
/// already and the key must need no passphrase, since nobody is there to answer.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Ssh {
    /// The port.
    pub port: Option<u16>,
    /// The private key, which is then the only one offered.
    pub identity_file: Option<PathBuf>,
    /// The file that has the host's key.
    pub known_hosts_file: Option<PathBuf>,
}

impl Ssh {
    /// The `-o` options for `ssh`, each as one argument.
    pub(crate) fn options(&self, exec: &Exec) -> Result<Vec<String>, Error> {
        let mut options = vec![
            "-oBatchMode=yes".to_owned(),
            "-oConnectTimeout=30".to_owned(),
            "-oServerAliveInterval=30".to_owned(),
        ];
        if let Some(port) = self.port {
            options.push(format!("-oPort={port}"));
        }
        if let Some(file) = &self.identity_file {
            options.push(format!("-oIdentityFile={}", quoted_path(exec, file)?));
            options.push("-oIdentitiesOnly=yes".to_owned());
        }
        if let Some(file) = &self.known_hosts_file {
            options.push(format!("-oUserKnownHostsFile={}", quoted_path(exec, file)?));
            options.push("-oStrictHostKeyChecking=yes".to_owned());
        }
        Ok(options)
    }
}

/// Quotes a path as the value of an option, in which `ssh` would split at spaces and expand `%`.
fn quoted_path(exec: &Exec, path: &Path) -> Result<String, Error> {
    let path = paths::absolute(exec, path)?.display().to_string();
    let escaped = path.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%");
    Ok(format!("\"{escaped}\""))
}
