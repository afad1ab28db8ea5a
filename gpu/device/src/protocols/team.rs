//! What the threads of some blocks keep in registers in order to wait for each other: their place in the rounds of the
//! [counter](super::counter), and their [tag](super::tagged).
//!
//! Here and in the protocols, a block's threads, its thread 0 and its barrier are those of its [`Party`].

use super::{
    counter::{Barrier, Counters, Lookout},
    round::{Round, Voice},
    table::Table,
    wrap::{self, tag_word},
};
use crate::{
    abi::{Awaited, Launch, Method, Wait, workspace},
    instr::{self, Among, Arithmetic, Party, Relaxed, Site, position},
    memory::scratch::{Row, Scratch},
    wait::{Near, Waiter, Watch, crew},
};
use core::ops::Range;

/// The first half of a round, if its second has not come. Where tokens are used as they should be, the
/// compiler knows which, and drops every test of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Open {
    Nothing,
    Barrier,
    /// That of a reduction, whose value has so many words.
    Table {
        words: u8,
    },
    Vector,
}

/// Consecutive blocks that are all resident, as one of their threads sees them.
#[derive(Debug)]
pub(crate) struct Team {
    pub(crate) watch: Watch,
    /// Which blocks they are, and their last wait. Its round wraps past zero.
    pub(super) wait: Wait,
    barrier: Barrier,
    /// The tag of the last round that had one, unless it is not yet shared. It is the same in every thread, as ptxas can see.
    tag: u32,
    tag_is_shared: bool,
    /// In thread 0: the highest tag that it has read, and the one that it has read since. Nothing waits for that load.
    unshared: (u32, u32),
    /// Groups have used tags since. In a kernel that has none, the compiler drops this.
    tag_is_behind: bool,
    /// The [`tag_word`] in which the last groups leave theirs. Two take turns, as the next may end before a slow block
    /// has read it.
    groups_word: u32,
    /// Whether any round has had a tag.
    has_tagged: bool,
    /// Whether any has used [bins](super::bins).
    pub(super) has_binned: bool,
    pub(super) open: Open,
}

#[cfg_attr(gpu, inlined)]
impl Lookout for Watch {
    fn waiter(&self) -> &Waiter {
        &self.waiter
    }

    fn before_polls(&mut self, now: u32, wait: Wait) {
        self.heartbeat(now, wait, wait.round);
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
        team.unshared.1 = team.watch.begin();
        team
    }

    /// Divides this team, the grid, and gives the group of `blocks` blocks from `first`. Every thread calls
    /// it, and [`finish`](Self::finish) of the group before the grid's next round.
    #[track_caller]
    pub(crate) fn group(&mut self, first: u32, blocks: u32, site: Site) -> Self {
        // Ends the grid's use of the tables, and earlier groups' use of the counters.
        self.sync(site);
        self.take_groups_tag();
        (self.tag_is_behind, self.groups_word) = (true, 3 - self.groups_word);
        let (mut watch, wait) =
            (self.watch, Wait { awaited: Awaited::Group, round: 0, first, blocks });
        // The method for one thread has one counter and one table, which is what a group has.
        let Method { vector_slots, .. } = watch.launch().method;
        watch.waiter.launch.method = Method { vector_slots, ..Method::for_shape(blocks, 1) };
        let counters = Counters::single(watch.launch().workspace, wait, 0);
        let Self { tag, tag_is_shared, groups_word, unshared, .. } = *self;
        Self { tag_is_shared, groups_word, unshared, ..Self::new(watch, wait, counters, tag) }
    }

    fn new(watch: Watch, wait: Wait, counters: Counters, tag: u32) -> Self {
        let barrier = Barrier::resume(counters, position::block() - wait.first);
        Self {
            watch,
            wait,
            barrier,
            tag,
            tag_is_shared: false,
            tag_is_behind: false,
            groups_word: 1,
            unshared: (0, 0),
            has_tagged: false,
            has_binned: false,
            open: Open::Nothing,
        }
    }

    /// Begins to pass the block's part in this team, the grid, to its crew. Every thread of the block calls it.
    /// The crew's threads use the result, and then all call [`take_back`](Self::take_back) with it.
    #[track_caller]
    pub(crate) fn hand_over(&mut self, crew: Party, site: Site) -> Self {
        self.catch_up(site);
        self.expect_no_open_round();
        self.share_tag();
        let state = self.watch.scratch.announce(0, || {
            crew::begin();
            self.state()
        });
        let mut team = Self { watch: self.watch.of(crew), ..*self };
        team.barrier.counters.party = crew;
        team.resume(state);
        team
    }

    /// Waits for the whole block, and goes on from where the crew has got. Gives every thread the crew's `news`.
    #[track_caller]
    pub(crate) fn take_back(&mut self, lent: &Self, news: [u32; 3]) -> [u32; 3] {
        let Party { first, .. } = lent.party();
        if position::thread() < first {
            crew::count_ended();
        } else {
            lent.expect_no_open_round();
        }
        let [state @ .., x, y, z] = self.watch.scratch.announce(first, || {
            let [a, b, c, d, e] = lent.state();
            [a, b, c, d, e, news[0], news[1], news[2]]
        });
        crew::follow_if_gone();
        self.resume(state);
        [x, y, z]
    }

    /// What thread 0 knows, and the others may not.
    fn state(&self) -> [u32; 5] {
        [self.tag, self.barrier.count, self.wait.round, self.watch.failed, self.has_binned.into()]
    }

    fn resume(&mut self, state: [u32; 5]) {
        [self.tag, self.barrier.count, self.wait.round, self.watch.failed, _] = state;
        self.has_binned = state[4] != 0;
        (self.tag_is_shared, self.has_tagged) = (true, true);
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
        let rough =
            ((u64::from(count) * u64::from(self.watch.launch().method.reciprocal)) >> 32) as u32;
        let rest = count - rough * self.blocks();
        rough + u32::from(rest > 0) + u32::from(rest > self.blocks())
    }

    /// The part of `0..len` that falls to the block `rank`, where `len` is below 2³¹. It starts on an even index,
    /// so that 16-bit elements travel in pairs.
    pub(crate) fn range_of(&self, rank: u32, len: u32) -> Range<u32> {
        let each = 2 * self.per_block(len.div_ceil(2));
        (rank * each).min(len)..((rank + 1) * each).min(len)
    }

    /// The slots that the team has in a buffer for vectors.
    pub(super) fn slots(&self) -> u32 {
        self.blocks() * self.watch.launch().method.vector_slots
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
        self.watch.leave_if_told(self.wait, site);
    }

    /// As [`wait`](Self::wait), but if that fails the block is only told to leave.
    pub(super) fn wait_or_be_told(&mut self, since: u32, site: Site) {
        let _at = instr::attribute(site);
        self.open = Open::Nothing;
        let waiting = self.watch.begin_wait(self.wait, site);
        self.barrier.wait((self.rank(), self.blocks()), since, self.wait, &mut self.watch);
        waiting.end();
    }

    /// An arrival at the barrier with no wait, which tells whether the block's is the last. Every block of the team makes it, and no
    /// round follows.
    #[track_caller]
    pub(crate) fn arrive_last(&mut self, site: Site) -> bool {
        let _at = instr::attribute(site);
        self.begin_round();
        let (scratch, counters) = (self.watch.scratch, self.barrier.counters);
        let completes = || counters.completes(self.rank(), self.blocks());
        let is_last =
            scratch.announce(0, || u32::from(Voice::of(scratch).say(completes) == Some(true)));
        self.watch.leave_if_told(self.wait, site);
        is_last != 0
    }

    /// Begins a round that has a tag. Every thread calls it.
    #[track_caller]
    pub(super) fn begin(&mut self, site: Site) -> Round<'_> {
        self.catch_up(site);
        self.begin_round();
        // One branch passes both rare cases. The tests within are opaque, or LLVM would part them again.
        if !self.tag_is_shared | (self.tag == u32::MAX) {
            instr::rarely();
            self.tag_is_shared = instr::opaque(self.tag_is_shared.into()) != 0;
            self.share_tag();
            if instr::opaque(self.tag) == u32::MAX {
                instr::rarely();
                self.start_tags_again();
            }
        }
        (self.tag, self.tag_is_shared, self.has_tagged) = (self.tag + 1, true, true);
        self.round(site)
    }

    /// The round that has begun.
    pub(super) fn round(&mut self, site: Site) -> Round<'_> {
        Round::new(&mut self.watch, self.wait, self.tag, site)
    }

    /// Tells every thread what only thread 0 has read. They all call it.
    fn share_tag(&mut self) {
        if !self.tag_is_shared {
            // SAFETY: the launcher provides each table, and has written it before any kernel that uses what this gives.
            let near = |table| unsafe { instr::near_pages(self.watch.launch().workspace + table) };
            self.watch.near = Near {
                vectors: near(workspace::NEAR_PAGES),
                tables: near(workspace::NEAR_TABLE_PAGES),
            };
            if self.party().thread() == 0 {
                self.watch.scratch.put(
                    Row::TAG,
                    0,
                    self.tag.max(self.unshared.0).max(self.unshared.1),
                );
            }
            self.party().barrier();
            (self.tag, self.tag_is_shared) = (self.watch.scratch.get(Row::TAG, 0), true);
            self.unshared = (0, 0);
        }
    }

    /// Leaves the last tag for the grid or the next launch. Every thread calls it, after the team's
    /// last round.
    pub(crate) fn finish(&mut self) {
        assert!(self.open != Open::Vector, "an all-gather was forgotten, and never received");
        if self.party().thread() != 0 || self.rank() != 0 || !self.has_tagged {
            return;
        }
        if let (Open::Table { words }, 2..) = (self.open, self.blocks()) {
            // The round's token was forgotten, so nothing has yet shown that the others have published.
            let site = Site::here("the wait for a forgotten reduction");
            let table = Table::of(&self.round(site), words.into());
            for column in 0..self.blocks() {
                self.watch.waiter.until_or_end(self.wait, site, || table.has(column));
            }
        }
        // Relaxed: if the tag has grown, every block has read the old one, as it has since either
        // published or crossed the barrier that began this group.
        let note = |word| {
            tag_word(self.watch.launch().workspace, word)
                .combine::<Relaxed>(Arithmetic::Max, self.tag)
        };
        note(0);
        if matches!(self.wait.awaited, Awaited::Group) {
            note(self.groups_word);
        }
    }

    /// If there have been groups, waits for them all to end, and goes on from their tags. Every thread calls it.
    #[track_caller]
    fn catch_up(&mut self, site: Site) {
        if self.tag_is_behind {
            self.sync(site);
            self.take_groups_tag();
        }
    }

    fn take_groups_tag(&mut self) {
        if self.tag_is_behind {
            (self.tag_is_behind, self.tag_is_shared) = (false, false);
            if self.party().thread() == 0 {
                // Relaxed: a barrier has ordered each group's `finish` before this.
                let saved =
                    tag_word(self.watch.launch().workspace, self.groups_word).read::<Relaxed>();
                self.unshared = (self.unshared.0.max(self.unshared.1), saved);
            }
        }
    }

    /// Every thread calls it when the tags have run out.
    fn start_tags_again(&mut self) {
        let Launch { workspace, mailbox, deadline_ns, method, .. } = *self.watch.launch();
        let Wait { awaited, round, first, blocks } = self.wait;
        self.party().barrier();
        // If this fails, the block leaves when the round ends. A way out here would have ptxas load the
        // report's arguments in every round.
        if self.party().thread() == 0 {
            let (addresses, limits) = ((workspace, mailbox), (deadline_ns, method.vector_slots));
            self.watch.leave_unless(wrap::clear_slots(
                addresses,
                limits,
                (awaited, round),
                (first, blocks),
            ));
        }
        self.party().barrier();
        self.tag = 0;
    }
}
