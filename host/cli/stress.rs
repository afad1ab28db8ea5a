//! Runs the checked crossings of the stress kernels over random launches, for some time.

use crate::progress;
use anyhow::{Context, Result, ensure};
use gridsync::Device;
use gridsync_kernels::stress::{stress, stress_channels, stress_vectors};
use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

pub fn run(device: &Device, time: Duration, seed: Option<u64>) -> Result<()> {
    let (module, seed) = (device.load(&gridsync::PTX)?, seed.unwrap_or(fastrand::u64(..1 << 32)));
    let (kernel, on_vectors) = (module.kernel(stress())?, module.kernel(stress_vectors())?);
    let on_channels = module.kernel(stress_channels())?;
    let (mut random, info) = (fastrand::Rng::with_seed(seed), device.info());
    let (most_threads, most_rounds, longest) =
        if info.is_simulator() { (100, 20, 300) } else { (1024, 10_000, 20_000) };
    let (mut counts, mut launches) = (device.zeros::<u64>(5)?, 0);

    let (bar, started) = (progress::new_bar(time.as_millis() as u64), Instant::now());
    let mut totals = [0; 5];
    while launches == 0 || (started.elapsed() < time && totals[0] == 0) {
        let threads = random.u32(1..=most_threads);
        let threads = if random.bool() { threads.next_multiple_of(32) } else { threads };
        let launcher = kernel.clone().threads(threads);
        // Most real grids have a block on each multiprocessor at most.
        let most = if random.u8(..4) == 0 {
            launcher.plan()?.resident_blocks
        } else {
            info.multiprocessors
        };
        let (blocks, delay) =
            (random.u32(most.min(2)..=most), random.u32(..4000) >> random.u32(..8));
        let slots = device.scratch((blocks * threads) as usize)?;
        launches += 3;
        let context = || format!("launch {launches} of seed {seed}, {blocks} × {threads} threads");
        launcher
            .blocks(blocks)
            .launch((slots, &mut counts, random.u32(..), random.u32(1..=most_rounds), delay))
            .with_context(context)?;
        // A small block takes long over a long vector.
        let len = random.usize(..=longest.min(64 * threads as usize));
        on_vectors
            .clone()
            .threads(threads)
            .at_most_blocks(blocks)
            .dynamic_shared((4 * len).min(on_vectors.max_dynamic_shared()))
            .launch((&mut counts, random.u32(..), random.u32(1..=most_rounds / 4), delay))
            .with_context(context)?;
        // Each receiver of sums keeps a copy of them.
        let (room, slots) =
            (4 * len.min(300_000 / blocks as usize).min(2000), device.scratch(blocks as usize)?);
        let launcher =
            on_channels.clone().threads(threads).at_most_blocks(blocks).dynamic_shared(room);
        let rounds = random.u32(1..=most_rounds / 4);
        launcher
            .launch((slots, &mut counts, random.u32(..), rounds, delay))
            .with_context(context)?;
        counts.read(0, &mut totals)?;
        bar.set_position(started.elapsed().as_millis() as u64);
    }
    bar.finish_and_clear();

    let [faults, barriers, reductions, vectors, channels] = totals;
    let printed = writeln!(
        io::stdout(),
        "device          {}\nseed            {seed}\nlaunches        {launches}\n\
         grid barriers   {barriers}\nall-reduces     {reductions}\nvectors         {vectors}\n\
         channel rounds  {channels}\nfaults          {faults}",
        info.name
    );
    ensure!(
        faults == 0,
        "{faults} wrong values were read in launch {launches}; `--seed {seed}` repeats the launches"
    );
    Ok(printed?)
}

pub fn seconds(text: &str) -> Result<Duration> {
    let time = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.context("expected a number of seconds, zero or more")
}
