//! Commands as values, run on the host, in a container or only recorded.
//!
//! ```
//! use std::time::Duration;
//! use gantry_exec::{Exec, cmd};
//!
//! let exec = Exec::host().with_env([("GREETING", "hello")]);
//! let greeting = exec.read(cmd!("printenv", "GREETING").timeout(Duration::from_secs(60)))?;
//! assert_eq!(greeting, "hello");
//! # Ok::<(), gantry_exec::Error>(())
//! ```
//!
//! A [`Cmd`] says what to run, always as argv and never through a shell. A [`Runner`] decides
//! where. An [`Exec`] is the value that code passes around: a runner together with a folder, an
//! environment, a [`Cancel`] token and a listener for [`Event`]s. Nothing here prints, and nothing
//! changes the process's own folder or environment.
//!
//! Cancelling ends a command's whole process group. On Linux it also ends descendants that left
//! the group, as Ninja's jobs and daemons do.

#[cfg(not(unix))]
compile_error!("Gantry runs commands in Unix process groups. On Windows, use WSL.");

mod cancel;
mod cmd;
mod error;
mod event;
mod exec;
mod family;
#[doc(hidden)]
pub mod gate;
mod host;
mod library_path;
mod listeners;
mod runner;
#[doc(hidden)]
pub mod support;

pub use cancel::{Cancel, Interrupt};
pub use cmd::{Cmd, Var, quote};
pub use error::Error;
pub use event::{Event, prefix_lines};
pub use exec::{Captured, Exec};
pub use host::Host;
pub use runner::{Exit, Output, Place, Recorder, Runner};
