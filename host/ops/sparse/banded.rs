//! A matrix on a device in the kernels' layout, and the launches of the methods on it.

use crate::{Buffer, Device, Result, blocks_for};
use gridsync_device::Kernel;
use gridsync_kernels::sparse::{
    BATCH, Band, Entry, HELD_THREADS, Outcome, THREADS,
    gradient::{conjugate_gradient, held_conjugate_gradient},
    power::power_iteration,
    share,
};
use gridsync_launch::{Call, Launcher, Module};
use std::{ops::Range, time::Duration};

/// Up to this many bands for each warp, one block is used: its waits never leave the multiprocessor.
const ONE_BLOCK: u32 = 3;
/// The most bytes of the matrix that a block keeps. The vectors need the rest, as L1 cache.
const ON_CHIP: usize = 160 << 10;

#[derive(Debug)]
pub(super) struct Banded {
    module: Module,
    pub(super) bands: Buffer<u32>,
    pub(super) columns: Buffer<u32>,
    pub(super) values: Buffer<f64>,
    /// Whether each warp has at most one band, of one batch, which fits in its registers.
    light: bool,
    blocks: u32,
    threads: u32,
    /// The bytes of the largest part of the matrix that a block has.
    part: usize,
}

/// What a method leaves. Its vector is the part `range` of `vectors`.
pub(super) struct Ended {
    pub(super) vectors: Buffer<f64>,
    pub(super) range: Range<usize>,
    pub(super) outcome: Outcome,
    pub(super) time: Option<Duration>,
}

impl Banded {
    /// `bands` has the empty one at its end.
    pub(super) fn new(
        module: &Module,
        bands: &[Band],
        columns: Buffer<u32>,
        values: Buffer<f64>,
    ) -> Result<Self> {
        let (device, count) = (module.device(), bands.len() as u32 - 1);
        let spread = |threads: u32| {
            // A simulator's time goes by its number of threads.
            let warps = count.min(if device.info().is_simulator() { 2 } else { threads / 32 });
            let blocks = if count <= ONE_BLOCK * warps { 1 } else { count.div_ceil(warps) };
            (blocks.min(device.info().multiprocessors), warps)
        };
        let (blocks, warps) = spread(HELD_THREADS);
        let light =
            count <= blocks * warps && bands.iter().all(|band| band.lines as usize <= BATCH);
        let (blocks, warps) = if light { (blocks, warps) } else { spread(THREADS) };
        let parts = (0..blocks).map(|rank| share(count, blocks, rank));
        let lines =
            parts.map(|part| bands[part.end as usize].line - bands[part.start as usize].line);
        let packed: Vec<u32> = bands.iter().flat_map(|band| band.pack()).collect();
        Ok(Self {
            module: module.clone(),
            bands: device.upload(&packed)?,
            columns,
            values,
            light,
            blocks,
            threads: 32 * warps,
            part: lines.max().unwrap_or(0) as usize * 32 * size_of::<Entry>(),
        })
    }

    pub(super) fn device(&self) -> &Device {
        self.module.device()
    }

    /// Runs conjugate gradient until the squares of the residual add up to `goal` at most.
    pub(super) fn gradient(
        &self,
        diagonal: &Buffer<f64>,
        b: &Buffer<f64>,
        goal: f64,
        iterations: u32,
    ) -> Result<Ended> {
        let (device, n) = (self.device(), b.len());
        let (mut vectors, mut outcome) = (device.zeros(n)?, device.zeros(1)?);
        let launcher = if self.light {
            self.launcher(held_conjugate_gradient())?.dynamic_shared(0)
        } else {
            self.launcher(conjugate_gradient())?
        };
        let time = self.run(launcher.call((
            &self.bands,
            &self.columns,
            &self.values,
            diagonal,
            b,
            &mut vectors,
            device.scratch(5 * n)?,
            &mut outcome,
            goal,
            iterations,
        ))?)?;
        Ok(Ended { vectors, range: 0..n, outcome: outcome.to_vec()?[0], time })
    }

    /// Runs power iteration, where the matrix has `n` rows.
    pub(super) fn power(&self, n: usize, tolerance: f64, iterations: u32) -> Result<Ended> {
        let (mut vectors, mut outcome) = (self.device().zeros(2 * n)?, self.device().zeros(1)?);
        let time = self.run(self.launcher(power_iteration())?.call((
            &self.bands,
            &self.columns,
            &self.values,
            &mut vectors,
            &mut outcome,
            tolerance,
            iterations,
        ))?)?;
        let outcome = outcome.to_vec()?[0];
        let start = outcome.iterations.max(1) as usize % 2 * n;
        Ok(Ended { vectors, range: start..start + n, outcome, time })
    }

    /// A kernel that works before or after a method, with no more threads than its `elements` can use.
    pub(super) fn helper<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        elements: usize,
    ) -> Result<Launcher<P>> {
        Ok(self.module.kernel(kernel)?.at_most_blocks(blocks_for(elements.div_ceil(256))))
    }

    fn launcher<P: Copy + 'static>(&self, kernel: Kernel<P>) -> Result<Launcher<P>> {
        let launcher = self.module.kernel(kernel)?.blocks(self.blocks).threads(self.threads);
        let room = match launcher.max_dynamic_shared().min(ON_CHIP) {
            // Its check for races makes shared memory the slow kind.
            _ if self.device().info().is_simulator() => 4 << 10,
            // A matrix that mostly streams gains more from the cache.
            room if self.part > 4 * room => 0,
            room => room,
        };
        Ok(launcher.dynamic_shared(self.part.min(room)))
    }

    fn run(&self, call: Call<'_>) -> Result<Option<Duration>> {
        Ok(self.device().time(|queue| queue.push(&call))?)
    }
}
