//! Detect NVIDIA, AMD and Intel GPUs, apply visibility masks and lease devices.
//!
//! ```
//! use gantry_gpu::{Exec, Leases, Sharing, detect, visibility};
//!
//! let exec = Exec::host();
//! let machine = detect(&exec);
//! for problem in &machine.problems {
//!     eprintln!("{problem}");
//! }
//! if !machine.gpus.is_empty() {
//!     let leases = Leases::new(Leases::default_dir());
//!     if let Some(lease) = leases.try_acquire(&machine.gpus, 1, Sharing::Exclusive)? {
//!         // Commands run through this see one GPU, which no other lease holds.
//!         let _alone = exec.with_vars(visibility(lease.gpus()));
//!     }
//! }
//! # Ok::<(), gantry_gpu::Error>(())
//! ```
//!
//! [`detect()`] never fails. A machine with no driver has no GPUs. A faulty machine reports each
//! [`Problem`] with its likely cure, together with the devices that still work. Detection looks
//! wherever the [`Exec`] runs commands, so the same call checks the inside of a container.

mod amd;
mod arch;
mod ctest;
mod detect;
mod error;
mod gpu;
mod intel;
mod inventory;
mod lease;
mod mask;
mod nvidia;
mod survey;
mod sysroot;
mod vendor;
mod visibility;

pub use arch::Arch;
pub use ctest::ctest_resource_spec;
pub use detect::{detect, detect_vendor};
pub use error::Error;
pub use gantry_exec::{Exec, Var};
pub use gpu::Gpu;
pub use inventory::{Inventory, Problem};
#[doc(hidden)]
pub use lease::pools;
pub use lease::{Lease, Leases, Sharing};
pub use vendor::Vendor;
#[doc(hidden)]
pub use visibility::{is_mask, visibility_among};
pub use visibility::{visibility, visibility_in_container};
