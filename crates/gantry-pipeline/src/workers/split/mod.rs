//! Runs one half of a split stage: `--build-to` packs its trees, and `--test-from` unpacks them.
//!
//! `script` decides which steps run in which half. `header` and `checkout` refuse a bundle that this
//! job cannot honestly test. The file's format is left to `gantry-bundle`.

mod checkout;
mod header;
mod script;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use anyhow::{Result, bail};
use gantry_bundle::{Bundle, Processor, Size};
use gantry_cmake::supervisor::Half;
use gantry_cmake::{BuiltDependency, Report, prebuilt};
use gantry_container::Spec;
use gantry_exec::Exec;
use gantry_exec::support::{AtPath, remove_all};
use gantry_gpu::Arch;

use self::checkout::Checkout;
pub(super) use self::checkout::pin_sources;
use self::header::Header;
pub(super) use self::script::Cue;
use self::script::Script;
use super::place::SYSROOT;
use crate::define::Reporter;
use crate::engine::sent::RECEIVED;
use crate::engine::{Journal, RunState, SoFar};
use crate::error::Error;
use crate::record::{BuildersFlags, BundleRecord, host_name};
use crate::select::ResolvedStage;
use crate::store::DEPENDENCIES;

/// The folders, in a stage's own, that hold one for each of its trees.
const TREE_FOLDERS: [&str; 2] = ["build", "install"];

/// One half of a split stage, while it runs.
pub(super) struct Split {
    pub(super) script: Script,
    work: Work,
    stage: Arc<ResolvedStage>,
    exec: Exec,
    journal: Arc<Journal>,
}

enum Work {
    Build { file: PathBuf, start: SystemTime, checkout: Mutex<Checkout> },
    Test { header: Box<Header>, bundle: Box<Mutex<Option<Bundle>>> },
}

impl Split {
    /// Starts the half that the stage is, if it is one, and notes the sources of a shard.
    pub(super) fn begin(
        run: &RunState,
        stage: &Arc<ResolvedStage>,
        exec: &Exec,
        journal: &Arc<Journal>,
    ) -> Result<Option<Self>> {
        let note_subject = |checkout: &Checkout, arch: Option<&Arch>| {
            journal.amend_part(|part| part.subject = checkout.subject(stage, arch));
        };
        let mut places = vec![(stage.source.as_path(), "«source»"), (&stage.folder, "«folder»")];
        let request = &stage.request;
        let (script, work) = match (stage.part.half, &request.build_to, &request.test_from) {
            (Some(Half::Build), Some(file), _) => {
                withdraw(file)?;
                let checkout = Mutex::new(Checkout::read(stage, exec.cancel())?);
                let work = Work::Build { file: file.clone(), start: SystemTime::now(), checkout };
                (Script::new(Half::Build, Vec::new(), &places, &run.secrets), work)
            }
            (Some(Half::Test), _, Some(file)) => {
                let bundle = open(file, &stage.folder)?;
                let header: Box<Header> = bundle.header()?;
                header.check(stage, &processor(exec))?;
                header.checkout.check(stage, exec.cancel())?;
                note_subject(&header.checkout, header.gpu_arch.as_ref());
                places
                    .extend([(header.source.as_path(), "«source»"), (&header.folder, "«folder»")]);
                let script = Script::new(Half::Test, header.steps.clone(), &places, &run.secrets);
                (script, Work::Test { header, bundle: Box::new(Mutex::new(Some(bundle))) })
            }
            _ => {
                if stage.part.shard.is_some() {
                    note_subject(&Checkout::read(stage, exec.cancel())?, stage.gpu_arch.as_ref());
                }
                return Ok(None);
            }
        };
        let stage = Arc::clone(stage);
        Ok(Some(Self { script, work, stage, exec: exec.clone(), journal: Arc::clone(journal) }))
    }

    /// In the test job, the architecture that the bundle was built for.
    pub(super) fn built_for(&self) -> Option<&Arch> {
        match &self.work {
            Work::Build { .. } => None,
            Work::Test { header, .. } => header.gpu_arch.as_ref(),
        }
    }

    /// In the test job, the dependencies that the bundle was built with.
    pub(super) fn dependencies(&self) -> &[BuiltDependency] {
        match &self.work {
            Work::Build { .. } => &[],
            Work::Test { header, .. } => &header.dependencies,
        }
    }

    /// In the test job, makes the stage's folder hold what the build job's did, and nothing else.
    pub(super) fn unpack(&self) -> Result<()> {
        let Work::Test { header, bundle } = &self.work else { return Ok(()) };
        let Some(bundle) = bundle.lock().unwrap_or_else(PoisonError::into_inner).take() else {
            return Ok(());
        };
        let folder = &self.stage.folder;
        // A file of an earlier run could pass for one that the tests should write.
        remove_all(folder).at(folder).map_err(Error::from)?;
        let size = self.journal.building("unpack", || bundle.unpack(folder, self.exec.cancel()))?;
        self.note("unpacked", header, size);
        self.journal.amend(|record| {
            record.tools.clone_from(&header.tools);
            record.dependencies.clone_from(&header.dependencies);
        });
        if header.is_incremental {
            self.journal.report("", Report::Incremental);
        }
        Ok(())
    }

    /// In the test job, also mounts the checkout and the trees where they were built.
    pub(super) fn mount(&self, mut spec: Spec) -> Result<Spec, Error> {
        let Work::Test { header, .. } = &self.work else { return Ok(spec) };
        let stage = &self.stage;
        if header.source != stage.source {
            spec = spec.mount_at(&stage.source, &header.source);
        }
        if header.folder != stage.folder {
            spec = spec.mount_at(&stage.folder, &header.folder);
        }
        // Otherwise the engine would make this mount point in the checkout, as root.
        if let Ok(inside) = header.folder.strip_prefix(&header.source)
            && inside.components().all(|name| matches!(name, Component::Normal(_)))
        {
            let mount_point = stage.source.join(inside);
            fs::create_dir_all(&mount_point).at(&mount_point)?;
        }
        Ok(spec)
    }

    /// Ends the half once the stage's function has returned. The build job packs.
    pub(super) fn finish(&self) -> Result<()> {
        let Some(so_far) = self.journal.so_far() else { return Ok(()) };
        match &self.work {
            Work::Build { file, start, checkout } => {
                let before =
                    std::mem::take(&mut *checkout.lock().unwrap_or_else(PoisonError::into_inner));
                let checkout = before.after_build(&self.stage, *start, self.exec.cancel())?;
                self.pack(file, checkout, so_far)
            }
            // These end the function early.
            Work::Test { .. } if so_far.is_skipped || self.stage.overrides.narrowing.is_some() => {
                Ok(())
            }
            Work::Test { .. } => {
                Ok(self.script.check_all_were_asked_for().map_err(Error::Input)?)
            }
        }
    }

    fn pack(&self, file: &Path, checkout: Checkout, so_far: SoFar) -> Result<()> {
        let stage = &self.stage;
        let steps = self.script.steps();
        if !self.script.has_built() && !so_far.is_skipped {
            bail!(Error::Input(
                "it has no step that builds, so it cannot be split: build with cx.cmake or cx.build"
                    .to_owned()
            ));
        }
        let trees = self.script.trees();
        let is_native = so_far.dependencies.iter().any(|dependency| dependency.is_native)
            || trees.iter().any(|tree| prebuilt::is_native(&stage.folder.join("build").join(tree)));
        let request = &stage.request;
        let header = Header {
            stage: stage.full_name(),
            host: host_name(),
            flags: BuildersFlags {
                host: request.host,
                image: request.image.clone(),
                provision: request.provision,
            },
            is_untrusted: request.untrusted,
            source: stage.source.clone(),
            folder: stage.folder.clone(),
            checkout,
            steps,
            tools: so_far.tools,
            dependencies: so_far.dependencies,
            is_incremental: so_far.is_incremental,
            gpu_arch: stage.gpu_arch.clone(),
            processor: processor(&self.exec),
            is_native,
        };
        let travels = |path: &Path| travels(stage, &trees, &header.dependencies, path);
        let pack =
            || gantry_bundle::pack(file, &header, &stage.folder, travels, self.exec.cancel());
        let size = self.journal.building("pack", pack)?;
        self.note("packed", &header, size);
        Ok(())
    }

    fn note(&self, verb: &str, header: &Header, size: Size) {
        let megabytes = |bytes: u64| bytes as f64 / 1e6;
        self.exec.note(format!(
            "{verb} {} files of {:.1} MB, which take {:.1} MB in the bundle",
            size.files,
            megabytes(size.bytes),
            megabytes(size.packed_bytes)
        ));
        let bundle = BundleRecord {
            bytes: size.packed_bytes,
            host: header.host.clone(),
            flags: header.flags.clone(),
        };
        self.journal.amend_part(|part| part.bundle = Some(bundle));
    }
}

/// Whether the bundle takes `path`, from the stage's folder. Earlier runs may have left other trees.
fn travels(
    stage: &ResolvedStage,
    trees: &BTreeSet<String>,
    dependencies: &[BuiltDependency],
    path: &Path,
) -> bool {
    let mut names = path.iter().map(|name| name.to_string_lossy());
    match (names.next(), names.next()) {
        (Some(top), Some(tree)) if TREE_FOLDERS.contains(&&*top) => {
            trees.contains(&*tree) && !(top == "build" && prebuilt::is_intermediate(path))
        }
        (Some(top), _) if top == DEPENDENCIES => {
            let path = stage.folder.join(path);
            dependencies
                .iter()
                .any(|it| path.starts_with(&it.prefix) || it.prefix.starts_with(&path))
        }
        _ => !path.starts_with(RECEIVED) && stage.folder.join(path) != stage.container_scratch(),
    }
}

/// Removes an earlier bundle, so that it cannot pass for this build's.
fn withdraw(file: &Path) -> Result<(), Error> {
    let Ok(metadata) = file.metadata() else { return Ok(()) };
    let is_empty_file = metadata.is_file() && metadata.len() == 0;
    if !is_empty_file && !gantry_bundle::is_bundle(file) {
        let file = file.display();
        return Err(Error::Input(format!("--build-to would replace {file}, which is no bundle")));
    }
    Ok(fs::remove_file(file).at(file)?)
}

fn open(file: &Path, stages_folder: &Path) -> Result<Bundle> {
    let name = file.display();
    if !file.is_file() {
        bail!(Error::Input(format!("there is no bundle at {name}: make one with --build-to")));
    }
    if file.canonicalize()?.starts_with(stages_folder.canonicalize()?) {
        let why = "is in the stage's folder, which is about to be emptied";
        bail!(Error::Input(format!("the bundle {name} {why}: move it elsewhere")));
    }
    Ok(Bundle::open(file)?)
}

fn processor(exec: &Exec) -> Processor {
    let stand_in = exec.var(SYSROOT).map(PathBuf::from);
    Processor::of(&stand_in.filter(|root| root.join("proc/cpuinfo").exists()).unwrap_or("/".into()))
}
