//! The cases and their targets. Their names keep the H100's block counts; on another card, 132
//! stands for one block on each multiprocessor.

use crate::{
    baseline::{Baselines, Request},
    table::Table,
};
use anyhow::{Context, Result, ensure};
use gridsync::{
    Buffer, Device, Ops,
    launch::{Call, Launcher, Module},
};
use gridsync_device::{Global, Kernel};
use gridsync_test_kernels::{exchanges, specialised, timed};

/// Rounds in one launch of a persistent kernel.
pub const ROUNDS: u32 = 4000;

/// A baseline's name in the library, and its description.
type Baseline = (&'static str, &'static str);
const GRID_SYNC: Baseline = ("barrier", "grid.sync()");
const PAYLOAD: Baseline = ("barrier_payload", "grid.sync()");
const SUM: Baseline = ("sum", "partials + grid.sync()");
const MAX: Baseline = ("maximum", "atomic + grid.sync()");
const GRAPH: Baseline = ("rescale_graph", "three kernels in a graph");
const FUSED: Baseline = ("rescale_fused", "one fused kernel a round, graph or dependent");
const RESIDENT: Baseline = ("rescale_resident", "cooperative groups, in registers");
const CUB: Baseline = ("center_cub", "CUB sum + subtract, in a graph");
pub const COPY: Baseline = ("device_copy", "device copy");

pub struct Bench<'a> {
    pub device: &'a Device,
    pub ops: Ops,
    /// The test kernels, and those of `benches/jobs`.
    pub module: Module,
    pub jobs: Module,
    pub baselines: &'a Baselines,
    pub filters: Vec<String>,
    pub table: &'a mut Table,
}

impl Bench<'_> {
    pub fn run(&mut self) -> Result<()> {
        for shape in [(16, 256), (132, 256), (132, 1024), (264, 256), (528, 256), (1056, 256)] {
            let call = self.shaped(timed::barriers(), shape)?.call((ROUNDS,))?;
            self.rounds(
                "barrier",
                shape,
                if shape.0 <= 132 { 0.9 } else { 1.0 },
                &call,
                GRID_SYNC,
            )?;
        }
        self.payload((132, 256))?;
        self.disturbed_barriers()?;
        self.checked("sum-and-sync", timed::ordered_sums(), (132, 256), 0.85, SUM)?;
        for shape in [(132, 256), (528, 256)] {
            self.checked("sum-f64", timed::wide_sums(), shape, 1.0, ("wide_sum", SUM.1))?;
            self.checked("scan", timed::running_counts(), shape, 1.0, ("scan", SUM.1))?;
            self.checked("max", timed::maxima(), shape, 1.0, MAX)?;
        }
        let packed = ("arg_maximum", "an atomic on the value and its index together + grid.sync()");
        self.checked("argmax", timed::arg_maxima(), (132, 256), 1.0, packed)?;

        self.exchanges()?;

        self.rescale("rescale", 4096, 0.12, GRAPH)?;
        self.rescale("rescale-fused", 4096, 0.55, FUSED)?;
        for len in [67_584, 1_081_344, 4_325_376] {
            self.rescale("rescale", len, 0.38, GRAPH)?;
            self.rescale("rescale-resident", len, 1.0, RESIDENT)?;
            self.rescale("rescale-fused", len, if len == 67_584 { 0.85 } else { 0.55 }, FUSED)?;
        }
        self.center(1 << 20, 50, 0.8, CUB)?;
        self.center(1 << 23, 50, 0.8, CUB)?;
        self.center(1 << 28, 5, 1.65, COPY)?;
        self.operations()?;
        self.plain()?;
        self.jobs()?;

        self.within_blocks("named-barrier", timed::named_rounds(), 1, "named_barrier")?;
        if self.device.info().architecture >= 90 {
            self.within_blocks("mbarrier", timed::mbarrier_rounds(), 1, "mbarrier")?;
            self.within_blocks("cluster-barrier", timed::cluster_rounds(), 2, "cluster_barrier")?;
            self.pipeline(1 << 28)?;
        }
        self.solvers()
    }

    /// A round takes only tens of nanoseconds, so there are many.
    fn within_blocks(
        &mut self,
        case: &str,
        kernel: Kernel<(u32,)>,
        cluster: u32,
        twin: &'static str,
    ) -> Result<()> {
        let request = Request::in_grid(self.blocks(132) / 2 * 2, 256, 5 * ROUNDS);
        let call = self
            .module
            .kernel(kernel)?
            .blocks(request.blocks)
            .cluster(cluster)
            .call((request.rounds,))?;
        self.compare(
            case,
            1.05,
            (&call, request.rounds),
            (twin, "the same loop in CUDA C++"),
            request,
        )
    }

    fn pipeline(&mut self, len: usize) -> Result<()> {
        let (case, rounds) = (format!("pipeline/{len}"), 5);
        if !self.wants(&case) {
            return Ok(());
        }
        let (x, mut y) = self.arrays(len)?;
        let launcher =
            self.shaped(specialised::pipeline_copy(), (132, 64))?.dynamic_shared(64 << 10);
        let graph = self.device.graph(vec![launcher.call((&x, &mut y))?; rounds as usize])?;
        let request = Request::of_size(len, rounds);
        self.compare(&case, 1.1, (&graph, rounds), COPY, request)
    }

    pub fn wants(&self, case: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| case.contains(filter))
    }

    pub fn blocks(&self, nominal: u32) -> u32 {
        if nominal < 132 { nominal } else { nominal / 132 * self.device.info().multiprocessors }
    }

    pub fn shaped<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        (blocks, threads): (u32, u32),
    ) -> Result<Launcher<P>> {
        Ok(self.module.kernel(kernel)?.at_most_blocks(self.blocks(blocks)).threads(threads))
    }

    /// Times `call`, which makes `rounds` rounds, beside the baseline.
    pub fn compare(
        &mut self,
        case: &str,
        target: f64,
        (call, rounds): (&Call, u32),
        baseline: Baseline,
        request: Request,
    ) -> Result<()> {
        if !self.wants(case) {
            return Ok(());
        }
        let ours = timer(self.device, call, rounds);
        match self.baselines.fastest(baseline.0, request) {
            Ok(theirs) => self.table.measure(case, target, &ours, (baseline.1, &theirs)),
            Err(error) => eprintln!("{case} skipped: {error}"),
        }
        Ok(())
    }

    fn rounds(
        &mut self,
        name: &str,
        shape: (u32, u32),
        target: f64,
        call: &Call,
        baseline: Baseline,
    ) -> Result<()> {
        let (case, blocks) = (format!("{name}/{}x{}", shape.0, shape.1), self.blocks(shape.0));
        if self.shaped(exchanges::dense_sums(), shape)?.plan()?.blocks.count() < blocks {
            eprintln!("{case} skipped: the card does not hold that many blocks");
            return Ok(());
        }
        let request = Request::in_grid(blocks, shape.1, ROUNDS);
        self.compare(&case, target, (call, ROUNDS), baseline, request)
    }

    fn checked(
        &mut self,
        name: &str,
        kernel: Kernel<(u32, Global<u32>)>,
        shape: (u32, u32),
        target: f64,
        baseline: Baseline,
    ) -> Result<()> {
        let mut faults = self.device.zeros(1)?;
        self.rounds(
            name,
            shape,
            target,
            &self.shaped(kernel, shape)?.call((ROUNDS, &mut faults))?,
            baseline,
        )?;
        no_faults(&faults)
    }

    fn payload(&mut self, shape: (u32, u32)) -> Result<()> {
        let (mut slots, mut faults) = (self.device.zeros(1 << 20)?, self.device.zeros(1)?);
        let launcher = self.shaped(timed::payload(), shape)?;
        self.rounds(
            "barrier-payload",
            shape,
            0.97,
            &launcher.call((ROUNDS, &mut slots, &mut faults))?,
            PAYLOAD,
        )?;
        no_faults(&faults)
    }

    pub fn arrays(&self, len: usize) -> Result<(Buffer<f32>, Buffer<f32>)> {
        let mut random = fastrand::Rng::with_seed(1);
        let values: Vec<f32> = (0..len).map(|_| 0.01 + random.f32()).collect();
        Ok((self.device.upload(&values)?, self.device.zeros(len)?))
    }

    fn rescale(&mut self, name: &str, len: usize, target: f64, baseline: Baseline) -> Result<()> {
        let (x, mut y) = self.arrays(len)?;
        let call = self.ops.rescale_call(&x, &mut y, ROUNDS.into())?;
        let rounds =
            if baseline == RESIDENT { ROUNDS } else { 200 + 800 * u32::from(baseline == FUSED) };
        let request = Request::of_size(len, rounds);
        self.compare(&format!("{name}/{len}"), target, (&call, ROUNDS), baseline, request)
    }

    /// Both sides run in a graph, so that the host's pace plays no part.
    fn center(&mut self, len: usize, rounds: u32, target: f64, baseline: Baseline) -> Result<()> {
        let case = format!("center/{len}");
        if !self.wants(&case) {
            return Ok(());
        }
        let (x, mut y) = self.arrays(len)?;
        let graph = self.device.graph(vec![self.ops.center_call(&x, &mut y)?; rounds as usize])?;
        let request = Request::of_size(len, rounds);
        self.compare(&case, target, (&graph, rounds), baseline, request)
    }
}

/// Gives the microseconds for one of the `rounds` that `call` makes.
pub fn timer<'a>(device: &'a Device, call: &'a Call, rounds: u32) -> impl Fn() -> Result<f64> {
    move || {
        let time = device.time(|queue| queue.push(call))?.context("the device has no timer")?;
        Ok(time.as_secs_f64() * 1e6 / f64::from(rounds))
    }
}

pub fn median_of_seven(timer: impl Fn() -> Result<f64>) -> Result<f64> {
    let mut times = (0..7).map(|_| timer()).collect::<Result<Vec<_>>>()?;
    times.sort_by(f64::total_cmp);
    Ok(times[3])
}

pub fn no_faults(faults: &Buffer<u32>) -> Result<()> {
    ensure!(faults.to_vec()? == [0], "a timed kernel read a wrong value");
    Ok(())
}
