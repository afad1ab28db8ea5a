//! A matrix on a device in the kernels' layout, and the launches of the methods on it.

use super::MatrixError;
use crate::{Buffer, Device, Result, blocks_for, error::check_length};
use gridsync_device::Kernel;
use gridsync_kernels::sparse::{
    Band, Entry, HELD_THREADS, Outcome, THREADS,
    checks::{gauge, miss, multiple},
    entries::{Survey, fill_bands, find_unfit},
    gradient::{WORK, conjugate_gradient, held_conjugate_gradient},
    layout::{POOLED, Tally, WARP_BATCH, place_bands, tally},
    power::power_iteration,
};
use gridsync_launch::{Call, Launcher, Module, View};
use std::{thread, time::Duration};

/// Up to this many entries, a row takes one warp less time than the barrier and the second step that pieces need.
const NEVER_CUT: usize = 4 * WARP_BATCH as usize;
/// The most stretches in which rows are laid out.
const STRETCHES: usize = 2048;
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
    values: Buffer<f64>,
    diagonal: Buffer<f64>,
    pieces: usize,
    /// Whether each warp has at most one band, of one batch, which fits in its registers.
    light: bool,
    blocks: u32,
    threads: u32,
    /// The bytes of the largest part of the matrix that a block has.
    part: usize,
}

/// What a method leaves.
pub(super) struct Ended {
    /// It may have an element for each piece too.
    pub(super) vector: Buffer<f64>,
    pub(super) outcome: Outcome,
    pub(super) time: Option<Duration>,
}

impl Banded {
    /// From at least one compressed row. It is scaled as the survey says, and is of no use if that found an entry that is
    /// not allowed.
    pub(super) fn new(
        module: &Module,
        (starts, columns, values): (View<'_, u32>, View<'_, u32>, View<'_, f64>),
    ) -> Result<(Self, Survey)> {
        let (device, n) = (module.device().pooled(), starts.len() - 1);
        let multiprocessors = device.info().multiprocessors;
        let longest = NEVER_CUT.max(values.len() / (multiprocessors * THREADS / 32) as usize / 2);
        let stretch = n.div_ceil(STRETCHES).next_multiple_of(32);
        let a = (starts, columns, values, longest as u32, stretch as u32);

        let stretches = n.div_ceil(stretch);
        let (mut before, mut pooled) =
            (device.uninitialized(stretches + 1)?, device.uninitialized(POOLED)?);
        // The last block adds up all the stretches' tallies.
        let threads = (stretches as u32).next_multiple_of(32).min(THREADS);
        let blocks = blocks_for((32 * stretches).div_ceil(threads as usize));
        module.kernel(tally())?.threads(threads).at_most_blocks(blocks).launch((
            a,
            &mut before,
            &mut pooled,
        ))?;
        let mut all = [bytemuck::Zeroable::zeroed()];
        before.read(stretches, &mut all)?;
        let [
            Tally {
                counts: [bands, lines, batches, pieces, lines_of_pieces, _],
                entries,
                disordered,
            },
        ] = all;
        if disordered != u32::MAX {
            return Err(MatrixError::Disordered { row: disordered as usize }.into());
        }
        check_length("the list of columns", columns.len(), entries as usize)?;
        check_length("the list of values", values.len(), entries as usize)?;

        let (count, len) = (bands.max(pieces), 32 * (lines as usize + lines_of_pieces as usize));
        let spread = |threads: u32| {
            // A simulator's time goes by its number of threads.
            let warps = count.min(if device.info().is_simulator() { 2 } else { threads / 32 });
            let blocks = if count <= ONE_BLOCK * warps { 1 } else { count.div_ceil(warps) };
            (blocks.min(multiprocessors), warps)
        };
        let (blocks, warps) = spread(HELD_THREADS);
        let light = pieces == 0 && batches == bands && bands <= blocks * warps;
        let (blocks, warps) = if light { (blocks, warps) } else { spread(THREADS) };
        let mut this = Self {
            module: module.clone(),
            bands: device.uninitialized(4 * (bands + pieces + 1) as usize)?,
            shares: device.uninitialized((blocks << u32::from(pieces > 0)) as usize + 1)?,
            columns: device.uninitialized(len)?,
            values: device.uninitialized(len)?,
            diagonal: device.uninitialized(n)?,
            pieces: pieces as usize,
            light,
            blocks,
            threads: 32 * warps,
            part: 0,
        };
        let (mut pieces, mut surveys) =
            (device.uninitialized(this.pieces)?, device.uninitialized(1)?);
        let Self { bands, shares, columns, values, diagonal, .. } = &mut this;
        let to = (
            device.lend(bands),
            device.lend(shares),
            device.lend(columns),
            device.lend(values),
            device.lend(diagonal),
            device.lend(&mut pieces),
        );
        let (pooled, elements) = (device.lend(&mut pooled), len.max(n));
        let calls = [
            helper(module, place_bands(), elements)?.call((a, &before, to, pooled))?,
            helper(module, fill_bands(), elements)?.call((a, to, pooled, &mut surveys))?,
        ];
        device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call)))?;
        drop(calls);
        let mut survey: Survey = surveys.to_vec()?[0];
        if survey.is_doubtful != 0 && !survey.scale.is_nan() {
            helper(module, find_unfit(), elements)?.launch((a, to, pooled, &mut surveys))?;
            survey = surveys.to_vec()?[0];
        }
        this.part = survey.most_lines as usize * 32 * size_of::<Entry>();
        Ok((this, survey))
    }

    /// The device, with a pool: any other allocation costs as much as a dozen iterations.
    pub(super) fn device(&self) -> Device {
        self.module.device().pooled()
    }

    pub(super) fn rows(&self) -> usize {
        self.diagonal.len()
    }

    /// Zeros, as a vector that it multiplies.
    pub(super) fn vector(&self) -> Result<Buffer<f64>> {
        Ok(self.device().zeros(self.rows() + self.pieces)?)
    }

    /// For a kernel's `Bands`.
    fn argument(&self) -> (&Buffer<u32>, &Buffer<u32>, &Buffer<u32>, &Buffer<f64>) {
        (&self.bands, &self.shares, &self.columns, &self.values)
    }

    /// Runs conjugate gradient from a [`vector`](Self::vector), until the squares of the residual add up to `goal` at most.
    pub(super) fn gradient(
        &self,
        b: &Buffer<f64>,
        mut vector: Buffer<f64>,
        goal: f64,
        iterations: u32,
        meanwhile: impl FnMut(),
    ) -> Result<Ended> {
        let (work, mut outcome) =
            (self.device().scratch(WORK * vector.len())?, self.device().uninitialized(1)?);
        let launcher = if self.light {
            self.launcher(held_conjugate_gradient())?.dynamic_shared(0)
        } else {
            self.launcher(conjugate_gradient())?
        };
        let (a, diagonal) = (self.argument(), &self.diagonal);
        let arguments = (a, diagonal, b, &mut vector, work, &mut outcome, goal, iterations);
        let time = self.run(launcher.call(arguments)?, meanwhile)?;
        Ok(Ended { vector, outcome: outcome.to_vec()?[0], time })
    }

    /// Runs power iteration.
    pub(super) fn power(
        &self,
        tolerance: f64,
        iterations: u32,
        meanwhile: impl FnMut(),
    ) -> Result<Ended> {
        let (device, n) = (self.device(), self.rows());
        let (mut vectors, mut vector) =
            (device.uninitialized(2 * (n + self.pieces))?, device.uninitialized(n)?);
        let mut outcome = device.uninitialized(1)?;
        let arguments =
            (self.argument(), &mut vectors, &mut vector, &mut outcome, tolerance, iterations);
        let time = self.run(self.launcher(power_iteration())?.call(arguments)?, meanwhile)?;
        Ok(Ended { vector, outcome: outcome.to_vec()?[0], time })
    }

    /// The sum of the squares of `wanted − A(factor · x) / divisor`, where A is scaled.
    pub(super) fn miss(
        &self,
        x: &Buffer<f64>,
        wanted: &Buffer<f64>,
        [factor, divisor]: [f64; 2],
    ) -> Result<f64> {
        let (mut pieces, mut squares) =
            (self.device().uninitialized(self.pieces)?, self.device().uninitialized(1)?);
        let launcher = self.helper(miss(), 32 * Band::count(self.bands.len()))?;
        launcher.launch((
            self.argument(),
            x,
            wanted,
            [factor, divisor],
            &mut pieces,
            &mut squares,
        ))?;
        Ok(squares.to_vec()?[0])
    }

    pub(super) fn helper<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        elements: usize,
    ) -> Result<Launcher<P>> {
        helper(&self.module, kernel, elements)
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

    fn run(&self, call: Call<'_>, mut meanwhile: impl FnMut()) -> Result<Option<Duration>> {
        Ok(self.device().time(|queue| queue.push(&call).map(|()| meanwhile()))?)
    }
}

/// Has the driver compile all the solvers' kernels side by side. One after another they would take two seconds.
pub(super) fn compile(module: &Module) {
    fn start<'a, P: Copy + 'static>(
        scope: &'a thread::Scope<'a, '_>,
        module: &'a Module,
        kernel: Kernel<P>,
    ) {
        // A kernel that has no thread, or fails, is compiled when it is launched.
        thread::Builder::new()
            .spawn_scoped(scope, move || drop(module.kernel(kernel).and_then(|it| it.plan())))
            .ok();
    }
    thread::scope(|scope| {
        start(scope, module, conjugate_gradient());
        start(scope, module, held_conjugate_gradient());
        start(scope, module, power_iteration());
        start(scope, module, place_bands());
        start(scope, module, fill_bands());
        start(scope, module, find_unfit());
        start(scope, module, gauge());
        start(scope, module, miss());
        start(scope, module, tally());
        start(scope, module, multiple());
    });
}

/// A kernel that works before or after a method, with no more threads than its `elements` can use.
fn helper<P: Copy + 'static>(
    module: &Module,
    kernel: Kernel<P>,
    elements: usize,
) -> Result<Launcher<P>> {
    Ok(module.kernel(kernel)?.at_most_blocks(blocks_for(elements.div_ceil(256))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Ops, Simulator, sparse::Matrix};
    use gridsync_kernels::sparse::BATCH;

    /// The bands and the shares of `n` rows of these lengths, on a device of four blocks.
    fn layout(n: usize, len: impl Fn(usize) -> usize) -> (Vec<Band>, Vec<u32>) {
        let entries = (0..n).flat_map(|row| (0..len(row)).map(move |column| (row, column, 1.0)));
        let ops = Ops::new(&Simulator::new().device().unwrap()).unwrap();
        let Banded { bands, shares, .. } =
            ops.solver(&Matrix::from_entries(n, n, entries).unwrap()).unwrap().banded;
        let bands = bands.to_vec().unwrap();
        (bands.as_chunks().0.iter().copied().map(Band::unpack).collect(), shares.to_vec().unwrap())
    }

    #[test]
    fn one_full_row_neither_pads_the_others_nor_falls_to_one_warp() {
        let (n, entries) = (2000, 2000 + 3 * 1999);
        let (bands, _) = layout(n, |row| if row == n / 2 { n } else { 3 });
        let room = 32 * bands[bands.len() - 1].line;
        assert!((entries..entries * 103 / 100).contains(&room), "{room}");
        assert_eq!(bands.iter().map(|band| band.lines).max(), Some(6));
    }

    #[test]
    fn long_rows_that_are_each_a_small_share_stay_whole() {
        assert_eq!(layout(770, |row| if row < 129 { 770 } else { 0 }).1.len(), 4 + 1);
    }

    #[test]
    fn blocks_get_equal_work_though_the_long_rows_come_first() {
        let (bands, shares) = layout(2000, |row| 1 + 1999 / (row + 1));
        assert_eq!((shares.len(), shares[8] as usize), (9, bands.len() - 1));
        for step in [&shares[..=4], &shares[4..]] {
            let batches = step.windows(2).map(|share| {
                let bands = bands[share[0] as usize..share[1] as usize].iter();
                bands.map(|band| band.lines.div_ceil(BATCH as u32)).sum::<u32>()
            });
            let (most, total) = (batches.clone().max().unwrap(), batches.sum::<u32>());
            assert!(most <= total / 4 + 2, "{most} of {total}");
        }
    }
}
