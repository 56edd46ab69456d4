//! The loops that see every byte of a log, an XML report or a bundle. They are no part of the
//! promised API.
//!
//! Cargo optimises a whole crate or none of it, and with optimisation a crate takes three to five
//! times as long to compile. Every fresh CI agent compiles the xtask. So these loops have a crate
//! of their own, the only one of Gantry's that is optimised in the profile that `gantry init` writes.
//!
//! Keep the public functions free of type parameters. A generic function is compiled in the crate
//! that calls it, and so would not be optimised.

#[cfg(feature = "bundle")]
pub mod bundle;
#[cfg(feature = "report")]
pub mod report;
pub mod sieve;
pub mod text;
