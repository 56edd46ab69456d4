//! GPU architectures: parsing their names, and spelling them for compilers and CMake.
//!
//! Which compiler supports which architecture is left to `gantry-toolchain`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::Error;
use crate::vendor::Vendor;

const INTEL_PREFIX: &str = "intel_gpu_";

/// A GPU architecture that device code is compiled for.
///
/// It displays as compilers spell it: `sm_90`, `gfx90a` or `intel_gpu_pvc`. Parsing any text that
/// names no architecture fails with [`Error::UnknownArch`].
///
/// ```
/// let arch: gantry_gpu::Arch = "8.0".parse()?;
/// assert_eq!(arch.to_string(), "sm_80");
/// assert_eq!(arch.cmake_name(), "80");
/// assert_eq!(arch.family(), Some("ampere"));
/// # Ok::<(), gantry_gpu::Error>(())
/// ```
///
/// Feature suffixes, as in `sm_90a` and `gfx942:xnack-`, change the code that is generated, so they
/// are kept and they count in comparisons. A detected device has none: see [`base`](Self::base).
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Arch {
    chip: Chip,
    features: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Chip {
    Sm { major: u32, minor: u32 },
    Gfx { major: u32, minor: u32, step: u32 },
    Intel { name: String },
}

impl Arch {
    /// Who makes it.
    pub fn vendor(&self) -> Vendor {
        match self.chip {
            Chip::Sm { .. } => Vendor::Nvidia,
            Chip::Gfx { .. } => Vendor::Amd,
            Chip::Intel { .. } => Vendor::Intel,
        }
    }

    /// The same chip with no feature suffix: `sm_90` for `sm_90a`.
    pub fn base(&self) -> Self {
        Self { chip: self.chip.clone(), features: String::new() }
    }

    /// Its entry in `CMAKE_CUDA_ARCHITECTURES` or `CMAKE_HIP_ARCHITECTURES`: `90` or `gfx90a`.
    /// CMake has no name for Intel's, so those stay as `-fsycl-targets` takes them.
    pub fn cmake_name(&self) -> String {
        self.to_string().trim_start_matches("sm_").to_owned()
    }

    /// NVIDIA's major and minor version.
    pub fn compute_capability(&self) -> Option<(u32, u32)> {
        match self.chip {
            Chip::Sm { major, minor } => Some((major, minor)),
            Chip::Gfx { .. } | Chip::Intel { .. } => None,
        }
    }

    /// The marketing name in lower case, such as `ampere` or `cdna2`, if it is known.
    pub fn family(&self) -> Option<&'static str> {
        Some(match self.chip {
            Chip::Sm { major, minor } => match (major, minor) {
                (3, _) => "kepler",
                (5, _) => "maxwell",
                (6, _) => "pascal",
                (7, 5) => "turing",
                (7, _) => "volta",
                (8, 9) => "ada",
                (8, _) => "ampere",
                (9, _) => "hopper",
                (10, 0..=3) | (11, 0) | (12, 0 | 1) => "blackwell",
                _ => return None,
            },
            Chip::Gfx { major, minor, step } => match (major, minor, step) {
                (7, 0, 1 | 2) => "hawaii",
                (8, 0, 3) => "fiji",
                (9, 0, 0x8) => "cdna",
                (9, 0, 0xa) => "cdna2",
                (9, 0, _) => "vega",
                (9, 4, _) => "cdna3",
                (9, 5, _) => "cdna4",
                (10, 1, _) => "rdna",
                (10, 3, _) => "rdna2",
                (11, 0 | 5, _) => "rdna3",
                (12, 0, _) => "rdna4",
                _ => return None,
            },
            Chip::Intel { .. } => return None,
        })
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let name = text.trim().to_ascii_lowercase();
        let arch = if !name.is_ascii() || name.starts_with('+') {
            None
        } else if name.starts_with(INTEL_PREFIX) {
            parse_intel(&name)
        } else if let Some(target) = name.strip_prefix("gfx") {
            parse_gfx(target)
        } else {
            parse_sm(name.strip_prefix("sm_").unwrap_or(&name))
        };
        arch.ok_or_else(|| Error::UnknownArch(text.to_owned()))
    }
}

/// Parses `90`, `9.0` or `90a`. The last digit is the minor version.
fn parse_sm(name: &str) -> Option<Arch> {
    let number = name.strip_suffix(['a', 'f']).unwrap_or(name);
    let (major, minor) = number.split_at(number.len().checked_sub(1)?);
    let major = parse_major(major.strip_suffix('.').unwrap_or(major), 2)?;
    let chip = Chip::Sm { major, minor: minor.parse().ok()? };
    Some(Arch { chip, features: name[number.len()..].to_owned() })
}

/// Parses `90a` or `942:xnack-`. The last two digits are the minor version and the step, which is
/// hexadecimal.
fn parse_gfx(target: &str) -> Option<Arch> {
    let (number, features) = target.split_at(target.find(':').unwrap_or(target.len()));
    let (major, rest) = number.split_at(number.len().checked_sub(2)?);
    let (minor, step) = rest.split_at(1);
    let chip = Chip::Gfx {
        major: parse_major(major, 6)?,
        minor: minor.parse().ok()?,
        step: u32::from_str_radix(step, 16).ok()?,
    };
    if !features.split(':').skip(1).all(is_gfx_feature) {
        return None;
    }
    Some(Arch { chip, features: features.to_owned() })
}

/// Whether `feature` is a lower-case word followed by `+` or `-`.
fn is_gfx_feature(feature: &str) -> bool {
    let Some(name) = feature.strip_suffix(['+', '-']) else { return false };
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_lowercase())
}

fn parse_intel(name: &str) -> Option<Arch> {
    let is_word = |word: &str| !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric());
    if !name.split('_').all(is_word) {
        return None;
    }
    Some(Arch { chip: Chip::Intel { name: name.to_owned() }, features: String::new() })
}

/// Parses a major version that is no older than `oldest`.
fn parse_major(digits: &str, oldest: u32) -> Option<u32> {
    let major: u32 = digits.parse().ok()?;
    // The upper bound catches a digit too many, as in `sm_800`.
    let is_in_range = (oldest..20).contains(&major);
    // `parse` also accepts a sign and leading zeros.
    let is_canonical = major.to_string() == digits;
    (is_in_range && is_canonical).then_some(major)
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let features = &self.features;
        f.pad(&match &self.chip {
            Chip::Sm { major, minor } => format!("sm_{major}{minor}{features}"),
            Chip::Gfx { major, minor, step } => format!("gfx{major}{minor}{step:x}{features}"),
            Chip::Intel { name } => name.clone(),
        })
    }
}

impl TryFrom<String> for Arch {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

impl From<Arch> for String {
    fn from(arch: Arch) -> Self {
        arch.to_string()
    }
}
