//! The collectives on vectors, and a roster's all-reduce.

use crate::{hash, timed::report};
use gridsync_device::{
    DynamicShared, Global, Grid, Input, Max, Numeric, Shared, Sum, bf16, kernel, sleep,
};
use gridsync_kernels::check_vector;

/// For each of `lengths`, makes every kind of collective in groups of `size` blocks, with a block late each time.
#[kernel(max_threads = 1024)]
pub unsafe fn group_vectors(
    grid: &mut Grid,
    size: u32,
    lengths: Input<u32>,
    faults: Global<u32>,
    room: DynamicShared<u32>,
) {
    let wrong = grid.groups_of(size, |group| {
        let (rank, mut wrong) = (group.block_rank(), 0);
        // Groups make different numbers of rounds.
        for round in 0..6 * lengths.len() as u32 - group.rank() % 2 {
            if rank == round % group.blocks() {
                sleep(2000);
            }
            let len = lengths.get(round as usize / 6) as usize;
            wrong += check_vector(group, room, len, 6 * hash(round, group.rank()) + round % 6);
        }
        wrong
    });
    // The grid goes on from its groups' tags.
    grid.all_gather(room.part(0, 1), |_| 7);
    report(faults, wrong != 0 || room.get(0) != 7);
}

/// Block 0 sends `rounds` numbers, and never waits to read. The others send nothing, and are slow to read.
#[kernel]
pub unsafe fn slow_readers(grid: &mut Grid, rounds: u32, len: u64, faults: Global<u32>) {
    let (sends, len) = (grid.block().rank() == 0, len as usize);
    for round in 0..rounds {
        let mut gather = grid.begin_gather(len); // @begin
        if sends {
            gather.send_range(0..len, |_| round);
        } else {
            sleep(3000);
            gather.receive_with(0..len, |_, seen| report(faults, seen != round));
        }
    }
}

/// While each round's vector travels, a thread reads what its neighbour noted just before it sent.
#[kernel(max_threads = 256)]
pub unsafe fn busy_readers(
    grid: &mut Grid,
    rounds: u32,
    faults: Global<u32>,
    notes: Shared<u32, 256>,
    vector: DynamicShared<u32>,
) {
    let (block, mine) = (grid.block(), grid.block_range(vector.len()));
    let (thread, threads) = (block.thread_rank() as usize, block.threads() as usize);
    for round in 0..rounds {
        let mut gather = grid.begin_gather(vector.len());
        sleep(hash(round, block.rank() + thread as u32 / 32) % 1000);
        notes.set(thread, round);
        gather.send_range(mine.clone(), |index| hash(round, index as u32));
        let cycles = if round == 1 { u32::MAX } else { 300 * (round % 3) };
        let noted = gather.receive_after(0, *vector, cycles, || notes.get((thread + 32) % threads));
        report(faults, noted != round);
        for index in block.indices(vector.len()).map(|index| vector.len() - 1 - index) {
            report(faults, vector.get(index) != hash(round, index as u32));
        }
    }
}

/// Each block has a row of `rows`, and replaces it with their sum. Then the
/// blocks gather the result in reverse into `reversed`, which has a row for each of them too.
#[kernel(max_threads = 1024, instances(
    sum_rows_f32 = <f32>,
    sum_rows_f64 = <f64>,
    sum_rows_bf16 = <bf16>,
))]
pub unsafe fn sum_rows<T: Numeric>(
    grid: &mut Grid,
    rows: Global<T>,
    reversed: Global<T>,
    seed: u32,
    vector: DynamicShared<T>,
) {
    let (block, len) = (grid.block(), vector.len());
    let (row, reversed) = (rows.row(block.rank(), len), reversed.row(block.rank(), len));
    for index in block.indices(len) {
        vector.set(index, row.get(index));
    }
    sleep(hash(seed, block.rank()) % 2000);
    grid.all_reduce_vector(*vector, Sum);
    for index in block.indices(len) {
        row.set(index, vector.get(index));
    }
    grid.all_gather(*vector, |index| vector.get(len - 1 - index));
    for index in block.indices(len) {
        reversed.set(index, vector.get(index));
    }
}

/// Each block has a row of `rows`, and replaces it with their sum, which takes counted words.
#[kernel(max_threads = 1024, instances(
    count_rows_f32 = <f32>,
    count_rows_f64 = <f64>,
    count_rows_bf16 = <bf16>,
    count_rows_i64 = <i64>,
))]
pub unsafe fn count_rows<T: Numeric>(
    grid: &mut Grid,
    rows: Global<T>,
    bound: Input<T>,
    vector: DynamicShared<T>,
) {
    let (block, len) = (grid.block(), vector.len());
    let row = rows.row(block.rank(), len);
    block.indices(len).for_each(|index| vector.set(index, row.get(index)));
    grid.sum_vector_within(*vector, bound.get(0).widen()); // @within
    block.indices(len).for_each(|index| row.set(index, vector.get(index)));
}

/// A thread of block 0 panics before it has done its part of the value that another sends.
#[kernel]
pub unsafe fn sends_after_a_panic(grid: &mut Grid, out: Global<u32>) {
    let (block, mut gather) = (grid.block(), grid.begin_gather(2));
    assert!(block.rank() != 0 || block.thread_rank() != 32, "its part is not done");
    block.sync();
    if block.rank() == 0 && block.thread_rank() < 2 {
        gather.send(block.thread_rank(), 1);
    }
    gather.receive_with(0..2, |index, value| out.set(2 * block.rank() as usize + index, value));
}

/// Block b stays for b mod 4 rounds of a roster, twice over. Each round sums the ranks of those that remain.
#[kernel]
pub unsafe fn roster_sums(grid: &mut Grid, faults: Global<u32>) {
    let (block, blocks) = (grid.block(), grid.blocks());
    for turn in 0..2 {
        grid.roster(|roster| {
            for round in 0..(block.rank() + turn) % 4 {
                let mut expected = 0;
                for other in (0..blocks).filter(|other| (other + turn) % 4 > round) {
                    expected += u64::from(other + round) << 31;
                }
                let sum = roster.all_reduce(u64::from(block.rank() + round) << 31, Sum);
                report(faults, sum != expected * u64::from(block.threads()));
            }
        });
    }
}

/// `out` gets the sum of `x` over the first warp, the first block and the grid, the total of the first
/// block's scan, that block's maximum, and the first warp's second element. Each thread has one element.
#[kernel]
pub unsafe fn half_reductions(grid: &mut Grid, x: Input<bf16>, out: Global<bf16>) {
    let (block, value) = (grid.block(), x.get(grid.thread_rank()));
    let results = [
        block.warp().all_reduce(value, Sum),
        block.all_reduce(value, Sum),
        grid.all_reduce(value, Sum),
        block.scan(value, Sum).total,
        block.all_reduce(value, Max),
        block.warp().shuffle(value, 1),
    ];
    if grid.thread_rank() == 0 {
        out.set_run(0, results);
    }
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("vectors.rs");
