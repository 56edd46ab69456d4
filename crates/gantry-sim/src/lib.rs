//! GPGPU-Sim's regression, from the build to the mail: in a pipeline, or [by hand](ByHand).
//!
//! ```
//! use gantry_pipeline::{Pipeline, Stage};
//! use gantry_sim::{Lab, Variant};
//!
//! let variant = Variant::new("11.8").suites(["rodinia_2.0-ft"]).configs(["QV100", "QV100-L1OFF"]);
//! let regress = Stage::new("regress", move |cx| {
//!     let lab = Lab::of(cx)?;
//!     let simulator = lab.build_simulator(&variant, cx.jobs())?;
//!     let benchmarks = lab.build_benchmarks(&[simulator.clone()], cx.jobs())?;
//!     let mut launch = lab.launch(&simulator, &benchmarks)?;
//!     launch.wait(|job| cx.record(&job.test_case()))?;
//!     Ok(launch.collect()?.save(cx.out())?)
//! });
//! Pipeline::new("nightly").wave([regress]).check()?;
//! # Ok::<(), gantry_pipeline::Error>(())
//! ```
//!
//! Each step is a method of [`Lab`], which reads the pipeline's table in the site file, and returns
//! a value that the next step needs. With no site file, everything stays in Gantry's folder.
//! [`Definitions`] reads the `define-*.yml` files alone.

mod announce;
mod archive;
mod build;
mod by_hand;
mod definitions;
mod error;
mod files;
mod job;
mod lab;
mod launch;
mod layout;
mod results;
mod review;
mod settings;
mod variant;
mod yaml;

pub use archive::Baseline;
pub use build::{Benchmarks, Simulator};
pub use by_hand::ByHand;
pub use definitions::{Definitions, Simulation};
pub use error::Error;
pub use job::Job;
pub use lab::Lab;
pub use launch::Launch;
pub use results::Results;
pub use review::Finding;
pub use variant::Variant;
