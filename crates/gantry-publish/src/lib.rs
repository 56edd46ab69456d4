//! Publish what a run made: upload a folder, archive files in git, and mail people.
//!
//! ```
//! use gantry_exec::Exec;
//! use gantry_publish::{Archive, Destination, Repository};
//!
//! let exec = Exec::host();
//! let root = tempfile::tempdir()?;
//! let plots = root.path().join("plots");
//! std::fs::create_dir(&plots)?;
//! std::fs::write(plots.join("cycles.csv"), "bfs,1200\n")?;
//!
//! let website = root.path().join("www");
//! let destination = Destination::folder(&website);
//! destination.upload(&exec, &plots, "nightly/7")?;
//! destination.link_latest(&exec, "nightly/7")?;
//! assert!(website.join("nightly/latest/cycles.csv").exists());
//!
//! let repository = Repository::folder(root.path().join("results.git"));
//! let archive = Archive::open(&exec, &repository, root.path().join("clone"))?;
//! assert!(archive.read("nightly")?.is_empty()); // a first run has no baseline
//! archive.commit("nightly", [plots.join("cycles.csv")], "Build 7")?;
//! archive.push()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! [`Destination`], [`Repository`] and [`Mailer`] can be read from a settings file. Nothing ever
//! prompts, a failure leaves the local files as they were, and a dry run writes and sends nothing.
//! Sending needs the feature `mail`; [`authors_since`] finds whom to send to. Relative paths
//! in settings are taken from the process's folder, and `~` is the user's home.

mod archive;
mod authors;
mod error;
mod git;
#[cfg(feature = "mail")]
mod mail;
mod mailer;
mod paths;
mod repository;
#[cfg(feature = "mail")]
mod smtp;
mod ssh;
mod upload;

pub use archive::Archive;
pub use authors::{Author, authors_since};
pub use error::Error;
#[cfg(feature = "mail")]
pub use mail::Mail;
pub use mailer::{Mailer, Security, Smtp};
pub use repository::Repository;
pub use ssh::Ssh;
pub use upload::Destination;
