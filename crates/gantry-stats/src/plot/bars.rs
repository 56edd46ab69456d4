//! Plots a statistic's values, or its changes, as bars. The SVG parts are in `bar_chart`.

use super::bar_chart::{Axis, BAR, LEFT, Line, RIGHT, stack};
use super::page::{COLOURS, Plot};
use super::text::{Escaped, compact, kernel_label, legend_entry, plural, series_class, shorten};
use crate::ordered::OrderedSet;
use crate::table::compare::Change;
use crate::table::names::{WHOLE_APP, config_without_build, split_column};
use crate::table::stats::Block;

/// The most bars in one strip. Further rows continue on another line.
const STRIP_BARS: usize = 60;
const STRIP_HEIGHT: f64 = 38.0;

/// A plot's legend and figures, as HTML.
struct Drawing {
    legend: String,
    figures: Vec<String>,
}

/// Plots one statistic, unless it has no number.
pub(super) fn values(block: &Block) -> Option<Plot> {
    let numbers: Vec<_> =
        (0..block.columns.len()).flat_map(|column| numbers_in(block, column)).collect();
    let least = compact(numbers.iter().copied().reduce(f64::min)?);
    let greatest = compact(numbers.iter().copied().reduce(f64::max)?);
    let drawing = if block.rows.len() > COLOURS { strips(block) } else { grouped_bars(block) };
    Some(Plot {
        title: block.title(),
        summary: format!("{}, {least} to {greatest}", plural(numbers.len(), "value")),
        legend: format!("<p>{}</p>", drawing.legend),
        figures: drawing.figures,
    })
}

fn numbers_in(block: &Block, column: usize) -> impl Iterator<Item = f64> {
    block.rows.iter().filter_map(move |row| row.value(column))
}

/// Draws a bar for each row. Each application's kernels have a figure, and an axis, of their own.
fn grouped_bars(block: &Block) -> Drawing {
    let caption = |column: usize| match split_column(&block.columns[column]) {
        (_, WHOLE_APP) => "",
        (app, _) => app,
    };
    let all_columns: Vec<_> = (0..block.columns.len()).collect();
    let mut figures = Vec::new();
    for columns in all_columns.chunk_by(|&a, &b| caption(a) == caption(b)) {
        let axis = Axis::over(columns.iter().flat_map(|&column| numbers_in(block, column)));
        let lines: Vec<_> = columns.iter().map(|&column| bar_group(block, column, &axis)).collect();
        figures.extend(stack(caption(columns[0]), &lines, |height| axis.grid(height, "")));
    }

    let mut legend = String::new();
    for (series, row) in block.rows.iter().enumerate() {
        legend += &legend_entry(&series_class(series), &row.config);
    }
    Drawing { legend, figures }
}

/// Draws the bars of one column.
fn bar_group(block: &Block, column: usize, axis: &Axis) -> Line {
    let mut marks = String::new();
    for (series, row) in block.rows.iter().enumerate() {
        let y = 5.0 + series as f64 * BAR;
        let Some(value) = row.value(column) else {
            marks += &axis.remark(y, "", "no value");
            continue;
        };
        let hover = format!("{}: {value}", row.config);
        marks += &axis.bar(y, value, &series_class(series), &compact(value), &hover);
    }
    let name = &block.columns[column];
    Line::new(&label(name), name, 8.0 + block.rows.len() as f64 * BAR, &marks)
}

/// Draws each column as a strip of thin upright bars, one for each row, in the file's order.
///
/// This suits a block with more rows than there are colours, such as a long history of builds.
fn strips(block: &Block) -> Drawing {
    let mut configs = OrderedSet::new();
    let mut row_colours = Vec::new();
    for row in &block.rows {
        row_colours.push(configs.insert(config_without_build(&row.config)) % COLOURS);
    }
    let lines: Vec<_> = (0..block.columns.len())
        .flat_map(|column| strip_lines(block, column, &row_colours))
        .collect();

    let mut legend = String::new();
    for (series, config) in configs.items.iter().take(COLOURS).enumerate() {
        legend += &legend_entry(&series_class(series), config);
    }
    legend += "Each line has its own scale, and ends with its last value.";
    let caption = format!("{} rows, from first to last", block.rows.len());
    Drawing { legend, figures: stack(&caption, &lines, |_| String::new()) }
}

/// Draws the strip of one column, on as many lines as it needs.
fn strip_lines(block: &Block, column: usize, row_colours: &[usize]) -> Vec<Line> {
    let name = &block.columns[column];
    let spacing = (RIGHT - LEFT) / block.rows.len().min(STRIP_BARS) as f64;
    let largest = numbers_in(block, column).map(f64::abs).fold(f64::MIN_POSITIVE, f64::max);

    let mut lines = Vec::new();
    for (rows, colours) in block.rows.chunks(STRIP_BARS).zip(row_colours.chunks(STRIP_BARS)) {
        let mut marks = String::new();
        for (index, row) in rows.iter().enumerate() {
            let Some(value) = row.value(column) else { continue };
            let class = series_class(colours[index]);
            let config = shorten(&row.config, 80);
            let width = spacing * 0.8;
            let height = (STRIP_HEIGHT * (value.abs() / largest)).max(1.0);
            let x = LEFT + index as f64 * spacing;
            let y = STRIP_HEIGHT + 6.0 - height;
            marks +=
                &format!(r#"<g class="mark {class}"><title>{}: {value}</title>"#, Escaped(&config));
            marks += &format!(
                r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}"/></g>"#
            );
        }
        let last = rows[rows.len() - 1].value(column).map_or("no value".into(), compact);
        marks +=
            &format!(r#"<text x="{}" y="{}">{last}</text>"#, RIGHT + 8.0, STRIP_HEIGHT / 2.0 + 6.0);
        lines.push(Line::new(&label_with_program(name), name, STRIP_HEIGHT + 12.0, &marks));
    }
    lines
}

/// Plots one statistic's changes, the largest first, with a figure for each configuration.
pub(super) fn deltas(changes: &[Change]) -> Plot {
    let axis = Axis::over(changes.iter().filter_map(|change| change.percent));
    let mut figures = Vec::new();
    for config in OrderedSet::of(changes.iter().map(|change| &change.config)).items {
        let lines: Vec<_> = changes
            .iter()
            .filter(|change| &change.config == config)
            .map(|change| delta_line(change, &axis))
            .collect();
        figures.extend(stack(config, &lines, |height| axis.grid(height, "%")));
    }

    let mut legend = legend_entry("up", "higher than before");
    legend += &legend_entry("down", "lower than before");
    if changes[0].wall_clock {
        legend += "This follows the wall clock, so it varies between identical runs.";
    }
    Plot {
        title: changes[0].statistic.clone(),
        summary: delta_summary(changes),
        legend: format!("<p>{legend}</p>"),
        figures,
    }
}

fn delta_line(change: &Change, axis: &Axis) -> Line {
    let hover = format!("{}: {}", change.column, change.values());
    let marks = match change.percent {
        Some(percent) => {
            let class = if percent < 0.0 { "down" } else { "up" };
            axis.bar(5.0, percent, class, &change.amount(), &hover)
        }
        None => {
            let class = if change.old.is_some() { "bad" } else { "" };
            axis.remark(5.0, class, &change.amount())
        }
    };
    Line::new(&label_with_program(&change.column), &hover, 8.0 + BAR, &marks)
}

fn delta_summary(changes: &[Change]) -> String {
    let mut summary = plural(changes.len(), "change");
    if let Some(largest) = changes.iter().find(|change| change.percent.is_some()) {
        summary += &format!(", up to {}", largest.amount());
    }
    let missing = changes.iter().filter(|change| change.new.is_none()).count();
    if missing > 0 {
        summary += &format!(", {missing} missing");
    }
    summary
}

/// A short name for a column. The whole name is shown on hover.
fn label(column: &str) -> String {
    match split_column(column) {
        (app, WHOLE_APP) => app.trim_end_matches("/NO_ARGS").to_owned(),
        (_, kernel) => kernel_label(kernel),
    }
}

/// Like [`label`], but a kernel's label names its program too.
fn label_with_program(column: &str) -> String {
    let (app, kernel) = split_column(column);
    if kernel == WHOLE_APP {
        return label(column);
    }
    let program = app.split('/').next().unwrap_or(app);
    format!("{program} · {}", label(column))
}
