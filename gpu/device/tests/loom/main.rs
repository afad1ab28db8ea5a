//! The protocols across blocks under a weak memory model. Each is checked as shipped, and then with
//! each of its releases and acquires made relaxed in turn, which must break it. One that has none must break by a [`Sabotage`].

mod check;
mod exchanges;
mod machine;

use check::Check;
use gridsync_device::{
    Global, Grid, GridBarrier, LastBlock, Launch, Relaxed, Sum, Tasks, abi::workspace::ROUND,
};
use machine::Sabotage;

/// Each thread writes a slot, crosses, and reads the next block's. Two sets of slots take turns.
fn ring<const ROUNDS: u32>(
    grid: &mut Grid,
    slots: Global<u32>,
    cross: impl Fn(&mut Grid, u32) -> bool,
) -> bool {
    let (me, all) = (grid.thread_rank(), grid.threads());
    let next = (me + grid.block().threads() as usize) % all;
    (1..=ROUNDS).fold(true, |right, round| {
        let set = round as usize % 2 * all;
        slots.set(set + me, round);
        right & cross(grid, round) & (slots.get(set + next) == round)
    })
}

fn barriers<const ROUNDS: u32>(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    ring::<ROUNDS>(grid, slots, |grid, round| {
        if round % 2 == 0 {
            grid.sync()
        } else {
            grid.arrive().wait()
        }
        true
    })
}

/// The last two blocks meet on words of their own. For the last round they make the
/// barrier anew, as the next launch would.
fn own_barriers(grid: &mut Grid, buffer: Global<u32>, _: Launch) -> bool {
    let Some(me) = (grid.block().rank() as usize + 2).checked_sub(grid.blocks() as usize) else {
        return true;
    };
    // SAFETY: only these barriers use the words, one after the other.
    let new = || unsafe { GridBarrier::new(buffer.part(8, 2), 2) };
    let mut barrier = new();
    (1..=3).fold(true, |right, round| {
        let set = round as usize % 2 * 2;
        buffer.set(set + me, round);
        if round == 3 {
            new().arrive().wait()
        } else {
            barrier.sync()
        }
        right & (buffer.get(set + 1 - me) == round)
    })
}

fn ordering_reductions<const ROUNDS: u32>(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    ring::<ROUNDS>(grid, slots, |grid, round| {
        grid.all_reduce_and_sync(round, Sum) == round * grid.blocks()
    })
}

/// Values of two words, which could tear. From the third round on, each slot is reused.
fn plain_reductions<const ROUNDS: u64>(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    (1..=ROUNDS).fold(true, |right, round| {
        let value = round << 32 | round;
        right & (grid.all_reduce(value, Sum) == value * u64::from(grid.blocks()))
    })
}

fn narrow_reductions(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    (1..=2)
        .fold(true, |right, round| right & (grid.all_reduce(round, Sum) == round * grid.blocks()))
}

/// Blocks 0 and 1 make the ring check as a group, while any other goes on alone.
fn group_barriers(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    let me = grid.thread_rank();
    grid.groups_of(2, |group| {
        (1..=3).fold(true, |right, round| {
            let set = round as usize % 2 * 4;
            slots.set(set + me, round);
            group.sync();
            right & (group.blocks() == 1 || slots.get(set + 1 - me) == round)
        })
    })
}

/// The grid and a group take turns on the tables. With three blocks, the last uses no tags meanwhile.
fn group_reductions(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    let before = grid.all_reduce(1, Sum) == grid.blocks();
    let within = grid.groups_of(2, |group| {
        (2..=3).fold(true, |right, value| {
            right & (group.all_reduce(value, Sum) == value * group.blocks())
        })
    });
    before & within & (grid.all_reduce(4, Sum) == 4 * grid.blocks())
}

fn split_reductions(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    ring::<3>(grid, slots, |grid, round| {
        grid.arrive_with(round, Sum).wait() == round * grid.blocks()
    })
}

fn scans(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    (1..=3u64).fold(true, |right, round| {
        let (value, rank) = (round << 32 | round, grid.thread_rank() as u64);
        let scan = grid.scan(value, Sum);
        right
            & (scan.inclusive == value * (rank + 1))
            & (scan.total == value * u64::from(grid.blocks()))
    })
}

/// The last three blocks stay for none, one and two rounds. Each writes before a round or before it leaves.
fn roster(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    let (me, all) = (grid.block().rank() + 3 - grid.blocks(), grid.blocks() as usize);
    grid.roster(|roster| {
        let mut right = true;
        for round in 0..=me {
            slots.set((me * (me + 1) / 2 + round) as usize, 1);
            if round < me {
                roster.sync();
                let mut others =
                    (round.max(3 - all as u32)..3).map(|other| other * (other + 1) / 2 + round);
                right &= others.all(|slot| slots.get(slot as usize) == 1);
                right &= roster.blocks() == (2 - round).min(all as u32);
            }
        }
        right
    })
}

/// Block 0 waits at a latch for the others, and answers by a flag.
fn signals(grid: &mut Grid, buffer: Global<u32>, _: Launch) -> bool {
    let (me, others) = (grid.thread_rank(), grid.blocks() - 1);
    let mut signals = grid.signals(buffer.part(6, 2));
    buffer.set(me, 1);
    if me == 0 {
        signals.flag(0).set();
        signals.latch(1, others).wait();
        (1..=others).all(|other| buffer.get(other as usize) == 1)
    } else {
        signals.latch(1, others).count_down();
        signals.flag(0).wait();
        buffer.get(0) == 1
    }
}

fn last_block(grid: &mut Grid, slots: Global<u32>, launch: Launch) -> bool {
    // SAFETY: once in each thread, after `Grid::new`.
    let last = unsafe { LastBlock::new(launch) };
    slots.set(grid.thread_rank(), 1);
    !last.arrive() || (0..grid.threads()).all(|slot| slots.get(slot) == 1)
}

/// Three tasks in a ring of two slots. Task 2 takes over the slot of task 0, for which both others wait.
fn tasks(_: &mut Grid, slots: Global<u32>, launch: Launch) -> bool {
    let mut right = true;
    // SAFETY: once in each thread, after `Grid::new`.
    unsafe { Tasks::new(launch) }.run(3, |task| {
        let number = task.number();
        slots.set(number as usize, 1);
        task.publish();
        task.wait_for_published(0..number, 1);
        right &= (0..number).all(|earlier| slots.get(earlier as usize) == 1);
        slots.set(4 + number as usize, 1);
        task.wait_for_all(0..number);
        right &= (0..number).all(|earlier| slots.get(4 + earlier as usize) == 1);
    });
    right
}

/// The crews cross the barrier, and the grid goes on from their count. Only a crew's first thread runs.
fn crews(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    let me = grid.block().rank();
    let within = grid.crews_after(
        1,
        || (),
        |crews| {
            slots.set(me, 1);
            crews.sync();
            slots.set(2 + me, 1);
            slots.get(1 - me) == 1
        },
    );
    grid.sync();
    within.unwrap_or_else(|| slots.get(3 - me) == 1)
}

/// Blocks 0 and 1 are a group, which meets and then asks who is last. Just one of them is.
fn last_of_group(grid: &mut Grid, slots: Global<u32>, _: Launch) -> bool {
    let me = grid.thread_rank();
    let last = grid.last_of_groups(2, |group| {
        group.sync();
        slots.set(me, 1);
        group.blocks()
    });
    let right = last.is_none_or(|blocks| {
        slots.atomic(4 + me / 2).add(1, Relaxed);
        blocks == 1 || slots.get(1 - me) == 1
    });
    grid.sync();
    right & (slots.get(4 + me / 2) == 1)
}

/// Block 0 stays for one all-reduce, and the others for two.
fn roster_sums(grid: &mut Grid, _: Global<u32>, _: Launch) -> bool {
    let (rounds, all) = (1 + grid.block().rank().min(1), grid.blocks());
    grid.roster(|roster| {
        (1..=rounds).fold(true, |right, round| {
            right & (roster.all_reduce(round, Sum) == round * (all + 1 - round))
        })
    })
}

#[test]
fn the_barrier_orders_two_blocks_across_a_wrap() {
    for count in [0, (1 << 31) - 2 * ROUND, 0u32.wrapping_sub(2 * ROUND)] {
        Check { count, ..Check::new(barriers::<3>, 2) }.holds_by(2);
    }
}

#[test]
fn the_barrier_orders_three_blocks() {
    Check::new(barriers::<3>, 3).holds_by(2);
}

#[test]
fn a_barrier_on_the_users_words_orders_its_blocks_across_a_wrap() {
    for blocks in [2, 3] {
        Check { count: 0u32.wrapping_sub(2 * ROUND), ..Check::new(own_barriers, blocks) }
            .holds_by(2);
    }
}

#[test]
fn the_striped_barrier_orders_two_blocks() {
    Check { striped: true, threads: (2, &[0, 1]), preemptions: 1, ..Check::new(barriers::<1>, 2) }
        .holds_by(2);
}

#[test]
fn the_ordering_all_reduce_orders_two_and_three_blocks() {
    Check::new(ordering_reductions::<3>, 2).holds_by(2);
    Check::new(ordering_reductions::<3>, 3).holds_by(2);
}

#[test]
fn a_relay_passes_the_ordering_on() {
    for blocks in [2, 3] {
        Check { relayed: true, polls: 8, ..Check::new(ordering_reductions::<3>, blocks) }
            .holds_by(2);
    }
}

#[test]
fn the_plain_all_reduce_needs_no_ordering() {
    Check { preemptions: 2, ..Check::new(plain_reductions::<3>, 2) }.holds(
        ".rs",
        0,
        &[Sabotage::Tear],
    );
    Check::new(plain_reductions::<3>, 3).holds_by(0);
}

#[test]
fn the_tables_are_cleared_when_the_tag_wraps() {
    Check { tag: u32::MAX, preemptions: 1, ..Check::new(narrow_reductions, 2) }.holds(
        ".rs",
        2,
        &[Sabotage::KeepTags],
    );
}

#[test]
fn a_groups_barrier_orders_its_blocks_across_a_wrap() {
    for blocks in [2, 3] {
        Check { count: 0u32.wrapping_sub(2 * ROUND), ..Check::new(group_barriers, blocks) }
            .holds_by(2);
    }
}

#[test]
fn the_grid_goes_on_from_its_groups_tags() {
    for (blocks, tag) in [(3, 0), (2, u32::MAX - 2)] {
        Check { tag, preemptions: 1, polls: 12, ..Check::new(group_reductions, blocks) }.holds(
            "table.rs",
            0,
            &[],
        );
    }
}

#[test]
fn the_split_all_reduce_orders_two_blocks() {
    Check::new(split_reductions, 2).holds_by(2);
}

#[test]
fn the_scan_needs_no_ordering() {
    Check { preemptions: 1, ..Check::new(scans, 2) }.holds(".rs", 0, &[Sabotage::Tear]);
}

#[test]
fn a_roster_orders_those_that_stay_and_those_that_leave() {
    Check::new(roster, 2).holds("roster.rs", 3, &[]);
    Check::new(roster, 3).holds("roster.rs", 3, &[]);
}

#[test]
fn flags_and_latches_order_their_blocks() {
    Check::new(signals, 2).holds("latch.rs round.rs", 2, &[]);
    Check::new(signals, 3).holds("latch.rs round.rs", 2, &[]);
}

#[test]
fn the_last_block_sees_every_other() {
    Check::new(last_block, 2).holds_by(2);
    Check::new(last_block, 3).holds_by(2);
}

#[test]
fn tasks_see_those_that_they_wait_for() {
    Check::new(tasks, 2).holds("tickets.rs round.rs", 2, &[]);
    Check::new(tasks, 3).holds("tickets.rs round.rs", 2, &[]);
}

#[test]
fn a_groups_last_block_sees_the_others() {
    // The barrier's two orderings, and the two of the last arrival.
    Check { polls: 6, ..Check::new(last_of_group, 2) }.holds_by(4);
}

#[test]
fn crews_order_their_blocks_and_hand_the_barrier_back() {
    Check { threads: (64, &[0, 32]), preemptions: 1, executions: 5000, ..Check::new(crews, 2) }
        .holds_by(2);
}

#[test]
fn a_rosters_all_reduce_counts_those_that_stay() {
    Check { polls: 6, ..Check::new(roster_sums, 3) }.holds("table.rs", 0, &[]);
}
