//! Launches that never end, and launches that only seem not to.

use crate::rig::{assert_says, every_kind, finding, load, seeded};
use gridsync_device::{
    Block, Global, Grid, Max, Pipeline, Relaxed, Shared, kernel, sleep, wait_until,
};
use gridsync_launch::{FindingKind, Result};
use gridsync_sim::Simulator;

/// Block 0 polls the flags in turn. Block 1, if there is one, sets the last after a while.
#[kernel]
unsafe fn polls_many(block: Block, flags: Global<u32>, bare: u32) {
    let any_set = || (0..flags.len()).any(|i| flags.atomic(i).load(Relaxed) != 0); // @bare
    if block.rank() == 0 && bare != 0 {
        while !any_set() {}
    } else if block.rank() == 0 {
        wait_until(any_set); // @wait
    } else {
        sleep(100_000);
        flags.atomic(flags.len() - 1).store(1, Relaxed);
    }
}

#[test]
fn polling_any_number_of_flags_is_a_deadlock_unless_one_is_set() -> Result<()> {
    for (seed, (flags, mark)) in
        (0..).zip([(17, "bare"), (1000, "bare"), (17, "wait"), (1000, "wait")])
    {
        let bare = u32::from(mark == "bare");
        let device = seeded(seed);
        let launcher = load(&device, polls_many()).threads(1);
        launcher.clone().blocks(2).launch((&mut device.zeros(flags)?, bare))?;
        let found = finding(launcher.blocks(1).launch((&mut device.zeros(flags)?, bare)));
        assert_eq!(found.kind, FindingKind::Deadlock { missing_blocks: vec![] });
        assert_says(&found, "deadlock.\n  block 0: thread 0: waiting", &[mark]);
    }
    Ok(())
}

/// The blocks but the last poll as one. The last sets the flag if `sets`.
#[kernel]
unsafe fn polls_as_a_block(grid: &mut Grid, flag: Global<u32>, sets: u32) {
    let block = grid.block();
    if block.rank() + 1 == grid.blocks() {
        sleep(100_000);
        return flag.atomic(0).store(sets, Relaxed);
    }
    loop {
        let seen = flag.atomic(0).load(Relaxed);
        if block.all_reduce(seen, Max) != 0 {
            break;
        }
    }
}

#[test]
fn a_block_that_polls_as_one_is_a_deadlock_unless_the_flag_is_set() -> Result<()> {
    let device = seeded(0);
    let launcher = load(&device, polls_as_a_block()).blocks(3).threads(32);
    launcher.launch((&mut device.zeros(1)?, 1))?;
    let found = finding(launcher.launch((&mut device.zeros(1)?, 0)));
    assert!(found.report.starts_with("deadlock.\n  blocks 0-1: thread"), "{found}");
    assert!(found.report.contains("waiting in `load`"), "{found}");
    Ok(())
}

#[kernel]
unsafe fn never_ends(grid: &mut Grid, words: Global<u32>, how: u32) {
    loop {
        match how {
            0 => grid.sync(),                     // @barriers
            1 => words.atomic(0).add(1, Relaxed), // @adds
            _ if words.get(0) != 0 => break,      // @gets
            _ => {}
        }
    }
}

#[test]
fn any_other_endless_run_stops_at_the_limit_of_steps() -> Result<()> {
    let device = Simulator::new().step_limit(500_000).device()?;
    for (how, mark) in (0..).zip(["barriers", "adds", "gets"]) {
        let launcher = load(&device, never_ends()).blocks(2).threads(4);
        let found = finding(launcher.launch((&mut device.zeros(1)?, how)));
        assert!(matches!(found.kind, FindingKind::Deadlock { .. }));
        assert_says(&found, "limit of 500000 steps", &[mark]);
    }
    Ok(())
}

/// Block 0 reads two constants `steps` times, and sets a flag. Other blocks wait for it.
#[kernel]
unsafe fn long_loop(
    block: Block,
    cells: Shared<u32, 2>,
    out: Global<u32>,
    steps: u32,
    atomic: u32,
) {
    block.indices(2).for_each(|i| cells.set(i, i as u32 + 1));
    block.sync();
    if block.rank() != 0 {
        while out.atomic(0).load(Relaxed) == 0 {}
        return;
    }
    let read = |i| if atomic == 0 { cells.get(i) } else { cells.atomic(i).load(Relaxed) };
    out.atomic(0).add((0..steps).map(|_| read(0) + read(1)).sum(), Relaxed);
}

#[test]
fn a_long_loop_over_constants_ends() -> Result<()> {
    let cases = [(8, 6000, 0), (8, 6000, 1), (1, 200_000, 0), (1, 200_000, 1)];
    for (device, (threads, steps, atomic)) in every_kind().zip(cases) {
        let mut out = device.zeros(1)?;
        load(&device, long_loop()).blocks(2).threads(threads).launch((&mut out, steps, atomic))?;
        assert_eq!(out.to_vec()?, [3 * steps * threads]);
    }
    Ok(())
}

#[kernel]
unsafe fn loops_in_registers(block: Block, words: Global<u32>) {
    let last = words.get(0);
    while std::hint::black_box(block.thread_rank()) == 1 && last == 0 {}
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a timer of a thread's processor time")]
fn a_loop_with_no_step_is_stopped_and_leaves_the_device_usable() -> Result<()> {
    let device = Simulator::new().step_limit(1000).device()?;
    let launcher = load(&device, loops_in_registers()).blocks(1).threads(2);
    let found = finding(launcher.launch((&mut device.zeros(1)?,)));
    assert!(matches!(found.kind, FindingKind::Deadlock { .. }));
    let says =
        "thread 1 of block 0 has run for 1 s with no memory access or other step, after `get`";
    assert!(found.report.contains(says), "{found}");
    launcher.launch((&mut device.upload(&[1])?,))
}

#[kernel(min_arch = 90)]
unsafe fn consumers_sync(grid: &mut Grid, ring: &mut Pipeline<u32, 2>, again: u32) {
    ring.run(|_| {}, |_, _| grid.sync());
    if again != 0 {
        grid.sync();
    }
}

#[test]
fn a_grids_barrier_within_a_pipeline_points_to_crews() {
    for (device, again) in every_kind().zip([0, 0, 1, 1]) {
        let launcher = load(&device, consumers_sync()).blocks(2).threads(64).dynamic_shared(256);
        let found = finding(launcher.launch((again,)));
        assert!(
            found.report.contains("`grid.sync`") && found.report.contains("run_with_crews"),
            "{found}"
        );
    }
}
