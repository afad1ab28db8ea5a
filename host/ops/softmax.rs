//! Softmax: the choice of a kernel for the rows.

use crate::{Ops, Real, Result, blocks_for, rows::Rows};
use gridsync_kernels::softmax::{FEW, SHARERS, THREADS, WIDE_THREADS, batch, many};
use gridsync_launch::{Call, Readable, Writable};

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
        // The threads that would hold a whole row, in the kernels for wide ones.
        let wanted = (rows.width * size).div_ceil(16 * batch(size));
        let threads = wanted.next_multiple_of(32).min(WIDE_THREADS as usize);
        // A block for each row would leave most of the card idle.
        let is_shared =
            wanted > threads && 2 * rows.count <= self.device().info().multiprocessors as usize;

        let in_runs =
            x.is_aligned_to(16) && y.is_aligned_to(16) && (rows.width * size).is_multiple_of(16);
        let (kernel, run, held) = match rows.width {
            _ if in_runs => (T::HELD_SOFTMAX, 16 / size, many(size)),
            width if width <= 32 * FEW => (T::SHORT_SOFTMAX, 1, FEW),
            _ => (T::RAGGED_SOFTMAX, 1, many(size)),
        };
        if let Some(deal) = rows.deal(run, held / run).filter(|_| !is_shared) {
            return Ok(rows.shape(self.module.kernel(kernel)?, deal).call((x, y, deal))?);
        }

        let (launcher, sharers) = if is_shared {
            // Small blocks, as two on a multiprocessor hide each other's waits.
            let shared = self.module.kernel(T::SHARED_SOFTMAX)?.threads(THREADS);
            let resident = shared.plan()?.resident_blocks as usize;
            let sharers =
                (resident / rows.count).min(wanted.div_ceil(THREADS as usize)).min(SHARERS);
            (shared.blocks((sharers * rows.count) as u32), sharers)
        } else {
            let own = self.module.kernel(T::WIDE_SOFTMAX)?.threads(threads as u32);
            (own.at_most_blocks(blocks_for(rows.count)), 1)
        };
        Ok(launcher.overlapping().call((x, y, rows.width as u64, sharers as u32))?)
    }
}
