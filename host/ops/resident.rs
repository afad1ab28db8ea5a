//! The operations that keep their array on chip between stages.

use crate::{Element, Ops, Result, error::check_length};
use gridsync_kernels::{
    BESIDE_OTHERS, Count,
    resident::{REGISTER_TURNS, RUN_BYTES, SHORT_TURNS, THREADS},
};
use gridsync_launch::{Call, Device, Launcher, Readable, Writable};

/// Up to this many runs, one block is fastest: its all-reduce never leaves the multiprocessor.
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
            ..=ONE_BLOCK => (1, if runs <= 128 { 1 } else { 4 }),
            _ => (runs.div_ceil(128).min(device.info().multiprocessors as usize), 1),
        };
        let threads = runs.div_ceil(blocks * turns).next_multiple_of(32).min(THREADS as usize);
        Self { blocks, threads, turns: runs.div_ceil(blocks * threads) }
    }

    /// Shapes a kernel that keeps at least `held` turns in registers, with shared memory for others.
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
        let spread = Spread::of::<T>(x.elements(), self.device());
        let kernel = if spread.turns <= SHORT_TURNS { T::SHORT_CENTER } else { T::CENTER };
        let count = Count::new(x.elements());
        Ok(spread.shape(self.module.kernel(kernel)?, REGISTER_TURNS).call((x, y, count))?)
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
        let lone = spread.blocks == 1 && spread.turns <= SHORT_TURNS;
        let kernel = if lone { T::LONE_RESCALE } else { T::RESCALE };
        Ok(spread.shape(self.module.kernel(kernel)?, BESIDE_OTHERS).call((x, y, iterations))?)
    }
}
