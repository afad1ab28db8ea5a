//! A matrix on a device, and what the methods on it share.

use super::{Cause, Matrix, Report, Stop, Unfit, Unsolved, bands::Bands};
use crate::{Buffer, Device, Error, Ops, Result, reference};
use gridsync_device::Kernel;
use gridsync_kernels::sparse::{BATCH, End, Entry, HELD_THREADS, Outcome, THREADS, share};
use gridsync_launch::{Call, Launcher, Module};
use std::{sync::OnceLock, time::Duration};

/// Up to this many bands for each warp, one block is used: its waits never leave the multiprocessor.
const ONE_BLOCK: u32 = 3;
/// The most bytes of the matrix that a block keeps. The vectors need the rest, as L1 cache.
const ON_CHIP: usize = 160 << 10;

/// A square matrix on a device, from [`Ops::solver`]. Results have the same bits on every run.
#[derive(Debug)]
pub struct Solver<'a> {
    module: Module,
    pub(super) matrix: &'a Matrix,
    /// The device has the matrix times this power of two, which keeps squares from overflowing.
    pub(super) scale: f64,
    pub(super) bands: Buffer<u32>,
    pub(super) columns: Buffer<u32>,
    pub(super) values: Buffer<f64>,
    /// The diagonal times `scale`, or why conjugate gradient cannot use the matrix. Found on first use.
    pub(super) diagonal: OnceLock<Result<Vec<f64>, Unfit>>,
    /// Whether each warp has at most one band, of one batch, which fits in its registers.
    pub(super) light: bool,
    blocks: u32,
    threads: u32,
    /// The bytes of the largest part of the matrix that a block has.
    part: usize,
}

impl Ops {
    /// Copies a square matrix to the device, for any number of runs of the methods of [`Solver`].
    pub fn solver<'a>(&self, matrix: &'a Matrix) -> Result<Solver<'a>> {
        let (rows, columns, device) = (matrix.rows(), matrix.columns(), self.device());
        if rows != columns || rows == 0 {
            return Err(Unfit::Shape { rows, columns }.into());
        }
        let scale = scale_for(matrix.entries().map(|entry| entry.2));
        let Bands { bands, columns, values } = Bands::of(matrix, scale);

        let count = bands.len() as u32 - 1;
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
        Ok(Solver {
            module: self.module.clone(),
            matrix,
            scale,
            bands: device.upload(&packed)?,
            columns: device.upload(&columns)?,
            values: device.upload(&values)?,
            diagonal: OnceLock::new(),
            light,
            blocks,
            threads: 32 * warps,
            part: lines.max().unwrap_or(0) as usize * 32 * size_of::<Entry>(),
        })
    }
}

impl Solver<'_> {
    pub(super) fn device(&self) -> &Device {
        self.module.device()
    }

    pub(super) fn launcher<P: Copy + 'static>(&self, kernel: Kernel<P>) -> Result<Launcher<P>> {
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

    pub(super) fn run(&self, call: Call<'_>) -> Result<Option<Duration>> {
        Ok(self.device().time(|queue| queue.push(&call))?)
    }
}

impl Stop {
    /// The tolerance for the kernel. It leaves room for the CPU's residual to round otherwise.
    pub(super) fn aim(self) -> Result<f64> {
        let valid = self.tolerance > 0.0 && self.tolerance < 1.0;
        valid.then_some(0.98 * self.tolerance).ok_or(Error::Tolerance(self.tolerance))
    }

    /// The report, if the kernel and the CPU agree that it is of an answer. `limit` and `breakdown` are
    /// what those ends mean for the method.
    pub(super) fn judge(
        self,
        outcome: Outcome,
        report: Report,
        [limit, breakdown]: [Cause; 2],
    ) -> Result<Report> {
        let ended = |end: End| outcome.end == end as u32;
        let cause = match report.residual {
            _ if ended(End::Breakdown) => breakdown,
            residual if residual <= self.tolerance => return Ok(report),
            _ if ended(End::Singular) => Cause::Singular,
            _ if ended(End::Limit) => limit,
            residual if ended(End::NotFinite) || !residual.is_finite() => Cause::NotFinite,
            _ => Cause::Stagnated,
        };
        Err(Unsolved { cause, report }.into())
    }
}

/// The power of two that brings the largest of these values near to 1.
pub(super) fn scale_for(values: impl Iterator<Item = f64>) -> f64 {
    let largest = values.fold(0.0, |largest, value| value.abs().max(largest));
    2f64.powi(if largest == 0.0 { 0 } else { -(largest.log2().clamp(-1000.0, 1000.0) as i32) })
}

/// The 2-norm, without overflow.
pub(super) fn norm(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = scale_for(values.clone());
    reference::sum(values.map(|value| (value * scale).powi(2))).sqrt() / scale
}

/// `|wanted − actual| / |wanted|`, which is zero if they are equal.
pub(super) fn relative_error(actual: &[f64], wanted: impl Iterator<Item = f64> + Clone) -> f64 {
    let error = norm(wanted.clone().zip(actual).map(|(wanted, actual)| wanted - actual));
    if error == 0.0 { 0.0 } else { error / norm(wanted) }
}
