//! `clean`: frees the space of runs, build trees, dependencies and images. The store says which are not in use.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::Result;
use clap::arg;
use gantry_cmake::kept_dependencies;
use gantry_container::Engine;
use gantry_exec::Exec;
use gantry_pipeline::Store;
use gantry_pipeline::record::Run;
use walkdir::WalkDir;

use crate::Invocation;
use crate::arguments::CommandLine;
use crate::view::{Screen, Tone};

pub(crate) struct Clean {
    dry_run: bool,
    keep_dependencies: bool,
    keep_images: bool,
    all_images: bool,
}

impl Clean {
    pub(crate) fn read(line: &mut CommandLine<'_>) -> Self {
        let dry_run = arg!(--"dry-run" "Only show what would be freed");
        let keep_dependencies = arg!(
            --"keep-dependencies"
            "Leave the built dependencies, which all your checkouts share"
        );
        let keep_images = arg!(--"keep-images" "Leave the images that Gantry built");
        let all_images = arg!(
            --"all-images"
            "Also remove the images that Gantry built for other checkouts and users of this \
             engine"
        );
        Self {
            dry_run: line.switch(dry_run),
            keep_dependencies: line.switch(keep_dependencies),
            keep_images: line.switch(keep_images),
            all_images: line.switch(all_images.conflicts_with("keep-images")),
        }
    }

    pub(crate) fn run(self, call: &Invocation) -> Result<u8> {
        let request = call.request()?;
        let mut untrusted_request = request.clone();
        untrusted_request.untrusted = true;
        let mut tally = Tally { screen: Screen::stdout(), freed: 0 };

        let mut own_images = BTreeSet::new();
        for store in [request.store(), untrusted_request.store()] {
            // The records name the images, so they are read before they are removed.
            own_images.extend(images_used(&store));
            for dir in store.idle() {
                let name = dir.strip_prefix(&request.root).unwrap_or(&dir).display().to_string();
                let bytes = disk_usage(&dir);
                let outcome = if self.dry_run { Ok(()) } else { store.remove(&dir) };
                tally.add(&name, bytes, outcome.map_err(Into::into));
            }
        }

        if !self.keep_dependencies {
            let caches = [request.dependencies(), untrusted_request.dependencies()];
            for idle in caches.iter().flat_map(|cache| kept_dependencies::idle(cache)) {
                let name = format!("dependency {}", idle.folder.display());
                let bytes = disk_usage(&idle.folder);
                let outcome = if self.dry_run { Ok(()) } else { idle.remove() };
                tally.add(&name, bytes, outcome.map_err(Into::into));
            }
        }

        let exec = Exec::host();
        if !self.keep_images
            && let Ok(engine) = Engine::detect(&exec, request.site.engine)
        {
            for image in engine.images(&exec)? {
                if !self.all_images && !own_images.contains(&image.name) {
                    continue;
                }
                let outcome =
                    if self.dry_run { Ok(()) } else { engine.remove_image(&exec, &image.name) };
                tally.add(
                    &format!("image {}", image.name),
                    image.bytes,
                    outcome.map_err(Into::into),
                );
            }
        }
        let verb = if self.dry_run { "would be freed" } else { "freed" };
        tally.screen.line(&format!("{:>10}  {verb}", megabytes(tally.freed)));
        Ok(0)
    }
}

/// Prints a line for each removal, and adds up the bytes of those that worked.
struct Tally {
    screen: Screen,
    freed: u64,
}

impl Tally {
    fn add(&mut self, name: &str, bytes: u64, outcome: Result<()>) {
        let mut line = format!("{:>10}  {name}", megabytes(bytes));
        match outcome {
            Ok(()) => self.freed += bytes,
            Err(error) => line += &format!("  kept: {error:#}"),
        }
        self.screen.print(Tone::Plain, &line);
    }
}

/// The names of the images that the store's runs used.
fn images_used(store: &Store) -> Vec<String> {
    let mut names = Vec::new();
    for dir in store.runs() {
        let Ok(run) = Run::read(&dir) else { continue };
        let images = run.stages.into_iter().filter_map(|stage| stage.image);
        names.extend(images.map(|image| image.name));
    }
    names
}

fn disk_usage(dir: &Path) -> u64 {
    let entries = WalkDir::new(dir).follow_root_links(false).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|file| file.blocks() * 512).sum()
}

fn megabytes(bytes: u64) -> String {
    format!("{:.1} MB", bytes as f64 / 1e6)
}
