//! What a machine's tools say about it.

use std::collections::HashSet;
use std::sync::Arc;

use gantry_ci::batch::{Flux, Scheduler, Slurm};
use gantry_ci::exec::{Cancel, Cmd, Error, Exec, Exit, Output, Place, Runner};
use gantry_ci::gpu::{Vendor, detect_vendor};
use gantry_ci::toolchain::Tool;

/// A container that has every program and device, and whose tools all print the same.
struct Printing(Vec<u8>);

impl Runner for Printing {
    fn run(&self, cmd: &Cmd, _: &Cancel, output: Output<'_>) -> Result<Exit, Error> {
        let words = Vec::from_iter(cmd.get_argv().iter().map(|word| word.to_string_lossy()));
        let script = words.get(2).map_or("", |word| word);
        let answer = if ["printenv", "env", "test"].contains(&&*words[0]) {
            return Ok(Exit::Code(1));
        } else if script.contains("command -v") {
            words[4].as_bytes().to_vec()
        } else if script.contains("echo granted") {
            b"granted\n".repeat(words.len() - 4)
        } else {
            self.0.clone()
        };
        if let Output::Merged(print) | Output::Split(print, _) = output {
            print(&answer);
        }
        Ok(Exit::Code(0))
    }

    fn place(&self) -> Place {
        Place::Container
    }
}

fn printing(input: &[u8]) -> Exec {
    Exec::new(Arc::new(Printing(input.to_vec())))
}

/// Every device that is found can be told from the others.
pub fn gpus(input: &[u8]) -> bool {
    let mut ids = HashSet::new();
    for vendor in [Vendor::Nvidia, Vendor::Amd, Vendor::Intel] {
        for gpu in detect_vendor(&printing(input), vendor).gpus {
            assert!(!gpu.id().is_empty() && ids.insert((vendor, gpu.id())), "{gpu:?}");
        }
    }
    !ids.is_empty()
}

/// A scheduler lists no job that it has not printed.
pub fn schedulers(input: &[u8]) -> bool {
    let mut found = 0;
    for scheduler in [&Slurm::default() as &dyn Scheduler, &Flux::default()] {
        let jobs = scheduler.list(&printing(input)).unwrap_or_default();
        assert!(jobs.len() <= input.len() / 2);
        let cluster = scheduler.cluster(&printing(input)).unwrap_or_default();
        found += jobs.len() + cluster.map_or(0, |cluster| cluster.nodes().len());
        scheduler.notice_in(&String::from_utf8_lossy(input));
    }
    found > 0
}

/// A version that is found can be written down and read again.
pub fn banner(input: &[u8]) -> bool {
    let tool = Tool::identify("compiler", &String::from_utf8_lossy(input));
    let Some(version) = tool.version else { return false };
    assert_eq!(version.to_string().parse().ok(), Some(version));
    true
}
