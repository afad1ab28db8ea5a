//! The result of a scan.

use super::Operator;
use bytemuck::Pod;

/// What a scan gives one thread. Values are combined in the order of their threads' ranks, so the
/// operator need not be commutative. The bits depend on the launch shape alone.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Scan<T> {
    /// The combination over the threads of lower rank. `None` in the first thread.
    pub exclusive: Option<T>,
    /// The same, with the caller's own value.
    pub inclusive: T,
    /// The combination over all the threads. The same in each.
    pub total: T,
}

#[gridsync_macros::inlined]
impl<T: Pod> Scan<T> {
    pub(crate) fn map<U>(self, change: impl Fn(T) -> U) -> Scan<U> {
        Scan {
            exclusive: self.exclusive.map(&change),
            inclusive: change(self.inclusive),
            total: change(self.total),
        }
    }

    /// The same scan as the part of rank `rank` in a wider one, whose parts have these `totals`.
    pub(crate) fn among<O: Operator<T>>(
        self,
        totals: impl Iterator<Item = T>,
        rank: u32,
        operator: O,
    ) -> Self {
        let (mut before, mut all) = (None, None);
        for (part, total) in (0..).zip(totals) {
            if part == rank {
                before = all;
            }
            all = Some(all.map_or(total, |all| operator.combine(all, total)));
        }
        self.within(before, all.unwrap_or(self.total), operator)
    }

    /// The same scan as part of a wider one, in which `before` precedes it.
    pub(crate) fn within<O: Operator<T>>(self, before: Option<T>, total: T, operator: O) -> Self {
        let extend = |value| before.map_or(value, |before| operator.combine(before, value));
        Self {
            exclusive: self.exclusive.map(extend).or(before).map(|value| operator.finish(value)),
            inclusive: operator.finish(extend(self.inclusive)),
            total: operator.finish(total),
        }
    }
}
