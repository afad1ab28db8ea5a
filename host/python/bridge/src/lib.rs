//! What the Python package shares with the kernel crates that it builds. Not a stable interface.
//!
//! `gridsync.load` wraps a kernel crate in a shared library whose whole source is [`export!`]. That library
//! describes the kernels' parameters, and runs them on the simulator. A card needs only the description and the PTX.

mod describe;
mod export;
mod failure;
mod interrupt;
mod request;

pub use describe::{Parameters, Slot};
pub use export::{Describe, Exported, Host, Simulate, describe, simulate};
pub use failure::Failure;
pub use interrupt::{PATIENCE, interruptible};
pub use request::{Shape, buffers};

/// The version of the built-kernel format: the description, and the types that cross between the libraries.
pub const FORMAT: u32 = 2;
