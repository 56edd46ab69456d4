//! Work on this repository itself.

pub mod bench;
pub mod faults;
pub mod test;
mod tools;
