//! Lists the GPUs that a run's stages held, and adds up how long each was in use.

use std::collections::{BTreeMap, HashMap};

use gantry_pipeline::record::{Activity, Run, Span};
use serde::Serialize;

/// One GPU of one machine.
#[derive(Serialize)]
pub(super) struct Device<'a> {
    pub(super) host: &'a str,
    /// The subject of the spans in which it was held.
    pub(super) id: &'a str,
    pub(super) name: &'a str,
    /// The seconds during which any stage held it.
    pub(super) held: f64,
}

/// The devices of `run`, by host and then by id.
pub(super) fn of(run: &Run) -> Vec<Device<'_>> {
    let mut names = HashMap::new();
    let mut holds = BTreeMap::<_, Vec<_>>::new();
    for stage in &run.stages {
        for span in stage.timeline.iter().filter(|span| span.activity == Activity::HoldingGpu) {
            // Two machines may each have a device with this id.
            let key = (span.host.as_str(), span.subject.as_str());
            holds.entry(key).or_default().push(span);
            if let Some(gpu) = stage.gpus.iter().find(|gpu| gpu.id() == span.subject) {
                names.insert(key, gpu.name.as_str());
            }
        }
    }
    let mut devices = Vec::new();
    for ((host, id), spans) in holds {
        let name = names.get(&(host, id)).copied().unwrap_or("GPU");
        devices.push(Device { host, id, name, held: covered_seconds(spans) });
    }
    devices
}

/// Stages may share a device, so time that several spans cover counts once.
fn covered_seconds(mut spans: Vec<&Span>) -> f64 {
    spans.sort_by(|a, b| a.started.total_cmp(&b.started));
    let mut seconds = 0.0;
    let mut counted_until = f64::MIN;
    for span in spans {
        let ended = span.started + span.seconds;
        seconds += (ended - span.started.max(counted_until)).max(0.0);
        counted_until = counted_until.max(ended);
    }
    seconds
}
