//! Reads the steps that hand files to Jenkins: test reports, artifacts and compiler warnings.
//!
//! Each of them can fail a build, so none is dropped here unless it could not.

use super::scope::Scope;
use crate::groovy::{Call, Expr, Origin};
use crate::model::{Step, StepKind};
use crate::paths;
use crate::report::Remarks;

/// The tools of `recordIssues` that read the log of a build.
const COMPILERS: [&str; 5] = ["gcc", "gcc4", "clang", "clangTidy", "cmake"];

pub(super) fn read(
    call: &Call,
    origin: Origin,
    scope: &Scope,
    notes: &mut Remarks,
) -> Option<Vec<Step>> {
    let kinds = match call.name.as_str() {
        "junit" => vec![StepKind::Reports {
            patterns: patterns(call.main("testResults")?, scope)?,
            is_ctest: false,
            may_be_missing: call.is_true("allowEmptyResults"),
        }],
        "xunit" => xunit(call, scope)?,
        "archiveArtifacts" | "archive" => {
            if call.named("excludes").is_some() {
                notes.add(origin.line, "`excludes` is dropped, so more artifacts may be kept");
            }
            let patterns = patterns(call.main("artifacts")?, scope)?;
            let may_be_missing = call.is_true("allowEmptyArchive") || call.name == "archive";
            vec![StepKind::Artifacts { patterns, may_be_missing }]
        }
        "publishHTML" => {
            let report = call.main("target").and_then(Expr::call).unwrap_or(call);
            let folder = Expr::Literal(format!("{}/", scope.text(report.named("reportDir")?)?));
            let patterns = patterns(&folder, scope).filter(|patterns| patterns != &["**"])?;
            vec![StepKind::Artifacts { patterns, may_be_missing: report.is_true("allowMissing") }]
        }
        _ => return None,
    };
    Some(kinds.into_iter().map(|kind| scope.step(origin, kind)).collect())
}

fn xunit(call: &Call, scope: &Scope) -> Option<Vec<StepKind>> {
    // Gantry fails on any failed test, which meets every such threshold, but not one on other counts.
    for threshold in call.named("thresholds").map_or(&[][..], Expr::items) {
        let threshold = threshold.call()?;
        let is_unset =
            |(_, value): &(String, Expr)| scope.text(value).is_some_and(|it| it.is_empty());
        if threshold.name != "failed" && !threshold.named.iter().all(is_unset) {
            return None;
        }
    }
    let mut kinds = Vec::new();
    for tool in call.main("tools")?.items() {
        let tool = tool.call()?;
        if !["CTest", "JUnit", "GoogleTest"].contains(&tool.name.as_str()) {
            return None;
        }
        kinds.push(StepKind::Reports {
            patterns: patterns(tool.named("pattern")?, scope)?,
            is_ctest: tool.name == "CTest",
            may_be_missing: tool.is_true("skipNoTestFiles"),
        });
    }
    Some(kinds)
}

/// Whether `recordIssues` allows no warning. Returns `None` for any other gate.
pub(super) fn has_warning_gate(
    call: &Call,
    line: usize,
    scope: &Scope,
    notes: &mut Remarks,
) -> Option<bool> {
    let is_old_gate =
        |(name, _): &(String, Expr)| name.starts_with("failed") || name.starts_with("unstable");
    if call.named.iter().any(is_old_gate) || !call.positional.is_empty() {
        return None;
    }
    let tools = call.named("tools").or(call.named("tool"))?.items();
    let tools: Vec<_> = tools.iter().map(Expr::call).collect::<Option<_>>()?;
    let has_only_compilers = tools.iter().all(|tool| COMPILERS.contains(&tool.name.as_str()));
    let gates = call.named("qualityGates").map_or(&[][..], Expr::items);
    if gates.is_empty() {
        let note = if has_only_compilers {
            "`recordIssues` is dropped: Gantry always records the compilers' warnings"
        } else {
            "`recordIssues` is dropped: it has no gate, and Gantry records only the compilers' warnings"
        };
        notes.add(line, note);
        return Some(false);
    }
    for gate in gates {
        let gate = gate.call()?;
        let kind = gate.named("type").map_or(Some("TOTAL".to_owned()), |kind| scope.text(kind))?;
        if kind != "TOTAL" || scope.text(gate.named("threshold")?)? != "1" || !has_only_compilers {
            return None;
        }
        // `deny_warnings` passes over CMake's warnings, so it cannot stand for a gate that they fail.
        let criticality = gate.named("criticality").and_then(|it| scope.text(it));
        let only_marks =
            gate.is_true("unstable") || matches!(criticality.as_deref(), Some("UNSTABLE" | "NOTE"));
        if !only_marks && tools.iter().any(|tool| tool.name == "cmake") {
            return None;
        }
    }
    let note = "the quality gate is now `deny_warnings`, which counts the compilers' and clang-tidy's \
                warnings in the project's own files, with no filter, and not CMake's";
    notes.add(line, note);
    Some(true)
}

/// Reads Ant's patterns, with commas between them, as patterns from the top of the checkout.
fn patterns(expr: &Expr, scope: &Scope) -> Option<Vec<String>> {
    let text = scope.text(expr)?;
    let mut patterns = Vec::new();
    for pattern in text.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()) {
        let all_below = if pattern.ends_with('/') { "**" } else { "" };
        patterns.push(paths::join(&scope.dir, &format!("{pattern}{all_below}"))?);
    }
    let is_valid = super::is_accepted(|stage| stage.artifacts(&patterns));
    (is_valid && !patterns.is_empty()).then_some(patterns)
}
