//! Lays out the run folder as `run_simulations.py` does, so that the scripts that go with it can
//! read ours.
//!
//! It also builds each simulation's job. `launch` submits them.

use std::fs;
use std::path::{Path, PathBuf};

use gantry_batch::{Job, Request};
use gantry_exec::support::AtPath;
use gantry_exec::{Exec, Var, cmd};
use regex_lite::Regex;

use crate::build::Benchmarks;
use crate::definitions::Simulation;
use crate::error::{Result, bail};
use crate::files;

const LIBRARY: &str = "libcudart.so";
const BUILD_PREFIX: &str = "gpgpu-sim_git-commit-";

/// The folder in which one launch's simulations run, each in a subfolder.
pub(crate) struct RunFolder {
    /// Has the simulator's and the benchmarks' variables.
    exec: Exec,
    benchmarks: Benchmarks,
    root: PathBuf,
    /// Where the simulator's libraries were built.
    library_folder: PathBuf,
    /// The name that the library gives itself.
    build_name: String,
    /// Matches `$NAME` and `${NAME}`.
    variable_pattern: Regex,
}

/// The files that a simulation's definition names.
pub(crate) struct Inputs {
    program: PathBuf,
    data_dirs: PathBuf,
    base_file: PathBuf,
}

impl RunFolder {
    /// Plans `sim_run_<CUDA version>` in `parent`, and writes nothing yet.
    pub(crate) fn new(exec: Exec, benchmarks: &Benchmarks, parent: &Path) -> Result<Self> {
        let mut folder = Self {
            root: parent.join(format!("sim_run_{}", exec.var("CUDA_VERSION").unwrap_or_default())),
            benchmarks: benchmarks.clone(),
            library_folder: PathBuf::new(),
            build_name: "BUILD".to_owned(),
            variable_pattern: Regex::new(r"\$(\w+)|\$\{(\w+)\}").expect("a valid pattern"),
            exec,
        };
        if !folder.exec.is_dry_run() {
            folder.library_folder = folder.expand_path("$GPGPUSIM_ROOT/lib/$GPGPUSIM_CONFIG")?;
            folder.build_name = build_name(&folder.library_folder.join(LIBRARY))?;
        }
        Ok(folder)
    }

    /// Finds a simulation's files, and checks that its program and base configuration exist.
    pub(crate) fn inputs(&self, simulation: &Simulation) -> Result<Inputs> {
        let inputs = Inputs {
            program: self.expand_path(&simulation.exec_dir)?.join(&simulation.program),
            data_dirs: self.expand_path(&simulation.data_dirs)?,
            base_file: self.expand_path(&simulation.base_file)?,
        };
        for (file, key) in [(&inputs.program, "exec_dir"), (&inputs.base_file, "base_file")] {
            if !file.is_file() && !self.exec.is_dry_run() {
                let name = simulation.folder();
                let file = file.display();
                bail!("{name} needs {file}, which is not there: build it, or correct `{key}`");
            }
        }
        Ok(inputs)
    }

    /// Gives the jobs a simulator of their own, so that the checkout can be rebuilt while they wait.
    pub(crate) fn copy_simulator(&self) -> Result<()> {
        let destination = self.simulator_copy();
        fs::create_dir_all(&destination).at(&destination)?;
        let copy = cmd!("cp", "-RP", self.library_folder.join("."), destination);
        Ok(self.exec.run(copy.title("copy the simulator"))?)
    }

    /// Writes a simulation's folder: its configuration, the files that it reads, and links to its data.
    pub(crate) fn fill(&self, simulation: &Simulation, inputs: &Inputs) -> Result<()> {
        let dir = self.root.join(simulation.folder());
        let program_options = self.program_options(&simulation.program)?;
        let base_config = files::read(&inputs.base_file)?;
        let config = format!("{base_config}\n{program_options}\n{}", simulation.extra_params);
        files::write(&dir.join("gpgpusim.config"), config)?;

        let program_data = inputs.data_dirs.join(&simulation.program);
        let config_folder = inputs.base_file.parent().unwrap_or(&inputs.base_file);
        copy_by_extension(&program_data, &["ptx", "cl", "h"], &dir)?;
        copy_by_extension(config_folder, &["icnt", "xml", "csv"], &dir)?;

        let data = program_data.join("data");
        if data.is_dir() {
            files::link(&data, &dir.join("data"))?;
        }
        if inputs.data_dirs.is_dir() {
            files::link(&inputs.data_dirs, &dir.join("data_dirs"))?;
        }
        Ok(())
    }

    /// The simulator options that the benchmarks set for `program`. Most have none.
    fn program_options(&self, program: &str) -> Result<String> {
        let folder = self.benchmarks.root.join("benchmarks/app-specific-gpgpu-sim-options");
        let file = folder.join(program).join("benchmark_options.txt");
        if !file.exists() {
            return Ok(String::new());
        }
        files::read(&file)
    }

    /// The job that runs `simulation`. Its `number` ends the names of its logs.
    pub(crate) fn job(
        &self,
        number: usize,
        simulation: &Simulation,
        inputs: &Inputs,
        request: Request,
    ) -> Job {
        // The arguments may hold redirections, so they go through a shell. The trap keeps that shell
        // from exec-ing the program, so that it can log a fatal signal.
        let script = format!(r#"trap : EXIT; "$0" {}"#, simulation.args);
        let dir = self.root.join(simulation.folder());
        let mut library_path = self.simulator_copy().display().to_string();
        if let Some(inherited) = self.exec.var("LD_LIBRARY_PATH") {
            library_path = format!("{library_path}:{inherited}");
        }

        let mut command = cmd!("bash", "-c", script, &inputs.program).dir(&dir);
        for (name, var) in self.exec.vars() {
            command = command.var(name, var.clone());
        }
        let command = command
            .var("PTX_SIM_USE_PTX_FILE", Var::Unset)
            .env("LD_LIBRARY_PATH", library_path)
            .env("OPENCL_CURRENT_TEST_PATH", dir)
            .env("CUDA_LAUNCH_BLOCKING", "1");
        let stem = format!("{}.{}", simulation.app().replace('/', "-"), self.build_name);
        Job::new(simulation.folder(), command)
            .stdout(format!("{stem:.200}.o{number}"))
            .stderr(format!("{stem:.200}.e{number}"))
            .request(request)
    }

    /// The folder of the jobs' own copy of the simulator.
    fn simulator_copy(&self) -> PathBuf {
        self.root.join("gpgpu-sim-builds").join(&self.build_name)
    }

    /// A path from a definition, with its variables expanded. A dry run leaves unknown ones in.
    fn expand_path(&self, text: &str) -> Result<PathBuf> {
        let mut unset = None;
        let expanded =
            self.variable_pattern.replace_all(text, |found: &regex_lite::Captures<'_>| {
                let reference = &found[0];
                match self.exec.var(reference.trim_matches(['$', '{', '}'])) {
                    Some(value) => value,
                    None => {
                        unset = Some(reference.to_owned());
                        reference.to_owned()
                    }
                }
            });
        if let Some(name) = unset
            && !self.exec.is_dry_run()
        {
            bail!("`{text}` uses {name}, which is not set: export it in the variant's scripts");
        }
        Ok(self.benchmarks.definitions_folder().join(&*expanded))
    }
}

/// Copies the files directly in `from` that have one of `extensions` into the folder `to`.
fn copy_by_extension(from: &Path, extensions: &[&str], to: &Path) -> Result<()> {
    for file in files::list(from)? {
        let Some(extension) = file.extension() else { continue };
        if extensions.iter().any(|&wanted| extension == wanted) {
            fs::copy(&file, to.join(files::name(&file))).at(&file)?;
        }
    }
    Ok(())
}

/// Finds the build's name among the strings in the simulator's library.
fn build_name(library: &Path) -> Result<String> {
    if !library.exists() {
        bail!("there is no {}: build the simulator", library.display());
    }
    let bytes = fs::read(library).at(library)?;
    let Some(start) = memchr::memmem::find(&bytes, BUILD_PREFIX.as_bytes()) else {
        return Ok("unnamed-build".to_owned());
    };
    let name = bytes[start..]
        .iter()
        .map(|&byte| char::from(byte))
        .take_while(|&c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        .collect();
    Ok(name)
}
