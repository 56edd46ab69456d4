//! Applies the container toolkit's mask, and then CUDA's to what that leaves.

use super::{Card, SMI};
use crate::gpu::Gpu;
use crate::mask::{Mask, abbreviates};
use crate::survey::Survey;
use crate::visibility::{CUDA, CUDA_ORDER, TOOLKIT};

/// A card, and the index by which CUDA's mask refers to it.
struct Numbered {
    number: u32,
    card: Card,
}

pub(super) fn apply(survey: &mut Survey<'_>, cards: Vec<Card>) -> Vec<Gpu> {
    let cards = apply_toolkit_mask(survey, cards);
    let devices = || cards.iter().flat_map(|numbered| numbered.card.devices());
    let Some(mask) = Mask::read(survey, CUDA) else { return devices().cloned().collect() };
    if cards.is_empty() {
        return Vec::new();
    }

    let is_mixed = cards.windows(2).any(|pair| pair[0].card.gpu.name != pair[1].card.gpu.name);
    if is_mixed
        && mask.entries().any(|entry| entry.parse::<u32>().is_ok())
        && survey.exec.var(CUDA_ORDER).as_deref() != Some("PCI_BUS_ID")
    {
        let doubt = "is read in nvidia-smi's order, but CUDA puts the fastest card first";
        mask.explain(survey, format!("{doubt}; use UUIDs, or set {CUDA_ORDER}=PCI_BUS_ID"));
    }
    mask.select(survey, cards.len(), |entry| {
        if entry.starts_with("MIG-") {
            return devices().filter(|gpu| abbreviates(entry, gpu.uuid.as_deref())).collect();
        }
        let named =
            cards.iter().filter(|Numbered { number, card }| names_card(entry, *number, card));
        // Given a whole card in MIG mode, CUDA takes its first instance.
        named.filter_map(|numbered| numbered.card.devices().first()).collect()
    })
}

fn apply_toolkit_mask(survey: &mut Survey<'_>, cards: Vec<Card>) -> Vec<Numbered> {
    if let Some(mask) = Mask::read(survey, TOOLKIT)
        && mask.value.trim() != "all"
        && !toolkit_has_run(survey)
    {
        // The toolkit numbers what it leaves from 0.
        let selected = toolkit_select(survey, &mask, &cards);
        return selected
            .into_iter()
            .zip(0..)
            .map(|(card, number)| Numbered { number, card })
            .collect();
    }
    // Each card keeps its own index, so a lost card leaves a gap.
    cards.into_iter().map(|card| Numbered { number: card.gpu.index, card }).collect()
}

fn names_card(entry: &str, number: u32, card: &Card) -> bool {
    entry.parse() == Ok(number) || abbreviates(entry, card.gpu.uuid.as_deref())
}

/// Whether this is the inside of a container, where the toolkit's mask must not be applied again:
/// its indices are the host's, and it may even read `void`.
fn toolkit_has_run(survey: &Survey<'_>) -> bool {
    if !survey.root.is_host() {
        return true;
    }
    // This process may itself be in a container. If so, the toolkit mounted nvidia-smi into it.
    let files = survey.root.read(&["proc/self/mountinfo"]);
    let mounts = files.values().flat_map(|text| text.lines());
    let mut mount_points = mounts.filter_map(|mount| mount.split(' ').nth(4));
    mount_points.any(|mount_point| mount_point.ends_with(SMI))
}

/// The cards, and their MIG instances, that the toolkit would pass into a container.
fn toolkit_select(survey: &mut Survey<'_>, mask: &Mask, cards: &[Card]) -> Vec<Card> {
    if matches!(mask.value.trim(), "" | "none" | "void") {
        mask.explain(survey, "hides every GPU; unset it to see them all");
        return Vec::new();
    }
    let mut chosen = Vec::new();
    for entry in mask.entries() {
        let name = entry.trim_start_matches("nvidia.com/gpu=");
        let found: Vec<_> = cards.iter().flat_map(|card| toolkit_find(name, card)).collect();
        if found.is_empty() && survey.is_healthy() {
            mask.explain(survey, format!("hides every GPU, because `{entry}` matches none"));
            return Vec::new();
        }
        chosen.extend(found);
    }
    let mut cards = cards.to_vec();
    for instances in cards.iter_mut().filter_map(|card| card.instances.as_mut()) {
        instances.retain(|instance| chosen.contains(&instance));
    }
    cards.retain(|card| card.devices().iter().any(|device| chosen.contains(&device)));
    cards
}

/// The devices of `card` that `entry` names. `0:1` is the second MIG instance of the first card.
fn toolkit_find<'a>(entry: &str, card: &'a Card) -> Vec<&'a Gpu> {
    let names_whole_card = entry == "all" || names_card(entry, card.gpu.index, card);
    let mut found = Vec::new();
    for (position, gpu) in card.devices().iter().enumerate() {
        let names_instance =
            card.instances.is_some() && entry == format!("{}:{position}", card.gpu.index);
        if names_whole_card || names_instance || abbreviates(entry, gpu.uuid.as_deref()) {
            found.push(gpu);
        }
    }
    found
}
