//! Real processes against the host runner, and the same calls against the recorder.

mod commands;
mod ending;
mod removing;
