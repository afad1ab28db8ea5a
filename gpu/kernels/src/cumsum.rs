//! Running sums in one pass, as ordered tasks.
//!
//! A task loads its tile into shared memory, sums it, and publishes that. Tiles are grouped in windows: a
//! tile's offset is the sum of the earlier tiles of its window, and of the running total that the window before
//! ends with. So the order of the additions depends on the length alone, and only one task in a window waits in
//! a chain. A link of that chain takes microseconds, which is why a window is long.

use gridsync_device::{
    Block, Global, Input, Numeric, Operator, Pod, Shared, Sum, Tasks, bf16, f16, kernel,
    ops::Scalar,
};

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The runs of 16 bytes that each takes of a tile.
const TURNS: usize = 8;
/// The runs in a tile.
pub const TILE: usize = THREADS as usize * TURNS;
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

/// The running sums of `x`, which has the length of `y`. `totals` has two elements for each tile.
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
    totals: Global<<T as Term>::Total>,
    kept: Shared<[T; RUN], { TILE + THREADS as usize }>,
) {
    let (tiles, thread, warp) = (totals.len() / 2, block.thread_rank(), block.warp());
    let (of_tile, so_far, nothing) =
        (totals.part(0, tiles), totals.part(tiles, tiles), T::NOTHING.total());
    // A warp takes a stretch of the tile. Its lanes load and store neighbouring runs, but each sums consecutive ones.
    let dealt = |turn: usize| (thread as usize / 32 * TURNS + turn) * 32 + thread as usize % 32;
    // In shared memory a gap follows each thread's runs. So either way, eight lanes use different banks.
    let place = |turn: usize| dealt(0) + dealt(0) / TURNS + turn * (32 + 32 / TURNS);
    let own = |turn: usize| thread as usize * (TURNS + 1) + turn;
    tasks.run(tiles as u32, |task| {
        let (tile, mut mine) = (task.number(), nothing);
        let run_at = |turn| tile as usize * TILE + dealt(turn);
        if (tile as usize + 1) * TILE <= x.whole_runs::<RUN>() {
            let mut runs = [[T::NOTHING; RUN]; TURNS];
            for turn in 0..TURNS {
                runs[turn] = x.once().whole_run_or(run_at(turn), runs[turn])
            }
            for turn in 0..TURNS {
                kept.set(place(turn), runs[turn]);
            }
        } else {
            for turn in 0..TURNS {
                kept.set(place(turn), x.run(run_at(turn), T::NOTHING));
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

        let (first, within) = (tile - tile % WINDOW, tile % WINDOW);
        task.wait_for_published(first..tile, 1);
        let mut earlier =
            if thread < within { of_tile.get((first + thread) as usize) } else { nothing };
        if first > 0 {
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
            let (sums, mut results) = (running(kept.get(own(turn))), [T::NOTHING; RUN]);
            for i in 0..RUN {
                results[i] = T::nearest(Sum.combine(before, sums[i]));
            }
            kept.set(own(turn), results);
            before = Sum.combine(before, sums[RUN - 1]);
        }
        warp.sync();
        for turn in 0..TURNS {
            y.set_run(run_at(turn), kept.get(place(turn)));
        }
    });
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
