//! Compiled kernels, and what the launcher knows of them.

pub(crate) mod features;
#[cfg(feature = "driver")]
pub(crate) mod listing;
pub(crate) mod ptx;
pub(crate) mod shape;
