//! The block: its barrier and its reductions.

use super::{
    members::{Calls, Members, calls},
    scope::{Lasting, Threads},
    span::TimelineSpan,
    warp::{OfWarp, Warp},
};
use crate::{
    abi::{COUNTS_THREADS, DEFAULT_DEADLINE_NS, Launch, Tape, UNATTENDED},
    instr::{self, Among, Party, Site, position},
    memory::{
        Index, Indices,
        scratch::{Header, Scratch},
    },
    ops::{Operator, Scan},
    protocols::lanes::Lanes,
    wait::Watch,
};
use bytemuck::Pod;

/// The caller's block, from [`Grid::block`](crate::Grid::block). A kernel whose blocks never wait
/// for each other takes it as its first parameter, and can have a grid of any size. Its threads' ranks count
/// along x first, then y, then z.
pub type Block = Threads<OfBlock>;

/// The threads of a [`Block`].
#[derive(Clone, Copy, Debug)]
pub struct OfBlock {
    pub(crate) scratch: Scratch,
    pub(crate) tape: Tape,
}

impl Lasting for OfBlock {}

#[cfg_attr(gpu, inlined)]
impl Block {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make, and that needs no
    /// [`Grid`](crate::Grid). It takes about 2 KiB of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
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
    pub(crate) fn declare<const WAITS: bool>(launch: Launch) -> Self {
        let Launch { workspace, mailbox, deadline_ns, must_trap, .. } = launch;
        let block = Self::begin::<WAITS>(Header { workspace, mailbox, deadline_ns, must_trap });
        Self(OfBlock { tape: launch.timeline, ..block.0 })
    }

    fn begin<const WAITS: bool>(header: Header) -> Self {
        let scratch = Scratch::declare(header);
        if WAITS {
            instr::await_previous_launch();
        }
        Self(OfBlock { scratch, tape: Tape::NONE })
    }

    /// Another handle, after the entry has made the first.
    pub(crate) fn again(tape: Tape) -> Self {
        Self(OfBlock { scratch: Scratch::again(), tape })
    }

    pub(crate) fn of(watch: &Watch) -> Self {
        Self(OfBlock { scratch: watch.scratch.of(Party::BLOCK), tape: watch.launch().timeline })
    }

    /// Begins a span of the block's [timeline](TimelineSpan). Every thread of the block calls it, and none waits.
    #[track_caller]
    pub fn span(self, name: &'static str) -> TimelineSpan {
        TimelineSpan::begin(self.0.tape, Party::BLOCK.is_last(), name)
    }

    /// The block's rank in the grid.
    pub fn rank(self) -> u32 {
        position::block()
    }

    /// The number of blocks in the grid.
    pub fn grid_blocks(self) -> u32 {
        position::blocks()
    }

    /// The block's x, y and z in the grid (CUDA's `blockIdx`).
    pub fn position(self) -> [u32; 3] {
        position::block_axes()
    }

    /// The caller's x, y and z in the block (CUDA's `threadIdx`).
    pub fn thread_position(self) -> [u32; 3] {
        position::thread_axes()
    }

    /// The block's extent along x, y and z (CUDA's `blockDim`).
    pub fn shape(self) -> [u32; 3] {
        position::block_shape()
    }

    /// The caller's share of `0..len`, when all the threads of the grid divide it among them.
    pub fn grid_indices(self, len: impl Index) -> Indices {
        Indices::of_grid(len.to_usize())
    }

    /// The share of `0..len` that falls to the caller's warp, when all the warps of the grid divide it among
    /// them: the rows of a matrix, say. It is the same in every lane.
    pub fn grid_warp_indices(self, len: impl Index) -> Indices {
        Indices::of_grid_warps(len.to_usize())
    }

    /// The caller's warp.
    pub fn warp(self) -> Warp {
        Threads(OfWarp(Lanes::current()))
    }
}

#[cfg_attr(gpu, inlined)]
impl Members for OfBlock {
    const CALLS: Calls = calls!("block");

    fn thread_rank(&self) -> u32 {
        position::thread()
    }

    fn threads(&self) -> u32 {
        position::threads()
    }

    fn begin<T, O>(&self, kind: &'static str, len: usize, _: Site) {
        instr::begin_collective::<T, O>(Among::Block, kind, len);
    }

    fn barrier(&mut self, _: Site) {
        instr::block_barrier();
    }

    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> T {
        self.scratch.reduce(value, operator)
    }

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> Scan<T> {
        self.scratch.running_totals(value, operator)
    }

    fn announce<T: Pod>(&mut self, value: T, from: u32, _: Site) -> T {
        self.scratch.announce(from, || value)
    }
}
