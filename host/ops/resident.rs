//! The operations that keep their array on chip between stages.

use crate::{
    Element, Ops, Real, Result,
    element::{BySize, Counted, Lone},
    error::check_length,
};
use gridsync_device::Kernel;
use gridsync_kernels::{
    few, held,
    resident::{HALF_TURNS, RUN_BYTES, THREADS},
    total::Count,
};
use gridsync_launch::{Call, Device, Launcher, Readable, Writable};

/// Up to this many runs, one block is fastest: its all-reduce never leaves the multiprocessor. Halves take
/// too many conversions for that.
const ONE_BLOCK: usize = 2048;

/// How an array is spread over a card: at most a block on each multiprocessor, with the fewest
/// threads that give each a run.
#[derive(Clone, Copy)]
struct Spread {
    blocks: usize,
    threads: usize,
    turns: usize,
}

impl Spread {
    fn of<T>(len: usize, device: &Device) -> Self {
        let runs = len.div_ceil(RUN_BYTES / size_of::<T>()).max(1);
        let (blocks, turns) = match runs {
            ..=ONE_BLOCK if size_of::<T>() > 2 => (1, if runs <= 128 { 1 } else { 4 }),
            _ => (runs.div_ceil(128).min(device.info().multiprocessors as usize), 1),
        };
        let threads = runs.div_ceil(blocks * turns).next_multiple_of(32).min(THREADS as usize);
        Self { blocks, threads, turns: runs.div_ceil(blocks * threads) }
    }

    /// The first of `kernels` whose registers hold the array.
    fn fitting<P: Copy>(self, kernels: BySize<P>) -> Option<(usize, Kernel<P>)> {
        kernels.iter().copied().find(|&(held, _)| self.turns <= held)
    }

    /// Shapes a kernel that keeps `held` turns in registers, with shared memory for others.
    fn shape<P: Copy + 'static>(self, launcher: Launcher<P>, held: usize) -> Launcher<P> {
        let (unheld, turn_bytes) = (self.turns.saturating_sub(held), self.threads * RUN_BYTES);
        let room = launcher.max_dynamic_shared() / turn_bytes;
        // Shared memory is taken from the L1 cache, which a long stream needs more.
        let stashed = if unheld > 8 * room { 0 } else { unheld.min(room) };
        launcher
            .blocks(self.blocks as u32)
            .threads(self.threads as u32)
            .dynamic_shared(stashed * turn_bytes)
    }
}

/// Whether the kernels for one block are quickest. Those for `f64` have the most to do for each element.
fn is_few<T>(len: usize) -> bool {
    len <= few::TURNS * held::THREADS as usize / size_of::<T>().div_ceil(4)
}

impl Ops {
    /// `y = x − mean(x)`. The sum is kept in twice the precision of `T` or more, so the mean that is
    /// subtracted is right to within an ulp however far it is from zero.
    pub fn center<T: Real>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.center_call(x, y)?.run()?)
    }

    /// [`center`](Self::center), ready to run.
    pub fn center_call<'a, T: Real>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        self.counted(T::LONE_CENTER, T::CENTER, x, y)
    }

    /// `y = (x − mean(x)) / std(x)`, with the statistics in `f64`. Equal values give NaN, as in NumPy.
    pub fn normalize<T: Real>(&self, x: impl Readable<T>, y: impl Writable<T>) -> Result<()> {
        Ok(self.normalize_call(x, y)?.run()?)
    }

    /// [`normalize`](Self::normalize), ready to run.
    pub fn normalize_call<'a, T: Real>(
        &self,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        self.counted(T::LONE_NORMALIZE, T::NORMALIZE, x, y)
    }

    /// A call of `lone` for a few elements. For more, the first of `kernels` that holds them, or else the last.
    fn counted<'a, T: Real>(
        &self,
        lone: Lone<T>,
        kernels: BySize<Counted<T>>,
        x: impl Readable<T> + 'a,
        y: impl Writable<T> + 'a,
    ) -> Result<Call<'a>> {
        let (len, count) = (x.elements(), Count::new(x.elements()));
        check_length("the output", y.elements(), len)?;
        if is_few::<T>(len) {
            let threads = len.div_ceil(few::TURNS).max(1).next_multiple_of(32) as u32;
            let launcher = self.module.kernel(lone)?.blocks(1).threads(threads);
            return Ok(launcher.overlapping().call((x, y, count))?);
        }
        let spread = Spread::of::<T>(len, self.device());
        let (held, kernel) = spread.fitting(kernels).unwrap_or(kernels[kernels.len() - 1]);
        Ok(spread.shape(self.module.kernel(kernel)?, held).overlapping().call((x, y, count))?)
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
        let spread = Spread::of::<T>(x.elements(), self.device());
        let (held, kernel) = spread.fitting(T::HELD_RESCALE).unwrap_or((HALF_TURNS, T::RESCALE));
        Ok(spread.shape(self.module.kernel(kernel)?, held).call((x, y, iterations))?)
    }
}
