//! gridsync's barrier and all-reduce with a C interface, for kernels in other languages. The Python package holds this
//! crate as PTX and as LLVM bitcode, and `gridsync.cuh` there declares it.
//!
//! The caller keeps no registers for it, so each call makes its handle anew from a [`State`]. Every function gives a
//! number, as Triton can call no other kind.
//!
//! # The contract
//! - `state` points to a [`State`] in global memory, which no other running launch uses.
//! - Every thread of the blocks that meet makes the same calls, with the same arguments but for a value or a token.
//! - A block that has arrived waits before its next call.
//!
//! The blocks must also be resident at once, or the deadline passes: one thread then prints a line, and traps.

#![no_std]
#![cfg_attr(target_arch = "nvptx64", feature(asm_experimental_arch))]

mod barrier;
mod reduce;

pub use {barrier::*, reduce::*};

// Dynamic shared memory follows the all-reduce's static array. Triton declares it with an alignment of 16, and yet its
// matrix instructions count on 1,024, as it has no static array of its own. The largest that a module declares holds.
#[cfg(target_arch = "nvptx64")]
core::arch::global_asm!(".extern .shared .align 1024 .b8 gridsync_aligned_for_triton[];");

/// This crate's folder, for the build script that compiles it.
pub const SOURCE: &str = env!("CARGO_MANIFEST_DIR");

/// The size of a [`State`]. It has room to grow, as programs have it compiled in.
pub const STATE_BYTES: usize = 2 << 20;
const _: () = assert!(size_of::<State>() <= STATE_BYTES);

/// Global memory that at first held its size, and then zeros. It serves launch after launch, of any shape, until one fails.
#[repr(C, align(16))]
pub struct State {
    /// How many there are. Not every caller can tell the length of an array.
    bytes: u32,
    _gap: [u32; 7],
    /// The words of the whole grid's barrier,
    grid: [u32; 8],
    /// and those of a barrier for some blocks, which the others may pass by on their way to the first.
    some: [u32; 48],
    reducer: [u8; gridsync_device::GridReducer::BYTES],
}
