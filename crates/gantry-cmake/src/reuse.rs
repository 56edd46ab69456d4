//! Decides whether the edit loop may keep the tree that an earlier run left.
//!
//! What can change a CMake build cannot be listed, so no attempt is made to. A kept tree is given
//! up only where the build tool is sure to go wrong: with other options, tools or images, or after
//! an interrupted build. That is why a run that keeps trees never counts as a full pass.

use std::collections::BTreeMap;
use std::fs;

use gantry_exec::{Cmd, Var};

use crate::error::Error;
use crate::files::{self, digest};
use crate::tools::Tools;
use crate::tree::{RemoteCache, Tree};

const STAMP: &str = "stamp.json";
/// This file exists while a build runs, and stays if the build is interrupted.
const BUILDING: &str = "building";

/// What a tree is configured with, as a digest for each part. A value may be secret, so none is kept.
pub(crate) struct Stamp(BTreeMap<String, String>);

impl Stamp {
    /// Describes the tree that the command `configure` makes.
    pub(crate) fn new(tree: &Tree, tools: &Tools, configure: &Cmd) -> Self {
        let workspace = &tree.workspace;
        let programs = tools.all().map(|tool| format!("{} {}", tool.path.display(), tool.banner));
        let options = configure.get_argv().iter().map(|word| word.as_encoded_bytes());
        let arch = workspace.gpu_arch.iter().map(ToString::to_string);
        let mut parts = BTreeMap::from([
            ("the compiler or a build tool".to_owned(), digest(programs)),
            ("the image".to_owned(), digest(&workspace.image)),
            ("an option".to_owned(), digest(options)),
            ("the GPU architecture".to_owned(), digest(arch)),
        ]);
        if tree.denies_warnings {
            // A tree that was built without that may hide some.
            parts.insert("the denial of warnings".to_owned(), String::new());
        }
        for file in &tools.files.all {
            parts.insert(file.path.display().to_string(), digest([&file.text]));
        }
        for (name, var) in tree.exec().vars() {
            // A lease may be on another device each time, and a password changes no object.
            if let Var::Set(value) = var
                && !gantry_gpu::is_mask(name)
                && !RemoteCache::CREDENTIALS.contains(&name.as_str())
            {
                parts.insert(format!("the variable {name}"), digest([value.as_encoded_bytes()]));
            }
        }
        Self(parts)
    }

    /// One digest of all the parts.
    pub(crate) fn digest(&self) -> String {
        digest(self.0.iter().flat_map(|(part, digest)| [part, digest]))
    }

    /// Marks the tree as configured in this way.
    pub(crate) fn save(&self, tree: &Tree) -> Result<(), Error> {
        files::write(&tree.own_file(STAMP), &serde_json::json!(self.0).to_string())
    }

    /// Says why the tree on disk cannot be kept for this configuration, or nothing if it can.
    pub(crate) fn obstacle(&self, tree: &Tree) -> Option<String> {
        if tree.workspace.overrides.clean {
            return Some("--clean was given".to_owned());
        }
        if let (Ok(source), Ok(folder)) =
            (tree.source.canonicalize(), tree.workspace.folder.canonicalize())
            && source.starts_with(folder)
        {
            // An unpacked archive has old dates, so the build tool would miss what changed in it.
            return Some("the stage itself makes its source".to_owned());
        }
        let json = fs::read(tree.own_file(STAMP)).unwrap_or_default();
        let Ok(earlier) = serde_json::from_slice::<BTreeMap<String, String>>(&json) else {
            return Some("its last configure did not finish".to_owned());
        };
        if tree.own_file(BUILDING).exists() {
            return Some("its last build did not finish".to_owned());
        }
        let mut parts = earlier.keys().chain(self.0.keys());
        let changed = parts.find(|part| earlier.get(*part) != self.0.get(*part))?;
        Some(format!("{changed} changed"))
    }
}

/// Empties the tree and its install prefix, which `find_package` would search.
pub(crate) fn discard(tree: &Tree) -> Result<(), Error> {
    // The stamp goes first, so that a half-removed tree is never kept.
    files::remove(&tree.own_file(STAMP))?;
    files::remove(&tree.dir())?;
    files::remove(&tree.prefix())
}

/// Marks the tree as unfit to keep, until [`end_build`] is called.
pub(crate) fn start_build(tree: &Tree) -> Result<(), Error> {
    files::write(&tree.own_file(BUILDING), "")
}

/// Marks the tree as one whose build tool came to an orderly end.
pub(crate) fn end_build(tree: &Tree) -> Result<(), Error> {
    files::remove(&tree.own_file(BUILDING))
}
