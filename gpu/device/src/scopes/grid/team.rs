//! What the threads of some blocks keep in registers in order to wait for each other.

use super::{
    barrier::Counters,
    table,
    watch::{Speakers, Watch},
};
use crate::{
    abi::{Awaited, Launch, Method, Wait},
    instr::{Relaxed, Site},
    scopes::{block::Block, position},
};

/// Consecutive blocks that are all resident, as one of their threads sees them.
#[derive(Debug)]
pub(crate) struct Team {
    pub(super) watch: Watch,
    /// Which blocks they are, and their last wait. Its round wraps past zero.
    pub(super) wait: Wait,
    pub(super) counters: Counters,
    /// In polling threads: the counters' value at the end of the last barrier. Only its whole
    /// rounds mean anything.
    pub(super) count: u32,
    /// In thread 0: the tag of the last all-reduce.
    pub(super) tag: u32,
    /// Groups have used tags since. In a kernel that has none, the compiler drops this.
    pub(super) tag_is_behind: bool,
}

impl Team {
    /// Picks up the state that the last launch left. Nothing here uses a loaded value, so the loads
    /// overlap with the kernel's first stage.
    ///
    /// # Safety
    /// As for [`Grid::new`](super::Grid::new).
    #[inline(always)]
    pub(super) unsafe fn of_grid(launch: Launch, block: Block) -> Self {
        let wait = Wait { awaited: Awaited::Grid, round: 0, first: 0, blocks: position::blocks() };
        let mut team = Self::new(Watch::new(launch, block), wait, Counters::of_grid(&launch), 0);
        if position::thread() == 0 {
            // Relaxed: the end of the last launch ordered its writes before this.
            team.tag = table::tag_word(launch.workspace).read::<Relaxed>();
            team.watch.begin();
        }
        team
    }

    /// The group of `blocks` blocks from `first`, straight after a barrier of this team, the grid.
    #[inline(always)]
    pub(super) fn group(&self, first: u32, blocks: u32) -> Self {
        let (mut watch, wait) =
            (self.watch, Wait { awaited: Awaited::Group, round: 0, first, blocks });
        // The method for one thread has one counter and one table, which is what a group has.
        watch.waiter.launch.method = Method::for_shape(blocks, 1);
        Self::new(watch, wait, Counters::single(watch.launch().workspace, wait, 0), self.tag)
    }

    #[inline(always)]
    fn new(watch: Watch, wait: Wait, counters: Counters, tag: u32) -> Self {
        let count = counters.resume(position::block() - wait.first);
        Self { watch, wait, counters, count, tag, tag_is_behind: false }
    }

    /// The rank of the caller's block in the team.
    #[inline(always)]
    pub(super) fn rank(&self) -> u32 {
        position::block() - self.wait.first
    }

    #[inline(always)]
    pub(super) fn blocks(&self) -> u32 {
        self.wait.blocks
    }

    #[inline(always)]
    pub(super) fn begin_round(&mut self) {
        self.wait.round = self.wait.round.wrapping_add(1);
    }

    /// Polling threads call it while they hold back their first poll.
    #[inline(always)]
    pub(super) fn heartbeat(&mut self, now: u32) {
        let whole = matches!(self.wait.awaited, Awaited::Grid);
        let speakers = if whole { Speakers::First } else { Speakers::InTurn };
        self.watch.heartbeat(now, speakers, self.wait.round);
    }

    /// Every thread calls this after a wait's closing barrier.
    #[inline(always)]
    pub(super) fn leave_if_told(&self, site: Site) {
        self.watch.leave_if_told(self.wait, site);
    }
}
