//! What a team does when its tags have run out, once in 2³² rounds: it clears its slots between two barriers.

use super::{annex, counter::Counters, table, tagged::Slots, wire::Wire};
use crate::{
    abi::{
        Annex, Awaited, Wait,
        workspace::{self, ROUND, TILE, TILES, VECTOR_SLOTS},
    },
    instr::{Party, Relaxed, position},
    memory::{Atomic, Indices, scratch::Header},
    wait::Waiter,
};

/// With no launcher, the tables begin at this offset in the workspace, of which the rest is not there.
pub(super) const OWN_TABLES: u64 = workspace::STRIPES;

/// Word 0 has the last tag of any round, for the next launch. Words 1 and 2 have that of some groups, for their grid.
#[cfg_attr(gpu, inline(always))]
pub(super) fn tag_word(workspace: u64, which: u32) -> Atomic<u32> {
    // SAFETY: the launcher provides the words, and they are only accessed through this function.
    unsafe { Atomic::at(workspace + workspace::TAG + u64::from(4 * which)) }
}

/// Thread 0 of each of the team's blocks calls it, while the rest wait at the barrier. False if a wait failed. The
/// arguments are all scalars, so a caller needs no stack. With no launcher, `mailbox` is zero.
#[cold]
#[inline(never)]
pub(super) fn clear_slots(
    (workspace, mailbox): (u64, u64),
    (deadline_ns, vector_slots): (u64, u32),
    (awaited, round): (Awaited, u32),
    (first, blocks): (u32, u32),
) -> bool {
    let header = Header { workspace, mailbox, deadline_ns, must_trap: 0 };
    // The caller is the first thread of its party.
    let party = Party { is_crew: false, first: position::thread() };
    let waiter = Waiter { party, has_host: mailbox != 0, ..Waiter::without_handle(header) };
    let (wait, rank) = (Wait { awaited, round, first, blocks }, position::block() - first);
    let mut counters = Counters::single(workspace, wait, 1);
    counters.party = party;
    let count = counters.resume(rank);
    let cross = |rounds: u32| {
        counters.signal(rank, blocks, || false);
        counters.poll(rank, count.wrapping_add(rounds * ROUND), &waiter, wait)
    };
    // The first barrier ends all use of the old slots. The second precedes any use of the new.
    if !cross(1) {
        return false;
    }
    let clear = |slots: Slots, index: usize| {
        slots.each(index as u32, 0u32, |slot, _| slot.write::<Relaxed>(0))
    };
    // The grid clears every slot, as another launch may have another shape. In a group, each block clears its cell of the
    // tables, and its stretch of the buffers for vectors.
    let (whole, block) = (matches!(awaited, Awaited::Grid), position::block());
    let [tables, vectors] = match waiter.has_host {
        true => [Annex::Tables, Annex::Vectors].map(|it| annex::if_any(mailbox, it)),
        false => [workspace + OWN_TABLES, 0],
    };
    let end = if whole { TILES * TILE } else { block + 1 };
    for cell in Indices::new(block, blocks, if tables == 0 { 0 } else { end as usize }) {
        table::each_slot(tables, cell as u32, clear);
    }
    let (start, step, end) = match block * vector_slots {
        _ if vectors == 0 => (0, 1, 0),
        _ if whole => (rank, blocks, VECTOR_SLOTS),
        start => (start, 1, start + vector_slots),
    };
    for index in Indices::new(start, step, end as usize) {
        for turn in 0..2 {
            let wire = Wire::at(vectors, turn, 0, 0);
            clear(wire.results, index);
            clear(wire.inbox, index);
        }
    }
    if whole && rank == 0 {
        (0..3).for_each(|which| tag_word(workspace, which).write::<Relaxed>(0));
    }
    cross(2)
}
