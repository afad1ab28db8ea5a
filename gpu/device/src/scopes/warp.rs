//! The warp: up to 32 threads of consecutive rank, which exchange values without memory.

use super::{
    position,
    reduce::{Operator, words},
};
use crate::instr::{self, Site, WarpOp};
use bytemuck::Pod;

/// The caller's warp, from [`Block::warp`](crate::Block::warp). The last warp of a block is partial
/// when the block's size is no multiple of 32; every method allows for that.
#[derive(Clone, Copy, Debug)]
pub struct Warp {
    /// The caller's rank in its block.
    pub(crate) thread: u32,
    /// Every warp of the block has 32 lanes. That lets the compiler use a constant mask.
    all_full: bool,
}

impl Warp {
    #[inline(always)]
    pub(crate) fn current() -> Self {
        // Opaque, so that what a collective derives from the rank does not stay in registers between
        // its calls.
        Self { thread: instr::opaque(position::thread()), all_full: position::threads() % 32 == 0 }
    }

    /// The caller's rank in the warp.
    #[inline(always)]
    pub fn lane(self) -> u32 {
        self.thread % 32
    }

    /// The number of lanes: 32, except in a partial warp.
    #[inline(always)]
    pub fn size(self) -> u32 {
        (position::threads() - (self.thread & !31)).min(32)
    }

    /// The warp's rank in its block.
    #[inline(always)]
    pub fn rank(self) -> u32 {
        self.thread / 32
    }

    /// Waits for the other lanes. Every lane calls it. Orders their memory accesses.
    #[inline(always)]
    #[track_caller]
    pub fn sync(self) {
        let _at = instr::attribute(Site::here("warp.sync"));
        self.execute(WarpOp::Sync, 0);
    }

    /// The `value` of lane `from`, which each lane chooses for itself. Every lane calls it. Orders
    /// no memory. A lane that does not exist gives arbitrary bits, and an error in the simulator.
    #[inline(always)]
    #[track_caller]
    pub fn shuffle<T: Pod>(self, value: T, from: u32) -> T {
        let _at = instr::attribute(Site::here("warp.shuffle"));
        self.exchange(WarpOp::From(from), value)
    }

    /// A bit for each lane whose `vote` is true. Every lane calls it. Orders no memory.
    #[inline(always)]
    #[track_caller]
    pub fn ballot(self, vote: bool) -> u32 {
        let _at = instr::attribute(Site::here("warp.ballot"));
        self.execute(WarpOp::Ballot, vote.into())
    }

    /// Combines the `value` of every lane, and gives each the result. Every lane calls it. Orders
    /// no memory.
    #[inline(always)]
    #[track_caller]
    pub fn all_reduce<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        let _at = instr::attribute(Site::here("warp.all_reduce"));
        operator.finish(self.exchange(WarpOp::From(0), self.fold_all(value, operator)))
    }

    /// Gives lane 0 the combination of every lane's value. Every lane calls it.
    #[inline(always)]
    pub(crate) fn fold_all<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        if self.all_full {
            Self { all_full: true, ..self }.fold(32, value, operator)
        } else {
            Self { all_full: false, ..self }.fold(self.size(), value, operator)
        }
    }

    /// Gives lane 0 the combination of the values in the first `count` lanes. Every lane calls it.
    #[inline(always)]
    pub(crate) fn fold<T: Pod, O: Operator<T>>(self, count: u32, value: T, operator: O) -> T {
        // One branch around the whole tree, not one for each instruction in it.
        if !self.all_full {
            return Self { all_full: false, ..self }.tree(count, value, operator);
        }
        let whole = Self { all_full: true, ..self };
        let Some(neutral) = operator.neutral() else { return whole.tree(count, value, operator) };

        // The same tree, with nothing to test at each level.
        let mut value = if self.lane() < count { value } else { neutral };
        if let Some(result) = operator.in_one_step(whole, value) {
            return result;
        }
        let level = |value, distance| {
            operator.combine(value, whole.exchange(WarpOp::Down { distance, last: 31 }, value))
        };
        value = level(level(level(value, 1), 2), 4);
        if count > 8 { level(level(value, 8), 16) } else { value }
    }

    #[inline(always)]
    fn tree<T: Pod, O: Operator<T>>(self, count: u32, mut value: T, operator: O) -> T {
        let mut distance = 1;
        while distance < count {
            let above = self.exchange(WarpOp::Down { distance, last: count - 1 }, value);
            if self.lane() + distance < count {
                value = operator.combine(value, above);
            }
            distance = instr::opaque(2 * distance);
        }
        value
    }

    #[inline(always)]
    pub(crate) fn exchange<T: Pod>(self, op: WarpOp, value: T) -> T {
        words::assemble(|index| self.execute(op, words::word(value, index)))
    }

    #[inline(always)]
    pub(crate) fn execute(self, op: WarpOp, value: u32) -> u32 {
        if self.all_full {
            instr::warp(op, u32::MAX, value)
        } else {
            instr::warp(op, u32::MAX >> (32 - self.size()), value)
        }
    }
}
