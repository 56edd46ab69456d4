use std::fs;
use std::os::unix::fs::symlink;

use gantry_exec::support::remove_all;

#[test]
fn a_link_is_removed_and_what_it_leads_to_stays() {
    let top = tempfile::tempdir().unwrap();
    let kept = top.path().join("kept");
    let folder = top.path().join("folder");
    let link = top.path().join("link");
    fs::create_dir(&kept).unwrap();
    fs::create_dir(&folder).unwrap();
    fs::write(kept.join("file"), "mine").unwrap();
    symlink(&kept, &link).unwrap();
    symlink(&kept, folder.join("link")).unwrap();

    remove_all(&link).unwrap();
    remove_all(&folder).unwrap();
    assert!(!link.is_symlink() && !folder.exists());
    assert_eq!(fs::read_to_string(kept.join("file")).unwrap(), "mine");
}
