//! The loops that see every byte of a log or of an XML report. They are no part of the promised API.
//!
//! Cargo optimises a whole crate or none of it, and with optimisation a parser takes five times as
//! long to compile. Every fresh CI agent compiles the xtask. So these loops have a crate of their
//! own, which an xtask's profile optimises. `gantry-results` makes sense of the bytes, unoptimised.
//!
//! Keep the public functions free of type parameters. A generic function is compiled in the crate
//! that calls it, and so would not be optimised.

pub mod report;
pub mod sieve;
pub mod text;
