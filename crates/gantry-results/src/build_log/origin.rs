//! Picks the user's own line out of the chain of calls and includes that led to an error.
//!
//! Reading that chain is left to the module for each tool.

use std::path::{Component, Path, PathBuf};

use gantry_bytes::text::shorten;

use crate::diagnostic::{Diagnostic, Location};

/// Folders inside a checkout that hold other people's code, or generated code.
const NOT_OWN: [&str; 5] = [".gantry", "_deps", "third_party", "tpls", "vendor"];

/// Whether `path`, from the top of a checkout, leads through such a folder.
pub fn is_third_party(path: &Path) -> bool {
    path.iter().any(|folder| NOT_OWN.iter().any(|name| folder == *name))
}

/// One call or include in a chain: its place, and the line of the log that names it.
pub(super) struct Frame {
    place: Location,
    printed: String,
}

impl Frame {
    pub(super) fn new(place: Location, printed: &str) -> Self {
        Self { place, printed: shorten(printed) }
    }
}

/// An error and what led to it. Both chains start nearest to the error.
pub(super) struct Trace {
    pub(super) error: Diagnostic,
    /// The instantiations, macro expansions or CMake calls.
    pub(super) calls: Vec<Frame>,
    pub(super) includes: Vec<Frame>,
}

impl Trace {
    /// Returns the names of the files involved. The file being compiled is usually among them.
    pub(super) fn file_names(&self) -> Vec<String> {
        let chains = self.calls.iter().chain(&self.includes).map(|frame| &frame.place);
        let places = chains.chain(&self.error.location);
        places.filter_map(|place| place.file.rsplit('/').next()).map(Into::into).collect()
    }
}

impl From<Diagnostic> for Trace {
    fn from(error: Diagnostic) -> Self {
        Self { error, calls: Vec::new(), includes: Vec::new() }
    }
}

/// The user's source folder, which tells the user's code from other people's.
pub(super) struct Project {
    root: PathBuf,
}

impl Project {
    pub(super) fn new(source_dir: &Path) -> Self {
        let absolute = std::path::absolute(source_dir).unwrap_or_else(|_| source_dir.into());
        Self { root: normalize(&absolute) }
    }

    /// Returns the trace's error with its origin set, and its paths relative to the project.
    ///
    /// For an error in other people's code, the origin is where the user's code entered it.
    /// For one in the user's own template or function, it is the use that began the chain.
    pub(super) fn locate(&self, trace: Trace) -> Diagnostic {
        let Trace { mut error, calls, includes } = trace;
        let is_own = |frame: &Frame| self.owns(&frame.place);
        let origin = match &error.location {
            Some(place) if self.owns(place) => calls.into_iter().rfind(is_own),
            _ => calls.into_iter().chain(includes).find(is_own),
        };
        if let Some(Frame { place, printed }) = origin
            && !error.location.as_ref().is_some_and(|location| is_same_line(location, &place))
        {
            error.origin = Some(place);
            if !error.excerpt.contains(&printed) {
                error.excerpt.push(printed);
            }
        }
        for place in error.location.iter_mut().chain(&mut error.origin) {
            place.file = self.relative(&place.file).to_string_lossy().into_owned();
        }
        error
    }

    /// Whether `place` is in the user's own code.
    fn owns(&self, place: &Location) -> bool {
        let path = self.relative(&place.file);
        // Compilers put the names of files that do not exist in brackets, as in `<command-line>`.
        let is_real_file = !place.file.starts_with('<');
        path.is_relative() && is_real_file && !is_third_party(&path)
    }

    fn relative(&self, file: &str) -> PathBuf {
        let path = normalize(file.as_ref());
        path.strip_prefix(&self.root).unwrap_or(&path).into()
    }
}

/// Resolves `..` without asking the file system: the files may be in a container, or gone.
fn normalize(path: &Path) -> PathBuf {
    let mut normalized = PathBuf::new();
    for part in path.components() {
        if part == Component::ParentDir && normalized.file_name().is_some() {
            normalized.pop();
        } else {
            normalized.push(part);
        }
    }
    normalized
}

fn is_same_line(one: &Location, other: &Location) -> bool {
    one.file == other.file && one.line == other.line
}
