//! The running sums of rows. Very many [`narrow`] rows take a thread each. Otherwise a short row is [`held`] in registers, by
//! some lanes or a block. The longer rows of an array that fits the L2 cache are cut into *stretches*, whose blocks exchange
//! their totals. Any other is cut into *tiles*, which are ordered tasks, and is read once.
//!
//! A task loads its tile into shared memory, sums it, and publishes that. A row's tiles are grouped in windows: a
//! tile's offset is the sum of the earlier tiles of its window, and of the running total that the window before
//! ends with. So the order of the additions depends on the shape alone, and only one task in a window waits in
//! a chain. A link of that chain takes microseconds, which is why a window is long.

use crate::{
    held::{self, Deal, Sharers},
    narrow,
};
use core::{array, iter::successors};
use gridsync_device::{
    Block, Global, Grid, Input, Numeric, Operator, Pod, Shared, Sum, Tasks, bf16, f16, kernel,
    ops::{Scalar, Scan},
    overlap,
};

/// The threads in a block that has a tile or a stretch.
pub const THREADS: u32 = 256;
/// The runs of 16 bytes that each takes of a tile.
const TURNS: usize = 8;
/// The runs in a tile.
pub const TILE: usize = THREADS as usize * TURNS;
/// The turns of a row that is held, if an element has this size. Each element's total takes two registers.
pub const fn held_turns(element: usize) -> usize {
    if element == 2 { 1 } else { 2 }
}
/// Those that blocks which share a row take at once, in a long array. In a short one it is one.
pub const fn long_turns(element: usize) -> usize {
    2 * held_turns(element)
}
/// The most elements that a row of this `width` has, with those of the row before that share its first `run`.
pub const fn padded(width: usize, run: usize) -> usize {
    // Every row starts on a multiple of the lowest bit of the width.
    width + run.saturating_sub(width & width.wrapping_neg())
}
/// The most stretches that rows which blocks share have in all.
pub const STRETCHES: usize = 256;
/// The tiles in a window.
pub const WINDOW: u32 = THREADS;

/// An element, and the type in which it is summed.
pub trait Term: Pod {
    /// That type.
    type Total: Scalar;
    /// Adding it changes nothing.
    const NOTHING: Self;
    /// The same value.
    fn total(self) -> Self::Total;
    /// The nearest value.
    fn nearest(total: Self::Total) -> Self;
}

macro_rules! terms {
    ($($type:ty: $total:ty, $nothing:expr;)*) => {$(
        impl Term for $type {
            type Total = $total;
            const NOTHING: Self = $nothing;

            fn total(self) -> $total {
                self.widen().into()
            }

            fn nearest(total: $total) -> Self {
                Self::narrow(total as _)
            }
        }
    )*};
}

terms! {
    f16: f64, f16::NEG_ZERO;
    bf16: f64, bf16::NEG_ZERO;
    f32: f64, -0.0;
    f64: f64, -0.0;
    i64: i64, 0;
}

/// For rows that their sharers hold, or if it `WALKS`, take a few turns at a time. `x` has the length of `y`. Few short
/// rows of halves are aligned for runs of eight.
#[kernel(max_threads = held::THREADS, waits_itself, instances(
    held_cumsum_f16 = <f16, 4, { 2 * held_turns(2) }, false>,
    held_cumsum_bf16 = <bf16, 4, { 2 * held_turns(2) }, false>,
    held_cumsum_f32 = <f32, 4, { held_turns(4) }, false>,
    held_cumsum_f64 = <f64, 2, { held_turns(8) }, false>,
    held_cumsum_i64 = <i64, 2, { held_turns(8) }, false>,
    walked_cumsum_f16 = <f16, 8, { held_turns(2) }, true>,
    walked_cumsum_bf16 = <bf16, 8, { held_turns(2) }, true>,
    walked_cumsum_f32 = <f32, 4, { held_turns(4) }, true>,
    walked_cumsum_f64 = <f64, 2, { held_turns(8) }, true>,
    walked_cumsum_i64 = <i64, 2, { held_turns(8) }, true>,
))]
pub unsafe fn held_cumsum<T: Term, const RUN: usize, const TURNS: usize, const WALKS: bool>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    width: u32,
) {
    overlap::let_next_launch_start();
    let y = y.part(0u32, x.len());
    Sharers::for_each_row(block, (width, x.len()), |sharers, start, len| {
        // Keeping runs whole takes instructions, which only a long row of halves repays.
        let (row, longest) = if WALKS && size_of::<T>() == 2 {
            (Stretch::in_runs::<RUN>((x, y), start, len), padded(width as usize, RUN) as u32)
        } else {
            (Stretch::of((x, y), start, len), width)
        };
        let nothing = T::NOTHING.total();
        overlap::wait_for_previous_launch();
        if WALKS {
            Scanned::<T, RUN, TURNS>::walk(sharers, row, (0, longest), nothing);
        } else {
            Scanned::<T, RUN, TURNS>::of(sharers, row, 0).store(sharers, row, 0, nothing);
        }
    });
    overlap::wait_for_previous_launch();
}

/// For [`narrow`] rows, with one thread to each.
#[kernel(max_threads = narrow::THREADS, waits_itself, instances(
    narrow_cumsum_f16 = <f16, 8>,
    narrow_cumsum_bf16 = <bf16, 8>,
    narrow_cumsum_f32 = <f32, 4>,
    narrow_cumsum_f64 = <f64, 2>,
    narrow_cumsum_i64 = <i64, 2>,
))]
pub unsafe fn narrow_cumsum<T: Term, const RUN: usize>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    width: u32,
    tile: u32,
    room: Shared<T, RUN, { narrow::RUNS }>,
) {
    narrow::map_rows::<T, RUN>(block, (x, y), (width, tile, *room), |_, row, _| {
        let mut sum = T::NOTHING.total();
        for i in 0..row.len() as u32 {
            sum = Sum.combine(sum, row.get(i).total());
            row.set(i, T::nearest(sum));
        }
    });
}

/// For a few rows of `width` elements, which are cut into stretches of `deal.width`: `deal.sharers` to a row, and `count` in
/// all. A block sums its stretches, learns the sums of those before, and reads its own again from a cache. `x` has the
/// length of `y`.
#[kernel(threads = THREADS, min_blocks = 2, instances(
    shared_cumsum_f16 = <f16, 8, 1>,
    long_cumsum_f16 = <f16, 8, { long_turns(2) }>,
    shared_cumsum_bf16 = <bf16, 8, 1>,
    long_cumsum_bf16 = <bf16, 8, { long_turns(2) }>,
    shared_cumsum_f32 = <f32, 4, 1>,
    long_cumsum_f32 = <f32, 4, { long_turns(4) }>,
    shared_cumsum_f64 = <f64, 2, 1>,
    long_cumsum_f64 = <f64, 2, { long_turns(8) }>,
    shared_cumsum_i64 = <i64, 2, 1>,
    long_cumsum_i64 = <i64, 2, { long_turns(8) }>,
))]
pub unsafe fn shared_cumsum<T: Term, const RUN: usize, const TURNS: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Global<T>,
    width: u32,
    deal: Deal,
    count: u32,
    totals: Shared<<T as Term>::Total, STRETCHES>,
) {
    overlap::let_next_launch_start();
    let (block, blocks, nothing) = (grid.block(), grid.blocks(), T::NOTHING.total());
    let own = || {
        successors(Some(block.rank()), move |last| Some(last + blocks)).take_while(|&it| it < count)
    };
    // Beside a stretch, how many of its row come before it.
    let stretch = |number: u32| {
        let (row, place) = (number / deal.sharers.max(1), number % deal.sharers.max(1));
        let (start, len) =
            (row * width + place * deal.width, deal.width.min(width - place * deal.width));
        (Stretch::of((x, y), start as usize, len), place)
    };
    for number in own() {
        // Only a row's last stretch can end within a turn, and nobody needs its total.
        let ((Stretch { x, .. }, _), sharers) = (stretch(number), Sharers::of(block));
        let (mut mine, mut first) = (nothing, 0);
        while (first * RUN as u32) < x.len() as u32 {
            let sums = load::<T, RUN, TURNS>(x, |turn| first + sharers.run(turn)).map(running);
            mine = sums.into_iter().fold(mine, |mine, sums| Sum.combine(mine, sums[RUN - 1]));
            first += TURNS as u32 * sharers.count;
        }
        let total = block.all_reduce(mine, Sum);
        if block.thread_rank() == 0 {
            totals.set(number, total);
        }
    }
    let mut gather = grid.begin_gather(count as usize);
    if block.thread_rank() == 0 {
        own().for_each(|number| gather.send(number, totals.get(number)));
    }
    // The totals travel while the block scans.
    let mut number = block.rank();
    let scan = |number: u32| {
        Scanned::<T, RUN, TURNS>::of(Sharers::of(block), stretch(number.min(count - 1)).0, 0)
    };
    let mut scanned = gather.receive_while(0, totals.part(0u32, count), || scan(number));
    while number < count {
        let (row, place) = stretch(number);
        let (warp, earlier) = (block.warp(), totals.part(number - place, place));
        let mine = (0..STRETCHES as u32 / 32).fold(nothing, |sum, turn| {
            Sum.combine(sum, earlier.whole_run_or(32 * turn + warp.lane(), [nothing])[0])
        });
        let sharers = Sharers::of(block);
        let before = scanned.store(sharers, row, 0, warp.all_reduce(mine, Sum));
        Scanned::<T, RUN, TURNS>::walk(
            sharers,
            row,
            (TURNS as u32 * sharers.count, row.y.len() as u32),
            before,
        );
        number += blocks;
        if number >= count {
            break;
        }
        scanned = scan(number);
    }
}

/// Some of a row.
#[derive(Clone, Copy)]
struct Stretch<T> {
    /// It may go on past the end of `y`.
    x: Input<T>,
    y: Global<T>,
    /// The elements at their start that are of the row before.
    foreign: u32,
}

impl<T: Term> Stretch<T> {
    /// The `len` elements from `start`.
    fn of((x, y): (Input<T>, Global<T>), start: usize, len: u32) -> Self {
        Self { x: x.part(start, len), y: y.part(start, len), foreign: 0 }
    }

    /// The same, with as many on each side as keep the array's runs whole.
    fn in_runs<const RUN: usize>((x, y): (Input<T>, Global<T>), start: usize, len: u32) -> Self {
        let foreign = if len == 0 { 0 } else { start as u32 % RUN as u32 };
        let (start, len) = (start - foreign as usize, len + foreign);
        let x = x.part(start, (len.next_multiple_of(RUN as u32) as usize).min(x.len() - start));
        Self { x, y: y.part(start, len), foreign }
    }

    /// What counts of the `values` of this `run`.
    fn own<const RUN: usize>(self, run: u32, values: [T; RUN]) -> [T; RUN] {
        if run == 0 && self.foreign > 0 {
            return array::from_fn(
                |i| if i < self.foreign as usize { T::NOTHING } else { values[i] },
            );
        }
        values
    }

    /// Writes what is the stretch's of a run, which is the caller's.
    fn store<const RUN: usize>(self, run: u32, values: [T; RUN]) {
        if run == 0 && self.foreign > 0 {
            let own = self.foreign as usize..self.y.len();
            (0..RUN).for_each(|i| {
                if own.contains(&i) {
                    self.y.set(i, values[i])
                }
            });
        } else if (run as usize) < self.y.whole_runs::<RUN>() {
            // SAFETY: each run is one thread's. It is quicker than `set_run`, and stores eight halves at once.
            unsafe { self.y.write_plain(run as usize * RUN, values) };
        } else {
            self.y.set_run(run, values);
        }
    }
}

/// The caller's part of `TURNS` turns of a row: the running sums within each of its runs, and those across the sharers.
struct Scanned<T: Term, const RUN: usize, const TURNS: usize> {
    sums: [[T::Total; RUN]; TURNS],
    across: Scan<[T::Total; TURNS]>,
}

impl<T: Term, const RUN: usize, const TURNS: usize> Scanned<T, RUN, TURNS> {
    /// The turns from the run `first` on.
    fn of(sharers: Sharers, row: Stretch<T>, first: u32) -> Self {
        let mut runs = load::<T, RUN, TURNS>(row.x, |turn| first + sharers.run(turn));
        runs[0] = row.own(first + sharers.run(0), runs[0]);
        let sums = runs.map(running);
        Self { sums, across: sharers.scan(sums.map(|sums| sums[RUN - 1]), Sum) }
    }

    /// Writes their results, going on from the total `before`, and gives the total after them.
    fn store(
        self,
        sharers: Sharers,
        row: Stretch<T>,
        first: u32,
        mut before: T::Total,
    ) -> T::Total {
        let Self { sums, across } = self;
        for turn in 0..TURNS {
            let offset =
                across.exclusive.map_or(before, |earlier| Sum.combine(before, earlier[turn]));
            row.store(first + sharers.run(turn), after::<T, RUN>(offset, sums[turn]));
            before = Sum.combine(before, across.total[turn]);
        }
        before
    }

    /// Both steps for all the turns from the run `first` on. No row of the block is longer than `longest`.
    fn walk(
        sharers: Sharers,
        row: Stretch<T>,
        (mut first, longest): (u32, u32),
        mut before: T::Total,
    ) {
        while first * (RUN as u32) < longest {
            before = Self::of(sharers, row, first).store(sharers, row, first, before);
            first += TURNS as u32 * sharers.count;
        }
    }
}

/// For rows of `width` elements, each in `of_row` tiles. `x` has the length of `y`, and `totals` two elements for each tile.
#[kernel(threads = THREADS, min_blocks = 4, instances(
    cumsum_f16 = <f16, 8>,
    cumsum_bf16 = <bf16, 8>,
    cumsum_f32 = <f32, 4>,
    cumsum_f64 = <f64, 2>,
    cumsum_i64 = <i64, 2>,
))]
pub unsafe fn cumsum<T: Term, const RUN: usize>(
    block: Block,
    tasks: Tasks,
    x: Input<T>,
    y: Global<T>,
    width: usize,
    of_row: u32,
    totals: Global<<T as Term>::Total>,
    kept: Shared<[T; RUN], { TILE + THREADS as usize }>,
) {
    overlap::let_next_launch_start();
    let (tiles, thread, warp) = (totals.len() / 2, block.thread_rank(), block.warp());
    let (of_tile, so_far, nothing) =
        (totals.part(0, tiles), totals.part(tiles, tiles), T::NOTHING.total());
    // A warp takes a stretch of the tile. Its lanes load and store neighbouring runs, but each sums consecutive ones.
    let dealt = thread as usize / 32 * TURNS * 32 + thread as usize % 32;
    // In shared memory a gap follows each thread's runs. So either way, eight lanes use different banks.
    let place = |turn: usize| dealt + dealt / TURNS + turn * (32 + 32 / TURNS);
    let own = |turn: usize| thread as usize * (TURNS + 1) + turn;
    tasks.run(tiles as u32, |task| {
        let (tile, mut mine) = (task.number(), nothing);
        let (row, in_row) = (tile / of_row, tile % of_row);
        // The tiles begin at the start of the run that the row begins in. A row's last may be empty.
        let (row_start, skipped) = (row as usize * width, in_row as usize * TILE * RUN);
        let foreign = row_start % RUN;
        let Some(len @ 1..) = (foreign + width).checked_sub(skipped) else { return };
        let (start, len) = (row_start - foreign + skipped, len.min(TILE * RUN));
        // From the caller's first run on, so that the others are at constant offsets.
        let own_start = (dealt * RUN).min(len - 1);
        let (x, y) = (
            x.part(start + own_start, len - own_start),
            y.part(start + own_start, len - own_start),
        );
        let part =
            Stretch { x, y, foreign: if in_row == 0 && thread == 0 { foreign as u32 } else { 0 } };
        let (run_at, is_whole) = (|turn: usize| 32 * turn, len == TILE * RUN);
        if is_whole && run_at(TURNS - 1) < x.whole_runs::<RUN>() {
            let runs: [[T; RUN]; TURNS] =
                array::from_fn(|turn| x.once().whole_run(run_at(turn)).unwrap());
            // Or ptxas saves registers by holding some loads back until others have come.
            warp.sync();
            for turn in 0..TURNS {
                kept.set(place(turn), runs[turn]);
            }
        } else {
            // Sixteen elements at a time: each takes a register, and another two for its address.
            for pair in (0..TURNS).step_by(2) {
                let [one, next] = held::load_elements(x, |turn| run_at(pair + turn) as u32);
                kept.set(place(pair), one);
                kept.set(place(pair + 1), next);
            }
        }
        if part.foreign > 0 {
            kept.set(place(0), part.own(0, kept.get(place(0))));
        }
        warp.sync();
        for turn in 0..TURNS {
            mine = Sum.combine(mine, running(kept.get(own(turn)))[RUN - 1]);
        }
        let scan = block.scan(mine, Sum);
        if thread == 0 {
            of_tile.set(tile, scan.total);
        }
        task.publish();

        let (first, within) = (tile - in_row % WINDOW, in_row % WINDOW);
        task.wait_for_published(first..tile, 1);
        let mut earlier =
            if thread < within { of_tile.get((first + thread) as usize) } else { nothing };
        if in_row >= WINDOW {
            task.wait_for_published(first - 1..first, 2);
            if thread == WINDOW - 1 {
                earlier = so_far.get(first as usize - 1);
            }
        }
        let offset = block.all_reduce(earlier, Sum);
        if within == WINDOW - 1 {
            if thread == 0 {
                so_far.set(tile, Sum.combine(offset, scan.total));
            }
            task.publish();
        }

        let mut before = Sum.combine(offset, scan.exclusive.unwrap_or(nothing));
        for turn in 0..TURNS {
            let sums = running(kept.get(own(turn)));
            kept.set(own(turn), after(before, sums));
            before = Sum.combine(before, sums[RUN - 1]);
        }
        warp.sync();
        if part.foreign == 0 && run_at(TURNS - 1) < y.whole_runs::<RUN>() {
            for turn in 0..TURNS {
                // SAFETY: each run is one thread's.
                unsafe { y.write_plain(run_at(turn) * RUN, kept.get(place(turn))) };
            }
        } else if dealt * RUN < len {
            (0..TURNS).for_each(|turn| part.store(run_at(turn) as u32, kept.get(place(turn))));
        }
    });
}

/// The run `at(turn)` of `x` for each turn. What lies past the end is arbitrary.
fn load<T: Term, const RUN: usize, const TURNS: usize>(
    x: Input<T>,
    at: impl Fn(usize) -> u32,
) -> [[T; RUN]; TURNS] {
    match x.whole_runs::<RUN>() * RUN == x.len() {
        true => held::load(x, at, T::NOTHING),
        false => held::load_elements(x, at),
    }
}

/// A run's results, from its own running `sums` and the total `before` it.
fn after<T: Term, const RUN: usize>(before: T::Total, sums: [T::Total; RUN]) -> [T; RUN] {
    sums.map(|sum| T::nearest(Sum.combine(before, sum)))
}

/// The running sums within a run.
fn running<T: Term, const RUN: usize>(run: [T; RUN]) -> [T::Total; RUN] {
    let mut sums = [run[0].total(); RUN];
    for i in 0..RUN {
        if i > 0 {
            sums[i] = Sum.combine(sums[i - 1], run[i].total())
        }
    }
    sums
}
