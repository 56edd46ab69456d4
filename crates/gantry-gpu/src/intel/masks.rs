//! Applies Level Zero's affinity mask, and then SYCL's device selector to what that leaves.

use super::{Device, Listing};
use crate::gpu::Gpu;
use crate::mask::Mask;
use crate::survey::Survey;
use crate::visibility::{LEVEL_ZERO, ONEAPI};

/// A device that the affinity mask leaves.
struct Allowed {
    device: Device,
    /// The part of it that is left: `.1` for a tile, or empty for all of it.
    tile: String,
}

pub(super) fn apply(survey: &mut Survey<'_>, devices: Vec<Device>) -> Vec<Gpu> {
    let affinity = Mask::read(survey, LEVEL_ZERO).filter(|mask| !mask.is_empty());
    let allowed = match &affinity {
        Some(mask) => apply_affinity(survey, mask, devices),
        None => devices.into_iter().map(|device| Allowed { device, tile: String::new() }).collect(),
    };

    let mask = Mask::read(survey, ONEAPI);
    let Some(filters) = parse(mask.as_ref().map_or("*:*", |mask| &mask.value)) else {
        if let Some(mask) = mask {
            mask.explain(survey, "selects nothing: write backend:devices, as in level_zero:0");
        }
        return Vec::new();
    };
    let gpus = apply_filters(&filters, &allowed, affinity.is_some());
    if let Some(mask) = mask
        && !allowed.is_empty()
    {
        if gpus.is_empty() {
            mask.explain(survey, format!("matches none of the {} GPUs", allowed.len()));
        }
        note_missing_devices(survey, &mask, &filters, allowed.len());
    }
    gpus
}

fn apply_affinity(survey: &mut Survey<'_>, mask: &Mask, devices: Vec<Device>) -> Vec<Allowed> {
    let mut allowed = Vec::new();
    for device in devices {
        if let Some(tile) = mask.entries().find_map(|entry| tile_of(entry, device.gpu.index)) {
            allowed.push(Allowed { device, tile: tile.to_owned() });
        }
    }
    if allowed.len() < mask.entries().count() {
        mask.explain(survey, format!("leaves {} GPUs: an entry matches no new one", allowed.len()));
    }
    allowed
}

/// Keeps the devices that `filters` accept. Each gets a selector that names it under no mask.
fn apply_filters(filters: &[Filter], allowed: &[Allowed], has_affinity: bool) -> Vec<Gpu> {
    let mut gpus = Vec::new();
    for (Allowed { device, tile: allowed_tile }, position) in allowed.iter().zip(0..) {
        for &Listing { backend, number } in &device.listings {
            // Under an affinity mask, Level Zero numbers what is left from 0.
            let is_renumbered = has_affinity && backend == "level_zero";
            let visible_number = if is_renumbered { position } else { number };
            if let Some(tile) = accepted_tile(filters, backend, visible_number) {
                let selector = format!("{backend}:{number}{allowed_tile}{tile}");
                gpus.push(Gpu { selector: Some(selector), ..device.gpu.clone() });
                break;
            }
        }
    }
    gpus
}

/// Notes each filter that names a Level Zero device beyond the `count` that there are.
fn note_missing_devices(survey: &mut Survey<'_>, mask: &Mask, filters: &[Filter], count: usize) {
    for Filter { backend, device, .. } in filters {
        if backend == "level_zero" && device.parse().is_ok_and(|number: usize| number >= count) {
            mask.explain(survey, format!("names `level_zero:{device}`, which does not exist"));
        }
    }
}

/// One device of a term such as `!level_zero:0,2`.
struct Filter {
    discards: bool,
    backend: String,
    device: String,
}

/// Parses `ONEAPI_DEVICE_SELECTOR`, or returns `None` if a term has no colon.
fn parse(selector: &str) -> Option<Vec<Filter>> {
    let mut filters = Vec::new();
    for term in selector.trim().to_lowercase().trim_end_matches(';').split(';').map(str::trim) {
        let (backend, devices) = term.trim_start_matches('!').split_once(':')?;
        filters.extend(devices.split(',').map(|device| Filter {
            discards: term.starts_with('!'),
            backend: backend.to_owned(),
            device: device.trim().to_owned(),
        }));
    }
    // A selector that only discards starts from every device.
    if filters.iter().all(|filter| filter.discards) {
        filters.push(Filter { discards: false, backend: "*".into(), device: "*".into() });
    }
    Some(filters)
}

/// The part of a device that the filters accept, or `None` if they do not accept it.
fn accepted_tile<'a>(filters: &'a [Filter], backend: &str, number: u32) -> Option<&'a str> {
    let mut accepted = Vec::new();
    for filter in filters {
        if filter.backend != "*" && filter.backend != backend {
            continue;
        }
        let Some(tile) = tile_of(&filter.device, number) else { continue };
        if !filter.discards {
            accepted.push(tile);
        } else if tile.is_empty() {
            // Discarding the whole device wins over any filter that accepts it.
            return None;
        }
    }
    // The whole device is the empty string, which sorts before any tile.
    accepted.into_iter().min()
}

/// If `entry` names GPU `number`, the part of it that is meant: `.1` for a tile, or empty for all.
fn tile_of(entry: &str, number: u32) -> Option<&str> {
    let (device, tile) = entry.split_at(entry.find('.').unwrap_or(entry.len()));
    (matches!(device, "*" | "gpu") || device.parse() == Ok(number)).then_some(tile)
}
