//! Computes how well simulated values follow measured ones.

use serde::Serialize;

/// One kernel launch or one application, as measured and as simulated.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// The application, as `<program>/<arguments' folder>`.
    pub app: String,
    /// The launch, as `<kernel>--<launch>`, or `None` for a whole application.
    pub kernel: Option<String>,
    /// The mean over the card's runs.
    pub hardware: f64,
    /// The least of the card's runs.
    pub low: f64,
    /// The greatest of the card's runs.
    pub high: f64,
    /// The simulator's value.
    pub simulator: f64,
}

impl Point {
    /// The simulator's error in percent, or `None` if only the card measured zero.
    pub fn error(&self) -> Option<f64> {
        if self.simulator == self.hardware {
            return Some(0.0);
        }
        if self.hardware > 0.0 {
            return Some(100.0 * (self.simulator - self.hardware) / self.hardware);
        }
        None
    }

    fn absolute_difference(&self) -> f64 {
        (self.simulator - self.hardware).abs()
    }

    /// The absolute difference, as a fraction of the mean of the two sides.
    fn relative_difference(&self) -> f64 {
        let sum = self.simulator + self.hardware;
        if sum == 0.0 { 0.0 } else { 2.0 * self.absolute_difference() / sum }
    }
}

/// A set of points, and figures that summarise them. A figure that is undefined for them is NaN.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// Pearson's r of the raw values.
    pub correl: f64,
    /// The mean absolute [error](Point::error), in percent.
    pub err: f64,
    /// The sum of absolute differences over the card's sum, in percent.
    pub aggregate_err: f64,
    /// The mean difference relative to the mean of the two sides, in percent.
    pub rpd: f64,
    /// The root mean square difference over the card's mean.
    pub nmse: f64,
    /// The points, in the order of the statistics file.
    pub points: Vec<Point>,
}

impl Score {
    pub(super) fn of(points: Vec<Point>) -> Self {
        let mean_hardware = mean(&points, |point| point.hardware);
        let mean_squared_difference = mean(&points, |point| point.absolute_difference().powi(2));
        let errors: Vec<_> = points.iter().filter_map(Point::error).collect();
        Self {
            correl: pearson(&points),
            err: mean(&errors, |error| error.abs()),
            aggregate_err: 100.0 * mean(&points, Point::absolute_difference) / mean_hardware,
            rpd: 100.0 * mean(&points, Point::relative_difference),
            nmse: mean_squared_difference.sqrt() / mean_hardware,
            points,
        }
    }

    /// Scores one point for each application: the sum of its kernels, or for a rate their mean.
    pub(super) fn per_app(&self, is_rate: bool) -> Self {
        let mut apps = Vec::new();
        for kernels in self.points.chunk_by(|a, b| a.app == b.app) {
            let divisor = if is_rate { kernels.len() as f64 } else { 1.0 };
            let combine =
                |field: fn(&Point) -> f64| kernels.iter().map(field).sum::<f64>() / divisor;
            apps.push(Point {
                app: kernels[0].app.clone(),
                kernel: None,
                hardware: combine(|point| point.hardware),
                low: combine(|point| point.low),
                high: combine(|point| point.high),
                simulator: combine(|point| point.simulator),
            });
        }
        Self::of(apps)
    }

    /// Counts the points whose error passes `test`. An undefined error counts as infinity.
    pub(super) fn count(&self, test: impl Fn(f64) -> bool) -> usize {
        self.points.iter().filter(|point| test(point.error().unwrap_or(f64::INFINITY))).count()
    }
}

fn mean<T>(items: &[T], value: impl Fn(&T) -> f64) -> f64 {
    items.iter().map(value).sum::<f64>() / items.len() as f64
}

/// Pearson's correlation coefficient between the card's values and the simulator's.
fn pearson(points: &[Point]) -> f64 {
    let mean_hardware = mean(points, |point| point.hardware);
    let mean_simulator = mean(points, |point| point.simulator);
    let hardware_variance = mean(points, |point| (point.hardware - mean_hardware).powi(2));
    let simulator_variance = mean(points, |point| (point.simulator - mean_simulator).powi(2));
    let covariance =
        mean(points, |point| (point.hardware - mean_hardware) * (point.simulator - mean_simulator));
    covariance / (hardware_variance * simulator_variance).sqrt()
}
