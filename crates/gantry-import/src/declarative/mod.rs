//! Reads Groovy's statements as a declarative pipeline.
//!
//! Each reader takes only the shapes that it knows, with the arguments that it knows. All else
//! becomes a gap, which is a step that fails. Only a file with no pipeline in it is an error.

mod agent;
mod docker;
mod options;
mod pasting;
mod publishers;
mod scope;
mod stages;
mod steps;
mod when;

use std::collections::BTreeSet;
use std::rc::Rc;

use self::scope::{Constant, Scope};
use crate::error::Error;
use crate::groovy::{Call, Expr, Kind, Origin, Statement};
use crate::model::{Pipeline, Step};
use crate::report::Remarks;

const MANUAL: &str = "\"By hand\" in Gantry's docs/jenkins.md shows how to translate it";

struct Reader<'a> {
    /// The whole file.
    text: &'a str,
    notes: &'a mut Remarks,
    /// The functions that the file defines. They may hide Jenkins' steps.
    functions: BTreeSet<String>,
    warning_gate: Option<Origin>,
    empties_workspace: bool,
    workspaces: usize,
    stages: usize,
}

/// Fails if the file has no declarative pipeline, or one that Jenkins would refuse for its shape.
pub(crate) fn read(
    text: &str,
    statements: &[Statement],
    name: &str,
    notes: &mut Remarks,
) -> Result<Pipeline, Error> {
    let is_pipeline = |call: &Call| call.name == "pipeline" && call.block.is_some();
    let Some(position) = statements.iter().position(|it| it.call().is_some_and(is_pipeline)) else {
        return Err(refusal(statements));
    };
    let mut reader = Reader {
        text,
        notes,
        functions: BTreeSet::new(),
        warning_gate: None,
        empties_workspace: false,
        workspaces: 0,
        stages: 0,
    };
    let mut scope = Scope::new(name);
    let mut gaps = Vec::new();
    for (index, statement) in statements.iter().enumerate() {
        if index != position && reader.top_level(statement, index < position, &mut scope).is_none()
        {
            gaps.push(scope.gap(statement.origin, "Groovy outside the pipeline is not translated"));
        }
    }
    reader.pipeline(&statements[position], scope, gaps)
}

fn refusal(statements: &[Statement]) -> Error {
    for statement in statements {
        let is_library = matches!(&statement.kind, Kind::Declaration(name) if name == "Library")
            || statement.call().is_some_and(|call| call.name == "library");
        if is_library {
            let why = format!("the pipeline comes from a shared library, which is code; {MANUAL}");
            return Error::at(statement.origin.line, why);
        }
    }
    let code = statements.iter().find(|statement| matches!(statement.kind, Kind::Expr(_)));
    match code.or(statements.first()) {
        Some(first) => {
            let why = format!("this is a scripted pipeline, with no `pipeline {{ }}`; {MANUAL}");
            Error::at(first.origin.line, why)
        }
        None => Error::at(1, "the file is empty; name the one that has `pipeline { }`"),
    }
}

impl Reader<'_> {
    /// Takes a statement beside the pipeline, if it only defines something.
    fn top_level(
        &mut self,
        statement: &Statement,
        is_before: bool,
        scope: &mut Scope,
    ) -> Option<()> {
        match &statement.kind {
            Kind::Function(name) | Kind::Assign(name, Expr::Closure(_)) => {
                self.functions.insert(name.clone());
            }
            Kind::Assign(name, value) if is_before && !name.contains('.') => {
                // Whatever uses a list or a map is a gap, so the definition need not be one.
                let is_data = matches!(value, Expr::List(_))
                    || value.call().is_some_and(|map| map.name.is_empty());
                if !is_data {
                    let text = scope.text(value)?;
                    let constant = Constant { text, is_string: scope.is_string(value) };
                    Rc::make_mut(&mut scope.constants).insert(name.clone(), constant);
                }
            }
            Kind::Declaration(name) if name == "Library" => {
                let note = "the shared library is not read, so each step from it is to do";
                self.notes.add(statement.origin.line, note);
            }
            Kind::Declaration(name) if ["import", "NonCPS", "Field"].contains(&name.as_str()) => {}
            _ => return None,
        }
        Some(())
    }

    fn pipeline(
        &mut self,
        statement: &Statement,
        mut scope: Scope,
        mut gaps: Vec<Step>,
    ) -> Result<Pipeline, Error> {
        let known = ["agent", "environment", "options", "parameters", "post", "stages", "triggers"];
        let sections = Sections::of(statement, &known, &scope, &mut gaps);
        let mut pipeline = Pipeline::default();
        for parameter in sections.body("parameters") {
            if self.parameter(parameter, &mut scope).is_none() {
                gaps.push(scope.gap(parameter.origin, "this parameter is not translated"));
            }
        }
        self.environment(sections.body("environment"), &mut scope, &mut gaps);
        for option in sections.body("options") {
            if self.pipeline_option(option, &scope, &mut pipeline).is_none() {
                gaps.push(scope.gap(option.origin, "this option is not translated"));
            }
        }
        for trigger in sections.body("triggers") {
            if self.trigger(trigger, &scope, &mut pipeline).is_none() {
                gaps.push(scope.gap(trigger.origin, "this trigger is not translated"));
            }
        }
        pipeline.env = Rc::clone(&scope.env);
        if let Some(agent) = sections.get("agent") {
            pipeline.agent = self.agent(agent, &pipeline.agent, &mut scope, &mut gaps);
        }
        if sections.body("stages").is_empty() {
            let why = "the pipeline has no stages; it needs `stages { stage('Name') { } }`";
            return Err(Error::at(statement.origin.line, why));
        }
        let outer = stages::Outer::new(scope.clone(), Rc::clone(&pipeline.agent));
        pipeline.stages = self.stages(sections.body("stages"), &outer)?;
        pipeline.post = self.post(sections.body("post"), &scope, true);
        pipeline.warning_gate = self.warning_gate;
        pipeline.empties_workspace = self.empties_workspace;
        pipeline.gaps = gaps;
        Ok(pipeline)
    }
}

/// The sections of a block, such as `agent` and `steps`, each of which may appear once.
struct Sections<'a>(Vec<(&'a str, &'a Statement)>);

impl<'a> Sections<'a> {
    /// Takes the `known` sections of `block`, and adds a gap for anything else in it.
    fn of(block: &'a Statement, known: &[&str], scope: &Scope, gaps: &mut Vec<Step>) -> Self {
        let mut sections = Self(Vec::new());
        for statement in block.call().map_or(&[][..], Call::body) {
            let Some(call) = statement.call() else {
                gaps.push(scope.gap(statement.origin, "Groovy is not translated"));
                continue;
            };
            let name = call.name.as_str();
            let is_block = call.block.is_some() && call.positional.is_empty();
            let has_shape = is_block || name == "agent" || name == "failFast";
            if known.contains(&name) && has_shape && sections.get(name).is_none() {
                sections.0.push((name, statement));
            } else {
                gaps.push(scope.gap(statement.origin, format!("`{name}` is not translated")));
            }
        }
        sections
    }

    fn get(&self, name: &str) -> Option<&'a Statement> {
        self.0.iter().find(|(own, _)| *own == name).map(|(_, statement)| *statement)
    }

    fn body(&self, name: &str) -> &'a [Statement] {
        self.get(name).and_then(Statement::call).map_or(&[], Call::body)
    }
}

/// Whether Gantry takes a stage with the settings that `set` gives it.
fn is_accepted(set: impl FnOnce(gantry_pipeline::Stage) -> gantry_pipeline::Stage) -> bool {
    let stage = set(gantry_pipeline::Stage::new("trial", |_| Ok(())));
    gantry_pipeline::Pipeline::new("trial").wave([stage]).check().is_ok()
}
