//! Reads and writes the bytes of reports. What their elements mean is left to `gantry-results`.

pub mod ctest_output;
pub mod junit;
mod source;
mod xml;

pub use source::{LARGEST_ITEM, Position, Source};
pub use xml::{Element, Xml};

/// Why parsing stopped. The caller adds the file, the line and the column.
pub type ParseError = Box<dyn std::error::Error>;

/// The reason that is given for a report that ends too soon.
pub const CUT_SHORT: &str = "the report is cut short; was its writer killed, or the disk full?";

/// How many bytes of one test's output are kept.
pub const KEPT_OUTPUT: usize = 512 << 10;
