//! A thread's asynchronous copies, and its atomic addition of 16 bytes.

use core::arch::asm;

/// Begins a copy of 4 or 16 bytes from global to shared memory. Needs sm_80.
///
/// # Safety
/// Both addresses are valid and multiples of `BYTES`. No access races with the copy, which lasts until a wait for
/// its group.
#[inline(always)]
pub(crate) unsafe fn copy_async<const BYTES: u32>(to: u64, from: u64) {
    // SAFETY: the caller's contract.
    unsafe {
        // Only the widest can pass by the L1 cache.
        if const { BYTES == 16 } {
            asm!("cp.async.cg.shared.global [{}], [{}], 16;", in(reg32) to as u32, in(reg64) from, options(nostack));
        } else {
            asm!("cp.async.ca.shared.global [{}], [{}], {};", in(reg32) to as u32, in(reg64) from, const BYTES,
                options(nostack));
        }
    }
}

/// Makes a group of the caller's copies that are in none. Needs sm_80.
#[inline(always)]
pub(crate) fn commit_copies() {
    // SAFETY: only counts.
    unsafe { asm!("cp.async.commit_group;", options(nostack)) };
}

/// Waits for all but the caller's last `PENDING` groups. Needs sm_80.
#[inline(always)]
pub(crate) fn wait_for_copies<const PENDING: u32>() {
    // SAFETY: only waits.
    unsafe { asm!("cp.async.wait_group {};", const PENDING, options(nostack)) };
}

/// Relaxed additions to four neighbouring floats in global memory, each atomic by itself. Needs sm_90.
///
/// # Safety
/// As for [`combine`](super::combine) of each. The address is a multiple of 16.
#[inline(always)]
pub(crate) unsafe fn add_four(address: u64, [a, b, c, d]: [f32; 4]) {
    // SAFETY: the caller's contract.
    unsafe {
        asm!("red.relaxed.gpu.global.add.v4.f32 [{}], {{{}, {}, {}, {}}};", in(reg64) address,
            in(reg32) a, in(reg32) b, in(reg32) c, in(reg32) d, options(nostack));
    }
}
