//! Gathers plots under one index page. Drawing them is left to `bars` and `scatter`.

use std::fs;
use std::path::{Path, PathBuf};

use super::page::{Page, Plot, paginate};
use super::text::Escaped;
use super::{bars, scatter};
use crate::correlate::fit::Correlation;
use crate::error::{Result, with_path};
use crate::table::compare::Comparison;
use crate::table::stats::Stats;

/// A set of plots under one index page. Each builder method adds a section to the index.
///
/// ```no_run
/// use gantry_stats::{Plots, Stats, compare};
///
/// let old = Stats::load("yesterday.csv")?;
/// let new = Stats::load("today.csv")?;
/// let index = Plots::new("Nightly")
///     .bars("Per application", &new)
///     .deltas("Since yesterday", &compare(&old, &new)?)
///     .write("plots")?;
/// println!("open {}", index.display());
/// # Ok::<(), gantry_stats::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Plots {
    title: String,
    sections: Vec<Section>,
}

#[derive(Clone, Debug)]
struct Section {
    heading: String,
    note: String,
    plots: Vec<Plot>,
}

impl Plots {
    /// Makes an empty set, whose index has this title.
    pub fn new(title: impl Into<String>) -> Self {
        Self { title: title.into(), sections: Vec::new() }
    }

    /// Adds a bar chart for each statistic that has a number.
    pub fn bars(self, heading: &str, stats: &Stats) -> Self {
        let plots = stats.statistics().filter_map(bars::values).collect();
        self.section(heading, String::new(), plots)
    }

    /// Adds a chart of the changes in each statistic that has any.
    pub fn deltas(self, heading: &str, comparison: &Comparison) -> Self {
        let plots = comparison.by_statistic().map(bars::deltas).collect();
        self.section(heading, comparison.summary(), plots)
    }

    /// Adds scatter plots of the simulator against the card, per application and per kernel.
    pub fn correlation(self, heading: &str, correlation: &Correlation) -> Self {
        let notes: Vec<_> = correlation
            .warnings
            .iter()
            .take(5)
            .map(|warning| format!("Note: {warning}."))
            .collect();
        let plots =
            correlation.fits.chunk_by(|a, b| a.chart == b.chart).map(scatter::plot).collect();
        self.section(heading, notes.join(" "), plots)
    }

    /// Adds the sections of `other`.
    pub fn append(mut self, other: Self) -> Self {
        self.sections.extend(other.sections);
        self
    }

    fn section(mut self, heading: &str, note: String, plots: Vec<Plot>) -> Self {
        self.sections.push(Section { heading: heading.into(), note, plots });
        self
    }

    /// Renders every page, with `index.html` first.
    pub fn pages(&self) -> Vec<Page> {
        let mut stems = vec!["index".to_owned()];
        let mut plot_pages = Vec::new();
        let mut index = Vec::new();
        for Section { heading, note, plots } in &self.sections {
            let breadcrumbs = format!(
                r#"<a href="index.html">{}</a> / {}"#,
                Escaped(&self.title),
                Escaped(heading)
            );
            index.push(format!("<h2>{}</h2><p>{}</p>", Escaped(heading), Escaped(note)));
            for Plot { title, summary, legend, figures } in plots {
                let stem = unique_stem(&format!("{heading} {title}"), &mut stems);
                plot_pages.extend(paginate(&stem, title, &breadcrumbs, legend, figures));
                index.push(format!(
                    r#"<a class="entry" href="{stem}.html"><b>{}</b><span>{}</span></a>"#,
                    Escaped(title),
                    Escaped(summary)
                ));
            }
        }
        let mut pages = paginate("index", &self.title, "Plots", "", &index);
        pages.extend(plot_pages);
        pages
    }

    /// Writes the pages into `folder`, making it if need be, and returns the index's path.
    ///
    /// # Errors
    ///
    /// Fails if the folder cannot be made, or a page cannot be written.
    pub fn write(&self, folder: impl AsRef<Path>) -> Result<PathBuf> {
        let folder = folder.as_ref();
        with_path(folder, || Ok(fs::create_dir_all(folder)?))?;
        for Page { file, html } in self.pages() {
            let path = folder.join(file);
            with_path(&path, || Ok(fs::write(&path, html)?))?;
        }
        Ok(folder.join("index.html"))
    }
}

/// Makes a file name that is not yet `taken`, and adds it there.
///
/// Only the letters and digits of `title` are used, so that no title can name a path.
fn unique_stem(title: &str, taken: &mut Vec<String>) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let words = Vec::from_iter(words).join("-").to_lowercase();
    let mut stem = format!("{words:.100}");
    if stem.is_empty() || taken.contains(&stem) {
        stem = format!("{stem}_{}", taken.len());
    }
    taken.push(stem.clone());
    stem
}
