//! What only the simulator can report.

use crate::{
    Rig, cases,
    failure::{assert_usable, line_of},
    outcome::{assert_says, finding},
};
use anyhow::Result;
use gridsync::{
    launch::{self, Finding, FindingKind},
    sparse::{Matrix, Stop},
};
use gridsync_test_kernels::failure::*;

cases! {
    Simulator: a_deadlock_says_who_is_where, a_hang_inside_a_block_is_caught, a_spin_loop_that_cannot_end_is_caught,
        a_missing_barrier_is_a_race_with_both_lines, races_in_shared_memory_and_with_atomics,
        a_divergent_barrier_has_both_lines, absent_lanes_are_caught, a_wild_address_is_caught, a_seed_replays_its_run,
        a_long_solve_is_not_taken_for_an_endless_one;
}

fn assert_lines(finding: &Finding, marks: &[&str]) {
    let mut lines: Vec<u32> = finding.lines.iter().map(|at| at.line).collect();
    lines.sort_unstable();
    assert_eq!(
        lines,
        marks.iter().map(|mark| line_of(SOURCE, mark)).collect::<Vec<_>>(),
        "{finding}"
    );
    assert!(finding.lines.iter().all(|at| finding.report.contains(&at.to_string())), "{finding}");
}

fn a_deadlock_says_who_is_where(rig: &Rig) -> Result<()> {
    let rig = rig.fresh(|simulator| simulator.resident_blocks(20))?;
    let found = finding(rig.kernel(skips_a_barrier())?.threads(64).launch((17,)));
    assert_eq!(found.kind, FindingKind::Deadlock { missing_blocks: vec![17] });
    assert_lines(&found, &["third"]);
    let waiting = "blocks 0-16, 18-19: threads 0-63: waiting in `grid.sync`";
    assert_says(
        &found,
        &[waiting, "round 3", "block 17: returned", &format!("GRIDSYNC_SEED={}", found.seed)],
    );
    assert_usable(&rig)
}

fn a_hang_inside_a_block_is_caught(rig: &Rig) -> Result<()> {
    let found = finding(rig.shaped(half_returns(), 3, 64)?.launch(()));
    assert_eq!(found.kind, FindingKind::Deadlock { missing_blocks: vec![] });
    assert_lines(&found, &["half"]);
    assert!(found.report.contains("block 1: threads 32-63: returned"), "{found}");
    Ok(())
}

fn a_spin_loop_that_cannot_end_is_caught(rig: &Rig) -> Result<()> {
    let found = finding(rig.shaped(spins(), 2, 4)?.launch((&mut rig.device.zeros(1)?,)));
    assert!(matches!(found.kind, FindingKind::Deadlock { .. }));
    assert_lines(&found, &["spin"]);
    Ok(())
}

fn run_two_stages(rig: &Rig, barrier: u32) -> launch::Result<()> {
    let (mut slots, mut out) = (rig.device.zeros(64)?, rig.device.zeros(64)?);
    rig.shaped(two_stages(), 2, 32)?.launch((&mut slots, &mut out, barrier))
}

fn a_missing_barrier_is_a_race_with_both_lines(rig: &Rig) -> Result<()> {
    // Each launch has its own schedule.
    for _ in 0..50 {
        run_two_stages(rig, 0)?;
        // An all-reduce that does not order memory, and then nothing at all.
        for barrier in [1, 2] {
            let found = finding(run_two_stages(rig, barrier));
            assert_eq!(found.kind, FindingKind::Race);
            assert_lines(&found, &["write", "read"]);
        }
    }
    Ok(())
}

fn races_in_shared_memory_and_with_atomics(rig: &Rig) -> Result<()> {
    let found = finding(rig.shaped(races_in_shared(), 1, 64)?.launch(()));
    assert!(found.kind == FindingKind::Race && found.report.contains("shared array 1"), "{found}");
    let counter = &mut rig.device.zeros(1)?;
    let found = finding(rig.shaped(reads_a_live_counter(), 2, 1)?.launch((counter,)));
    assert!(
        found.kind == FindingKind::Race && found.report.contains("`counter` (argument 1)"),
        "{found}"
    );
    Ok(())
}

fn a_divergent_barrier_has_both_lines(rig: &Rig) -> Result<()> {
    let found = finding(rig.shaped(diverges(), 1, 64)?.launch(()));
    assert_eq!(found.kind, FindingKind::DivergentBarrier);
    assert_lines(&found, &["left", "right"]);
    Ok(())
}

fn absent_lanes_are_caught(rig: &Rig) -> Result<()> {
    let launcher = rig.shaped(shuffles(), 1, 20)?;
    launcher.launch((20, 19))?;
    for (present, from) in [(20, 20), (19, 0)] {
        assert_eq!(finding(launcher.launch((present, from))).kind, FindingKind::AbsentLane);
    }
    Ok(())
}

fn a_wild_address_is_caught(rig: &Rig) -> Result<()> {
    let not_passed = rig.device.zeros::<u32>(1)?;
    for address in [0, not_passed.address(), u64::MAX - 3] {
        let found = finding(rig.kernel(writes_anywhere())?.blocks(1).launch((address,)));
        assert_eq!(found.kind, FindingKind::OutOfBounds);
    }
    assert_eq!(not_passed.to_vec()?, [0]);
    Ok(())
}

fn a_seed_replays_its_run(rig: &Rig) -> Result<()> {
    let report = |seed| -> Result<String> {
        Ok(finding(run_two_stages(&rig.fresh(|simulator| simulator.seed(seed))?, 2)).report)
    };
    assert_eq!(report(5)?, report(5)?);
    let mut reports = (0..8).map(report).collect::<Result<Vec<_>>>()?;
    reports.dedup();
    assert!(reports.len() > 1, "seeds differ");
    Ok(())
}

/// The default limit of steps is to cover a solver's default limit of 100,000 iterations. Those would take
/// minutes, so this runs 10 of them, within that share of the steps.
fn a_long_solve_is_not_taken_for_an_endless_one(rig: &Rig) -> Result<()> {
    let stop = Stop::default().max_iterations(10).tolerance(1e-30);
    for a in [Matrix::poisson(9)?, Matrix::poisson(30)?] {
        // Each entry is a column and a value, in two inputs.
        let steps = 100_000_000 + 1_000_000 * 2 * a.nonzeros() as u64;
        let rig = rig.fresh(|simulator| simulator.step_limit(steps / 10_000))?;
        let solver = rig.ops.solver(&a)?;
        for outcome in [solver.power(stop).err(), solver.solve(&vec![1.0; a.rows()], stop).err()] {
            let Some(gridsync::Error::Unsolved(unsolved)) = outcome else { panic!("{outcome:?}") };
            assert_eq!(unsolved.report.iterations, 10);
        }
    }
    Ok(())
}
