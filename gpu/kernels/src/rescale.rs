//! A loop of "find the maximum, divide, update", in one launch.

use crate::resident::{REGISTER_TURNS, Stash, THREADS, map, stream};
use gridsync_device::{
    DynamicShared, Grid, Input, Max, Operator, Output, kernel,
    math::{Float, fma},
};

/// Repeats `a ← a / max(a) · 0.75 + 0.5` on `f32` values. `x` and `y` have one length, not zero.
#[kernel(max_threads = THREADS)]
pub unsafe fn rescale_f32(
    grid: &mut Grid,
    x: Input<f32>,
    y: Output<f32, 4>,
    iterations: u64,
    stash: DynamicShared<[f32; 4]>,
) {
    Loop { x, y, iterations, stash }.run(grid, rescale);
}

/// Repeats `a ← a / max(a) · 0.75 + 0.5` on `f64` values. `x` and `y` have one length, not zero.
#[kernel(max_threads = THREADS)]
pub unsafe fn rescale_f64(
    grid: &mut Grid,
    x: Input<f64>,
    y: Output<f64, 2>,
    iterations: u64,
    stash: DynamicShared<[f64; 2]>,
) {
    Loop { x, y, iterations, stash }.run(grid, rescale);
}

#[inline(always)]
fn rescale<T: Float>(value: T, largest: T) -> T {
    fma(value / largest, 0.75.into(), 0.5.into())
}

/// The loop, for any update.
#[derive(Clone, Copy)]
pub struct Loop<T, const RUN: usize> {
    /// The starting values. There is at least one.
    pub x: Input<T>,
    /// The result, and between iterations whatever does not fit on chip.
    pub y: Output<T, RUN>,
    /// How many times to update.
    pub iterations: u64,
    /// Room for values past those in registers.
    pub stash: DynamicShared<[T; RUN]>,
}

impl<T: Float, const RUN: usize> Loop<T, RUN> {
    /// Replaces every value with `update(value, largest)`, `iterations` times. Every thread of the
    /// grid calls it.
    #[inline(always)]
    pub fn run(self, grid: &mut Grid, update: impl Fn(T, T) -> T + Copy) {
        // A loop for each size, so that a short array does not pay for registers it leaves empty.
        match self.y.turns() {
            0..=1 => self.holding::<1, false>(grid, update),
            2 => self.holding::<2, false>(grid, update),
            3..=4 => self.holding::<4, false>(grid, update),
            5..=8 => self.holding::<8, false>(grid, update),
            9..=16 => self.holding::<REGISTER_TURNS, false>(grid, update),
            _ => self.holding::<REGISTER_TURNS, true>(grid, update),
        }
    }

    /// The loop with `HELD` turns in registers, and if `MORE`, others elsewhere.
    #[inline(always)]
    fn holding<const HELD: usize, const MORE: bool>(
        self,
        grid: &mut Grid,
        update: impl Fn(T, T) -> T + Copy,
    ) {
        let Self { x, y, iterations, stash } = self;
        let turns = y.turns();
        let stash = Stash::new(stash, grid.block(), HELD as u32, turns);
        // Past the end stand copies of the first value. They change as it does, so never win alone.
        let mut padding = x.get(0);
        let load = |turn| x.run::<RUN>(y.run_at(turn), x.get(0));

        let mut mine = padding;
        if MORE {
            stream::<_, 4>(HELD as u32..turns, false, load, |turn, run| {
                mine = largest_of(mine, run);
                if turn < stash.end { stash.set(turn, run) } else { y.write(turn, run) }
            });
        }
        let mut held = [[padding; RUN]; HELD];
        for (turn, run) in (0..).zip(&mut held) {
            *run = load(turn);
        }
        mine = held.iter().fold(mine, |mine, run| largest_of(mine, *run));

        for iteration in 0..iterations {
            let largest = grid.all_reduce(mine, Max);
            let next = |run| map(run, |value| update(value, largest));
            for run in &mut held {
                *run = next(*run);
            }
            mine = held.iter().fold(held[0][0], |mine, run| largest_of(mine, *run));
            if MORE {
                for turn in stash.turns() {
                    let run = next(stash.get(turn));
                    mine = largest_of(mine, run);
                    stash.set(turn, run);
                }
                // Each pass starts where the last ended, with what the L2 cache still holds.
                let reload = |turn| y.read(turn, padding);
                stream::<_, 4>(stash.end..turns, iteration % 2 == 0, reload, |turn, run| {
                    let run = next(run);
                    mine = largest_of(mine, run);
                    y.write(turn, run);
                });
                padding = update(padding, largest);
            }
        }

        for (turn, run) in (0..).zip(&held) {
            y.write(turn, *run);
        }
        if MORE {
            for turn in stash.turns() {
                y.write(turn, stash.get(turn));
            }
        }
    }
}

#[inline(always)]
fn largest_of<T: Float, const RUN: usize>(so_far: T, run: [T; RUN]) -> T {
    // The run is folded first, which shortens the chain of dependent instructions.
    Max.combine(so_far, run[1..].iter().fold(run[0], |a, &b| Max.combine(a, b)))
}
