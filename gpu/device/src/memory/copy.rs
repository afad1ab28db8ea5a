//! Copies that the copy engine makes while threads go on. Needs sm_90.

use crate::instr::{self, Collective, each_below};

/// A copy from global memory to this offset in some shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Load {
    pub(crate) offset: u64,
    pub(crate) from: u64,
    pub(crate) bytes: u32,
}

/// Starts copies into the shared memory at `to`, which complete on the mbarrier at `barrier`. A `pace` is the most
/// bytes in one copy, a multiple of 16, and the nanoseconds to sleep after it.
///
/// # Safety
/// Both sides are in bounds and aligned to 16 bytes, and the mbarrier already expects the bytes. Earlier
/// accesses to `to` are ordered before this call, and later ones after a wait for that phase.
#[cfg_attr(gpu, inline(always))]
pub(crate) unsafe fn start_loads<const N: usize>(
    to: u64,
    loads: [Load; N],
    barrier: u64,
    pace: Option<(u32, u32)>,
    evict_first: bool,
) {
    // SAFETY: a fence. It orders the ordinary accesses that precede this call before the engine's writes.
    unsafe { instr::collective(Collective::ProxyFence) };
    each_below!(index in N => {
        let (Load { offset, from, bytes: all }, mut done) = (loads[index], 0);
        while done < all {
            let bytes = pace.map_or(all, |(most, _)| most.min(all - done));
            let (to, from) = (to + offset + u64::from(done), from + u64::from(done));
            // SAFETY: the caller's contract.
            unsafe { instr::collective(Collective::BulkLoad { to, from, bytes, barrier, evict_first }) };
            let Some((_, nanoseconds)) = pace else { break };
            instr::sleep(nanoseconds);
            done += bytes;
        }
    });
}

/// How many of the `len` elements at the global `address` the engine can take.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn bulk_len<T>(address: u64, len: usize) -> usize {
    if address % 16 == 0 { len * size_of::<T>() / 16 * 16 / size_of::<T>() } else { 0 }
}
