//! Parses what `rocminfo` prints. The parent module runs it.

use super::{pci_location, unnamed};
use crate::gpu::Gpu;
use crate::sysroot::Access;

/// A GPU as the runtime describes it.
pub(super) struct Agent {
    pub(super) gpu: Gpu,
    /// Its PCI address without the domain, which rocminfo does not give.
    location: Option<String>,
}

impl Agent {
    /// Whether this is the same device as `gpu`: the addresses agree, and the UUIDs do not differ.
    pub(super) fn describes(&self, gpu: &Gpu) -> bool {
        if self.gpu.uuid.is_some() && gpu.uuid.is_some() && self.gpu.uuid != gpu.uuid {
            return false;
        }
        match (&gpu.pci, &self.location) {
            (Some(pci), Some(location)) => pci.ends_with(location),
            _ => false,
        }
    }
}

pub(super) fn parse(text: &str) -> Vec<Agent> {
    text.split("\nAgent ").skip(1).filter_map(parse_agent).collect()
}

fn parse_agent(section: &str) -> Option<Agent> {
    // An agent's own fields come before those of its pools, and its first pool is its memory.
    let field = |name: &str| {
        let value =
            section.lines().find_map(|line| line.trim().strip_prefix(name)?.strip_prefix(':'));
        value.map(str::trim).filter(|value| !value.is_empty())
    };
    let number = |name: &str| field(name)?.split('(').next()?.parse::<u64>().ok();
    if field("Device Type") != Some("GPU") {
        return None;
    }
    let gpu = Gpu {
        name: field("Marketing Name").unwrap_or_default().to_owned(),
        arch: field("Name").and_then(|name| name.parse().ok()),
        memory_mib: number("Size").map(|kib| kib / 1024),
        uuid: field("Uuid").filter(|&uuid| uuid != "GPU-XX").map(str::to_owned),
        ..unnamed()
    };
    Some(Agent { gpu, location: number("BDFID").map(pci_location) })
}

/// Why `/dev/kfd` could not be opened, if `line` says so.
pub(super) fn kfd_refusal(line: &str) -> Option<Access> {
    let (_, rest) = line.split_once("Unable to open /dev/kfd read-write: ")?;
    // A colour code may follow the cause.
    let cause = rest.split('\x1b').next()?;
    Some(Access::from_error(cause))
}
