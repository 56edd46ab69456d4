//! Draws statistics as self-contained HTML pages, with inline SVG, no scripts and nothing to fetch.

mod bar_chart;
mod bars;
pub(crate) mod page;
pub(crate) mod plots;
mod scatter;
mod text;
