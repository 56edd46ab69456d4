//! Reads the logs and statistics of the GPU simulators GPGPU-Sim and Accel-Sim.
//!
//! It judges how a simulation ended, collects statistics from logs, compares builds with each other
//! and with real cards, and plots the results. This example compares two builds:
//!
//! ```
//! use gantry_stats::{Plots, Stats, compare};
//!
//! let csv = |cycles| format!("----\ngpu_tot_sim_cycle\nCFG,bfs/NO_ARGS--final_kernel\nQV100,{cycles}\n");
//! let old = Stats::from_csv(csv(1000).as_bytes())?;
//! let new = Stats::from_csv(csv(1100).as_bytes())?;
//!
//! let comparison = compare(&old, &new)?;
//! assert_eq!(comparison.changes[0].percent, Some(10.0));
//! assert_eq!(comparison.exceeding(5.0).count(), 1);
//!
//! let pages = Plots::new("Nightly").bars("Per application", &new).deltas("Since yesterday", &comparison).pages();
//! assert_eq!(pages[0].file, "index.html");
//! # Ok::<(), gantry_stats::Error>(())
//! ```
//!
//! | To | Use |
//! |---|---|
//! | tell how one simulation ended | [`Verdict`] |
//! | turn a run folder into tables | [`find_logs`], [`Collector`] |
//! | read and write the block CSV | [`Stats`] |
//! | put builds side by side | [`merge()`], [`compare()`] |
//! | check the simulator against a card | [`Hardware`], [`correlate()`] |
//! | draw any of these | [`Plots`] |
//!
//! Nothing here starts a process or prints. A result's `warnings` list any input that it left out.

mod catalog;
mod correlate;
mod error;
mod folder;
mod logs;
mod number;
mod ordered;
mod plot;
mod sheet;
mod table;

pub use correlate::card::Card;
pub use correlate::fit::{Correlation, Fit};
pub use correlate::hardware::Hardware;
pub use correlate::pairing::correlate;
pub use correlate::score::{Point, Score};
pub use error::Error;
pub use logs::collect::{Collected, Collector};
pub use logs::find::{Log, find_logs, newest_logs};
pub use logs::verdict::{Outcome, Verdict};
pub use plot::page::Page;
pub use plot::plots::Plots;
pub use table::compare::{Change, Comparison, compare, compare_latest};
pub use table::merge::merge;
pub use table::stats::{Block, Row, Stats};
