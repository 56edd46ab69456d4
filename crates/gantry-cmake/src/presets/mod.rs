//! `CMakePresets.json` and `CMakeUserPresets.json`.

mod condition;
mod files;
mod macros;
mod room;
mod route;
mod run;
mod schema;

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use gantry_exec::Exec;
use serde::de::DeserializeOwned;
use serde_json::Value;

use self::files::{Entry, Kind};
use self::macros::{Macros, Problem};
use self::room::{Room, size_of_fields};
use self::route::Route;
use crate::error::Error;

/// A project's CMake presets.
///
/// ```no_run
/// use gantry_cmake::{Exec, Presets, Workspace};
///
/// let workspace = Workspace::new(Exec::host(), "/src/solver", "/tmp/solver-ci");
/// for preset in Presets::read(&workspace.exec, &workspace.source)?.usable()? {
///     workspace.tree(&preset.name).run_preset(&preset.name)?;
/// }
/// # Ok::<(), gantry_cmake::Error>(())
/// ```
pub struct Presets {
    exec: Exec,
    source: PathBuf,
    entries: Vec<Entry>,
    room: Room,
}

/// A preset that is worth a run of its own.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Preset {
    /// Its name for [`Tree::run_preset`](crate::Tree::run_preset).
    pub name: String,
    /// The cache variables that it configures with.
    pub variables: BTreeMap<String, String>,
    /// Whether it runs tests, which a workflow need not.
    pub has_tests: bool,
}

impl Presets {
    /// Reads the project's and the user's presets in the folder `source`, which may have none.
    /// Their macros and conditions see the variables of `exec`.
    pub fn read(exec: &Exec, source: &Path) -> Result<Self, Error> {
        Self::read_files(exec, source, &["CMakePresets.json", "CMakeUserPresets.json"])
    }

    /// Reads only the presets that every checkout of the project has.
    pub fn read_shared(exec: &Exec, source: &Path) -> Result<Self, Error> {
        Self::read_files(exec, source, &["CMakePresets.json"])
    }

    fn read_files(exec: &Exec, source: &Path, files: &[&str]) -> Result<Self, Error> {
        let source: PathBuf = source.components().collect();
        let room = Room::default();
        let entries =
            files::read(files, &Macros::new(exec, &source, &room)).map_err(Error::Refused)?;
        Ok(Self { exec: exec.clone(), source, entries, room })
    }

    /// The presets that together cover the project on this machine, each thing once: every workflow,
    /// then the test, build and configure presets that nothing before them has covered.
    ///
    /// A build preset for special targets, such as `docs`, is left out, as is whatever is hidden,
    /// disabled by its condition or made for another system's generator.
    pub fn usable(&self) -> Result<Vec<Preset>, Error> {
        self.room.clear();
        let (mut routes, mut presets) = (Vec::<Route>::new(), Vec::new());
        for entry in Kind::ALL.into_iter().flat_map(|kind| self.visible(kind)) {
            let route = match self.route(entry) {
                Ok(route) if route.adds_to(&routes, entry) => route,
                Ok(_) | Err(Problem::NotHere(_)) => continue,
                Err(Problem::Wrong(why)) => return Err(Error::Refused(why)),
            };
            let is_shadowed = self.find(&entry.name).is_ok_and(|(first, _)| first != entry.kind);
            let kind = if is_shadowed { format!("{}:", entry.kind.word()) } else { String::new() };
            let variables =
                route.configure.variables().map(|(name, _, it)| (name.into(), it.into()));
            presets.push(Preset {
                name: kind + &entry.name,
                variables: variables.collect(),
                has_tests: route.has_tests(),
            });
            routes.push(route);
        }
        Ok(presets)
    }

    fn visible(&self, kind: Kind) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| entry.kind == kind && !entry.hidden)
    }

    /// The first usable preset that `name` or `kind:name` stands for.
    fn find(&self, name: &str) -> Result<(Kind, Route), Error> {
        let is_named = |entry: &&Entry| {
            entry.name == name || name.split_once(':') == Some((entry.kind.word(), &entry.name))
        };
        let mut why = format!("{} has no preset `{name}`", self.source.display());
        for entry in Kind::ALL.into_iter().flat_map(|kind| self.visible(kind)).filter(is_named) {
            match self.route(entry) {
                Ok(route) => return Ok((entry.kind, route)),
                Err(Problem::NotHere(reason)) => why = reason,
                Err(Problem::Wrong(reason)) => return Err(Error::Refused(reason)),
            }
        }
        Err(Error::Refused(format!(
            "{why}; `cmake --list-presets=all` shows those for this machine"
        )))
    }

    /// The preset that `user` refers to.
    fn referred(&self, user: &Entry, kind: Kind, name: &str) -> Result<&Entry, Problem> {
        let word = kind.word();
        match files::position(&self.entries, kind, name).map(|index| &self.entries[index]) {
            None => Err(Problem::Wrong(user.wrong(format!("there is no {word} preset `{name}`")))),
            Some(entry) if entry.hidden => Err(Problem::NotHere(entry.wrong("it is hidden"))),
            Some(entry) => Ok(entry),
        }
    }

    /// The settings of `entry` here. A build or test preset also has those of its `configure` preset.
    fn evaluate<T: DeserializeOwned>(
        &self,
        entry: &Entry,
        configure: &Entry,
    ) -> Result<T, Problem> {
        let mut entry = entry.clone();
        if entry.kind != Kind::Configure {
            entry.fields.remove("configurePreset");
            let inherits = entry.fields.remove("inheritConfigureEnvironment") != Some(false.into());
            if let Some(theirs) = configure.fields.get("environment").filter(|_| inherits) {
                files::fill(&mut entry.fields, "environment".to_owned(), theirs.clone(), 1);
            }
        }
        let macros = Macros {
            file_dir: entry.file.parent().unwrap_or(&self.source),
            preset: Some(&entry),
            generator: configure.text("generator").unwrap_or_default(),
            ..Macros::new(&self.exec, &self.source, &self.room)
        };
        let settings = || {
            self.room.take(size_of_fields(&entry.fields)).map_err(Problem::Wrong)?;
            let mut fields = entry.fields.clone();
            if !condition::holds(&fields.remove("condition").unwrap_or(true.into()), &macros)? {
                return Err(Problem::NotHere("its condition is false here".to_owned()));
            }
            fields.retain(|key, _| !schema::overruled(entry.kind).contains(&key.as_str()));
            let mut fields = Value::Object(fields);
            macros.expand_all(&mut fields)?;
            serde_json::from_value(fields).map_err(|error| Problem::Wrong(error.to_string()))
        };
        settings().map_err(|problem| match problem {
            Problem::NotHere(why) => Problem::NotHere(entry.wrong(why)),
            Problem::Wrong(why) => Problem::Wrong(entry.wrong(why)),
        })
    }
}

impl fmt::Debug for Presets {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Presets").field("source", &self.source).finish_non_exhaustive()
    }
}
