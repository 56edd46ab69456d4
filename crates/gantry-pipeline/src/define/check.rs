//! Finds the mistakes in a pipeline that its types cannot, and those in a site file about it.

use std::collections::{BTreeSet, HashMap};

use gantry_cmake::Shard;
use gantry_exec::support::check_name;

use super::{Pattern, Pipeline, Stage, Traits};
use crate::config::{Site, suggestion};
use crate::error::Error;

impl Pipeline {
    /// Checks the names, the labels and the order of the stages.
    ///
    /// # Errors
    ///
    /// It fails with the first mistake that it finds.
    pub fn check(&self) -> Result<(), Error> {
        self.find_mistake().map_err(|why| Error::Input(format!("pipeline `{}`: {why}", self.name)))
    }

    fn find_mistake(&self) -> Result<(), String> {
        for name in self.stages().map(|stage| &stage.traits.name).chain([&self.name]) {
            if check_name(name).is_err() {
                let rule = "letters, digits and `-_.+`, from a letter or digit";
                return Err(format!("the name {name:?} must be {rule}"));
            }
        }
        if self.stages().next().is_none() {
            return Err("it has no stages; add a wave".to_owned());
        }
        let mut earlier_waves = HashMap::new();
        let mut earlier_stages = BTreeSet::new();
        for wave in &self.waves {
            for traits in wave.iter().map(Stage::traits) {
                check_stage(traits)?;
                check_inputs(traits, &earlier_waves)?;
                let name = &traits.name;
                let mut followed = traits.after.iter().flatten();
                if let Some(other) = followed.find(|other| !earlier_stages.contains(other)) {
                    return Err(format!("`{name}` is after `{other}`; put that before it"));
                }
                if !earlier_stages.insert(name) {
                    return Err(format!("two stages are named `{name}`"));
                }
                let mut others = earlier_stages.iter().filter(|other| **other != name);
                if cfg!(target_os = "macos")
                    && let Some(other) = others.find(|other| other.eq_ignore_ascii_case(name))
                {
                    return Err(format!("`{name}` and `{other}` are one folder here; rename one"));
                }
            }
            earlier_waves.extend(wave.iter().map(|stage| (stage.traits.name.as_str(), stage)));
        }
        Ok(())
    }
}

fn check_stage(stage: &Traits) -> Result<(), String> {
    let name = &stage.name;
    if let Some(error) = &stage.label_error {
        return Err(format!("stage `{name}`: {error}"));
    }
    if let Some(condition) = &stage.condition {
        condition.check().map_err(|why| format!("stage `{name}`: {why}"))?;
    }
    for pattern in &stage.artifacts {
        Pattern::check(pattern).map_err(|why| format!("the artifacts of `{name}`: {why}"))?;
    }
    if stage.coverage.is_some_and(|minimums| !minimums.are_percentages()) {
        return Err(format!("`{name}` must have a minimum coverage from 0 to 100 percent"));
    }
    if let Some((_, 0)) = stage.gpus {
        return Err(format!("`{name}` asks for 0 GPUs; leave `gpus` out instead"));
    }
    if stage.tasks == Some(0) || stage.nodes == Some(0) {
        return Err(format!("`{name}` asks for 0 tasks or nodes; leave that out instead"));
    }
    if stage.tasks.is_some() && stage.tasks < stage.nodes {
        return Err(format!("`{name}` has fewer tasks than nodes; give each node a task"));
    }
    if stage.shards.is_some_and(|count| !(1..=Shard::MOST).contains(&count)) {
        return Err(format!("`{name}` must have from 1 to {} shards", Shard::MOST));
    }
    Ok(())
}

fn check_inputs(stage: &Traits, earlier_waves: &HashMap<&str, &Stage>) -> Result<(), String> {
    let is_in_parts = |stage: &Traits| stage.build_on.is_some() || stage.shards.is_some();
    for input_name in &stage.inputs {
        let uses = format!("`{}` uses the output of `{input_name}`", stage.name);
        let Some(Stage { traits: input, portable, .. }) = earlier_waves.get(input_name.as_str())
        else {
            return Err(format!("{uses}; put that in an earlier wave"));
        };
        // Otherwise a stage that counts could be left out of a green run.
        if (input.advisory && !stage.advisory) || (input.scheduled_only && !stage.scheduled_only) {
            return Err(format!("{uses}, so it must be advisory or scheduled as that is"));
        }
        if portable.is_none() && (is_in_parts(stage) || is_in_parts(input)) {
            return Err(format!(
                "{uses}, so they are one job, which `build_on` and `shards` cannot divide; \
                 add `sends_output()` to `{input_name}`"
            ));
        }
    }
    Ok(())
}

impl Site {
    /// Checks that the file speaks only of `pipelines` and their stages.
    ///
    /// # Errors
    ///
    /// It fails with the line of the first name that is neither.
    pub fn check(&self, pipelines: &[Pipeline]) -> Result<(), Error> {
        let mut stage_names = Vec::new();
        let mut pipeline_names = Vec::new();
        for pipeline in pipelines {
            pipeline_names.push(pipeline.name.clone());
            for name in pipeline.stages().map(|stage| &stage.traits.name) {
                stage_names.extend([name.clone(), format!("{}/{name}", pipeline.name)]);
            }
        }
        self.check_names("stage", self.stages.keys(), &stage_names)?;
        self.check_names("pipeline", self.pipelines.keys(), &pipeline_names)
    }

    fn check_names<'a>(
        &self,
        kind: &str,
        mut mentioned: impl Iterator<Item = &'a String>,
        known: &[String],
    ) -> Result<(), Error> {
        let Some(name) = mentioned.find(|name| !known.contains(name)) else { return Ok(()) };
        let hint = suggestion(name, known.iter().map(String::as_str));
        Err(self.error_at(name, &format!("there is no {kind} `{name}`{hint}")))
    }
}
