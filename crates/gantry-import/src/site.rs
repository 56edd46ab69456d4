//! Writes `gantry.toml`, with what the Jenkinsfile says about the machines and not about the project.

use std::collections::BTreeSet;

use gantry_pipeline::Label;

use crate::model::Variable;
use crate::translate::Plan;

/// Returns `None` if there is nothing to say.
pub(crate) fn source(plan: &Plan) -> Option<String> {
    let mut parts = Vec::new();
    if let Some(folder) = ccache_folder(plan) {
        parts.push(format!("ccache = {}\n", string(folder)));
    }
    let labels = plan.stages.iter().filter_map(|stage| stage.agent.label.as_ref()?.parse().ok());
    let labels: Vec<Label> = labels.collect();
    let atoms: BTreeSet<_> = labels.iter().flat_map(Label::atoms).collect();
    if !atoms.is_empty() {
        parts.push(format!(
            "# The stages ask for these labels. `cargo xtask doctor` shows those that Gantry detects.\n\
             # Of the others, name those that are true of the machine that reads this file.\n\
             # labels = {}\n",
            list(atoms)
        ));
    }
    for stage in plan.stages.iter().filter(|stage| !stage.agent.volumes.is_empty()) {
        let args: Vec<_> = stage.agent.volumes.iter().map(|it| format!("--volume={it}")).collect();
        let args = list(args.iter().map(String::as_str));
        parts.push(format!("[stages.{}]\nrun-args = {args}\n", string(&stage.name)));
    }
    if parts.is_empty() {
        return None;
    }
    Some(format!(
        "# What is true of the machines, and not of the pipeline.\n\n{}",
        parts.join("\n")
    ))
}

fn ccache_folder(plan: &Plan) -> Option<&str> {
    let mut agents = plan.stages.iter().map(|stage| &stage.agent);
    if let Some(folder) = agents.clone().find_map(|agent| agent.ccache.as_deref()) {
        return Some(folder);
    }
    // In a container, the variable names no folder of the machine.
    match plan.settings.env.get("CCACHE_DIR") {
        Some(Variable::Implied(folder))
            if folder.starts_with('/') && agents.all(|it| it.image.is_none()) =>
        {
            Some(folder)
        }
        _ => None,
    }
}

/// A JSON string is a TOML string too, but for one control character.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

fn list<'a>(texts: impl IntoIterator<Item = &'a str>) -> String {
    format!("[{}]", Vec::from_iter(texts.into_iter().map(string)).join(", "))
}
