//! Publishes a finished run: its plots go to a website, and a summary goes out by mail.
//!
//! `review` makes the findings that both show.

use gantry_pipeline::record::{Run, StageRecord, Verdict};
use gantry_publish::{Destination, Mail, authors_since};
use gantry_stats::Plots;

use crate::error::Result;
use crate::files;
use crate::lab::Lab;
use crate::review::Finding;

/// The file that holds the commit of a branch's last run that passed.
const LAST_SUCCESS: &str = "last-success";
/// The most failures that a mail lists.
const LISTED_FAILURES: usize = 20;

impl Lab {
    /// Writes the plots beside the run's record and uploads them. If the run succeeded, it also
    /// points `latest` at them.
    ///
    /// # Errors
    ///
    /// Fails if the plots cannot be written or uploaded.
    pub fn upload(&self, run: &Run, findings: &[Finding]) -> Result<()> {
        if !has_plots(findings) || run.verdict == Verdict::Cancelled {
            return Ok(());
        }
        let folder = run.out.join("plots");
        let mut plots = Plots::new(format!("{} #{}", self.branch_folder(), self.build_number()));
        for finding in findings {
            plots = plots.append(finding.plots.clone());
        }
        plots.write(&folder)?;
        for file in findings.iter().flat_map(|finding| &finding.files) {
            files::write(&folder.join(&file.name), &file.text)?;
        }
        let website = self.website();
        let under = self.website_folder();
        website.upload(&self.exec, &folder, &under)?;
        if run.verdict.is_success() {
            website.link_latest(&self.exec, &under)?;
        }
        self.exec.note(format!("plots: {}", website.location(&format!("{under}/index.html"))));
        Ok(())
    }

    /// Mails the site's recipients, the requester, and those who committed since the last success.
    ///
    /// A partial run, such as one that only builds, sends nothing and does not count as a success.
    ///
    /// # Errors
    ///
    /// Fails if the mail cannot be saved or sent, or if a success cannot be recorded.
    pub fn mail(&self, run: &Run, findings: &[Finding]) -> Result<()> {
        let outcome = match run.verdict {
            Verdict::Partial => return Ok(()),
            Verdict::Passed => "Success!".to_owned(),
            verdict => verdict.to_string().to_uppercase(),
        };
        let subject =
            format!("[{}] Build #{} - {outcome}", self.branch_folder(), self.build_number());
        let requester = self.origin.requester.clone();
        let mut mail = Mail::new(subject, self.mail_body(run, findings))
            .to(requester)
            .to(self.recent_authors());
        for file in findings.iter().flat_map(|finding| &finding.files) {
            if file.name.ends_with(".txt") {
                mail = mail.attach(&file.name, file.text.as_str());
            }
        }
        self.settings.mail.send(&self.exec, &mail, self.home.join("mail"))?;
        if run.verdict == Verdict::Passed
            && let Some(commit) = &self.origin.commit
        {
            files::write(&self.branch_file(LAST_SUCCESS), commit)?;
        }
        Ok(())
    }

    fn website(&self) -> Destination {
        match &self.settings.plots {
            Some(website) => website.clone(),
            None => Destination::folder(self.home.join("plots")),
        }
    }

    /// This run's folder on the website.
    fn website_folder(&self) -> String {
        format!("{}/{}", self.branch_folder(), self.build_number())
    }

    /// The addresses of those who have committed since the last success.
    fn recent_authors(&self) -> Vec<String> {
        let Ok(commit) = files::read(&self.branch_file(LAST_SUCCESS)) else { return Vec::new() };
        match authors_since(&self.exec, &self.source, commit.trim()) {
            Ok(authors) => authors.into_iter().map(|author| author.email).collect(),
            Err(error) => {
                // The others must get the mail even if the history was rewritten or is shallow.
                self.warn(format!("no culprits: {error}"));
                Vec::new()
            }
        }
    }

    fn mail_body(&self, run: &Run, findings: &[Finding]) -> String {
        let mut lines = vec![format!("The run {}. Tests: {}.", run.verdict, run.tests)];
        if let Some(commit) = &self.origin.commit {
            lines.push(format!("Commit: {commit}"));
        }
        let report = format!("{} on {}", run.out.join("report.html").display(), run.host);
        lines.push(format!("Run: {}", self.origin.url.as_ref().unwrap_or(&report)));
        if has_plots(findings) {
            let upload_may_have_failed = run.hooks.iter().any(|hook| hook.verdict.is_failure());
            let index = if upload_may_have_failed {
                format!("{} on {}", run.out.join("plots/index.html").display(), run.host)
            } else {
                self.website().location(&format!("{}/index.html", self.website_folder()))
            };
            lines.push(format!("Plots: {index}"));
        }
        lines.push(String::new());
        lines.extend(run.stages.iter().chain(&run.hooks).flat_map(failures).take(LISTED_FAILURES));
        lines.extend(run.problems.iter().cloned());
        lines.extend(findings.iter().map(|finding| finding.summary.clone()));
        lines.join("\n")
    }
}

fn has_plots(findings: &[Finding]) -> bool {
    findings.iter().any(|finding| !finding.files.is_empty())
}

fn failures(stage: &StageRecord) -> impl Iterator<Item = String> {
    stage
        .failures
        .iter()
        .map(|failure| format!("{}, {}: {}\n", stage.name, failure.title, failure.message))
}
