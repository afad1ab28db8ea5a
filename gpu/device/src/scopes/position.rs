//! Where the calling thread is. Ranks count along x first, then y, then z, as warps are formed.

use crate::instr::{Register, register};

#[inline(always)]
pub(crate) fn axes(of: fn(usize) -> Register) -> [u32; 3] {
    [register(of(0)), register(of(1)), register(of(2))]
}

#[inline(always)]
fn rank([x, y, z]: [u32; 3], [width, height, _]: [u32; 3]) -> u32 {
    x + width * (y + height * z)
}

#[inline(always)]
fn volume([x, y, z]: [u32; 3]) -> u32 {
    x * y * z
}

/// The thread's rank in its block.
#[inline(always)]
pub(crate) fn thread() -> u32 {
    rank(axes(Register::Thread), axes(Register::Threads))
}

/// Threads in a block.
#[inline(always)]
pub(crate) fn threads() -> u32 {
    volume(axes(Register::Threads))
}

/// The block's rank in the grid.
#[inline(always)]
pub(crate) fn block() -> u32 {
    rank(axes(Register::Block), axes(Register::Blocks))
}

/// Blocks in the grid.
#[inline(always)]
pub(crate) fn blocks() -> u32 {
    volume(axes(Register::Blocks))
}

/// The thread's rank in the grid. The launcher keeps a grid under 2³² threads.
#[inline(always)]
pub(crate) fn grid_thread() -> u32 {
    block() * threads() + thread()
}

/// Threads in the grid.
#[inline(always)]
pub(crate) fn grid_threads() -> u32 {
    blocks() * threads()
}

/// One thread's share of the indices below a length: its rank, and steps of the number of threads
/// from there. Made by [`Grid::indices`](crate::Grid::indices) and
/// [`Block::indices`](crate::Block::indices).
#[derive(Clone, Debug)]
pub struct Indices {
    next: usize,
    step: u32,
    len: usize,
}

impl Indices {
    #[inline(always)]
    pub(crate) fn new(rank: u32, threads: u32, len: usize) -> Self {
        Self { next: rank as usize, step: threads, len }
    }

    #[inline(always)]
    pub(crate) fn of_grid(len: usize) -> Self {
        Self::new(grid_thread(), grid_threads(), len)
    }
}

impl Iterator for Indices {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        (index < self.len).then(|| {
            self.next += self.step as usize;
            index
        })
    }
}
