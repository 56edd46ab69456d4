//! Writes `jenkins.rs`, with the few functions by which imported stages do what Jenkins' steps did.
//!
//! Their text is in `helpers/`. An xtask gets only those that it calls, so that none is dead code.

use std::collections::BTreeSet;

struct Helper {
    name: &'static str,
    text: &'static str,
    /// The other helpers that it calls.
    calls: &'static [&'static str],
    imports: &'static [&'static str],
}

macro_rules! helper {
    ($name:literal, calls $calls:expr, imports $imports:expr) => {
        Helper {
            name: $name,
            text: include_str!(concat!("helpers/", $name, ".rs.in")),
            calls: &$calls,
            imports: &$imports,
        }
    };
}

/// Each calls only those below it.
#[rustfmt::skip]
const HELPERS: [Helper; 22] = [
    helper!("to_do", calls ["fail"], imports []),
    helper!("expect_plain", calls [], imports []),
    helper!("fail", calls [], imports []),
    helper!("sh", calls ["shell"], imports []),
    helper!("shell", calls ["build_variables"], imports []),
    helper!("retry", calls [], imports []),
    helper!("target", calls [], imports ["gantry_ci::cmake::Built"]),
    helper!("copy", calls [], imports []),
    helper!("copy_checkout", calls ["workspace"], imports ["gantry_ci::exec::Exec"]),
    helper!("in_workspace", calls ["workspace"], imports []),
    helper!("workspace", calls [], imports ["std::path::PathBuf"]),
    helper!("hold_checkout", calls [], imports ["std::fs::File"]),
    helper!("record_reports", calls ["find"], imports ["std::time::SystemTime"]),
    helper!("expect_files", calls ["find"], imports []),
    helper!("find", calls [], imports ["std::collections::BTreeSet", "std::path::PathBuf"]),
    helper!("var", calls [], imports []),
    helper!("build_var", calls ["build_variables"], imports []),
    helper!("build_variables", calls ["branch"], imports ["std::collections::BTreeMap"]),
    helper!("is_branch", calls ["branch"], imports []),
    helper!("branch", calls ["is_pull_request"], imports []),
    helper!("is_pull_request", calls ["setting"], imports []),
    helper!("setting", calls [], imports []),
];

pub(super) fn names() -> impl Iterator<Item = &'static str> {
    HELPERS.iter().map(|helper| helper.name)
}

/// The whole file, with the `called` helpers and those that they call.
pub(super) fn source(called: &BTreeSet<&'static str>) -> String {
    let mut needed = called.clone();
    let mut imports = BTreeSet::new();
    let mut functions = String::new();
    for helper in &HELPERS {
        if needed.contains(helper.name) {
            needed.extend(helper.calls);
            imports.extend(helper.imports.iter().copied());
            functions += &format!("\n{}", helper.text);
        }
    }
    if functions.contains("&Context") {
        imports.insert("gantry_ci::prelude::*");
    }
    let mut source =
        "//! What Jenkins did for the stages. Remove each function once nothing calls it.\n"
            .to_owned();
    for start in ["std::", "gantry_ci::"] {
        let group = imports.iter().filter(|path| path.starts_with(start));
        let lines: String = group.map(|path| format!("use {path};\n")).collect();
        if !lines.is_empty() {
            source += &format!("\n{lines}");
        }
    }
    source + &functions
}
