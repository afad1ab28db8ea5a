//! A launch that goes wrong ends with a typed error, and the next one works.

use crate::{
    Rig,
    barrier::{ring_faults, rounds},
    cases,
    outcome::{panic_of, timeout},
};
use anyhow::Result;
use gridsync::{
    Simulator,
    launch::{self, Error, SourceLine},
};
use gridsync_test_kernels::{
    barrier::{CROSS_REDUCING, Ring},
    failure::*,
};
use std::time::Duration;

cases! {
    Both: a_block_that_skips_a_barrier_is_named, a_block_that_returns_early_is_named, a_panic_has_its_line,
        launches_behind_a_failure_keep_its_report, a_running_kernel_shows_progress_and_can_be_cancelled,
        a_thousand_timeouts_leave_nothing_behind;
    LosesContext: a_panic_that_strands_a_warp_traps, a_timeout_that_strands_a_warp_traps;
}

pub const BRIEF: Duration = Duration::from_millis(20);

/// The line of `source` with the comment `// @mark`.
pub fn line_of(source: &str, mark: &str) -> u32 {
    let comment = format!("// @{mark}");
    1 + source.lines().position(|line| line.ends_with(&comment)).expect("the mark exists") as u32
}

fn assert_at(at: &SourceLine, mark: &str) {
    assert!(at.file.ends_with("failure.rs") && at.line == line_of(SOURCE, mark), "{at}");
}

/// A rig on which a hang ends as it does on a card.
pub fn with_deadlines(rig: &Rig) -> launch::Result<Rig> {
    rig.fresh(|simulator| Simulator::let_deadlines_pass(simulator).resident_blocks(20))
}

pub fn assert_usable(rig: &Rig) -> Result<()> {
    assert_eq!(ring_faults(rig, 5, 64, rounds(3))?, 0);
    assert_eq!(ring_faults(rig, 5, 64, Ring { crossing: CROSS_REDUCING, ..rounds(3) })?, 0);
    Ok(())
}

fn a_block_that_skips_a_barrier_is_named(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let bystander = rig.device.upload(&[1, 2, 3])?;
    for blocks in rig.size(vec![rig.blocks(), 4 * rig.blocks()], vec![20]) {
        let launcher = rig.shaped(skips_a_barrier(), blocks, 64)?.deadline(BRIEF);
        let timeout = timeout(launcher.launch((17,)));
        assert_eq!(
            (&*timeout.call, timeout.round, &*timeout.missing_blocks),
            ("grid.sync", 3, &[17][..])
        );
        assert_at(&timeout.at, "third");
        assert!(
            timeout.deadline == BRIEF && timeout.to_string().contains("block 17 never arrived"),
            "{timeout}"
        );
        launcher.launch((u32::MAX,))?;
    }
    assert_eq!(bystander.to_vec()?, [1, 2, 3]);
    assert_usable(&rig)
}

fn a_block_that_returns_early_is_named(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let mut out = rig.device.zeros(8)?;
    for (blocks, leaver) in [(5, 0), (rig.size(3 * rig.blocks(), 5), 4)] {
        let launcher = rig.shaped(returns_early(), blocks, 96)?.deadline(BRIEF);
        let timeout = timeout(launcher.launch((leaver, &mut out)));
        assert_eq!(
            (&*timeout.call, timeout.round, &*timeout.missing_blocks),
            ("grid.all_reduce", 1, &[leaver][..])
        );
        assert_at(&timeout.at, "reduce");
    }
    assert_eq!(out.to_vec()?, [0; 8], "no thread goes on past a wait that failed");
    assert_usable(&rig)
}

fn a_panic_has_its_line(rig: &Rig) -> Result<()> {
    let x = rig.device.zeros(3)?;
    for (blocks, block, thread) in [(3, 1, 0), (3, 2, 37), (1, 0, 63)] {
        let launcher = rig.shaped(reads_too_far(), blocks, 64)?;
        let panic = panic_of(launcher.launch((&x, 64 * block + thread)));
        assert!(
            (panic.block, panic.thread) == (block, thread)
                && panic.message.starts_with("index out of bounds"),
            "{panic}"
        );
        assert_at(&panic.at, "index");
    }
    assert_usable(rig)
}

fn launches_behind_a_failure_keep_its_report(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let mut out = rig.device.zeros(8)?;
    let calls = [
        rig.shaped(skips_a_barrier(), 5, 32)?.deadline(BRIEF).call((2,))?,
        rig.shaped(returns_early(), 5, 32)?.call((u32::MAX, &mut out))?,
    ];
    let timeout =
        timeout(rig.device.scope(|queue| calls.iter().try_for_each(|call| queue.push(call))));
    assert_eq!((timeout.round, timeout.missing_blocks), (3, vec![2]));
    drop(calls);
    assert_eq!(out.to_vec()?, [0; 8]);
    assert_usable(&rig)
}

fn a_running_kernel_shows_progress_and_can_be_cancelled(rig: &Rig) -> Result<()> {
    for blocks in [1, rig.blocks()] {
        let launcher = rig.shaped(runs_for_ever(), blocks, 32)?;
        std::thread::scope(|scope| {
            let running = scope.spawn(|| launcher.launch(()));
            let mut seen = vec![0];
            while seen.len() < 4 && !running.is_finished() {
                seen.push(rig.device.progress());
                seen.dedup();
                std::thread::yield_now();
            }
            rig.device.cancel();
            assert!(
                matches!(running.join().unwrap(), Err(Error::Cancelled)) && seen.is_sorted(),
                "{seen:?}"
            );
        });
    }
    assert_eq!(rig.device.progress(), 0);
    assert_usable(rig)
}

fn a_thousand_timeouts_leave_nothing_behind(rig: &Rig) -> Result<()> {
    let rig = with_deadlines(rig)?;
    let launcher = rig.shaped(skips_a_barrier(), 3, 2)?;
    let hasty = launcher.clone().deadline(Duration::from_millis(2));
    let fail_and_recover = |turn: u32| {
        assert_eq!(timeout(hasty.launch((turn % 3,))).missing_blocks, [turn % 3]);
        launcher.launch((u32::MAX,)).unwrap();
    };
    fail_and_recover(0);
    let free = rig.free_device_memory()?;
    let heap = allocation_counter::measure(|| (0..1000).for_each(fail_and_recover));
    assert_eq!((heap.bytes_current, rig.free_device_memory()?), (0, free));
    assert_usable(&rig)
}

/// Launches [`strands_a_warp`] with `len` elements, and gives the error.
fn strand(rig: &Rig, len: usize) -> Result<Error> {
    let (launcher, x) =
        (rig.kernel(strands_a_warp())?.threads(64).deadline(BRIEF), rig.device.zeros(len)?);
    launcher.clone().blocks(1).launch((&x,))?;
    let error = launcher.blocks(3).launch((&x,)).expect_err("block 1 fails");
    assert!(matches!(rig.device.zeros::<u32>(1), Err(Error::Driver { .. })));
    Ok(error)
}

fn a_panic_that_strands_a_warp_traps(rig: &Rig) -> Result<()> {
    match strand(rig, 0)? {
        // `cuda_std`'s handler traps with no report.
        Error::Driver { .. } if cfg!(feature = "nvvm") => {}
        Error::Trapped(cause) => {
            let Error::Panic(panic) = *cause else { panic!("expected a panic, not {cause}") };
            assert_eq!((panic.block, panic.thread / 32), (1, 1));
            assert_at(&panic.at, "stranding index");
        }
        other => panic!("expected a trap, not {other}"),
    }
    Ok(())
}

fn a_timeout_that_strands_a_warp_traps(rig: &Rig) -> Result<()> {
    let Error::Trapped(cause) = strand(rig, 1)? else { panic!("expected a trap") };
    let timeout = timeout(Err::<(), _>(*cause));
    assert_eq!((&*timeout.call, timeout.block), ("mbarrier.wait", 1));
    assert_at(&timeout.at, "stranding wait");
    Ok(())
}
