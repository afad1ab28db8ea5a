//! Kernels for the tests and the benchmarks. They stay out of the shipped PTX.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

#[cfg(feature = "ptx")]
pub mod arithmetic;
pub mod atomics;
pub mod barrier;
pub mod channels;
pub mod crews;
pub mod drafts;
pub mod exchanges;
pub mod failure;
pub mod groups;
pub mod instructions;
pub mod meeting;
pub mod memory;
#[path = "../../../examples/algorithms/kernels/src/normalize.rs"]
pub mod normalize;
pub mod observed;
pub mod patience;
pub mod plain;
pub mod reduce;
pub mod relay;
pub mod scopes;
pub mod soundness;
pub mod specialised;
pub mod tasks;
pub mod timed;
pub mod vectors;

pub use gridsync_kernels::hash;

/// For sm_75, sm_80 and sm_90.
#[cfg(feature = "ptx")]
pub static PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-test-kernels");

/// That of `../bare`.
#[cfg(feature = "ptx")]
pub static BARE_PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-bare");

/// That of `../probe`, for the architectures in `GRIDSYNC_PROBE`.
#[cfg(feature = "ptx")]
pub static PROBE_PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-probe");
