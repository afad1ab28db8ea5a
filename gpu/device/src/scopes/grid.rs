//! The grid, and the ways in which its blocks wait for each other.

use super::{block::Block, collectives::collectives, vectors::vector_collectives};
use crate::{
    abi::{Launch, Tape},
    instr::{self, position},
    memory::{Indices, Source, source::Share},
    protocols::team::Team,
};

/// Every thread of the launch. A kernel takes `&mut Grid` as its first parameter.
///
/// A wait that outlasts the launch's deadline does not return: the kernel winds down, and the host
/// gets an error that names the call and the blocks that never came.
#[derive(Debug)]
pub struct Grid {
    pub(super) team: Team,
}

impl Grid {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make. It takes about 2 KiB
    /// of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, with the kernel's first
    /// parameter, and drops the result. `gridsync-launch` launches the kernel, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
    #[cfg_attr(gpu, inline(always))]
    pub unsafe fn new(launch: Launch) -> Self {
        let launch = Launch { timeline: Tape::NONE, ..launch };
        // SAFETY: the caller's contract is the same.
        unsafe { Self::with_block(launch, Block::declare::<true>(launch)) }
    }

    /// # Safety
    /// As for [`new`](Self::new), with the entry's first handle of its block.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) unsafe fn with_block(launch: Launch, block: Block) -> Self {
        // SAFETY: the caller's contract.
        Self { team: unsafe { Team::of_grid(launch, block.scratch) } }
    }

    /// The number of blocks.
    #[cfg_attr(gpu, inline(always))]
    pub fn blocks(&self) -> u32 {
        position::blocks()
    }

    /// The grid's extent in blocks along x, y and z (CUDA's `gridDim`).
    #[cfg_attr(gpu, inline(always))]
    pub fn shape(&self) -> [u32; 3] {
        position::grid_shape()
    }

    /// The caller's rank among all the threads of the grid.
    #[cfg_attr(gpu, inline(always))]
    pub fn thread_rank(&self) -> usize {
        position::grid_thread() as usize
    }

    /// The number of threads in the grid.
    #[cfg_attr(gpu, inline(always))]
    pub fn threads(&self) -> usize {
        position::grid_threads() as usize
    }

    /// The caller's share of `0..len`, when all the threads of the grid divide it among them.
    #[cfg_attr(gpu, inline(always))]
    pub fn indices(&self, len: usize) -> Indices {
        Indices::of_grid(len)
    }

    /// The share of `0..len` that falls to the caller's warp, when all the warps of the grid divide it among
    /// them: the rows of a matrix, say. It is the same in every lane.
    #[cfg_attr(gpu, inline(always))]
    pub fn warp_indices(&self, len: usize) -> Indices {
        Indices::of_grid_warps(len)
    }

    /// The caller's share of the elements of `source`, when the grid's threads divide them in runs of up to 16 bytes. Any
    /// thread calls it alone. `sum`, `fold` and `for_each` load a run at once, with four in flight; a `for` loop
    /// loads one element at a time.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn share<S: Source>(&self, source: S) -> impl Iterator<Item = S::Element> + use<S> {
        Share::<_, true>::new(source, position::grid_thread(), position::grid_threads())
    }
}

collectives!(Grid, "grid");
vector_collectives!(Grid, "grid");

impl Drop for Grid {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.team.finish();
        }
    }
}
