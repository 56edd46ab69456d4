//! Finds how much memory this process may use, which is the default size of the local pool.

use std::fs;
use std::path::Path;

/// The machine's memory or the cgroup's limit, whichever is less. It is known only on Linux.
pub(crate) fn usable_mib() -> Option<u64> {
    let machine = machine_bytes()?;
    let cgroups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let bytes = cgroups.lines().filter_map(cgroup_limit_bytes).fold(machine, u64::min);
    Some(bytes / (1024 * 1024))
}

fn machine_bytes() -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    let kib: u64 = total.trim_end_matches("kB").trim().parse().ok()?;
    Some(kib * 1024)
}

/// The lowest limit on a cgroup and its ancestors, given its line of `/proc/self/cgroup`.
fn cgroup_limit_bytes(line: &str) -> Option<u64> {
    let (_hierarchy, rest) = line.split_once(':')?;
    let (controllers, group) = rest.split_once(":/")?;
    let (root, file) = match controllers {
        // Version 2 of cgroups lists no controllers.
        "" => ("/sys/fs/cgroup", "memory.max"),
        "memory" => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit_of = |group: &Path| {
        let text = fs::read_to_string(Path::new(root).join(group).join(file)).ok()?;
        text.trim().parse().ok()
    };
    Path::new(group).ancestors().filter_map(limit_of).min()
}
