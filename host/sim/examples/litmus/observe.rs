//! Runs a test many times, and tells what was seen. It does not know the test's verdict.

use super::{
    interpret::{Run, interpret},
    program::{Test, Value},
};
use gridsync_launch::{Error, FindingKind, Ptx};
use gridsync_sim::Simulator;
use std::cell::Cell;

#[derive(Debug, Default)]
pub struct Seen {
    /// Whether a run ended with the outcome in question. That was the last run.
    pub outcome: bool,
    /// The runs that ended,
    pub ended: u32,
    /// that were stopped with the report of a race,
    pub raced: u32,
    /// and that hung, or broke a barrier's rules.
    pub stuck: u32,
}

/// The position of `member` among the distinct values of `all`, in their order.
fn rank_among(all: impl Iterator<Item = i64>, member: i64) -> u32 {
    all.filter(|&other| other < member).collect::<std::collections::BTreeSet<_>>().len() as u32
}

/// The error is why the test cannot be run.
pub fn observe(test: &Test, runs: u32) -> Result<Seen, Box<dyn std::error::Error>> {
    let threads = &test.threads;
    let has_barriers = threads.iter().any(|thread| thread.barriers().next().is_some());
    let lanes = if has_barriers { 32 } else { 1 };
    let places: Vec<[u32; 3]> = (threads.iter().enumerate())
        .map(|(index, me)| {
            let blocks = threads.iter().filter(|other| other.gpu == me.gpu).map(|t| t.block);
            let within = threads[..index].iter().filter(|other| other.shares_block(me)).count();
            let gpu = rank_among(threads.iter().map(|thread| thread.gpu), me.gpu);
            [gpu, rank_among(blocks, me.block), within as u32]
        })
        .collect();
    let [gpus, blocks, per_block] =
        [0, 1, 2].map(|axis| places.iter().map(|place| place[axis] + 1).max().unwrap_or(1));
    let seats: Vec<_> =
        places.iter().map(|&[gpu, block, within]| (gpu * blocks + block, within * lanes)).collect();

    // Each launch on a device has another schedule.
    let simulator = Simulator::new().resident_blocks(gpus * blocks).tolerate_stale_loads();
    let device = simulator.device()?;
    let launcher = device.load(&Ptx::NONE)?.kernel(interpret())?.blocks(gpus * blocks);
    let launcher = launcher.threads(per_block * lanes).cluster(if gpus > 1 { blocks } else { 1 });
    let (mut seen, mut fence_word) = (Seen::default(), device.zeros(1)?);
    for _ in 0..runs {
        let run = Run {
            test,
            seats: &seats,
            lanes,
            several_gpus: gpus > 1,
            registers: test.registers.iter().copied().map(Cell::new).collect(),
            unfinished: Cell::new(false),
            impossible: Cell::new(None),
            calls: Default::default(),
        };
        let mut memory = device.upload(&test.memory)?;
        let addresses = (&raw const run as u64, fence_word.address());
        let outcome = launcher.launch((addresses.0, &mut memory, addresses.1, &mut fence_word));
        if let Some(reason) = run.impossible.get() {
            return Err(reason.into());
        }
        match outcome {
            Err(Error::Simulation(found)) if found.kind == FindingKind::Race => seen.raced += 1,
            Err(Error::Simulation(_)) => seen.stuck += 1,
            Ok(()) if run.unfinished.get() => seen.stuck += 1,
            Err(other) => return Err(other.into()),
            Ok(()) => {
                let memory = memory.to_vec()?;
                let value = |value| match value {
                    Value::Number(number) => number,
                    Value::Register(register) => run.registers[register].get(),
                    Value::Memory(location) => memory[location],
                };
                seen.ended += 1;
                seen.outcome = test.filter.iter().chain([&test.outcome]).all(|c| c.holds(&value));
                if seen.outcome {
                    break;
                }
            }
        }
    }
    Ok(seen)
}
