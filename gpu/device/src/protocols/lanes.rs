//! Folds and running totals within a warp, by shuffles.

use crate::{
    instr::{self, Party, each_below, position},
    ops::{Operator, Scan, words},
};
use bytemuck::Pod;

/// The caller's warp. The last of a block is partial when the block's size is no multiple of 32.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lanes {
    /// The caller's rank in its party, and that party's threads.
    pub(crate) thread: u32,
    threads: u32,
    /// Every warp of the block has 32 lanes. That lets the compiler use a constant mask.
    pub(super) all_full: bool,
}

#[cfg_attr(gpu, inlined)]
impl Lanes {
    pub(crate) fn current() -> Self {
        Self::within(Party::BLOCK)
    }

    pub(crate) fn within(party: Party) -> Self {
        // Opaque, so that what a collective derives from the rank does not stay in registers between
        // its calls.
        Self {
            thread: instr::opaque(party.thread()),
            threads: party.threads(),
            all_full: position::threads() % 32 == 0,
        }
    }

    /// The same warp, which is known to have 32 lanes.
    pub(super) fn whole(self) -> Self {
        Self { all_full: true, ..self }
    }

    pub(crate) fn lane(self) -> u32 {
        self.thread % 32
    }

    pub(crate) fn size(self) -> u32 {
        if self.all_full { 32 } else { (self.threads - (self.thread & !31)).min(32) }
    }

    pub(crate) fn rank(self) -> u32 {
        self.thread / 32
    }

    /// The lanes of each warp, and the warps, among which work is dealt in powers of two. A partial warp has a part only if it
    /// is the party's one.
    pub(super) fn workers(self) -> (u32, u32) {
        (
            if self.all_full { 32 } else { 1 << self.threads.min(32).ilog2() },
            (self.threads / 32).max(1),
        )
    }

    /// Gives every lane the combination of every lane's value.
    pub(crate) fn all_reduce<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        let at_once = if self.all_full { operator.in_one_step(value) } else { None };
        operator.finish(match at_once {
            Some(result) => result,
            None if O::COMMUTES && self.all_full => self.butterfly(32, value, operator),
            None => self.shuffle(self.fold_all(value, operator), 0),
        })
    }

    /// The same within each `lanes` lanes of a whole warp, rounded up to a power of two, for an operator that commutes.
    pub(super) fn butterfly<T: Pod, O: Operator<T>>(
        self,
        lanes: u32,
        mut value: T,
        operator: O,
    ) -> T {
        each_below!(level in 5 => if 1 << level < lanes {
            value = operator.combine(value, self.whole().shuffle(value, self.lane() ^ 1 << level));
        });
        value
    }

    /// Gives lane 0 the combination of every lane's value. Every lane calls it.
    pub(crate) fn fold_all<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> T {
        if self.all_full {
            self.whole().fold(32, value, operator)
        } else {
            Self { all_full: false, ..self }.fold(self.size(), value, operator)
        }
    }

    /// Gives lane 0 the combination of the values in the first `count` lanes. Every lane calls it.
    pub(crate) fn fold<T: Pod, O: Operator<T>>(self, count: u32, value: T, operator: O) -> T {
        self.fold_up_to(count, count, value, operator)
    }

    /// The same, where ptxas cannot tell that `count` is the same in every lane, but can for a bound on it.
    pub(super) fn fold_up_to<T: Pod, O: Operator<T>>(
        self,
        most: u32,
        count: u32,
        value: T,
        operator: O,
    ) -> T {
        // One branch around the whole tree, not one for each instruction in it.
        if !self.all_full {
            return Self { all_full: false, ..self }.tree((most, count), value, operator);
        }
        let whole = self.whole();
        let Some(neutral) = operator.neutral() else {
            return whole.tree((most, count), value, operator);
        };

        // The same tree, with nothing to test at each level.
        let mut value = if self.lane() < count { value } else { neutral };
        if let Some(result) = operator.in_one_step(value) {
            return result;
        }
        let level = |value, distance| operator.combine(value, whole.down(value, distance, 31));
        value = level(level(level(value, 1), 2), 4);
        if most > 8 { level(level(value, 8), 16) } else { value }
    }

    fn tree<T: Pod, O: Operator<T>>(
        self,
        (most, count): (u32, u32),
        mut value: T,
        operator: O,
    ) -> T {
        let level = |value, distance| {
            let above = self.down(value, distance, count - 1);
            if self.lane() + distance < count { operator.combine(value, above) } else { value }
        };
        // A loop's branches take as long as its shuffles. It is kept for partial warps, which are rare.
        if self.all_full {
            value = level(level(level(value, 1), 2), 4);
            return if most > 8 { level(level(value, 8), 16) } else { value };
        }
        let mut distance = 1;
        while distance < count {
            (value, distance) = (level(value, distance), instr::opaque(2 * distance));
        }
        value
    }

    /// Gives lane 0 the combination of the values of those lanes that have one. Every lane calls it.
    pub(super) fn fold_some<T: Pod, O: Operator<T>>(
        self,
        mut value: Option<T>,
        operator: O,
    ) -> Option<T> {
        let mut distance = 1;
        while distance < self.size() {
            let above = self.down(value.unwrap_or(T::zeroed()), distance, self.size() - 1);
            if self.ballot(value.is_some()) >> distance >> self.lane() & 1 != 0 {
                value = Some(value.map_or(above, |value| operator.combine(value, above)));
            }
            distance = instr::opaque(2 * distance);
        }
        value
    }

    /// The `value` of the lane `from`.
    pub(crate) fn shuffle<T: Pod>(self, value: T, from: u32) -> T {
        words::assemble(|index| {
            self.masked(|mask| instr::shuffle_from(mask, words::word(value, index), from))
        })
    }

    pub(super) fn down<T: Pod>(self, value: T, distance: u32, last: u32) -> T {
        words::assemble(|index| {
            self.masked(|mask| instr::shuffle_down(mask, words::word(value, index), distance, last))
        })
    }

    pub(crate) fn ballot(self, vote: bool) -> u32 {
        self.masked(|mask| instr::ballot(mask, vote))
    }

    pub(crate) fn sync(self) {
        self.masked(instr::warp_barrier);
    }

    pub(crate) fn masked<R>(self, instruction: impl Fn(u32) -> R) -> R {
        if self.all_full {
            instruction(u32::MAX)
        } else {
            instruction(u32::MAX >> (32 - self.size()))
        }
    }

    pub(crate) fn running_totals<T: Pod, O: Operator<T>>(self, value: T, operator: O) -> Scan<T> {
        let inclusive = self.inclusive(self.size(), value, operator);
        let below = self.shuffle(inclusive, self.lane().saturating_sub(1));
        let total = self.shuffle(inclusive, self.size() - 1);
        Scan { exclusive: (self.lane() > 0).then_some(below), inclusive, total }
    }

    /// Gives each of the first `count` lanes the combination up to itself. Every lane calls it.
    pub(crate) fn inclusive<T: Pod, O: Operator<T>>(
        self,
        count: u32,
        mut value: T,
        operator: O,
    ) -> T {
        if self.all_full {
            let whole = self.whole();
            each_below!(level in 5 => if 1 << level < count {
                let below = whole.shuffle(value, self.lane().wrapping_sub(1 << level) % 32);
                if (1 << level..count).contains(&self.lane()) {
                    value = operator.combine(below, value);
                }
            });
            return value;
        }
        let mut distance = 1;
        while distance < count {
            let below = self.shuffle(value, self.lane().saturating_sub(distance));
            if (distance..count).contains(&self.lane()) {
                value = operator.combine(below, value);
            }
            distance = instr::opaque(2 * distance);
        }
        value
    }
}

/// The combination of the first `run` of a lane's own `values`, as far as it `has` them, by the same tree as across lanes.
#[cfg_attr(gpu, inline(always))]
pub(super) fn fold_run<T: Pod, O: Operator<T>, const N: usize>(
    mut values: [T; N],
    run: usize,
    has: impl Fn(usize) -> bool,
    operator: O,
) -> T {
    each_below!(level in N.ilog2() => each_below!(turn in N => {
        let other = turn + (1 << level);
        if turn % (2 << level) == 0 && other < run && has(other) {
            values[turn] = operator.combine(values[turn], values[other]);
        }
    }));
    values[0]
}
