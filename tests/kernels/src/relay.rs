//! The all-reduce of a large grid: in bins, and in two levels.

use crate::{hash, timed::report};
use gridsync_device::{Global, Grid, Input, Max, Sum, kernel, sleep};

/// Values of one word and of eight take turns, with rounds of one level between them on the same tables.
#[kernel]
pub unsafe fn relayed(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    let (me, all, mut wrong) = (grid.thread_rank() as u32, grid.threads() as u32, false);
    let ranks = (u64::from(all) * u64::from(all - 1) / 2) as u32;
    for round in 1..=rounds {
        sleep(hash(round, grid.block().rank()) % 300);
        wrong |= grid.all_reduce(me + round, Sum) != ranks.wrapping_add(round.wrapping_mul(all));
        wrong |= grid.all_reduce(me + round, Max) != all - 1 + round;
        wrong |= grid.all_reduce_and_sync(-i64::from(me) << 20, Sum)
            != -(i64::from(all) * i64::from(all - 1) / 2) << 20;
        let add = |a: [u32; 8], b: [u32; 8]| core::array::from_fn(|i| a[i].wrapping_add(b[i]));
        let wide = grid.all_reduce([me, 0, 0, 1, 0, 0, 0, round], add);
        wrong |= wide[0] != ranks || wide[3] != all || wide[7] != round.wrapping_mul(all);
        if round % 2 == 0 {
            wrong |= grid.arrive_with(1, Sum).wait() != all;
        }
    }
    report(faults, wrong);
}

/// `terms` has a row for each of `sums`, with a term for each block.
#[kernel]
pub unsafe fn binned_sums(grid: &mut Grid, terms: Input<f32>, sums: Global<f32>) {
    for row in 0..sums.len() {
        let term = terms.row(row, grid.blocks() as usize).get(grid.block_rank());
        let sum = grid.all_reduce(if grid.block().thread_rank() == 0 { term } else { -0.0 }, Sum);
        if grid.thread_rank() == grid.threads() - 1 {
            sums.set(row, sum);
        }
    }
}
