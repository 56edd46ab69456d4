//! Finds the user's own jobs in a GitHub workflow, so that its verdict can wait for them.
//!
//! It reads only the jobs' ids and their `needs`, which spares every xtask a parser of YAML.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};

use super::text::key_of;

/// The ids of the jobs in `section` that the verdict must count: all but those that wait for it.
///
/// Fails if one has the id of a job that Gantry writes, which are `taken`.
pub(super) fn to_count(section: &str, taken: &[String]) -> Result<Vec<String>> {
    let mut jobs = read(section);
    for id in jobs.keys() {
        let mut ids = taken.iter().map(String::as_str).chain(["verdict"]);
        let is_taken = ids.any(|other| other.eq_ignore_ascii_case(id));
        ensure!(!is_taken, "Gantry writes a job `{id}` too; give yours another id");
    }
    take_followers(&mut jobs, vec!["verdict"]);
    Ok(jobs.into_keys().map(str::to_owned).collect())
}

/// Fails if a job that counts would be skipped whenever a stage before one of `stage_jobs` is.
///
/// GitHub passes a skip down every chain of `needs`, and the verdict takes a skipped job for no failure.
pub(super) fn check_none_is_skipped(section: &str, stage_jobs: &[String]) -> Result<()> {
    let mut jobs = read(section);
    take_followers(&mut jobs, vec!["verdict"]);
    for (id, text) in take_followers(&mut jobs, stage_jobs.iter().map(String::as_str).collect()) {
        // What comes after `steps` may be a step's own condition.
        let heading = text.split("steps:").next().unwrap_or_default();
        ensure!(
            ["cancelled()", "always()", "failure()"].iter().any(|call| heading.contains(call)),
            "GitHub would skip your job `{id}` in every run that leaves out a stage: before its \
             `steps`, give it a line such as `if: ${{{{ !cancelled() && !failure() }}}}`"
        );
    }
    Ok(())
}

/// Removes and returns the jobs that wait for any of `awaited`, directly or through each other.
fn take_followers<'a>(
    jobs: &mut BTreeMap<&'a str, String>,
    mut awaited: Vec<&'a str>,
) -> Vec<(&'a str, String)> {
    let mut followers = Vec::new();
    while let Some(earlier) = awaited.pop() {
        jobs.retain(|&id, text| {
            let waits = needs(text).iter().any(|need| need.eq_ignore_ascii_case(earlier));
            if waits {
                awaited.push(id);
                followers.push((id, text.clone()));
            }
            !waits
        });
    }
    followers
}

/// The text of each job without its comments, by the job's id.
fn read(section: &str) -> BTreeMap<&str, String> {
    let mut jobs: BTreeMap<&str, String> = BTreeMap::new();
    let mut current = None;
    for line in section.lines() {
        if key_of(line, 0).is_some() {
            // The workflow's `jobs` have ended.
            break;
        }
        let mut rest = line.split('#').next().unwrap_or_default();
        if let Some(id) = key_of(line, 2) {
            current = Some(id);
            rest = rest.split_once(':').unwrap_or_default().1;
        }
        if let Some(id) = current {
            *jobs.entry(id).or_default() += &format!("{rest}\n");
        }
    }
    jobs
}

/// The words between a job's `needs:` and its next key, in whichever style the list is written.
fn needs(job: &str) -> Vec<&str> {
    let words = job.split(|c: char| c.is_whitespace() || "[]{},'\"".contains(c));
    let after_key = words.skip_while(|word| *word != "needs:").skip(1);
    after_key.take_while(|word| !word.ends_with(':')).collect()
}
