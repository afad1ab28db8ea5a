//! What the threads of some blocks keep in registers in order to wait for each other.

use super::{
    backoff::{Backoff, Waiter},
    barrier::Counters,
    exchange, failure,
};
use crate::{
    abi::Launch,
    instr::{self, Relaxed, Site},
    scopes::{block::Block, position},
};

/// Cycles between heartbeats: about 2 ms.
const HEARTBEAT: u32 = 1 << 22;

/// Consecutive blocks that are all resident, as one of their threads sees them.
#[derive(Debug)]
pub(crate) struct Team {
    pub(super) block: Block,
    pub(super) waiter: Waiter,
    /// The rank of the first block.
    pub(super) first: u32,
    pub(super) blocks: u32,
    pub(super) counters: Counters,
    /// Waits begun in this launch. Wraps past zero.
    pub(super) round: u32,
    /// In polling threads: the counters' value at the end of the last barrier. Only its whole
    /// rounds mean anything.
    pub(super) count: u32,
    /// In thread 0: the tag of the last all-reduce.
    pub(super) tag: u32,
    /// In thread 0: not zero if an earlier failure has left the workspace unfit to wait on.
    pub(super) failed: u32,
    /// In thread 0: the cycle count at the last heartbeat.
    beat: u32,
}

impl Team {
    /// Picks up the state that the last launch left. Nothing here uses a loaded value, so the loads
    /// overlap with the kernel's first stage.
    ///
    /// # Safety
    /// As for [`Grid::new`](super::Grid::new).
    #[inline(always)]
    pub(super) unsafe fn of_grid(launch: Launch, block: Block) -> Self {
        let mut team = Self {
            block,
            waiter: Waiter { launch, backoff: Backoff::Spin },
            first: 0,
            blocks: position::blocks(),
            counters: Counters::of_grid(&launch),
            round: 0,
            count: 0,
            tag: 0,
            failed: 0,
            beat: instr::cycles(),
        };
        team.count = team.counters.resume(team.rank());
        if position::thread() == 0 {
            // Relaxed: the end of the last launch ordered its writes before these.
            team.tag = exchange::tag_word(launch.workspace).read::<Relaxed>();
            team.failed = failure::status(launch.workspace).read::<Relaxed>();
            block.scratch.leave_flag().write::<Relaxed>(0);
        }
        team
    }

    /// The rank of the caller's block in the team.
    #[inline(always)]
    pub(super) fn rank(&self) -> u32 {
        position::block() - self.first
    }

    #[inline(always)]
    pub(super) fn begin_round(&mut self) {
        self.round = self.round.wrapping_add(1);
    }

    /// Has the block leave if the launch is ending. A wait that succeeds at once looks at nothing
    /// else, so this looks now and then. Polling threads call it while they hold back their first poll.
    #[inline(always)]
    pub(super) fn heartbeat(&mut self, now: u32) {
        // One test for both, which cannot move to the kernel's entry and wait there for the load.
        let due = (now.wrapping_sub(self.beat) / HEARTBEAT) | self.failed;
        if (instr::opaque(due) != 0) & (position::thread() == 0) {
            self.beat = now;
            let (launch, first) = (&self.waiter.launch, position::block() == 0);
            if first {
                failure::report_progress(launch, self.round);
            }
            self.leave_unless(!failure::is_ending(launch, first));
        }
    }

    /// If a wait has failed, has the block leave after its closing barrier. Only a failure writes.
    #[inline(always)]
    pub(super) fn leave_unless(&self, passed: bool) {
        if !passed {
            // Relaxed: the closing barrier orders it before the reads in `leave_if_told`.
            self.block.scratch.leave_flag().write::<Relaxed>(1);
        }
    }

    /// Every thread calls this after a wait's closing barrier.
    #[inline(always)]
    pub(super) fn leave_if_told(&self, site: Site) {
        if self.block.scratch.leave_flag().read::<Relaxed>() != 0 {
            self.leave(site);
        }
    }

    /// Reports the current wait as failed, and ends the caller.
    #[inline(always)]
    pub(super) fn leave(&self, site: Site) -> ! {
        let launch = &self.waiter.launch;
        // Opaque, to keep the test away from the kernel's entry.
        let round = if instr::opaque(self.failed) == 0 { self.round.max(1) } else { 0 };
        let (addresses, blocks) = ((launch.workspace, launch.mailbox), (self.first, self.blocks));
        failure::give_up(addresses, blocks, round, launch.deadline_ns, site.what, site.location)
    }
}
