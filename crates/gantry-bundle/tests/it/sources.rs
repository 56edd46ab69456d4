//! Which files are a checkout's sources, and how differences are told.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use gantry_bundle::{Cancel, Change, Error, Sources};
use gantry_exec::{Exec, cmd};
use tempfile::tempdir;

use crate::{pack_all, write};

fn git(folder: &Path, words: &str) {
    let git = cmd!("git", "-c", "user.name=Test", "-c", "user.email=test@example.org");
    Exec::host().in_dir(folder).ask(git.args(words.split(' '))).unwrap();
}

fn commit_all(folder: &Path) {
    git(folder, "init");
    git(folder, "add .");
    git(folder, "commit -m all");
}

fn write_all(folder: &Path, names: &str) {
    for name in names.split(' ') {
        write(folder.join(name), name);
    }
}

fn read(checkout: &Path) -> Sources {
    Sources::read(checkout, &[], &Cancel::new()).unwrap()
}

fn paths(sources: &Sources) -> String {
    let none = Sources::default();
    let paths: Vec<_> = none.differences(sources).map(|it| it.path.display().to_string()).collect();
    paths.join(" ")
}

#[test]
fn the_digest_is_the_same_at_another_path_and_without_git() {
    let [plain, tracked] = [tempdir().unwrap(), tempdir().unwrap()];
    let odd_name = Path::new(OsStr::from_bytes(b"caf\xe9 \"\n.cpp"));
    for checkout in [plain.path(), tracked.path()] {
        write_all(checkout, "CMakeLists.txt src/a.cpp");
        write(checkout.join(odd_name), "odd");
        symlink("src", checkout.join("link")).unwrap();
    }
    commit_all(tracked.path());
    File::open(plain.path().join("src/a.cpp")).unwrap().set_modified(UNIX_EPOCH).unwrap();

    let sources = read(tracked.path());
    assert_eq!(sources.digest(), read(plain.path()).digest());
    let stored: Sources = serde_json::from_str(&serde_json::to_string(&sources).unwrap()).unwrap();
    assert_eq!(stored, sources);
    assert!(stored.has(odd_name) && stored.has("link") && !stored.has("link/a.cpp"));

    write(plain.path().join(odd_name), "odder");
    assert_eq!(stored.differences(&read(plain.path())).next().unwrap().path, odd_name);
}

#[test]
fn each_kind_of_change_is_named() {
    let scratch = tempdir().unwrap();
    let checkout = scratch.path();
    write_all(checkout, "edited gone same script");
    write(checkout.join("now-a-link"), "same");
    symlink("same", checkout.join("link")).unwrap();
    let original = read(checkout);
    assert_eq!(original.differences(&original).next(), None);

    write(checkout.join("edited"), "EDITED");
    write(checkout.join("added"), "");
    fs::set_permissions(checkout.join("script"), Permissions::from_mode(0o755)).unwrap();
    for name in ["gone", "link", "now-a-link"] {
        fs::remove_file(checkout.join(name)).unwrap();
    }
    symlink("script", checkout.join("link")).unwrap();
    symlink("same", checkout.join("now-a-link")).unwrap();

    let changed = read(checkout);
    let told: Vec<_> = original.differences(&changed).map(|it| it.to_string()).collect();
    assert_eq!(
        told.join(", "),
        "edited differs, gone is missing, link differs, now-a-link differs, script differs, added is new"
    );
    assert_eq!(original.differences(&changed).next().unwrap().change, Change::Differs);
    assert_ne!(original.digest(), changed.digest());
}

#[test]
fn git_decides_what_is_ignored_in_every_repository() {
    let scratch = tempdir().unwrap();
    let top = scratch.path();
    write_all(top, "project/deleted project/forced.log project/module/a project/module/b.tmp");
    write(top.join(".gitignore"), "*.log\nbuild/\n");
    write(top.join("project/module/.gitignore"), "*.tmp\n");
    commit_all(&top.join("project/module"));
    commit_all(top);
    git(top, "add --force project/forced.log");
    let project = top.join("project");
    fs::remove_file(project.join("deleted")).unwrap();
    write_all(&project, "new ignored.log build/a.log nested/c.log nested/d.tmp");
    git(&project.join("nested"), "init");
    write(project.join("nested/.git/info/exclude"), "*.tmp\n");

    assert_eq!(paths(&read(&project)), "forced.log module/.gitignore module/a nested/c.log new");
    // Git lists nothing in an ignored folder, nor in a submodule that lost its `.git`.
    assert_eq!(paths(&read(&project.join("build"))), "a.log");
    fs::remove_dir_all(project.join("module/.git")).unwrap();
    assert!(read(&project).has("module/a"));
    assert_eq!(paths(&read(&project.join("module"))), ".gitignore a b.tmp");
}

#[test]
fn what_runs_leave_behind_is_no_source_unless_git_tracks_it() {
    let scratch = tempdir().unwrap();
    let checkout = scratch.path().join("checkout");
    write_all(&checkout, "sample/run.json sample/junit.xml");
    pack_all(&checkout.join("sample.bundle"), &checkout.join("sample"));
    commit_all(&checkout);
    write_all(&checkout, "config/run.json target/CACHEDIR.TAG target/a named/a");
    write_all(&checkout, "one/run.json one/junit.xml two/run.json two/logs/gcc.log");
    pack_all(&checkout.join("gcc"), &checkout.join("sample"));
    let alias = scratch.path().join("alias");
    symlink(&checkout, &alias).unwrap();

    // The checkout itself is never left out, or every checkout would match every other.
    let leave_out = [alias.join("named"), alias.join("absent"), checkout.clone()];
    let cancel = Cancel::new();
    let expected = "config/run.json sample.bundle sample/junit.xml sample/run.json";
    assert_eq!(paths(&Sources::read(&checkout, &leave_out, &cancel).unwrap()), expected);
    let written = Sources::written_since(&checkout, &leave_out, UNIX_EPOCH, &cancel).unwrap();
    assert_eq!(paths(&written), expected);

    fs::remove_dir_all(checkout.join(".git")).unwrap();
    assert_eq!(paths(&Sources::read(&alias, &leave_out, &cancel).unwrap()), "config/run.json");
}

#[test]
fn the_running_program_is_no_source() {
    let program = std::env::current_exe().unwrap();
    let folder = program.parent().unwrap();
    let mut others: Vec<PathBuf> =
        fs::read_dir(folder).unwrap().map(|child| child.unwrap().path()).collect();
    others.retain(|path| *path != program);
    let sources = Sources::read(folder, &others, &Cancel::new()).unwrap();
    assert!(!sources.has(program.file_name().unwrap()));
}

#[test]
fn files_that_a_build_wrote_are_found_and_compared() {
    let scratch = tempdir().unwrap();
    let checkout = scratch.path();
    write(checkout.join(".gitignore"), "generated/\n");
    write_all(checkout, "old rewritten");
    commit_all(checkout);
    // This outlasts the slack that is allowed for the kernel's clock.
    std::thread::sleep(Duration::from_millis(50));

    let start = SystemTime::now();
    write_all(checkout, "generated/a.h rewritten");
    File::open(checkout.join("rewritten")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let written = Sources::written_since(checkout, &[], start, &Cancel::new()).unwrap();
    assert_eq!(paths(&written), "generated/a.h rewritten");

    let other = tempdir().unwrap();
    write_all(other.path(), "rewritten unrelated");
    assert_eq!(written.changed_in(other.path()).unwrap(), None);
    write(other.path().join("generated/a.h"), "stale");
    assert_eq!(written.changed_in(other.path()).unwrap(), Some("generated/a.h".into()));
}

#[test]
fn a_file_that_became_something_else_has_changed() {
    let scratch = tempdir().unwrap();
    write(scratch.path().join("src/a"), "");
    let sources = read(scratch.path());
    for (script, has_changed) in [
        ("touch src/a", false),
        ("rmdir src && touch src", false),
        ("mkdir src/a", true),
        ("mkfifo src/a", true),
        ("ln -s nowhere src/a", true),
        ("touch b && ln -s ../b src/a", true),
    ] {
        let other = tempdir().unwrap();
        fs::create_dir(other.path().join("src")).unwrap();
        Exec::host().in_dir(other.path()).ask(cmd!("sh", "-c", script)).unwrap();
        assert_eq!(sources.changed_in(other.path()).unwrap().is_some(), has_changed, "{script}");
    }
    fs::remove_file(scratch.path().join("src/a")).unwrap();
    let _socket = UnixListener::bind(scratch.path().join("src/a")).unwrap();
    assert_eq!(sources.changed_in(scratch.path()).unwrap(), Some("src/a".into()));
}

#[test]
fn a_folder_in_place_of_a_tracked_file_is_read() {
    let scratch = tempdir().unwrap();
    let checkout = scratch.path();
    write(checkout.join(".gitignore"), "*.log\n");
    write_all(checkout, "src/part");
    commit_all(checkout);
    fs::remove_file(checkout.join("src/part")).unwrap();
    write_all(checkout, "src/part/a.cpp src/part/a.log");
    assert_eq!(paths(&read(checkout)), ".gitignore src/part/a.cpp");
}

#[test]
fn a_missing_checkout_and_an_interrupt_are_errors() {
    let scratch = tempdir().unwrap();
    let cancel = Cancel::new();
    let outcome = Sources::read(&scratch.path().join("absent"), &[], &cancel);
    assert!(matches!(outcome, Err(Error::Io { .. })));
    cancel.cancel("enough");
    assert!(matches!(Sources::read(scratch.path(), &[], &cancel), Err(Error::Interrupted(_))));
}
