//! A loop of "find the maximum, divide, update", in one launch.

use crate::resident::{REGISTER_TURNS, SHORT_TURNS, Stash, map, stream, unrolled};
use gridsync_device::{
    DynamicShared, Grid, Input, Max, Operator, Output,
    math::{Float, fma},
};

#[inline(always)]
pub(crate) fn rescale<T: Float>(value: T, largest: T) -> T {
    fma(value / largest, 0.75.into(), 0.5.into())
}

/// As [`rescale`], by one reciprocal for all the values. A division has a branch to its slow path, which
/// keeps a thread's divisions from overlapping, and in a lone block nothing else hides that.
#[inline(always)]
pub(crate) fn rescale_by_reciprocal<T: Float>(value: T, largest: T) -> T {
    // Both are scaled so that the reciprocal is a normal number.
    let (size, step) = (Max.combine(largest, -largest), (1u128 << 64) as f32);
    let scale = if size < T::from(1e-30) {
        step
    } else if size > T::from(1e30) {
        1.0 / step
    } else {
        1.0
    };
    let (value, largest) = (value * scale.into(), largest * scale.into());
    let reciprocal = T::from(1.0) / largest;
    let rough = value * reciprocal;
    // One step of Newton's method. Where it gives NaN, the rough quotient is infinite or zero, and right.
    let refined = fma(fma(rough, -largest, value), reciprocal, rough);
    #[allow(clippy::eq_op, reason = "libNVVM spends five more instructions on `partial_cmp`")]
    let quotient = if refined == refined { refined } else { rough };
    fma(quotient, 0.75.into(), 0.5.into())
}

/// The turns kept in registers when others must pass through them too.
pub const BESIDE_OTHERS: usize = 8;

/// The loop, for any update.
#[derive(Clone, Copy)]
pub struct Loop<T, const RUN: usize> {
    /// The starting values.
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
        if self.x.is_empty() {
            return;
        }
        let whole = self.x.whole_runs::<RUN>().min(self.y.whole_runs());
        // A loop for each size, so that a short array does not pay for registers it leaves empty.
        match self.y.turns() {
            0..=1 => self.holding::<1, false>(grid, update),
            2..=4 => self.holding::<4, false>(grid, update),
            5..=8 => self.holding::<8, false>(grid, update),
            // This one has no registers to spare for partial or unaligned runs, or to divide `f64`.
            9..=16 if size_of::<T>() == 4 && whole * RUN == self.x.len() => {
                self.holding::<REGISTER_TURNS, false>(grid, update)
            }
            _ => self.holding::<BESIDE_OTHERS, true>(grid, update),
        }
    }

    /// As [`run`](Self::run), for an array of at most [`SHORT_TURNS`] turns.
    #[inline(always)]
    pub(crate) fn run_short(self, grid: &mut Grid, update: impl Fn(T, T) -> T + Copy) {
        if !self.x.is_empty() {
            self.holding::<SHORT_TURNS, false>(grid, update);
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
        let first = x.get(0);
        let mut padding = first;
        let only_whole = HELD == REGISTER_TURNS;
        let load = |turn| match y.run_at(turn) {
            run if only_whole => x.whole_run(run).unwrap_or([first; RUN]),
            run => x.run::<RUN>(run, first),
        };
        let store =
            |turn, run| if only_whole { _ = y.write_whole(turn, run) } else { y.write(turn, run) };

        let mut mine = padding;
        if MORE {
            stream::<_, 4>(HELD as u32..turns, false, load, |turn, run| {
                mine = largest_of(mine, run);
                if turn < stash.end { stash.set(turn, run) } else { y.write(turn, run) }
            });
        }
        let mut held = [[padding; RUN]; HELD];
        unrolled!(turn in HELD => held[turn as usize] = load(turn));
        unrolled!(turn in HELD => mine = largest_of(mine, held[turn as usize]));

        for iteration in 0..iterations {
            let largest = grid.all_reduce(mine, Max);
            let next = |run| map(run, |value| update(value, largest));
            unrolled!(turn in HELD => held[turn as usize] = next(held[turn as usize]));
            mine = held[0][0];
            unrolled!(turn in HELD => mine = largest_of(mine, held[turn as usize]));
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

        unrolled!(turn in HELD => store(turn, held[turn as usize]));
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
    Max.combine(so_far, (1..RUN).fold(run[0], |largest, index| Max.combine(largest, run[index])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hash;

    fn assert_same(value: f32, largest: f32) {
        let (fast, exact) = (rescale_by_reciprocal(value, largest), rescale(value, largest));
        assert!(
            fast == exact || (fast.is_nan() && exact.is_nan()),
            "{value:e} / {largest:e}: {fast}, {exact}"
        );
    }

    #[test]
    fn the_reciprocal_gives_what_a_division_does() {
        let any = |i, which| f32::from_bits(hash(i, which) << 8 ^ hash(i, which + 2));
        for i in 0..1_000_000 {
            assert_same(any(i, 0), any(i, 1));
            assert_same(any(i, 0) * (hash(i, 4) as f32 / 1e7), any(i, 0));
        }
        let special = [0.0, 1e-45, f32::MIN_POSITIVE, 1.0, 3.0, f32::MAX, f32::INFINITY, f32::NAN];
        for (a, b) in special.iter().flat_map(|&a| special.map(|b| (a, b))) {
            assert_same(a, b);
            assert_same(-a, b);
            assert_same(a, -b);
        }
    }
}
