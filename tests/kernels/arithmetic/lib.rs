#![no_std]

// Only the default back end sets this. rust-cuda gets some of these operations wrong.
#[cfg(gridsync_panic_handler)]
#[path = "../src/arithmetic/mod.rs"]
pub mod arithmetic;
