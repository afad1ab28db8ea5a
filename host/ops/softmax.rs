//! The operation that runs in groups of blocks.

use crate::{Element, Error, Ops, Result, blocks_for, error::check_length};
use gridsync_kernels::softmax::{BATCH_BYTES, THREADS};
use gridsync_launch::{Call, Readable, Writable};

/// Up to this many elements, a row goes to one warp or less.
const NARROW: usize = 1024;
/// A block takes at least this many elements of a wider row.
const STRETCH: usize = 8 * THREADS as usize;

impl Ops {
    /// `y = exp(x) / Σ exp(x)` over each row of `width` elements, without overflow. −∞ gives zero. A row
    /// that holds a NaN or +∞, or nothing but −∞, becomes NaN.
    pub fn softmax<T: Element>(
        &self,
        x: impl Readable<T>,
        y: impl Writable<T>,
        width: usize,
    ) -> Result<()> {
        Ok(self.softmax_call(x, y, width)?.run()?)
    }

    /// [`softmax`](Self::softmax), ready to run.
    pub fn softmax_call<'a, T: Element>(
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
            let lanes = width.div_ceil(BATCH_BYTES / size_of::<T>()).next_power_of_two().min(32);
            let blocks = blocks_for((rows * lanes).div_ceil(THREADS as usize));
            (self.module.kernel(T::NARROW_SOFTMAX)?.at_most_blocks(blocks), lanes)
        } else {
            let launcher = self.module.kernel(T::WIDE_SOFTMAX)?.threads(THREADS);
            let resident = launcher.plan()?.resident_blocks as usize;
            let blocks = (resident / rows).min(width / STRETCH).max(1);
            (launcher.blocks((blocks * rows.min(resident)) as u32), blocks)
        };
        Ok(launcher.threads(THREADS).call((x, y, width as u64, sharers as u32))?)
    }
}
