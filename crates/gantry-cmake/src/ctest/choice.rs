//! Works out which tests a stage's `include` and `exclude` calls leave out.
//!
//! CTest keeps only its last `-R` and demands every `-L`, so the calls cannot become flags. The tests
//! are listed instead, and `rules` hides the others. Flags, retries and shards then see only the rest.

use std::collections::BTreeSet;

use gantry_exec::Event;

use super::command::Ctest;
use super::filter::Filter;
use super::listing::Listing;
use super::rules::Rules;
use super::settings::{Selector, Tests};
use crate::error::Error;

/// The names of the step's tests that are not to run. Fails if that is all of them.
pub(super) fn left_out(ctest: &Ctest<'_>, tests: &Tests) -> Result<BTreeSet<String>, Error> {
    if (tests.included.is_empty() && tests.excluded.is_empty()) || ctest.built.exec.is_dry_run() {
        return Ok(BTreeSet::new());
    }
    if let Some(flag) = tests.flag_that_picks_by_number() {
        return Err(Error::Refused(format!(
            "ctest's {flag} picks tests by their numbers, which `include` and `exclude` change: \
             use one or the other"
        )));
    }
    Rules::require(ctest.built, "choosing tests by name or label")?;
    let step = ctest.list_step(&Filter::All)?;
    let tree = ctest.list_matching(".*")?;
    let included = Matches::of(ctest, &tree, &tests.included)?;
    let excluded = Matches::of(ctest, &tree, &tests.excluded)?;

    let mut chosen = step.names();
    // Tests that share a name can only be left out together, so one that is chosen keeps them all.
    chosen.retain(|name| {
        step.labels_of_each(name).any(|labels| {
            (tests.included.is_empty() || included.has(name, &labels))
                && !excluded.has(name, &labels)
        })
    });
    if chosen.is_empty() && !step.names().is_empty() {
        return Err(Error::NoTests(format!(
            "`include` and `exclude` leave none of the {} that this step has",
            step.names().len()
        )));
    }
    let kept = with_fixtures(&step, chosen);
    Ok(step.names().difference(&kept).map(|&name| name.to_owned()).collect())
}

/// What a list of selectors stands for.
#[derive(Default)]
struct Matches<'a> {
    names: BTreeSet<String>,
    labels: BTreeSet<&'a str>,
}

impl<'a> Matches<'a> {
    /// Warns of each selector that matches no test of the `tree`.
    fn of(ctest: &Ctest<'_>, tree: &Listing, selectors: &'a [Selector]) -> Result<Self, Error> {
        let warn = |text: String| ctest.built.exec.emit(Event::Warning(&text));
        let mut matches = Self::default();
        for selector in selectors {
            match selector {
                Selector::Name(regex) => {
                    // CTest is asked, so that the dialect is the one of `--tests`.
                    let matching = ctest.list_matching(regex)?;
                    if matching.names().is_empty() {
                        warn(format!("no test's name matches `{regex}`"));
                    }
                    matches.names.extend(matching.names().into_iter().map(str::to_owned));
                }
                Selector::Label(label) => {
                    let has_it = |name: &&str| tree.values(name, "LABELS").any(|it| it == label);
                    if !tree.names().iter().any(has_it) {
                        warn(format!("no test has the label `{label}`"));
                    }
                    matches.labels.insert(label);
                }
            }
        }
        Ok(matches)
    }

    fn has(&self, name: &str, labels: &[&str]) -> bool {
        self.names.contains(name) || labels.iter().any(|label| self.labels.contains(label))
    }
}

/// These tests, and those that set up and clean up for them, as CTest's own filters have it.
fn with_fixtures<'a>(step: &'a Listing, mut kept: BTreeSet<&'a str>) -> BTreeSet<&'a str> {
    loop {
        let required: BTreeSet<_> =
            kept.iter().flat_map(|name| step.values(name, "FIXTURES_REQUIRED")).collect();
        let count = kept.len();
        for name in step.names() {
            let mut served =
                step.values(name, "FIXTURES_SETUP").chain(step.values(name, "FIXTURES_CLEANUP"));
            if served.any(|fixture| required.contains(fixture)) {
                kept.insert(name);
            }
        }
        if kept.len() == count {
            return kept;
        }
    }
}
