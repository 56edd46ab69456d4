//! Puts ccache or sccache before the compilers, set up so that it cannot change a verdict.
//!
//! ccache's direct mode misses a new header that shadows another, and its preprocessor mode misses
//! a changed comment. Neither sees the flags that a wrapper adds, or the assembler. So direct mode
//! is off, and the script `gantry-ccache-key` adds the rest to the preprocessor mode's key.
//!
//! sccache has the same gaps, and its launcher adds the same key.
//!
//! The settings are environment variables, so they also hold for a ccache that the project starts.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use gantry_exec::support::AtPath;
use gantry_exec::{Exec, Var, cmd};

use super::cache_log::CacheLog;
use super::{Tools, cache_storage};
use crate::error::Error;
use crate::files::{self, digest};
use crate::tree::{Ccache, CcacheStats, CompileCache, RemoteCache, Tree};

const KEY_SCRIPT: &str = "gantry-ccache-key";
const COMPILE_SCRIPT: &str = "gantry-ccache-compile";
pub(super) const CCACHE_BUILD: &str = "gantry-ccache-build";
const CCACHE_LAUNCH: &str = "ccache";
pub(super) const SCCACHE_BUILD: &str = "gantry-sccache-build";
const SCCACHE_LAUNCH: &str = "gantry-sccache-launch";

/// The scripts of every tree, each with its name there.
const SCRIPTS: [(&str, &str); 3] = [
    ("gantry-ccache-check", include_str!("gantry-ccache-check")),
    (KEY_SCRIPT, include_str!("gantry-ccache-key")),
    (COMPILE_SCRIPT, include_str!("gantry-ccache-compile")),
];
const REMOTE_SCRIPTS: [(&str, &str); 2] = [
    (CCACHE_BUILD, include_str!("gantry-ccache-build")),
    (CCACHE_LAUNCH, include_str!("gantry-ccache-launch")),
];
const SCCACHE_SCRIPTS: [(&str, &str); 3] = [
    (SCCACHE_BUILD, include_str!("gantry-sccache-build")),
    (SCCACHE_LAUNCH, include_str!("gantry-sccache-launch")),
    ("gantry-sccache-compile", include_str!("gantry-sccache-compile")),
];

/// Each build counts in a file of its own: the cache's counters are shared with parallel stages.
const STATS_LOG: &str = "state/ccache.log";
const SCCACHE_STATS: &str = "state/sccache.json";

/// Fortran has none: a unit reads and writes module files, which no key covers.
const LAUNCHERS: [&str; 4] = [
    "CMAKE_C_COMPILER_LAUNCHER",
    "CMAKE_CXX_COMPILER_LAUNCHER",
    "CMAKE_CUDA_COMPILER_LAUNCHER",
    "CMAKE_HIP_COMPILER_LAUNCHER",
];

/// Returns `exec` with the variables that turn ccache on and make it safe.
pub(crate) fn enable(tree: &Tree, tools: &Tools, exec: &Exec) -> Result<Exec, Error> {
    // Only the build is given the credentials again.
    let exec = &exec.with_vars(RemoteCache::CREDENTIALS.map(|name| (name, Var::Unset)));
    let launcher = launcher(tree, tools);
    if exec.is_dry_run() && launcher.is_none() {
        return Ok(exec.clone());
    }
    if has_dollar(tree) {
        exec.note("ccache is off, since the build folder's path has a `$` in it");
        return Ok(exec.with_env([("CCACHE_DISABLE", "true")]));
    }
    let inherited = environment(exec)?;
    let mut settings = safe_settings(tree, &inherited);
    if !inherited.contains_key("CCACHE_NAMESPACE") {
        settings.set("CCACHE_NAMESPACE", namespace(tree, tools));
    }
    // A kept tree may have the remote cache's launcher, even if this run has no remote cache.
    if let Some(found) = &tools.ccache {
        settings.set("GANTRY_CCACHE", &found.path);
    }
    let is_set = |name: &&str| {
        inherited.contains_key(*name)
            || tree.variables.get(name).is_some()
            || tools.files.sets(name)
    };
    if let Some(launcher) = launcher
        && !LAUNCHERS.iter().any(is_set)
    {
        for name in LAUNCHERS {
            settings.set(name, &launcher);
        }
    }
    Ok(exec.with_vars(settings.0))
}

/// The ccache or sccache that the tree uses. A dry run knows only of one that is required.
pub(super) fn program(tree: &Tree, tools: &Tools) -> Option<OsString> {
    match &tools.ccache {
        _ if has_dollar(tree) => None,
        Some(found) => Some(found.path.clone().into()),
        None if tree.ccache == Ccache::Required => {
            Some(tree.workspace.compile_cache.to_string().into())
        }
        None => None,
    }
}

/// ccache would read a `$` in one of its settings as the start of a variable.
fn has_dollar(tree: &Tree) -> bool {
    tree.dir().to_string_lossy().contains('$')
}

/// What CMake is to put before the compilers.
fn launcher(tree: &Tree, tools: &Tools) -> Option<OsString> {
    let program = program(tree, tools)?;
    Some(match tree.workspace.compile_cache {
        CompileCache::Sccache => tree.own_file(SCCACHE_LAUNCH).into(),
        CompileCache::Ccache if tree.workspace.remote_cache.is_none() => program,
        CompileCache::Ccache => tree.own_file(CCACHE_LAUNCH).into(),
    })
}

/// Writes the scripts into the tree, and forgets what they learnt in an earlier build.
pub(crate) fn prepare(tree: &Tree) -> Result<(), Error> {
    let mut scripts = SCRIPTS.to_vec();
    match tree.workspace.compile_cache {
        CompileCache::Sccache => scripts.extend(SCCACHE_SCRIPTS),
        CompileCache::Ccache if tree.workspace.remote_cache.is_none() => {}
        CompileCache::Ccache => scripts.extend(REMOTE_SCRIPTS),
    }
    for (name, text) in scripts {
        let path = tree.own_file(name);
        // A file that was only just open for writing may refuse to run, so a good one is left.
        if !fs::read_to_string(&path).is_ok_and(|found| found == text) {
            files::write(&path, text)?;
            fs::set_permissions(&path, Permissions::from_mode(0o755)).at(&path)?;
        }
    }
    files::remove(&tree.own_file("state"))?;
    files::write(&tree.own_file("state/programs"), "")
}

/// What the cache has done since [`prepare`], if it was called at all. It warns of a remote cache
/// that failed.
pub(crate) fn statistics(tree: &Tree) -> Option<CcacheStats> {
    let text = fs::read(tree.own_file(STATS_LOG)).unwrap_or_default();
    let mut log = CacheLog::of_ccache(&String::from_utf8_lossy(&text));
    if let Ok(json) = fs::read(tree.own_file(SCCACHE_STATS)) {
        log.add_sccache(&json);
    }
    cache_storage::report_trouble(tree, &log);
    let was_called = !text.is_empty() || log.stats != CcacheStats::default();
    was_called.then_some(log.stats)
}

/// These outrank the user's variables and `ccache.conf`, since each could change a verdict.
fn safe_settings(tree: &Tree, inherited: &BTreeMap<String, String>) -> Settings {
    let mut settings = Settings::default();
    settings.switch("DIRECT", false);
    settings.switch("HARDLINK", false);
    settings.switch("CPP2", true);
    settings.set("CCACHE_SLOPPINESS", "");
    settings.set("CCACHE_IGNOREOPTIONS", "");
    // The key script checks the compiler, and reads it only once in each build.
    settings.set("CCACHE_COMPILERCHECK", "string:gantry");
    settings.set("CCACHE_STATSLOG", tree.own_file(STATS_LOG));

    let base_dir = match inherited.get("CCACHE_BASEDIR") {
        Some(chosen) => chosen.into(),
        None if tree.workspace.ccache_across_checkouts => common_folder(tree),
        None => OsString::new(),
    };
    settings.switch("HASHDIR", base_dir.is_empty());
    settings.set("CCACHE_BASEDIR", base_dir);

    // ccache splits a prefix at spaces, so scripts in a folder with one are found by their names.
    let mut scripts = tree.own_file("").display().to_string();
    if scripts.contains(char::is_whitespace) {
        let path = inherited.get("CCACHE_PATH").or(inherited.get("PATH"));
        settings.set("CCACHE_PATH", format!("{scripts}:{}", path.map_or("", String::as_str)));
        scripts.clear();
    }
    let users_prefix = inherited.get("CCACHE_PREFIX").map_or("", String::as_str);
    settings.set("CCACHE_PREFIX_CPP", format!("{scripts}{KEY_SCRIPT}"));
    settings.set("CCACHE_PREFIX", format!("{scripts}{COMPILE_SCRIPT} {users_prefix}").trim_end());
    settings
}

/// The folder that holds both the checkout and the trees, or else the checkout.
fn common_folder(tree: &Tree) -> OsString {
    let workspace = &tree.workspace;
    let mut folders = workspace.source.ancestors().filter(|dir| dir.parent().is_some());
    let common = folders.find(|dir| workspace.folder.starts_with(dir));
    common.unwrap_or(&workspace.source).into()
}

/// Keeps apart the objects of different compilers and GPUs. The key script sees to processors.
fn namespace(tree: &Tree, tools: &Tools) -> String {
    let mut parts: Vec<_> = tools.compilers().map(|compiler| compiler.banner.clone()).collect();
    parts.extend(tree.workspace.gpu_arch.iter().map(ToString::to_string));
    digest(parts)
}

/// The variables that commands see. They are asked for at once, as a container answers slowly.
fn environment(exec: &Exec) -> Result<BTreeMap<String, String>, Error> {
    if exec.is_dry_run() {
        let names = LAUNCHERS.into_iter().chain(["CCACHE_BASEDIR"]);
        return Ok(names.filter_map(|name| Some((name.to_owned(), exec.var(name)?))).collect());
    }
    let listing = exec.ask(cmd!("env"))?;
    let variables = listing.lines().filter_map(|line| line.split_once('='));
    Ok(variables.map(|(name, value)| (name.to_owned(), value.to_owned())).collect())
}

#[derive(Default)]
struct Settings(Vec<(String, Var)>);

impl Settings {
    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.0.push((name.to_owned(), Var::Set(value.into())));
    }

    /// ccache has two variables for each switch, such as `CCACHE_DIRECT` and `CCACHE_NODIRECT`.
    fn switch(&mut self, name: &str, is_on: bool) {
        let on = format!("CCACHE_{name}");
        let off = format!("CCACHE_NO{name}");
        let (wanted, opposite) = if is_on { (on, off) } else { (off, on) };
        self.set(&wanted, "true");
        self.0.push((opposite, Var::Unset));
    }
}
