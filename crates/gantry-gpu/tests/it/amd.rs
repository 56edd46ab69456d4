use std::fs;

use gantry_gpu::Inventory;

use crate::machine::*;

fn agent(name: &str, location: u32) -> String {
    format!(
        "\nAgent 1\n  Name: gfx90a\n  Uuid: GPU-XX\n  Marketing Name: {name}\n  Device Type: GPU\n  \
         BDFID: {location}\n  Size: 2048(0x800) KB\n"
    )
}

#[test]
fn the_topology_is_enough_and_then_no_tool_is_run() {
    let bank = "heap_type 1\nsize_in_bytes 68702699520\n";
    let machine = Machine::new()
        .amd(&[0xabc])
        .file(&format!("{NODES}/1/mem_banks/0/properties"), bank)
        .file("sys/class/drm/renderD128/device/product_name", "Instinct MI210\n")
        .file("sys/module/amdgpu/version", "6.10.5\n")
        .tool("rocminfo", "exit 1");
    let found = machine.detect();
    let gpu = &found.gpus[0];
    assert_eq!(gpu.to_string(), "Instinct MI210 (gfx90a, 65520 MiB)");
    assert_eq!(
        [&gpu.uuid, &gpu.pci, &gpu.driver].map(|fact| fact.as_deref().unwrap()),
        ["GPU-0000000000000abc", "0000:01:00.0", "6.10.5"]
    );
    assert_eq!(gpu.device_nodes, [machine.path("dev/kfd"), machine.path("dev/dri/renderD128")]);
    assert_eq!(Vec::from_iter(found.labels()), ["amd", "cdna2", "gfx90a", "rocm"]);
    assert!(found.notes.is_empty(), "{found:?}");
}

#[test]
fn rocminfo_is_joined_by_address_not_by_order() {
    let agents = agent("second", 0x200) + &agent("first", 0x100);
    let found = Machine::new().amd(&[1, 2]).tool("rocminfo", &print(&agents)).detect();
    let shown: Vec<_> = found.gpus.iter().map(ToString::to_string).collect();
    assert_eq!(shown, ["first (gfx90a, 2 MiB)", "second (gfx90a, 2 MiB)"]);
}

#[test]
fn rocm_with_no_driver_means_no_gpus() {
    let script = "echo 'ROCk module is NOT loaded, possibly no GPU devices'; exit 1";
    assert_eq!(Machine::new().tool("rocminfo", script).detect(), Inventory::default());
}

#[test]
fn a_kfd_that_does_not_open_is_a_problem() {
    let machine = Machine::new().amd(&[1]).without("dev/kfd");
    assert_problem(&machine.detect(), &["dev/kfd does not exist", "--device"]);
    fs::create_dir(machine.path("dev/kfd")).unwrap();
    assert_problem(&machine.detect(), &["cannot open", "dev/kfd"]);
    assert_eq!(machine.detect().gpus, []);
}

#[test]
fn devices_are_numbered_among_those_given_and_keep_their_ids() {
    let machine = Machine::new().amd(&[7, 7]);
    let second = machine.detect().gpus[1].id();
    let machine = machine.without("dev/dri/renderD128");
    let found = machine.under(&[(ROCR, "0")]);
    assert_eq!(
        (indices(&found.gpus), found.gpus[0].id(), found.problems),
        (vec![0], second, vec![])
    );
    assert_problem(&machine.without("dev/dri/renderD129").detect(), &["renderD", "--device"]);
}

#[test]
fn a_broken_render_node_stops_rocm_from_using_the_others_too() {
    let machine = Machine::new().amd(&[1, 2]).without("dev/dri/renderD128");
    fs::create_dir(machine.path("dev/dri/renderD128")).unwrap();
    let found = machine.detect();
    assert_problem(&found, &["renderD128"]);
    assert_eq!(found.gpus, []);
}

#[test]
fn an_apu_is_reported_but_beside_a_card_earns_no_label() {
    let apu = "simd_count 4\ngfx_target_version 100306\ndrm_render_minor 128\n";
    let machine = Machine::new().amd(&[0, 2]).file(&format!("{NODES}/1/properties"), apu);
    let found = machine.detect();
    assert_eq!(Vec::from_iter(found.gpus.iter().map(|gpu| gpu.integrated)), [true, false]);
    assert!(!found.labels().contains("gfx1036"));
    assert!(machine.under(&[(ROCR, "0")]).labels().contains("gfx1036"));
}

#[test]
fn the_architecture_is_the_one_that_rocm_is_told_to_see() {
    let machine = Machine::new().amd(&[1, 2]);
    let seen = |found: &Inventory| {
        Vec::from_iter(found.gpus.iter().map(|gpu| gpu.arch.clone().unwrap().to_string()))
    };
    let found = machine.under(&[(OVERRIDE, "10.3.0")]);
    assert_eq!(seen(&found), ["gfx1030", "gfx1030"]);
    assert_eq!(Vec::from_iter(found.labels()), ["amd", "gfx1030", "rdna2", "rocm"]);
    assert_note(&found, "=10.3.0 has ROCm take AMD gfx90a (gfx90a) for gfx1030");
    assert_eq!(machine.under(&[(OVERRIDE, "9.0.10")]), machine.detect());

    // Node 0 is the processor, and a mask does not renumber the nodes.
    let second = ("HSA_OVERRIDE_GFX_VERSION_2", "11.0.0");
    assert_eq!(seen(&machine.under(&[second])), ["gfx90a", "gfx1100"]);
    assert_eq!(seen(&machine.under(&[second, (OVERRIDE, "9.0.8")])), ["gfx908", "gfx1100"]);
    assert_eq!(seen(&machine.under(&[second, (ROCR, "1")])), ["gfx1100"]);
}

#[test]
fn an_override_that_rocm_cannot_read_is_a_problem_only_beside_a_card() {
    for value in ["gfx1030", "10.3", "10.3.0.0", "10.3.0\r", "9.0.a", "1.10.0", ""] {
        let found = Machine::new().amd(&[1]).under(&[(OVERRIDE, value)]);
        assert_problem(&found, &[OVERRIDE, "such as 10.3.0"]);
        assert_eq!(found.gpus, []);
        assert_eq!(Machine::new().under(&[(OVERRIDE, value)]), Inventory::default());
    }
}

#[test]
fn under_wsl_rocminfo_need_not_be_on_path() {
    let machine = Machine::new().tool("opt/rocm/bin/rocminfo", &print(&agent("Radeon", 0x100)));
    assert_eq!(machine.detect().gpus, []);
    assert_eq!(machine.file("dev/dxg", "").detect().gpus[0].name, "Radeon");
}
