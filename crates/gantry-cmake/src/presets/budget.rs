//! Limits how much memory inheritance and macros may use.
//!
//! Both copy text, so a small presets file could otherwise grow without bound.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::{Map, Value};

const MOST_MIB: usize = 256;

/// Counts the bytes that have been copied.
#[derive(Default)]
pub(super) struct Budget {
    /// This is atomic so that `Presets` can be shared between threads.
    spent: AtomicUsize,
}

impl Budget {
    /// Counts `bytes` more, and fails if the total is then over the limit.
    pub(super) fn spend(&self, bytes: usize) -> Result<(), String> {
        let total = self.spent.fetch_add(bytes, Relaxed) + bytes;
        if total > MOST_MIB << 20 {
            return Err(format!(
                "inheritance and macros grow the presets beyond {MOST_MIB} MiB; shorten what they repeat"
            ));
        }
        Ok(())
    }

    pub(super) fn reset(&self) {
        self.spent.store(0, Relaxed);
    }
}

/// Estimates how many bytes a copy of `fields` takes.
pub(super) fn size_of_fields(fields: &Map<String, Value>) -> usize {
    fields.iter().map(|(key, value)| size_of::<String>() + key.len() + size_of_value(value)).sum()
}

fn size_of_value(value: &Value) -> usize {
    let contents = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(size_of_value).sum(),
        Value::Object(fields) => size_of_fields(fields),
        _ => 0,
    };
    size_of::<Value>() + contents
}
