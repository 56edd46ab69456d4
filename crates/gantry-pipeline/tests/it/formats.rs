//! The files in `tests/formats` are what released versions wrote or read. They never change.

use std::path::Path;

use gantry_pipeline::Site;
use gantry_pipeline::record::{Run, Verdict};
use serde_json::Value;

fn sample(name: &str) -> std::path::PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats").join(name)
}

/// Whether `new` still says all that `old` did.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn a_version_1_record_opens_whole() {
    let run = Run::read(&sample("v1")).unwrap();
    assert_eq!((run.verdict, run.tests.failed), (Verdict::Failed, 1));
    let mut stored: Value =
        serde_json::from_slice(&std::fs::read(sample("v1/run.json")).unwrap()).unwrap();
    stored["out"] = sample("v1").to_str().into();
    assert!(keeps(&serde_json::to_value(&run).unwrap(), &stored));
}

#[test]
fn a_version_1_site_file_opens_whole() {
    let site = Site::read(&sample("v1/gantry.toml")).unwrap();
    assert_eq!(site.folder, Some(sample("v1/trees")));
    assert_eq!(site.stages["hip-rocm-6.3"].image.as_deref(), Some("/images/rocm.sif"));
    assert_eq!((site.slurm.max_queued, site.slurm.features["volta"].as_str()), (Some(50), "v100"));
    assert_eq!(site.launchers.test, ["srun", "--gpus=1"]);
}

#[test]
fn a_newer_or_foreign_file_is_refused_by_name() {
    let dir = tempfile::tempdir().unwrap();
    for (json, expected) in
        [(r#"{"version": 2}"#, "newer Gantry"), ("{}", "no record of a run"), ("{", "line 1")]
    {
        std::fs::write(dir.path().join("run.json"), json).unwrap();
        let error = Run::read(dir.path()).unwrap_err().to_string();
        assert!(error.contains(expected) && error.contains("run.json"), "{error}");
    }
}

#[test]
fn a_site_files_mistake_is_shown_with_its_line_and_cure() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for (toml, line, cure) in [
        ("\nlables = []", "line 2", "did you mean `labels`?"),
        ("[slurm]\n\nmax_queued = 3", "line 3", "did you mean `max-queued`?"),
        ("[stages.hip-rocm-6.3]\nimage = 'a'", "line 1", "needs quotes"),
        ("jobs = 'four'", "line 1", "expected a whole number"),
        ("engine = 'dokcer'", "line 1", "did you mean `docker`?"),
    ] {
        std::fs::write(&file, toml).unwrap();
        let error = Site::read(file.path()).unwrap_err().to_string();
        assert!(error.contains(line) && error.contains(cure), "{error}");
    }
}
