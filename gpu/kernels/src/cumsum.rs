//! Running sums in one pass, as ordered tasks.
//!
//! A task sums its tile and publishes that. Tiles are grouped in windows: a tile's offset is the sum
//! of the earlier tiles of its window, and of the running total that the window before ends with. So
//! the order of the additions depends on the length alone, and only one task in a window waits in a
//! chain.

use gridsync_device::{Block, Global, Input, Operator, Pod, Scalar, Sum, Tasks};

/// The threads in a block.
pub const THREADS: u32 = 256;
/// The bytes that each takes of a tile.
pub const RUN_BYTES: usize = 64;
/// The tiles in a window.
pub const WINDOW: u32 = 128;

/// An element, and the type in which it is summed.
pub(crate) trait Term: Pod {
    type Total: Scalar;
    /// Adding it changes nothing.
    const NOTHING: Self;
    fn widen(self) -> Self::Total;
    fn narrow(total: Self::Total) -> Self;
}

macro_rules! terms {
    ($($type:ty: $total:ty, $nothing:literal;)*) => {$(
        impl Term for $type {
            type Total = $total;
            const NOTHING: Self = $nothing;

            #[inline(always)]
            fn widen(self) -> $total {
                self.into()
            }

            #[inline(always)]
            fn narrow(total: $total) -> Self {
                total as Self
            }
        }
    )*};
}

terms! {
    f32: f64, -0.0;
    f64: f64, -0.0;
    i64: i64, 0;
}

/// Every thread calls it. `x` and `y` have one length, and `totals` has two elements for each tile.
#[inline(always)]
pub(crate) fn cumsum<T: Term, const RUN: usize>(
    block: Block,
    tasks: Tasks,
    x: Input<T>,
    y: Global<T>,
    totals: Global<T::Total>,
) {
    let (tiles, thread, nothing) = (totals.len() / 2, block.thread_rank(), T::NOTHING.widen());
    let (of_tile, so_far) = (totals.part(0, tiles), totals.part(tiles, tiles));
    tasks.run(tiles as u32, |task| {
        let tile = task.number();
        let run = tile as usize * block.threads() as usize + thread as usize;
        let (mut values, mut mine) = (x.run::<RUN>(run, T::NOTHING), nothing);
        for i in 0..RUN {
            mine = Sum.combine(mine, values[i].widen());
        }
        let scan = block.scan(mine, Sum);
        if thread == 0 {
            of_tile.set(tile as usize, scan.total);
        }
        task.publish();

        let (first, mut earlier) = (tile - tile % WINDOW, nothing);
        task.wait_for_published(first..tile, 1);
        for offset in block.indices((tile - first) as usize) {
            earlier = Sum.combine(earlier, of_tile.get(first as usize + offset));
        }
        let mut offset = block.all_reduce(earlier, Sum);
        if first > 0 {
            task.wait_for_published(first - 1..first, 2);
            offset = Sum.combine(so_far.get(first as usize - 1), offset);
        }
        if tile % WINDOW == WINDOW - 1 {
            if thread == 0 {
                so_far.set(tile as usize, Sum.combine(offset, scan.total));
            }
            task.publish();
        }

        let mut sum = Sum.combine(offset, scan.exclusive.unwrap_or(nothing));
        for i in 0..RUN {
            sum = Sum.combine(sum, values[i].widen());
            values[i] = T::narrow(sum);
        }
        if run < y.whole_runs::<RUN>() {
            // SAFETY: no other thread touches this run.
            unsafe { y.write_plain(run * RUN, values) };
        } else {
            for i in 0..RUN {
                if run * RUN + i < y.len() {
                    y.set(run * RUN + i, values[i]);
                }
            }
        }
    });
}
