//! Kernels for the tests and the benchmarks. They stay out of the shipped PTX.

#![no_std]

pub mod atomics;
pub mod barrier;
pub mod failure;
pub mod memory;
pub mod reduce;
pub mod specialised;
pub mod timed;

/// Mixes two numbers into one that looks random.
#[inline(always)]
pub fn hash(a: u32, b: u32) -> u32 {
    let x = (a ^ b.wrapping_mul(0x9e37_79b9)).wrapping_mul(0x85eb_ca6b);
    (x ^ x >> 15).wrapping_mul(0xc2b2_ae35) >> 8
}
