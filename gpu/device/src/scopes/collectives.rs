//! What the grid, a group of blocks and the crews have in common, but for [vectors](super::vectors).

use super::{
    block::Block,
    members::{Calls, Members},
    scope::Blocks,
    span::TimelineSpan,
};
use crate::{
    instr::{self, Orders, Site},
    ops::{Operator, Scan, Sum, words},
    protocols::{reduce, team::Team},
    wait::Backoff,
};
use bytemuck::Pod;
use core::mem::ManuallyDrop;

/// Who meets in a [`Grid`](crate::Grid), a [`BlockGroup`](crate::BlockGroup) or the [`Crews`](crate::Crews). A function
/// that takes `&mut Blocks<impl GridPart>` serves all three, and has their split barriers and vector calls.
pub trait GridPart: InTeam {}

impl<Who: InTeam> GridPart for Who {}

/// Members who meet by a [`Team`]'s protocols.
pub(crate) trait InTeam {
    const NAMES: Calls;

    fn team(&self) -> &Team;

    fn team_mut(&mut self) -> &mut Team;
}

#[cfg_attr(gpu, inlined)]
impl<Who: InTeam> Members for Who {
    const CALLS: Calls = Who::NAMES;

    fn thread_rank(&self) -> u32 {
        self.team().rank() * self.team().party().threads() + self.team().party().thread()
    }

    fn threads(&self) -> u32 {
        self.team().blocks() * self.team().party().threads()
    }

    fn begin<T, O>(&self, kind: &'static str, len: usize, site: Site) {
        self.team().declare::<T, O>(kind, len, site);
    }

    #[track_caller]
    fn barrier(&mut self, site: Site) {
        self.team_mut().sync(site);
    }

    #[track_caller]
    fn reduce<T: Pod, O: Operator<T>, const ORDERED: bool>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> T {
        let _call = instr::promise(if ORDERED { Orders::AsWritten } else { Orders::EachBlock });
        reduce::all_reduce::<T, O, ORDERED>(self.team_mut(), value, operator, site)
    }

    #[track_caller]
    fn running_totals<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
        site: Site,
    ) -> Scan<T> {
        let _call = instr::promise(Orders::EachBlock);
        reduce::scan(self.team_mut(), value, operator, site)
    }
}

#[cfg_attr(gpu, inlined)]
impl<Who: GridPart> Blocks<Who> {
    /// The caller's block.
    pub fn block(&self) -> Block {
        Block::of(&self.0.team().watch)
    }

    /// The number of blocks in the scope.
    pub fn blocks(&self) -> u32 {
        self.0.team().blocks()
    }

    /// The rank of the caller's block in the scope.
    pub fn block_rank(&self) -> u32 {
        self.0.team().rank()
    }

    /// Begins a span of the block's [timeline](TimelineSpan). Every thread of the scope calls it, and none waits.
    #[track_caller]
    pub fn span(&self, name: &'static str) -> TimelineSpan {
        self.block().span(name)
    }

    /// Chooses what the caller does between polls in later waits. Any thread calls it alone, but only a block's first
    /// warps poll, so call it in all.
    pub fn set_backoff(&mut self, backoff: Backoff) {
        self.0.team_mut().watch.waiter.backoff = backoff;
    }

    /// The first half of [`sync`](Self::sync): publishes what the caller has done, and waits only for its own block.
    /// Work that needs nothing from other blocks can go between this and [`Arrival::wait`]. Every thread of the scope
    /// calls it.
    #[track_caller]
    pub fn arrive(&mut self) -> Arrival<'_> {
        let (team, site) = (self.0.team_mut(), Site::here(const { Who::NAMES.arrive }));
        team.declare::<(), ()>("sync", 0, site);
        Arrival { since: team.arrive(site), team, site }
    }

    /// The first half of [`all_reduce_and_sync`](Self::all_reduce_and_sync), as [`arrive`](Self::arrive) is of `sync`.
    /// [`Reduction::wait`] gives the result. Every thread of the scope calls it.
    #[track_caller]
    pub fn arrive_with<T: Pod, O: Operator<T>>(
        &mut self,
        value: T,
        operator: O,
    ) -> Reduction<'_, T, O> {
        const { words::check::<T>() };
        let (team, site) = (self.0.team_mut(), Site::here(const { Who::NAMES.arrive_with }));
        team.declare::<T, O>("arrive_with", 0, site);
        let of_block = if const { O::ADDS_AS_F32 } {
            (value, reduce::post(team, O::to_f32(value), Sum, site))
        } else {
            (reduce::post(team, value, operator, site), 0.0)
        };
        Reduction { team, site, of_block, operator }
    }
}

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

impl Arrival<'_> {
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
pub struct Reduction<'team, T: Pod, O: Operator<T>> {
    team: &'team mut Team,
    site: Site,
    /// The block's total, in the type in which the operator adds.
    of_block: (T, f32),
    operator: O,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, O: Operator<T>> Reduction<'_, T, O> {
    /// Waits until every thread has arrived, and gives the combination of their values. Every thread
    /// calls it. **Orders memory** as [`Arrival::wait`] does.
    pub fn wait(self) -> T {
        ManuallyDrop::new(self).pick_up()
    }

    fn pick_up(&mut self) -> T {
        if const { O::ADDS_AS_F32 } {
            O::from_f32(reduce::pick_up(self.team, self.of_block.1, Sum, self.site))
        } else {
            reduce::pick_up(self.team, self.of_block.0, self.operator, self.site)
        }
    }
}

impl<T: Pod, O: Operator<T>> core::fmt::Debug for Reduction<'_, T, O> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_struct("Reduction").field("site", &self.site).finish_non_exhaustive()
    }
}

impl<T: Pod, O: Operator<T>> Drop for Reduction<'_, T, O> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.pick_up();
        }
    }
}
