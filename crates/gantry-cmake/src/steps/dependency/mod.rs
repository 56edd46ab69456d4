//! Gives a tree its dependencies, each from the cache or else built now.
//!
//! `fetch` gets a dependency's sources, `key` says which builds of it are the same, and `store`
//! keeps them. A dependency is built as a tree like any other, in a workspace of its own.

mod fetch;
mod key;
pub mod store;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use gantry_exec::support::check_name;

use self::fetch::Content;
use self::store::{Entry, Receipt};
use super::chosen;
use super::configure::{check_names, configure_here};
use crate::error::Error;
use crate::files;
use crate::tree::supervisor::BuildStep;
use crate::tree::{BuiltDependency, Dependency, Installed, Report, Tree, Workspace};

/// The variables that a dependency must share with its user for their code to link, by their ends.
const INHERITED: [&str; 10] = [
    "_ARCHITECTURES",
    "_BUILD_TYPE",
    "_COMPILER",
    "_COMPILER_LAUNCHER",
    "_EXTENSIONS",
    "_MAKE_PROGRAM",
    "_PREFIX_PATH",
    "_STANDARD",
    "_SYSROOT",
    "_TOOLCHAIN_FILE",
];
const PREFIX_PATH: &str = "CMAKE_PREFIX_PATH";
const INSTALL_PREFIX: &str = "CMAKE_INSTALL_PREFIX";
/// Stands for a dependency's folder while its key is made, on which the real folder depends.
const NOWHERE: &str = "/dependency";

impl Workspace {
    /// Builds `dependency` with the default compilers, unless it is cached, and returns its prefix.
    ///
    /// Use this for a program that it installs. For a library, [`Tree::depends_on`] also makes sure
    /// that the compilers are the same.
    ///
    /// # Errors
    ///
    /// It fails if the dependency cannot be fetched, built or installed.
    pub fn dependency(&self, dependency: &Dependency) -> Result<Installed, Error> {
        let tree = self.tree(&tree_name(dependency)).depends_on(dependency).resolved();
        let sanitizers = tree.compiled_sanitizers();
        let mut step = BuildStep::of_tree("provide", &tree.name);
        step.set("its origin", describe(&tree));
        let built = self.supervise(&step, || provide(&tree, &as_asked_for(&tree)?));
        let dependencies = match tree.reported(built)? {
            Some(tree) => tree.provided,
            None => {
                tree.reported(check_bundled_folders(self))?;
                self.bundled_dependencies.clone()
            }
        };
        let own = dependencies.iter().find(|built| dependency.is_named(&built.name));
        let prefix = own.map(|built| built.prefix.clone()).unwrap_or_default();
        Ok(Installed { prefix, dependencies, sanitizers, _in_use: None })
    }
}

/// Returns the tree with all that it and the user have asked for on its prefix path.
pub(super) fn provide_all(tree: &Tree) -> Result<Tree, Error> {
    let mut dependencies = as_asked_for(tree)?;
    dependencies.extend(users(&tree.workspace)?);
    provide(tree, &dependencies)
}

/// The tree's dependencies as both jobs of a split stage must ask for them.
pub(super) fn describe(tree: &Tree) -> String {
    let overrides = &tree.workspace.overrides;
    let own: Vec<_> = tree.dependencies.iter().map(ToString::to_string).collect();
    format!("{own:?} {:?} {:?}", overrides.with, overrides.pins)
}

/// In the job that tests, fails if a dependency's folder is here and differs from what was built.
pub(super) fn check_bundled_folders(workspace: &Workspace) -> Result<(), Error> {
    for built in workspace.bundled_dependencies.iter().filter(|built| built.commit.is_none()) {
        let Ok(folder) = workspace.checkout.join(&built.origin).canonicalize() else { continue };
        // The checkout has been compared already.
        if folder.starts_with(&workspace.checkout) {
            continue;
        }
        if fetch::digest_of_folder(workspace, &folder).is_some_and(|here| here != built.content) {
            return Err(Error::Refused(format!(
                "the bundle is of other sources: the dependency in {} has changed. Build it again",
                built.origin
            )));
        }
    }
    Ok(())
}

/// Fails if CMake found a dependency elsewhere, as it does for a `Kokkos_ROOT` that a module sets.
pub(super) fn check_no_other_copy(tree: &Tree) -> Result<(), Error> {
    if tree.provided.is_empty() || tree.workspace.exec.is_dry_run() {
        return Ok(());
    }
    let cache = chosen::cache(tree);
    for (name, folder) in cache.lines().filter_map(|line| line.split_once('=')) {
        // Its type is `PATH` only if CMake has set it, and not a user or a preset.
        let Some((package, _type)) = name.split_once("_DIR:") else { continue };
        let built = tree.provided.iter().find(|built| built.name.eq_ignore_ascii_case(package));
        // A package that was not found has no absolute path.
        if let Some(built) = built
            && Path::new(folder).is_absolute()
            && !Path::new(folder).starts_with(&built.prefix)
        {
            return Err(Error::MachineLacks(format!(
                "CMake found {package} in {folder}, and not the dependency that was built for it: \
                 unset {package}_ROOT and {package}_DIR, or give a version that the project accepts"
            )));
        }
    }
    Ok(())
}

/// Warns of a dependency that CMake has passed over. Its package may have another name than it has.
pub(super) fn warn_of_unused(tree: &Tree) {
    if tree.provided.is_empty() || tree.workspace.exec.is_dry_run() {
        return;
    }
    let cache = chosen::cache(tree);
    let found = cache.lines().filter(|line| !line.starts_with(PREFIX_PATH)).collect::<String>();
    for built in &tree.provided {
        let is_own = tree.dependencies.iter().any(|own| own.is_named(&built.name));
        let is_users =
            users(&tree.workspace).is_ok_and(|all| all.iter().any(|it| it.is_named(&built.name)));
        if (is_own || is_users) && !found.contains(&*built.prefix.to_string_lossy()) {
            tree.warn(&format!(
                "CMake took nothing from the dependency {}: the project does not look for it, or \
                 has found another copy",
                built.name
            ));
        }
    }
}

/// The dependencies that were given with `--with`.
fn users(workspace: &Workspace) -> Result<Vec<Dependency>, Error> {
    Dependency::all_from(&workspace.overrides.with).map_err(Error::Refused)
}

/// The tree's own dependencies. One that the user has named keeps its setup, and gets their sources.
fn as_asked_for(tree: &Tree) -> Result<Vec<Dependency>, Error> {
    let users = users(&tree.workspace)?;
    let mut dependencies = tree.dependencies.clone();
    for dependency in &mut dependencies {
        if let Some(users) = users.iter().find(|users| dependency.is_named(&users.name)) {
            dependency.origin = users.origin.clone();
        }
    }
    Ok(dependencies)
}

fn provide(user: &Tree, dependencies: &[Dependency]) -> Result<Tree, Error> {
    let mut user = user.clone();
    for dependency in dependencies {
        if user.provided.iter().any(|built| dependency.is_named(&built.name)) {
            continue;
        }
        add(&mut user, dependency).map_err(|cause| match cause {
            Error::Dependency { .. } => cause,
            _ => Error::Dependency { name: dependency.name.clone(), cause: Box::new(cause) },
        })?;
    }
    if !user.provided.is_empty() {
        let others = user.variables.remove(PREFIX_PATH);
        let prefixes: Vec<_> = user.provided.iter().map(|built| built.prefix.clone()).collect();
        user.variables.append(PREFIX_PATH, ";", prefixes);
        user.variables.append(PREFIX_PATH, ";", others);
    }
    Ok(user)
}

/// Adds `dependency` to what `user` is provided with, behind those that it needs in turn.
fn add(user: &mut Tree, dependency: &Dependency) -> Result<(), Error> {
    check_name(&dependency.name).map_err(|rule| Error::Refused(format!("for its name, {rule}")))?;
    dependency.check_no_credentials().map_err(Error::Refused)?;
    let workspace = user.workspace.clone();
    let mut dependency = dependency.clone().relative_to(&workspace.checkout);
    if let Some((_, commit)) =
        workspace.overrides.pins.iter().find(|(name, _)| dependency.is_named(name))
    {
        dependency = dependency.pinned(commit);
    }
    let content = Content::identify(&workspace, &dependency)?;
    let mut built = BuiltDependency {
        name: dependency.name.clone(),
        origin: dependency.to_string(),
        commit: content.commit().map(str::to_owned),
        content: content.id().to_owned(),
        ..BuiltDependency::default()
    };
    let installed = install(user, &dependency, &content, &mut built);
    // The record names the commit of one that fails, too.
    user.report(Report::Dependency(&built));
    user.provided.push(built);
    installed
}

/// Finds or makes a build of `content` that suits `user`, and completes `built`.
fn install(
    user: &mut Tree,
    dependency: &Dependency,
    content: &Content,
    built: &mut BuiltDependency,
) -> Result<(), Error> {
    let sketch = tree_of(user, dependency, Path::new(NOWHERE))?;
    user.provided.clone_from(&sketch.provided);
    let key = key::of(&sketch, content)?;
    let mut cached = true;
    let build_in = |folder: &Path| {
        cached = false;
        build(&tree_of(user, dependency, folder)?, content)
    };
    let Entry { folder, receipt } = store::find_or_build(&sketch, &built.name, &key, build_in)?;
    if cached {
        let note = format!("dependency {} is cached at {}", built.name, built.content);
        user.workspace.exec.note(note);
    }
    built.cached = cached;
    built.is_native = receipt.is_native;
    built.prefix = prefix_in(&folder, dependency);
    user.foreign_options.extend(receipt.used_options);
    Ok(())
}

/// The tree that builds `dependency` for `user` in `folder`, with its own dependencies provided.
fn tree_of(user: &Tree, dependency: &Dependency, folder: &Path) -> Result<Tree, Error> {
    let source = folder.join("source");
    let mut tree = Tree {
        workspace: user.workspace.for_dependency(&source, folder),
        name: tree_name(dependency),
        source,
        flags: Vec::new(),
        prefixes: Vec::new(),
        dependencies: Vec::new(),
        gpu_resource: None,
        ..user.clone()
    };
    let is_inherited = |name: &str| INHERITED.iter().any(|end| name.ends_with(end));
    tree.variables.retain(|name| {
        (name.starts_with("CMAKE_") || name.starts_with("MPI_")) && is_inherited(name)
    });
    // What the stage has installed by itself is in no key.
    let prefixes = tree.variables.remove(PREFIX_PATH).unwrap_or_default();
    for prefix in prefixes.to_string_lossy().split_terminator(';') {
        if !user.prefixes.iter().any(|own| own == Path::new(prefix)) {
            tree.variables.append(PREFIX_PATH, ";", [prefix]);
        }
    }

    let prefix = prefix_in(folder, dependency).display().to_string();
    tree.variables.set("BUILD_TESTING", "OFF");
    // Its user may be a shared library, and its own shared libraries must find each other.
    tree.variables.set("CMAKE_POSITION_INDEPENDENT_CODE", "ON");
    tree.variables.set("CMAKE_INSTALL_RPATH", format!("{prefix}/lib;{prefix}/lib64"));
    tree.variables.set("CMAKE_INSTALL_RPATH_USE_LINK_PATH", "ON");
    tree.foreign_options = tree.variables.names().cloned().collect();
    tree.foreign_options.extend(users_options(&tree.workspace));
    tree.foreign_options.extend([PREFIX_PATH, INSTALL_PREFIX].map(str::to_owned));

    let tree = dependency.apply_setup(tree);
    if !tree.prefixes.is_empty() {
        let why = "its setup calls `against`, which no cache could follow: use `depends_on`";
        return Err(Error::Refused(why.to_owned()));
    }
    let mut tree = tree.resolved();
    // A prefix from the user or a site's file is meant for the project.
    tree.variables.set(INSTALL_PREFIX, &prefix);
    provide(&tree, &as_asked_for(&tree)?)
}

/// Builds and installs the dependency, and leaves only its prefix.
fn build(tree: &Tree, content: &Content) -> Result<Receipt, Error> {
    let workspace = &tree.workspace;
    check_names(tree)?;
    content.copy_to(tree, &workspace.source)?;
    let configured = configure_here(tree)?;
    check_no_other_copy(tree)?;
    let mut used_options = users_options(workspace);
    used_options.retain(|name| !configured.unused_options.contains(name));
    drop(configured.build()?.install()?);
    if workspace.exec.is_dry_run() {
        return Ok(Receipt::default());
    }
    if !tree.prefix().is_dir() {
        let why =
            "it installs nothing: turn on its option for installing, or give it install rules";
        return Err(Error::Refused(why.to_owned()));
    }
    let receipt = Receipt::new(tree, used_options)?;
    files::remove(&workspace.folder.join("build"))?;
    files::remove(&workspace.source)?;
    Ok(receipt)
}

/// The bare names of the variables that the user gave to `-D`, which reach every tree.
fn users_options(workspace: &Workspace) -> BTreeSet<String> {
    let names = workspace.overrides.defines.keys().filter_map(|name| name.split(':').next());
    names.map(str::to_owned).collect()
}

fn tree_name(dependency: &Dependency) -> String {
    format!("dependency-{}", dependency.name)
}

fn prefix_in(folder: &Path, dependency: &Dependency) -> PathBuf {
    folder.join("install").join(tree_name(dependency))
}
