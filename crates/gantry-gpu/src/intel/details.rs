//! Adds the architecture, UUID and PCI address, which the plain `sycl-ls` listing lacks.

use super::{Device, Listing, sycl_ls};

/// Where every Intel processor has its graphics.
const BUILT_IN: &str = "0000:00:02.0";

/// Fills in `devices` from the output of `sycl-ls --verbose` and from the kernel's `uevent` files,
/// which give each GPU's model and address.
pub(super) fn complete(devices: &mut [Device], verbose: &str, uevents: &[String]) {
    // The plain lines come first, and then a block for each of them in the same order.
    let lines = verbose.lines().filter(|line| line.starts_with('['));
    let blocks = verbose.split("  Type  ").skip(1);
    let described: Vec<_> = lines.zip(blocks).collect();
    for Device { gpu, listings } in devices {
        let Some(block) = find_block(&described, &gpu.name, listings) else { continue };
        gpu.arch = field(block, "Architecture", ':').and_then(|name| name.parse().ok());
        // Older releases run the bytes together in decimal, which cannot be read back.
        gpu.uuid = field(block, "UUID", ':').filter(|uuid| is_uuid(uuid)).map(str::to_owned);
        let model = field(block, "DeviceID", ':').and_then(|model| model.parse().ok());
        gpu.pci = model.and_then(|model| address(model, gpu.uuid.as_deref(), uevents));
        // A driver that does not know a card's name calls it what built-in graphics are called.
        if let Some(address) = &gpu.pci {
            gpu.integrated = address == BUILT_IN;
        }
    }
}

/// Finds the block about one device. `described` pairs each plain line with its block.
fn find_block<'a>(
    described: &[(&str, &'a str)],
    name: &str,
    listings: &[Listing],
) -> Option<&'a str> {
    for listing in listings {
        for &(line, block) in described {
            if let Some(entry) = sycl_ls::parse_line(line, listing.backend)
                && entry.number == listing.number
                && entry.name == name
                && field(block, "Name", ':') == Some(name)
            {
                return Some(block);
            }
        }
    }
    None
}

/// The value on the first line of `text` whose key is `name`.
fn field<'a>(text: &'a str, name: &str, separator: char) -> Option<&'a str> {
    let mut fields = text.lines().filter_map(|line| line.split_once(separator));
    fields.find(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn is_uuid(text: &str) -> bool {
    text.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// The address of the only card of this model, or else of the one that the UUID encodes.
fn address(model: u16, uuid: Option<&str>, uevents: &[String]) -> Option<String> {
    let id = format!("8086:{model:04X}");
    let same_model = uevents.iter().filter(|uevent| field(uevent, "PCI_ID", '=') == Some(&id));
    let addresses: Vec<_> =
        same_model.filter_map(|uevent| field(uevent, "PCI_SLOT_NAME", '=')).collect();
    if let [only] = addresses[..] {
        return Some(only.to_owned());
    }
    let encoded = address_in_uuid(uuid?);
    addresses.contains(&encoded.as_str()).then_some(encoded)
}

/// Intel's drivers put the domain, low byte first, then bus, device and function from byte 6 on.
fn address_in_uuid(uuid: &str) -> String {
    let digits = uuid.replace('-', "");
    let [low, high, bus, device, function] = [6, 7, 8, 9, 10].map(|at| &digits[2 * at..][..2]);
    format!("{high}{low}:{bus}:{device}.{}", &function[1..])
}
