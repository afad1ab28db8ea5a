//! The block: its barrier and its reductions.

use super::{span::TimelineSpan, warp::Warp};
use crate::{
    abi::{COUNTS_THREADS, DEFAULT_DEADLINE_NS, Launch, Tape, UNATTENDED},
    instr::{self, Among, Party, Site, position},
    memory::{
        Indices, Source,
        scratch::{Header, Scratch},
        source::Share,
    },
    ops::{Reducer, Scan, words},
    protocols::lanes::Lanes,
    wait::Watch,
};
use bytemuck::Pod;

/// The caller's block, from [`Grid::block`](crate::Grid::block). A kernel whose blocks never wait
/// for each other takes it as its first parameter, and can have a grid of any size.
#[derive(Clone, Copy, Debug)]
pub struct Block {
    pub(crate) scratch: Scratch,
    pub(crate) tape: Tape,
}

impl Block {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make, and that needs no
    /// [`Grid`](crate::Grid). It takes about 2 KiB of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn new() -> Self {
        // Nothing tells which barriers this kernel has, or who waits for it.
        Self::begin::<true>(Header {
            workspace: 0,
            mailbox: 0,
            deadline_ns: DEFAULT_DEADLINE_NS,
            must_trap: COUNTS_THREADS | UNATTENDED,
        })
    }

    /// The first handle in this launch. If it `WAITS`, the launch before has ended when it returns.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn declare<const WAITS: bool>(launch: Launch) -> Self {
        let Launch { workspace, mailbox, deadline_ns, must_trap, .. } = launch;
        let block = Self::begin::<WAITS>(Header { workspace, mailbox, deadline_ns, must_trap });
        Self { tape: launch.timeline, ..block }
    }

    #[cfg_attr(gpu, inline(always))]
    fn begin<const WAITS: bool>(header: Header) -> Self {
        let scratch = Scratch::declare(header);
        if WAITS {
            instr::await_previous_launch();
        }
        Self { scratch, tape: Tape::NONE }
    }

    /// Another handle, after the entry has made the first.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn again() -> Self {
        Self { scratch: Scratch::again(), tape: Tape::NONE }
    }

    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn of(watch: &Watch) -> Self {
        Self { scratch: watch.scratch.of(Party::BLOCK), tape: watch.launch().timeline }
    }

    /// Begins a span of the block's [timeline](TimelineSpan). Every thread of the block calls it, and none waits.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn span(self, name: &'static str) -> TimelineSpan {
        TimelineSpan::begin(self.tape, Party::BLOCK.is_last(), name)
    }

    /// The block's rank in the grid.
    #[cfg_attr(gpu, inline(always))]
    pub fn rank(self) -> u32 {
        position::block()
    }

    /// The block's x, y and z in the grid (CUDA's `blockIdx`).
    #[cfg_attr(gpu, inline(always))]
    pub fn position(self) -> [u32; 3] {
        position::block_axes()
    }

    /// The caller's rank in the block. Ranks count along x first, then y, then z.
    #[cfg_attr(gpu, inline(always))]
    pub fn thread_rank(self) -> u32 {
        position::thread()
    }

    /// The caller's x, y and z in the block (CUDA's `threadIdx`).
    #[cfg_attr(gpu, inline(always))]
    pub fn thread_position(self) -> [u32; 3] {
        position::thread_axes()
    }

    /// The number of threads in the block.
    #[cfg_attr(gpu, inline(always))]
    pub fn threads(self) -> u32 {
        position::threads()
    }

    /// The block's extent along x, y and z (CUDA's `blockDim`).
    #[cfg_attr(gpu, inline(always))]
    pub fn shape(self) -> [u32; 3] {
        position::block_shape()
    }

    /// The caller's share of `0..len`, when the threads of this block divide it among them.
    #[cfg_attr(gpu, inline(always))]
    pub fn indices(self, len: usize) -> Indices {
        Indices::new(self.thread_rank(), self.threads(), len)
    }

    /// The caller's share of `0..len`, when all the threads of the grid divide it among them.
    #[cfg_attr(gpu, inline(always))]
    pub fn grid_indices(self, len: usize) -> Indices {
        Indices::of_grid(len)
    }

    /// The share of `0..len` that falls to the caller's warp, when all the warps of the grid divide it among
    /// them: the rows of a matrix, say. It is the same in every lane.
    #[cfg_attr(gpu, inline(always))]
    pub fn grid_warp_indices(self, len: usize) -> Indices {
        Indices::of_grid_warps(len)
    }

    /// The caller's share of the elements of `source`, when the block's threads divide them in runs of up to 16 bytes. Any
    /// thread calls it alone. `sum`, `fold` and `for_each` load a run at once, with four in flight; a `for` loop
    /// loads one element at a time.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn share<S: Source>(self, source: S) -> impl Iterator<Item = S::Element> + use<S> {
        Share::<_, true>::new(source, self.thread_rank(), self.threads())
    }

    /// The caller's warp.
    #[cfg_attr(gpu, inline(always))]
    pub fn warp(self) -> Warp {
        Warp(Lanes::current())
    }

    /// Waits for the other threads of the block. Every thread of the block calls it. Orders their
    /// memory accesses, shared and global.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn sync(self) {
        let _at = instr::attribute(Site::here("block.sync"));
        instr::begin_collective::<(), ()>(Among::Block, "sync", 0);
        instr::block_barrier();
    }

    /// Combines the `value` of every thread of the block, and gives each the result. Every thread
    /// of the block calls it. Orders memory as [`sync`](Self::sync) does.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Reducer<T>>(self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let _at = instr::attribute(Site::here("block.all_reduce"));
        instr::begin_collective::<T, O>(Among::Block, "all_reduce", 0);
        O::from_wide(self.scratch.reduce(value, operator))
    }

    /// The `value` of the thread of rank `from`. Every thread of the block calls it, with the same
    /// `from`. Orders memory as [`sync`](Self::sync) does. `T` is at most 32 bytes.
    ///
    /// # Panics
    /// If the block has no such thread.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn broadcast<T: Pod>(self, value: T, from: u32) -> T {
        const { words::check::<T>() };
        let _at = instr::attribute(Site::here("block.broadcast"));
        assert!(from < self.threads(), "the block has no thread of this rank");
        instr::begin_collective::<T, ()>(Among::Block, "broadcast", from as usize);
        self.scratch.announce(from, || value)
    }

    /// The running totals of every thread's `value`. Every thread of the block calls it. Orders
    /// memory as [`sync`](Self::sync) does.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn scan<T: Pod, O: Reducer<T>>(self, value: T, operator: O) -> Scan<T> {
        const { words::check::<T>() };
        let (value, operator) = (O::to_wide(value), operator.as_operator());
        let _at = instr::attribute(Site::here("block.scan"));
        instr::begin_collective::<T, O>(Among::Block, "scan", 0);
        self.scratch.running_totals(value, operator).map(O::from_wide)
    }
}
