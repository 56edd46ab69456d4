//! Mail settings, which can be read even if the feature `mail` is off. `mail` does the sending.

use std::path::PathBuf;

use serde::Deserialize;

/// Who sends mail, and through which server. The default has no server, and only writes files.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Mailer {
    /// The sender, as `ci@example.org` or `CI <ci@example.org>`.
    pub from: String,
    /// Recipients who get every mail, in addition to the mail's own.
    pub to: Vec<String>,
    /// The server.
    pub smtp: Option<Smtp>,
}

impl Default for Mailer {
    fn default() -> Self {
        Self { from: "Gantry <gantry@localhost>".into(), to: Vec::new(), smtp: None }
    }
}

/// A mail server.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
#[non_exhaustive]
pub struct Smtp {
    /// Its name, as its certificate has it.
    pub host: String,
    /// Its port; by default 587, 465 or 25, as `security` suggests.
    pub port: Option<u16>,
    /// How the connection is protected.
    #[serde(default)]
    pub security: Security,
    /// Certificates in PEM to trust, beside the system's.
    pub ca_file: Option<PathBuf>,
    /// The name to log in with, if the server wants one.
    pub user: Option<String>,
    /// The variable that holds the password; by default `GANTRY_SMTP_PASSWORD`.
    pub password_env: Option<String>,
}

impl Smtp {
    /// A server that takes STARTTLS on port 587 and wants no login.
    pub fn new(host: impl Into<String>) -> Self {
        Self {
            host: host.into(),
            port: None,
            security: Security::default(),
            ca_file: None,
            user: None,
            password_env: None,
        }
    }
}

/// How a connection to a mail server is protected.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Security {
    /// The connection is upgraded with STARTTLS. Nothing is sent to a server that lacks it.
    #[default]
    Starttls,
    /// The connection uses TLS from the first byte.
    Tls,
    /// The connection is not encrypted, which suits a local relay. No password is sent over it.
    None,
}
