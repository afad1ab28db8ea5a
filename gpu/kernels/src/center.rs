//! `y = x − mean(x)`, reading once as much of `x` as fits on chip.

use crate::{
    resident::{REGISTER_TURNS, SHORT_TURNS, Stash, map, stream, unrolled},
    total::{Count, Total},
};
use gridsync_device::{DynamicShared, Grid, Input, Output, math::Float};

/// Loads in flight in each thread while it streams.
const BATCH: usize = 8;

const FOUR: usize = 4;

/// Runs `$body` for the turns that registers hold, four at a time, while any of the four is needed.
macro_rules! in_fours {
    ($turn:ident below $turns:ident => $body:expr) => {{
        const FOURS: usize = REGISTER_TURNS / FOUR;
        let needed = $turns.div_ceil(4);
        unrolled!(four in FOURS if needed => unrolled!(step in FOUR => {
            let $turn = 4 * four + step;
            $body
        }));
    }};
}

/// Every thread of the grid calls it. `x` and `y` have the length `count`.
#[inline(always)]
pub(crate) fn center<T: Float, S: Total<T>, const RUN: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    count: Count,
    stash: DynamicShared<[T; RUN]>,
) {
    let zeros = [T::zeroed(); RUN];
    let load = |turn| x.whole_run::<RUN>(y.run_at(turn)).unwrap_or(zeros);
    let load_once = |turn| x.whole_run_once::<RUN>(y.run_at(turn)).unwrap_or(zeros);
    // The first loads go out at once, so that the divisions below take place meanwhile.
    let mut held = [zeros; REGISTER_TURNS];
    unrolled!(turn in FOUR => held[turn as usize] = load_once(turn));
    let turns = y.turns();
    let stash = Stash::new(stash, grid.block(), REGISTER_TURNS as u32, turns);
    // The unrolled code takes whole, aligned runs. Any others are left to a plain loop, over the last
    // turn or, if a buffer is not aligned, over them all.
    let whole = x.whole_runs::<RUN>().min(y.whole_runs());
    let left_over = || match whole * RUN {
        covered if covered == x.len() => 0..0,
        0 => 0..turns,
        _ => turns - 1..turns,
    };
    let mut total = S::zeroed();
    let mut add = |run| total = total.plus(sum_of(run));

    for run in left_over().map(|turn| y.run_at(turn)) {
        if run >= x.whole_runs::<RUN>() {
            add(x.run(run, T::zeroed()));
        }
    }
    // Most registers fill last and empty first, which leaves them free for streaming. The second
    // pass runs backwards, to start with what the L2 cache still holds.
    stream::<_, BATCH>(stash.turns(), false, load_once, |turn, run| {
        stash.set(turn, run);
        add(run);
    });
    stream::<_, BATCH>(stash.end..turns, false, load, |_, run| add(run));
    in_fours!(turn below turns => if turn >= FOUR as u32 { held[turn as usize] = load_once(turn) });
    in_fours!(turn below turns => add(held[turn as usize]));

    let (mean, rest) = total.over(grid).mean(count);

    let centred = |run| map(run, |value| value - mean - rest);
    let store = |turn, run| _ = y.write_whole(turn, centred(run));
    in_fours!(turn below turns => store(turn, held[turn as usize]));
    stream::<_, BATCH>(stash.end..turns, true, load_once, store);
    for turn in stash.turns() {
        store(turn, stash.get(turn));
    }
    for turn in left_over().filter(|&turn| y.run_at(turn) >= whole) {
        y.write(turn, centred(x.run(y.run_at(turn), T::zeroed())));
    }
}

/// As [`center`], for an array of at most [`SHORT_TURNS`] turns. The launch takes only microseconds,
/// of which the other's set-up would be a tenth.
#[inline(always)]
pub(crate) fn center_short<T: Float, S: Total<T>, const RUN: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Output<T, RUN>,
    count: Count,
) {
    let (mut held, mut total) = ([[T::zeroed(); RUN]; SHORT_TURNS], S::zeroed());
    unrolled!(turn in SHORT_TURNS => held[turn as usize] = x.run(y.run_at(turn), T::zeroed()));
    unrolled!(turn in SHORT_TURNS => total = total.plus(sum_of(held[turn as usize])));
    let (mean, rest) = total.over(grid).mean(count);
    unrolled!(turn in SHORT_TURNS => y.write(turn, map(held[turn as usize], |value| value - mean - rest)));
}

#[inline(always)]
fn sum_of<T: Float, S: Total<T>, const RUN: usize>(run: [T; RUN]) -> S {
    (1..RUN).fold(S::of(run[0]), |sum, index| sum.plus(S::of(run[index])))
}
