//! The kernels behind the `gridsync` crate's operations, written on `gridsync-device`'s public
//! interface alone. Call them through that crate: their names and parameters may change.

#![no_std]

pub mod center;
pub mod rescale;
pub mod resident;
mod total;

gridsync_device::panic_handler!();
