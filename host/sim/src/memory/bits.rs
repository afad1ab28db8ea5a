//! The bytes of simulated memory.

use std::{
    ops::Range,
    ptr, slice,
    sync::atomic::{AtomicU32, Ordering::Relaxed},
};

/// A host address, which names a place in global and in shared memory alike.
pub(crate) type Place = usize;

/// # Safety
/// The bytes are readable, and aligned to their number, which is at most 16.
#[inline]
pub(crate) unsafe fn peek(place: Place, bytes: usize) -> [u64; 2] {
    let mut bits = [0; 2];
    // SAFETY: the caller's contract.
    unsafe {
        match bytes {
            // Atomic, as another OS thread may be using the mailbox's words. They order nothing.
            4 => bits[0] = AtomicU32::from_ptr(place as *mut u32).load(Relaxed).into(),
            16 => bits = *(place as *const [u64; 2]),
            _ => ptr::copy_nonoverlapping(place as *const u8, bits.as_mut_ptr().cast(), bytes),
        }
    }
    bits
}

/// # Safety
/// As for [`peek`], with the bytes writable.
pub(crate) unsafe fn poke(place: Place, bytes: usize, bits: [u64; 2]) {
    // SAFETY: the caller's contract.
    unsafe {
        match bytes {
            4 => AtomicU32::from_ptr(place as *mut u32).store(bits[0] as u32, Relaxed),
            _ => ptr::copy_nonoverlapping(bits.as_ptr().cast(), place as *mut u8, bytes),
        }
    }
}

/// Copies bytes, and tells whether that changed any.
///
/// # Safety
/// Those at `from` are readable, those at `to` are writable, and the two do not overlap.
pub(crate) unsafe fn transfer(to: Place, from: Place, bytes: usize) -> bool {
    // SAFETY: the caller's contract.
    let (to, from) = unsafe {
        (
            slice::from_raw_parts_mut(to as *mut u8, bytes),
            slice::from_raw_parts(from as *const u8, bytes),
        )
    };
    let differs = to != from;
    to.copy_from_slice(from);
    differs
}

/// The parts of `whole` before and after `hole`. Either may be empty.
pub(crate) fn outside(whole: &Range<Place>, hole: &Range<Place>) -> [Range<Place>; 2] {
    [whole.start..whole.end.min(hole.start), whole.start.max(hole.end)..whole.end]
}
