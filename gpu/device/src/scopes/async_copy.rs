//! Copies from global to shared memory that go on while their threads do, and pass through no register. Needs sm_80.
//!
//! 1. A thread begins copies, with [`load`] or [`load_together`].
//! 2. [`commit`] makes a *group* of those that it has begun since the last.
//! 3. [`wait`] waits for its older groups. The thread can then read what it copied.
//! 4. After a barrier, so can the others. A barrier alone waits for no copy.
//!
//! The simulator reports an access that comes too early as a race.

use super::block::Block;
use crate::{
    instr::{self, SharedSpace, Site},
    memory::{Global, Input, Slice, Source},
};
use bytemuck::Pod;

mod sealed {
    pub trait InGlobalMemory {}
}

/// What can be copied from: an [`Input`] or a [`Global`].
pub trait Origin: Source + sealed::InGlobalMemory {}

impl<T: Pod> sealed::InGlobalMemory for Input<T> {}
impl<T: Pod> sealed::InGlobalMemory for Global<T> {}
impl<T: Pod> Origin for Input<T> {}
impl<T: Pod> Origin for Global<T> {}

/// Begins the pieces of a copy that fall to the thread `rank` of `threads`.
///
/// # Safety
/// As for [`load`].
#[cfg_attr(gpu, inline(always))]
#[track_caller]
unsafe fn begin<S: Origin>(to: Slice<S::Element, SharedSpace>, from: S, rank: u32, threads: u32) {
    instr::needs!(sm_80, "an asynchronous copy");
    let (from, len) = (from.slice().0.address, from.slice().len());
    assert!(to.len() == len, "the two sides of an asynchronous copy differ in length");
    // It fits in shared memory, and so in 32 bits.
    let (to, bytes) = (to.0.address, (to.len() * size_of::<S::Element>()) as u32);
    let alignment = to as u32 | from as u32 | bytes;
    macro_rules! in_pieces_of {
        ($size:literal) => {
            for turn in 0..bytes.div_ceil($size * threads) {
                let offset = (turn * threads + rank) * $size;
                if offset < bytes {
                    // SAFETY: in bounds and aligned; the caller rules out races.
                    unsafe {
                        instr::copy_async::<$size>(to + u64::from(offset), from + u64::from(offset))
                    };
                }
            }
        };
    }
    if alignment % 16 == 0 {
        in_pieces_of!(16);
    } else {
        instr::rarely();
        assert!(alignment % 4 == 0, "an asynchronous copy is not aligned to 4 bytes");
        in_pieces_of!(4);
    }
}

/// Begins to copy `from` to `to`. Any thread calls it alone. It moves 16 bytes at a time if both addresses and the
/// size are multiples of that, and otherwise 4.
///
/// # Safety
/// Every other access to `to`, and every write to `from`, is ordered before this call or after a [`wait`] for its
/// group.
///
/// # Panics
/// If the lengths differ, or an address or the size is no multiple of 4 bytes.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub unsafe fn load<S: Origin>(to: Slice<S::Element, SharedSpace>, from: S) {
    let _at = instr::attribute(Site::here("async_copy::load"));
    // SAFETY: the caller's contract.
    unsafe { begin(to, from, 0, 1) }
}

/// As [`load`], when the threads of the block divide the copy among them. Every thread calls it with the same two.
///
/// # Safety
/// As for [`load`], in every thread. So later accesses follow each thread's [`wait`], and then a barrier.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub unsafe fn load_together<S: Origin>(block: Block, to: Slice<S::Element, SharedSpace>, from: S) {
    let _at = instr::attribute(Site::here("async_copy::load_together"));
    // SAFETY: the caller's contract.
    unsafe { begin(to, from, block.thread_rank(), block.threads()) }
}

/// Makes a group, which may be empty, of the copies that the caller has begun since its last. Any thread calls it
/// alone.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub fn commit() {
    instr::needs!(sm_80, "an asynchronous copy");
    let _at = instr::attribute(Site::here("async_copy::commit"));
    instr::commit_copies();
}

/// Waits for all the caller's groups but the last `PENDING`. Any thread calls it alone.
#[cfg_attr(gpu, inline(always))]
#[track_caller]
pub fn wait<const PENDING: u32>() {
    instr::needs!(sm_80, "an asynchronous copy");
    let _at = instr::attribute(Site::here("async_copy::wait"));
    instr::wait_for_copies::<PENDING>();
}
