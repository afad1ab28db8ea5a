//! Copies between global and shared memory that the copy engine makes while threads go on. Needs
//! sm_90. [`Pipeline`](crate::Pipeline) is the safe way to use them.
//!
//! The engine is not ordered with ordinary accesses except by a proxy fence. These functions place
//! it. Both sides of a copy start on a multiple of 16 bytes, and its size is one.

use super::{block::Block, mbarrier::Mbarrier};
use crate::{
    instr::{self, AtomicScope, Collective, SharedSpace, Site},
    memory::{
        Extent, Global, Input, Slice,
        copy::{Load, start_loads},
    },
};
use bytemuck::Pod;

/// How far a store has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// Its shared memory may be written again.
    SourceRead,
    /// Its writes are also visible to the thread that issued it.
    WriteComplete,
}

#[cfg_attr(gpu, inline(always))]
#[track_caller]
fn size<T: Pod>(to: Extent<T>, from: Extent<T>) -> u32 {
    instr::needs!(sm_90, "a bulk copy");
    let bytes = (from.len * size_of::<T>()) as u64;
    assert!(to.len == from.len, "the two sides of a bulk copy differ in length");
    assert!(
        (to.address | from.address | bytes) % 16 == 0,
        "a bulk copy is not aligned to 16 bytes"
    );
    bytes as u32
}

/// Starts a copy in, and arrives on `barrier`, whose phase then ends only when the copy has. One
/// thread calls it.
///
/// # Safety
/// Earlier accesses to `to` are ordered before this call, and later ones after a wait for that phase.
/// The block waits for the phase before it ends.
///
/// # Panics
/// If the lengths differ, or something is not a multiple of 16 bytes.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub unsafe fn load<T: Pod, S: AtomicScope>(
    to: Slice<T, SharedSpace>,
    from: Input<T>,
    barrier: &Mbarrier<S>,
) {
    let _at = instr::attribute(Site::here("bulk::load"));
    let bytes = size(to.0, from.0);
    barrier.arrive_expecting(bytes);
    // SAFETY: in bounds and aligned; the caller rules out races.
    unsafe {
        start_loads(
            to.0.address,
            [Load { offset: 0, from: from.0.address, bytes }],
            barrier.address().into(),
            None,
            false,
        )
    }
}

/// Starts a copy out of what the block has written to `from`. Every thread of the block calls it: they
/// fence and cross the block's barrier, and thread 0 issues the copy.
///
/// # Safety
/// `from` is not written, and the block does not end, before thread 0 has
/// [waited](wait_for_stores) for [`Stage::SourceRead`]. No access to `to` races with the copy.
///
/// # Panics
/// As [`load`] does.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub unsafe fn store<T: Pod>(block: Block, to: Global<T>, from: Slice<T, SharedSpace>) {
    let _at = instr::attribute(Site::here("bulk::store"));
    let bytes = size(to.0, from.0);
    // SAFETY: in bounds and aligned; the caller rules out races.
    unsafe {
        // These order this thread's accesses of `from`, and of `to`, before the engine's.
        instr::collective(Collective::ProxyFence);
        instr::global_proxy_fence();
        instr::block_barrier();
        if block.thread_rank() == 0 {
            instr::collective(Collective::BulkStore {
                to: to.0.address,
                from: from.0.address,
                bytes,
            });
        }
    }
}

/// Waits until all but the last `PENDING` (at most 7) of the stores that the caller issued have
/// reached `stage`. Any thread calls it alone; a barrier after it tells the others.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub fn wait_for_stores<const PENDING: u32>(stage: Stage) {
    instr::needs!(sm_90, "a bulk copy");
    const { assert!(PENDING <= 7, "at most 7 stores can be left pending") };
    let _at = instr::attribute(Site::here("bulk::wait_for_stores"));
    let written = matches!(stage, Stage::WriteComplete);
    // SAFETY: only waits.
    unsafe { instr::collective(Collective::BulkWait { pending: PENDING, written }) };
}
