//! Some warps of each block take its part in the grid's collectives.

use crate::{
    Rig, cases,
    failure::{BRIEF, assert_usable, line_of, with_deadlines},
    outcome::{assert_says, finding, panic_of, timeout},
};
use anyhow::Result;
use gridsync::launch::{self, Error};
use gridsync_device::abi::workspace::ROUND;
use gridsync_test_kernels::crews::*;

cases! {
    Both: crews_and_the_grid_take_turns, crews_survive_a_wrap;
    Simulator: a_crew_needs_a_whole_warp;
    Hopper: consumers_reduce_while_the_producer_runs_on, a_crew_that_skips_a_round_is_named;
    LosesContext: a_producer_that_its_crew_strands_traps;
}

fn rounds(
    rig: &Rig,
    (blocks, threads): (u32, u32),
    warps: u32,
    rounds: u32,
) -> launch::Result<u32> {
    let launcher = rig.shaped(crew_rounds(), blocks, threads)?;
    let mut slots = rig.device.zeros((2 * blocks * threads + 1) as usize)?;
    rig.faults(|faults| launcher.launch((warps, rounds, &mut slots, faults)))
}

fn crews_and_the_grid_take_turns(rig: &Rig) -> Result<()> {
    let large = rig.size((rig.blocks(), 512), (1, 128));
    for (shape, warps) in
        [((3, 64), 1), ((2, 141), 2), (large, 3), ((rig.size(3 * rig.blocks(), 2), 96), 1)]
    {
        assert_eq!(rounds(rig, shape, warps, rig.size(2000, 2))?, 0, "{shape:?}");
    }
    assert_usable(rig)
}

fn crews_survive_a_wrap(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator)?;
    // The tags wrap in the crews' all-gather, and then in their scan.
    for tags in [3, 2] {
        // SAFETY: the tag is above all those used before.
        unsafe { rig.device.fast_forward(0u32.wrapping_sub(ROUND), u32::MAX - tags) }?;
        assert_eq!(rounds(&rig, (2, 64), 1, 1)?, 0);
    }
    Ok(())
}

fn a_crew_needs_a_whole_warp(rig: &Rig) -> Result<()> {
    let panic = panic_of(rounds(rig, (2, 63), 1, 1));
    assert!(panic.message.contains("at least 32 threads"), "{panic}");
    Ok(())
}

/// Five rounds of tiles of 32 elements, in three blocks.
fn pipeline(rig: &Rig, leaver: u32, strands: bool) -> launch::Result<Vec<u32>> {
    let (x, mut sums) = (rig.device.upload(&Vec::from_iter(0..5 * 96))?, rig.device.zeros(5)?);
    let launcher = rig.shaped(crew_pipeline(), 3, 96)?.dynamic_shared(256);
    let launcher = if leaver < 3 { launcher.deadline(BRIEF) } else { launcher };
    launcher.launch((&x, &mut sums, leaver, u32::from(strands)))?;
    sums.to_vec()
}

fn consumers_reduce_while_the_producer_runs_on(rig: &Rig) -> Result<()> {
    let expected = (0..5).map(|round| (96 * round..96 * (round + 1)).sum::<u32>());
    assert_eq!(pipeline(rig, 9, false)?, Vec::from_iter(expected));
    Ok(())
}

/// The producers have then been waiting for longer than the crews.
fn a_crew_that_skips_a_round_is_named(rig: &Rig) -> Result<()> {
    let timeout = match rig.simulator {
        Some(_) => {
            assert_says(finding(pipeline(rig, 1, false)), &["crews.all_reduce"]);
            return Ok(());
        }
        None => timeout(pipeline(&with_deadlines(rig)?, 1, false)),
    };
    assert_eq!(
        (&*timeout.call, timeout.round, &*timeout.missing_blocks),
        ("crews.all_reduce", 2, &[1][..])
    );
    assert_eq!(timeout.at.line, line_of(SOURCE, "reduce"));
    assert_usable(rig)
}

fn a_producer_that_its_crew_strands_traps(rig: &Rig) -> Result<()> {
    let Err(Error::Trapped(cause)) = pipeline(rig, 1, true) else { panic!("expected a trap") };
    assert_eq!(timeout(Err::<(), _>(*cause)).missing_blocks, [1]);
    Ok(())
}
