//! The operation that runs as ordered tasks.

use crate::{Ops, Result, Summand, error::check_length};
use gridsync_kernels::cumsum::TILE;
use gridsync_launch::{Call, Readable, Writable};

impl Ops {
    /// `y[i] = x[0] + … + x[i]`, in one pass. Floats are summed in `f64`, in an order that depends on
    /// the length alone, and integers wrap. It takes working memory of 0.05% of `x`.
    pub fn cumsum<T: Summand>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.cumsum_call(x, y)?.run()?)
    }

    /// [`cumsum`](Self::cumsum), ready to run.
    pub fn cumsum_call<'a, T: Summand>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        self.cumsum_call_in(x, y, |len| Ok(self.device().scratch(len)?))
    }

    /// [`cumsum_call`](Self::cumsum_call), with working memory that `room` gives: so many elements, of any values.
    pub fn cumsum_call_in<'a, T: Summand, W: Writable<T::Total> + 'a>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        room: impl FnOnce(usize) -> Result<W>,
    ) -> Result<Call<'a>> {
        check_length("the output", y.elements(), x.elements())?;
        let tiles = x.elements().div_ceil(TILE * 16 / size_of::<T>());
        let launcher = self.module.kernel(T::CUMSUM)?;
        let totals = room(2 * tiles)?;
        Ok(launcher.at_most_blocks(crate::blocks_for(tiles)).call((x, y, totals))?)
    }
}
