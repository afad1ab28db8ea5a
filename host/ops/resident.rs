//! The operations that keep their array on chip between stages.

use crate::{Element, Ops, Result, error::check_length};
use gridsync_device::Kernel;
use gridsync_kernels::{
    BESIDE_OTHERS,
    resident::{REGISTER_TURNS, RUN_BYTES, THREADS},
};
use gridsync_launch::{Call, Launcher, Readable, Writable};

/// Up to this many runs, one block is fastest: its all-reduce never leaves the multiprocessor.
const ONE_BLOCK: usize = 2048;

impl Ops {
    /// `y = x − mean(x)`. The sum is kept in twice the precision of `T`, so the mean that is
    /// subtracted is right to within an ulp however far it is from zero.
    pub fn center<T: Element>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.center_call(x, y)?.run()?)
    }

    /// [`center`](Self::center), ready to run.
    pub fn center_call<'a, T: Element>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        check_length("the output", y.elements(), x.elements())?;
        Ok(self.resident(T::CENTER, x.elements() * size_of::<T>(), REGISTER_TURNS)?.call((x, y))?)
    }

    /// Starts from `x`, repeats `a ← a / max(a) · 0.75 + 0.5` `iterations` times, and leaves the
    /// result in `y`. A NaN anywhere makes every element NaN, as in NumPy.
    pub fn rescale<T: Element>(
        &self,
        x: impl Readable<T>,
        y: impl Writable<T>,
        iterations: u64,
    ) -> Result<()> {
        Ok(self.rescale_call(x, y, iterations)?.run()?)
    }

    /// [`rescale`](Self::rescale), ready to run.
    pub fn rescale_call<'a, T: Element>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
        iterations: u64,
    ) -> Result<Call<'a>> {
        check_length("the output", y.elements(), x.elements())?;
        Ok(self
            .resident(T::RESCALE, x.elements() * size_of::<T>(), BESIDE_OTHERS)?
            .call((x, y, iterations))?)
    }

    /// The kernel, shaped for an array of `bytes`: at most a block on each multiprocessor, with the
    /// fewest threads that give each a run, and shared memory for what their registers cannot hold.
    /// The kernel keeps at least `held` turns in registers.
    fn resident<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        bytes: usize,
        held: usize,
    ) -> Result<Launcher<P>> {
        let runs = bytes.div_ceil(RUN_BYTES).max(1);
        let most_blocks = self.device().info().multiprocessors as usize;
        let (blocks, turns) = match runs {
            ..=ONE_BLOCK => (1, if runs <= 128 { 1 } else { 4 }),
            _ => (runs.div_ceil(128).min(most_blocks), 1),
        };
        let threads = runs.div_ceil(blocks * turns).next_multiple_of(32).min(THREADS as usize);

        let launcher = self.module.kernel(kernel)?;
        let unheld = runs.div_ceil(blocks * threads).saturating_sub(held);
        let room = launcher.max_dynamic_shared() / (threads * RUN_BYTES);
        // Shared memory is taken from the L1 cache, which a long stream needs more.
        let stashed = if unheld > 8 * room { 0 } else { unheld.min(room) };
        Ok(launcher
            .at_most_blocks(blocks as u32)
            .threads(threads as u32)
            .dynamic_shared(stashed * threads * RUN_BYTES))
    }
}
