//! Running sums: the choice of a kernel for the rows.

use crate::{Ops, Result, Summand, blocks_for, rows::Rows};
use gridsync_kernels::cumsum::{HELD_TURNS, TILE, held_run};
use gridsync_launch::{Call, Readable, Writable};

impl Ops {
    /// `y[i] = x[0] + … + x[i]`, in one pass. Floats are summed in `f64`, in an order that depends on
    /// the length alone, and integers wrap. It takes working memory of at most 0.1% of `x`.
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

    /// The [`cumsum`](Self::cumsum) of each row of `width` elements, with the same bits as that row would have alone.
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
    /// values. Short rows need none.
    pub fn cumsum_call_in<'a, T: Summand, W: Writable<T::Total> + 'a>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        width: usize,
        room: impl FnOnce(usize) -> Result<W>,
    ) -> Result<Call<'a>> {
        let rows = Rows::of(&x, &y, width)?;
        if let Some(deal) = rows.deal(held_run(size_of::<T>()), HELD_TURNS) {
            return Ok(rows.shape(self.module.kernel(T::HELD_CUMSUM)?, deal).call((x, y, deal))?);
        }
        let of_row = width.div_ceil(TILE * 16 / size_of::<T>());
        let tiles = of_row * rows.count;
        let launcher = self.module.kernel(T::CUMSUM)?.at_most_blocks(blocks_for(tiles));
        Ok(launcher.call((x, y, width, of_row as u32, room(2 * tiles)?))?)
    }
}
