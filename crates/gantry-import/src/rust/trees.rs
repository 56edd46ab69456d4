//! Writes a tree's settings as typed calls, and puts those that stages share into one function.

use std::collections::{BTreeMap, BTreeSet};

use super::Writer;
use super::text::{chain, indented};
use crate::names::identifier;
use crate::translate::actions::{Body, Tree};
use crate::translate::bare_name;
use crate::value::{Piece, Value};

/// A function for fewer settings would hide more than it saves.
const LEAST_SHARED: usize = 2;
const BUILD_TYPES: [&str; 4] = ["Debug", "Release", "RelWithDebInfo", "MinSizeRel"];
const STANDARDS: [&str; 6] = ["11", "14", "17", "20", "23", "26"];
const COMPILERS: [(&str, &str); 5] = [
    ("CMAKE_CXX_COMPILER", "cxx"),
    ("CMAKE_C_COMPILER", "c"),
    ("CMAKE_Fortran_COMPILER", "fortran"),
    ("CMAKE_CUDA_COMPILER", "cuda"),
    ("CMAKE_HIP_COMPILER", "hip"),
];
const FLAGS: [(&str, &str); 6] = [
    ("CMAKE_CXX_FLAGS", "cxx_flags"),
    ("CMAKE_C_FLAGS", "c_flags"),
    ("CMAKE_Fortran_FLAGS", "fortran_flags"),
    ("CMAKE_CUDA_FLAGS", "cuda_flags"),
    ("CMAKE_HIP_FLAGS", "hip_flags"),
    ("CMAKE_EXE_LINKER_FLAGS", "linker_flags"),
];

/// A call on a tree, or one item of the list that a call takes.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Setting {
    /// The calls are written in this order.
    kind: Kind,
    method: &'static str,
    argument: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Compiler,
    Plain,
    /// One of several whose order matters.
    InOrder,
    Flag,
    Enable,
    Disable,
    Variable,
}

/// A function that starts the trees that have all of its settings.
#[derive(Debug)]
pub(super) struct Shared {
    function: String,
    settings: Vec<Setting>,
}

/// Whether a variable is one of the project's own switches, and if so whether it is on.
pub(crate) fn switch(name: &str, value: &Value) -> Option<bool> {
    let is_typed_otherwise = name.split_once(':').is_some_and(|(_, kind)| kind != "BOOL");
    let is_cmakes = name.starts_with("CMAKE_") || bare_name(name) == "BUILD_SHARED_LIBS";
    if is_typed_otherwise
        || is_cmakes
        || !crate::names::is_variable(&bare_name(name).replace('-', "_"))
    {
        return None;
    }
    match value.text()?.to_uppercase().as_str() {
        "ON" => Some(true),
        "OFF" => Some(false),
        _ => None,
    }
}

fn is_ccache(name: &str, value: &Value) -> bool {
    name.starts_with("CMAKE_")
        && name.ends_with("_COMPILER_LAUNCHER")
        && value.text() == Some("ccache")
}

impl Writer<'_> {
    /// All settings of a tree of `body`, but for its source and what it is built against.
    pub(super) fn settings(&mut self, tree: &Tree, body: &Body) -> Vec<Setting> {
        let mut settings = Vec::new();
        let mut add = |kind, method, argument: &str| {
            settings.push(Setting { kind, method, argument: argument.to_owned() })
        };
        let uses_ccache = |tree: &Tree| {
            tree.defines.iter().any(|(name, value)| is_ccache(bare_name(name), value))
        };
        if tree.is_ninja {
            add(Kind::Plain, "generator", "Generator::Ninja");
        } else if tree.progress.has_other_targets {
            // A project's own targets often call make.
            add(Kind::Plain, "generator", "Generator::Make");
        }
        if uses_ccache(tree) {
            add(Kind::Plain, "ccache", "Ccache::Required");
        } else if body.trees.iter().any(uses_ccache) {
            // Whoever gave ccache to one tree and not to another had a reason.
            add(Kind::Plain, "ccache", "Ccache::Off");
        }
        if self.denies_warnings && tree.repository.is_none() {
            add(Kind::Plain, "deny_warnings", "");
        }
        for file in &tree.initial_caches {
            add(Kind::InOrder, "initial_cache", &self.value(file, "cache"));
        }
        for (name, value) in &tree.env {
            add(Kind::Variable, "env", &format!("{name:?}, {}", self.value(value, name)));
        }
        for (name, value) in
            tree.defines.iter().filter(|(name, value)| !is_ccache(bare_name(name), value))
        {
            settings.extend(self.define(name, value, tree.repository.is_none()));
        }
        settings.sort_by_key(|setting| setting.kind);
        settings
    }

    fn define(&mut self, name: &str, value: &Value, is_project: bool) -> Vec<Setting> {
        let one = |kind, method, argument: String| vec![Setting { kind, method, argument }];
        let bare = bare_name(name);
        let text = value.text().unwrap_or_default();
        let method_in = |table: &[(&str, &'static str)]| {
            table.iter().find(|(it, _)| *it == bare).map(|(_, method)| *method)
        };
        if let Some(is_on) = switch(name, value)
            && is_project
        {
            let option = format!("Opt::{}", (self.variant_of)(bare));
            self.uses_options = true;
            return if is_on {
                one(Kind::Enable, "enable", option)
            } else {
                one(Kind::Disable, "disable", option)
            };
        }
        if let Some(method) = method_in(&COMPILERS)
            && value.text() != Some("")
            && !value.contains(";")
        {
            let compiler = self.value(value, method);
            let is_taken_as_it_is = matches!(value.pieces(), [Piece::Text(_)])
                || compiler.starts_with("cx.source().join");
            return one(
                Kind::Compiler,
                method,
                if is_taken_as_it_is { compiler } else { format!("Want::named({compiler})") },
            );
        }
        let list = match method_in(&FLAGS) {
            Some(method) if !text.contains(['"', '\'', '\\']) => {
                Some((method, Vec::from_iter(text.split_whitespace())))
            }
            None if bare == "CMAKE_CXX_CLANG_TIDY" => {
                Some(("clang_tidy", text.split(';').filter(|it| !it.is_empty()).collect()))
            }
            _ => None,
        };
        if let Some((method, items)) = list.filter(|(_, items)| !items.is_empty()) {
            return items
                .into_iter()
                .map(|it| Setting { kind: Kind::Flag, method, argument: self.text(it, "flag") })
                .collect();
        }
        match bare {
            "CMAKE_BUILD_TYPE" if BUILD_TYPES.contains(&text) => {
                one(Kind::Plain, "build_type", text.to_owned())
            }
            "CMAKE_CXX_STANDARD" if STANDARDS.contains(&text) => {
                one(Kind::Plain, "standard", format!("Cxx{text}"))
            }
            "BUILD_SHARED_LIBS" if text.eq_ignore_ascii_case("ON") => {
                one(Kind::Plain, "shared_libs", String::new())
            }
            _ => one(Kind::Variable, "define", format!("{name:?}, {}", self.value(value, bare))),
        }
    }

    /// Finds what the trees of each name have in common, and returns the functions for that.
    pub(super) fn share_settings(&mut self, bodies: &[&Body]) -> String {
        let mut by_name: BTreeMap<&str, Vec<Vec<Setting>>> = BTreeMap::new();
        for body in bodies {
            for tree in body.trees.iter().filter(|tree| tree.repository.is_none()) {
                by_name.entry(&tree.name).or_default().push(self.settings(tree, body));
            }
        }
        let mut functions = String::new();
        for (name, trees) in by_name {
            let settings = most_shared(&trees);
            if settings.len() < LEAST_SHARED {
                continue;
            }
            let function = self.names.unique(&format!("{}_tree", identifier(name, "the")), "_");
            let body =
                indented(&chain(&[vec![format!("cx.cmake({name:?})")], calls(&settings)].concat()));
            functions += &format!(
                "\n/// The settings that several stages share.\nfn {function}(cx: &Context) -> Tree {{\n{body}}}\n"
            );
            self.shared.insert(name.to_owned(), Shared { function, settings });
        }
        functions
    }

    /// The calls that start a tree and give it its settings.
    pub(super) fn tree_calls(&mut self, tree: &Tree, body: &Body) -> Vec<String> {
        let mut settings = self.settings(tree, body);
        let mut start = format!("cx.cmake({:?})", tree.name);
        if let Some(shared) = self.shared.get(&tree.name)
            && let Some(rest) = without(&settings, &shared.settings)
        {
            start = format!("{}(cx)", shared.function);
            settings = rest;
        }
        let source =
            tree.source.iter().map(|source| format!(".source({})", self.value(source, "source")));
        [vec![start], source.collect(), calls(&settings)].concat()
    }
}

pub(super) fn calls(settings: &[Setting]) -> Vec<String> {
    let is_list =
        |setting: &Setting| matches!(setting.kind, Kind::Flag | Kind::Enable | Kind::Disable);
    let mut calls = Vec::new();
    for items in settings.chunk_by(|a, b| a.method == b.method && is_list(a)) {
        let arguments = Vec::from_iter(items.iter().map(|item| item.argument.as_str())).join(", ");
        let arguments = if is_list(&items[0]) { format!("[{arguments}]") } else { arguments };
        calls.push(format!(".{}({arguments})", items[0].method));
    }
    calls
}

/// What is left of `settings` for a tree that starts with `shared`, if it can start so.
fn without(settings: &[Setting], shared: &[Setting]) -> Option<Vec<Setting>> {
    let mut rest = settings.to_vec();
    for setting in shared {
        let keeps_order = matches!(setting.kind, Kind::Flag | Kind::InOrder);
        let position = rest
            .iter()
            .position(|it| if keeps_order { it.method == setting.method } else { it == setting })?;
        if rest.remove(position) != *setting {
            return None;
        }
    }
    Some(rest)
}

/// The settings whose function saves the most repetition. A tree that lacks one does without it.
fn most_shared(trees: &[Vec<Setting>]) -> Vec<Setting> {
    let mut counts: BTreeMap<&Setting, usize> = BTreeMap::new();
    for setting in trees.iter().flat_map(BTreeSet::from_iter) {
        *counts.entry(setting).or_default() += 1;
    }
    let mut by_count = Vec::from_iter(counts.into_iter().filter(|(_, count)| *count > 1));
    by_count.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
    let mut members = Vec::from_iter(trees);
    let mut best = Vec::new();
    let mut best_saving = 0;
    for (setting, _) in by_count {
        let count_before = members.len();
        members.retain(|tree| tree.contains(setting));
        if members.len() < 2 {
            break;
        }
        if members.len() == count_before && best_saving > 0 {
            continue;
        }
        let common = common_to(&members);
        let saving = common.len() * (members.len() - 1);
        if saving > best_saving {
            best = common;
            best_saving = saving;
        }
    }
    best
}

fn common_to(trees: &[&Vec<Setting>]) -> Vec<Setting> {
    let mut rests: Vec<_> = trees.iter().map(|tree| tree.to_vec()).collect();
    let mut common = Vec::new();
    for setting in trees[0] {
        let shorter: Option<_> =
            rests.iter().map(|rest| without(rest, std::slice::from_ref(setting))).collect();
        if let Some(shorter) = shorter {
            rests = shorter;
            common.push(setting.clone());
        }
    }
    common
}
