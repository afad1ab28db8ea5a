//! Softmax: the choice of a kernel for the rows.

use crate::{
    Ops, Real, Result, blocks_for,
    rows::{Rows, sharers_from},
};
use gridsync_kernels::{
    held::{self, Deal},
    softmax::{SHARERS, SHORT, THREADS, TINY, many},
};
use gridsync_launch::{Call, Readable, Writable};

/// The most blocks in a cluster.
const CLUSTER: usize = 8;

impl Ops {
    /// `y = exp(x) / Σ exp(x)` over each row of `width` elements, without overflow. −∞ gives zero. A row
    /// that holds a NaN or +∞, or nothing but −∞, becomes NaN.
    pub fn softmax<T: Real>(
        &self,
        x: impl Readable<T>,
        y: impl Writable<T>,
        width: usize,
    ) -> Result<()> {
        Ok(self.softmax_call(x, y, width)?.run()?)
    }

    /// [`softmax`](Self::softmax), ready to run.
    pub fn softmax_call<'a, T: Real>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        width: usize,
    ) -> Result<Call<'a>> {
        let (rows, size) = (Rows::of(&x, &y, width)?, size_of::<T>());
        let (device, (kernel, sharers)) = (self.device(), held_by(rows, size));
        let multiprocessors = device.info().multiprocessors as usize;
        // Large blocks for a few rows would leave most of the card idle.
        let most =
            if kernel == 2 && 3 * rows.count <= multiprocessors { THREADS } else { held::THREADS };
        if sharers <= most as usize {
            let (launcher, deal) = rows.deal(&self.module, T::SOFTMAX.held[kernel], sharers)?;
            return Ok(launcher.call((x, y, deal))?);
        }

        // In whole lines of the cache.
        let stretch = |blocks: usize| rows.width.div_ceil(blocks).next_multiple_of(128 / size);
        let cluster = sharers.div_ceil(THREADS as usize).min(CLUSTER);
        let threads = stretch(cluster).div_ceil(many(size) * 16 / size).next_multiple_of(32);
        let has_clusters = device.info().architecture >= 90 && device.most_blocks() == u32::MAX;
        if has_clusters && rows.count > multiprocessors && threads <= 2 * THREADS as usize {
            let launcher = self
                .module
                .kernel(T::SOFTMAX.cluster)?
                .threads(threads as u32)
                .cluster(cluster as u32);
            let launcher = launcher.blocks(blocks_for(rows.count * cluster)).overlapping();
            // A part of a card may hold no such cluster.
            if launcher.plan().is_ok() {
                return Ok(launcher.call((x, y, rows.width as u32, stretch(cluster) as u32))?);
            }
        }

        let turn = THREADS as usize * 16 / size;
        let load = |kernel, turns| -> Result<_> {
            let launcher = self.module.kernel(kernel)?;
            let resident = launcher.plan()?.resident_blocks as usize;
            Ok((launcher, turns, resident.min(SHARERS)))
        };
        let (launcher, turns, most) = match load(T::SOFTMAX.shared, many(size) / 2)? {
            all @ (_, turns, most) if rows.count * rows.width.div_ceil(turn * turns) <= most => all,
            _ => load(T::SOFTMAX.wide, many(size))?,
        };
        // A block on each multiprocessor, and more only to hold the rows.
        let spread = (multiprocessors / rows.count).min(rows.width.div_ceil(turn));
        let sharers = spread.max(rows.width.div_ceil(turn * turns)).min(most / rows.count).max(1);
        // Few sizes of grid, as the driver compiles the kernel for each.
        let blocks = (rows.count * sharers).next_power_of_two().max(64).min(most);
        let deal =
            Deal { width: stretch(sharers).min(turn * turns) as u32, sharers: sharers as u32 };
        Ok(launcher.blocks(blocks as u32).overlapping().call((x, y, rows.width, deal))?)
    }
}

/// Which of the kernels for held rows suits these, and with how many threads to a row. That may be more than a block has.
fn held_by(rows: Rows, size: usize) -> (usize, usize) {
    let (width, run) = (rows.width, 16 / size);
    // A lane alone would use only a part of each stretch of memory that its load brings.
    let sharers =
        |least: usize, size: usize| sharers_from(least.max((width * size / 8).isqrt().min(8)));
    let loose = if width.is_multiple_of(run) { 0 } else { 2 * (run - 1) };
    let in_runs = sharers((width / run).div_ceil(many(size)).max(loose), size);
    // A short array's time goes by each thread's instructions, and a long one's by those of all.
    let is_long = rows.elements() > if size == 8 { 1 << 21 } else { 1 << 19 };
    let turns = if rows.elements() <= 1 << 15 && width <= 1024 { SHORT / 2 } else { SHORT };
    match width {
        ..=TINY => (0, 1),
        _ if width > 4096 && (size < 8 || is_long || width > 8192) => (2, in_runs),
        _ if is_long && width >= 12 * in_runs => (2, in_runs),
        _ => (1, sharers(width.div_ceil(turns), size.max(4))),
    }
}
