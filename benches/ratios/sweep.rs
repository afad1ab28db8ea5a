//! Times the collectives over the choices behind `Method::for_shape`, for tuning. Filters pick kernels by name.

use crate::cases::timer;
use anyhow::Result;
use gridsync::{Device, launch::Args};
use gridsync_device::{Kernel, abi::Method};
use gridsync_test_kernels::{exchanges::*, timed};

const ROUNDS: u32 = 2000;

/// A field of the method, and the values to try.
type Choice = (&'static str, fn(&mut Method, u32), &'static [u32]);

const DELAYS: &[u32] = &[0, 100, 200, 300, 400, 500, 600, 800, 1000];
const BARRIER: [Choice; 2] = [
    ("barrier_delay", |method, delay| method.barrier_delay = delay, DELAYS),
    (
        "stripes_log2",
        |method, log2| {
            (method.stripes_log2, method.counter_copies) = (log2, 1 << log2.saturating_sub(1))
        },
        &[0, 2, 3],
    ),
];
const SCALAR: [Choice; 4] = [
    ("reduce_delay", |method, delay| method.reduce_delay = delay, DELAYS),
    ("table_copies", |method, copies| method.table_copies = copies, &[1, 2, 8]),
    ("has_bins", |method, bins| method.has_bins = bins, &[0, 1]),
    ("relay_words", |method, words| method.relay_words = words, &[0, 1]),
];
const GATHER: [Choice; 1] = [("gather_delay", |method, delay| method.gather_delay = delay, DELAYS)];
const COUNTED: [Choice; 1] = [("count_delay", |method, delay| method.count_delay = delay, DELAYS)];
const SCATTER: [Choice; 2] = [
    ("fold_delay", |method, delay| method.fold_delay = delay, DELAYS),
    (
        "result_delay",
        |method, delay| method.result_delay = delay,
        &[0, 1000, 1200, 1400, 1600, 1800, 2000],
    ),
];

pub fn run(device: &Device, filters: &[String]) -> Result<()> {
    let (mut faults, none) = (device.zeros(1)?, device.zeros(0)?);
    let (faults, each) = (device.lend(&mut faults), device.info().multiprocessors);
    let (laps, sweep) = (((ROUNDS, faults, 0, &none),), Sweep { device, filters });
    println!("microseconds a round");
    for shape in
        [(16, 256), (each, 256), (each, 1024), (2 * each, 256), (4 * each, 256), (8 * each, 256)]
    {
        sweep.rows(timed::barriers(), shape, (ROUNDS,), &BARRIER)?;
        sweep.rows(
            if shape.0 > 4 * each { dense_sums() } else { sums() },
            shape,
            laps,
            &SCALAR[..3],
        )?;
        sweep.rows(timed::maxima(), (shape.0.min(4 * each), shape.1), (ROUNDS, faults), &SCALAR)?;
    }
    for kernel in [gathers_528(), gathers_1584(), gathers_4224()] {
        sweep.rows(kernel, (each, 384), laps, &GATHER)?;
    }
    for kernel in [vector_sums_132(), vector_sums_1056(), vector_sums_4224()] {
        sweep.rows(kernel, (each, 384), laps, &SCATTER)?;
    }
    sweep.rows(bounded_sums_132(), (each, 384), laps, &COUNTED)?;
    sweep.rows(histograms(), (32, 1024), laps, &COUNTED)
}

struct Sweep<'a> {
    device: &'a Device,
    filters: &'a [String],
}

impl Sweep<'_> {
    fn rows<P: Copy + 'static>(
        &self,
        kernel: Kernel<P>,
        (blocks, threads): (u32, u32),
        arguments: impl Args<P> + Copy,
        choices: &[Choice],
    ) -> Result<()> {
        if !self.filters.is_empty()
            && !self.filters.iter().any(|filter| kernel.name().contains(filter))
        {
            return Ok(());
        }
        let launcher = self
            .device
            .load(&gridsync_test_kernels::PTX)?
            .kernel(kernel)?
            .blocks(blocks)
            .threads(threads);
        for (name, change, values) in choices {
            print!("{:<18}{blocks:>5}x{threads:<5}{name:<14}", kernel.name());
            for &value in *values {
                let mut method = Method::for_shape(blocks, threads);
                change(&mut method, value);
                let call = launcher.clone().method(method).call(arguments)?;
                let once = timer(self.device, &call, ROUNDS);
                print!(" {value}: {:.3}", once()?.min(once()?));
            }
            println!();
        }
        Ok(())
    }
}
