//! Some warps of each block, which take the block's part in the grid's collectives while the others do
//! other work.

use super::{
    channel::MakesChannels,
    collectives::InTeam,
    grid::Grid,
    members::{Calls, calls},
    scope::Blocks,
    warp_group::WarpGroup,
};
use crate::{
    instr::{self, Orders, Party, Site, position},
    protocols::{channel::Made, team::Team},
};

/// The *crews* of the grid: in each block, the warps that stand for it within [`Grid::crews_after`] or
/// [`Pipeline::run_with_crews`](crate::Pipeline::run_with_crews).
///
/// It has the grid's barrier and collectives. Where their descriptions speak of a block's threads, read those of
/// its crew: only these call them, give values, and have their memory accesses ordered.
pub type Crews<'a> = Blocks<OfCrews<'a>>;

/// The threads of the [`Crews`].
#[derive(Debug)]
pub struct OfCrews<'a> {
    team: Team,
    channels: Made,
    group: &'a WarpGroup,
}

#[cfg_attr(gpu, inlined)]
impl Grid {
    /// Runs `others` in the first `warps` warps of each block, and `work` in the rest, the block's crew. It gives
    /// the crew what `work` returned. Every thread of the grid calls it, with the same number.
    ///
    /// It begins and ends with a block barrier. Between those, the two sides
    /// meet only at barriers of their own: named ones, or mbarriers.
    ///
    /// ```
    /// use gridsync_device::{Global, Grid, Sum, kernel};
    ///
    /// /// The first warp of each block clears `spare`, while the others count themselves.
    /// #[kernel]
    /// pub unsafe fn count(grid: &mut Grid, spare: Global<u32>, total: Global<u32>) {
    ///     let block = grid.block();
    ///     let clear = || spare.set(32 * block.rank() + block.thread_rank(), 0);
    ///     grid.crews_after(1, clear, |crews| {
    ///         let threads = crews.all_reduce(1, Sum);
    ///         if crews.thread_rank() == 0 {
    ///             total.set(0, threads);
    ///         }
    ///     });
    /// }
    /// ```
    ///
    /// # Panics
    /// If `warps` is zero, or leaves the crew fewer than 32 threads.
    #[track_caller]
    pub fn crews_after<R>(
        &mut self,
        warps: u32,
        others: impl FnOnce(),
        work: impl FnOnce(&mut Crews<'_>) -> R,
    ) -> Option<R> {
        self.with_crews(
            warps,
            Site::here("grid.crews_after"),
            #[cfg_attr(gpu, inline(always))]
            |crews| {
                if crews.group().rank() == 0 {
                    others();
                    return None;
                }
                Some(work(crews))
            },
        )
    }

    /// Runs `work` in every thread, of which only those in the group of rank 1 may use the handle.
    #[track_caller]
    pub(crate) fn with_crews<R>(
        &mut self,
        warps: u32,
        site: Site,
        work: impl FnOnce(&mut Crews<'_>) -> R,
    ) -> R {
        let _at = instr::attribute(site);
        // The counters and the tables need up to a warp of threads.
        assert!(
            warps > 0 && warps < position::threads() / 32,
            "a crew follows at least one warp of its block, and has at least 32 threads"
        );
        self.0.team.declare::<(), ()>("crews", warps as usize, site);
        let team = {
            let _call = instr::promise(Orders::EachBlock);
            self.0.team.hand_over(Party { is_crew: true, first: 32 * warps }, site)
        };
        let channels = self.0.channels;
        let (result, team, made) = WarpGroup::beside_crew(
            self.block(),
            warps,
            #[cfg_attr(gpu, inline(always))]
            |group| {
                // The other warps may still be reading what the division left in the scratch memory.
                instr::block_barrier();
                let mut crews = Blocks(OfCrews { team, channels, group });
                (work(&mut crews), crews.0.team, crews.0.channels)
            },
        );
        let [channels, bytes, lines] =
            self.0.team.take_back(&team, [made.channels, made.bytes, made.lines]);
        self.0.channels = Made { channels, bytes, lines };
        result
    }
}

impl<'a> Crews<'a> {
    /// The caller's own crew, to divide work among its threads, or to wait for them alone.
    #[cfg_attr(gpu, inline(always))]
    pub fn group(&self) -> &'a WarpGroup {
        self.0.group
    }
}

#[cfg_attr(gpu, inlined)]
impl InTeam for OfCrews<'_> {
    const NAMES: Calls = calls!("crews");

    fn team(&self) -> &Team {
        &self.team
    }

    fn team_mut(&mut self) -> &mut Team {
        &mut self.team
    }
}

#[cfg_attr(gpu, inlined)]
impl MakesChannels for OfCrews<'_> {
    fn channels(&mut self) -> (&mut Team, &mut Made) {
        (&mut self.team, &mut self.channels)
    }
}
