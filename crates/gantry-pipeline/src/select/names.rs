//! Looks up a name from the command line among the pipelines and their stages.

use gantry_exec::support::nearest;

use crate::define::Pipeline;
use crate::error::Error;

/// What a name stands for: a whole pipeline, or one of its stages.
pub(super) struct Named<'a> {
    pub(super) pipeline: &'a Pipeline,
    pub(super) stage: Option<&'a str>,
}

/// Finds the pipeline, the stage or the `pipeline/stage` that `name` is.
pub(super) fn find<'a>(pipelines: &'a [Pipeline], name: &str) -> Result<Named<'a>, Error> {
    if let Some(pipeline) = pipelines.iter().find(|pipeline| pipeline.name == name) {
        return Ok(Named { pipeline, stage: None });
    }
    let mut known = Vec::new();
    let mut matching = Vec::new();
    let mut choices = Vec::new();
    for pipeline in pipelines {
        for stage in pipeline.stages().map(|stage| stage.traits.name.as_str()) {
            let full_name = format!("{}/{stage}", pipeline.name);
            // Two stages of one name in one pipeline are reported when that is checked.
            if (stage == name || full_name == name) && !choices.contains(&full_name) {
                matching.push(Named { pipeline, stage: Some(stage) });
                choices.push(full_name.clone());
            }
            known.extend([stage.to_owned(), full_name]);
        }
        known.push(pipeline.name.clone());
    }
    if matching.len() > 1 {
        return Err(Error::Input(format!("`{name}` is ambiguous: say {}", choices.join(" or "))));
    }
    matching.pop().ok_or_else(|| {
        let near = nearest(name, known.iter().map(String::as_str));
        let hint = near.map(|near| format!(" Did you mean `{near}`?")).unwrap_or_default();
        Error::Input(format!(
            "no pipeline or stage is named `{name}`.{hint} `list` shows them all."
        ))
    })
}
