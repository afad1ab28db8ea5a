//! Buffers, shared memory and arithmetic.

use gridsync_device::{
    Block, DynamicShared, Global, Grid, Input, Output, Shared, Sum, kernel,
    math::{Float, ceil, exp, floor, fma, ln, round, sqrt},
};

/// Fills three shared arrays, and gives each thread the next thread's elements and the dynamic length.
#[kernel]
pub unsafe fn shared_arrays(
    block: Block,
    a: Shared<u32, 64>,
    out: Output<[u32; 5]>,
    b: Shared<u32, 64>,
    bytes: Shared<u8, 64>,
    wide: DynamicShared<[u32; 4]>,
) {
    let (me, tag) = (block.thread_rank(), 1000 * block.rank());
    let (mine, next) = (me as usize, (me as usize + 1) % 64);
    a.set(mine, tag + me);
    b.set(mine, tag + 100 + me);
    bytes.set(mine, me as u8);
    wide.set(wide.len() - 1 - mine, [0, 0, 0, tag + 200 + me]);
    block.sync();
    let last = wide.get(wide.len() - 1 - next)[3];
    out.fill(|_| [a.get(next), b.get(next), bytes.get(next).into(), last, wide.len() as u32]);
}

/// Copies `x` to `through` and then, reversed by fours, to `y`, all by 16-byte accesses.
#[kernel]
pub unsafe fn vector_reverse(
    grid: &mut Grid,
    x: Input<u32>,
    through: Global<u32>,
    y: Output<u32, 4>,
) {
    let runs = x.len() / 4;
    for run in grid.indices(runs) {
        // SAFETY: one thread writes each run, and a barrier precedes the reads.
        unsafe { through.write_plain(4 * run, x.run::<4>(run, 0)) };
    }
    grid.sync();
    // SAFETY: nothing writes after the barrier.
    let through = unsafe { through.plain() };
    y.update(
        |i, old| if i / 4 < runs { through.run::<4>(runs - 1 - i / 4, 0)[i % 4] } else { old },
    );
}

fn functions<T: Float>(x: T) -> [T; 7] {
    [sqrt(x), fma(x, x, -(x * x)), exp(x), ln(x), floor(x), ceil(x), round(x)]
}

/// Each function of `math`, in both precisions. `fma` gives the rounding error of the square.
#[kernel]
pub unsafe fn arithmetic(
    _: Block,
    x: Input<f64>,
    narrow: Output<[f32; 7]>,
    wide: Output<[f64; 7]>,
) {
    narrow.fill(|i| functions(x.get(i) as f32));
    wide.fill(|i| functions(x.get(i)));
}

/// Shuffles from the next lane and from two lanes away, and votes on odd lanes.
#[kernel]
pub unsafe fn warp_exchanges(block: Block, out: Output<[u64; 5]>, slots: Shared<u32, 64>) {
    let (warp, me) = (block.warp(), block.thread_rank());
    let next = (warp.lane() + 1) % warp.size();
    slots.set(me as usize, me);
    warp.sync();
    let through_memory = slots.get((me - warp.lane() + next) as usize);
    let shuffled = warp.shuffle(u64::from(me) << 33, next);
    let (odd, (up, down)) =
        (warp.ballot(me % 2 == 1), (warp.shuffle_up(me, 2), warp.shuffle_down(me, 2)));
    out.fill(|_| [shuffled, odd.into(), through_memory.into(), up.into(), down.into()]);
}

/// Fills a buffer with 1 and 3 in turn, by index.
#[kernel]
pub unsafe fn fill_alternately(_: Block, y: Output<f32, 4>) {
    y.fill(|i| (1 + 2 * (i % 2)) as f32);
}

/// Counts the elements that are not `even` and `odd` in turn.
#[kernel]
pub unsafe fn count_others(
    grid: &mut Grid,
    x: Input<f32>,
    even: f32,
    odd: f32,
    count: Output<u64>,
) {
    let wrong = grid.indices(x.len()).filter(|&i| x.get(i) != if i % 2 == 0 { even } else { odd });
    let total = grid.all_reduce(wrong.count() as u64, Sum);
    count.fill(|_| total);
}

/// Narrows `x` to bytes, sixteen at a time.
#[kernel]
pub unsafe fn to_bytes(_: Block, x: Input<u32>, y: Output<u8, 16>) {
    y.fill(|i| x.get(i) as u8);
}
