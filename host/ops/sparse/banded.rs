//! A matrix on a device in the kernels' layout, and the launches of the methods on it.

use super::bands::Layout;
use crate::{Buffer, Device, Result, blocks_for};
use gridsync_device::Kernel;
use gridsync_kernels::sparse::{
    BATCH, Entry, HELD_THREADS, Outcome, THREADS,
    compressed::{Survey, lay_out, miss},
    gradient::{conjugate_gradient, held_conjugate_gradient},
    power::power_iteration,
};
use gridsync_launch::{Call, Launcher, Module, View, ViewMut};
use std::time::Duration;

/// Up to this many bands for each warp, one block is used: its waits never leave the multiprocessor.
const ONE_BLOCK: u32 = 3;
/// The most bytes of the matrix that a block keeps. The vectors need the rest, as L1 cache.
const ON_CHIP: usize = 160 << 10;

#[derive(Debug)]
pub(super) struct Banded {
    module: Module,
    bands: Buffer<u32>,
    shares: Buffer<u32>,
    columns: Buffer<u32>,
    /// A value for each of those, and then the diagonal. A large allocation costs as much as a dozen iterations.
    values: Buffer<f64>,
    pieces: usize,
    /// Whether each warp has at most one band, of one batch, which fits in its registers.
    light: bool,
    blocks: u32,
    threads: u32,
    /// The bytes of the largest part of the matrix that a block has.
    part: usize,
}

/// For a kernel's `Bands`.
type Argument<'a> = (&'a Buffer<u32>, &'a Buffer<u32>, &'a Buffer<u32>, View<'a, f64>);

/// What a method leaves.
pub(super) struct Ended {
    pub(super) vectors: Vectors,
    pub(super) outcome: Outcome,
    pub(super) time: Option<Duration>,
}

/// A method's memory, in two parts. One begins with its vector, and the other is spare.
pub(super) struct Vectors {
    both: Buffer<f64>,
    middle: usize,
    is_in_first: bool,
    rows: usize,
}

impl Vectors {
    /// The vector, and room for another.
    pub(super) fn split(&mut self) -> Result<(ViewMut<'_, f64>, ViewMut<'_, f64>)> {
        let (first, second) = self.both.split_at_mut(self.middle)?;
        let (first, second) = (first.split_at(self.rows)?.0, second.split_at(self.rows)?.0);
        Ok(if self.is_in_first { (first, second) } else { (second, first) })
    }
}

impl Banded {
    /// From compressed rows whose `starts` ascend, and end with the number of entries. It is scaled as the survey says, and
    /// is of no use if that found an entry that is not allowed.
    pub(super) fn new(
        module: &Module,
        starts: &[u32],
        columns: View<'_, u32>,
        values: View<'_, f64>,
    ) -> Result<(Self, Survey)> {
        let (device, n) = (module.device(), starts.len() - 1);
        let layout = Layout::new(starts, device.info().multiprocessors * THREADS / 32);
        let (Layout { bands, pieces, .. }, count) = (&layout, layout.count());
        let spread = |threads: u32| {
            // A simulator's time goes by its number of threads.
            let warps = count.min(if device.info().is_simulator() { 2 } else { threads / 32 });
            let blocks = if count <= ONE_BLOCK * warps { 1 } else { count.div_ceil(warps) };
            (blocks.min(device.info().multiprocessors), warps)
        };
        let (blocks, warps) = spread(HELD_THREADS);
        let light = pieces.is_empty()
            && count <= blocks * warps
            && bands.iter().all(|band| band.lines as usize <= BATCH);
        let (blocks, warps) = if light { (blocks, warps) } else { spread(THREADS) };
        let (shares, line) =
            (layout.shares(blocks), |band: u32| bands[band as usize].line as usize);
        let lines = shares.windows(2).take(blocks as usize).map(|it| line(it[1]) - line(it[0]));
        let packed: Vec<u32> = bands.iter().flat_map(|band| band.pack()).collect();
        let (len, mut survey) =
            (32 * bands[bands.len() - 1].line as usize, device.uninitialized(1)?);
        let mut banded = Self {
            module: module.clone(),
            bands: device.upload(&packed)?,
            shares: device.upload(&shares)?,
            columns: device.uninitialized(len)?,
            values: device.zeros(len + n)?,
            pieces: pieces.len(),
            light,
            blocks,
            threads: 32 * warps,
            part: lines.max().unwrap_or(0) * 32 * size_of::<Entry>(),
        };
        let (starts, pieces) = (device.upload(starts)?, device.upload(pieces.as_flattened())?);
        let launcher = banded.helper(lay_out(), len.max(n))?;
        let (scaled, diagonal) = banded.values.split_at_mut(len)?;
        launcher.launch((
            (&starts, columns, values),
            (&banded.bands, &pieces, &mut banded.columns, scaled),
            diagonal,
            &mut survey,
        ))?;
        Ok((banded, survey.to_vec()?[0]))
    }

    pub(super) fn rows(&self) -> usize {
        self.values.len() - self.columns.len()
    }

    /// The length of a vector that it multiplies.
    fn vector_len(&self) -> usize {
        self.rows() + self.pieces
    }

    fn argument(&self) -> Result<Argument<'_>> {
        Ok((&self.bands, &self.shares, &self.columns, self.values.view(..self.columns.len())?))
    }

    pub(super) fn device(&self) -> &Device {
        self.module.device()
    }

    /// Memory for [`gradient`](Self::gradient), whose vector is zeros.
    pub(super) fn start(&self) -> Result<Vectors> {
        let middle = (5 * self.vector_len()).next_multiple_of(32);
        let both = self.device().zeros(middle + self.vector_len())?;
        Ok(Vectors { both, middle, is_in_first: false, rows: self.rows() })
    }

    /// Runs conjugate gradient from the vector of a [`start`](Self::start), until the squares of the residual add up to `goal`
    /// at most.
    pub(super) fn gradient(
        &self,
        b: &Buffer<f64>,
        mut vectors: Vectors,
        goal: f64,
        iterations: u32,
    ) -> Result<Ended> {
        let mut outcome = self.device().uninitialized(1)?;
        let (work, x) = vectors.both.split_at_mut(vectors.middle)?;
        let launcher = if self.light {
            self.launcher(held_conjugate_gradient())?.dynamic_shared(0)
        } else {
            self.launcher(conjugate_gradient())?
        };
        let time = self.run(launcher.call((
            self.argument()?,
            self.values.view(self.columns.len()..)?,
            b,
            x,
            work.split_at(5 * self.vector_len())?.0,
            &mut outcome,
            goal,
            iterations,
        ))?)?;
        Ok(Ended { vectors, outcome: outcome.to_vec()?[0], time })
    }

    /// Runs power iteration.
    pub(super) fn power(&self, tolerance: f64, iterations: u32) -> Result<Ended> {
        let (device, len) = (self.device(), self.vector_len());
        let (mut both, mut outcome) = (device.zeros(2 * len)?, device.uninitialized(1)?);
        let time = self.run(self.launcher(power_iteration())?.call((
            self.argument()?,
            &mut both,
            &mut outcome,
            tolerance,
            iterations,
        ))?)?;
        let outcome = outcome.to_vec()?[0];
        let is_in_first = outcome.iterations.max(1) % 2 == 0;
        let vectors = Vectors { both, middle: len, is_in_first, rows: self.rows() };
        Ok(Ended { vectors, outcome, time })
    }

    /// The sum of the squares of `wanted − A(factor · x) / divisor`, where A is scaled.
    pub(super) fn miss(
        &self,
        x: View<'_, f64>,
        wanted: View<'_, f64>,
        [factor, divisor]: [f64; 2],
    ) -> Result<f64> {
        let (pieces, mut squares) =
            (self.device().scratch(self.pieces)?, self.device().uninitialized(1)?);
        let launcher = self.helper(miss(), 32 * (self.bands.len() / 4))?;
        launcher.launch((self.argument()?, x, wanted, [factor, divisor], pieces, &mut squares))?;
        Ok(squares.to_vec()?[0])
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
