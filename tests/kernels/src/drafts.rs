//! Plain loops of each kind that the builder rewrites, and what else it must make fast unasked.

use core::array;
use gridsync_device::{
    Block, Cluster, ClusterShared, Global, Input, Output, Relaxed, Shared, bf16, f16, kernel,
    math::Float, overlap, sleep,
};

/// How many kinds of loop [`loops`] has.
pub const KINDS: u32 = 12;

/// Adds to `sums[kind]` what each kind of loop makes of `x`, whose elements are indices into it. `y` is as long.
#[kernel]
pub unsafe fn loops(
    block: Block,
    kind: u32,
    x: Input<u32>,
    y: Global<u32>,
    width: u32,
    sums: Global<u32>,
) {
    let (len, wide, mut sum) = (x.len(), width as usize, 0u32);
    let mut add = |value: u32| sum = sum.wrapping_add(value);
    let (indices, is_first) =
        (block.grid_indices(len), block.rank() == 0 && block.thread_rank() == 0);
    match kind {
        0 => indices.for_each(|i| add(x.get(i))),
        1 => indices.for_each(|i| y.set(i, 3 * x.get(i))),
        2 => indices.for_each(|i| add(x.get(x.get(i) as usize))),
        3 => indices.filter(|&i| x.get(i) % 3 == 0).for_each(|i| y.set(i, 7)),
        4 => indices.for_each(|i| y.set(i, x.get(i / wide) + 5 * x.get(i % wide))),
        5 => indices
            .for_each(|i| y.set(i, x.get((i as u32 / width) as usize) + i as u32 % (x.get(0) + 1))),
        6 => indices.for_each(|i| add(x.get(i) + x.get(len / (i + 1) - 1))),
        // Each turn reads what the last one stored.
        7 if is_first => (1..len).for_each(|i| y.set(i, y.get(i - 1).wrapping_add(x.get(i)))),
        8 if is_first => (0..len).rev().step_by(wide).for_each(|i| y.set(i, x.get(i) + 1)),
        9 if is_first => (0..len).take_while(|&i| x.get(i) != 0).for_each(|i| add(x.get(i))),
        10 => block
            .grid_indices(len.div_ceil(4))
            .for_each(|run| y.set_run(run, x.run::<4>(run, 0).map(|it| it + 2))),
        11 => {
            // Only some lanes of the last turn have an element.
            let warp = block.warp();
            for first in block.grid_warp_indices(len.div_ceil(32)) {
                let [mine] = x.whole_run(32 * first + warp.lane() as usize).unwrap_or([1]);
                add(mine.wrapping_mul(warp.shuffle_xor(mine, 1)));
            }
        }
        _ => {}
    }
    sums.atomic(kind as usize).add(sum, Relaxed);
}

/// Loops over a short array in shared memory. Each thread writes its sum of that, its number of turns, and a fold of the first 70.
#[kernel(threads = 96)]
pub unsafe fn short_loops(block: Block, y: Output<[u32; 3]>, squares: Shared<u32, 250>) {
    block.indices(250).for_each(|i| squares.set(i, (i * i) as u32));
    block.sync();
    let (sum, turns) =
        block.indices(250).fold((0, 0), |(sum, turns), i| (sum + squares.get(i), turns + 1));
    let last = block.indices(70).fold(0, |last, i| squares.get(i) - last / 2);
    y.fill(|_| [sum, turns, last]);
}

/// One thread copies `count` elements, which may be more than either buffer has.
#[kernel]
pub unsafe fn copies_too_many(_: Block, x: Input<u32>, y: Global<u32>, count: u32) {
    for i in 0..count as usize {
        let value = x.get(i); // @loop's load
        y.set(i, value); // @loop's store
    }
}

/// One thread adds up eight elements of each, from `first`.
#[kernel]
pub unsafe fn reads_eight(_: Block, a: Input<u32>, b: Input<u32>, first: u64, sum: Global<u32>) {
    let mut total = 0;
    for i in (0..8).map(|k| (first as usize).wrapping_add(k)) {
        total += a.get(i); // @first load
        total += b.get(i); // @second load
    }
    sum.set(0, total);
}

/// The same for four elements at any places.
#[kernel]
pub unsafe fn reads_apart(_: Block, x: Input<u32>, places: [u64; 4], sum: Global<u32>) {
    sum.set(0, places.into_iter().map(|at| x.get(at as usize)).sum()); // @load at a place
}

/// The sum of each thread's share, in the loop that anyone writes first.
#[kernel]
pub unsafe fn plain_sum(block: Block, x: Input<f32>, sum: Global<f32>) {
    let mut mine = 0.0;
    for i in block.grid_indices(x.len()) {
        mine += x.get(i);
    }
    sum.atomic(0).add(mine, Relaxed);
}

/// Fixed arrays, through each of the ways to go over one, and in a loop too long for LLVM to unroll by itself.
#[kernel(threads = 256)]
pub unsafe fn fixed_arrays(block: Block, x: Input<f32>, y: Output<f32>, rounds: u32) {
    let (warp, me) = (block.warp(), block.thread_rank() as usize);
    let mut tile: [[f32; 8]; 12] = array::from_fn(|r| array::from_fn(|c| x.get(me + 8 * r + c)));
    let spread = |value: f32| {
        [1, 2, 4, 8, 16]
            .into_iter()
            .fold(value, |sum, bit| sum + warp.shuffle(sum, warp.lane() ^ bit))
    };
    for _ in 0..rounds {
        let sums = tile.map(|row| row.iter().zip(&tile[0]).map(|(a, b)| a * b).sum::<f32>());
        for (row, sum) in tile.iter_mut().zip(sums) {
            let sum = spread(sum);
            for value in row {
                *value = (*value - sum) * 0.5 + value.max(0.25) * sum;
            }
        }
    }
    y.fill(|_| tile.into_iter().flatten().sum());
}

/// For two tiles of 16 × 64 in `x`, gives the first's transpose times the second. Each thread has 4 × 4 of the product.
#[kernel(threads = 256)]
pub unsafe fn tile_product(
    block: Block,
    x: Global<f32>,
    y: Output<[[f32; 4]; 4]>,
    tiles: Shared<f32, 2048>,
) {
    let me = block.thread_rank() as usize;
    (0..8).for_each(|i| tiles.set(me + 256 * i, x.get(me + 256 * i)));
    block.sync();
    let mut sums = [[0.0; 4]; 4];
    for k in 0..16 {
        let left: [f32; 4] = array::from_fn(|i| tiles.get(64 * k + me / 16 * 4 + i));
        let right: [f32; 4] = array::from_fn(|j| tiles.get(1024 + 64 * k + me % 16 * 4 + j));
        for (row, left) in sums.iter_mut().zip(left) {
            row.iter_mut().zip(right).for_each(|(sum, right)| *sum += left * right);
        }
    }
    y.fill(|_| sums);
}

/// One block reverses `x`, which has up to 1,024 elements.
#[kernel]
pub unsafe fn staged_reverse(block: Block, x: Global<u32>, near: Shared<u32, 1024>) {
    block.indices(x.len()).for_each(|i| near.set(i, x.get(i)));
    block.sync();
    block.indices(x.len()).for_each(|i| x.set(i, near.get(x.len() - 1 - i)));
}

/// The five conversions of `half` that have an instruction: of the low 16 bits of each word, and of all 32.
#[kernel]
pub unsafe fn conversions(_: Block, x: Input<u32>, y: Output<[f64; 5]>) {
    y.fill(|i| converted(x.get(i)));
}

/// What [`conversions`] gives for these bits.
pub fn converted(bits: u32) -> [f64; 5] {
    let (half, brain, single) =
        (f16::from_bits(bits as u16), bf16::from_bits(bits as u16), f32::from_bits(bits));
    let [a, b, c, d] = [
        half.to_f32(),
        brain.to_f32(),
        f16::from_f32(single).to_f32(),
        bf16::from_f32(single).to_f32(),
    ];
    [a.into(), b.into(), c.into(), d.into(), half.to_f64()]
}

/// Counts in the block's own part of its cluster's memory.
#[kernel(min_arch = 90)]
pub unsafe fn counts_at_home(
    block: Block,
    _cluster: &mut Cluster,
    y: Output<u32>,
    count: ClusterShared<u32, 1>,
) {
    block.indices(1).for_each(|i| count.set(i, 0));
    block.sync();
    count.atomic(0).add(1, Relaxed);
    block.sync();
    y.fill(|_| count.get(0));
}

/// Every index is settled by the bound on the block's size.
#[kernel(threads = 128)]
pub unsafe fn turns_round(block: Block, y: Output<u32>, near: Shared<u32, 128>) {
    let (me, threads) = (block.thread_rank() as usize, block.threads() as usize);
    near.set(me, me as u32);
    block.sync();
    y.fill(|_| near.get((me + 1) % threads));
}

/// Divides the first three of each four by the last.
#[kernel(instances(quotients_f32 = <f32>, quotients_f64 = <f64>))]
pub unsafe fn quotients<T: Float>(_: Block, x: Input<[T; 4]>, y: Output<[T; 3]>) {
    y.fill(|i| {
        let [dividends @ .., divisor] = x.get(i);
        dividends.map(|dividend| dividend / divisor)
    });
}

/// Each warp's best key and place, by an operator that is full of branches.
#[kernel(threads = 64)]
pub unsafe fn best_of_warps(block: Block, x: Input<[u32; 2]>, y: Global<[u32; 2]>) {
    let own = x.get(block.rank() * 64 + block.thread_rank());
    y.set(block.rank() * 64 + block.thread_rank(), block.warp().all_reduce(own, better));
}

/// The one whose key has the higher last two bits, or else the lower key, or else the lower place.
pub fn better(a: [u32; 2], b: [u32; 2]) -> [u32; 2] {
    let [low_a, low_b] = [a, b].map(|it| (it[0] % 4) as f32);
    if low_a > low_b {
        a
    } else if low_b > low_a {
        b
    } else if a[0] < b[0] || a[0] == b[0] && a[1] < b[1] {
        a
    } else {
        b
    }
}

/// What [`guarded`] makes of each element and its neighbour's.
#[kernel(threads = 64)]
pub unsafe fn guarded_by_neighbour(block: Block, x: Input<u32>, y: Global<[u32; 2]>) {
    let own = x.get(block.rank() * 64 + block.thread_rank());
    y.set(block.rank() * 64 + block.thread_rank(), guarded(own, block.warp().shuffle_xor(own, 1)));
}

/// Its cases mean nothing, or divide by zero, where they are not taken.
pub fn guarded(own: u32, other: u32) -> [u32; 2] {
    let shifted = if other < 32 && own << other > 99 { own - 1 } else { other ^ 5 };
    [shifted, own.checked_div(other).unwrap_or(7)]
}

/// Lets the next launch start, and only a while later writes `x`.
#[kernel]
pub unsafe fn writes_late(_: Block, x: Output<f32>, value: f32) {
    overlap::let_next_launch_start();
    (0..5).for_each(|_| sleep(20_000));
    x.fill(|_| value);
}

/// Copies `x` by a load that has no branch above it, which a compiler would like to start first of all.
#[kernel]
pub unsafe fn copies_at_once(block: Block, x: Input<f32>, y: Output<f32>) {
    let [value] = x.whole_run::<1>(block.thread_rank()).unwrap_or([0.0]);
    y.fill(|_| value);
}

/// The same, in a kernel that waits for the last launch itself.
#[kernel(waits_itself)]
pub unsafe fn waits_and_copies(block: Block, x: Input<f32>, y: Output<f32>) {
    overlap::wait_for_previous_launch();
    let [value] = x.whole_run::<1>(block.thread_rank()).unwrap_or([0.0]);
    y.fill(|_| value);
}
