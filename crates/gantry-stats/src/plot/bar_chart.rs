//! The SVG parts of a bar chart. Its bars are horizontal, because names are long.

use super::page::split_into_figures;
use super::text::{Escaped, compact, shorten};

const WIDTH: f64 = 1000.0;
/// Names stand left of this, and bars from here to `RIGHT`.
pub(super) const LEFT: f64 = 370.0;
pub(super) const RIGHT: f64 = 920.0;
/// The height of a bar, with the gap below it.
pub(super) const BAR: f64 = 14.0;

/// A labelled line of a chart.
pub(super) struct Line {
    height: f64,
    svg: String,
}

impl Line {
    pub(super) fn new(label: &str, hover: &str, height: f64, marks: &str) -> Self {
        let label = shorten(label, 50);
        let hover = Escaped(hover);
        let svg = format!(
            r#"<title>{hover}</title><rect class="band" width="{WIDTH}" height="{height}"/><text class="name end" x="{}" y="{}">{}</text>{marks}"#,
            LEFT - 12.0,
            height / 2.0,
            Escaped(&label)
        );
        Self { height, svg }
    }
}

/// A linear axis that includes zero.
pub(super) struct Axis {
    low: f64,
    high: f64,
    /// The distance between grid lines.
    step: f64,
    /// The x coordinate of `low`.
    left: f64,
}

impl Axis {
    pub(super) fn over(values: impl Iterator<Item = f64>) -> Self {
        let mut low = 0.0;
        let mut high = 0.0;
        for value in values {
            low = value.min(low);
            high = value.max(high);
        }
        let rough_step = if high > low { high / 5.0 - low / 5.0 } else { 1.0 };
        let step = round_step(rough_step);
        // A negative bar's label needs room on its left.
        let left = if low < 0.0 { LEFT + 60.0 } else { LEFT };
        Self { low, high: if high > low { high } else { 1.0 }, step, left }
    }

    fn x(&self, value: f64) -> f64 {
        self.left + (RIGHT - self.left) * ((value - self.low) / (self.high - self.low))
    }

    /// The grid lines and their labels.
    pub(super) fn grid(&self, height: f64, unit: &str) -> String {
        let first = (self.low / self.step).ceil();
        let ticks = (0..8).map(|index| (first + f64::from(index)) * self.step);
        let mut svg = String::new();
        for value in ticks.filter(|&value| value <= self.high) {
            let x = self.x(value);
            let class = if value == 0.0 { "axis" } else { "grid" };
            // Adding zero turns -0 into 0.
            let label = compact(value + 0.0);
            svg += &format!(r#"<path class="{class}" d="M{x:.1} 18V{height}"/>"#);
            svg += &format!(r#"<text class="middle small" x="{x:.1}" y="8">{label}{unit}</text>"#);
        }
        svg
    }

    /// A bar from zero, with `label` at its tip.
    pub(super) fn bar(&self, y: f64, value: f64, class: &str, label: &str, hover: &str) -> String {
        let zero = self.x(0.0);
        let tip = self.x(value);
        let (anchor, x) = if value < 0.0 { (" end", tip - 5.0) } else { ("", tip + 5.0) };
        format!(
            r#"<g class="mark {class}"><title>{}</title><rect x="{:.1}" y="{y}" width="{:.1}" height="{}" rx="2"/><text class="small{anchor}" x="{x:.1}" y="{}">{label}</text></g>"#,
            Escaped(hover),
            zero.min(tip),
            (tip - zero).abs().max(1.0),
            BAR - 2.0,
            y + BAR / 2.0 - 1.0,
        )
    }

    /// Text in place of a bar.
    pub(super) fn remark(&self, y: f64, class: &str, text: &str) -> String {
        format!(
            r#"<text class="small {class}" x="{:.1}" y="{}">{text}</text>"#,
            self.x(0.0) + 6.0,
            y + BAR / 2.0 - 1.0
        )
    }
}

/// Rounds up to 1, 2 or 5 times a power of ten.
fn round_step(rough: f64) -> f64 {
    let power = 10f64.powf(rough.log10().floor());
    let multiple = [1.0, 2.0, 5.0].into_iter().find(|multiple| multiple * power >= rough);
    power * multiple.unwrap_or(10.0)
}

/// Stacks lines into as many figures as their size needs. `grid` draws a background of a given height.
pub(super) fn stack(caption: &str, lines: &[Line], grid: impl Fn(f64) -> String) -> Vec<String> {
    let mut figures = Vec::new();
    for lines in split_into_figures(lines, |line| line.svg.len() + 50) {
        let mut rows = String::new();
        let mut y = 20.0;
        for Line { height, svg } in lines {
            rows += &format!(r#"<g class="row" transform="translate(0 {y})">{svg}</g>"#);
            y += height;
        }
        figures.push(format!(
            r#"<figure><figcaption>{}</figcaption><svg class="bars" viewBox="0 0 {WIDTH} {y}">{}{rows}</svg></figure>"#,
            Escaped(caption),
            grid(y)
        ));
    }
    figures
}
