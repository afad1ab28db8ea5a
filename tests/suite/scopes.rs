//! One function on every scope, and one way to load on every kind of memory.

use crate::{Rig, cases, outcome::assert_panics};
use anyhow::Result;
use gridsync::launch;
use gridsync_test_kernels::scopes::*;

cases! {
    Both: one_function_serves_the_scopes_within_a_block, one_function_serves_the_scopes_across_blocks,
        a_group_of_lanes_agrees_on_every_bit, every_kind_of_memory_pads_its_runs, a_matrix_is_indexed_by_row_and_column;
    Hopper: one_function_serves_a_cluster;
    Simulator: a_group_of_lanes_must_divide_the_warp, a_column_is_checked_against_the_width;
}

fn within(rig: &Rig, threads: u32, lanes: u32) -> launch::Result<u32> {
    let x = rig.device.upload(&Vec::from_iter(0..301))?;
    let launcher = rig.kernel(within_a_block())?.blocks(1).threads(threads);
    rig.faults(|faults| launcher.launch((lanes, &x, faults)))
}

fn one_function_serves_the_scopes_within_a_block(rig: &Rig) -> Result<()> {
    for (threads, lanes) in [(96, 4), (64, 32), (104, 8), (37, 1), (32, 2)] {
        assert_eq!(within(rig, threads, lanes)?, 0, "{threads} threads, {lanes} lanes");
    }
    Ok(())
}

fn a_group_of_lanes_must_divide_the_warp(rig: &Rig) -> Result<()> {
    for (threads, lanes) in [(96, 3), (64, 64), (36, 8)] {
        assert_panics(within(rig, threads, lanes), "divides both 32 and the block's size");
    }
    Ok(())
}

fn one_function_serves_the_scopes_across_blocks(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&Vec::from_iter(0..1001))?;
    let launcher = rig.kernel(across_blocks())?.blocks(rig.size(41, 3)).threads(70);
    assert_eq!(rig.faults(|faults| launcher.launch((&x, faults)))?, 0);
    Ok(())
}

fn one_function_serves_a_cluster(rig: &Rig) -> Result<()> {
    let x = rig.device.upload(&Vec::from_iter(0..1001))?;
    let launcher = rig.kernel(in_a_cluster())?.blocks(4).cluster(2).threads(40);
    assert_eq!(rig.faults(|faults| launcher.launch((&x, faults)))?, 0);
    Ok(())
}

fn a_group_of_lanes_agrees_on_every_bit(rig: &Rig) -> Result<()> {
    let mut means = rig.device.zeros(64)?;
    rig.kernel(lane_means())?.blocks(1).threads(64).launch((8, &mut means))?;
    for (first, group) in (3..).step_by(8).zip(means.to_vec()?.chunks(8)) {
        let mean = (first..first + 8).map(|n| 1.0 / f64::from(n)).sum::<f64>() / 8.0;
        approx::assert_ulps_eq!(group[0], mean);
        assert_eq!(group, [group[0]; 8]);
    }
    Ok(())
}

fn every_kind_of_memory_pads_its_runs(rig: &Rig) -> Result<()> {
    let (x, mut rows) = (rig.device.upload(&Vec::from_iter(100..150))?, rig.device.zeros(5 * 64)?);
    // Aligned, and not.
    for start in [0, 1] {
        let launcher = rig.kernel(padded_runs())?.blocks(1).threads(9);
        launcher.launch((&x, start, rig.device.scratch(50)?, &mut rows))?;
        let row = Vec::from_iter((100 + start..150).chain([7; 64]).take(64));
        assert_eq!(rows.to_vec()?, row.repeat(5));
    }
    Ok(())
}

/// The first two rows of three, of three columns.
fn transposed(rig: &Rig, shift: i32) -> launch::Result<Vec<u32>> {
    let (x, mut y) = (rig.device.upload(&Vec::from_iter(1..10))?, rig.device.zeros(6)?);
    rig.kernel(transpose())?.blocks(1).threads(4).launch((&x, &mut y, 2, 3, shift))?;
    y.to_vec()
}

fn a_matrix_is_indexed_by_row_and_column(rig: &Rig) -> Result<()> {
    assert_eq!(transposed(rig, 0)?, [1, 4, 2, 5, 3, 6]);
    Ok(())
}

fn a_column_is_checked_against_the_width(rig: &Rig) -> Result<()> {
    for shift in [1, -1] {
        assert_panics(transposed(rig, shift), "index out of bounds");
    }
    Ok(())
}
