//! A warp divided into groups of lanes.

use super::{
    members::{Calls, Members, calls},
    scope::{Lasting, Threads},
    warp::Warp,
};
use crate::{
    instr::{self, Among, Site, each_below, position},
    ops::{Operator, Scan, words},
    protocols::lanes::Lanes,
};
use bytemuck::Pod;

/// The caller's group of lanes, from [`Warp::groups_of`] or [`Warp::interleaved_groups`]. Groups go at their own pace,
/// and may run different code.
///
/// ```
/// use gridsync_device::{Block, Global, Input, Sum, kernel};
///
/// /// Eight lanes add up each row of 100.
/// #[kernel]
/// pub unsafe fn row_sums(block: Block, x: Input<f32>, sums: Global<f32>) {
///     let lanes = block.warp().groups_of(8);
///     for row in block.grid_indices(8 * sums.len()).map(|thread| thread / 8) {
///         let sum = lanes.all_reduce(lanes.share(x.row(row, 100)).sum::<f32>(), Sum);
///         if lanes.thread_rank() == 0 {
///             sums.set(row, sum);
///         }
///     }
/// }
/// ```
pub type LaneGroup = Threads<OfLanes>;

/// The threads of a [`LaneGroup`]: `size` lanes, `stride` apart. Both are powers of two.
#[derive(Clone, Copy, Debug)]
pub struct OfLanes {
    warp: Lanes,
    size: u32,
    stride: u32,
    in_step: bool,
}

impl Lasting for OfLanes {}

#[cfg_attr(gpu, inlined)]
impl Warp {
    /// The caller's group, when the warp is divided into groups of `lanes` consecutive lanes. Any thread calls it alone.
    ///
    /// # Panics
    /// Unless `lanes` divides both 32 and the block's size.
    #[track_caller]
    pub fn groups_of(self, lanes: u32) -> LaneGroup {
        assert!(
            lanes.is_power_of_two() && (position::threads() | 32) & (lanes - 1) == 0,
            "the size of a group of lanes divides both 32 and the block's size"
        );
        Threads(OfLanes { warp: self.0.0, size: lanes, stride: 1, in_step: false })
    }

    /// The caller's group, when lane `l` belongs to group `l % groups`. Any thread calls it alone.
    ///
    /// # Panics
    /// Unless `groups` divides 32, and 32 the block's size.
    #[track_caller]
    pub fn interleaved_groups(self, groups: u32) -> LaneGroup {
        assert!(
            groups.is_power_of_two() && groups <= 32 && position::threads() % 32 == 0,
            "interleaved groups divide a whole warp evenly"
        );
        Threads(OfLanes {
            warp: self.0.0,
            size: 32 >> groups.trailing_zeros(),
            stride: groups,
            in_step: false,
        })
    }
}

impl LaneGroup {
    /// The same group, whose collectives **every lane of the warp** calls together. They are then quicker, as the card
    /// need not find out which lanes have come, and an all-reduce that gives a NaN leaves its bits as they fall.
    #[cfg_attr(gpu, inline(always))]
    #[must_use]
    pub fn in_step(self) -> Self {
        Self(OfLanes { in_step: true, ..self.0 })
    }
}

#[cfg_attr(gpu, inlined)]
impl OfLanes {
    /// The lane of the group's thread of rank 0.
    fn first(self) -> u32 {
        self.warp.lane() & !((self.size - 1) * self.stride)
    }

    /// A bit for each of the group's lanes.
    fn mask(self) -> u32 {
        // All ones over `stride` ones leaves every `stride`-th bit.
        let ones = |count: u32| u32::MAX >> (32 - count);
        (ones(self.size * self.stride) / ones(self.stride)) << self.first()
    }

    fn masked<R>(self, instruction: impl Fn(u32) -> R) -> R {
        if self.in_step { self.warp.masked(instruction) } else { instruction(self.mask()) }
    }

    fn of_lane<T: Pod>(self, value: T, lane: u32) -> T {
        words::assemble(|index| {
            self.masked(|mask| instr::shuffle_from(mask, words::word(value, index), lane))
        })
    }

    fn of_rank<T: Pod>(self, value: T, rank: u32) -> T {
        self.of_lane(value, self.first() + rank * self.stride)
    }
}

#[cfg_attr(gpu, inlined)]
impl Members for OfLanes {
    const CALLS: Calls = calls!("lanes");

    fn thread_rank(&self) -> u32 {
        (self.warp.lane() >> self.stride.trailing_zeros()) & (self.size - 1)
    }

    fn threads(&self) -> u32 {
        self.size
    }

    fn begin<T, O>(&self, kind: &'static str, len: usize, _: Site) {
        // In step, each group may still broadcast from a rank of its own.
        let (among, len) =
            if self.in_step { (Among::Warp, 0) } else { (Among::Lanes { mask: self.mask() }, len) };
        instr::begin_collective::<T, O>(among, kind, len);
    }

    fn barrier(&mut self, _: Site) {
        self.masked(instr::warp_barrier);
    }

    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> T {
        if ORDERED {
            self.masked(instr::warp_barrier);
        }
        let mut value = value;
        // No loop, so that a size which only the driver's compiler knows leaves no branch either.
        each_below!(level in 5 => if 16 >> level < self.size {
            let bit = (16 >> level) * self.stride;
            let other = self.of_lane(value, self.warp.lane() ^ bit);
            // Both lanes of a pair must get the same bits.
            let is_first = O::COMMUTES || self.warp.lane() & bit == 0;
            let (a, b) = if is_first { (value, other) } else { (other, value) };
            value = operator.combine(a, b);
        });
        if self.in_step { value } else { operator.finish(value) }
    }

    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        _: Site,
    ) -> Scan<T> {
        let (rank, mut inclusive) = (self.thread_rank(), value);
        each_below!(level in 5 => if 1 << level < self.size {
            let below = self.of_rank(inclusive, rank.saturating_sub(1 << level));
            if rank >= 1 << level {
                inclusive = operator.combine(below, inclusive);
            }
        });
        let (below, total) = (
            self.of_rank(inclusive, rank.saturating_sub(1)),
            self.of_rank(inclusive, self.size - 1),
        );
        Scan { exclusive: (rank > 0).then_some(below), inclusive, total }
            .within(None, total, operator)
    }

    fn announce<T: Pod>(&mut self, value: T, from: u32, _: Site) -> T {
        self.of_rank(value, from)
    }
}
