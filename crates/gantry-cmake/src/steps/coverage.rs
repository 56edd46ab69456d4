//! Gathers how often the project's own lines ran in all of a workspace's trees.
//!
//! The counts are read last, since a later tree's tests may still call what an earlier one built.

use std::fs;
use std::path::Path;

use gantry_results::Coverage;
use walkdir::WalkDir;

use super::model::Model;
use super::{Configured, gcovr, instrument};
use crate::error::Error;
use crate::files;
use crate::tree::{CountingTree, OWN_FOLDER, OwnFiles, Tree, Workspace};

const OUTCOME: &str = "coverage.outcome";
/// The languages whose compiler is of another family than the one that counts.
const UNCOUNTED: &str = "coverage.uncounted";

/// Whether this job will read the tree's counts.
fn is_read(tree: &Tree) -> bool {
    let overrides = &tree.workspace.overrides;
    overrides.coverage && !overrides.build_only && !tree.workspace.exec.is_dry_run()
}

/// Fails, before anything is built, if there is no gcovr.
pub(super) fn check_gcovr(tree: &Tree) -> Result<(), Error> {
    if is_read(tree) && tree.exec().which("gcovr").is_none() {
        let why = "coverage needs gcovr where the tests run: install it";
        return Err(Error::MachineLacks(why.to_owned()));
    }
    Ok(())
}

/// Fails if emptying the tree's folder would lose counts that have yet to be read.
pub(super) fn check_not_counting(tree: &Tree) -> Result<(), Error> {
    if is_read(tree) && tree.workspace.counting_trees().contains_key(&tree.name) {
        return Err(Error::Refused(format!(
            "a second tree named `{}` would erase the coverage of the first: give each a name of its own",
            tree.name
        )));
    }
    Ok(())
}

/// Fails unless every compiler counts, and the program that reads their counts is here.
pub(super) fn check_compilers(configured: &Configured) -> Result<(), Error> {
    let tree = &configured.tree;
    if !tree.workspace.overrides.coverage || configured.exec.is_dry_run() {
        return Ok(());
    }
    let uncounted = fs::read_to_string(tree.own_file(UNCOUNTED)).unwrap_or_default();
    for language in uncounted.split_terminator(';') {
        if Model::read(tree).is_some_and(|model| model.compiles(tree, language)) {
            return Err(Error::Refused(format!(
                "coverage would leave out the project's {language}, since its compiler is of another \
                 family than the rest: use GCC for every language, or Clang for every one"
            )));
        }
    }
    if is_read(tree)
        && let Some(gcov) = gcov_of(&configured.dir())?
        && configured.exec.which(&gcov[0]).is_none()
    {
        let program = &gcov[0];
        return Err(Error::MachineLacks(format!(
            "coverage needs the compiler's own {program} where the tests run: install it"
        )));
    }
    Ok(())
}

/// The words of the command that reads a tree's counts. A project with no language has none.
fn gcov_of(build_dir: &Path) -> Result<Option<Vec<String>>, Error> {
    let outcome = fs::read_to_string(build_dir.join(OWN_FOLDER).join(OUTCOME)).unwrap_or_default();
    match outcome.split_once(' ').unwrap_or((&outcome, "")) {
        ("gcov", program) => Ok(Some(vec![program.to_owned()])),
        ("llvm-cov", program) => Ok(Some(vec![program.to_owned(), "gcov".to_owned()])),
        ("nothing", _) => Ok(None),
        ("unknown", compiler) => {
            Err(Error::Refused(format!("{compiler} cannot measure coverage: use GCC or Clang")))
        }
        _ => Err(instrument::not_run("coverage")),
    }
}

/// After a tree's first build, removes what earlier runs and the build's own programs have counted.
pub(super) fn forget_earlier_counts(tree: &Tree) -> Result<(), Error> {
    if !tree.workspace.overrides.coverage
        || tree.workspace.counting_trees().contains_key(&tree.name)
    {
        return Ok(());
    }
    for entry in WalkDir::new(tree.dir()).into_iter().flatten() {
        if entry.path().extension().is_some_and(|extension| extension == "gcda") {
            files::remove(entry.path())?;
        }
    }
    Ok(())
}

/// Has [`Workspace::coverage`] read the counts of a tree that has been built.
pub(super) fn enrol(built: &Configured) {
    let tree = &built.tree;
    if is_read(tree) {
        let files = OwnFiles::new(&tree.workspace, &tree.source, &tree.dir());
        let counting = CountingTree { exec: built.exec.clone(), files };
        tree.workspace.counting_trees().insert(tree.name.clone(), counting);
    }
}

impl Workspace {
    /// Returns how often each line of the project's own files has run, in all trees together.
    ///
    /// Set [`Overrides::coverage`](crate::Overrides::coverage) before they are configured, and call
    /// this after the last test.
    ///
    /// # Errors
    ///
    /// It fails if gcovr does, or has passed over counts that it could not read.
    pub fn coverage(&self) -> Result<Coverage, Error> {
        let mut coverage = Coverage::default();
        let trees = self.counting_trees().clone();
        for (name, tree) in trees {
            coverage.add(&self.coverage_of(&name, tree)?);
        }
        Ok(coverage)
    }

    fn coverage_of(&self, name: &str, mut tree: CountingTree) -> Result<Coverage, Error> {
        let dir = self.build_dir(name);
        let mut own = Coverage::default();
        let Some(gcov) = gcov_of(&dir)? else { return Ok(own) };
        let counted = gcovr::read(self, name, &tree, &gcov)?;
        for (path, lines) in counted.files {
            let file = tree.files.find(&path);
            if file.is_own {
                for (line, hits) in lines {
                    own.add_line(&file.name, line, hits);
                }
            }
        }
        Ok(own)
    }
}
