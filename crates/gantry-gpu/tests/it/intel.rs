use gantry_gpu::{Inventory, Var, visibility};

use crate::machine::*;

#[test]
fn older_releases_are_read_and_other_vendors_left_out() {
    let text = "[opencl:gpu:2] Intel(R) OpenCL Graphics, Intel(R) Arc(TM) A750 Graphics OpenCL 3.0 NEO  [23.22]
[ext_oneapi_level_zero:gpu:0] Intel(R) Level-Zero, Intel(R) Arc(TM) A750 Graphics 1.3 [1.3.26516]
[ext_oneapi_cuda:gpu:0] NVIDIA CUDA BACKEND, NVIDIA A100 8.0 [CUDA 12.2]";
    let machine = Machine::new()
        .tool("sycl-ls", &print(text))
        .file("sys/class/drm/renderD128/device/vendor", "0x10de\n")
        .file("sys/class/drm/renderD129/device/vendor", "0x8086\n")
        .file("dev/dri/renderD128", "")
        .file("dev/dri/renderD129", "");
    let [gpu] = &machine.detect().gpus[..] else { panic!("not one GPU") };
    assert_eq!(
        (&*gpu.name, gpu.driver.as_deref()),
        ("Intel(R) Arc(TM) A750 Graphics", Some("1.3.26516"))
    );
    assert_eq!(gpu.device_nodes, [machine.path("dev/dri/renderD129")]);
}

#[test]
fn a_processor_is_no_gpu() {
    assert_eq!(Machine::new().intel(0).detect(), Inventory::default());
}

#[test]
fn the_users_backend_and_tile_are_kept() {
    let machine = Machine::new().intel(2);
    for (mask, selector) in [
        ((ONEAPI, "opencl:2"), "opencl:2"),
        ((ONEAPI, "level_zero:1.0"), "level_zero:1.0"),
        ((ZE, "1.1"), "level_zero:1.1"),
    ] {
        let vars = visibility(&machine.under(&[mask]).gpus);
        assert_eq!(vars, [(ONEAPI.into(), Var::Set(selector.into())), (ZE.into(), Var::Unset)]);
    }
}

/// A processor and then two cards of one model, each with one of `uuids`. Only `slots` are in sysfs.
fn two_cards(name: &str, uuids: [&str; 2], slots: &[&str]) -> Vec<gantry_gpu::Gpu> {
    let block = |kind, name, uuid, arch| {
        format!(
            "Platform [#1]:\n    Name     : Intel(R) Runtime\n    Devices  : 1\n        \
             Type              : {kind}\n        Name              : {name}\n        \
             UUID              : {uuid}\n        DeviceID          : 3034\n        \
             Architecture: {arch}\n"
        )
    };
    let card = |i| format!("[level_zero:gpu][level_zero:{i}] Level-Zero, {name} 12.60.7 [1.6]\n");
    let plain = "[opencl:cpu][opencl:0] OpenCL, Xeon OpenCL 3.0 [1]\n".to_owned();
    let plain = plain + &card(0) + &card(1);
    let blocks = block("cpu", "Xeon", "0", "x86_64")
        + &uuids.map(|uuid| block("gpu", name, uuid, "intel_gpu_pvc")).concat();
    let script = format!("{}; [ -z \"$1\" ] || {}", print(&plain), print(&blocks));
    let machine = (128..).zip(slots).fold(Machine::new(), |machine, (minor, slot)| {
        let uevent = format!("DRIVER=i915\nPCI_ID=8086:0BDA\nPCI_SLOT_NAME={slot}\n");
        machine.file(&format!("sys/class/drm/renderD{minor}/device/uevent"), &uevent)
    });
    machine.tool("sycl-ls", &script).detect().gpus
}

fn described(uuids: [&str; 2], slots: &[&str]) -> Vec<[Option<String>; 3]> {
    let gpus = two_cards("Intel(R) Data Center GPU Max 1100", uuids, slots);
    gpus.into_iter().map(|gpu| [gpu.arch.map(String::from), gpu.uuid, gpu.pci]).collect()
}

fn pvc(uuid: Option<&str>, pci: Option<&str>) -> [Option<String>; 3] {
    [Some("intel_gpu_pvc"), uuid, pci].map(|fact| fact.map(str::to_owned))
}

#[test]
fn cards_of_one_model_are_told_apart_by_the_address_in_their_uuid() {
    let (a, b) = ("8680da0b-2f00-0100-9a00-000000000000", "8680da0b-2f00-0000-3a00-000000000000");
    assert_eq!(
        described([a, b], &["0000:3a:00.0", "0001:9a:00.0"]),
        [pvc(Some(a), Some("0001:9a:00.0")), pvc(Some(b), Some("0000:3a:00.0"))]
    );
    assert_eq!(described([a, b], &[]), [pvc(Some(a), None), pvc(Some(b), None)]);
}

#[test]
fn a_decimal_uuid_is_left_out_and_only_a_lone_card_has_an_address() {
    let tiles = ["1341282181147000580000001", "1341282181147000580000002"];
    assert_eq!(described(tiles, &["0000:3a:00.0"]), vec![pvc(None, Some("0000:3a:00.0")); 2]);
    assert_eq!(described(tiles, &["0000:3a:00.0", "0000:9a:00.0"]), vec![pvc(None, None); 2]);
}

#[test]
fn the_address_tells_a_card_from_built_in_graphics_of_the_same_name() {
    let uuids = ["8680da0b-2f00-0000-0002-000000000000", "8680da0b-2f00-0000-0300-000000000000"];
    let gpus = two_cards("Intel(R) Graphics", uuids, &["0000:00:02.0", "0000:03:00.0"]);
    assert_eq!(Vec::from_iter(gpus.iter().map(|gpu| gpu.integrated)), [true, false]);
}

#[test]
fn a_crash_of_the_verbose_listing_loses_no_device() {
    let line = "[level_zero:gpu][level_zero:0] Level-Zero, Intel(R) Arc(TM) B580 20.1.0 [1.6]";
    let script = format!("[ -z \"$1\" ] || exit 134; {}", print(line));
    let found = Machine::new().tool("sycl-ls", &script).detect();
    assert_eq!((indices(&found.gpus), found.problems), (vec![0], vec![]));
}
