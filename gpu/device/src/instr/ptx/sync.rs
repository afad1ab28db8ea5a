//! Instructions that the threads of a warp or a block execute together.

use crate::instr::{Arithmetic, Number};
use core::arch::asm;

/// Barrier 0, for every thread of the block. Orders their memory accesses.
#[inline(always)]
pub(crate) fn block_barrier() {
    // A copy of an aligned barrier in each side of a divergent branch is undefined behaviour. LLVM
    // never copies its intrinsic, as it does an `asm!`, and the cfg says that rustc's jump threading
    // is off. The unaligned form is slower, and right even when copied.
    #[cfg(gridsync_aligned_barriers)]
    unsafe extern "C" {
        #[link_name = "llvm.nvvm.barrier0"]
        fn aligned_barrier();
    }
    // SAFETY: by the kernel contract, every thread of the block comes here.
    unsafe {
        #[cfg(gridsync_aligned_barriers)]
        aligned_barrier();
        #[cfg(not(gridsync_aligned_barriers))]
        asm!("barrier.sync 0;", options(nostack));
    }
}

/// An instruction of the lanes in `mask`, which all call it with the same mask.
macro_rules! among_lanes {
    ($text:literal, $($operand:expr),*) => {{
        let result;
        // SAFETY: it touches no memory, and by the kernel contract every named lane takes part.
        unsafe { asm!($text, out(reg32) result, $(in(reg32) $operand,)* options(nostack, nomem)) };
        result
    }};
}

/// The `value` of the lane `lane`.
#[inline(always)]
pub(crate) fn shuffle_from(mask: u32, value: u32, lane: u32) -> u32 {
    among_lanes!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", value, lane, mask)
}

/// The `value` of the lane `distance` above, or the caller's own if that is past `last`.
#[inline(always)]
pub(crate) fn shuffle_down(mask: u32, value: u32, distance: u32, last: u32) -> u32 {
    among_lanes!("shfl.sync.down.b32 {}, {}, {}, {}, {};", value, distance, last, mask)
}

/// A bit for each lane whose `vote` is true.
#[inline(always)]
pub(crate) fn ballot(mask: u32, vote: bool) -> u32 {
    among_lanes!(
        "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}",
        u32::from(vote),
        mask
    )
}

/// A bit for each lane that has the caller's `value`.
#[inline(always)]
pub(crate) fn match_any(mask: u32, value: u32) -> u32 {
    among_lanes!("match.any.sync.b32 {}, {}, {};", value, mask)
}

/// The sum, minimum or maximum of a whole warp's 32-bit integers. Needs sm_80.
#[inline(always)]
pub(crate) fn redux(arithmetic: Arithmetic, number: Number, value: u32) -> u32 {
    match (arithmetic, number) {
        (Arithmetic::Add, _) => among_lanes!("redux.sync.add.u32 {}, {}, -1;", value),
        (Arithmetic::Min, Number::I32) => among_lanes!("redux.sync.min.s32 {}, {}, -1;", value),
        (Arithmetic::Min, _) => among_lanes!("redux.sync.min.u32 {}, {}, -1;", value),
        (Arithmetic::Max, Number::I32) => among_lanes!("redux.sync.max.s32 {}, {}, -1;", value),
        (Arithmetic::Max, _) => among_lanes!("redux.sync.max.u32 {}, {}, -1;", value),
        (Arithmetic::And | Arithmetic::Or | Arithmetic::Xor, _) => unreachable!(),
    }
}

/// Waits for the lanes in `mask`. Orders their memory accesses.
#[inline(always)]
pub(crate) fn warp_barrier(mask: u32) {
    // SAFETY: by the kernel contract every named lane takes part.
    unsafe { asm!("bar.warp.sync {};", in(reg32) mask, options(nostack)) };
}
