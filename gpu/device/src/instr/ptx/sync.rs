//! Instructions that the threads of a warp or a block execute together.

use crate::instr::{Arithmetic, Number, WarpOp};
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

/// Executes `op` among the lanes in `mask`, which all call this with the same mask.
#[inline(always)]
pub(crate) fn warp(op: WarpOp, mask: u32, value: u32) -> u32 {
    let mut result = 0;
    macro_rules! emit {
        ($text:literal $(, $operand:expr)*) => {
            asm!($text, out(reg32) result, in(reg32) value, $(in(reg32) $operand,)* in(reg32) mask,
                options(nostack, nomem))
        };
    }
    // SAFETY: these touch no memory, and by the kernel contract every named lane takes part.
    unsafe {
        match op {
            WarpOp::From(lane) => emit!("shfl.sync.idx.b32 {}, {}, {}, 31, {};", lane),
            WarpOp::Down { distance, last } => {
                emit!("shfl.sync.down.b32 {}, {}, {}, {}, {};", distance, last)
            }
            WarpOp::Ballot => {
                emit!(
                    "{{ .reg .pred p; setp.ne.u32 p, {1}, 0; vote.sync.ballot.b32 {0}, p, {2}; }}"
                )
            }
            WarpOp::Reduce(arithmetic, number) => match (arithmetic, number) {
                (Arithmetic::Add, _) => emit!("redux.sync.add.u32 {}, {}, {};"),
                (Arithmetic::Min, Number::I32) => emit!("redux.sync.min.s32 {}, {}, {};"),
                (Arithmetic::Min, _) => emit!("redux.sync.min.u32 {}, {}, {};"),
                (Arithmetic::Max, Number::I32) => emit!("redux.sync.max.s32 {}, {}, {};"),
                (Arithmetic::Max, _) => emit!("redux.sync.max.u32 {}, {}, {};"),
            },
            WarpOp::Sync => asm!("bar.warp.sync {};", in(reg32) mask, options(nostack)),
        }
    }
    result
}
