//! The operation that streams through a pipeline.

use crate::{Ops, Result, error::check_length};
use gridsync_kernels::{
    entries::normalize,
    normalize::{STAGES, THREADS},
};
use gridsync_launch::{Call, Readable, Writable};

/// Elements in a slot.
const TILE: usize = 8192;

impl Ops {
    /// `y = (x − mean(x)) / std(x)`, with the statistics in `f64`. Equal values give NaN, as in
    /// NumPy. Needs sm_90.
    pub fn normalize(&self, x: impl Readable<f32>, y: impl Writable<f32>) -> Result<()> {
        Ok(self.normalize_call(x, y)?.run()?)
    }

    /// [`normalize`](Self::normalize), ready to run.
    pub fn normalize_call<'a>(
        &self,
        x: impl Readable<f32> + 'a,
        y: impl Writable<f32> + 'a,
    ) -> Result<Call<'a>> {
        check_length("the output", y.elements(), x.elements())?;
        let most = self.device().info().multiprocessors;
        let blocks = x.elements().div_ceil(TILE).clamp(1, most as usize) as u32;
        let launcher =
            self.module.kernel(normalize())?.threads(THREADS).dynamic_shared(STAGES * TILE * 4);
        Ok(launcher.cluster(blocks.min(2)).at_most_blocks(blocks).call((x, y))?)
    }
}
