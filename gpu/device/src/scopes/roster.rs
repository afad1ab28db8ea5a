//! A barrier from which blocks drop out.

use super::{block::Block, grid::Grid};
use crate::{
    instr::{self, Among, Site},
    ops::{Operator, Sum, words},
    protocols::roster::Attendance,
};
use bytemuck::Pod;

/// The blocks that are still within [`Grid::roster`].
#[derive(Debug)]
pub struct Roster(Attendance);

impl Grid {
    /// Runs `work` with a barrier that waits only for the blocks that are still in it. A block drops
    /// out of all later rounds by returning from `work`, which publishes what it has done and waits
    /// for no other block.
    ///
    /// Every thread of the grid calls it, and the threads of a block return together. It begins with
    /// a [`sync`](Self::sync).
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn roster<R>(&mut self, work: impl FnOnce(&mut Roster) -> R) -> R {
        let site = Site::here("grid.roster");
        self.0.team.declare::<(), ()>("sync", 0, site);
        self.0.team.sync(site);
        let mut roster = Roster(Attendance::begin(self.0.team.watch));
        let result = work(&mut roster);
        roster.0.leave(site);
        result
    }
}

#[cfg_attr(gpu, inlined)]
impl Roster {
    /// The caller's block.
    pub fn block(&self) -> Block {
        Block::of(&self.0.watch)
    }

    /// The number of blocks that crossed the last barrier, or before the first, all of them.
    pub fn blocks(&self) -> u32 {
        self.0.present
    }

    /// Waits until every other block has come here or dropped out. Every thread of the blocks that
    /// remain calls it. **Orders memory:** whatever those threads did before it, and whatever a block
    /// did before it dropped out, the caller sees after it.
    #[track_caller]
    pub fn sync(&mut self) {
        let site = Site::here("roster.sync");
        let _at = instr::attribute(site);
        instr::begin_collective::<(), ()>(Among::Roster, "sync", 0);
        self.0.sync(site);
    }

    /// [`sync`](Self::sync), and combines the `value` of every thread of the blocks that remain. They all call
    /// it, and each gets the result. **Orders memory** as `sync` does.
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(&mut self, value: T, operator: O) -> T {
        const { words::check::<T>() };
        let site = Site::here("roster.all_reduce");
        let _at = instr::attribute(site);
        instr::begin_collective::<T, O>(Among::Roster, "all_reduce", 0);
        if const { O::ADDS_AS_F32 } {
            O::from_f32(self.0.all_reduce(O::to_f32(value), Sum, site))
        } else {
            self.0.all_reduce(value, operator, site)
        }
    }
}
