//! The running sums of rows, in one pass. A short row is [`held`] in registers, and a longer one is cut into *tiles*, which
//! are ordered tasks.
//!
//! A task loads its tile into shared memory, sums it, and publishes that. A row's tiles are grouped in windows: a
//! tile's offset is the sum of the earlier tiles of its window, and of the running total that the window before
//! ends with. So the order of the additions depends on the width alone, and only one task in a window waits in
//! a chain. A link of that chain takes microseconds, which is why a window is long.

use crate::held::{self, Deal, Sharers};
use core::array;
use gridsync_device::{
    Block, Global, Input, Numeric, Operator, Pod, Shared, Sum, Tasks, bf16, f16, kernel,
    ops::Scalar, overlap,
};

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The runs of 16 bytes that each takes of a tile.
const TURNS: usize = 8;
/// The runs in a tile.
pub const TILE: usize = THREADS as usize * TURNS;
/// The turns of a row that is held.
pub const HELD_TURNS: usize = 2;
/// The elements in a run of such a row, if they have this size. Their totals take two registers each.
pub const fn held_run(element: usize) -> usize {
    if element == 8 { 2 } else { 4 }
}
/// The tiles in a window.
pub const WINDOW: u32 = THREADS;

/// An element, and the type in which it is summed.
pub trait Term: Pod {
    /// That type.
    type Total: Scalar;
    /// Adding it changes nothing.
    const NOTHING: Self;
    /// The same value.
    fn total(self) -> Self::Total;
    /// The nearest value.
    fn nearest(total: Self::Total) -> Self;
}

macro_rules! terms {
    ($($type:ty: $total:ty, $nothing:expr;)*) => {$(
        impl Term for $type {
            type Total = $total;
            const NOTHING: Self = $nothing;

            fn total(self) -> $total {
                self.widen().into()
            }

            fn nearest(total: $total) -> Self {
                Self::narrow(total as _)
            }
        }
    )*};
}

terms! {
    f16: f64, f16::NEG_ZERO;
    bf16: f64, bf16::NEG_ZERO;
    f32: f64, -0.0;
    f64: f64, -0.0;
    i64: i64, 0;
}

/// For rows that their sharers hold. `x` has the length of `y`.
#[kernel(max_threads = held::THREADS, instances(
    held_cumsum_f16 = <f16, { held_run(2) }>,
    held_cumsum_bf16 = <bf16, { held_run(2) }>,
    held_cumsum_f32 = <f32, { held_run(4) }>,
    held_cumsum_f64 = <f64, { held_run(8) }>,
    held_cumsum_i64 = <i64, { held_run(8) }>,
))]
pub unsafe fn held_cumsum<T: Term, const RUN: usize>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    deal: Deal,
) {
    overlap::let_next_launch_start();
    Sharers::for_each_row::<T, RUN>(block, deal, (x, y), |sharers, x, y| {
        let runs: [[T; RUN]; HELD_TURNS] = match x.whole_runs::<RUN>() * RUN == x.len() {
            true => held::load(x, |turn| sharers.run(turn), T::NOTHING),
            false => by_elements(x, |turn| sharers.run(turn) as usize),
        };
        let (sums, mut before) = (runs.map(running), T::NOTHING.total());
        let scan = sharers.scan(sums.map(|sums| sums[RUN - 1]), Sum);
        for turn in 0..HELD_TURNS {
            let offset =
                scan.exclusive.map_or(before, |earlier| Sum.combine(before, earlier[turn]));
            y.set_run(sharers.run(turn), after::<T, RUN>(offset, sums[turn]));
            before = Sum.combine(before, scan.total[turn]);
        }
    });
}

/// For rows of `width` elements, each in `of_row` tiles. `x` has the length of `y`, and `totals` two elements for each tile.
#[kernel(threads = THREADS, min_blocks = 4, instances(
    cumsum_f16 = <f16, 8>,
    cumsum_bf16 = <bf16, 8>,
    cumsum_f32 = <f32, 4>,
    cumsum_f64 = <f64, 2>,
    cumsum_i64 = <i64, 2>,
))]
pub unsafe fn cumsum<T: Term, const RUN: usize>(
    block: Block,
    tasks: Tasks,
    x: Input<T>,
    y: Global<T>,
    width: usize,
    of_row: u32,
    totals: Global<<T as Term>::Total>,
    kept: Shared<[T; RUN], { TILE + THREADS as usize }>,
) {
    let (tiles, thread, warp) = (totals.len() / 2, block.thread_rank(), block.warp());
    let (of_tile, so_far, nothing) =
        (totals.part(0, tiles), totals.part(tiles, tiles), T::NOTHING.total());
    // A warp takes a stretch of the tile. Its lanes load and store neighbouring runs, but each sums consecutive ones.
    let dealt = thread as usize / 32 * TURNS * 32 + thread as usize % 32;
    // In shared memory a gap follows each thread's runs. So either way, eight lanes use different banks.
    let place = |turn: usize| dealt + dealt / TURNS + turn * (32 + 32 / TURNS);
    let own = |turn: usize| thread as usize * (TURNS + 1) + turn;
    tasks.run(tiles as u32, |task| {
        let (tile, mut mine) = (task.number(), nothing);
        let (row, in_row) = (tile / of_row, tile % of_row);
        let (x, y) = (x.part(row as usize * width, width), y.part(row as usize * width, width));
        let run_at = |turn: usize| in_row as usize * TILE + dealt + 32 * turn;
        if (in_row as usize + 1) * TILE <= x.whole_runs::<RUN>() {
            let mut runs = [[T::NOTHING; RUN]; TURNS];
            for turn in 0..TURNS {
                runs[turn] = x.once().whole_run_or(run_at(turn), runs[turn])
            }
            for turn in 0..TURNS {
                kept.set(place(turn), runs[turn]);
            }
        } else {
            // Sixteen elements at a time: each takes a register, and another two for its address.
            for pair in (0..TURNS).step_by(2) {
                let [one, next] = by_elements(x, |turn| run_at(pair + turn));
                kept.set(place(pair), one);
                kept.set(place(pair + 1), next);
            }
        }
        warp.sync();
        for turn in 0..TURNS {
            mine = Sum.combine(mine, running(kept.get(own(turn)))[RUN - 1]);
        }
        let scan = block.scan(mine, Sum);
        if thread == 0 {
            of_tile.set(tile, scan.total);
        }
        task.publish();

        let (first, within) = (tile - in_row % WINDOW, in_row % WINDOW);
        task.wait_for_published(first..tile, 1);
        let mut earlier =
            if thread < within { of_tile.get((first + thread) as usize) } else { nothing };
        if in_row >= WINDOW {
            task.wait_for_published(first - 1..first, 2);
            if thread == WINDOW - 1 {
                earlier = so_far.get(first as usize - 1);
            }
        }
        let offset = block.all_reduce(earlier, Sum);
        if within == WINDOW - 1 {
            if thread == 0 {
                so_far.set(tile, Sum.combine(offset, scan.total));
            }
            task.publish();
        }

        let mut before = Sum.combine(offset, scan.exclusive.unwrap_or(nothing));
        for turn in 0..TURNS {
            let sums = running(kept.get(own(turn)));
            kept.set(own(turn), after(before, sums));
            before = Sum.combine(before, sums[RUN - 1]);
        }
        warp.sync();
        for turn in 0..TURNS {
            y.set_run(run_at(turn), kept.get(place(turn)));
        }
    });
}

/// The run `at(turn)` of `x`, which is not empty, for each turn, however it is aligned. Past the end it repeats the last
/// element, which no result depends on. So there is no branch between the loads, and all are in flight together.
fn by_elements<T: Pod, const RUN: usize, const TURNS: usize>(
    x: Input<T>,
    at: impl Fn(usize) -> usize,
) -> [[T; RUN]; TURNS] {
    array::from_fn(|turn| array::from_fn(|i| x.get((at(turn) * RUN + i).min(x.len() - 1))))
}

/// A run's results, from its own running `sums` and the total `before` it.
fn after<T: Term, const RUN: usize>(before: T::Total, sums: [T::Total; RUN]) -> [T; RUN] {
    sums.map(|sum| T::nearest(Sum.combine(before, sum)))
}

/// The running sums within a run.
fn running<T: Term, const RUN: usize>(run: [T; RUN]) -> [T::Total; RUN] {
    let mut sums = [run[0].total(); RUN];
    for i in 0..RUN {
        if i > 0 {
            sums[i] = Sum.combine(sums[i - 1], run[i].total())
        }
    }
    sums
}
