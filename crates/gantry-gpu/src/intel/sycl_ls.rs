//! Parses the plain listing of `sycl-ls`. The parent module runs it.

use super::{Device, Listing};
use crate::gpu::Gpu;
use crate::vendor::Vendor;

/// The backends that count, best first. SYCL's CUDA and HIP backends list other vendors' devices.
const BACKENDS: [&str; 2] = ["level_zero", "opencl"];
/// Parts of a name that show it to be a processor's built-in graphics.
const INTEGRATED: [&str; 4] = ["HD Graphics", "Iris", "Intel(R) Graphics", "Arc(TM) Graphics"];

/// One line of the listing.
pub(super) struct Entry<'a> {
    /// The backend's number for the device.
    pub(super) number: u32,
    pub(super) name: &'a str,
    driver: &'a str,
}

/// Lists each Intel GPU once. Where devices share a name, one backend's nth is taken to be the
/// other backend's nth.
pub(super) fn parse(text: &str) -> Vec<Device> {
    let mut devices: Vec<Device> = Vec::new();
    for backend in BACKENDS {
        for Entry { number, name, driver } in
            text.lines().filter_map(|line| parse_line(line, backend))
        {
            let listing = Listing { backend, number };
            let is_same_device = |device: &&mut Device| {
                device.gpu.name == name
                    && device.listings.iter().all(|known| known.backend != backend)
            };
            if let Some(device) = devices.iter_mut().find(is_same_device) {
                device.listings.push(listing);
                continue;
            }
            let index = devices.last().map_or(0, |last| last.gpu.index + 1);
            let gpu = Gpu {
                driver: Some(driver.to_owned()),
                integrated: INTEGRATED.iter().any(|sign| name.contains(sign)),
                ..Gpu::new(Vendor::Intel, index, name)
            };
            devices.push(Device { gpu, listings: vec![listing] });
        }
    }
    devices
}

/// Reads `TAGS platform, name version [driver]`. TAGS is `[level_zero:gpu][level_zero:0]`, or
/// `[ext_oneapi_level_zero:gpu:0]` in older releases.
pub(super) fn parse_line<'a>(line: &'a str, backend: &str) -> Option<Entry<'a>> {
    let (tags, description) = line.trim().split_once("] ")?;
    let number = tags.rsplit(':').next()?.parse().ok()?;
    let (_platform, rest) = description.split_once(", ")?;
    let (device, driver) = rest.strip_suffix(']')?.rsplit_once(" [")?;
    let (name, _version) = device.split_once(" OpenCL ").or(device.trim_end().rsplit_once(' '))?;
    let is_wanted = tags.contains(&format!("{backend}:gpu")) && name.contains("Intel");
    is_wanted.then_some(Entry { number, name, driver })
}
