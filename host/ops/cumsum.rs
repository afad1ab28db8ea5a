//! Running sums: the choice of a kernel for the rows.

use crate::{
    Ops, Result, Summand, blocks_for,
    rows::{Rows, sharers_from},
};
use gridsync_kernels::{
    cumsum::{STRETCHES, THREADS, TILE, held_turns, padded},
    held::{self, Deal},
};
use gridsync_launch::{Call, Readable, Writable};

/// The threads that keep a card busy.
const BUSY_THREADS: usize = 1 << 18;
/// Up to this many bytes, reading an array twice is quicker than going through it in tiles.
const CACHED: usize = 24 << 20;

impl Ops {
    /// `y[i] = x[0] + … + x[i]`, in one pass. Floats are summed in `f64`, in an order that depends on
    /// the length alone, and integers wrap. Beside the device's workspace, it takes at most 0.1% of `x`.
    pub fn cumsum<T: Summand>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.cumsum_call(x, y)?.run()?)
    }

    /// [`cumsum`](Self::cumsum), ready to run.
    pub fn cumsum_call<'a, T: Summand>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        let width = x.elements();
        self.cumsum_rows_call(x, y, width)
    }

    /// The [`cumsum`](Self::cumsum) of each row of `width` elements, in an order that depends on the shape alone.
    pub fn cumsum_rows<T: Summand>(
        &self,
        x: impl Readable<T>,
        y: impl Writable<T>,
        width: usize,
    ) -> Result<()> {
        Ok(self.cumsum_rows_call(x, y, width)?.run()?)
    }

    /// [`cumsum_rows`](Self::cumsum_rows), ready to run.
    pub fn cumsum_rows_call<'a, T: Summand>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        width: usize,
    ) -> Result<Call<'a>> {
        self.cumsum_call_in(x, y, width, |len| Ok(self.device().scratch(len)?))
    }

    /// [`cumsum_rows_call`](Self::cumsum_rows_call), with working memory that `room` gives: so many elements, of any
    /// values. Short rows and short arrays need none.
    pub fn cumsum_call_in<'a, T: Summand, W: Writable<T::Total> + 'a>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        width: usize,
        room: impl FnOnce(usize) -> Result<W>,
    ) -> Result<Call<'a>> {
        let rows = Rows::of(&x, &y, width)?;
        let (size, run) = (size_of::<T>(), 16 / size_of::<T>());
        // No choice here depends on the device, so neither does the order of the additions.
        // Tiles take many rows to fill a card, and many elements to repay their copies. Rows of whole runs gain nothing by them.
        let is_large = rows.count >= 4096 * width.min(16) && rows.elements() >= 3 << 17;
        if is_large && width * size <= 256 && !rows.are_whole::<T>() {
            let (launcher, tile) = rows.in_tiles::<T, _>(&self.module, T::NARROW_CUMSUM, 1)?;
            return Ok(launcher.call((x, y, rows.width as u32, tile))?);
        }
        let holders = rows.width.div_ceil(run * held_turns(size));
        if holders <= (32 * rows.count).clamp(held::THREADS as usize, 2048) {
            // Where the rows alone fill a card, a warp goes along each, and waits for no other.
            let enough = (BUSY_THREADS / rows.count.max(1).next_power_of_two())
                .clamp(32, held::THREADS as usize);
            let kernel = if holders <= enough { T::HELD_CUMSUM } else { T::WALKED_CUMSUM };
            let launcher = rows.deal(&self.module, kernel, sharers_from(holders).min(enough))?;
            return Ok(launcher.call((x, y, rows.width as u32))?);
        }
        if rows.elements() * size.max(4) <= CACHED && rows.count <= STRETCHES {
            let turn = THREADS as usize * run;
            let is_long = rows.elements() > STRETCHES * turn;
            let (turns, kernel) = T::SHARED_CUMSUM[usize::from(is_long)];
            let stretch = width.div_ceil(STRETCHES / rows.count).next_multiple_of(turns * turn);
            let deal = Deal { width: stretch as u32, sharers: width.div_ceil(stretch) as u32 };
            let count = deal.sharers * rows.count as u32;
            // Few sizes of grid, as the driver compiles the kernel for each.
            let launcher =
                self.module.kernel(kernel)?.at_most_blocks(count.next_power_of_two().max(16));
            return Ok(launcher.overlapping().call((x, y, width as u32, deal, count))?);
        }
        let of_row = if rows.count > 1 { padded(width, run) } else { width }.div_ceil(TILE * run);
        let tiles = of_row * rows.count;
        let launcher = self.module.kernel(T::CUMSUM)?.at_most_blocks(blocks_for(tiles));
        Ok(launcher.overlapping().call((x, y, width, of_row as u32, room(2 * tiles)?))?)
    }
}
