//! What goes into a bundle comes out again, and nothing else changes.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use fastrand::Rng;
use gantry_bundle::{Bundle, Cancel, Error, Flaw, is_bundle, pack};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use tempfile::tempdir;

use crate::{names, noise, pack_all, snapshot, unpack, write};

fn fill_at_random(rng: &mut Rng, folder: &Path, depth: u32) {
    fs::create_dir(folder).unwrap();
    for number in 0..rng.u8(..6) {
        // The file system of some containers takes no name above 251 bytes.
        let length = rng.choice([0, 5, 250]).unwrap();
        let mut name = noise(rng, length);
        name.retain(|byte| !b"/\0".contains(byte));
        name.push(b'0' + number);
        let path = folder.join(OsStr::from_bytes(&name));
        match rng.u8(..4) {
            0 => {
                let target = rng.choice(["0", "../..", "/no/such/file"]).unwrap();
                symlink(target, &path).unwrap();
                continue;
            }
            1 if depth < 4 => fill_at_random(rng, &path, depth + 1),
            _ => {
                let length = rng.choice([0, 1, 300, 70_000]).unwrap();
                write(&path, noise(rng, length).repeat(rng.usize(1..4)));
            }
        }
        let mtime = UNIX_EPOCH + Duration::new(rng.u64(..1 << 31), rng.u32(..1_000_000_000));
        File::open(&path).unwrap().set_modified(mtime).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o700 | rng.u32(..0o100))).unwrap();
    }
}

#[test]
fn random_trees_come_back_the_same() {
    for seed in 0..60 {
        let scratch = tempdir().unwrap();
        let [from, to, file] = ["from", "to", "new/bundle"].map(|name| scratch.path().join(name));
        fill_at_random(&mut Rng::with_seed(seed), &from, 0);

        let packed = pack_all(&file, &from);
        assert_eq!(packed.packed_bytes, file.metadata().unwrap().len());
        assert_eq!(unpack(&file, &to).unwrap(), packed, "seed {seed}");
        assert!(snapshot(&from) == snapshot(&to), "seed {seed}");
    }
}

#[test]
fn a_block_may_end_at_any_byte_of_an_entry() {
    let scratch = tempdir().unwrap();
    let [from, to, file] = ["from", "to", "bundle"].map(|name| scratch.path().join(name));
    write(from.join("b"), "second");
    for short_by in 0..70 {
        write(from.join("a"), vec![7; (1 << 20) - short_by]);
        pack_all(&file, &from);
        let size = unpack(&file, &to).unwrap();
        assert_eq!((size.files, size.bytes), (2, (1 << 20) + 6 - short_by as u64));
        assert!(snapshot(&from) == snapshot(&to), "short by {short_by}");
    }
}

#[test]
fn a_read_only_folder_is_filled_and_can_be_replaced() {
    let scratch = tempdir().unwrap();
    let [from, to, file] = ["from", "to", "bundle"].map(|name| scratch.path().join(name));
    write(from.join("prefix/lib/a"), "a");
    for path in ["prefix/lib/a", "prefix/lib", "prefix"] {
        fs::set_permissions(from.join(path), Permissions::from_mode(0o555)).unwrap();
    }
    pack_all(&file, &from);
    unpack(&file, &to).unwrap();
    unpack(&file, &to).unwrap();
    assert_eq!(snapshot(&from), snapshot(&to));
    gantry_exec::support::remove_all(scratch.path()).unwrap();
}

#[test]
fn rejected_paths_special_files_setuid_and_the_bundle_itself_are_left_out() {
    let scratch = tempdir().unwrap();
    let [from, to, alias] = ["from", "to", "alias"].map(|name| scratch.path().join(name));
    for name in ["main/solver", "main/solver.o", "main/objects/a"] {
        write(from.join(name), name);
    }
    fs::set_permissions(from.join("main/solver"), Permissions::from_mode(0o6755)).unwrap();
    let _socket = UnixListener::bind(from.join("socket")).unwrap();
    mknodat(CWD, from.join("fifo"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    assert!(!is_bundle(&from.join("fifo")));
    symlink(&from, &alias).unwrap();
    let file = alias.join("main/bundle");
    write(&file, "an older one");

    let keep = |path: &Path| {
        assert_ne!(path, Path::new("main/objects/a"));
        path != Path::new("main/objects") && path != Path::new("main/solver.o")
    };
    pack(&file, &(), &from, keep, &Cancel::new()).unwrap();
    assert!(is_bundle(&file));
    unpack(&file, &to).unwrap();
    assert_eq!(names(&to), "main main/solver");
    assert_eq!(to.join("main/solver").metadata().unwrap().mode() & 0o7777, 0o755);
}

#[test]
fn only_the_top_level_entries_of_the_bundle_are_replaced() {
    let scratch = tempdir().unwrap();
    let [from, to, file, outside] =
        ["from", "to", "bundle", "outside"].map(|name| scratch.path().join(name));
    for name in ["main/new", "linked/new", "was-file/new", "was-folder"] {
        write(from.join(name), "new");
    }
    for name in ["main/stale", "other/kept", "was-file", "was-folder/stale"] {
        write(to.join(name), "old");
    }
    write(outside.join("kept"), "old");
    symlink(&outside, to.join("linked")).unwrap();

    pack_all(&file, &from);
    unpack(&file, &to).unwrap();
    let expected =
        "linked linked/new main main/new other other/kept was-file was-file/new was-folder";
    assert_eq!(names(&to), expected);
    assert_eq!(names(&outside), "kept");
}

#[test]
fn an_interrupt_leaves_all_as_it_was() {
    let scratch = tempdir().unwrap();
    let [from, to, file] = ["from", "to", "bundle"].map(|name| scratch.path().join(name));
    write(from.join("a"), "new");
    write(to.join("a"), "old");
    pack_all(&file, &from);
    let contents = || snapshot(scratch.path()).into_values().map(|seen| seen.content);
    let before: Vec<_> = contents().collect();

    let cancel = Cancel::new();
    let keep = |_: &Path| {
        cancel.cancel("enough");
        true
    };
    let error = pack(&file, &"other", &from, keep, &cancel).unwrap_err();
    assert!(matches!(error, Error::Interrupted(_)), "{error}");
    let error = Bundle::open(&file).unwrap().unpack(&to, &cancel).unwrap_err();
    assert!(matches!(error, Error::Interrupted(_)), "{error}");
    assert!(contents().eq(before));
}

#[test]
fn a_file_that_grows_while_it_is_packed_is_an_error() {
    let scratch = tempdir().unwrap();
    let [from, file] = ["from", "bundle"].map(|name| scratch.path().join(name));
    write(from.join("log"), vec![b'x'; 1 << 20]);
    let mut log = fs::File::options().append(true).open(from.join("log")).unwrap();
    let done = Cancel::new();
    let error = std::thread::scope(|scope| {
        scope.spawn(|| {
            while done.check().is_ok() {
                std::io::Write::write_all(&mut log, b"x").unwrap();
            }
        });
        // The writer may not get a turn during every packing.
        let error = (0..1000).find_map(|_| pack(&file, &(), &from, |_| true, &done).err());
        done.cancel("packed");
        error
    });
    assert!(error.unwrap().to_string().contains("it changed while it was being packed"));
}

#[test]
fn a_fault_of_the_machine_is_not_blamed_on_the_bundle() {
    let scratch = tempdir().unwrap();
    let [from, file] = ["from", "bundle"].map(|name| scratch.path().join(name));
    let error = pack(&file, &(), &from, |_| true, &Cancel::new()).unwrap_err();
    assert!(matches!(error, Error::Io { path, .. } if path == from));
    assert!(matches!(Bundle::open(&file), Err(Error::Io { .. })));

    write(from.join("a"), "a");
    pack_all(&file, &from);
    assert!(matches!(unpack(&file, &from.join("a")), Err(Error::Io { .. })));
}

#[test]
fn a_header_of_another_type_or_of_too_many_bytes_is_refused() {
    let scratch = tempdir().unwrap();
    let file = scratch.path().join("bundle");
    pack_all(&file, scratch.path());
    let error = Bundle::open(&file).unwrap().header::<u32>().unwrap_err();
    assert!(matches!(error, Error::Refused { flaw: Flaw::OtherHeader(_), .. }), "{error}");

    let long = "x".repeat(64 << 20);
    let error = pack(&file, &long, scratch.path(), |_| true, &Cancel::new()).unwrap_err();
    assert!(error.to_string().contains("longer than 64 MiB"), "{error}");
}

/// The sample must never be packed again: it stands for the bundles that users have stored.
#[test]
fn a_bundle_of_version_1_is_still_read() {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/version-1.bundle");
    let scratch = tempdir().unwrap();
    let header: serde_json::Value = Bundle::open(&file).unwrap().header().unwrap();
    assert_eq!(header["arch"], "x86_64");

    unpack(&file, scratch.path()).unwrap();
    assert_eq!(names(scratch.path()), "main main/empty main/link main/solver");
    let seen = snapshot(scratch.path());
    let solver = &seen[Path::new("main/solver")];
    assert_eq!(solver.content, b"echo solved\n".repeat(20));
    assert_eq!(solver.mode & 0o7777, 0o750);
    assert_eq!(solver.mtime, (1_700_000_000, 123_456_789));
    assert_eq!(seen[Path::new("main/link")].content, b"/opt/solver");
}
