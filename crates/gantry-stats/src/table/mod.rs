//! Statistics files: their contents, their CSV format, and how two of them are merged or compared.
//!
//! The format is called the block CSV, because a file holds one table, or block, for each statistic.

pub(crate) mod compare;
mod escape;
pub(crate) mod merge;
pub(crate) mod names;
mod read;
pub(crate) mod stats;
mod write;
