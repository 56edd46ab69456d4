//! Formats names and numbers for the plots.

use std::fmt::{self, Write};

/// Displays text escaped for an HTML element or attribute.
///
/// Long text is shortened, so that no name can make a page too large.
pub(super) struct Escaped<'a>(pub(super) &'a str);

impl fmt::Display for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for character in shorten(self.0, 400).chars() {
            match character {
                '<' => f.write_str("&lt;")?,
                '>' => f.write_str("&gt;")?,
                '&' => f.write_str("&amp;")?,
                '"' => f.write_str("&quot;")?,
                _ if character.is_control() => f.write_char(' ')?,
                _ => f.write_char(character)?,
            }
        }
        Ok(())
    }
}

/// Cuts text to `limit` characters. It drops the middle, since names often differ only at their ends.
pub(super) fn shorten(text: &str, limit: usize) -> String {
    let length = text.chars().count();
    if length <= limit {
        return text.to_owned();
    }
    let tail_length = limit / 3;
    let head: String = text.chars().take(limit - tail_length - 1).collect();
    let tail: String = text.chars().skip(length - tail_length).collect();
    format!("{head}…{tail}")
}

/// Turns `_Z4vaddPKfS0_Pfi--2` into `vadd #2`.
pub(super) fn kernel_label(kernel: &str) -> String {
    match kernel.rsplit_once("--") {
        Some((name, launch)) => format!("{} #{launch}", demangle(name).unwrap_or(name)),
        None => demangle(kernel).unwrap_or(kernel).to_owned(),
    }
}

/// The function's name in a C++ symbol of the form `_Z<length><name>...`.
fn demangle(symbol: &str) -> Option<&str> {
    let rest = symbol.strip_prefix("_Z")?;
    let digit_count = rest.find(|c: char| !c.is_ascii_digit())?;
    let (length, rest) = rest.split_at(digit_count);
    rest.get(..length.parse().ok()?)
}

/// Formats a number with about three significant digits, such as `11.4M` or `0.0614`.
pub(super) fn compact(value: f64) -> String {
    let size = value.abs();
    if size >= 1e15 || (size > 0.0 && size < 1e-4) {
        return format!("{value:.1e}");
    }
    let units = [(1e12, "T"), (1e9, "G"), (1e6, "M"), (1e3, "k")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| size >= scale).unwrap_or((1.0, ""));
    let decimals = (2.0 - (size / scale).log10().floor()).clamp(1.0, 6.0) as usize;
    let digits = format!("{:.decimals$}", value / scale);
    format!("{}{unit}", digits.trim_end_matches('0').trim_end_matches('.'))
}

/// Formats `1 value` or `2 values`.
pub(super) fn plural(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A colour swatch and its name.
pub(super) fn legend_entry(class: &str, name: &str) -> String {
    format!(r#"<span class="key {class}"><i></i>{}</span>"#, Escaped(&shorten(name, 80)))
}

/// The style sheet's class for the colour of a series.
pub(super) fn series_class(series: usize) -> String {
    format!("s{series}")
}
