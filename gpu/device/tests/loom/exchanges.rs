//! The protocols whose words vouch for themselves, by a tag or a count. Each runs until it has used a buffer again.

use crate::{
    check::{Check, Protocol},
    machine::Sabotage::{KeepTags, SkipAcks, Tear},
};
use gridsync_device::{
    Global, Grid, Launch, Max, Shared, Sum,
    scope::{Blocks, GridPart},
};

fn check(protocol: Protocol, blocks: u32) -> Check {
    Check { preemptions: 1, polls: 12, executions: 4000, ..Check::new(protocol, blocks) }
}

fn array<const LEN: usize>() -> Shared<u32, LEN> {
    // SAFETY: the model gives every call the same array.
    unsafe { Shared::new() }
}

/// Block 0 sends one element in each round, and reads none. The last block reads it, and sends none.
fn gathers<const LEN: usize>(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    let (rank, last, mut right) = (grid.block().rank(), grid.blocks() - 1, true);
    for round in 1..=3 {
        let mut gather = grid.begin_gather::<u32>(LEN);
        if rank == 0 {
            gather.send(0, round);
        }
        if rank == last {
            gather.receive_with(0..1, |_, seen| right &= seen == round);
        }
    }
    right
}

/// Every block sends, and takes the whole, so there are no acks.
fn whole_gathers(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    (1..=3).fold(true, |right, round| {
        grid.all_gather(*array::<4>(), |_| round);
        right & (0..4).all(|index| array::<4>().get(index) == round)
    })
}

/// A maximum goes to the owners and back. If it `SCATTERS`, it stays with them.
fn maxima_in<const LEN: usize, const SCATTERS: bool>(
    team: &mut Blocks<impl GridPart>,
    rounds: u32,
) -> bool {
    let vector = array::<LEN>();
    (1..=rounds).fold(true, |right, round| {
        (0..LEN).for_each(|index| vector.set(index, 8 * round + team.block_rank()));
        let mut part = 0..LEN;
        if SCATTERS {
            part = team.reduce_scatter(*vector, Max);
        } else {
            team.all_reduce_vector(*vector, Max);
        }
        right & part.all(|index| vector.get(index) == 8 * round + team.blocks() - 1)
    })
}

fn maxima<const LEN: usize, const SCATTERS: bool>(
    grid: &mut Grid,
    _: Global<u32>,
    _: Launch,
) -> bool {
    maxima_in::<LEN, SCATTERS>(grid, 3)
}

fn maxima_of_a_group(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    grid.groups_of(2, |group| maxima_in::<1, false>(group, 2))
}

fn counted_sums(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    (1..=3).fold(true, |right, round| {
        array::<1>().set(0, round);
        grid.all_reduce_vector(*array::<1>(), Sum);
        right & (array::<1>().get(0) == round * grid.blocks())
    })
}

fn binned_sums<const ORDERED: bool>(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    let me = grid.block().rank();
    (1..=3).fold(true, |right, round| {
        if !ORDERED {
            return right & (grid.all_reduce(round, Sum) == 2 * round);
        }
        slots.set(2 * round + me, 1);
        right
            & (grid.all_reduce_and_sync(round, Sum) == 2 * round)
            & (slots.get(2 * round + 1 - me) == 1)
    })
}

/// Block 0 sends a value to the others.
fn elements<const ROUNDS: u32>(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    let (mut channel, sends) = (grid.channel(1, 1..grid.blocks()), grid.block().rank() == 0);
    (1..=ROUNDS).fold(true, |right, round| {
        if sends {
            channel.send(|out| out.set(0, round));
        }
        right & (sends || channel.receive_at([0]) == [round])
    })
}

/// The last block takes the sum of the others' terms.
fn terms(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    let (last, rank) = (grid.blocks() - 1, grid.block().rank());
    let mut channel = grid.sum_channel::<u32>(1, 0..last, last..last + 1, 0);
    (1..=5).fold(true, |right, round| {
        if rank < last {
            channel.send(|out| out.add(0, round));
            return right;
        }
        channel.receive(*array::<1>());
        right & (array::<1>().get(0) == round * last)
    })
}

#[test]
fn a_gather_needs_its_tags_and_its_acks() {
    check(gathers::<1>, 2).holds(".rs", 0, &[Tear, SkipAcks(16)]);
    check(whole_gathers, 2).holds(".rs", 0, &[Tear]);
}

#[test]
fn a_scatter_needs_its_tags_and_its_acks() {
    check(maxima::<1, false>, 2).holds(".rs", 0, &[Tear]);
    check(maxima::<1, true>, 2).holds(".rs", 0, &[Tear, SkipAcks(0)]);
}

/// These are too long to go as tagged words.
#[test]
fn plain_vectors_need_their_barrier() {
    check(gathers::<6145>, 2).holds_by(2);
    check(maxima::<17, true>, 2).holds_by(2);
}

#[test]
fn the_buffers_for_vectors_are_cleared_when_the_tag_wraps() {
    Check { tag: u32::MAX, vectors: true, ..check(maxima_of_a_group, 2) }.holds(
        ".rs",
        2,
        &[KeepTags],
    );
}

#[test]
fn counted_words_need_their_counts() {
    for blocks in [2, 3] {
        check(counted_sums, blocks).holds(".rs", 0, &[Tear]);
    }
}

#[test]
fn bins_need_their_counts_and_order_by_their_fences() {
    let binned = |protocol| Check {
        binned: true,
        preemptions: 2,
        threads: (32, &[0]),
        ..check(protocol, 2)
    };
    binned(binned_sums::<false>).holds(".rs", 0, &[Tear]);
    binned(binned_sums::<true>).holds_by(2);
}

#[test]
fn a_channel_needs_its_tags_or_counts_and_its_acks() {
    for (protocol, blocks) in [(elements::<5> as Protocol, 2), (terms, 2), (terms, 3)] {
        check(protocol, blocks).holds("channel.rs", 0, &[Tear, SkipAcks(0)]);
    }
}

#[test]
fn a_channel_is_cleared_before_a_barrier() {
    check(elements::<1>, 2).holds_by(2);
}
