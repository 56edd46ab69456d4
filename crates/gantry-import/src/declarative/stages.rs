//! Reads `stage`, `parallel` and `matrix`, and hands down to each stage what it inherits.

use std::rc::Rc;

use super::options::{FAIL_FAST, seconds};
use super::scope::Scope;
use super::{Reader, Sections, when};
use crate::error::Error;
use crate::groovy::{Call, Expr, Statement};
use crate::model::{Agent, Condition, Limit, Node, Post, Stage, Step, StepKind, Variable};
use crate::names::is_variable;

/// A matrix multiplies its stages, so a small file could ask for millions.
const MOST_STAGES: usize = 500;
const SECTIONS: [&str; 12] = [
    "agent",
    "axes",
    "environment",
    "excludes",
    "failFast",
    "matrix",
    "options",
    "parallel",
    "post",
    "stages",
    "steps",
    "when",
];

/// What a stage inherits from those around it.
#[derive(Clone)]
pub(super) struct Outer {
    scope: Scope,
    agent: Rc<Agent>,
    prefix: Vec<String>,
    conditions: Vec<Condition>,
    limits: Vec<Limit>,
    retries: Option<u32>,
    /// What was not understood. It fails each stage inside, before any step.
    gaps: Vec<Step>,
}

/// The name of each axis of a matrix, with one of its values.
type Cell = Vec<(String, String)>;

impl Outer {
    pub(super) fn new(scope: Scope, agent: Rc<Agent>) -> Self {
        Self {
            scope,
            agent,
            prefix: Vec::new(),
            conditions: Vec::new(),
            limits: Vec::new(),
            retries: None,
            gaps: Vec::new(),
        }
    }

    fn stage(
        &self,
        statement: &Statement,
        title: &str,
        steps: Vec<Step>,
        post: Post,
    ) -> Box<Stage> {
        Box::new(Stage {
            origin: statement.origin,
            title: title.to_owned(),
            prefix: self.prefix.clone(),
            agent: Rc::clone(&self.agent),
            env: Rc::clone(&self.scope.env),
            conditions: self.conditions.clone(),
            limits: self.limits.clone(),
            is_advisory: false,
            steps: [self.gaps.clone(), steps].concat(),
            post,
        })
    }
}

impl Reader<'_> {
    pub(super) fn stages(
        &mut self,
        statements: &[Statement],
        outer: &Outer,
    ) -> Result<Vec<Node>, Error> {
        let mut nodes = Vec::new();
        for statement in statements {
            self.count_stage(statement)?;
            let call = statement.call().filter(|call| call.name == "stage" && call.block.is_some());
            let Some(name) = call.and_then(|call| call.main("name")) else {
                let why = "a stage must stand here, written as `stage('Name') { }`";
                return Err(Error::at(statement.origin.line, why));
            };
            let title = outer.scope.text(name).unwrap_or_else(|| "stage".to_owned());
            let mut inner = outer.clone();
            inner.scope.set("STAGE_NAME", Variable::Implied(title.clone()));
            nodes.extend(self.stage(statement, &title, inner)?);
        }
        Ok(nodes)
    }

    fn count_stage(&mut self, statement: &Statement) -> Result<(), Error> {
        self.stages += 1;
        if self.stages > MOST_STAGES {
            let why =
                format!("the pipeline has more than {MOST_STAGES} stages; import it in parts");
            return Err(Error::at(statement.origin.line, why));
        }
        Ok(())
    }

    /// Reads a stage, or one cell of a matrix. Returns `None` for one that never runs.
    fn stage(
        &mut self,
        statement: &Statement,
        title: &str,
        mut own: Outer,
    ) -> Result<Option<Node>, Error> {
        let line = statement.origin.line;
        let sections = Sections::of(statement, &SECTIONS, &own.scope, &mut own.gaps);
        self.apply_sections(&sections, &mut own);
        if own.conditions.contains(&Condition::Fixed(false)) {
            self.notes.add(line, "a stage whose `when` can never hold is left out");
            return Ok(None);
        }
        let post = self.post(sections.body("post"), &own.scope, false);
        let contents = ["steps", "stages", "parallel", "matrix"].map(|name| sections.get(name));
        let inner = match contents {
            [Some(steps), None, None, None] => {
                return Ok(Some(self.stage_with_steps(statement, title, steps, post, &own)));
            }
            [None, Some(_), None, None] => {
                let mut inner = own.clone();
                if statement.call().is_some_and(|call| call.name == "stage") {
                    inner.prefix.push(title.to_owned());
                }
                Node::Sequence(self.stages(sections.body("stages"), &inner)?)
            }
            [None, None, Some(_), None] => {
                Node::Parallel(self.stages(sections.body("parallel"), &own)?)
            }
            [None, None, None, Some(matrix)] => self.matrix(matrix, title, &own)?,
            _ if !own.gaps.is_empty() => {
                return Ok(Some(Node::Stage(own.stage(statement, title, Vec::new(), post))));
            }
            _ => {
                let why = "a stage needs exactly one of `steps`, `stages`, `parallel` and `matrix`";
                return Err(Error::at(line, why));
            }
        };
        if own.limits.last().is_some_and(|limit| limit.origin.start > statement.origin.start) {
            self.notes.add(line, "the `timeout` of a group of stages now limits each of them");
        }
        if post.all_steps().is_empty() {
            return Ok(Some(inner));
        }
        own.gaps.clear();
        Ok(Some(Node::WithPost(Box::new(inner), own.stage(statement, title, Vec::new(), post))))
    }

    fn apply_sections(&mut self, sections: &Sections<'_>, own: &mut Outer) {
        if let Some(agent) = sections.get("agent") {
            own.agent = self.agent(agent, &own.agent, &mut own.scope, &mut own.gaps);
        }
        self.environment(sections.body("environment"), &mut own.scope, &mut own.gaps);
        for option in sections.body("options") {
            if self.stage_option(option, own).is_none() {
                own.gaps.push(own.scope.gap(option.origin, "this option is not translated"));
            }
        }
        for line in sections.body("when") {
            match when::read(line, &own.scope) {
                Some(Condition::Fixed(true)) => {}
                Some(condition) => {
                    if condition.is_declarable() {
                        let note = "a stage runs in spite of its `when` if you name it, or if a fact is unknown";
                        self.notes.add(line.origin.line, note);
                    }
                    own.conditions.push(condition);
                }
                None => {
                    own.gaps.push(own.scope.gap(line.origin, "this condition is not translated"))
                }
            }
        }
        if let Some(fail_fast) = sections.get("failFast")
            && fail_fast.call().is_some_and(|it| matches!(it.positional[..], [Expr::Bool(true)]))
        {
            self.notes.add(fail_fast.origin.line, FAIL_FAST);
        }
    }

    fn stage_option(&mut self, option: &Statement, own: &mut Outer) -> Option<()> {
        let call = option.call()?;
        match call.name.as_str() {
            "timeout" => {
                own.limits
                    .push(Limit { origin: option.origin, seconds: seconds(call, &own.scope)? });
            }
            "retry" => own.retries = Some(attempts(call, &own.scope)?),
            _ => return self.drop_option(option),
        }
        Some(())
    }

    fn stage_with_steps(
        &mut self,
        statement: &Statement,
        title: &str,
        section: &Statement,
        post: Post,
        own: &Outer,
    ) -> Node {
        let mut statements = section.call().map_or(&[][..], Call::body);
        let mut is_advisory = false;
        if let [only] = statements
            && let Some(call) = only.call().filter(|call| tolerates_failure(call, &own.scope))
            && own.limits.is_empty()
            && post.all_steps().is_empty()
        {
            statements = call.body();
            is_advisory = true;
        }
        let mut steps = self.steps(statements, &own.scope, false);
        if let Some(count) = own.retries {
            steps = vec![own.scope.step(section.origin, StepKind::Retry(count, steps))];
        }
        let mut stage = own.stage(statement, title, steps, post);
        stage.is_advisory = is_advisory;
        Node::Stage(stage)
    }

    fn matrix(&mut self, matrix: &Statement, title: &str, outer: &Outer) -> Result<Node, Error> {
        let sections = Sections::of(matrix, &SECTIONS, &outer.scope, &mut Vec::new());
        let Some(cells) = cells(&sections, &outer.scope) else {
            let gap = outer.scope.gap(matrix.origin, "this matrix's axes are not translated");
            return Ok(Node::Stage(outer.stage(matrix, title, vec![gap], Post::default())));
        };
        let mut nodes = Vec::new();
        for cell in cells {
            self.count_stage(matrix)?;
            let mut own = outer.clone();
            for (name, value) in cell {
                own.scope.set(&name, Variable::Set(value.as_str().into()));
                own.prefix.push(value);
            }
            nodes.extend(self.stage(matrix, title, own)?);
        }
        Ok(Node::Parallel(nodes))
    }
}

/// How often a `retry` tries.
pub(super) fn attempts(call: &Call, scope: &Scope) -> Option<u32> {
    let count = scope.text(call.main("count")?)?.parse().ok()?;
    (count > 0 && call.has_only(&["count"])).then_some(count)
}

/// Whether a block's failure leaves the build short of failed.
fn tolerates_failure(call: &Call, scope: &Scope) -> bool {
    let result = call.named("buildResult").and_then(|result| scope.text(result));
    let is_lenient = matches!(result.as_deref(), Some("SUCCESS" | "UNSTABLE"));
    call.block.is_some() && (call.name == "warnError" || (call.name == "catchError" && is_lenient))
}

/// The cells of a matrix that are not excluded, or more than enough of them to refuse it.
fn cells(sections: &Sections<'_>, scope: &Scope) -> Option<Vec<Cell>> {
    let mut cells = vec![Cell::new()];
    for statement in sections.body("axes") {
        let axis = Axis::read(statement, scope).filter(|axis| !axis.is_negated)?;
        let mut longer = Vec::new();
        for cell in &cells {
            for value in &axis.values {
                longer.push([&cell[..], &[(axis.name.clone(), value.clone())]].concat());
            }
            if longer.len() > 10 * MOST_STAGES {
                return Some(longer);
            }
        }
        cells = longer;
    }
    for exclude in sections.body("excludes") {
        let lines = exclude.call().filter(|call| call.name == "exclude")?.body();
        let axes: Vec<_> = lines.iter().map(|it| Axis::read(it, scope)).collect::<Option<_>>()?;
        cells.retain(|cell| !axes.iter().all(|axis| axis.matches(cell)));
    }
    Some(cells)
}

struct Axis {
    name: String,
    values: Vec<String>,
    /// Whether it stands for all other values.
    is_negated: bool,
}

impl Axis {
    fn read(statement: &Statement, scope: &Scope) -> Option<Self> {
        let [first, second] = statement.call().filter(|call| call.name == "axis")?.body() else {
            return None;
        };
        let mut calls = [first.call()?, second.call()?];
        calls.sort_by_key(|call| call.name != "name");
        let [name, values] = calls;
        if name.name != "name" || !["values", "notValues"].contains(&values.name.as_str()) {
            return None;
        }
        let texts: Option<Vec<_>> = values.positional.iter().map(|it| scope.text(it)).collect();
        Some(Self {
            name: scope.text(name.positional.first()?).filter(|name| is_variable(name))?,
            values: texts.filter(|texts| !texts.is_empty())?,
            is_negated: values.name == "notValues",
        })
    }

    fn matches(&self, cell: &Cell) -> bool {
        cell.iter().any(|(name, value)| {
            *name == self.name && self.values.contains(value) != self.is_negated
        })
    }
}
