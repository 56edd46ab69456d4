//! Reads a project's name, languages and options from its CMake files, without running CMake.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use gantry_ci::outline::syntax::{Command, is_true, read_commands};
use gantry_ci::prelude::*;
use walkdir::WalkDir;

use crate::names::words;

/// The verbs that start an option's name, or follow the project's name in it.
pub(crate) const VERBS: [&str; 4] = ["ENABLE", "BUILD", "WITH", "USE"];

/// What a project's CMake files declare.
#[derive(Debug, Default)]
pub(crate) struct Project {
    pub(crate) source: PathBuf,
    /// The cache variables that every stage sets, as `init -D` gives them.
    pub(crate) given: BTreeMap<String, String>,
    pub(crate) name: String,
    /// The arguments of `project()`, among them its languages.
    declaration: Vec<String>,
    pub(crate) options: BTreeMap<String, Switch>,
}

/// An on-or-off option.
#[derive(Debug, Clone, Default)]
pub(crate) struct Switch {
    pub(crate) help: String,
    pub(crate) is_on: bool,
    /// Whether it is known to be the project's, and not a dependency's.
    pub(crate) is_own: bool,
    /// The conditions without which `cmake_dependent_option` ignores it.
    pub(crate) conditions: Vec<String>,
}

impl Project {
    /// Reads the top `CMakeLists.txt` and the scripts beside it and in `cmake/`.
    ///
    /// Fails if the top `CMakeLists.txt` cannot be read.
    pub(crate) fn read(source: &Path) -> Result<Self> {
        let mut commands = read_commands(&source.join("CMakeLists.txt")).with_context(|| {
            let cure = "run this in a CMake project, or name one with --source DIR";
            format!("{} has no CMakeLists.txt; {cure}", source.display())
        })?;
        let declaration = match commands.iter().find(|command| command.name == "project") {
            Some(project) => project.arguments.clone(),
            None => Vec::new(),
        };
        let name = declaration.first().cloned().unwrap_or_default();

        commands.extend(nearby_commands(source));
        let mut options = BTreeMap::new();
        for command in &commands {
            let arguments: Vec<_> = command.arguments.iter().map(String::as_str).collect();
            let (option, help, value) = match (command.name.as_str(), &arguments[..]) {
                ("option", &[option, help, value])
                | ("set", &[option, value, "CACHE", "BOOL", help]) => (option, help, value),
                ("option" | "cmake_dependent_option", &[option, help, ..]) => (option, help, "OFF"),
                _ => continue,
            };
            let option = option.replace("${PROJECT_NAME}", &name);
            if !option.contains('$') && !option.starts_with("CMAKE_") {
                let mut conditions = Vec::new();
                if command.name == "cmake_dependent_option"
                    && let Some(list) = arguments.get(3)
                {
                    conditions.extend(list.split(';').map(|it| it.trim().to_owned()));
                }
                let help = help.to_owned();
                let switch = Switch { help, is_on: is_true(value), is_own: true, conditions };
                options.entry(option).or_insert(switch);
            }
        }
        Ok(Self { source: source.to_owned(), given: BTreeMap::new(), name, declaration, options })
    }

    /// A project with no `CMakeLists.txt` at its top, of which nothing is known.
    pub(crate) fn unknown(source: &Path) -> Self {
        Self { source: source.to_owned(), ..Self::default() }
    }

    /// Whether the project always enables this language, such as `CUDA`.
    pub(crate) fn is_written_in(&self, language: &str) -> bool {
        self.declaration.iter().skip(1).any(|word| word == language)
    }

    /// What an option turns on: its name in capitals, without the project's name and a verb.
    ///
    /// The subject of `HEAT_ENABLE_OpenMP` is `OPENMP`.
    pub(crate) fn subject(&self, option: &str) -> String {
        let project_name = words(&self.name).concat();
        let words = words(option);
        let verb_at = words.iter().position(|word| VERBS.contains(&word.as_str()));
        let name_end = (1..words.len()).find(|&end| words[..end].concat() == project_name);
        let start = match (name_end, verb_at) {
            (Some(end), Some(verb)) if verb == end => verb + 1,
            (Some(end), _) => end,
            // One word before the verb is taken for an abbreviation of the project's name.
            (None, Some(verb @ (0 | 1))) => verb + 1,
            (None, _) => 0,
        };
        words[start..].concat()
    }
}

/// The commands of the `.cmake` scripts in `source` itself, then of those below its `cmake/`.
fn nearby_commands(source: &Path) -> Vec<Command> {
    let mut commands = Vec::new();
    for folder in [WalkDir::new(source).max_depth(1), WalkDir::new(source.join("cmake"))] {
        for file in folder.sort_by_file_name().into_iter().flatten() {
            if file.path().extension().is_some_and(|extension| extension == "cmake") {
                commands.extend(read_commands(file.path()).unwrap_or_default());
            }
        }
    }
    commands
}

/// Whether the `CMakeLists.txt` in `dir` can be the top of a build.
pub(crate) fn is_top_level(dir: &Path) -> bool {
    let commands = read_commands(&dir.join("CMakeLists.txt")).unwrap_or_default();
    let calls = |name: &str| commands.iter().any(|command| command.name == name);
    calls("cmake_minimum_required") && calls("project")
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn project(script: &str) -> Project {
        let dir = tempfile::tempdir().unwrap();
        fs::write(dir.path().join("CMakeLists.txt"), script).unwrap();
        Project::read(dir.path()).unwrap()
    }

    #[test]
    fn options_are_found_outside_comments_and_quotes() {
        let project = project(
            "\u{feff}PROJECT (Heat LANGUAGES CXX CUDA)\r\n# option(A \"\" ON)\n#[=[\noption(B \"\")]=]\n\
             if((X) AND \"option(C \\\" #)\")\n Option(${PROJECT_NAME}_TESTS # why\n \"Build (all)\" On)\n\
             endif()\noption(${other}_D \"\")\nset(E 0 CACHE BOOL [[raw \"]])",
        );
        let found = project
            .options
            .iter()
            .map(|(name, switch)| (name.as_str(), switch.help.as_str(), switch.is_on));
        assert_eq!(
            Vec::from_iter(found),
            [("E", "raw \"", false), ("Heat_TESTS", "Build (all)", true)]
        );
        assert!(project.is_written_in("CUDA") && !project.is_written_in("HIP"));
    }

    #[test]
    fn an_options_subject_is_what_it_turns_on() {
        let project = project("project(heat-flow)");
        for (option, subject) in [
            ("BUILD_TESTING", "TESTING"),
            ("HEAT_FLOW_TEST", "TEST"),
            ("HeatFlow_BuildUnitTests", "UNITTESTS"),
            ("HF_WITH_OpenMP", "OPENMP"),
            ("HEATFLOW_DISABLE_TESTS", "DISABLETESTS"),
            ("HF_CUDA_ENABLE_TESTS", "HFCUDAENABLETESTS"),
        ] {
            assert_eq!(project.subject(option), subject);
        }
    }
}
