//! Names a project's CMake options in Rust, and reads and writes the source of their enum.

use std::collections::{BTreeMap, BTreeSet};

use crate::cmake_lists::{Project, Switch, VERBS};
use crate::names::{unique, words};

/// The file that holds the enum.
pub(crate) const FILE: &str = "xtask/src/options.rs";
/// The first line of that file, by which Gantry knows that it may rewrite it.
pub(crate) const HEADER: &str = "//! The project's CMake options. `gantry options` rewrites this list, and keeps renamed variants.\n";

/// Many projects start all their options with one verb, of which Clippy would complain.
const ALLOW: &str = "#[allow(clippy::enum_variant_names)]";
/// The help text of an option that only an imported Jenkinsfile names. Stages use it, so it stays.
const IMPORTED: &str = "The Jenkinsfile set this option.";

/// Each option's name in Rust, by its name in CMake.
#[derive(Default)]
pub(crate) struct Variants(BTreeMap<String, String>);

impl Variants {
    /// Reads the variants from what [`Self::source`] wrote, which the user may have renamed.
    pub(crate) fn parse(source: &str) -> Self {
        let mut variants = BTreeMap::new();
        for line in source.lines() {
            if let Some((variant, rest)) = line.trim().split_once(" = \"")
                && !variant.starts_with("//")
                && let Some((option, _)) = rest.rsplit_once('"')
            {
                variants.insert(option.to_owned(), variant.to_owned());
            }
        }
        Self(variants)
    }

    /// The options' names in CMake.
    pub(crate) fn options(&self) -> BTreeSet<String> {
        self.0.keys().cloned().collect()
    }

    /// The Rust name of `option`. Panics if it is not one of these options.
    pub(crate) fn of(&self, option: &str) -> &str {
        &self.0[option]
    }

    /// Adds and removes variants to match the project. None is renamed, since stages use them.
    pub(crate) fn update(&mut self, project: &Project) {
        self.0.retain(|option, _| project.options.contains_key(option));
        let mut taken: BTreeSet<_> = self.0.values().cloned().collect();
        taken.insert("Self".to_owned());
        let prefix = whole_prefix(project);
        for option in project.options.keys() {
            if !self.0.contains_key(option) {
                let variant = unique(&variant_name(option, &prefix), "", &mut taken);
                self.0.insert(option.clone(), variant);
            }
        }
    }

    /// The whole text of [`FILE`].
    pub(crate) fn source(&self, project: &Project) -> String {
        let mut source = format!(
            "{HEADER}\ngantry_ci::prelude::options! {{\n    {ALLOW}\n    pub enum Opt {{\n"
        );
        for (option, variant) in &self.0 {
            let help = one_line(&project.options[option].help);
            if !help.is_empty() && !help.contains("${") {
                source += &format!("        /// {help}\n");
            }
            source += &format!("        {variant} = {option:?},\n");
        }
        source + "    }\n}\n"
    }
}

/// Adds the options that a Jenkinsfile sets, of which the project may declare some only at times.
pub(crate) fn add_imported<'a>(project: &mut Project, options: impl IntoIterator<Item = &'a str>) {
    for option in options {
        let switch = Switch { help: IMPORTED.to_owned(), ..Switch::default() };
        project.options.entry(option.to_owned()).or_insert(switch);
    }
}

/// The options that [`add_imported`] added, in what [`Variants::source`] wrote.
pub(crate) fn imported_in(source: &str) -> impl Iterator<Item = &str> {
    source.split(IMPORTED).skip(1).filter_map(|after| after.split('"').nth(1))
}

/// The option's name in camel case, without the project's `prefix`.
fn variant_name(option: &str, prefix: &[String]) -> String {
    let mut words = words(option);
    if words.len() > prefix.len() && words.starts_with(prefix) {
        words.drain(..prefix.len());
    }
    let mut name = String::new();
    for word in &words {
        let (initial, rest) = word.split_at(1);
        name += initial;
        name += &rest.to_lowercase();
    }
    if name.starts_with(char::is_alphabetic) { name } else { format!("Opt{name}") }
}

fn one_line(text: &str) -> String {
    let parts = text.split(|c: char| c.is_whitespace() || c.is_control());
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The words before the project's options. There are two in `KokkosKernels_ENABLE_TESTS`.
fn whole_prefix(project: &Project) -> Vec<String> {
    let Some(first) = common_prefix(project) else { return Vec::new() };
    let heads = project.options.keys().filter_map(|option| Some(words(option.split_once('_')?.0)));
    let mut heads: BTreeSet<_> = heads.filter(|head| head.first() == Some(&first)).collect();
    match heads.pop_first() {
        Some(only) if heads.is_empty() => only,
        _ => vec![first],
    }
}

/// The word that the project puts before its options: its name, or what most of them start with.
fn common_prefix(project: &Project) -> Option<String> {
    let first_words: Vec<_> =
        project.options.keys().filter_map(|option| words(option).into_iter().next()).collect();
    for word in &first_words {
        let count = first_words.iter().filter(|other| *other == word).count();
        let starts_most = count > 1 && 2 * count > first_words.len();
        let is_verb = VERBS.contains(&word.as_str());
        if word.eq_ignore_ascii_case(&project.name) || (starts_most && !is_verb) {
            return Some(word.clone());
        }
    }
    None
}
