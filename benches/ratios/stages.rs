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
        let sum = ("sum", "partials + grid.sync(), which also orders memory");
        let gather = ("all_gather", "the best of graph, dependent and grid.sync()");
        let reduce = ("all_reduce", "the best repeatable form on grid.sync()");
        let bounded = ("bounded_sum", "counted words, dependent");
        let (histogram, barrier) =
            (("histogram", "atomics + grid.sync()"), ("barrier", "grid.sync()"));
        let vector = |len| (132, 384, len);
        let (streamed, none) = (self.device.zeros(1 << 26)?, self.device.zeros(0)?);
        for (name, size, (blocks, threads, len), kernels, target, baseline) in [
            ("sum", "132x256", (132, 256, 0), vec![sums(), stormy_sums()], 0.56, sum),
            ("sum", "132x1024", (132, 1024, 0), vec![sums()], 0.88, sum),
            ("sum", "264x256", (264, 256, 0), vec![sums()], 0.95, sum),
            ("sum", "1056x256", (1056, 256, 0), vec![dense_sums(), stormy_dense_sums()], 0.42, sum),
            ("groups", "132x256", (132, 256, 0), vec![divisions()], 0.9, barrier),
            (
                "all-gather",
                "528",
                vector(528),
                vec![gathers_528(), stormy_gathers_528()],
                0.7,
                gather,
            ),
            (
                "all-gather",
                "1584",
                vector(1584),
                vec![gathers_1584(), stormy_gathers_1584()],
                0.76,
                gather,
            ),
            (
                "all-gather",
                "4224",
                vector(4224),
                vec![gathers_4224(), stormy_gathers_4224()],
                0.87,
                gather,
            ),
            (
                "all-reduce",
                "132",
                vector(132),
                vec![vector_sums_132(), stormy_vector_sums_132()],
                0.58,
                reduce,
            ),
            (
                "all-reduce",
                "1056",
                vector(1056),
                vec![vector_sums_1056(), stormy_vector_sums_1056()],
                0.58,
                reduce,
            ),
            (
                "all-reduce",
                "4224",
                vector(4224),
                vec![vector_sums_4224(), stormy_vector_sums_4224()],
                0.8,
                reduce,
            ),
            (
                "bounded-sum",
                "132",
                vector(132),
                vec![bounded_sums_132(), stormy_bounded_sums_132()],
                0.72,
                bounded,
            ),
            ("histogram", "2048", (32, 1024, 0), vec![histograms()], 0.9, histogram),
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
                let request = Request {
                    size: len,
                    blocks,
                    threads,
                    rounds: 2000,
                    late,
                    loaded: loaded.into(),
                    variant: 0,
                };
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
        let request = Request {
            blocks: self.blocks(132),
            threads: 256,
            rounds: ROUNDS,
            ..Request::default()
        };
        let alone = |size| self.baselines.fastest("lateness_alone", Request { size, ..request })?();
        let cycles = (4000.0 * LATE / alone(4000)?) as u32;
        Ok((cycles, alone(cycles.into())?))
    }

    pub fn disturbed_barriers(&mut self) -> Result<()> {
        let (shape, mut faults) = ((132, 256), self.device.zeros(1)?);
        let request = Request {
            blocks: self.blocks(132),
            threads: 256,
            rounds: ROUNDS,
            ..Request::default()
        };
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
