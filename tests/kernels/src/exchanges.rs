//! The loops of exchanges that the benchmarks time, in calm weather and in bad. Each has its twin in `benches/baselines`.

use crate::{
    hash,
    timed::{pinned, report, spin},
};
use gridsync_device::{
    DynamicShared, Global, Grid, Input, Relaxed, Shared, Sum, kernel, parameters,
};

/// What a loop is given.
#[parameters]
pub struct Laps {
    /// How many rounds it makes.
    pub rounds: u32,
    /// Counts wrong values.
    pub faults: Global<u32>,
    /// In bad weather: the cycles by which a different block is late in each round,
    pub late: u32,
    /// and zeros, of which each thread has a run in flight across the exchange. Their runs are none, or a power of two.
    pub streamed: Input<u32>,
}

impl Laps {
    fn run<const BAD: bool>(self, grid: &mut Grid, mut exchange: impl FnMut(&mut Grid)) {
        let (mask, all) =
            (((self.streamed.len() / 4) as u32).wrapping_sub(1), grid.threads() as u32);
        let (mut turn, mut next, mut seen) = (grid.block().rank(), grid.thread_rank() as u32, 0);
        for _ in 0..self.rounds {
            let mut run = [0; 4];
            if BAD {
                if turn == 0 {
                    turn = grid.blocks();
                    spin(self.late);
                }
                run = self.streamed.whole_run_or(next & mask, run);
                (turn, next) = (turn - 1, next.wrapping_add(all));
            }
            exchange(grid);
            if BAD {
                seen = run.into_iter().fold(seen, |seen, word| seen | pinned(word));
            }
        }
        report(self.faults, seen != 0);
    }

    /// Runs exchanges after each of which every element of `x` has grown by one.
    fn count_in<const BAD: bool, const LEN: usize>(
        self,
        grid: &mut Grid,
        x: Shared<f32, LEN>,
        exchange: impl FnMut(&mut Grid),
    ) {
        let block = grid.block();
        block.indices(LEN).for_each(|i| x.set(i, 0.0));
        block.sync();
        self.run::<BAD>(grid, exchange);
        report(self.faults, x.get(block.thread_rank() as usize % LEN) != self.rounds as f32);
    }
}

/// Sums, each depending on the last.
#[kernel(max_threads = 1024, instances(sums = <false>, stormy_sums = <true>))]
pub unsafe fn scalar_sums<const BAD: bool>(grid: &mut Grid, laps: Laps) {
    sum_loop::<BAD>(grid, laps);
}

/// The same in 32 registers, for grids that fill the card.
#[kernel(max_threads = 1024, min_blocks = 2, instances(dense_sums = <false>, stormy_dense_sums = <true>))]
pub unsafe fn dense_scalar_sums<const BAD: bool>(grid: &mut Grid, laps: Laps) {
    sum_loop::<BAD>(grid, laps);
}

fn sum_loop<const BAD: bool>(grid: &mut Grid, laps: Laps) {
    let (threads, mut excess) = (grid.threads() as f32, 0.0);
    laps.run::<BAD>(grid, |grid| excess = grid.all_reduce(excess + 1.0, Sum) - threads);
    report(laps.faults, excess != 0.0);
}

/// All-gathers, in which each block makes its part from the whole of the last.
#[kernel(threads = 384, instances(
    gathers_528 = <528, false>, stormy_gathers_528 = <528, true>,
    gathers_1584 = <1584, false>, stormy_gathers_1584 = <1584, true>,
    gathers_4224 = <4224, false>, stormy_gathers_4224 = <4224, true>,
))]
pub unsafe fn gathers<const LEN: usize, const BAD: bool>(
    grid: &mut Grid,
    laps: Laps,
    x: Shared<f32, LEN>,
) {
    laps.count_in::<BAD, LEN>(grid, x, |grid| {
        grid.all_gather(*x, |i| x.get((i as u32 * 7 + 1) % LEN as u32) + 1.0)
    });
}

/// Sums of a vector, to which block 0 brings the last result. Unless `BOUND` is zero, they are given it.
#[kernel(threads = 384, instances(
    vector_sums_132 = <132, 0, false>, stormy_vector_sums_132 = <132, 0, true>,
    vector_sums_1056 = <1056, 0, false>, stormy_vector_sums_1056 = <1056, 0, true>,
    vector_sums_4224 = <4224, 0, false>, stormy_vector_sums_4224 = <4224, 0, true>,
    bounded_sums_132 = <132, 8192, false>, stormy_bounded_sums_132 = <132, 8192, true>,
))]
pub unsafe fn vector_sums<const LEN: usize, const BOUND: u32, const BAD: bool>(
    grid: &mut Grid,
    laps: Laps,
    x: Shared<f32, LEN>,
) {
    let (block, others) = (grid.block(), (grid.blocks() - 1) as f32);
    laps.count_in::<BAD, LEN>(grid, x, |grid| {
        for turn in 0..(LEN / 4).div_ceil(384) {
            let run = block.thread_rank() as usize + 384 * turn;
            if let Some(last) = x.whole_run::<4>(run) {
                x.set_run(
                    run,
                    last.map(|last| if block.rank() == 0 { last + 1.0 - others } else { 1.0 }),
                );
            }
        }
        if BOUND == 0 {
            grid.all_reduce_vector(*x, Sum)
        } else {
            grid.sum_vector_within(*x, BOUND as f32)
        }
    });
}

/// A sum of a vector of any length, in the 64 registers that the largest block leaves.
#[kernel(max_threads = 1024)]
pub unsafe fn crowded_sums(grid: &mut Grid, laps: Laps, x: DynamicShared<f32>) {
    laps.run::<false>(grid, |grid| grid.all_reduce_vector(*x, Sum));
}

/// Histograms of four keys from each thread, which depend on the last.
#[kernel(threads = 1024)]
pub unsafe fn histograms(grid: &mut Grid, laps: Laps, counts: Shared<u32, 2048>) {
    let (block, me, mut mine) = (grid.block(), grid.thread_rank() as u32, 0);
    laps.run::<false>(grid, |grid| {
        block.indices(2048).for_each(|i| counts.set(i, 0));
        block.sync();
        (0..4).for_each(|key| counts.atomic(hash(mine + key, me) % 2048).add(1, Relaxed));
        grid.all_reduce_vector(*counts, Sum);
        mine = block.indices(2048).map(|i| counts.get(i)).sum();
    });
    report(laps.faults, block.all_reduce(mine, Sum) as usize != 4 * grid.threads());
}

/// Divisions of the grid into groups, which do nothing.
#[kernel(max_threads = 1024)]
pub unsafe fn divisions(grid: &mut Grid, laps: Laps) {
    laps.run::<false>(grid, |grid| grid.groups_of(4, |_| ()));
}
