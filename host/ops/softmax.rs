//! The operation that works on rows.

use crate::{Error, Ops, Real, Result, blocks_for, error::check_length};
use gridsync_kernels::softmax::{FEW, MANY, SHARERS, THREADS, WIDE_THREADS, batch};
use gridsync_launch::{Call, Readable, Writable};

/// Up to this many elements, a row goes to one warp or less.
const NARROW: usize = 1024;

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
        let len = x.elements();
        check_length("the output", y.elements(), len)?;
        if !len.is_multiple_of(width) {
            return Err(Error::Width { len, width });
        }
        let width = if len == 0 { 1 } else { width };
        let rows = len / width;
        let (launcher, sharers) = if width <= NARROW {
            let held = if size_of::<T>() == 8 { FEW } else { MANY };
            let lanes = width.div_ceil(held).next_power_of_two().min(32);
            let blocks = blocks_for((rows * lanes).div_ceil(THREADS as usize));
            (self.module.kernel(T::NARROW_SOFTMAX)?.at_most_blocks(blocks), lanes)
        } else {
            // The threads that would hold a whole row in their registers.
            let wanted = (width * size_of::<T>()).div_ceil(16 * batch(size_of::<T>()));
            let threads = wanted.next_multiple_of(32).min(WIDE_THREADS as usize);
            if wanted > threads && 2 * rows <= self.device().info().multiprocessors as usize {
                // Small blocks, as two on a multiprocessor hide each other's waits.
                let shared = self.module.kernel(T::SHARED_SOFTMAX)?.threads(THREADS);
                let resident = shared.plan()?.resident_blocks as usize;
                let sharers = (resident / rows).min(wanted.div_ceil(THREADS as usize)).min(SHARERS);
                (shared.blocks((sharers * rows) as u32), sharers)
            } else {
                let own = self.module.kernel(T::WIDE_SOFTMAX)?.threads(threads as u32);
                (own.at_most_blocks(blocks_for(rows)), 1)
            }
        };
        Ok(launcher.overlapping().call((x, y, width as u64, sharers as u32))?)
    }
}
