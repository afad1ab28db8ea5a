//! `GridReducer`: the all-reduce on the user's own memory. The Python package's tests run it on a card.

use crate::{
    Rig, cases,
    outcome::{assert_says, panic_of},
};
use anyhow::Result;
use gridsync::{
    Buffer,
    launch::{self, Ptx},
};
use gridsync_device::{Global, Grid, GridReducer, Max, Sum, kernel};

cases! {
    Simulator: grids_of_any_size_share_a_state, its_tags_wrap, a_small_state_is_refused;
}

const THREADS: u32 = 34;
const WORDS: usize = GridReducer::BYTES / 8;

#[kernel]
unsafe fn reduces(grid: &mut Grid, state: Global<u64>, offset: u64, out: Global<u64>) {
    let reducer = || {
        // SAFETY: the test passes a state that only this kernel uses.
        unsafe { GridReducer::new(state) }
    };
    let mine = grid.thread_rank() as u64 + offset;
    let results = [
        reducer().all_reduce(mine, Sum),
        reducer().all_reduce(mine as f32, Max) as u64,
        reducer().once_for_each_block(true).all_reduce(offset, Sum),
    ];
    (0..3).for_each(|which| out.set(3 * grid.thread_rank() + which, results[which]));
}

fn check(rig: &Rig, state: &mut Buffer<u64>, blocks: u32, offset: u64) -> launch::Result<()> {
    let (count, launcher) =
        (u64::from(blocks * THREADS), rig.device.load(&Ptx::NONE)?.kernel(reduces())?);
    let mut out = rig.device.zeros(3 * count as usize)?;
    launcher.blocks(blocks).threads(THREADS).launch((state, offset, &mut out))?;
    let expected =
        [count * (count - 1) / 2 + count * offset, count - 1 + offset, u64::from(blocks) * offset];
    assert_eq!(out.to_vec()?, expected.repeat(count as usize), "{blocks} blocks");
    Ok(())
}

/// Some blocks sit out some launches, and come back.
fn grids_of_any_size_share_a_state(rig: &Rig) -> Result<()> {
    let mut state = rig.device.zeros(WORDS)?;
    for (offset, blocks) in (1..).zip([4, 4, 2, 4, 1, 3, 2, 3]) {
        check(rig, &mut state, blocks, offset)?;
    }
    Ok(())
}

/// The first two launches take tags up to the last, so that the third finds it with another grid, or with the same.
fn its_tags_wrap(rig: &Rig) -> Result<()> {
    for blocks in [2, 3] {
        let mut words = vec![0; WORDS];
        // The note for all.
        words[32] = u64::from(u32::MAX - 6);
        let mut state = rig.device.upload(&words)?;
        for (offset, blocks) in (1..).zip([3, 3, blocks, 3]) {
            check(rig, &mut state, blocks, offset)?;
        }
        assert_eq!(state.to_vec()?[32], 3 << 32 | 6);
    }
    Ok(())
}

fn a_small_state_is_refused(rig: &Rig) -> Result<()> {
    let failure = check(rig, &mut rig.device.zeros(WORDS - 1)?, 2, 0);
    assert_says(panic_of(failure), &["an all-reduce needs a state of"]);
    Ok(())
}
