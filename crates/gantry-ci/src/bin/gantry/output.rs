//! Prints the messages of `gantry init`, `gantry import` and `gantry options`.

use std::fmt::Display;
use std::io::{self, Write};

/// Prints a line. Unlike `println!`, it does not panic if the reader has gone away.
pub(crate) fn say(line: impl Display) {
    let _ = writeln!(io::stdout(), "{line}");
}
