//! Versions of tools, and ranges of them.

use std::fmt;
use std::ops::{Range, RangeFrom, RangeTo};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;

/// A tool's version. Parts that are left out are zero, so `12.2` equals `12.2.0`.
///
/// Parsing anything but one to three numbers fails with [`Error::BadVersion`].
///
/// ```
/// use gantry_toolchain::{Version, v};
///
/// let version: Version = "12.2.140".parse()?;
/// assert!(v(12, 2) < version && version < v(12, 3));
/// # Ok::<(), gantry_toolchain::Error>(())
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Version {
    major: u32,
    minor: u32,
    patch: u32,
}

/// Short for `Version::new(major, minor, 0)`, for ranges such as `v(12, 2)..v(13, 0)`.
pub const fn v(major: u32, minor: u32) -> Version {
    Version::new(major, minor, 0)
}

impl Version {
    /// The version `major.minor.patch`.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }

    /// The first part.
    pub const fn major(self) -> u32 {
        self.major
    }

    /// The second part.
    pub const fn minor(self) -> u32 {
        self.minor
    }

    /// The third part.
    pub const fn patch(self) -> u32 {
        self.patch
    }

    /// The version that `text` starts with, whatever a vendor has put after it.
    pub(crate) fn leading(text: &str) -> Option<Self> {
        let numeric = text.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
        let mut parts = numeric.split('.').map_while(|part| part.parse().ok()).fuse();
        let major = parts.next()?;
        let minor = parts.next().unwrap_or(0);
        let patch = parts.next().unwrap_or(0);
        Some(Self::new(major, minor, patch))
    }

    /// The version as text, leaving out a patch number of zero.
    pub(crate) fn brief(self) -> String {
        if self.patch == 0 { format!("{}.{}", self.major, self.minor) } else { self.to_string() }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.patch))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let parts: Result<Vec<u32>, _> = text.trim().split('.').map(str::parse).collect();
        match parts.as_deref() {
            Ok(&[major]) => Ok(v(major, 0)),
            Ok(&[major, minor]) => Ok(v(major, minor)),
            Ok(&[major, minor, patch]) => Ok(Self::new(major, minor, patch)),
            _ => Err(Error::BadVersion(text.to_owned())),
        }
    }
}

impl TryFrom<String> for Version {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Version> for String {
    fn from(version: Version) -> Self {
        version.to_string()
    }
}

/// A range of versions, made from `a..b`, `a..` or `..b`. The default holds every version.
///
/// There is no `a..=b`, because `..=v(12, 2)` would quietly leave out 12.2.140:
///
/// ```compile_fail
/// use gantry_toolchain::{Versions, v};
/// let _ = Versions::from(v(12, 0)..=v(12, 2));
/// ```
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Versions {
    pub(crate) from: Option<Version>,
    pub(crate) below: Option<Version>,
}

impl Versions {
    /// Whether `version` is in the range.
    pub fn contains(self, version: Version) -> bool {
        self.from.is_none_or(|from| from <= version)
            && self.below.is_none_or(|below| version < below)
    }

    pub(crate) fn is_any(self) -> bool {
        self == Self::default()
    }

    /// The versions that are in both ranges.
    pub(crate) fn intersect(self, other: Self) -> Self {
        let below = match (self.below, other.below) {
            (Some(ours), Some(theirs)) => Some(ours.min(theirs)),
            (ours, theirs) => ours.or(theirs),
        };
        // `None` sorts first, so any lower bound wins over none.
        Self { from: self.from.max(other.from), below }
    }
}

/// Displays as conda and pip spell a range: `>=12.2,<13.0`.
impl fmt::Display for Versions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut bounds = Vec::new();
        if let Some(from) = self.from {
            bounds.push(format!(">={}", from.brief()));
        }
        if let Some(below) = self.below {
            bounds.push(format!("<{}", below.brief()));
        }
        f.pad(&bounds.join(","))
    }
}

impl From<Range<Version>> for Versions {
    fn from(range: Range<Version>) -> Self {
        Self { from: Some(range.start), below: Some(range.end) }
    }
}

impl From<RangeFrom<Version>> for Versions {
    fn from(range: RangeFrom<Version>) -> Self {
        Self { from: Some(range.start), below: None }
    }
}

impl From<RangeTo<Version>> for Versions {
    fn from(range: RangeTo<Version>) -> Self {
        Self { from: None, below: Some(range.end) }
    }
}
