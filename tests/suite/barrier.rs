//! The grid barrier, by the ring check.

use crate::{Rig, cases, outcome::assert_races};
use anyhow::Result;
use gridsync::launch::{self, Dim};
use gridsync_device::abi::{Method, workspace::ROUND};
use gridsync_test_kernels::barrier::*;

cases! {
    Both: a_fast_block_cannot_lap_a_slow_one, the_leader_waits_for_its_last_warp,
        every_crossing_and_backoff_orders_memory, any_shape_shares_one_workspace,
        striped_counters_order_memory, the_counter_and_the_tag_wrap, no_launch_resets_under_a_poller,
        a_guarded_barrier_is_not_copied, ranks_follow_positions;
    Simulator: without_the_barrier_the_ring_races;
    LargeGpu: without_the_barrier_the_ring_reads_stale_values;
}

/// The ring check's count of faults.
pub fn ring_faults(
    rig: &Rig,
    blocks: impl Into<Dim>,
    threads: impl Into<Dim>,
    how: Ring,
) -> launch::Result<u32> {
    let launcher = rig.shaped(ring(), blocks, threads)?;
    let plan = launcher.plan()?;
    let mut slots = rig.device.zeros((plan.blocks.count() * plan.threads.count()) as usize)?;
    rig.faults(|faults| launcher.launch((&mut slots, faults, how)))
}

pub fn rounds(rounds: u32) -> Ring {
    Ring { rounds, ..Ring::default() }
}

fn a_fast_block_cannot_lap_a_slow_one(rig: &Rig) -> Result<()> {
    let how = Ring { late_block: 2000, ..rounds(rig.size(50_000, 200)) };
    assert_eq!(ring_faults(rig, rig.blocks(), rig.size(256, 40), how)?, 0);
    Ok(())
}

fn the_leader_waits_for_its_last_warp(rig: &Rig) -> Result<()> {
    let how = Ring { late_warp: 3000, ..rounds(rig.size(5000, 5)) };
    assert_eq!(ring_faults(rig, rig.blocks(), 1024, how)?, 0);
    Ok(())
}

fn every_crossing_and_backoff_orders_memory(rig: &Rig) -> Result<()> {
    for crossing in [CROSS_WHOLE, CROSS_SPLIT, CROSS_REDUCING] {
        for backoff in 0..3 {
            let how = Ring { crossing, backoff, late_block: 500, ..rounds(rig.size(3000, 10)) };
            assert_eq!(ring_faults(rig, rig.blocks(), 70, how)?, 0, "{how:?}");
        }
    }
    Ok(())
}

fn any_shape_shares_one_workspace(rig: &Rig) -> Result<()> {
    let large = [[161, 1, 1], [7, 5, 9], [2, 264, 1], [1000, 1, 1]];
    let grids =
        [[1, 1, 1], [2, 3, 1], [5, 1, 1], [1, 1, 3]].iter().chain(rig.size(&large[..], &[]));
    for &blocks in grids {
        for threads in [[1, 1, 1], [33, 1, 1], [6, 5, 3]] {
            for crossing in [CROSS_WHOLE, CROSS_REDUCING] {
                let how = Ring { crossing, ..rounds(rig.size(101, 3)) };
                assert_eq!(
                    ring_faults(rig, Dim(blocks), Dim(threads), how)?,
                    0,
                    "{blocks:?} × {threads:?}"
                );
            }
        }
    }
    Ok(())
}

/// The methods of the largest grids, on a grid that the simulator can run.
fn striped_counters_order_memory(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(37))?;
    let method = Method::for_shape(1056, 32);
    assert!(
        method.stripes_log2 > 0
            && method.table_copies > 1
            && method.relay_words > 0
            && method.suits(37, 32)
    );
    let launcher = rig.shaped(ring(), 37, 32)?.method(method);
    for crossing in [CROSS_WHOLE, CROSS_REDUCING] {
        let how = Ring { crossing, late_block: 500, ..rounds(rig.size(1000, 5)) };
        let mut slots = rig.device.zeros(37 * 32)?;
        rig.faultless(|faults| launcher.launch((&mut slots, faults, how)))?;
    }
    Ok(())
}

fn the_counter_and_the_tag_wrap(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator)?;
    let reducing = Ring { crossing: CROSS_REDUCING, late_block: 300, ..rounds(4) };
    // Leaves low tags in slots that the smaller grid below never touches.
    assert_eq!(ring_faults(&rig, 6, 32, Ring { rounds: 3, ..reducing })?, 0);
    for limit in [1u32 << 31, 0] {
        // SAFETY: each tag is above all those used before it.
        unsafe { rig.device.fast_forward(limit.wrapping_sub(3 * ROUND), limit.wrapping_sub(4)) }?;
        assert_eq!(ring_faults(&rig, 3, 64, Ring { late_block: 300, ..rounds(4) })?, 0);
        assert_eq!(ring_faults(&rig, rig.size(3 * rig.blocks(), 3), 64, rounds(4))?, 0);
        assert_eq!(ring_faults(&rig, 3, 64, reducing)?, 0);
    }
    // The tags are low again. An old slot would give the sum for blocks of 32.
    assert_eq!(ring_faults(&rig, 6, 64, reducing)?, 0);
    Ok(())
}

fn no_launch_resets_under_a_poller(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(count_and_exit(), rig.blocks(), 32)?;
    let (mut count, launches) = (rig.device.zeros(1)?, rig.size(10_000, 50));
    let faults = rig.faults(|faults| {
        let call = launcher.call((&mut count, faults))?;
        rig.device.scope(|queue| (0..launches).try_for_each(|_| queue.push(&call)))
    })?;
    assert_eq!((faults, count.to_vec()?[0]), (0, launches * rig.blocks()));
    Ok(())
}

fn a_guarded_barrier_is_not_copied(rig: &Rig) -> Result<()> {
    let (values, mut y) = ((0..1000).collect::<Vec<u32>>(), rig.device.zeros(1000)?);
    rig.shaped(guarded_reverse(), 2, 512)?.launch((&rig.device.upload(&values)?, &mut y))?;
    let expected: Vec<u32> =
        values.chunks(512).flat_map(|block| block.iter().rev()).copied().collect();
    assert_eq!(y.to_vec()?, expected);
    Ok(())
}

fn ranks_follow_positions(rig: &Rig) -> Result<()> {
    let mut out = rig.device.zeros(6 * 90)?;
    rig.shaped(positions(), (2, 1, 3), (6, 5, 3))?.launch((&mut out,))?;
    for (rank, seen) in (0u32..).zip(out.to_vec()?) {
        let (block, thread) = (rank / 90, rank % 90);
        let within = [thread % 6, thread / 6 % 5, thread / 30];
        let warp = [thread / 32, thread % 32, if thread < 64 { 32 } else { 26 }];
        assert_eq!(seen, [within, [6, 5, 3], [block % 2, 0, block / 2], [2, 1, 3], warp]);
    }
    Ok(())
}

fn without_the_barrier_the_ring_races(rig: &Rig) -> Result<()> {
    assert_races(ring_faults(rig, 4, 32, Ring { crossing: CROSS_NOT, ..rounds(2) }));
    Ok(())
}

fn without_the_barrier_the_ring_reads_stale_values(rig: &Rig) -> Result<()> {
    let how = Ring { crossing: CROSS_NOT, late_block: 2000, ..rounds(1000) };
    assert_ne!(ring_faults(rig, rig.blocks(), 256, how)?, 0);
    Ok(())
}
