//! Reads a stage's `when`, and works out at once what depends only on a matrix's values.

use gantry_pipeline::{changed, on_branch, on_tag};

use super::scope::Scope;
use crate::groovy::{Call, Expr, Kind, Statement};
use crate::model::Condition;
use crate::value::{Piece, Value};

/// Reads one line of a `when`. Returns `None` unless a stage can act on the result.
pub(super) fn read(statement: &Statement, scope: &Scope) -> Option<Condition> {
    let condition = condition(statement, scope)?;
    let is_usable = matches!(condition, Condition::Fixed(_))
        || condition.is_declarable()
        || condition.is_testable();
    is_usable.then_some(condition)
}

fn condition(statement: &Statement, scope: &Scope) -> Option<Condition> {
    let call = statement.call()?;
    let inner = || call.body().iter().map(|it| condition(it, scope)).collect::<Option<Vec<_>>>();
    match call.name.as_str() {
        "beforeAgent" | "beforeInput" | "beforeOptions" => Some(Condition::Fixed(true)),
        "allOf" => Some(combine(inner()?, true)),
        "anyOf" => Some(combine(inner()?, false)),
        "not" => Some(combine(inner()?, true).negated()),
        "branch" => branch(pattern(call, scope)?),
        "buildingTag" => Some(Condition::Tag("*".to_owned())),
        "tag" => {
            let name = pattern(call, scope)?;
            is_valid(on_tag([&name])).then_some(Condition::Tag(name))
        }
        "changeset" => {
            let files = pattern(call, scope)?;
            is_valid(changed([&files])).then_some(Condition::Changed(files))
        }
        "changeRequest" if call.named.is_empty() => Some(Condition::PullRequest),
        "triggeredBy" if call.has_only(&["cause"]) => {
            match scope.text(call.main("cause")?)?.as_str() {
                "TimerTrigger" | "TimerTriggerCause" => Some(Condition::Scheduled),
                "UserIdCause" => Some(Condition::ByHand),
                _ => None,
            }
        }
        "environment" if call.has_only(&["name", "value"]) => {
            let name = Expr::Name(format!("env.{}", scope.text(call.named("name")?)?));
            equal(&name, call.named("value")?, scope)
        }
        "equals" => equal(call.named("actual")?, call.named("expected")?, scope),
        "expression" => match call.body() {
            [Statement { kind: Kind::Expr(expr), .. }] => expression(expr, scope),
            _ => None,
        },
        _ => None,
    }
}

fn pattern(call: &Call, scope: &Scope) -> Option<String> {
    let is_glob = match call.named("comparator") {
        Some(comparator) => ["GLOB", "EQUALS"].contains(&scope.text(comparator)?.as_str()),
        None => true,
    };
    let pattern = scope.text(call.main("pattern").or(call.named("glob"))?)?;
    let is_plain = is_glob
        && !pattern.contains(['?', '!'])
        && call.has_only(&["pattern", "glob", "comparator"]);
    is_plain.then_some(pattern)
}

fn branch(name: String) -> Option<Condition> {
    if name == "PR-*" {
        return Some(Condition::PullRequest);
    }
    // Jenkins names a pull request's branch `PR-1`, and to Gantry it is on none.
    if name == "*" || name == "**" {
        return Some(Condition::Fixed(true));
    }
    if name.strip_suffix('*').is_some_and(|start| "PR-".starts_with(start)) {
        return Some(Condition::Any(vec![Condition::PullRequest, Condition::Branch(name)]));
    }
    if may_name_pull_request(&name) {
        return None;
    }
    is_valid(on_branch([&name])).then_some(Condition::Branch(name))
}

/// Whether a pattern could match `PR-` and a number.
fn may_name_pull_request(pattern: &str) -> bool {
    let pattern = pattern.replace("**/", "*");
    let (start, rest) = pattern.split_once('*').unwrap_or((&pattern, ""));
    let starts_alike = match start.strip_prefix("PR-") {
        Some(number) => number.chars().all(|c| c.is_ascii_digit()),
        None => pattern.contains('*') && "PR-".starts_with(start),
    };
    starts_alike && rest.chars().all(|c| c.is_ascii_digit() || "PR-*".contains(c))
}

/// Whether Gantry takes the condition's patterns.
fn is_valid(condition: gantry_pipeline::Condition) -> bool {
    super::is_accepted(|stage| stage.when(condition))
}

fn expression(expr: &Expr, scope: &Scope) -> Option<Condition> {
    match expr {
        Expr::Bool(holds) => Some(Condition::Fixed(*holds)),
        Expr::Not(inner) => Some(expression(inner, scope)?.negated()),
        Expr::Operator(operator @ ("&&" | "||"), operands) => {
            let operands: Option<_> = operands.iter().map(|it| expression(it, scope)).collect();
            Some(combine(operands?, *operator == "&&"))
        }
        Expr::Operator(operator, operands) => {
            let [left, right] = &operands[..] else { return None };
            let equal = equal(left, right, scope)?;
            Some(if *operator == "==" { equal } else { equal.negated() })
        }
        // Only a boolean parameter: any other text counts as true in Groovy, even `false`.
        Expr::Name(name) if name.starts_with("params.") => {
            let value = scope.value(expr)?;
            let [Piece::Setting { default, .. }] = value.pieces() else { return None };
            default.parse::<bool>().ok()?;
            Some(Condition::Equal(value, "true".into()))
        }
        _ => None,
    }
}

fn equal(left: &Expr, right: &Expr, scope: &Scope) -> Option<Condition> {
    let left = scope.value(left)?;
    let right = scope.value(right)?;
    let branch_name = Value::from(Piece::Variable("BRANCH_NAME".to_owned()));
    match (left.text(), right.text()) {
        (Some(left), Some(right)) => Some(Condition::Fixed(left == right)),
        (None, Some(name)) if left == branch_name && !name.contains('*') => branch(name.to_owned()),
        // Any other variable may be one that a `script` block or a plugin would have set.
        _ if left.is_known_early() && right.is_known_early() => Some(Condition::Equal(left, right)),
        _ => None,
    }
}

/// Joins conditions, of which all or else any must hold.
fn combine(mut conditions: Vec<Condition>, needs_all: bool) -> Condition {
    if conditions.contains(&Condition::Fixed(!needs_all)) {
        return Condition::Fixed(!needs_all);
    }
    conditions.retain(|condition| *condition != Condition::Fixed(needs_all));
    conditions.dedup();
    match conditions.len() {
        0 => Condition::Fixed(needs_all),
        1 => conditions.remove(0),
        _ if needs_all => Condition::All(conditions),
        _ => Condition::Any(conditions),
    }
}
