//! `y = x − mean(x)`, reading once as much of `x` as fits on chip.

use crate::{
    resident::{REGISTER_TURNS, Stash, map, stream, unrolled},
    total::Total,
};
use gridsync_device::{DynamicShared, Grid, Input, Output, math::Float};

/// Loads in flight in each thread while it streams.
const BATCH: usize = 8;

/// Every thread of the grid calls it. `x` and `y` have one length.
#[inline(always)]
pub(crate) fn center<T: Float, S: Total<T>, const RUN: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    stash: DynamicShared<[T; RUN]>,
) {
    let turns = y.turns();
    let stash = Stash::new(stash, grid.block(), REGISTER_TURNS as u32, turns);
    let load = |turn| x.run::<RUN>(y.run_at(turn), T::zeroed());
    let mut total = S::zeroed();
    let mut add = |run: [T; RUN]| {
        let terms = run[1..].iter().fold(S::of(run[0]), |sum, &term| sum.plus(S::of(term)));
        total = total.plus(terms);
    };

    // The registers fill last and empty first, which leaves them free for streaming. The second
    // pass runs backwards, to start with what the L2 cache still holds.
    stream::<_, BATCH>(stash.turns(), false, load, |turn, run| {
        stash.set(turn, run);
        add(run);
    });
    stream::<_, BATCH>(stash.end..turns, false, load, |_, run| add(run));
    let mut held = [[T::zeroed(); RUN]; REGISTER_TURNS];
    unrolled!(turn in REGISTER_TURNS if turns => held[turn as usize] = load(turn));
    unrolled!(turn in REGISTER_TURNS if turns => add(held[turn as usize]));

    let (mean, rest) = grid.all_reduce(total, S::plus).mean(x.len() as f64);

    let store = |turn, run| y.write(turn, map(run, |value| value - mean - rest));
    unrolled!(turn in REGISTER_TURNS if turns => store(turn, held[turn as usize]));
    stream::<_, BATCH>(stash.end..turns, true, load, store);
    for turn in stash.turns() {
        store(turn, stash.get(turn));
    }
}
