use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{env, fs, io, thread};

use gantry_gpu::Sharing::{Exclusive, Shared};
use gantry_gpu::{Gpu, Lease, Leases, Vendor};
use tempfile::tempdir;

use crate::machine::{HEADER, Machine, indices};

fn gpus(archs: &[&str]) -> Vec<Gpu> {
    let gpu = |(index, arch): (u32, &&str)| {
        let mut gpu = Gpu::new(Vendor::Amd, index, "card");
        (gpu.arch, gpu.integrated) = (arch.parse().ok(), *arch == "gfx1036");
        gpu
    };
    (0..).zip(archs).map(gpu).collect()
}

fn held(lease: &Option<Lease>) -> Vec<u32> {
    lease.as_ref().map_or(Vec::new(), |lease| indices(lease.gpus()))
}

#[test]
fn a_lease_is_all_or_nothing_and_ends_when_dropped() {
    let (dir, gpus) = (tempdir().unwrap(), gpus(&["gfx90a"; 2]));
    let take = |count| Leases::new(dir.path()).try_acquire(&gpus, count, Exclusive).unwrap();
    let first = take(1);
    assert!(take(2).is_none());
    let second = take(1);
    assert_eq!((held(&first), held(&second), held(&take(1))), (vec![0], vec![1], vec![]));
    drop((first, second));
    assert_eq!(held(&take(2)), [0, 1]);
}

#[test]
fn sharers_spread_out_and_never_meet_an_exclusive_holder() {
    let (dir, gpus) = (tempdir().unwrap(), gpus(&["gfx90a"; 3]));
    let take = |sharing| Leases::new(dir.path()).try_acquire(&gpus, 1, sharing).unwrap();
    let leases = [Exclusive, Shared, Shared, Shared, Exclusive].map(take);
    assert_eq!(leases.each_ref().map(held), [vec![0], vec![1], vec![2], vec![1], vec![]]);
}

#[test]
fn cards_come_before_an_apu_and_one_architecture_before_a_mix() {
    let (dir, gpus) = (tempdir().unwrap(), gpus(&["gfx1036", "gfx908", "gfx90a", "gfx90a"]));
    let take = |count| Leases::new(dir.path()).try_acquire(&gpus, count, Exclusive).unwrap();
    let choices = [1, 2, 3, 4].map(|count| held(&take(count)));
    assert_eq!(choices, [vec![1], vec![2, 3], vec![1, 2, 3], vec![0, 1, 2, 3]]);
    let _cards = take(3);
    assert!(take(1).is_none(), "the APU stood in for a busy card");
}

#[test]
fn asking_for_more_than_exist_is_an_error_not_a_wait() {
    let (dir, gpu) = (tempdir().unwrap(), gpus(&["gfx90a"]).remove(0));
    let error = Leases::new(dir.path()).try_acquire(&[gpu.clone(), gpu], 2, Shared).unwrap_err();
    assert!(error.to_string().contains("2 of 1"), "{error}");
}

#[test]
fn two_slurm_tasks_that_both_see_gpu_0_do_not_collide() {
    let dir = tempdir().unwrap();
    let leases = ["GPU-one", "GPU-two"].map(|uuid| {
        let table = format!("{HEADER}\n0, A100, {uuid}, [N/A], 580.1, 1 MiB, 8.0, Disabled");
        let gpus = Machine::new().smi(&table, "").under(&[("CUDA_VISIBLE_DEVICES", "0")]).gpus;
        Leases::new(dir.path()).try_acquire(&gpus, 1, Exclusive).unwrap()
    });
    assert_eq!(leases.map(|lease| lease.unwrap().gpus()[0].id()), ["GPU-one", "GPU-two"]);
}

#[test]
fn threads_never_hold_one_device_together() {
    let (dir, gpus) = (tempdir().unwrap(), gpus(&["gfx90a"; 3]));
    let busy = [const { AtomicBool::new(false) }; 3];
    let work = |count| {
        let leases = Leases::new(dir.path());
        let attempts =
            std::iter::repeat_with(|| leases.try_acquire(&gpus, count, Exclusive).unwrap());
        for lease in attempts.inspect(|_| thread::yield_now()).flatten().take(20) {
            let flags = || lease.gpus().iter().map(|gpu| &busy[gpu.index as usize]);
            assert!(flags().all(|flag| !flag.swap(true, SeqCst)));
            thread::yield_now();
            flags().for_each(|flag| flag.store(false, SeqCst));
        }
    };
    thread::scope(|scope| {
        for count in [1, 2, 2, 3] {
            scope.spawn(move || work(count));
        }
    });
}

/// The holder is this same test, run again with the folder in a variable.
#[test]
fn a_lease_dies_with_its_process() {
    const FOLDER: &str = "LEASE_TEST_FOLDER";
    let gpus = gpus(&["gfx90a"]);
    if let Some(dir) = env::var_os(FOLDER) {
        let _lease = Leases::new(dir).try_acquire(&gpus, 1, Exclusive).unwrap().unwrap();
        io::Write::write_all(&mut io::stdout(), b"\nheld\n").unwrap();
        io::stdin().read_line(&mut String::new()).unwrap();
        return;
    }
    let dir = tempdir().unwrap();
    let mut holder = Command::new(env::current_exe().unwrap())
        .args(["--exact", "leases::a_lease_dies_with_its_process"])
        .env(FOLDER, dir.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    assert!(BufReader::new(holder.stdout.as_mut().unwrap()).lines().any(|l| l.unwrap() == "held"));
    let take = || Leases::new(dir.path()).try_acquire(&gpus, 1, Exclusive).unwrap();
    assert!(take().is_none());
    holder.kill().unwrap();
    holder.wait().unwrap();
    assert!(take().is_some());
}

#[test]
fn the_folder_is_open_to_all_users_and_no_link_in_it_is_followed() {
    let (parent, gpus) = (tempdir().unwrap(), gpus(&["gfx90a"]));
    let (dir, target) = (parent.path().join("leases"), parent.path().join("target"));
    let take = || Leases::new(&dir).try_acquire(&gpus, 1, Exclusive);
    drop(take().unwrap());
    let file = fs::read_dir(&dir).unwrap().next().unwrap().unwrap().path();
    let modes = [&dir, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o7777);
    assert_eq!(modes, [0o1777, if cfg!(target_os = "linux") { 0o1644 } else { 0o644 }]);

    fs::remove_file(&file).unwrap();
    symlink(&target, &file).unwrap();
    assert!(take().unwrap_err().to_string().contains("plain files"));
    assert!(!target.exists());
}
