//! What CMake's file API says about a configured tree: its configuration and its targets.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use serde::Deserialize;

use crate::error::Error;
use crate::files;
use crate::tree::Tree;

const FILE_API: &str = ".cmake/api/v1";

/// The one configuration of a tree.
#[derive(Debug, Default, Deserialize)]
pub(crate) struct Model {
    /// The build type, such as `Release`, however it was set. It may be empty.
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) targets: Vec<Target>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    pub(crate) name: String,
    /// The file of the reply that describes it.
    json_file: String,
}

impl Model {
    /// Asks the coming configure to describe the tree.
    pub(crate) fn request(tree: &Tree) -> Result<(), Error> {
        files::write(&tree.dir().join(FILE_API).join("query/client-gantry/codemodel-v2"), "")
    }

    /// Reads CMake's answer. A CMake older than 3.14 gives none.
    pub(crate) fn read(tree: &Tree) -> Option<Self> {
        #[derive(Deserialize)]
        struct Reply {
            configurations: Vec<Model>,
        }

        let mut replies = fs::read_dir(tree.dir().join(FILE_API).join("reply")).ok()?.flatten();
        let file =
            replies.find(|file| file.file_name().as_encoded_bytes().starts_with(b"codemodel-"))?;
        let reply: Reply = serde_json::from_slice(&fs::read(file.path()).ok()?).ok()?;
        reply.configurations.into_iter().next()
    }

    /// The file names of the programs that the tree builds.
    pub(crate) fn programs(&self, tree: &Tree) -> BTreeSet<String> {
        let details = self.targets.iter().filter_map(|target| target.as_program(tree));
        details.filter_map(|it| it["nameOnDisk"].as_str().map(str::to_owned)).collect()
    }

    /// Whether any target has a source in this language, which is named as CMake does.
    pub(crate) fn compiles(&self, tree: &Tree, language: &str) -> bool {
        self.targets.iter().filter_map(|target| target.details(tree)).any(|details| {
            let mut groups = details["compileGroups"].as_array().into_iter().flatten();
            groups.any(|group| group["language"] == language)
        })
    }

    /// The file that the executable target `name` builds.
    pub(crate) fn program(&self, tree: &Tree, name: &str) -> Option<PathBuf> {
        let details = self.targets.iter().find(|target| target.name == name)?.as_program(tree)?;
        Some(tree.dir().join(details["artifacts"][0]["path"].as_str()?))
    }
}

impl Target {
    /// CMake's description of it.
    fn details(&self, tree: &Tree) -> Option<serde_json::Value> {
        let text = fs::read(tree.dir().join(FILE_API).join("reply").join(&self.json_file)).ok()?;
        serde_json::from_slice(&text).ok()
    }

    /// The same, if it is an executable.
    fn as_program(&self, tree: &Tree) -> Option<serde_json::Value> {
        self.details(tree).filter(|details| details["type"] == "EXECUTABLE")
    }
}
