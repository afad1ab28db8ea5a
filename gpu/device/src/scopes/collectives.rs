//! The collectives that the grid, a group of blocks and the crews all have.

use crate::{
    instr::{self, Site},
    ops::Reducer,
    protocols::team::Team,
};
use bytemuck::Pod;
use core::mem::ManuallyDrop;

/// Gives them to a type with a field `team`.
macro_rules! collectives {
    ($type:ty, $scope:literal) => {
        const _: () = {
            use $crate::{Arrival, Backoff, Block, Pod, Reducer, Reduction, Scan, instr::Site, ops::words};

            impl $type {
                /// The caller's block.
                #[cfg_attr(gpu, inline(always))]
                pub fn block(&self) -> Block {
                    Block::of(&self.team.watch)
                }

                /// Begins a span of the block's [timeline](crate::TimelineSpan).
                #[doc = concat!("Every thread of the ", $scope, " calls it, and none waits.")]
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn span(&self, name: &'static str) -> $crate::TimelineSpan {
                    self.block().span(name)
                }

                /// Chooses what the caller does between polls in later waits. Any thread calls it
                /// alone, but only a block's first warps poll, so call it in all.
                #[cfg_attr(gpu, inline(always))]
                pub fn set_backoff(&mut self, backoff: Backoff) {
                    self.team.watch.waiter.backoff = backoff;
                }

                #[doc = concat!("Waits for every thread of the ", $scope, ", which all call it.")]
                /// **Orders memory:** whatever any of them did before it, all see after it.
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn sync(&mut self) {
                    let site = Site::here(concat!($scope, ".sync"));
                    self.team.declare::<(), ()>("sync", 0, site);
                    self.team.sync(site);
                }

                /// The first half of [`sync`](Self::sync): publishes what the caller has done, and
                /// waits only for its own block. Work that needs nothing from other blocks can go
                /// between this and [`Arrival::wait`].
                #[doc = concat!("Every thread of the ", $scope, " calls it.")]
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn arrive(&mut self) -> Arrival<'_> {
                    Arrival::new(&mut self.team, Site::here(concat!($scope, ".arrive")))
                }

                #[doc = concat!("Combines the `value` of every thread of the ", $scope, ",")]
                /// which all call it, and gives each the result, with the same bits on every run of
                /// one launch shape.
                ///
                /// **Orders memory within each block only**, which makes it faster than a barrier.
                /// To read what other blocks wrote, use
                /// [`all_reduce_and_sync`](Self::all_reduce_and_sync).
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn all_reduce<T: Pod, O: Reducer<T>>(&mut self, value: T, operator: O) -> T {
                    const { words::check::<T>() };
                    let (value, operator) = (O::to_wide(value), operator.as_operator());
                    let site = Site::here(concat!($scope, ".all_reduce"));
                    self.team.declare::<T, O>("all_reduce", 0, site);
                    O::from_wide(self.team.all_reduce::<_, _, false>(value, operator, site))
                }

                /// [`all_reduce`](Self::all_reduce) and [`sync`](Self::sync) in one round.
                #[doc = concat!("Every thread of the ", $scope, " calls it.")]
                /// **Orders memory** as `sync` does.
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn all_reduce_and_sync<T: Pod, O: Reducer<T>>(
                    &mut self,
                    value: T,
                    operator: O,
                ) -> T {
                    const { words::check::<T>() };
                    let (value, operator) = (O::to_wide(value), operator.as_operator());
                    let site = Site::here(concat!($scope, ".all_reduce_and_sync"));
                    self.team.declare::<T, O>("all_reduce_and_sync", 0, site);
                    O::from_wide(self.team.all_reduce::<_, _, true>(value, operator, site))
                }

                /// The first half of [`all_reduce_and_sync`](Self::all_reduce_and_sync), as
                /// [`arrive`](Self::arrive) is of `sync`. [`Reduction::wait`] gives the result.
                #[doc = concat!("Every thread of the ", $scope, " calls it.")]
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn arrive_with<T: Pod, O: Reducer<T>>(
                    &mut self,
                    value: T,
                    operator: O,
                ) -> Reduction<'_, T, O> {
                    const { words::check::<T>() };
                    let (value, operator) = (O::to_wide(value), operator.as_operator());
                    let site = Site::here(concat!($scope, ".arrive_with"));
                    Reduction::new(&mut self.team, value, operator, site)
                }

                #[doc = concat!("The running totals of the `value` of every thread of the ", $scope)]
                /// in the order of their ranks. They all call it. **Orders memory within each block
                /// only.**
                #[cfg_attr(gpu, inline(always))]
                #[track_caller]
                pub fn scan<T: Pod, O: Reducer<T>>(&mut self, value: T, operator: O) -> Scan<T> {
                    const { words::check::<T>() };
                    let (value, operator) = (O::to_wide(value), operator.as_operator());
                    let site = Site::here(concat!($scope, ".scan"));
                    self.team.declare::<T, O>("scan", 0, site);
                    self.team.scan(value, operator, site).map(O::from_wide)
                }
            }
        };
    };
}
pub(super) use collectives;

/// Proof of an arrival that has not been waited for. It borrows the grid or the group, so none
/// of its calls can come between the two halves. Dropping it waits. If it is forgotten, the next collective
/// of that grid or group panics.
#[derive(Debug)]
#[must_use = "dropping an arrival waits at once; keep it, and call `wait` after the work between"]
pub struct Arrival<'team> {
    team: &'team mut Team,
    site: Site,
    /// The cycle count at the arrival.
    since: u32,
}

impl<'team> Arrival<'team> {
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(super) fn new(team: &'team mut Team, site: Site) -> Self {
        team.declare::<(), ()>("sync", 0, site);
        Self { since: team.arrive(site), team, site }
    }

    /// Waits until every thread has arrived. Every thread calls it. **Orders memory:** whatever
    /// any thread did before it arrived, the caller sees from here on.
    #[cfg_attr(gpu, inline(always))]
    pub fn wait(self) {}
}

impl Drop for Arrival<'_> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.team.wait(self.since, self.site);
        }
    }
}

/// As [`Arrival`], for an arrival that brought a value.
#[must_use = "dropping a reduction waits at once; keep it, and call `wait` after the work between"]
pub struct Reduction<'team, T: Pod, O: Reducer<T>> {
    team: &'team mut Team,
    site: Site,
    of_block: O::Wide,
    operator: O::Operator,
}

impl<'team, T: Pod, O: Reducer<T>> Reduction<'team, T, O> {
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(super) fn new(
        team: &'team mut Team,
        value: O::Wide,
        operator: O::Operator,
        site: Site,
    ) -> Self {
        team.declare::<T, O>("arrive_with", 0, site);
        Self { of_block: team.post(value, operator, site), team, site, operator }
    }

    /// Waits until every thread has arrived, and gives the combination of their values. Every thread
    /// calls it. **Orders memory** as [`Arrival::wait`] does.
    #[cfg_attr(gpu, inline(always))]
    pub fn wait(self) -> T {
        ManuallyDrop::new(self).pick_up()
    }

    #[cfg_attr(gpu, inline(always))]
    fn pick_up(&mut self) -> T {
        O::from_wide(self.team.pick_up(self.of_block, self.operator, self.site))
    }
}

impl<T: Pod, O: Reducer<T>> core::fmt::Debug for Reduction<'_, T, O> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Reduction").field("site", &self.site).finish_non_exhaustive()
    }
}

impl<T: Pod, O: Reducer<T>> Drop for Reduction<'_, T, O> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.pick_up();
        }
    }
}
