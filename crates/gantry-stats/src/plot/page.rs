//! Splits a plot into HTML pages that each stay under 300 kB.

use super::text::Escaped;

/// With a legend and the style sheet, two figures still make a page under 300 kB.
const FIGURE_BYTES: usize = 120_000;
const BODY_BYTES: usize = 260_000;

/// How many series the style sheet has colours for.
pub(super) const COLOURS: usize = 8;

/// One HTML file. A plot that would make it larger than 300 kB continues on another page.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Page {
    /// The file's name, by which the other pages link to it.
    pub file: String,
    /// The file's contents.
    pub html: String,
}

/// One entry of the index, before it is split into pages.
#[derive(Clone, Debug)]
pub(super) struct Plot {
    pub(super) title: String,
    /// A line of text for the index.
    pub(super) summary: String,
    /// HTML that each of its pages starts with.
    pub(super) legend: String,
    /// Pieces of HTML, each small enough for a page.
    pub(super) figures: Vec<String>,
}

/// Splits `items` into groups that each fit in a figure.
pub(super) fn split_into_figures<T>(items: &[T], size_of: impl Fn(&T) -> usize) -> Vec<&[T]> {
    split_by_size(items, FIGURE_BYTES, size_of)
}

/// Splits `items` into one or more groups. Only a group of one item can exceed `limit`.
fn split_by_size<T>(items: &[T], limit: usize, size_of: impl Fn(&T) -> usize) -> Vec<&[T]> {
    let mut groups = Vec::new();
    let mut start = 0;
    let mut size = 0;
    for (index, item) in items.iter().enumerate() {
        if index > start && size + size_of(item) > limit {
            groups.push(&items[start..index]);
            start = index;
            size = 0;
        }
        size += size_of(item);
    }
    groups.push(&items[start..]);
    groups
}

/// Spreads `pieces` over as many pages as they need.
///
/// `breadcrumbs`, `legend` and `pieces` are HTML, and `title` is text.
pub(super) fn paginate(
    stem: &str,
    title: &str,
    breadcrumbs: &str,
    legend: &str,
    pieces: &[String],
) -> Vec<Page> {
    let bodies = split_by_size(pieces, BODY_BYTES, String::len);
    let mut pages = Vec::new();
    for (index, body) in bodies.iter().enumerate() {
        let number = index + 1;
        let html = format!(
            include_str!("page.html"),
            title = Escaped(title),
            style = include_str!("style.css"),
            trail = breadcrumbs,
            legend = legend,
            pager = pager(stem, number, bodies.len()),
            body = body.join("\n"),
        );
        pages.push(Page { file: file_name(stem, number), html });
    }
    pages
}

/// Pages are numbered from 1.
fn file_name(stem: &str, number: usize) -> String {
    if number == 1 { format!("{stem}.html") } else { format!("{stem}.{number}.html") }
}

/// The links to the previous and next pages.
fn pager(stem: &str, number: usize, page_count: usize) -> String {
    if page_count == 1 {
        return String::new();
    }
    let mut links = String::new();
    if number > 1 {
        links += &format!(r#" · <a href="{}">previous</a>"#, file_name(stem, number - 1));
    }
    if number < page_count {
        links += &format!(r#" · <a href="{}">next</a>"#, file_name(stem, number + 1));
    }
    format!("<nav>Page {number} of {page_count}{links}</nav>")
}
