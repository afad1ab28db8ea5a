//! The block: its barrier and its reductions.
//!
//! A reduction takes two barriers:
//! 1. Each warp folds its lanes, and its first lane writes the partial to shared memory. Barrier.
//! 2. The first warp folds the partials and writes the result. Barrier.
//! 3. Every thread reads the result.
//!
//! Partials are read before the second barrier, and the next result is written after the next
//! reduction's first, so reductions can follow each other with nothing between them.

use super::{
    memory::scratch::{Row, Scratch},
    position::{self, Indices},
    reduce::Operator,
    warp::Warp,
};
use crate::instr::{self, Register, Site};
use bytemuck::Pod;

/// The caller's block, from [`Grid::block`](crate::Grid::block). A kernel whose blocks never wait
/// for each other takes it as its first parameter, and can have a grid of any size.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub(crate) scratch: Scratch,
}

impl Block {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make, and that needs no
    /// [`Grid`](crate::Grid). It takes about 2 KiB of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
    #[inline(always)]
    pub unsafe fn new() -> Self {
        // Nothing tells which barriers this kernel has.
        Self::declare(1)
    }

    /// The first handle, in a launch with this [`must_trap`](crate::Launch::must_trap).
    #[inline(always)]
    #[allow(unused_variables, reason = "only the library's panic handler needs it")]
    pub(crate) fn declare(must_trap: u64) -> Self {
        let scratch = Scratch::declare();
        // Relaxed: every thread writes the same value, before it can read.
        #[cfg(gridsync_panic_handler)]
        scratch.trap_flag().write::<instr::Relaxed>(must_trap as u32);
        Self { scratch }
    }

    /// Another handle, after the entry has made the first.
    #[inline(always)]
    pub(crate) fn again() -> Self {
        Self { scratch: Scratch::again() }
    }

    /// The block's rank in the grid.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        position::block()
    }

    /// The block's x, y and z in the grid (CUDA's `blockIdx`).
    #[inline(always)]
    pub fn position(self) -> [u32; 3] {
        position::axes(Register::Block)
    }

    /// The caller's rank in the block. Ranks count along x first, then y, then z.
    #[inline(always)]
    pub fn thread_rank(self) -> u32 {
        position::thread()
    }

    /// The caller's x, y and z in the block (CUDA's `threadIdx`).
    #[inline(always)]
    pub fn thread_position(self) -> [u32; 3] {
        position::axes(Register::Thread)
    }

    /// The number of threads in the block.
    #[inline(always)]
    pub fn threads(self) -> u32 {
        position::threads()
    }

    /// The block's extent along x, y and z (CUDA's `blockDim`).
    #[inline(always)]
    pub fn shape(self) -> [u32; 3] {
        position::axes(Register::Threads)
    }

    /// The caller's share of `0..len`, when the threads of this block divide it among them.
    #[inline(always)]
    pub fn indices(self, len: usize) -> Indices {
        Indices::new(self.thread_rank(), self.threads(), len)
    }

    /// The caller's share of `0..len`, when all the threads of the grid divide it among them.
    #[inline(always)]
    pub fn grid_indices(self, len: usize) -> Indices {
        Indices::of_grid(len)
    }

    /// The caller's warp.
    #[inline(always)]
    pub fn warp(self) -> Warp {
        Warp::current()
    }

    /// Waits for the other threads of the block. Every thread of the block calls it. Orders their
    /// memory accesses, shared and global.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        let _at = instr::attribute(Site::here("block.sync"));
        instr::block_barrier();
    }

    /// Combines the `value` of every thread of the block, and gives each the result. Every thread
    /// of the block calls it. Orders memory as [`sync`](Self::sync) does.
    #[inline(always)]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        let _at = instr::attribute(Site::here("block.all_reduce"));
        self.reduce(value, operator)
    }

    /// The `value` of the thread of rank `from`. Every thread of the block calls it, with the same
    /// `from`. Orders memory as [`sync`](Self::sync) does. `T` is at most 32 bytes.
    ///
    /// # Panics
    /// If the block has no such thread.
    #[inline(always)]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T, from: u32) -> T {
        let _at = instr::attribute(Site::here("block.broadcast"));
        assert!(from < self.threads(), "the block has no thread of this rank");
        self.announce(from, || value)
    }

    /// Between two barriers, the thread `from` runs `find`, and all get what it returns.
    #[inline(always)]
    pub(crate) fn announce<T: Pod>(self, from: u32, find: impl FnOnce() -> T) -> T {
        instr::block_barrier();
        if self.thread_rank() == from {
            self.scratch.put(Row::RESULTS, 0, find());
        }
        instr::block_barrier();
        self.scratch.get(Row::RESULTS, 0)
    }

    /// Steps 1 to 3.
    #[inline(always)]
    pub(crate) fn reduce<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        let warp = self.warp();
        self.deposit(warp, value, operator);
        instr::block_barrier();
        if warp.rank() == 0 {
            let result = operator.finish(self.collect(warp, operator));
            if warp.lane() == 0 {
                self.scratch.put(Row::RESULTS, 0, result);
            }
        }
        instr::block_barrier();
        self.scratch.get(Row::RESULTS, 0)
    }

    /// Step 1, up to its barrier. Every thread calls it.
    #[inline(always)]
    pub(crate) fn deposit<T: Pod, O: Operator<T>>(self, warp: Warp, value: T, operator: O) {
        let partial = warp.fold_all(value, operator);
        if warp.lane() == 0 {
            self.scratch.put(Row::PARTIALS, warp.rank(), partial);
        }
    }

    /// The block's total, in lane 0. A warp with a lane for each partial calls it after the barrier.
    #[inline(always)]
    pub(crate) fn collect<T: Pod, O: Operator<T>>(self, warp: Warp, operator: O) -> T {
        self.collect_from(warp, 0, self.threads(), operator)
    }

    /// The same for the `threads` threads from the warp `first`.
    #[inline(always)]
    pub(crate) fn collect_from<T: Pod, O: Operator<T>>(
        self,
        warp: Warp,
        first: u32,
        threads: u32,
        operator: O,
    ) -> T {
        let warps = threads.div_ceil(32);
        warp.fold(
            warps,
            self.scratch.get(Row::PARTIALS, first + warp.lane().min(warps - 1)),
            operator,
        )
    }
}
