//! Sends one file to CDash with curl, and believes only a reply that has a build's number.
//!
//! CTest could send it too, but it takes a login page for success, and a job that only merges records
//! may have no CMake.

use std::io::Write;
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use gantry_exec::cmd;
use gantry_exec::support::percent_encoded;

use super::Dashboard;
use super::build::{Build, File};
use crate::view::text::{sanitize, truncate};

const TOKEN: &str = "CDASH_TOKEN";
const PATIENCE: Duration = Duration::from_secs(300);

impl Dashboard {
    /// Returns the number that CDash has given the build.
    pub(super) fn upload(&self, build: &Build<'_>, file: &File) -> Result<u64> {
        let token = std::env::var(TOKEN).unwrap_or_default();
        let token = token.trim();
        ensure!(!token.contains(char::is_control), "{TOKEN} has more than one line");
        self.put(build, file, token).map_err(|error| {
            let mut why = format!("{error:#}");
            if !token.is_empty() {
                why = why.replace(token, "***");
            }
            anyhow!("{}: {}", file.name, truncate(&sanitize(&why), 300))
        })
    }

    fn put(&self, build: &Build<'_>, file: &File, token: &str) -> Result<u64> {
        let mut body = tempfile::NamedTempFile::new()?;
        body.write_all(file.text.as_bytes())?;
        // The headers go through standard input, where no other process can read the token.
        let mut headers = "Content-Type: text/xml\nExpect:\n".to_owned();
        if !token.is_empty() {
            headers += &format!("Authorization: Bearer {token}\n");
        }
        // Without the user's own settings, curl follows no redirect to a host that nobody named.
        let curl = cmd!("curl", "--disable", "--silent", "--show-error", "--globoff")
            .args(["--connect-timeout", "20", "--header", "@-", "--write-out", "\\n%{http_code}"])
            .args(["--upload-file".as_ref(), body.path().as_os_str()])
            .arg(self.address(build, file))
            .stdin(headers)
            .timeout(PATIENCE);
        let answer = self.exec.probe(curl)?;
        ensure!(answer.exit.success(), "{}", answer.stderr.trim());
        let (reply, status) = answer.stdout.rsplit_once('\n').unwrap_or(("", &answer.stdout));
        build_number(status, reply)
    }

    fn address(&self, build: &Build<'_>, file: &File) -> String {
        let Build { site, name, stamp, .. } = build;
        let file_name =
            format!("{site}___{name}___{stamp}___XML___{}", file.name).replace('/', "_");
        let md5 = format!("{:x}", md5::compute(&file.text));
        let query = [
            ("project", &self.settings.project),
            ("FileName", &file_name),
            ("build", name),
            ("site", site),
            ("stamp", stamp),
            ("MD5", &md5),
        ];
        let query = query.map(|(key, value)| format!("{key}={}", percent_encoded(value)));
        format!("{}?{}", self.settings.url, query.join("&"))
    }
}

fn build_number(status: &str, reply: &str) -> Result<u64> {
    let inside = |tag: &str| {
        let (_, rest) = reply.split_once(&format!("<{tag}>"))?;
        Some(rest.split_once(&format!("</{tag}>"))?.0.trim())
    };
    let as_json: serde_json::Value = serde_json::from_str(reply).unwrap_or_default();
    let words = as_json["description"].as_str().or(inside("message")).unwrap_or_default();
    match (status, inside("status")) {
        ("200", Some("OK")) => inside("buildId")
            .and_then(|number| number.parse().ok())
            .filter(|number| *number > 0)
            .with_context(|| format!("CDash made no build of it. {words}")),
        ("401" | "403", _) => bail!("refused with HTTP {status}; check {TOKEN}. {words}"),
        ("200", None) => {
            bail!("the reply is not CDash's, and may be a login page; check the `url`")
        }
        _ if status.starts_with('3') => bail!("redirected with HTTP {status}; check the `url`"),
        _ => bail!("refused with HTTP {status}. {words}"),
    }
}
