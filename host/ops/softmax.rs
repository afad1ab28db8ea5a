//! Softmax: the choice of a kernel for the rows.

use crate::{
    Ops, Real, Result,
    element::{Held, Waves, Wide},
    rows::{Rows, sharers_from},
};
use gridsync_kernels::{
    held::{self, Deal},
    softmax::{SHARERS, SHORT, THREADS, TINY, WAVE_THREADS, in_waves, many},
};
use gridsync_launch::{Call, Launcher, Readable, Writable};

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
        let rows = Rows::of(&x, &y, width)?;
        if width > 2 && rows.are_narrow::<T>(128, 4096 * rows.width, 1 << 21) {
            let (launcher, deal) = rows.in_tiles::<T, _>(&self.module, T::SOFTMAX.narrow)?;
            return Ok(launcher.call((x, y, deal))?);
        }
        if let Some((kernel, sharers)) = self.held_softmax::<T>(rows) {
            let (launcher, deal) = rows.deal(&self.module, kernel, sharers)?;
            return Ok(launcher.call((x, y, deal))?);
        }
        if let Some((launcher, deal)) = self.wave_softmax::<T>(rows)? {
            return Ok(launcher.overlapping().call((x, y, rows.width as u32, deal))?);
        }
        let two_each = SHARERS.min(2 * self.multiprocessors());
        let (launcher, deal) = self.shared_softmax::<T>(rows, two_each)?;
        Ok(launcher.overlapping().call((x, y, rows.width, deal))?)
    }

    /// The kernel in which a few lanes or a block hold each row, if one suits, and the threads that a row takes.
    fn held_softmax<T: Real>(&self, rows: Rows) -> Option<(Held<T>, usize)> {
        let (width, size) = (rows.width, size_of::<T>());
        // A lane alone would use only a part of each stretch of memory that its load brings.
        let sharers = |least: usize| sharers_from(least.max((width * size / 8).isqrt().min(8)));
        let run = 16 / size;
        let loose = if width.is_multiple_of(run) { 0 } else { 2 * (run - 1) };
        let in_runs = |turns: usize| sharers((width / run).div_ceil(turns).max(loose));
        let tiny = Some((T::SOFTMAX.tiny, sharers_from(width.div_ceil(TINY))));
        let pair = Some((T::SOFTMAX.pair, sharers_from((width / run).div_ceil(2).max(loose))));
        // Each store takes the L2 cache a turn for every row that it touches, however few bytes it has there.
        let storers = (width - 1).isqrt().min(8);
        let short =
            |turns: usize| Some((T::SOFTMAX.short, sharers(width.div_ceil(turns).max(storers))));
        // Large blocks for a few rows would leave most of the card idle.
        let most = if 3 * rows.count <= self.multiprocessors() { THREADS } else { held::THREADS };
        let held =
            |turns| (in_runs(turns) <= most as usize).then(|| (T::SOFTMAX.held, in_runs(turns)));
        // Few turns need many lanes, which come in powers of two. That pays if few of them are idle.
        let fills = 8 * width > 5 * width.next_power_of_two();

        // Measured on Hopper, by the element's size, the width, and the power of two that the elements come up to. A short
        // array's time goes by each thread's instructions, and a long one's by those of all.
        #[allow(overlapping_range_endpoints, reason = "the first arm that matches decides")]
        match (size, width, rows.elements().next_power_of_two().ilog2()) {
            (_, ..=TINY, _) => tiny,
            (_, _, 19..) if loose == 0 && matches!(width / run, 1..=8 | 16) => pair,
            (2, 4 | 7 | 8 | 13..=16, _) => tiny,
            (4 | 8, ..=16, _) if fills => tiny,
            (2, 193..=256, 19..) | (4, 24..=64, 19..) | (4, 65..=128, 19..=21)
                if fills && loose > 0 =>
            {
                pair
            }
            (8, 17..=64, 19) if fills => pair,
            (8, 17..=64, 21..) if fills => held(many(size) / 2),
            (8, 65..=512, 21..) => held(many(size)),
            (2 | 4, _, 20..) | (8, _, 22..) if width >= 12 * in_runs(many(size)) => {
                held(many(size))
            }
            (_, ..=1024, ..=15) => short(SHORT / 2),
            (2, ..=32, _) | (2, ..=64, ..=19) | (4, ..=64, _) | (8, ..=512, ..=18) if fills => {
                short(SHORT / 2)
            }
            (_, ..=4096, _) | (8, ..=8192, ..=21) => short(SHORT),
            _ => held(many(size)),
        }
    }

    /// Groups of blocks that take the rows in turn, if that suits.
    fn wave_softmax<T: Real>(&self, rows: Rows) -> Result<Option<(Launcher<Waves<T>>, Deal)>> {
        let held = WAVE_THREADS as usize * in_waves(size_of::<T>()) * 16 / size_of::<T>();
        let (least, multiprocessors) = (rows.width.div_ceil(held), self.multiprocessors());
        // A few rows that the L2 cache holds are quicker to read twice. So are rows of which fewer than three fit on chip.
        let is_large = rows.count > multiprocessors || rows.elements() > 1 << 23;
        if !is_large || least > multiprocessors || self.device().most_blocks() != u32::MAX {
            return Ok(None);
        }
        let launcher = self.module.kernel(T::SOFTMAX.wave)?;
        let resident = launcher.plan()?.resident_blocks as usize;
        if resident < least {
            return Ok(None);
        }
        // As few groups as take no more waves, so that the last wave is full too.
        let groups = rows.count.div_ceil(rows.count.div_ceil(resident / least));
        let sharers = resident / groups;
        let deal = Deal { width: stretch::<T>(rows, sharers) as u32, sharers: sharers as u32 };
        Ok(Some((launcher.blocks((groups * sharers) as u32), deal)))
    }

    /// At `most` so many blocks that are all resident, and share out the rows.
    fn shared_softmax<T: Real>(
        &self,
        rows: Rows,
        most: usize,
    ) -> Result<(Launcher<Wide<T>>, Deal)> {
        let (turn, turns) = (THREADS as usize * 16 / size_of::<T>(), many(size_of::<T>()));
        let (kernel, held) = match turn * turns / 2 {
            held if rows.count * rows.width.div_ceil(held) <= most => (T::SOFTMAX.shared, held),
            _ => (T::SOFTMAX.wide, turn * turns),
        };
        // A block on each multiprocessor, and more only to hold the rows.
        let spread = (self.multiprocessors() / rows.count).min(rows.width.div_ceil(turn));
        let sharers = spread.max(rows.width.div_ceil(held)).min(most / rows.count).max(1);
        // Few sizes of grid, as the driver compiles the kernel for each.
        let blocks = (rows.count * sharers).next_power_of_two().max(64).min(most);
        let launcher = self.module.kernel(kernel)?.at_most_blocks(blocks as u32);
        let deal =
            Deal { width: stretch::<T>(rows, sharers).min(held) as u32, sharers: sharers as u32 };
        match launcher.plan()?.blocks.count() as usize {
            fewer if fewer < blocks => self.shared_softmax(rows, fewer),
            _ => Ok((launcher, deal)),
        }
    }

    fn multiprocessors(&self) -> usize {
        self.device().info().multiprocessors as usize
    }
}

/// A block's part of a row that so many share, in whole lines of the cache.
fn stretch<T>(rows: Rows, blocks: usize) -> usize {
    rows.width.div_ceil(blocks).next_multiple_of(128 / size_of::<T>())
}
