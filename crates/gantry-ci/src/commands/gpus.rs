//! `gpus`: lists the GPUs that `gantry_gpu` detects.

use anyhow::Result;
use clap::arg;
use gantry_exec::Exec;
use gantry_gpu::{Gpu, Inventory};

use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};

pub(crate) struct Gpus {
    json: bool,
}

impl Gpus {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        Self { json: line.switch(arg!(--json "Print JSON")) }
    }

    pub(crate) fn run(self) -> Result<u8> {
        let inventory = gantry_gpu::detect(&Exec::host());
        print(Screen::for_people(self.json), &inventory);
        if self.json {
            Screen::stdout().json(&inventory)?;
        }
        Ok(if inventory.problems.is_empty() { 0 } else { 3 })
    }
}

/// Prints a table of the GPUs, then any notes and problems.
pub(super) fn print(screen: Screen, inventory: &Inventory) {
    let rows: Vec<_> = inventory.gpus.iter().map(row).collect();
    screen.table(&rows);
    if inventory.gpus.is_empty() && inventory.problems.is_empty() {
        screen.line("no GPUs");
    }
    for note in &inventory.notes {
        screen.print(Tone::Doubtful, note);
    }
    for problem in &inventory.problems {
        screen.print(Tone::Bad, &format!("unhealthy: {problem}"));
    }
}

fn row(gpu: &Gpu) -> Vec<(Tone, String)> {
    let facts = [
        gpu.arch.as_ref().map(ToString::to_string),
        gpu.memory_mib.map(|mib| format!("{mib} MiB")),
        gpu.driver.as_ref().map(|driver| format!("driver {driver}")),
        gpu.pci.clone(),
        gpu.uuid.clone(),
    ];
    let mut cells = vec![(Tone::Strong, format!("{} {}: {}", gpu.vendor, gpu.index, gpu.name))];
    cells.extend(facts.map(|fact| (Tone::Plain, fact.unwrap_or_default())));
    cells
}
