//! The operation that streams through a pipeline.

use crate::{Narrow, Ops, Result, blocks_for, error::check_length};
use gridsync_kernels::normalize::STAGES;
use gridsync_launch::{Call, Error, Readable, Writable};

/// The most bytes in a slot.
const TILE: usize = 32 << 10;

impl Ops {
    /// `y = (x − mean(x)) / std(x)`, with the statistics in `f64`. Equal values give NaN, as in
    /// NumPy. From sm_90 on, the array streams through a pipeline.
    pub fn normalize<T: Narrow>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.normalize_call(x, y)?.run()?)
    }

    /// [`normalize`](Self::normalize), ready to run.
    pub fn normalize_call<'a, T: Narrow>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        check_length("the output", y.elements(), x.elements())?;
        let launcher = match self.module.kernel(T::NORMALIZE) {
            Err(Error::OldCard { .. } | Error::OldDriver { .. }) => {
                let blocks = blocks_for(x.elements().div_ceil(TILE / size_of::<T>()));
                let plain = self.module.kernel(T::PLAIN_NORMALIZE)?;
                return Ok(plain.at_most_blocks(blocks).call((x, y))?);
            }
            launcher => launcher?,
        };
        // Whole KiB, with one to spare for the pipeline's own barriers.
        let room = launcher.max_dynamic_shared().saturating_sub(1 << 10);
        let tile = TILE.min((room / STAGES) & !1023).max(1 << 10);
        let most = self.device().info().multiprocessors;
        let blocks = x.elements().div_ceil(tile / size_of::<T>()).clamp(1, most as usize) as u32;
        let launcher = launcher.dynamic_shared(STAGES * tile);
        Ok(launcher.cluster(blocks.min(2)).at_most_blocks(blocks).call((x, y))?)
    }
}
