//! `GridBarrier`: the barrier on the user's own words.

use crate::{
    Rig, cases,
    failure::{line_of, with_deadlines},
    outcome::{assert_races, assert_says, panic_of},
    prints,
    raw::{launch_bare, try_driver},
};
use anyhow::Result;
use bytemuck::bytes_of;
use gridsync::{
    Buffer,
    launch::{self, Ptx},
};
use gridsync_device::{Block, Global, GridBarrier, abi::workspace::ROUND, kernel};
use gridsync_test_kernels::{barrier::meet, meeting::*};

cases! {
    Both: data_passes_for_many_rounds, any_blocks_share_the_words_with_no_zeroing;
    Gpu: it_needs_no_launcher, its_deadline_prints_and_traps, too_many_blocks_print_and_trap;
    LargeGpu: without_it_the_blocks_read_stale_values;
    Simulator: without_it_the_blocks_race, an_absent_block_is_a_deadlock,
        its_deadline_counts_the_blocks_that_came, bad_arguments_are_named;
}

const THREADS: u32 = 70;

fn first(blocks: u32, rounds: u32) -> Meeting {
    Meeting { blocks, rounds, milliseconds: 10_000, ..Meeting::default() }
}

fn new_words(rig: &Rig) -> launch::Result<Buffer<u32>> {
    rig.device.zeros(GridBarrier::WORDS)
}

/// The wrong values of a meeting in a grid of `grid` blocks.
fn faults(rig: &Rig, words: &mut Buffer<u32>, grid: u32, how: Meeting) -> launch::Result<u32> {
    let launcher = rig.shaped(meet(), grid, THREADS)?;
    let mut slots = rig.device.zeros((2 * how.blocks * THREADS) as usize)?;
    rig.faults(|faults| launcher.launch((words, &mut slots, faults, how)))
}

/// The same, launched by the driver alone. `None` if the launch failed.
fn bare_faults(rig: &Rig, words: &Buffer<u32>, grid: u32, how: Meeting) -> Result<Option<u32>> {
    let slots = rig.device.zeros::<u32>((2 * how.blocks * THREADS) as usize)?;
    let faults = rig.device.zeros::<u32>(1)?;
    let addresses = [words.address(), slots.address(), faults.address()];
    let params: Vec<_> = addresses.iter().map(bytes_of).chain([bytes_of(&how)]).collect();
    // SAFETY: those are the entry's parameters, and the second call waits for it.
    let status = unsafe {
        launch_bare(&rig.device, c"meet", (grid, THREADS), &params);
        try_driver!(cuCtxSynchronize())
    };
    Ok(if status == 0 { Some(faults.to_vec()?[0]) } else { None })
}

/// On a card, the counter wraps.
fn data_passes_for_many_rounds(rig: &Rig) -> Result<()> {
    let mut words = new_words(rig)?;
    for crossing in [BY_SYNC, BY_HALVES, BY_FORGETTING] {
        let how = Meeting { crossing, ..first(rig.blocks(), rig.size(30_000, 10)) };
        assert_eq!(faults(rig, &mut words, rig.blocks(), how)?, 0, "{how:?}");
    }
    Ok(())
}

fn any_blocks_share_the_words_with_no_zeroing(rig: &Rig) -> Result<()> {
    let (grid, rounds) = (rig.size(3 * rig.blocks(), 6), rig.size(1001, 3));
    let start = 0u32.wrapping_sub(4 * ROUND);
    let mut words = rig.device.upload(&[start, 0])?;
    let sets = [(0, grid, 0), (0, 2, 0), (1, grid - 1, 0), (2, 3, 0), (3, 1, 0), (1, grid / 2, 1)];
    for (from, blocks, gap) in sets {
        let how = Meeting { first: from, gap, ..first(blocks, rounds) };
        assert_eq!(faults(rig, &mut words, grid, how)?, 0, "{how:?}");
    }
    // A block that is alone has no use for the counter.
    assert_eq!(words.to_vec()?, [start.wrapping_add(5 * rounds * ROUND), 0]);
    Ok(())
}

fn it_needs_no_launcher(rig: &Rig) -> Result<()> {
    let (words, grid) = (new_words(rig)?, rig.blocks());
    for (blocks, crossing) in [(grid, BY_SYNC), (grid - 1, BY_HALVES), (2, BY_FORGETTING)] {
        let how = Meeting { crossing, ..first(blocks, rig.size(100_000, 10)) };
        assert_eq!(bare_faults(rig, &words, grid, how)?, Some(0), "{how:?}");
    }
    Ok(())
}

fn without_it_the_blocks_read_stale_values(rig: &Rig) -> Result<()> {
    let how = Meeting { crossing: BY_NOTHING, ..first(rig.blocks(), 1000) };
    assert_ne!(faults(rig, &mut new_words(rig)?, rig.blocks(), how)?, 0);
    assert!(bare_faults(rig, &new_words(rig)?, rig.blocks(), how)? > Some(0));
    Ok(())
}

fn without_it_the_blocks_race(rig: &Rig) -> Result<()> {
    assert_races(faults(
        rig,
        &mut new_words(rig)?,
        4,
        Meeting { crossing: BY_NOTHING, ..first(4, 2) },
    ));
    Ok(())
}

/// Three of five blocks come.
fn incomplete() -> Meeting {
    Meeting { absent: 2, milliseconds: 20, ..first(5, 1) }
}

const TIMED_OUT: &str = "waited 20 ms at a `GridBarrier`, and 3 of its 5 blocks had arrived";
const TOO_MANY: &str = "cannot wait for 7 blocks: in this grid it takes from 1 to 6";

fn place() -> String {
    format!("meeting.rs:{}", line_of(SOURCE, "sync"))
}

/// The error of a simulated meeting in six blocks.
fn failure(rig: &Rig, how: Meeting) -> Result<String> {
    Ok(faults(rig, &mut new_words(rig)?, 6, how).unwrap_err().to_string())
}

fn an_absent_block_is_a_deadlock(rig: &Rig) -> Result<()> {
    let report = failure(rig, incomplete())?;
    let words = ["deadlock", "blocks 0-2", "`barrier.sync`", &place(), "blocks 3-5: returned"];
    assert_says(report, &words);
    Ok(())
}

/// From block 1, the block that weighs most is among those that stay away.
fn its_deadline_counts_the_blocks_that_came(rig: &Rig) -> Result<()> {
    for from in [0, 1] {
        let report = failure(&with_deadlines(rig)?, Meeting { first: from, ..incomplete() })?;
        assert_says(&report, &[TIMED_OUT, &place()]);
    }
    Ok(())
}

#[kernel]
unsafe fn claims_a_rank(_: Block, words: Global<u32>, rank: u32) {
    // SAFETY: the host passes zeros, and one block.
    unsafe { GridBarrier::new(words, 1).with_rank(rank) }.sync();
}

fn bad_arguments_are_named(rig: &Rig) -> Result<()> {
    assert_says(failure(rig, first(7, 1))?, &[TOO_MANY]);
    let launcher = rig.device.load(&Ptx::NONE)?.kernel(claims_a_rank())?.blocks(1);
    launcher.launch((&mut new_words(rig)?, 0))?;
    for (words, rank, cause) in
        [(2, 1, "no rank 1 among the 1"), (1, 0, "needs `GridBarrier::WORDS` words")]
    {
        assert_says(panic_of(launcher.launch((&mut rig.device.zeros(words)?, rank))), &[cause]);
    }
    Ok(())
}

fn traps(rig: &Rig, how: Meeting) -> Result<()> {
    assert_eq!(bare_faults(rig, &new_words(rig)?, 6, how)?, None);
    Ok(())
}

fn its_deadline_prints_and_traps(rig: &Rig) -> Result<()> {
    prints("grid_barrier::its_deadline_prints_and_traps", &[&place(), TIMED_OUT], || {
        traps(rig, incomplete())
    })
}

fn too_many_blocks_print_and_trap(rig: &Rig) -> Result<()> {
    prints("grid_barrier::too_many_blocks_print_and_trap", &[TOO_MANY], || traps(rig, first(7, 1)))
}
