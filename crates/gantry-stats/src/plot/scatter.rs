//! Plots the simulator's values against the card's, on logarithmic axes.

use super::page::{COLOURS, Plot, split_into_figures};
use super::text::{Escaped, compact, kernel_label, legend_entry, plural, series_class};
use crate::correlate::fit::Fit;
use crate::correlate::score::{Point, Score};

/// The plotting area is a square, this far from the left and top.
const LEFT: f64 = 58.0;
const TOP: f64 = 10.0;
const SIDE: f64 = 400.0;
const BOTTOM: f64 = TOP + SIDE;

const LEGEND: &str =
    "<p>On the dashed line the simulator equals the card. Whiskers span the card's runs.</p>";

/// Plots one chart, for all its configurations.
pub(super) fn plot(fits: &[Fit]) -> Plot {
    let mut figures = Vec::new();
    for fits in fits.chunks(COLOURS) {
        figures.push(table(fits));
        figures.extend(scatter("Per application", fits, |fit| &fit.per_app));
        figures.extend(scatter("Per kernel", fits, |fit| &fit.per_kernel));
    }
    Plot { title: fits[0].chart.clone(), summary: summary(fits), legend: LEGEND.into(), figures }
}

fn summary(fits: &[Fit]) -> String {
    if fits.len() > 2 {
        return plural(fits.len(), "configuration");
    }
    let mut scores = Vec::new();
    for fit in fits {
        let Score { correl, err, .. } = fit.per_kernel;
        scores.push(format!("{}: r {correl:.4}, error {err:.2}%", fit.config));
    }
    scores.join(" · ")
}

/// A table of the scores, which also serves as the legend for the colours.
fn table(fits: &[Fit]) -> String {
    let mut rows = String::new();
    for (series, fit) in fits.iter().enumerate() {
        let config = legend_entry(&series_class(series), &fit.config);
        rows += &format!("<tr><td>{config}<td>{}", Escaped(&fit.device));
        for score in [&fit.per_app, &fit.per_kernel] {
            rows +=
                &format!("<td>{}<td>{:.4}<td>{:.2}%", score.points.len(), score.correl, score.err);
        }
    }
    let head =
        "<th>Configuration<th>Card<th>Applications<th>Correl<th>Err<th>Kernels<th>Correl<th>Err";
    format!("<figure><table><tr>{head}{rows}</table></figure>")
}

/// The exponents of ten at the ends of the axes. Both share them, so that equality is the diagonal.
struct LogAxes {
    low: f64,
    high: f64,
}

impl LogAxes {
    fn over(values: impl Iterator<Item = f64>) -> Self {
        let mut low = f64::MAX;
        let mut high = f64::MIN;
        for value in values.filter(|&value| value > 0.0 && value.is_finite()) {
            low = value.log10().min(low);
            high = value.log10().max(high);
        }
        // No value has a logarithm.
        if low > high {
            return Self { low: 0.0, high: 1.0 };
        }
        let margin = ((high - low) * 0.06).max(0.2);
        Self { low: low - margin, high: high + margin }
    }

    /// The distance along an axis. Zero has no logarithm, and lies on the edge.
    fn along(&self, value: f64) -> f64 {
        let fraction = (value.max(0.0).log10() - self.low) / (self.high - self.low);
        SIDE * fraction.clamp(0.0, 1.0)
    }

    fn x(&self, value: f64) -> f64 {
        LEFT + self.along(value)
    }

    fn y(&self, value: f64) -> f64 {
        BOTTOM - self.along(value)
    }

    /// The values that get a grid line.
    fn ticks(&self) -> Vec<f64> {
        let decades = self.high - self.low;
        let multiples: &[f64] = if decades < 3.0 { &[1.0, 2.0, 5.0] } else { &[1.0] };
        let exponents = self.low.floor() as i32..=self.high as i32;
        let mut ticks = Vec::new();
        for exponent in exponents.step_by(1 + decades as usize / 9) {
            for multiple in multiples {
                let tick = multiple * 10f64.powi(exponent);
                if (self.low..=self.high).contains(&tick.log10()) {
                    ticks.push(tick);
                }
            }
        }
        ticks
    }

    /// Draws the grid, the axes with their names, and the diagonal.
    fn grid(&self) -> String {
        let mut svg = String::new();
        for tick in self.ticks() {
            let x = self.x(tick);
            let y = self.y(tick);
            let label = compact(tick);
            svg +=
                &format!(r#"<path class="grid" d="M{x:.1} {TOP}v{SIDE}M{LEFT} {y:.1}h{SIDE}"/>"#);
            svg +=
                &format!(r#"<text class="middle" x="{x:.1}" y="{}">{label}</text>"#, BOTTOM + 13.0);
            svg += &format!(r#"<text class="end" x="{}" y="{y:.1}">{label}</text>"#, LEFT - 6.0);
        }
        svg += &format!(r#"<path class="axis" d="M{LEFT} {TOP}v{SIDE}h{SIDE}"/>"#);
        svg += &format!(r#"<path class="equal" d="M{LEFT} {BOTTOM}l{SIDE} -{SIDE}"/>"#);
        svg += &format!(
            r#"<text class="name middle" x="{}" y="{}">Hardware</text>"#,
            LEFT + SIDE / 2.0,
            BOTTOM + 34.0
        );
        svg += &format!(
            r#"<text class="name middle" transform="translate(7 {}) rotate(-90)">Simulator</text>"#,
            TOP + SIDE / 2.0
        );
        svg
    }

    /// Draws one point, with a whisker if the card's runs differ visibly.
    fn mark(&self, series: usize, config: &str, point: &Point) -> String {
        let x = self.x(point.hardware);
        let y = self.y(point.simulator);
        let low = self.x(point.low);
        let high = self.x(point.high);
        let whisker = if high - low > 1.0 {
            format!(r#"<path d="M{low:.1} {:.1}v6m0-3H{high:.1}m0-3v6" fill="none"/>"#, y - 3.0)
        } else {
            String::new()
        };
        let class = series_class(series);
        let kernel = point.kernel.as_deref().map(kernel_label).unwrap_or_default();
        let error = point.error().map(|error| format!(" ({error:+.2}%)")).unwrap_or_default();
        format!(
            "<g class=\"mark {class}\"><title>{} {}\n{}: {:.2}{error}\nHardware: {:.2} ({} to {})</title>\
             {whisker}<circle cx=\"{x:.1}\" cy=\"{y:.1}\" r=\"4\"/></g>",
            Escaped(&point.app),
            Escaped(&kernel),
            Escaped(config),
            point.simulator,
            point.hardware,
            compact(point.low),
            compact(point.high),
        )
    }
}

/// Draws the points of each fit's `score`, in as many figures as their size needs.
fn scatter(caption: &str, fits: &[Fit], score: fn(&Fit) -> &Score) -> Vec<String> {
    let points = fits.iter().flat_map(|fit| &score(fit).points);
    let axes = LogAxes::over(points.flat_map(|point| [point.low, point.high, point.simulator]));
    let mut marks = Vec::new();
    for (series, fit) in fits.iter().enumerate() {
        for point in &score(fit).points {
            marks.push(axes.mark(series, &fit.config, point));
        }
    }

    let parts = split_into_figures(&marks, String::len);
    let mut figures = Vec::new();
    for (index, marks) in parts.iter().enumerate() {
        let mut caption = caption.to_owned();
        if parts.len() > 1 {
            caption += &format!(", part {} of {}", index + 1, parts.len());
        }
        figures.push(format!(
            r#"<figure class="square"><figcaption>{caption}</figcaption><svg viewBox="0 0 474 454">{}{}</svg></figure>"#,
            axes.grid(),
            marks.concat()
        ));
    }
    figures
}
