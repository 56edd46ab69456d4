//! Writes a plan as the Rust of an xtask. It is laid out well enough to read, and rustfmt does the rest.

mod function;
mod helpers;
mod stage;
mod text;
mod trees;

use std::collections::{BTreeMap, BTreeSet};

use self::text::{chain, duration, indented};
pub(crate) use self::trees::switch;
use crate::Import;
use crate::names::{Taken, identifier};
use crate::translate::Plan;

/// Rust's keywords, and the names that the prelude and the written code have a use for.
const RESERVED: &str = "abstract as async await become box break const continue crate do dyn else \
    enum extern false final fn for gen if impl in let loop macro match mod move mut override priv \
    pub ref return self static struct super trait true try type typeof unsafe unsized use virtual \
    where while yield by_hand changed cx drop earlier foo baz quux hours main minutes on_branch on_schedule \
    on_tag pipeline start tests tree v";

struct Writer<'a> {
    /// The Jenkinsfile's text and its name.
    original: &'a str,
    file_name: &'a str,
    variant_of: &'a dyn Fn(&str) -> String,
    /// The calls that every tree of the project gets after its own.
    extra_calls: &'a [String],
    denies_warnings: bool,
    /// Whether volumes go in the stages, since no site file is written.
    keeps_volumes: bool,
    /// The names of functions and constants.
    names: Taken,
    /// The function that is being written.
    function: String,
    /// Whether that function works in its own copy of the checkout.
    has_own_copy: bool,
    /// The name of the constant for each long text.
    constants: BTreeMap<String, String>,
    /// The definitions of those that are not yet written.
    new_constants: String,
    /// The function that trees of each name may start from.
    shared: BTreeMap<String, trees::Shared>,
    helpers: BTreeSet<&'static str>,
    uses_options: bool,
}

/// Returns the text of `main.rs`, and that of `jenkins.rs` if it needs one.
pub(crate) fn sources(
    import: &Import,
    variant_of: &dyn Fn(&str) -> String,
    extra_calls: &[String],
    keeps_volumes: bool,
) -> (String, Option<String>) {
    let plan = &import.plan;
    let mut writer = Writer {
        original: &import.text,
        file_name: &import.file_name,
        variant_of,
        extra_calls,
        denies_warnings: plan.settings.warning_gate.is_some(),
        keeps_volumes,
        names: Taken::of(RESERVED.split_whitespace().chain(helpers::names())),
        function: String::new(),
        has_own_copy: false,
        constants: BTreeMap::new(),
        new_constants: String::new(),
        shared: BTreeMap::new(),
        helpers: BTreeSet::new(),
        uses_options: false,
    };
    let functions: Vec<_> =
        plan.stages.iter().map(|stage| writer.function_name(&stage.name)).collect();
    let bodies: Vec<_> = plan.stages.iter().map(|stage| &stage.body).collect();
    let shared = writer.share_settings(&bodies);
    let shared = writer.with_constants(&shared);
    let pipeline = writer.pipeline(plan, &import.report.pipeline, &functions);
    let mut items = writer.with_constants(&format!("\n{pipeline}")) + &shared;
    // A stage has constants of its own, so that it can be changed by itself.
    let common_constants = writer.constants.clone();
    for (stage, function) in plan.stages.iter().zip(functions) {
        writer.constants.clone_from(&common_constants);
        writer.function = function;
        writer.has_own_copy = stage.body.has_own_copy;
        let code = writer.stage(stage);
        items += &writer.with_constants(&format!("\n{code}"));
    }
    for (method, body) in plan.hooks.iter().filter(|(_, body)| !body.actions.is_empty()) {
        writer.function = format!("on_{method}");
        writer.has_own_copy = false;
        let code = indented(&(function::statements(&mut writer, body) + "Ok(())"));
        items += &writer.with_constants(&format!(
            "\nfn on_{method}(cx: &Context) -> Result<()> {{\n{code}}}\n"
        ));
    }
    let helpers = (!writer.helpers.is_empty()).then(|| helpers::source(&writer.helpers));
    (writer.head() + &items, helpers)
}

impl Writer<'_> {
    fn function_name(&mut self, stage: &str) -> String {
        let mut name = identifier(stage, "stage");
        if self.names.has(&name) || name.starts_with("on_") {
            name += "_stage";
        }
        self.names.unique(&name, "_")
    }

    /// `code`, after the constants that it is the first to use.
    fn with_constants(&mut self, code: &str) -> String {
        match std::mem::take(&mut self.new_constants) {
            constants if constants.is_empty() => code.to_owned(),
            constants => format!("\n{constants}{code}"),
        }
    }

    fn head(&self) -> String {
        let mut modules = "mod options;\n".to_owned();
        let mut imports = "use gantry_ci::prelude::*;\n".to_owned();
        if !self.helpers.is_empty() {
            modules.insert_str(0, "mod jenkins;\n");
            let names = Vec::from_iter(self.helpers.iter().copied()).join(", ");
            imports += &if self.helpers.len() == 1 {
                format!("use jenkins::{names};\n")
            } else {
                format!("use jenkins::{{{names}}};\n")
            };
        }
        if self.uses_options {
            imports += "use options::Opt;\n";
        }
        format!(
            "//! This project's CI. `cargo xtask ci` runs it, and `cargo xtask ci --dry-run` shows its commands.\n\
             //! To add a stage, copy a function and list it in a wave. A `?` ends the stage if the step failed.\n\
             \n{modules}\n{imports}\nfn main() -> ExitCode {{\n    Xtask::new([pipeline()]).main()\n}}\n"
        )
    }

    fn pipeline(&mut self, plan: &Plan, name: &str, functions: &[String]) -> String {
        let settings = &plan.settings;
        let mut calls = vec![format!("Pipeline::new({name:?})")];
        calls.extend(self.env(&plan.env));
        calls.extend(plan.secrets.iter().map(|name| format!(".secret({name:?})")));
        calls.extend(settings.concurrency.map(|kind| format!(".concurrency(Concurrency::{kind})")));
        calls.extend(settings.timeout.map(|seconds| format!(".timeout({})", duration(seconds))));
        let mut triggers = Vec::new();
        for (kind, texts) in [("Schedule", &settings.schedules), ("Comment", &settings.phrases)] {
            triggers.extend(texts.iter().map(|text| format!("Trigger::{kind}({text:?}.into())")));
        }
        if !triggers.is_empty() {
            calls.push(format!(
                ".triggers([Trigger::Push, Trigger::PullRequest, {}])",
                triggers.join(", ")
            ));
        }

        let mut variables = String::new();
        let mut waves: BTreeMap<usize, Vec<String>> = BTreeMap::new();
        for (index, stage) in plan.stages.iter().enumerate() {
            let function = &functions[index];
            let earlier = stage.follows.map(|earlier| format!("&{}", functions[earlier]));
            let mut call = format!("{function}({})", earlier.unwrap_or_default());
            // A stage that another borrows must be made before either is moved into its wave.
            if stage.follows.is_some()
                || plan.stages.iter().any(|other| other.follows == Some(index))
            {
                variables += &format!("let {function} = {call};\n");
                call.clone_from(function);
            }
            waves.entry(stage.wave).or_default().push(call);
        }
        if !variables.is_empty() {
            variables.insert_str(0, "// A stage that is given an earlier one runs on the same machine, and sees its files.\n");
        }
        calls.extend(waves.values().map(|stages| format!(".wave([{}])", stages.join(", "))));
        for (method, _) in plan.hooks.iter().filter(|(_, body)| !body.actions.is_empty()) {
            calls.push(format!(".{method}(|cx, _| on_{method}(cx))"));
        }
        format!("fn pipeline() -> Pipeline {{\n{}}}\n", indented(&(variables + &chain(&calls))))
    }
}
