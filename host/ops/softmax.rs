//! Softmax: the choice of a kernel for the rows.

use crate::{
    Ops, Real, Result,
    element::{Held, Waves, Wide},
    rows::{Rows, sharers_from},
};
use gridsync_kernels::{
    held::{self, Deal},
    narrow,
    softmax::{NARROW, SHARERS, SHORT, THREADS, TINY, in_waves, many, wave_blocks, wave_threads},
};
use gridsync_launch::{Call, Launcher, Readable, Writable};

/// A launch in waves, with its number of groups.
type InWaves<T> = (Launcher<Waves<T>>, Deal, u32);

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
        if let Some(lanes) = lanes_in_tiles::<T>(rows) {
            let (launcher, tile) = rows.in_tiles::<T, _>(&self.module, T::SOFTMAX.narrow, lanes)?;
            return Ok(launcher.call((x, y, rows.width as u32, tile))?);
        }
        if let Some((kernel, sharers)) = self.held_softmax::<T>(rows) {
            return Ok(rows.deal(&self.module, kernel, sharers)?.call((
                x,
                y,
                rows.width as u32,
            ))?);
        }
        if let Some((launcher, deal, groups)) = self.wave_softmax::<T>(rows)? {
            return Ok(launcher.overlapping().call((x, y, rows.width as u32, deal, groups))?);
        }
        let two_each = SHARERS.min(2 * self.multiprocessors());
        let (launcher, deal) = self.shared_softmax::<T>(rows, two_each)?;
        Ok(launcher.overlapping().call((x, y, rows.width, deal))?)
    }

    /// The kernel in which a few lanes or a block hold each row, if one suits, and the threads that a row takes.
    fn held_softmax<T: Real>(&self, rows: Rows) -> Option<(Held<T>, usize)> {
        let (width, size) = (rows.width, size_of::<T>());
        let (runs, is_whole) = (width * size / 16, rows.are_whole::<T>());
        let in_runs = |turns: usize| {
            let loose = if is_whole { 0 } else { 2 * (16 / size - 1) };
            sharers_from(runs.div_ceil(turns).max(loose))
        };
        let tiny = Some((T::SOFTMAX.tiny, sharers_from(width.div_ceil(TINY))));
        let short = |turns: usize| Some((T::SOFTMAX.short, sharers_from(width.div_ceil(turns))));
        let pair = |turns: usize| Some((T::SOFTMAX.pair, in_runs(turns)));
        // Large blocks for a few long rows would leave most of the card idle.
        let is_crowded = 3 * rows.count <= self.multiprocessors() && width > 8192;
        let most = if is_crowded { THREADS } else { held::THREADS };
        let held = Some((T::SOFTMAX.held, in_runs(many(size)))).filter(|it| it.1 <= most as usize);

        // Measured on Hopper, by the element's size, the width, and the elements' `bits`. A short array's time goes by each
        // thread's instructions, and a long one's by those of all.
        #[allow(overlapping_range_endpoints, reason = "the first arm that matches decides")]
        match (size, width, bits(rows)) {
            (_, ..=64, ..=18) => tiny,
            _ if is_whole && runs <= 2 => pair(1),
            // Every lane is busy, and one takes the odd element as its loose one.
            (8, 33..=256, _) if !is_whole && runs.is_power_of_two() => pair(2),
            (8, 49..=64, 20 | 21) => short(SHORT / 2),
            (8, 33..=256, 20) => short(SHORT),
            (8, 33..=256, 18 | 19) if !fills(runs) => short(SHORT),
            (8, 33.., 21..) => held,
            (_, ..=64, _) if is_whole => pair(2),
            (2, ..=32, _) | (_, ..=16, _) | (_, 257..=1024, ..=17) => tiny,
            (2, ..=64, _) => short(SHORT / 2),
            (2, ..=256, ..=20) | (2, 513..=4096, ..=19) => short(SHORT),
            (2, ..=128, _) if !fills(runs) => short(SHORT),
            (2, 273.., 21..) | (4, 137.., 21..) | (2 | 4, 273..=1024, 19..) => held,
            (2 | 4, ..=4096, _) | (8, ..=2048, _) | (8, ..=4096, ..=19) => pair(2),
            _ => held,
        }
    }

    /// Groups of blocks that take the rows in turn, if that suits.
    fn wave_softmax<T: Real>(&self, rows: Rows) -> Result<Option<InWaves<T>>> {
        let (threads, turns) = (wave_threads(size_of::<T>()) as usize, in_waves(size_of::<T>()));
        let held = threads * turns * 16 / size_of::<T>();
        let (least, multiprocessors) = (rows.width.div_ceil(held), self.multiprocessors());
        // A few rows that the L2 cache holds are quicker to read twice. So are rows of which too few fit on chip.
        let is_large = rows.count > multiprocessors || rows.elements() > 1 << 23;
        let most = if size_of::<T>() == 8 { 2 * multiprocessors / 3 } else { multiprocessors };
        if !is_large || least > most || self.device().most_blocks() != u32::MAX {
            return Ok(None);
        }
        let blocks = wave_blocks(size_of::<T>()) * multiprocessors as u32;
        let launcher = self.for_one_grid.kernel(T::SOFTMAX.wave)?.at_most_blocks(blocks);
        let launcher = launcher.dynamic_shared(held * size_of::<T::Wide>());
        let resident = match launcher.plan() {
            // An older card has too little shared memory.
            Err(gridsync_launch::Error::Plan { .. }) => 0,
            plan => plan?.blocks.count() as usize,
        };
        if resident < least {
            return Ok(None);
        }
        // As few groups as take no more waves, so that the last wave is full too.
        let groups = rows.count.div_ceil(rows.count.div_ceil(resident / least));
        let sharers = resident / groups;
        let deal = Deal { width: stretch::<T>(rows, sharers) as u32, sharers: sharers as u32 };
        Ok(Some((launcher, deal, groups as u32)))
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

/// The lanes that take each row of a tile, if the [`narrow`] kernel is quickest. That was measured on Hopper.
fn lanes_in_tiles<T>(rows: Rows) -> Option<u32> {
    let is_ragged = !rows.are_whole::<T>();
    let suits = match (size_of::<T>(), rows.width, bits(rows)) {
        (2, 9..=48, 21) => is_ragged && !fills(rows.width),
        (8, 4, 21..) => true,
        (2, 3..=80, 22..) | (4, 3..=28, 21..) | (8, 3..=14, 21..) => is_ragged,
        _ => false,
    };
    let holds = |&lanes: &u32| suits && narrow::piece(rows.width as u32, lanes) <= NARROW as u32;
    [1, 2, 4, 8].into_iter().find(holds)
}

/// The power of two that the elements come up to.
fn bits(rows: Rows) -> u32 {
    rows.elements().next_power_of_two().ilog2()
}

/// Whether few lanes are idle if each takes one of so many things, as lanes come in powers of two.
fn fills(count: usize) -> bool {
    8 * count > 5 * count.next_power_of_two()
}

/// A block's part of a row that so many share, in whole lines of the cache.
fn stretch<T>(rows: Rows, blocks: usize) -> usize {
    rows.width.div_ceil(blocks).next_multiple_of(128 / size_of::<T>())
}
