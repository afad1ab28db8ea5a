//! `y = x − mean(x)`, reading once as much of `x` as fits on chip.

use crate::{
    resident::{REGISTER_TURNS, Stash, THREADS, map, stream},
    total::{Compensated, Total},
};
use gridsync_device::{DynamicShared, Grid, Input, Output, kernel, math::Float};

/// Centres `f32` values. `x` and `y` have one length.
#[kernel(max_threads = THREADS)]
pub unsafe fn center_f32(
    grid: &mut Grid,
    x: Input<f32>,
    y: Output<f32, 4>,
    stash: DynamicShared<[f32; 4]>,
) {
    center::<f32, f64, 4>(grid, x, y, stash);
}

/// Centres `f64` values. `x` and `y` have one length.
#[kernel(max_threads = THREADS)]
pub unsafe fn center_f64(
    grid: &mut Grid,
    x: Input<f64>,
    y: Output<f64, 2>,
    stash: DynamicShared<[f64; 2]>,
) {
    center::<f64, Compensated, 2>(grid, x, y, stash);
}

/// Loads in flight in each thread while it streams.
const BATCH: usize = 8;

#[inline(always)]
fn center<T: Float, S: Total<T>, const RUN: usize>(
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
    for (turn, run) in (0..).zip(&mut held) {
        if turn < turns {
            *run = load(turn);
        }
    }
    for (turn, run) in (0..).zip(&held) {
        if turn < turns {
            add(*run);
        }
    }

    let (mean, rest) = grid.all_reduce(total, S::plus).mean(x.len() as f64);

    let store = |turn, run| y.write(turn, map(run, |value| value - mean - rest));
    for (turn, run) in (0..).zip(&held) {
        if turn < turns {
            store(turn, *run);
        }
    }
    stream::<_, BATCH>(stash.end..turns, true, load, store);
    for turn in stash.turns() {
        store(turn, stash.get(turn));
    }
}
