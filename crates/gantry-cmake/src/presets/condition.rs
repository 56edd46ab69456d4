//! Evaluates a preset's `condition`, which says whether the preset is meant for this machine.
//!
//! A list is evaluated only as far as its answer needs, so a later item's `$vendor{}` does no harm.

use std::fmt::Display;

use regex_lite::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::entry::Problem;
use super::macros::Macros;

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
enum Condition {
    Const { value: bool },
    Equals { lhs: String, rhs: String },
    NotEquals { lhs: String, rhs: String },
    InList { string: String, list: Vec<String> },
    NotInList { string: String, list: Vec<String> },
    Matches { string: String, regex: String },
    NotMatches { string: String, regex: String },
    AnyOf { conditions: Vec<Value> },
    AllOf { conditions: Vec<Value> },
    Not { condition: Value },
}

/// Whether `condition`, which is a boolean or an object, is true here.
pub(super) fn holds(condition: &Value, macros: &Macros<'_>) -> Result<bool, Problem> {
    if let Value::Bool(value) = condition {
        return Ok(*value);
    }
    let answer = match Condition::deserialize(condition).map_err(invalid)? {
        Condition::Const { value } => value,
        Condition::Equals { lhs, rhs } => macros.expand(&lhs)? == macros.expand(&rhs)?,
        Condition::NotEquals { lhs, rhs } => macros.expand(&lhs)? != macros.expand(&rhs)?,
        Condition::InList { string, list } => is_in_list(&string, &list, macros)?,
        Condition::NotInList { string, list } => !is_in_list(&string, &list, macros)?,
        Condition::Matches { string, regex } => is_match(&string, &regex, macros)?,
        Condition::NotMatches { string, regex } => !is_match(&string, &regex, macros)?,
        Condition::AnyOf { conditions } => any_holds(&conditions, macros)?,
        Condition::AllOf { conditions } => all_hold(&conditions, macros)?,
        Condition::Not { condition } => !holds(&condition, macros)?,
    };
    Ok(answer)
}

fn is_in_list(string: &str, list: &[String], macros: &Macros<'_>) -> Result<bool, Problem> {
    let string = macros.expand(string)?;
    for item in list {
        if macros.expand(item)? == string {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_match(string: &str, regex: &str, macros: &Macros<'_>) -> Result<bool, Problem> {
    let regex = Regex::new(&macros.expand(regex)?).map_err(invalid)?;
    Ok(regex.is_match(&macros.expand(string)?))
}

fn any_holds(conditions: &[Value], macros: &Macros<'_>) -> Result<bool, Problem> {
    for condition in conditions {
        if holds(condition, macros)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn all_hold(conditions: &[Value], macros: &Macros<'_>) -> Result<bool, Problem> {
    for condition in conditions {
        if !holds(condition, macros)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn invalid(why: impl Display) -> Problem {
    Problem::Invalid(format!("its condition: {why}"))
}
