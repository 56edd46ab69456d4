//! Describes GPUs to CTest, which then shares them out among the tests.

use serde_json::json;

use crate::gpu::Gpu;

/// The text of a file for `ctest --resource-spec-file`, with one slot for each device.
///
/// The ids count from 0, as does a process under [`visibility`](crate::visibility()) of the same
/// devices. `resource_name` is the name in the tests' `RESOURCE_GROUPS`, usually `gpus`; CTest
/// allows lower-case letters, digits and underscores in it.
pub fn ctest_resource_spec(gpus: &[Gpu], resource_name: &str) -> String {
    let devices: Vec<_> =
        (0..gpus.len()).map(|id| json!({ "id": id.to_string(), "slots": 1 })).collect();
    let spec =
        json!({ "version": { "major": 1, "minor": 0 }, "local": [{ resource_name: devices }] });
    format!("{spec:#}\n")
}
