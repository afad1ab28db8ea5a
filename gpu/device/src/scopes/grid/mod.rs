//! The grid: its barrier and its all-reduce.

mod backoff;
mod barrier;
mod exchange;
pub(crate) mod failure;
mod team;

pub(crate) use backoff::Waiter;
pub use backoff::{Backoff, sleep};

use super::{
    block::Block,
    position::{self, Indices},
    reduce::Operator,
};
use crate::{
    abi::Launch,
    instr::{self, Register, Site},
};
use bytemuck::Pod;
use team::Team;

/// Every thread of the launch. A kernel takes `&mut Grid` as its first parameter.
///
/// A wait that outlasts the launch's deadline does not return: the kernel winds down, and the host
/// gets an error that names the call and the blocks that never came.
#[derive(Debug)]
pub struct Grid {
    team: Team,
}

impl Grid {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make. It takes about 2 KiB
    /// of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, with the kernel's first
    /// parameter, and drops the result. `gridsync-launch` launches the kernel, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
    #[inline(always)]
    pub unsafe fn new(launch: Launch) -> Self {
        // SAFETY: the caller's contract covers both.
        Self { team: unsafe { Team::of_grid(launch, Block::new()) } }
    }

    /// The caller's block.
    #[inline(always)]
    pub fn block(&self) -> Block {
        self.team.block
    }

    /// The number of blocks.
    #[inline(always)]
    pub fn blocks(&self) -> u32 {
        position::blocks()
    }

    /// The grid's extent in blocks along x, y and z (CUDA's `gridDim`).
    #[inline(always)]
    pub fn shape(&self) -> [u32; 3] {
        position::axes(Register::Blocks)
    }

    /// The caller's rank among all the threads of the grid.
    #[inline(always)]
    pub fn thread_rank(&self) -> usize {
        position::grid_thread() as usize
    }

    /// The number of threads in the grid.
    #[inline(always)]
    pub fn threads(&self) -> usize {
        position::grid_threads() as usize
    }

    /// The caller's share of `0..len`, when all the threads of the grid divide it among them.
    #[inline(always)]
    pub fn indices(&self, len: usize) -> Indices {
        Indices::of_grid(len)
    }

    /// Chooses what the caller does between polls in later waits. Any thread calls it alone, but
    /// only a block's first warps poll, so call it in all.
    #[inline(always)]
    pub fn set_backoff(&mut self, backoff: Backoff) {
        self.team.waiter.backoff = backoff;
    }

    /// Waits for every thread of the grid. Every thread calls it. **Orders memory:** whatever any
    /// thread did before it, every thread sees after it.
    #[inline(always)]
    #[track_caller]
    pub fn sync(&mut self) {
        Arrival::new(&mut self.team, Site::here("grid.sync")).wait();
    }

    /// The first half of [`sync`](Self::sync): publishes what the caller has done, and waits only
    /// for its own block. Every thread calls it. Work that needs nothing from other blocks can go
    /// between this and [`Arrival::wait`].
    #[inline(always)]
    #[track_caller]
    pub fn arrive(&mut self) -> Arrival<'_> {
        Arrival::new(&mut self.team, Site::here("grid.arrive"))
    }

    /// Combines the `value` of every thread of the grid, and gives each the result, with the same
    /// bits on every run of one launch shape. Every thread calls it.
    ///
    /// **Orders no memory between blocks**, which makes it faster than a barrier. To read what
    /// other blocks wrote, use [`all_reduce_and_sync`](Self::all_reduce_and_sync).
    #[inline(always)]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        self.team.all_reduce::<T, O, false>(value, operator, Site::here("grid.all_reduce"))
    }

    /// [`all_reduce`](Self::all_reduce) and [`sync`](Self::sync) in one round. Every thread calls
    /// it. **Orders memory** as `sync` does.
    #[inline(always)]
    #[track_caller]
    pub fn all_reduce_and_sync<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        let site = Site::here("grid.all_reduce_and_sync");
        self.team.all_reduce::<T, O, true>(value, operator, site)
    }
}

impl Drop for Grid {
    #[inline(always)]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.team.save_tag();
        }
    }
}

/// Proof of an arrival that has not been waited for. It borrows the grid, so no other grid-wide
/// call can come between the two halves. Dropping it waits, as [`wait`](Self::wait) does.
#[derive(Debug)]
#[must_use = "dropping an arrival waits at once; keep it, and call `wait` after the work between"]
pub struct Arrival<'grid> {
    team: &'grid mut Team,
    site: Site,
    /// The cycle count at the arrival.
    since: u32,
}

impl<'grid> Arrival<'grid> {
    #[inline(always)]
    fn new(team: &'grid mut Team, site: Site) -> Self {
        let _at = instr::attribute(site);
        Self { since: team.arrive(), team, site }
    }

    /// Waits until every thread has arrived. Every thread calls it. **Orders memory:** whatever
    /// any thread did before it arrived, the caller sees from here on.
    #[inline(always)]
    pub fn wait(self) {}
}

impl Drop for Arrival<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let _at = instr::attribute(self.site);
            self.team.wait(self.since, self.site);
        }
    }
}
