//! The tables through which blocks exchange values.
//!
//! Each 32-bit word of a value is written in one 64-bit access together with the round's tag, so it
//! needs no fence. Two tables take turns: a block writes round r + 2 only after reading every block's
//! r + 1, which each wrote after reading r.
//!
//! Tags carry over from launch to launch and only grow, so an old slot never matches. Before they
//! would wrap, the blocks clear their slots between two barriers, and start again from 1. Groups use
//! their own columns and count their own tags, and the grid goes on from the highest.

use super::{
    backoff::{Backoff, Waiter},
    barrier::Counters,
    team::Team,
};
use crate::{
    abi::{
        Awaited, Launch, MAX_WORDS, Method, Wait,
        workspace::{self, RELAY_SLOTS, ROUND, TABLE_SLOTS},
    },
    instr::{Arithmetic, Relaxed, Release, Site},
    scopes::{
        memory::Atomic,
        position::{self, Indices},
        reduce::words,
    },
};
use bytemuck::Pod;

/// Slot `index` of the two tables together.
#[inline(always)]
fn slot(workspace: u64, index: u32) -> Atomic<u64> {
    // SAFETY: within the workspace, by `Method::suits`, and only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TABLES + 8 * u64::from(index)) }
}

/// The tag of the last all-reduce.
#[inline(always)]
pub(super) fn tag_word(workspace: u64) -> Atomic<u32> {
    // SAFETY: the launcher provides the word, and it is only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TAG) }
}

/// One round's table: a row for each word of each copy, and a column for each block.
#[derive(Clone, Copy)]
pub(super) struct Table {
    workspace: u64,
    pub(super) tag: u32,
    /// The first column's slot in the first row.
    origin: u32,
    pub(super) columns: u32,
    pitch: u32,
    pub(super) copies: u32,
}

impl Table {
    /// The first level of a relay: one copy of the `1 << log2` columns that hold `rank`'s.
    #[inline(always)]
    pub(super) fn around(self, rank: u32, log2: u32) -> Self {
        let first = rank >> log2 << log2;
        Self {
            origin: self.origin + first,
            columns: (self.columns - first).min(1 << log2),
            copies: 1,
            ..self
        }
    }

    /// The second level, with a column for each `1 << log2` blocks. Only the grid has one.
    #[inline(always)]
    pub(super) fn of_relays(self, log2: u32) -> Self {
        let columns = ((self.columns - 1) >> log2) + 1;
        Self {
            origin: self.origin + TABLE_SLOTS - RELAY_SLOTS,
            columns,
            pitch: workspace::pitch(columns),
            ..self
        }
    }

    #[inline(always)]
    pub(super) fn slot<T>(self, copy: u32, word: usize, rank: u32) -> Atomic<u64> {
        let row = copy * words::count::<T>() as u32 + word as u32;
        slot(self.workspace, self.origin + row * self.pitch + rank)
    }

    /// One column's value, if it has all come.
    #[inline(always)]
    fn read<T: Pod>(self, copy: u32, column: u32) -> Option<T> {
        let mut stale = 0;
        let value = words::assemble(|word| {
            let seen = self.slot::<T>(copy, word, column).read::<Relaxed>();
            stale |= (seen >> 32) as u32 ^ self.tag;
            seen as u32
        });
        (stale == 0).then_some(value)
    }

    /// Writes the block's slot in one copy, if there is such a copy. The tag makes the new word the
    /// larger, and under polling a `red` lands sooner than a store.
    #[inline(always)]
    pub(super) fn publish<T: Pod, const ORDERED: bool>(self, copy: u32, rank: u32, total: T) {
        if copy >= self.copies {
            return;
        }
        for word in 0..words::count::<T>() {
            let tagged = u64::from(self.tag) << 32 | u64::from(words::word(total, word));
            let slot = self.slot::<T>(copy, word, rank);
            if ORDERED && word == 0 {
                // Release: publishes what the block wrote before its last barrier. Pairs with the
                // fence in `Team::gather` or `Team::relay`.
                slot.combine::<Release>(Arithmetic::Max, tagged);
            } else {
                slot.combine::<Relaxed>(Arithmetic::Max, tagged);
            }
        }
    }
}

impl Team {
    /// Begins a round that uses a table. Every thread calls it, and a block barrier follows.
    #[inline(always)]
    pub(super) fn begin_table_round(&mut self, site: Site) {
        self.catch_up(site);
        self.begin_round();
        if position::thread() == 0 && self.blocks() > 1 {
            self.next_tag();
        }
    }

    /// The round's table. Its tag is good until the round's closing barrier.
    #[inline(always)]
    pub(super) fn table<T>(&self) -> Table {
        let (launch, tag) = (self.watch.launch(), self.watch.block.scratch.tag());
        Table {
            workspace: launch.workspace,
            tag,
            origin: (tag & 1) * TABLE_SLOTS + self.wait.first,
            columns: self.blocks(),
            pitch: workspace::pitch(position::blocks()),
            copies: (launch.method.table_copies
                / const { words::count::<T>().next_power_of_two() as u32 })
            .max(1),
        }
    }

    /// Polls one column until its value has come. `None` if the wait failed.
    #[inline(always)]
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
    #[inline(always)]
    pub(super) fn save_tag(&self) {
        if position::thread() == 0 && self.rank() == 0 {
            // Relaxed: if the tag has grown, every block has read the old one, as it has since either
            // published or crossed the barrier that began this group.
            tag_word(self.watch.launch().workspace).combine::<Relaxed>(Arithmetic::Max, self.tag);
        }
    }

    /// If there have been groups, waits for them all to end, and takes the highest of their tags.
    /// Every thread calls it.
    #[inline(always)]
    pub(super) fn catch_up(&mut self, site: Site) {
        if self.tag_is_behind {
            self.tag_is_behind = false;
            self.sync(site);
            if position::thread() == 0 {
                // Relaxed: the barrier has ordered each group's `save_tag` before this.
                self.tag = self.tag.max(tag_word(self.watch.launch().workspace).read::<Relaxed>());
            }
        }
    }

    /// Passes the round's tag to the block.
    #[inline(always)]
    fn next_tag(&mut self) {
        if self.tag == u32::MAX {
            let Launch { workspace, mailbox, deadline_ns, .. } = *self.watch.launch();
            let Wait { awaited, round, first, blocks } = self.wait;
            // If this fails, the block leaves when the round ends. A way out here would have ptxas load the
            // report's arguments in every round.
            self.watch.leave_unless(clear_tables(
                (workspace, mailbox),
                deadline_ns,
                (awaited, round),
                (first, blocks),
            ));
            self.tag = 0;
        }
        self.tag += 1;
        self.watch.block.scratch.set_tag(self.tag);
    }
}

/// Happens once in 2³² rounds. Thread 0 of each of the team's blocks does it, while the rest wait at
/// the barrier. False if a wait failed. The arguments are all scalars, so a caller needs no stack.
#[cold]
#[inline(never)]
fn clear_tables(
    (workspace, mailbox): (u64, u64),
    deadline_ns: u64,
    (awaited, round): (Awaited, u32),
    (first, blocks): (u32, u32),
) -> bool {
    let method = Method::for_shape(1, 1);
    let launch = Launch { workspace, mailbox, deadline_ns, method, must_trap: 0 };
    let waiter = Waiter { launch, backoff: Backoff::Spin };
    let (wait, rank) = (Wait { awaited, round, first, blocks }, position::block() - first);
    let counters = Counters::single(workspace, wait, 1);
    let count = counters.resume(rank);
    let cross = |rounds: u32| {
        counters.signal(rank, blocks);
        counters.poll(rank, count.wrapping_add(rounds * ROUND), &waiter, wait)
    };
    // The first barrier ends all use of the old slots. The second precedes any use of the new.
    if !cross(1) {
        return false;
    }
    // The grid clears every slot, as another launch may have another shape. In a group, each block
    // clears its column of the one copy.
    let whole = matches!(awaited, Awaited::Grid);
    let pitch = workspace::pitch(position::blocks());
    let (step, end) = if whole { (blocks, TABLE_SLOTS) } else { (pitch, MAX_WORDS as u32 * pitch) };
    for index in Indices::new(position::block(), step, end as usize) {
        slot(workspace, index as u32).write::<Relaxed>(0);
        slot(workspace, TABLE_SLOTS + index as u32).write::<Relaxed>(0);
    }
    if whole && rank == 0 {
        tag_word(workspace).write::<Relaxed>(0);
    }
    cross(2)
}
