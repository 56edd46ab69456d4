//! Runs CMake in an empty folder, or keeps an earlier run's tree where `reuse` allows that.

use std::path::Path;

use gantry_exec::{Cmd, Exec, Var, cmd};

use super::model::Model;
use super::{
    Configured, chosen, coverage, cross, dependency, instrument, ninja_refusal, prebuilt, sanitize,
};
use crate::error::Error;
use crate::lines::{self, ReadLines};
use crate::reuse::{self, Stamp};
use crate::tools::nvcc_refusal::NvccRefusal;
use crate::tools::site_files::{self, SiteFiles};
use crate::tools::{MAKE_PROGRAM, Tools, ccache, resources, spelling};
use crate::tree::supervisor::{BuildStep, Half};
use crate::tree::{Entered, Generator, Report, Tree};

/// These have CMake's modules ask a test program for its cases when the tests run, and not in the
/// build. A machine with no GPU driver could not start the program.
const LATE_DISCOVERY: [&str; 2] =
    ["CMAKE_GTEST_DISCOVER_TESTS_DISCOVERY_MODE", "CMAKE_CATCH_DISCOVER_TESTS_DISCOVERY_MODE"];

impl Tree {
    /// Finds the tools, empties the build folder, and runs CMake in it.
    ///
    /// Only an incremental or a narrowed run keeps the folder of an earlier one.
    ///
    /// # Errors
    ///
    /// It fails if a tool is missing, if CMake fails, or if a differently configured tree of the
    /// same name is still in use.
    pub fn configure(self) -> Result<Configured, Error> {
        let tree = self.resolved();
        tree.reported(configure(&tree))
    }
}

fn configure(tree: &Tree) -> Result<Configured, Error> {
    tree.workspace.check_narrowing(&tree.name)?;
    check_names(tree)?;
    sanitize::check_possible(tree)?;
    coverage::check_gcovr(tree)?;
    tree.report(Report::Opened(&tree.dir()));
    let with_dependencies = || {
        let configured = configure_here(&dependency::provide_all(tree)?)?;
        sanitize::check_outcome(tree, true)?;
        sanitize::warn_of_openmp(tree);
        dependency::check_no_other_copy(&configured.tree)?;
        dependency::warn_of_unused(&configured.tree);
        cross::build_trial(&configured)?;
        Ok(configured)
    };
    let mut configured = match tree.workspace.supervise(&step(tree)?, with_dependencies)? {
        Some(configured) => configured,
        None => {
            dependency::check_bundled_folders(&tree.workspace)?;
            prebuilt::adopt(tree)?
        }
    };
    configured.exec = sanitize::with_options(tree, &configured.exec);
    coverage::check_compilers(&configured)?;
    configured.check_mpi()?;
    Ok(configured)
}

/// All that the stage and the user have said about the tree.
fn step(tree: &Tree) -> Result<BuildStep, Error> {
    let mut step = BuildStep::of_tree("configure", &tree.name);
    step.set("the source folder", &tree.source);
    step.set("the list of flags", tree.flags.join(" "));
    step.set("the generator", tree.generator.map_or("", |generator| generator.cmake_name()));
    step.set("the GPUs' resource name", tree.gpu_resource.as_deref().unwrap_or_default());
    for (language, want) in &tree.compilers {
        step.set(&format!("the {language} compiler"), want.to_string());
    }
    for file in SiteFiles::named_by(tree)?.all {
        let name = format!("the file {}", file.path.file_name().unwrap_or_default().display());
        // Two files may have one name.
        let texts = step.settings.entry(name).or_default();
        texts.push_str(&file.text);
    }
    if !tree.initial_caches.is_empty() {
        let names = tree.initial_caches.iter().filter_map(|file| file.file_name());
        step.set("the order of the -C files", Vec::from_iter(names).join("/".as_ref()));
    }
    if !tree.sanitizers.is_empty() {
        step.set("the list of sanitizers", format!("{:?}", tree.sanitizers));
    }
    if tree.workspace.overrides.coverage {
        step.set("coverage", "on");
    }
    if tree.denies_warnings {
        step.set("the denial of warnings", "on");
    }
    step.set("the list of dependencies", dependency::describe(tree));
    for (name, value) in tree.variables.typed() {
        step.set(&format!("the option {name}"), value);
    }
    // Other variables, such as a preset's PATH, rightly differ from machine to machine.
    for (name, var) in tree.exec().vars() {
        if let Var::Set(value) = var
            && gives_flags(name)
        {
            step.set(&format!("the variable {name}"), value);
        }
    }
    Ok(step)
}

/// Whether a variable gives a compiler or the linker flags, as `CXXFLAGS` and `NVCC_APPEND_FLAGS` do.
fn gives_flags(name: &str) -> bool {
    name == "CUDAARCHS" || (name.ends_with("FLAGS") && name != "MAKEFLAGS")
}

pub(super) fn configure_here(tree: &Tree) -> Result<Configured, Error> {
    if tree.workspace.overrides.keeps_trees() {
        tree.report(Report::Incremental);
    }
    let (mut tools, exec) = Tools::find(tree)?;
    instrument::check_tools(tree, &tools)?;
    // A site's file may put other compilers in the place of those that were found.
    if tools.files.is_empty() {
        tools.compilers.values().for_each(|tool| tree.report(Report::Tool(tool)));
    }
    tools.build_tools().for_each(|tool| tree.report(Report::Tool(tool)));
    let exec = ccache::enable(tree, &tools, &exec)?;
    resources::warn_of_emulator(tree, &tools);
    let command = command(tree, &tools, &exec);
    let stamp = Stamp::new(tree, &tools, &command);
    let mut unused_options = Vec::new();
    let in_use = match tree.workspace.enter(&tree.name, stamp.digest())? {
        Entered::Again(in_use) => in_use,
        Entered::First(in_use) => {
            if exec.is_dry_run() {
                exec.run(command)?;
            } else if !is_kept(tree, &stamp) {
                let (outcome, refusal) = lines::watch::<NvccRefusal, _>(&exec, |exec| {
                    configure_with_either_builder(tree, &tools, exec, command)
                });
                if matches!(outcome, Err(Error::Exec(gantry_exec::Error::Failed { .. })))
                    && let Err(bad_pair) =
                        chosen::review(tree, &mut tools, &exec, true).and(refusal.check())
                {
                    // No project could be configured with these compilers.
                    tree.report(Report::Withdrawn);
                    return Err(bad_pair);
                }
                unused_options = outcome?;
                stamp.save(tree)?;
            }
            in_use
        }
    };
    if !exec.is_dry_run() {
        chosen::review(tree, &mut tools, &exec, false)?;
    }
    sanitize::check_outcome(tree, false)?;
    Ok(Configured { tree: tree.clone(), tools, exec, in_use, unused_options })
}

/// Decides whether to build on an earlier run's tree, and says so in the log.
fn is_kept(tree: &Tree, stamp: &Stamp) -> bool {
    if !tree.workspace.overrides.keeps_trees() || !tree.dir().exists() {
        return false;
    }
    let obstacle = stamp.obstacle(tree);
    tree.workspace.exec.note(match &obstacle {
        Some(reason) => format!("tree {} starts empty: {reason}", tree.name),
        None => format!("tree {} is kept from an earlier run", tree.name),
    });
    obstacle.is_none()
}

/// Configures, and starts again with Makefiles if Ninja, which nobody asked for, refuses the project.
fn configure_with_either_builder(
    tree: &Tree,
    tools: &Tools,
    exec: &Exec,
    first: Cmd,
) -> Result<Vec<String>, Error> {
    let outcome = configure_afresh(tree, tools, exec, first);
    let Some((refusal, make)) = ninja_refusal::find(tree, tools, exec, outcome.as_ref().err())
    else {
        return outcome;
    };
    if outcome.is_err() {
        tree.report(Report::Withdrawn);
    }
    tree.warn(&format!(
        "Ninja refuses the project, so it is configured again for make ({refusal}); \
         CMAKE_GENERATOR='Unix Makefiles' saves the first attempt"
    ));
    let mut tools = tools.clone();
    tools.generator = Some(Generator::Make);
    tools.builder = Some(make);
    configure_afresh(tree, &tools, exec, command(tree, &tools, exec))
}

/// Returns the options that the project did not read.
fn configure_afresh(
    tree: &Tree,
    tools: &Tools,
    exec: &Exec,
    command: Cmd,
) -> Result<Vec<String>, Error> {
    coverage::check_not_counting(tree)?;
    reuse::discard(tree)?;
    tools.files.write_into(tree)?;
    instrument::write_into(tree)?;
    Model::request(tree)?;
    ccache::prepare(tree)?;
    // CMake's probes compile in folders with random names, so they would only fill the cache.
    let command = command.env("CCACHE_DISABLE", "true").var("CCACHE_NODISABLE", Var::Unset);
    let (outcome, unused) = lines::watch::<UnusedVariables, _>(exec, |exec| exec.run(command));
    outcome?;
    for name in &unused.names {
        let is_gantrys = LATE_DISCOVERY.contains(&name.as_str()) || tree.is_mpi_default(name);
        if !is_gantrys && !tree.foreign_options.contains(name) {
            tree.warn(&format!("the project does not use the option {name}"));
        }
    }
    Ok(unused.names)
}

pub(super) fn check_names(tree: &Tree) -> Result<(), Error> {
    gantry_exec::support::check_name(&tree.name)
        .map_err(|rule| Error::Refused(format!("`{}` cannot name a tree: {rule}", tree.name)))?;
    for path in [&tree.source, &tree.workspace.folder] {
        if let Some(character) = path.to_string_lossy().chars().find(|c| ";\"\\\n".contains(*c)) {
            return Err(Error::Refused(format!(
                "CMake cannot work in {}, which has {character:?} in it: use another folder",
                path.display()
            )));
        }
    }
    Ok(())
}

pub(super) fn command(tree: &Tree, tools: &Tools, exec: &Exec) -> Cmd {
    command_for(&tree.source, &tree.dir(), tree, tools, exec)
}

/// The command that configures the project in `source` into `dir`, with the settings of `tree`.
pub(super) fn command_for(
    source: &Path,
    dir: &Path,
    tree: &Tree,
    tools: &Tools,
    exec: &Exec,
) -> Cmd {
    let mut variables = tree.variables.clone();
    if !tools.files.sets("CMAKE_INSTALL_PREFIX") {
        variables.set_default("CMAKE_INSTALL_PREFIX", tree.prefix());
    }
    if let Some(file) = &tools.files.toolchain {
        variables.set("CMAKE_TOOLCHAIN_FILE:FILEPATH", file);
    }
    for (language, want) in &tree.compilers {
        let compiler = spelling(exec, want, tools.compilers.get(language));
        variables.set(&language.cmake_variable("COMPILER"), compiler);
    }
    if let Some(builder) = &tools.builder {
        variables.set(MAKE_PROGRAM, &builder.path);
    }
    if let Some((name, launcher)) = resources::test_launcher(tree, tools) {
        variables.set(name, launcher);
    }
    if tree.workspace.half == Some(Half::Build) && tree.workspace.gpu_arch.is_some() {
        for name in LATE_DISCOVERY {
            variables.set_default(name, "PRE_TEST");
        }
    }
    // Newer CMakes take the launchers from the environment, and do not warn of an unused language.
    if tools.cmake_is_before(3, 17)
        && let Some(launcher) = exec.var("CMAKE_CXX_COMPILER_LAUNCHER")
    {
        variables.set_default("CMAKE_CXX_COMPILER_LAUNCHER", launcher);
    }
    instrument::add_variables(tree, &mut variables);
    sanitize::add_variables(tree, &mut variables);
    let mut file_flags = tools.files.flags();
    if tools.files.shares_prefix_path(tree)
        && let Some(prefixes) = variables.remove("CMAKE_PREFIX_PATH")
    {
        file_flags.extend(site_files::flags_to_prepend(tree, &prefixes));
    }
    cmd!(tools.beside_cmake("cmake"), "-S", source, "-B", dir)
        .args(tools.generator.map(|generator| format!("-G{}", generator.cmake_name())))
        .args(file_flags)
        .args(&tree.flags)
        .args(variables.flags())
        .title(format!("configure {}", tree.name))
}

/// Reads the names under CMake's warning about variables that the project never used.
#[derive(Default)]
struct UnusedVariables {
    is_in_list: bool,
    names: Vec<String>,
}

impl ReadLines for UnusedVariables {
    fn read_line(&mut self, line: &str) {
        if !self.is_in_list {
            self.is_in_list = line.contains("variables were not used");
        } else if let Some(name) = line.strip_prefix("    ") {
            self.names.push(name.trim().to_owned());
        } else if !line.is_empty() {
            self.is_in_list = false;
        }
    }
}
