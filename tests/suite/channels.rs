//! Channels, and a group's last block.

use crate::{
    Rig, cases,
    failure::{assert_usable, line_of, with_deadlines},
    outcome::{assert_says, panic_of, timeout},
};
use anyhow::Result;
use gridsync_kernels::stress::stress_channels;
use gridsync_test_kernels::channels::*;
use std::time::Duration;

cases! {
    Both: channels_carry_every_round, stages_pass_sums_to_and_fro, a_sender_waits_for_room_and_a_receiver_for_its_round,
        a_misused_channel_is_refused, crews_have_channels_of_their_own;
}

fn channels_carry_every_round(rig: &Rig) -> Result<()> {
    let launcher = rig.device.load(&gridsync::PTX)?.kernel(stress_channels())?;
    let (all, rounds) = (rig.blocks(), rig.size(2000, 11));
    for (seed, (blocks, threads, len)) in (0..).zip([
        (all, rig.size(256, 40), rig.size(2000, 70)),
        (all, 3, 5),
        (1, 32, 1),
        (2, 33, 0),
        (rig.size(3 * all, 5), 32, 9),
    ]) {
        let (slots, mut counts) = (rig.device.scratch(blocks as usize)?, rig.device.zeros(5)?);
        let launcher = launcher.clone().blocks(blocks).threads(threads).dynamic_shared(4 * len);
        launcher.launch((slots, &mut counts, seed, rounds, 3000))?;
        assert_eq!(counts.to_vec()?, [0, 0, 0, 0, 3 * u64::from(rounds)], "{blocks} × {threads}");
    }
    Ok(())
}

fn stages_pass_sums_to_and_fro(rig: &Rig) -> Result<()> {
    let (len, rounds) = (rig.size(577, 37), rig.size(10_000, 9));
    let mut out = rig.device.zeros(len)?;
    rig.shaped(stages(), rig.size(66, 6), 64)?
        .dynamic_shared(4 * len)
        .launch((rounds, &mut out))?;
    assert!(out.to_vec()?.into_iter().eq((0..len).map(|i| i as f32 + rounds as f32 / 2.0)));
    Ok(())
}

fn crews_have_channels_of_their_own(rig: &Rig) -> Result<()> {
    let (blocks, rounds) = (rig.size(40, 3), rig.size(1000, 5));
    let mut out = rig.device.zeros(blocks as usize)?;
    rig.shaped(crew_relay(), blocks, rig.size(96, 64))?.launch((rounds, &mut out))?;
    assert_eq!(out.to_vec()?, vec![5 * rounds * blocks; blocks as usize]);
    Ok(())
}

fn a_sender_waits_for_room_and_a_receiver_for_its_round(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let launcher = rig.shaped(lopsided(), 3, 32)?.deadline(Duration::from_millis(50));
    for (sent, received) in [(3, 0), (9, 7), (9, 9)] {
        launcher.launch((1, sent, 1, received))?;
    }
    for (sent, received, mark) in [(4, 0, "send"), (9, 6, "send"), (5, 6, "receive")] {
        let timeout = timeout(launcher.launch((1, sent, 1, received)));
        assert_eq!(
            (timeout.at.line, timeout.number),
            (line_of(SOURCE, mark), Some(0)),
            "{timeout}"
        );
    }
    assert_usable(&rig)
}

fn a_misused_channel_is_refused(rig: &Rig) -> Result<()> {
    for (blocks, len, reader, mark, says) in [
        (3, 1, 2, "receive", "not among the channel's receivers"),
        (3, 0, 1, "", "out of bounds"),
        (3, 1 << 33, 1, "make", "8589934592 elements"),
        (1, 1, 1, "make", "the grid's blocks"),
    ] {
        let panic = panic_of(rig.shaped(lopsided(), blocks, 32)?.launch((len, 1, reader, 1)));
        assert_says(&panic.message, &[says]);
        assert!(mark.is_empty() || panic.at.line == line_of(SOURCE, mark), "{panic}");
    }
    assert_usable(rig)
}
