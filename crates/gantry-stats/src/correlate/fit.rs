//! The result of a correlation, and the `Correl=` lines that the simulator's scripts print for it.

use std::fmt;

use serde::Serialize;

use super::score::Score;
use crate::error::one_line;

/// The result of [`correlate()`](crate::correlate()), with fits for every chart that both the
/// simulator and a card have data for. It displays as the `Correl=` lines.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Correlation {
    /// The fits, sorted by chart and then in the order of the configurations.
    pub fits: Vec<Fit>,
    /// What was left out, and why.
    pub warnings: Vec<String>,
}

/// One configuration against one card, in one chart. It displays as two `Correl=` lines.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Fit {
    /// The quantity that is compared, such as `Cycles` or `L2 reads`.
    pub chart: String,
    /// The card, as the profiler names it.
    pub device: String,
    /// The row of the statistics file.
    pub config: String,
    /// The score with a point for each kernel launch.
    pub per_kernel: Score,
    /// The score with a point for each application.
    pub per_app: Score,
}

impl Correlation {
    /// The fits whose error per kernel is over `percent`, or is undefined.
    pub fn exceeding(&self, percent: f64) -> impl Iterator<Item = &Fit> {
        self.fits
            .iter()
            .filter(move |fit| fit.per_kernel.err.is_nan() || fit.per_kernel.err > percent)
    }
}

impl fmt::Display for Correlation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for fit in &self.fits {
            fit.fmt(f)?;
        }
        Ok(())
    }
}

impl fmt::Display for Fit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_kernel_line(f)?;
        self.write_app_line(f)
    }
}

impl Fit {
    fn write_kernel_line(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let score = &self.per_kernel;
        let config = one_line(&self.config);
        let apps = self.per_app.points.len();
        let kernels = score.points.len();
        let close = score.count(|error| error.abs() < 1.0);
        let under = score.count(|error| error <= -1.0);
        let over = score.count(|error| error >= 1.0);
        let zeros = score.count(f64::is_infinite);

        write!(f, "{config} ({apps} apps, {kernels} kernels ")?;
        write!(f, "({close} < 1% Err, {under} under, {over} over)) ")?;
        write!(f, "[Correl={:.4} Err={:.2}%] ", score.correl, score.err)?;
        write!(f, ":: {} on {}", self.chart, one_line(&self.device))?;
        if zeros > 0 {
            write!(f, "; Err leaves out {zeros} where the card measured zero")?;
        }
        writeln!(f)
    }

    fn write_app_line(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let score = &self.per_app;
        let config = one_line(&self.config);
        let apps = score.points.len();
        let close = score.count(|error| error.abs() < 1.0);
        let near = score.count(|error| error.abs() < 10.0);
        let under = score.count(|error| error < 0.0);
        let over = score.count(|error| error > 0.0);

        write!(f, "Per-App :: {config} ({apps} apps ")?;
        write!(f, "({close} < 1% Err, {under} under, {over} over, {near} < 10% Err)) ")?;
        write!(f, "[Correl={:.4} Err={:.2}% ", score.correl, score.err)?;
        write!(f, "Agg_Err={:.2}% ", score.aggregate_err)?;
        write!(f, "RPD={:.2}%,NMSE={:.2}] ", score.rpd, score.nmse)?;
        writeln!(f, ":: {} on {}", self.chart, one_line(&self.device))
    }
}
