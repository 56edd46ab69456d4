//! Copies a folder to a website: with `cp` on this machine, or with rsync over ssh to another.
//!
//! It never deletes an upload. Removing old ones is left to the site.

use std::path::{Path, PathBuf};

use gantry_exec::{Cmd, Exec, cmd, quote};
use serde::Deserialize;

use crate::error::Error;
use crate::paths;
use crate::ssh::Ssh;

/// Points `latest` at `$build` in the present folder. Only a rename replaces a link in one step,
/// and GNU and BSD differ in how `mv` is told not to follow the old one.
const MOVE_LATEST: &str = r#"[ -d "./$build" ] || { echo "$build has not been uploaded" >&2; exit 1; }
case $(uname) in Linux) over=-fT ;; *) over=-fh ;; esac
ln -s -- "$build" .latest.$$ && mv $over .latest.$$ latest || { rm -f .latest.$$; exit 1; }"#;

/// A folder to publish into, on this machine or on one that is reached by rsync over ssh.
///
/// ```
/// use gantry_publish::Destination;
///
/// let mut website = Destination::folder("public_html/ci");
/// website.host = Some("ci@www.example.org".into());
/// website.url = Some("https://www.example.org/~ci/ci".into());
/// assert_eq!(website.location("nightly/7"), "https://www.example.org/~ci/ci/nightly/7");
/// ```
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Destination {
    /// The folder. On a host, a relative one is taken from the user's home.
    pub path: PathBuf,
    /// `host` or `user@host`; this machine if absent.
    pub host: Option<String>,
    /// The address at which a web server shows the folder.
    pub url: Option<String>,
    /// How to log in to the host.
    #[serde(default)]
    pub ssh: Ssh,
}

impl Destination {
    /// A folder on this machine.
    pub fn folder(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), host: None, url: None, ssh: Ssh::default() }
    }

    /// Copies the contents of `folder` to `under`, such as `nightly/7`. Nothing there is deleted.
    ///
    /// # Errors
    ///
    /// Fails if `under` is not a plain relative path, if the settings are invalid, or, with
    /// [`Error::Upload`], if the copy fails.
    pub fn upload(&self, exec: &Exec, folder: impl AsRef<Path>, under: &str) -> Result<(), Error> {
        let folder = paths::absolute(exec, folder.as_ref())?;
        let under = paths::check_relative(under)?;
        let target = quote(&self.target(exec, under)?).into_owned();
        let enter = format!("mkdir -p {target} && cd {target}");
        let cmd = match self.checked_host()? {
            None => cmd!("sh", "-c", format!(r#"{enter} && cp -RPf "$1/." ."#), "sh", &folder),
            Some(host) => {
                let mut ssh = "ssh".to_owned();
                for option in self.ssh.options(exec)? {
                    // rsync splits this command itself, and reads a doubled quote as one.
                    ssh.push_str(&format!(" '{}'", option.replace('\'', "''")));
                }
                // Entering the folder first keeps its name from rsync, which would expand wildcards.
                cmd!("rsync", "--recursive", "--links", "--checksum", "--chmod=ugo=rwX")
                    .args([format!("--rsh={ssh}"), format!("--rsync-path={enter} && rsync")])
                    .arg(folder.join(""))
                    .arg(format!("{host}:."))
            }
        };
        exec.run(cmd.title(format!("upload {under}"))).map_err(|cause| Error::Upload {
            destination: self.location(under),
            kept: folder,
            cause: cause.into(),
        })
    }

    /// Points the link `latest`, in the same folder as `under`, at `under`. The change is atomic.
    ///
    /// # Errors
    ///
    /// Fails if `under` has not been uploaded, is not a plain relative path or is itself named
    /// `latest`, or if the destination cannot be reached.
    pub fn link_latest(&self, exec: &Exec, under: &str) -> Result<(), Error> {
        let under = paths::check_relative(under)?;
        let (parent, build) = under.rsplit_once('/').unwrap_or(("", under));
        if build == "latest" {
            return Err(Error::Invalid("`latest` cannot point at itself: rename the build".into()));
        }
        let parent = self.target(exec, parent)?;
        let script =
            format!("cd {} || exit; build={}\n{MOVE_LATEST}", quote(&parent), quote(build));
        let shell = self.shell(exec)?.stdin(script);
        exec.run(shell.title(format!("link latest to {under}")))?;
        Ok(())
    }

    /// Where a person finds `under`: its web address if there is one, or else its path.
    pub fn location(&self, under: &str) -> String {
        if let Some(url) = &self.url {
            return format!("{}/{}", url.trim_end_matches('/'), percent_encode(under));
        }
        let path = self.path.join(under);
        match &self.host {
            Some(host) => format!("{host}:{}", path.display()),
            None => path.display().to_string(),
        }
    }

    /// A shell at the destination that reads its script from standard input.
    fn shell(&self, exec: &Exec) -> Result<Cmd, Error> {
        Ok(match self.checked_host()? {
            Some(host) => cmd!("ssh", "-T").args(self.ssh.options(exec)?).args([host, "sh"]),
            None => cmd!("sh"),
        })
    }

    /// The path of `under` for that shell, beginning with `/` or `./`.
    fn target(&self, exec: &Exec, under: &str) -> Result<String, Error> {
        let first_component = self.path.iter().next().unwrap_or_default().to_string_lossy();
        let root = match self.host {
            Some(_) => Path::new(".").join(self.path.strip_prefix("~").unwrap_or(&self.path)),
            None if first_component.contains(':') => {
                let path = self.path.display();
                return Err(Error::Invalid(format!(
                    "`{path}` seems to name a host: set `host` and `path` apart, or begin with `./`"
                )));
            }
            None => paths::absolute(exec, &self.path)?,
        };
        match root.join(under).into_os_string().into_string() {
            Ok(target) => Ok(target),
            Err(path) => {
                Err(Error::Invalid(format!("{path:?} is not UTF-8: choose another folder")))
            }
        }
    }

    /// The host, if there is one, checked so that ssh and rsync cannot take it for anything else.
    fn checked_host(&self) -> Result<Option<&str>, Error> {
        let Some(host) = self.host.as_deref() else { return Ok(None) };
        if !host.split('@').all(is_user_or_host_name) {
            return Err(Error::Invalid(format!(
                "{host:?} is no host: write `host` or `user@host`, with the port under `ssh`"
            )));
        }
        Ok(Some(host))
    }
}

fn is_user_or_host_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
}

/// Encodes a path for use in a URL, and keeps its slashes.
fn percent_encode(path: &str) -> String {
    let mut encoded = String::new();
    for byte in path.bytes() {
        if byte.is_ascii_alphanumeric() || b"-._~/".contains(&byte) {
            encoded.push(char::from(byte));
        } else {
            encoded.push_str(&format!("%{byte:02X}"));
        }
    }
    encoded
}
