//! The all-reduce and the scan of a large grid: in bins, and in two levels.

use crate::{hash, timed::report};
use gridsync_device::{Global, Grid, Input, Max, Scope, Sum, kernel, sleep};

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

/// Scans of one, two and eight words over the grid, and one over groups that begin within a tile.
#[kernel(max_threads = 1024)]
pub unsafe fn stretches(grid: &mut Grid, rounds: u32, faults: Global<u32>) {
    for round in 0..rounds {
        sleep(hash(round, grid.block().rank()) % 300);
        let right = join::<1>(grid, round) & join::<2>(grid, round) & join::<8>(grid, round);
        report(faults, !(right & grid.groups_of(75, |group| join::<2>(group, round))));
    }
}

/// Each thread has a stretch of one number, and the operator panics unless one stretch ends where the next begins.
fn join<const N: usize>(scope: &mut impl Scope, first: u32) -> bool {
    let stretch =
        |start: usize, end: usize| [[start, end].map(|at| (first as usize + at) as u16); N];
    let (me, all) = (scope.thread_rank(), scope.threads());
    let scan = scope.scan(stretch(me, me + 1), |mut a: [[u16; 2]; N], b: [[u16; 2]; N]| {
        assert!(a[0][1] == b[N - 1][0]);
        (0..N).for_each(|word| a[word][1] = b[word][1]);
        a
    });
    let same = |a: [[u16; 2]; N], b: [[u16; 2]; N]| {
        (0..N).all(|word| a[word][0] == b[word][0] && a[word][1] == b[word][1])
    };
    scan.exclusive.map_or(me == 0, |before| same(before, stretch(0, me)))
        & same(scan.inclusive, stretch(0, me + 1))
        & same(scan.total, stretch(0, all))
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
