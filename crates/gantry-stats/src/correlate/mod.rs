//! Measures how closely the simulator follows real cards.
//!
//! `hardware` reads the profiles of the cards, and `simulation` reads the simulator's statistics.
//! `pairing` matches their kernels and makes a `fit` for each `chart`.

pub(crate) mod card;
mod chart;
pub(crate) mod fit;
pub(crate) mod hardware;
mod metric;
pub(crate) mod pairing;
mod profile;
pub(crate) mod score;
mod simulation;
