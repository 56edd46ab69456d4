//! A bind mount, and the option that asks an engine for it.

use std::path::{Path, PathBuf};

/// A file or folder of the host, and where it appears in the container.
#[derive(Debug, Clone)]
pub(crate) struct Mount {
    pub(crate) host: PathBuf,
    pub(crate) inside: PathBuf,
    pub(crate) access: Access,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    ReadOnly,
    Writable,
    /// Created if it is absent, and checked to be writable.
    Created,
}

impl Mount {
    /// The `--mount` option, which all three engines read as a line of CSV.
    pub(crate) fn option(&self) -> String {
        let source = csv_field("src", &self.host);
        let target = csv_field("dst", &self.inside);
        let read_only = if self.access == Access::ReadOnly { ",ro" } else { "" };
        format!("--mount=type=bind,{source},{target}{read_only}")
    }
}

/// `key=path`, quoted if it holds a comma or a quote.
fn csv_field(key: &str, path: &Path) -> String {
    let field = format!("{key}={}", path.display());
    if field.contains([',', '"']) { format!("\"{}\"", field.replace('"', "\"\"")) } else { field }
}
