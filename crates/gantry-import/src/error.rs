//! The reason why a file is refused as a whole.

/// Why a Jenkinsfile cannot be imported at all. Its message has the line, where there is one.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(pub(crate) String);

impl Error {
    pub(crate) fn at(line: usize, why: impl std::fmt::Display) -> Self {
        Self(format!("line {line}: {why}"))
    }
}
