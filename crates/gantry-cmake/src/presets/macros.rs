//! Expands `${sourceDir}`, `$env{NAME}` and the other macros of a preset.

use std::env;
use std::path::Path;

use gantry_exec::Exec;
use serde_json::Value;

use super::budget::Budget;
use super::entry::{Entry, Problem};

/// How many variables one text may refer to, counting those that they refer to. More are taken
/// for a cycle.
const MOST_REFERENCES: u32 = 256;

/// What may stand between a macro's `$` and its `{`.
const NAMESPACES: [&str; 4] = ["", "env", "penv", "vendor"];

/// Everything that a macro's value can depend on.
#[derive(Clone, Copy)]
pub(super) struct Macros<'a> {
    pub(super) exec: &'a Exec,
    pub(super) budget: &'a Budget,
    pub(super) source: &'a Path,
    pub(super) file_dir: &'a Path,
    /// The preset that is being expanded. It is `None` for the path of an `include`.
    pub(super) preset: Option<&'a Entry>,
    pub(super) generator: &'a str,
}

impl<'a> Macros<'a> {
    pub(super) fn new(exec: &'a Exec, source: &'a Path, budget: &'a Budget) -> Self {
        Self { exec, budget, source, file_dir: source, preset: None, generator: "" }
    }

    /// Returns `text` with each macro replaced by its value.
    pub(super) fn expand(&self, text: &str) -> Result<String, Problem> {
        let mut references = 0;
        self.expand_counting(text, &mut references)
    }

    /// Expands every string in `value`.
    pub(super) fn expand_all(&self, value: &mut Value) -> Result<(), Problem> {
        match value {
            Value::String(text) => *text = self.expand(text)?,
            Value::Array(items) => {
                for item in items {
                    self.expand_all(item)?;
                }
            }
            Value::Object(fields) => {
                for field in fields.values_mut() {
                    self.expand_all(field)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Expands `text`, and adds to `references` each `$env{}` that this takes.
    fn expand_counting(&self, text: &str, references: &mut u32) -> Result<String, Problem> {
        let mut expanded = String::new();
        let mut rest = text;
        while let Some((before, after_dollar)) = rest.split_once('$') {
            expanded += before;
            let Some((namespace, inside)) = split_namespace(after_dollar) else {
                expanded.push('$');
                rest = after_dollar;
                continue;
            };
            let Some((name, after_macro)) = inside.split_once('}') else {
                return Err(Problem::Invalid(format!("a macro in `{text}` lacks its `}}`")));
            };
            let value = self.value(namespace, name, references)?;
            self.budget.spend(value.len()).map_err(Problem::Invalid)?;
            expanded += &value;
            rest = after_macro;
        }
        Ok(expanded + rest)
    }

    /// Returns the value of `$namespace{name}`.
    fn value(&self, namespace: &str, name: &str, references: &mut u32) -> Result<String, Problem> {
        let unknown = || Problem::Invalid(format!("there is no macro ${namespace}{{{name}}} here"));
        match namespace {
            "" => self.built_in(name).ok_or_else(unknown),
            "penv" if !name.is_empty() => Ok(self.process_variable(name)),
            "env" if !name.is_empty() => {
                let preset = self.preset.ok_or_else(unknown)?;
                self.preset_variable(preset, name, references)
            }
            "vendor" => Err(Problem::Unavailable(format!("only an IDE knows $vendor{{{name}}}"))),
            _ => Err(unknown()),
        }
    }

    /// Returns the value of `${name}`, if there is such a macro here.
    fn built_in(&self, name: &str) -> Option<String> {
        let value = match name {
            "sourceDir" => self.source.display().to_string(),
            "sourceParentDir" => self.source.parent().unwrap_or(self.source).display().to_string(),
            "sourceDirName" => self.source.file_name().unwrap_or_default().display().to_string(),
            "fileDir" => self.file_dir.display().to_string(),
            "presetName" => self.preset?.name.clone(),
            "generator" if self.preset.is_some() => self.generator.to_owned(),
            "hostSystemName" => rustix::system::uname().sysname().to_string_lossy().into_owned(),
            "dollar" => "$".to_owned(),
            "pathListSep" => ":".to_owned(),
            _ => return None,
        };
        Some(value)
    }

    /// Returns the value of `$env{name}`: the preset's own, or else the process's.
    fn preset_variable(
        &self,
        preset: &Entry,
        name: &str,
        references: &mut u32,
    ) -> Result<String, Problem> {
        if *references > MOST_REFERENCES {
            let cure = format!("write $penv{{{name}}} for the value from outside");
            return Err(Problem::Invalid(format!("$env{{{name}}} refers to itself; {cure}")));
        }
        *references += 1;
        let environment = preset.fields.get("environment");
        match environment.and_then(|environment| environment[name].as_str()) {
            Some(value) => self.expand_counting(value, references),
            None => Ok(self.process_variable(name)),
        }
    }

    /// Returns the value of `$penv{name}`, which is empty if the variable is not set.
    fn process_variable(&self, name: &str) -> String {
        // A dry run has no environment of its own, and must meet the conditions that a run would.
        if self.exec.is_dry_run() && !self.exec.vars().contains_key(name) {
            return env::var(name).unwrap_or_default();
        }
        self.exec.var(name).unwrap_or_default()
    }
}

/// Splits `env{NAME}...`, the text after a `$`, into `env` and `NAME}...`.
fn split_namespace(text: &str) -> Option<(&'static str, &str)> {
    NAMESPACES.into_iter().find_map(|namespace| {
        let inside = text.strip_prefix(namespace)?.strip_prefix('{')?;
        Some((namespace, inside))
    })
}
