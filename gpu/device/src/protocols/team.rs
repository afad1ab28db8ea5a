//! What the threads of some blocks keep in registers in order to wait for each other, and the rounds of
//! the [counter](super::counter) and the [tables](super::table) that they go through.
//!
//! Here and in those protocols, a block's threads, its thread 0 and its barrier are those of its [`Party`].

use super::{
    counter::{Barrier, Counters, Lookout},
    table::{self, Table},
};
use crate::{
    abi::{Awaited, Launch, Method, Wait},
    instr::{self, Among, Arithmetic, Party, Relaxed, Site, position},
    memory::scratch::{Row, Scratch},
    wait::{Speakers, Waiter, Watch, crew},
};
use bytemuck::Pod;

/// The first half of a round, if its second has not come. Where tokens are used as they should be, the
/// compiler knows which, and drops every test of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Open {
    Nothing,
    Barrier,
    Table,
    Vector,
}

/// Consecutive blocks that are all resident, as one of their threads sees them.
#[derive(Debug)]
pub(crate) struct Team {
    pub(crate) watch: Watch,
    /// Which blocks they are, and their last wait. Its round wraps past zero.
    pub(super) wait: Wait,
    barrier: Barrier,
    /// 2³² − 1 over the number of blocks.
    reciprocal: u32,
    /// The tag of the last round that had one: in thread 0, or if `tag_is_shared`, in every thread.
    tag: u32,
    /// In a kernel that passes no vectors, the compiler drops this.
    tag_is_shared: bool,
    /// Groups have used tags since. In a kernel that has none, the compiler drops this.
    tag_is_behind: bool,
    pub(super) open: Open,
}

#[cfg_attr(gpu, inlined)]
impl Lookout for Watch {
    fn waiter(&self) -> &Waiter {
        &self.waiter
    }

    fn before_polls(&mut self, now: u32, wait: Wait) {
        let whole = matches!(wait.awaited, Awaited::Grid);
        self.heartbeat(now, if whole { Speakers::First } else { Speakers::InTurn }, wait.round);
    }

    fn after_polls(&self, passed: bool) {
        self.leave_unless(passed);
    }
}

#[cfg_attr(gpu, inlined)]
impl Team {
    /// Picks up the state that the last launch left. Nothing here uses a loaded value, so the loads
    /// overlap with the kernel's first stage.
    ///
    /// # Safety
    /// As for [`Grid::new`](crate::Grid::new).
    pub(crate) unsafe fn of_grid(launch: Launch, scratch: Scratch) -> Self {
        let wait = Wait { awaited: Awaited::Grid, round: 0, first: 0, blocks: position::blocks() };
        let mut team = Self::new(Watch::new(launch, scratch), wait, Counters::of_grid(&launch), 0);
        if position::thread() == 0 {
            // Relaxed: the end of the last launch ordered its writes before this.
            team.tag = table::tag_word(launch.workspace).read::<Relaxed>();
            team.watch.begin();
        }
        team
    }

    /// Divides this team, the grid, and gives the group of `blocks` blocks from `first`. Every thread calls
    /// it, and [`finish`](Self::finish) of the group before the grid's next round.
    #[track_caller]
    pub(crate) fn group(&mut self, first: u32, blocks: u32, site: Site) -> Self {
        self.catch_up(site);
        // Ends the grid's use of the tables, and earlier groups' use of the counters.
        self.sync(site);
        self.tag_is_behind = true;
        let (mut watch, wait) =
            (self.watch, Wait { awaited: Awaited::Group, round: 0, first, blocks });
        // The method for one thread has one counter and one table, which is what a group has.
        let Method { vector_slots, .. } = watch.launch().method;
        watch.waiter.launch.method = Method { vector_slots, ..Method::for_shape(blocks, 1) };
        let counters = Counters::single(watch.launch().workspace, wait, 0);
        Self { tag_is_shared: self.tag_is_shared, ..Self::new(watch, wait, counters, self.tag) }
    }

    fn new(watch: Watch, wait: Wait, counters: Counters, tag: u32) -> Self {
        let barrier = Barrier::resume(counters, position::block() - wait.first);
        Self {
            watch,
            wait,
            barrier,
            reciprocal: u32::MAX / wait.blocks.max(1),
            tag,
            tag_is_shared: false,
            tag_is_behind: false,
            open: Open::Nothing,
        }
    }

    /// Begins to pass the block's part in this team, the grid, to its crew. Every thread of the block calls it.
    /// The crew's threads use the result, and then all call [`take_back`](Self::take_back) with it.
    #[track_caller]
    pub(crate) fn hand_over(&mut self, crew: Party, site: Site) -> Self {
        self.catch_up(site);
        self.expect_no_open_round();
        let state = self.watch.scratch.announce(0, || {
            crew::begin();
            self.state()
        });
        let mut team = Self { watch: self.watch.of(crew), ..*self };
        team.barrier.counters.party = crew;
        team.resume(state);
        team
    }

    /// Waits for the whole block, and goes on from where the crew has got.
    #[track_caller]
    pub(crate) fn take_back(&mut self, lent: &Self) {
        let Party { first, .. } = lent.party();
        if position::thread() < first {
            crew::count_ended();
        } else {
            lent.expect_no_open_round();
        }
        let state = self.watch.scratch.announce(first, || lent.state());
        crew::follow_if_gone();
        self.resume(state);
    }

    /// What thread 0 knows, and the others may not.
    fn state(&self) -> [u32; 4] {
        [self.tag, self.barrier.count, self.wait.round, self.watch.failed]
    }

    fn resume(&mut self, state: [u32; 4]) {
        [self.tag, self.barrier.count, self.wait.round, self.watch.failed] = state;
        self.tag_is_shared = true;
    }

    pub(crate) fn party(&self) -> Party {
        self.watch.scratch.party
    }

    /// The rank of the caller's block in the team.
    pub(crate) fn rank(&self) -> u32 {
        position::block() - self.wait.first
    }

    pub(crate) fn blocks(&self) -> u32 {
        self.wait.blocks
    }

    /// `count`, which is below 2³¹, over the number of blocks, rounded up. LLVM moves this out of a loop, as it
    /// does not a division.
    pub(crate) fn per_block(&self, count: u32) -> u32 {
        // Short of the rounded-down quotient by at most one.
        let rough = ((u64::from(count) * u64::from(self.reciprocal)) >> 32) as u32;
        let rest = count - rough * self.blocks();
        rough + u32::from(rest > 0) + u32::from(rest > self.blocks())
    }

    /// Tells the simulator which collective the caller's call at `site` is.
    pub(crate) fn declare<T, O>(&self, kind: &'static str, len: usize, site: Site) {
        let _at = instr::attribute(site);
        let among = match self.wait.awaited {
            _ if self.party().is_crew => Among::Crews,
            Awaited::Grid => Among::Grid,
            _ => Among::Blocks { first: self.wait.first, count: self.wait.blocks },
        };
        instr::begin_collective::<T, O>(among, kind, len);
    }

    #[track_caller]
    fn begin_round(&mut self) {
        self.expect_no_open_round();
        self.wait.round = self.wait.round.wrapping_add(1);
    }

    #[track_caller]
    fn expect_no_open_round(&self) {
        // A second arrival would count for a block that has not come.
        assert!(
            self.open == Open::Nothing,
            "an earlier arrival was forgotten, and never waited for"
        );
    }

    /// Polling threads call it while they hold back their first poll.
    pub(super) fn heartbeat(&mut self, now: u32) {
        self.watch.before_polls(now, self.wait);
    }

    /// Every thread calls this after a wait's closing barrier.
    pub(super) fn leave_if_told(&self, site: Site) {
        self.watch.leave_if_told(self.wait, site);
    }

    /// The whole barrier.
    #[track_caller]
    pub(crate) fn sync(&mut self, site: Site) {
        let since = self.arrive(site);
        self.wait(since, site);
    }

    /// The barrier's steps 1 and 2. Gives the polling threads the cycle count at the arrival.
    #[track_caller]
    pub(crate) fn arrive(&mut self, site: Site) -> u32 {
        let _at = instr::attribute(site);
        self.begin_round();
        self.open = Open::Barrier;
        self.barrier.arrive(self.rank(), self.blocks(), || self.watch.scratch.is_leaving())
    }

    /// Steps 3 and 4.
    pub(crate) fn wait(&mut self, since: u32, site: Site) {
        let _at = instr::attribute(site);
        self.wait_or_be_told(since, site);
        self.leave_if_told(site);
    }

    /// As [`wait`](Self::wait), but if that fails the block is only told to leave.
    pub(super) fn wait_or_be_told(&mut self, since: u32, site: Site) {
        let _at = instr::attribute(site);
        self.open = Open::Nothing;
        let waiting = self.watch.begin_wait(self.wait, site);
        self.barrier.wait((self.rank(), self.blocks()), since, self.wait, &mut self.watch);
        waiting.end();
    }

    /// Begins a round that uses a table. Every thread calls it, and a block barrier follows.
    #[track_caller]
    pub(super) fn begin_table_round(&mut self, site: Site) {
        self.catch_up(site);
        self.begin_round();
        let before = self.tag;
        if self.party().thread() == 0 && self.blocks() > 1 {
            if self.tag == u32::MAX {
                self.clear_slots();
                self.tag = 0;
            }
            self.tag += 1;
            self.watch.scratch.put(Row::TAG, 0, self.tag);
        }
        // In thread 0 too, or ptxas would take the tag to differ among lanes, and every later test of it to diverge.
        if self.tag_is_shared && self.blocks() > 1 {
            self.tag = before.wrapping_add(1).max(1);
        }
    }

    /// Begins a round that passes a vector, and gives its tag. Every thread calls it. One that `speaks` first calls
    /// `speak` with the tag.
    #[track_caller]
    pub(super) fn next_vector_tag(
        &mut self,
        site: Site,
        speaks: bool,
        speak: impl FnOnce(&Self, u32),
    ) -> u32 {
        self.catch_up(site);
        self.begin_round();
        // One branch passes all three rare cases, as each would cost some 35 cycles. Opaque, or LLVM parts them again.
        if instr::opaque(u32::from(speaks | !self.tag_is_shared | (self.tag == u32::MAX))) != 0 {
            instr::rarely();
            if !self.tag_is_shared {
                self.tag = self.watch.scratch.announce(0, || self.tag);
            }
            if self.tag == u32::MAX {
                if self.party().thread() == 0 {
                    self.clear_slots();
                }
                self.party().barrier();
                self.tag = 0;
            }
            if speaks {
                speak(self, self.tag + 1);
            }
        }
        self.tag_is_shared = true;
        self.tag += 1;
        self.tag
    }

    /// The round's table. Its tag is good until the round's closing barrier.
    pub(super) fn table<T>(&self) -> Table {
        Table::new::<T>(self.watch.launch(), self.wait, self.watch.scratch.get(Row::TAG, 0))
    }

    /// Polls one column until its value has come. `None` if the wait failed.
    pub(super) fn await_column<T: Pod>(&self, table: Table, column: u32) -> Option<T> {
        let (copy, mut value) = (self.rank() & (table.copies - 1), None);
        self.watch.waiter.until(self.wait, || {
            value = table.read(copy, column);
            value.is_some()
        });
        value
    }

    /// Leaves the last tag for the grid or the next launch. Every thread calls it, after the team's
    /// last round.
    pub(crate) fn finish(&self) {
        assert!(self.open != Open::Vector, "an all-gather was forgotten, and never received");
        if self.party().thread() != 0 || self.rank() != 0 {
            return;
        }
        if self.open == Open::Table && self.blocks() > 1 {
            // The round's token was forgotten, so nothing has yet shown that the others have published.
            let table = self.table::<u32>();
            let site = Site::here("the wait for a forgotten reduction");
            for column in 0..self.blocks() {
                self.watch
                    .waiter
                    .until_or_end(self.wait, site, || table.read::<u32>(0, column).is_some());
            }
        }
        // Relaxed: if the tag has grown, every block has read the old one, as it has since either
        // published or crossed the barrier that began this group.
        table::tag_word(self.watch.launch().workspace)
            .combine::<Relaxed>(Arithmetic::Max, self.tag);
    }

    /// If there have been groups, waits for them all to end, and takes the highest of their tags.
    /// Every thread calls it.
    #[track_caller]
    fn catch_up(&mut self, site: Site) {
        if self.tag_is_behind {
            (self.tag_is_behind, self.tag_is_shared) = (false, false);
            self.sync(site);
            if self.party().thread() == 0 {
                // Relaxed: the barrier has ordered each group's `finish` before this.
                let saved = table::tag_word(self.watch.launch().workspace).read::<Relaxed>();
                self.tag = self.tag.max(saved);
            }
        }
    }

    /// Thread 0 calls it when the tags have run out.
    fn clear_slots(&self) {
        let Launch { workspace, mailbox, deadline_ns, method, .. } = *self.watch.launch();
        let Wait { awaited, round, first, blocks } = self.wait;
        // If this fails, the block leaves when the round ends. A way out here would have ptxas load the
        // report's arguments in every round.
        self.watch.leave_unless(table::clear_slots(
            (workspace, mailbox),
            (deadline_ns, method.vector_slots),
            (awaited, round),
            (first, blocks),
        ));
    }
}
