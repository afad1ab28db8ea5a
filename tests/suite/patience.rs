//! A wait outlasts its deadline while other threads get on. A simulated one never ends while any can run.

use crate::{Rig, cases, outcome::timeout};
use anyhow::Result;
use gridsync_test_kernels::patience::*;
use std::time::Duration;

cases! {
    LargeGpu: a_barrier_waits_for_a_busy_group, a_condition_waits_for_threads_that_take_turns;
    LosesContext: a_producer_waits_for_busy_consumers;
}

const DEADLINE: Duration = Duration::from_millis(100);
/// Several deadlines' worth.
const ROUNDS: u32 = 1000;

fn a_producer_waits_for_busy_consumers(rig: &Rig) -> Result<()> {
    let launcher =
        rig.kernel(crew_holds_a_tile())?.blocks(2).dynamic_shared(256).deadline(DEADLINE);
    Ok(launcher.launch((&rig.device.zeros(1000)?, ROUNDS))?)
}

fn a_barrier_waits_for_a_busy_group(rig: &Rig) -> Result<()> {
    let launcher = rig.kernel(slow_group())?.blocks(4).deadline(DEADLINE);
    launcher.launch((ROUNDS, 1))?;
    // The wait is still given up once nobody gets on.
    assert_eq!(timeout(launcher.launch((ROUNDS, 0))).missing_blocks, [0, 1]);
    Ok(())
}

fn a_condition_waits_for_threads_that_take_turns(rig: &Rig) -> Result<()> {
    let (mut word, turns) = (rig.device.zeros(1)?, 1000 * ROUNDS);
    rig.kernel(quick_turns())?.blocks(3).deadline(DEADLINE).launch((&mut word, turns))?;
    assert_eq!(word.to_vec()?, [turns]);
    Ok(())
}
