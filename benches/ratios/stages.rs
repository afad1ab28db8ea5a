//! The cases that stand for real stages: vectors between blocks, and barriers that are not alone.

use crate::{
    baseline::Request,
    cases::{Bench, ROUNDS, no_faults, timer},
};
use anyhow::Result;
use gridsync_test_kernels::{exchanges::*, timed::*};

/// The microseconds by which a block is late.
const LATE: f64 = 2.0;

impl Bench<'_> {
    /// Each in calm weather, and most also with a late block and under a stream of loads, where they must not lose.
    pub fn exchanges(&mut self) -> Result<()> {
        let sum = ("sum", ("sum", "partials + grid.sync(), which also orders memory"));
        let gather = ("all-gather", ("all_gather", "the best of graph, dependent and grid.sync()"));
        let reduce = ("all-reduce", ("all_reduce", "the best repeatable form on grid.sync()"));
        let bounded = ("bounded-sum", ("bounded_sum", "counted words, dependent"));
        let histogram = ("histogram", "atomics + grid.sync()");
        let streamed = self.device.zeros(1 << 26)?;
        let none = self.device.zeros(0)?;
        let scalar = |(name, baseline), blocks, threads, kernels, target| {
            (name, format!("{blocks}x{threads}"), (blocks, threads, 0), kernels, target, baseline)
        };
        let vector = |(name, baseline), len: i64, calm, stormy, target| {
            (name, len.to_string(), (132, 384, len), vec![calm, stormy], target, baseline)
        };
        for (name, size, (blocks, threads, len), kernels, target, baseline) in [
            scalar(sum, 132, 256, vec![sums(), stormy_sums()], 0.56),
            scalar(sum, 132, 1024, vec![sums()], 0.88),
            scalar(sum, 264, 256, vec![sums()], 0.95),
            scalar(sum, 1056, 256, vec![dense_sums(), stormy_dense_sums()], 0.42),
            scalar(("groups", ("barrier", "grid.sync()")), 132, 256, vec![divisions()], 0.9),
            vector(gather, 528, gathers_528(), stormy_gathers_528(), 0.7),
            vector(gather, 1584, gathers_1584(), stormy_gathers_1584(), 0.76),
            vector(gather, 4224, gathers_4224(), stormy_gathers_4224(), 0.87),
            vector(reduce, 132, vector_sums_132(), stormy_vector_sums_132(), 0.58),
            vector(reduce, 1056, vector_sums_1056(), stormy_vector_sums_1056(), 0.58),
            vector(reduce, 4224, vector_sums_4224(), stormy_vector_sums_4224(), 0.8),
            vector(bounded, 132, bounded_sums_132(), stormy_bounded_sums_132(), 0.72),
            ("histogram", "2048".into(), (32, 1024, 0), vec![histograms()], 0.9, histogram),
        ] {
            for (weather, kernel) in
                ["", "-late", "-loaded"].into_iter().zip([0, 1, 1].map(|form| kernels.get(form)))
            {
                let case = format!("{name}{weather}/{size}");
                let Some(&kernel) = kernel.filter(|_| self.wants(&case)) else { continue };
                let (launcher, blocks) =
                    (self.shaped(kernel, (blocks, threads))?, self.blocks(blocks));
                if launcher.plan()?.blocks.count() < blocks {
                    eprintln!("{case} skipped: the card does not hold that many blocks");
                    continue;
                }
                let (late, lateness) = if weather == "-late" { self.lateness()? } else { (0, 0.0) };
                let (loaded, mut faults) = (weather == "-loaded", self.device.zeros(1)?);
                let call = launcher.call(((
                    ROUNDS,
                    &mut faults,
                    late,
                    if loaded { &streamed } else { &none },
                ),))?;
                let calm = Request::in_grid(blocks, threads, 2000);
                let request = Request { size: len, late, loaded: loaded.into(), ..calm };
                match self.baselines.fastest(baseline.0, request) {
                    Ok(theirs) => {
                        let (ours, target) = (
                            timer(self.device, &call, ROUNDS),
                            if weather.is_empty() { target } else { 1.0 },
                        );
                        self.table.measure(
                            &case,
                            target,
                            &|| Ok(ours()? - lateness),
                            (baseline.1, &|| Ok(theirs()? - lateness)),
                        );
                    }
                    Err(error) => eprintln!("{case} skipped: {error}"),
                }
                drop(call);
                no_faults(&faults)?;
            }
        }
        Ok(())
    }

    /// The cycles by which a block is late, and the microseconds that they take.
    fn lateness(&self) -> Result<(u32, f64)> {
        let request = Request::in_grid(self.blocks(132), 256, ROUNDS);
        let alone = |size| self.baselines.fastest("lateness_alone", Request { size, ..request })?();
        let cycles = (4000.0 * LATE / alone(4000)?) as u32;
        Ok((cycles, alone(cycles.into())?))
    }

    pub fn disturbed_barriers(&mut self) -> Result<()> {
        let (shape, mut faults) = ((132, 256), self.device.zeros(1)?);
        let request = Request::in_grid(self.blocks(132), 256, ROUNDS);
        let case = "barrier-skewed/132x256";
        if self.wants(case) {
            let (cycles, late) = self.lateness()?;
            let request = Request { size: cycles.into(), ..request };
            let call = self.shaped(skewed_barriers(), shape)?.call((ROUNDS, cycles))?;
            let (ours, theirs) = (
                timer(self.device, &call, ROUNDS),
                self.baselines.fastest("barrier_skewed", request)?,
            );
            let baseline = "grid.sync(); both less the 2 µs that a block is late";
            self.table.measure(
                case,
                0.95,
                &|| Ok(ours()? - late),
                (baseline, &|| Ok(theirs()? - late)),
            );
        }
        let x = self.device.zeros(1 << 26)?;
        let call = self.shaped(loaded_barriers(), shape)?.call((ROUNDS, &x, &mut faults))?;
        let baseline = ("barrier_loaded", "grid.sync(), with the same loads in flight");
        self.compare("barrier-loaded/132x256", 0.95, (&call, ROUNDS), baseline, request)
    }
}
