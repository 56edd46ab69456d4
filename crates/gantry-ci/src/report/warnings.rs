//! Writes the warnings in a project's own files as SARIF, and as GitLab's report of code quality.

use std::collections::BTreeMap;

use anyhow::Result;
use gantry_exec::support::percent_encoded;
use gantry_pipeline::record::Run;
use gantry_results::Warning;
use serde_json::{Value, json};
use sha1_smol::Sha1;

use super::{path_from_top, write_beside};

/// The listed warnings in the checkout's own files, in order, and once each however many stages had them.
pub(crate) fn of(run: &Run) -> Vec<&Warning> {
    let mut by_place = BTreeMap::new();
    for warning in run.stages.iter().flat_map(|stage| &stage.build_warnings.own) {
        let place = &warning.location;
        if !place.file.starts_with('/') {
            by_place.insert((&place.file, place.line, place.column, &warning.message), warning);
        }
    }
    by_place.into_values().collect()
}

/// Writes `warnings.sarif` and `code-quality.json`. Empty ones tell a host that all are mended.
pub(crate) fn write(run: &Run) -> Result<()> {
    let warnings = of(run);
    let prefix = if warnings.is_empty() { String::new() } else { path_from_top(run) };
    write_beside(run, "warnings.sarif", &sarif(&warnings, &prefix).to_string())?;
    write_beside(run, "code-quality.json", &code_quality(&warnings, &prefix).to_string())
}

fn check(warning: &Warning) -> &str {
    warning.check.as_deref().unwrap_or("warning")
}

fn sarif(warnings: &[&Warning], prefix: &str) -> Value {
    let mut results = Vec::new();
    for warning in warnings {
        let place = &warning.location;
        let mut region = json!({ "startLine": place.line.max(1) });
        if let Some(column @ 1..) = place.column {
            region["startColumn"] = column.into();
        }
        let uri = percent_encoded(&format!("{prefix}{}", place.file)).replace("%2F", "/");
        let file = json!({ "uri": uri });
        // SARIF reads brackets as a link, and braces as a place for an argument.
        let text = warning.message.replace('[', "\\[").replace(']', "\\]");
        let text = text.replace('{', "{{").replace('}', "}}");
        results.push(json!({
            "ruleId": check(warning),
            "level": "warning",
            "message": { "text": text },
            "locations": [{ "physicalLocation": { "artifactLocation": file, "region": region } }],
        }));
    }
    let tool = json!({ "driver": { "name": "Gantry" } });
    json!({ "version": "2.1.0", "runs": [{ "tool": tool, "results": results }] })
}

fn code_quality(warnings: &[&Warning], prefix: &str) -> Value {
    let mut issues = Vec::new();
    let mut namesakes: BTreeMap<String, usize> = BTreeMap::new();
    for warning in warnings {
        let path = format!("{prefix}{}", warning.location.file);
        // The line is no part of it, so that a warning which has only moved does not show as new.
        let identity = format!("{path}\n{}", warning.message);
        let count = namesakes.entry(identity.clone()).or_default();
        *count += 1;
        issues.push(json!({
            "description": warning.message,
            "check_name": check(warning),
            "fingerprint": Sha1::from(format!("{identity}\n{count}")).hexdigest(),
            "severity": "minor",
            "location": { "path": path, "lines": { "begin": warning.location.line } },
        }));
    }
    issues.into()
}
