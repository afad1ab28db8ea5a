//! Other crates' buffers and streams: a module for each crate.

#[cfg(feature = "cudarc")]
mod cudarc;
#[cfg(feature = "cust")]
mod cust;
