//! Softmax over rows, which are read once and [`held`] in registers: by a few lanes, a block, or several blocks.
//!
//! Among blocks, each thread sums its exponentials against its own maximum, and rescales them once the row's is
//! known. So a row takes one exchange, and no exponent is above zero.

use crate::{
    held::{self, Deal, Sharers},
    narrow,
};
use core::{
    array,
    f32::consts::{LN_2, LOG2_E},
};
use gridsync_device::{
    Block, DynamicShared, Global, Grid, Input, Max, Numeric, Operator, Shared, SharedSpace, Slice,
    Sum, Warp, bf16, f16, kernel,
    math::{Float, exp, exp2, fast_exp, fast_exp2, fast_recip, fma, quick_exp},
    overlap, sleep,
};

/// The turns of the kernels whose runs are single elements, for short rows
pub const TINY: usize = 2;
/// and for others,
pub const SHORT: usize = 8;
/// of the kernel for [`narrow`] rows,
pub const NARROW: usize = 16;
/// and of those with runs of 16 bytes, if an element has this size. Rows of a few runs have a kernel of two turns.
pub const fn many(element: usize) -> usize {
    if element == 2 { 4 } else { 8 }
}
/// The same, where the rows go in waves.
pub const fn in_waves(element: usize) -> usize {
    if element == 2 { 8 } else { 22 }
}
/// The threads in a block that shares a row with others.
pub const THREADS: u32 = 256;
/// The same, where the rows go in waves.
pub const fn wave_threads(element: usize) -> u32 {
    if element == 2 { 128 } else { 192 }
}
/// So many of those fit on a multiprocessor, so that some load while others wait.
pub const fn wave_blocks(element: usize) -> u32 {
    if element == 2 { 4 } else { 2 }
}
/// In nanoseconds.
const HALF_A_WAVE: u32 = 4000;
/// The most blocks that share a row.
pub const SHARERS: usize = 512;
/// The maxima and sums of a block's warps, and then those of a row's blocks.
const PARTIALS: usize = 32 + 2 * SHARERS;

/// An element of a row.
pub trait Logit: Numeric<Wide: Float> {
    /// eˣ, for an `x` that is not above zero, and within this type's rounding. It may be times a constant, which the quotient
    /// cancels. These are most of a softmax's instructions.
    fn power(x: Self::Wide) -> Self::Wide;
}

macro_rules! logits {
    ($($type:ty: $power:expr;)*) => {$(
        impl Logit for $type {
            fn power(x: Self::Wide) -> Self::Wide {
                $power(x)
            }
        }
    )*};
}

logits! {
    f16: fast_exp;
    // The constant lifts its subnormal numbers above those that `fast_exp2` drops.
    bf16: |x| fast_exp2(fma(x, LOG2_E, 10.0));
    f32: corrected_exp;
    f64: exp;
}

/// With `t` rounded, eˣ = 2ᵗ · eʳ for a tiny `r`, and eʳ is 1 + r.
#[allow(
    clippy::manual_clamp,
    reason = "this takes no instruction, and makes zero of the NaN that −∞ leaves"
)]
fn corrected_exp(x: f32) -> f32 {
    // A little too large, so that `r` is not negative.
    let t = x * (LOG2_E + 3.0 * f32::EPSILON);
    let (r, rough) = (fma(t, -LN_2, x).max(0.0).min(1.0), exp2(t));
    fma(rough, r, rough)
}

/// One over a row's `sum`, which is at least 1 or gives NaN. So Newton's steps need none of a division's slow paths.
fn reciprocal<F: Float>(sum: F) -> F {
    let rough = F::from(fast_recip(sum.into() as f32));
    (0..size_of::<F>() / 4).fold(rough, |near, _| fma(near, fma(-sum, near, 1.0.into()), near))
}

/// A maximum to start from. Unlike −∞, it can be subtracted from itself.
fn lowest<F: Float>() -> F {
    F::from_f64(if size_of::<F>() == 4 { f32::MIN.into() } else { f64::MIN })
}

/// The caller's part of a stretch of a row: its runs of the aligned middle, and one *loose* element of the ends.
#[derive(Clone, Copy)]
struct Stretch<T, const RUN: usize, const TURNS: usize> {
    sharers: Sharers,
    x: Input<T>,
    y: Global<T>,
    /// Whether the middle is aligned in each.
    aligned: [bool; 2],
    /// The elements before the middle, and in it.
    head: u32,
    middle: u32,
    /// No stretch of the block is longer.
    longest: u32,
}

/// The elements that a thread holds, or their exponentials.
type Values<F, const RUN: usize, const TURNS: usize> = ([[F; RUN]; TURNS], F);

impl<T: Logit, const RUN: usize, const TURNS: usize> Stretch<T, RUN, TURNS> {
    /// The `len` elements from `start`. The sharers hold them, and are no fewer than the loose ones.
    fn new(
        sharers: Sharers,
        (x, y): (Input<T>, Global<T>),
        (start, len): (usize, u32),
        longest: u32,
    ) -> Self {
        let head = ((start as u32).wrapping_neg() % RUN as u32).min(len);
        let middle = (len - head) / RUN as u32 * RUN as u32;
        let aligned =
            [x.whole_runs::<RUN>(), y.whole_runs::<RUN>()].map(|runs| RUN == 1 || runs > 0);
        Self {
            sharers,
            x: x.part(start, len),
            y: y.part(start, len),
            aligned,
            head,
            middle,
            longest,
        }
    }

    /// The index of the caller's loose element, if it has one.
    fn loose(self) -> Option<u32> {
        let rank = self.sharers.rank;
        let index = if rank < self.head { rank } else { rank + self.middle };
        (RUN > 1 && (index as usize) < self.x.len()).then_some(index)
    }

    /// What lies outside the stretch is −∞.
    fn load(self) -> Values<T::Wide, RUN, TURNS> {
        self.load_after(|| ())
    }

    /// The same, with `wait` just before the first load, if there is one. Within a branch, ptxas leaves it there.
    fn load_after(self, wait: impl Fn()) -> Values<T::Wide, RUN, TURNS> {
        let nothing = T::narrow(f32::NEG_INFINITY.into());
        let (middle, at) = (self.x.part(self.head, self.middle), |turn| self.sharers.run(turn));
        let runs = if self.aligned[0] || middle.is_empty() {
            if !self.x.is_empty() {
                wait();
            }
            held::load(middle, at, nothing).map(|run| run.map(T::widen))
        } else {
            wait();
            let last = self.middle / RUN as u32 - 1;
            // Every load is made, so that no branch comes between them.
            array::from_fn(|turn| {
                let run = middle.part(at(turn).min(last) * RUN as u32, RUN);
                let below = if at(turn) <= last { -0.0 } else { f32::NEG_INFINITY };
                array::from_fn(|i| run.get(i).widen() + below.into())
            })
        };
        (runs, self.loose().map_or(nothing, |index| self.x.get(index)).widen())
    }

    /// Replaces `values` with their exponentials against `largest`, and gives the sum of those.
    fn exponentiate(
        self,
        (runs, loose): &mut Values<T::Wide, RUN, TURNS>,
        largest: T::Wide,
    ) -> T::Wide {
        let mut sums = [T::Wide::from(-0.0); 4];
        let is_needed = |turn| turn * RUN as u32 * self.sharers.count < self.longest;
        for turn in held::turns::<TURNS>(TURNS.div_ceil(4), is_needed) {
            runs[turn] = runs[turn].map(|value| T::power(value - largest));
            sums[turn % 4] = runs[turn].into_iter().fold(sums[turn % 4], |sum, value| sum + value);
        }
        if self.loose().is_some() {
            *loose = T::power(*loose - largest);
            sums[3] = sums[3] + *loose;
        }
        (sums[0] + sums[1]) + (sums[2] + sums[3])
    }

    /// Writes the caller's run of each turn, and its loose element, times `scale`.
    fn store(self, runs: impl Fn(usize) -> [T::Wide; RUN], loose: T::Wide, scale: T::Wide) {
        let (middle, result) =
            ((self.y.part(self.head, self.middle), self.aligned[1]), |it| T::narrow(it * scale));
        // SAFETY: stretches do not overlap, and each run is one thread's.
        unsafe {
            held::store::<T, RUN, TURNS>(
                middle,
                |turn| self.sharers.run(turn),
                |turn| runs(turn).map(result),
            )
        };
        if let Some(index) = self.loose() {
            self.y.set(index, result(loose));
        }
    }
}

/// It may pass over a NaN, which then shows in the sum. For an `f64`, `Max` takes several more instructions.
fn larger<F: Float>(a: F, b: F) -> F {
    if size_of::<F>() == 4 {
        Max.combine(a, b)
    } else if b > a {
        b
    } else {
        a
    }
}

/// The largest of `start` and `values`.
fn largest_of<F: Float, const RUN: usize, const TURNS: usize>(
    start: F,
    (runs, loose): &Values<F, RUN, TURNS>,
) -> F {
    let of_runs = runs.map(|run| run[1..].iter().fold(run[0], |a, &b| larger(a, b)));
    of_runs.into_iter().fold(if RUN > 1 { larger(start, *loose) } else { start }, larger)
}

/// The largest of the sharers' values, none of which is NaN if it is an `f64`.
fn largest_among<F: Float>(sharers: Sharers, mine: F) -> F {
    if size_of::<F>() == 4 || sharers.is_block() {
        sharers.all_reduce(mine, Max)
    } else {
        sharers.all_reduce(mine, larger)
    }
}

/// For rows that their sharers hold in `TURNS` turns. `x` and `y` have one length.
#[kernel(max_threads = held::THREADS, waits_itself, instances(
    held_softmax_f32 = <f32, 4, { many(4) }>,
    held_softmax_f64 = <f64, 2, { many(8) }>,
    held_softmax_f16 = <f16, 8, { many(2) }>,
    held_softmax_bf16 = <bf16, 8, { many(2) }>,
    pair_softmax_f32 = <f32, 4, 2>,
    pair_softmax_f64 = <f64, 2, 2>,
    pair_softmax_f16 = <f16, 8, 2>,
    pair_softmax_bf16 = <bf16, 8, 2>,
    short_softmax_f32 = <f32, 1, SHORT>,
    short_softmax_f64 = <f64, 1, SHORT>,
    short_softmax_f16 = <f16, 1, SHORT>,
    short_softmax_bf16 = <bf16, 1, SHORT>,
    tiny_softmax_f32 = <f32, 1, TINY>,
    tiny_softmax_f64 = <f64, 1, TINY>,
    tiny_softmax_f16 = <f16, 1, TINY>,
    tiny_softmax_bf16 = <bf16, 1, TINY>,
))]
pub unsafe fn held_softmax<T: Logit, const RUN: usize, const TURNS: usize>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    width: u32,
) {
    overlap::let_next_launch_start();
    let y = y.part(0u32, x.len());
    Sharers::for_each_row(block, (width, x.len()), |sharers, start, len| {
        let row = Stretch::<T, RUN, TURNS>::new(sharers, (x, y), (start, len), width);
        let mut values = row.load_after(overlap::wait_for_previous_launch);
        sharers.converge();
        let largest = largest_among(sharers, largest_of(lowest(), &values));
        let sum = sharers.all_reduce(row.exponentiate(&mut values, largest), Sum);
        row.store(|turn| values.0[turn], values.1, reciprocal(sum));
    });
    overlap::wait_for_previous_launch();
}

/// For [`narrow`] rows.
#[kernel(max_threads = narrow::THREADS, waits_itself, instances(
    narrow_softmax_f32 = <f32, 4>,
    narrow_softmax_f64 = <f64, 2>,
    narrow_softmax_f16 = <f16, 8>,
    narrow_softmax_bf16 = <bf16, 8>,
))]
pub unsafe fn narrow_softmax<T: Logit, const RUN: usize>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    width: u32,
    tile: u32,
    room: Shared<T, RUN, { narrow::RUNS }>,
) {
    narrow::map_rows::<T, RUN>(block, (x, y), (width, tile, *room), |sharers, own, longest| {
        let (zero, nothing) = (T::Wide::from(0.0), T::narrow(f32::NEG_INFINITY.into()));
        let turns = || {
            held::turns::<NARROW>(if size_of::<T>() == 8 { 2 } else { 4 }, |turn| turn < longest)
        };
        sharers.converge();
        let (mut values, mut largest, mut sum) = ([zero; NARROW], lowest(), zero);
        for turn in turns() {
            values[turn] = own.whole_run_or(turn, [nothing])[0].widen();
            largest = larger(largest, values[turn]);
        }
        largest = largest_among(sharers, largest);
        for turn in turns() {
            values[turn] = T::power(values[turn] - largest);
            sum = sum + values[turn];
        }
        let scale = reciprocal(sharers.all_reduce(sum, Sum));
        turns().for_each(|turn| own.set_run(turn, [T::narrow(values[turn] * scale)]));
    });
}

/// For rows of `width` elements that the grid holds a few at a time. Each of so many `groups` of `deal.sharers` blocks takes one row
/// after another, with a stretch of `deal.width` to each block. Any further blocks do nothing. `x` and `y` have one length,
/// and the `stash` has a run for each turn of each thread.
#[kernel(threads = wave_threads(size_of::<T>()), min_blocks = wave_blocks(size_of::<T>()), instances(
    wave_softmax_f32 = <f32, 4, { in_waves(4) }>,
    wave_softmax_f64 = <f64, 2, { in_waves(8) }>,
    wave_softmax_f16 = <f16, 8, { in_waves(2) }>,
    wave_softmax_bf16 = <bf16, 8, { in_waves(2) }>,
))]
pub unsafe fn wave_softmax<T: Logit, const RUN: usize, const TURNS: usize>(
    grid: &mut Grid,
    x: Input<T>,
    y: Global<T>,
    width: u32,
    deal: Deal,
    groups: u32,
    stash: DynamicShared<[<T as Numeric>::Wide; RUN]>,
) {
    overlap::let_next_launch_start();
    let (block, pitch) = (grid.block(), wave_threads(size_of::<T>()) as usize);
    grid.groups_of(deal.sharers, |group| {
        let within = (group.block_rank() * deal.width).min(width);
        let (len, step) = (deal.width.min(width - within), groups as usize * width as usize);
        let stretch = |row: usize| {
            let own = if row < x.len() { (row + within as usize, len) } else { (0, 0) };
            Stretch::<T, RUN, TURNS>::new(Sharers::of(block), (x, y), own, deal.width)
        };
        let mut row =
            if group.rank() < groups { group.rank() as usize * width as usize } else { x.len() };
        // Half of the groups load while the others exchange. Many groups drift apart by themselves.
        if group.rank() % 2 == 1 && groups <= 8 {
            sleep(HALF_A_WAVE);
        }
        let mut values = stretch(row).load();
        while row < x.len() {
            let mine = largest_of(lowest(), &values);
            let sum = stretch(row).exponentiate(&mut values, mine);
            // This frees the registers for the next row, whose loads then go out before the stores.
            let (kept, loose) =
                (stash.part(Sharers::of(block).rank, (TURNS - 1) * pitch + 1), values.1);
            (0..TURNS).for_each(|turn| kept.set(turn * pitch, values.0[turn]));
            // Loads would hold up the polls. These keep the memory busy meanwhile.
            for line in (0..TURNS.div_ceil(8)).map(|turn| Sharers::of(block).run(turn) as usize) {
                x.prefetch(row + step + within as usize + (line * 8 * RUN).min(len as usize));
            }
            let [largest, sum] = group.all_reduce([mine, sum], Merge);
            values = stretch(row + step).load();
            stretch(row).store(
                |turn| kept.get(turn * pitch),
                loose,
                quick_exp(mine - largest) / sum,
            );
            row += step;
        }
    });
}

/// Gives the larger of two maxima, and the sum of their sums against that.
#[derive(Clone, Copy)]
struct Merge;

impl<F: Float> Operator<[F; 2]> for Merge {
    fn combine(self, a: [F; 2], b: [F; 2]) -> [F; 2] {
        let (high, low) = if a[0] > b[0] { (a, b) } else { (b, a) };
        [high[0], high[1] + low[1] * quick_exp(low[0] - high[0])]
    }

    fn neutral(self) -> Option<[F; 2]> {
        Some([lowest(), (-0.0).into()])
    }
}

/// For rows of `width` elements, with `deal.sharers` blocks to each. Unless it is for `MORE`, the grid holds them all.
/// `x` and `y` have one length.
#[kernel(threads = THREADS, min_blocks = 2, instances(
    shared_softmax_f32 = <f32, 4, { many(4) / 2 }, false>,
    shared_softmax_f64 = <f64, 2, { many(8) / 2 }, false>,
    shared_softmax_f16 = <f16, 8, { many(2) / 2 }, false>,
    shared_softmax_bf16 = <bf16, 8, { many(2) / 2 }, false>,
    wide_softmax_f32 = <f32, 4, { many(4) }, true>,
    wide_softmax_f64 = <f64, 2, { many(8) }, true>,
    wide_softmax_f16 = <f16, 8, { many(2) }, true>,
    wide_softmax_bf16 = <bf16, 8, { many(2) }, true>,
))]
pub unsafe fn shared_softmax<T: Logit, const RUN: usize, const TURNS: usize, const MORE: bool>(
    grid: &mut Grid,
    x: Input<T>,
    y: Global<T>,
    width: usize,
    deal: Deal,
    partials: Shared<<T as Numeric>::Wide, PARTIALS>,
) {
    overlap::let_next_launch_start();
    let mut first = 0;
    loop {
        among_blocks::<T, RUN, TURNS, MORE>(grid, (x, y), (first, width), deal, *partials);
        first += (grid.blocks() / deal.sharers.max(1)) as usize * width;
        if !MORE || first >= x.len() {
            return;
        }
    }
}

/// Gives each of the rows from the element `first` on to `deal.sharers` blocks, as far as the grid goes. They take its stretches
/// of `deal.width` in turn. A block holds its last stretch. If it may have `MORE`, it reads those twice.
fn among_blocks<T: Logit, const RUN: usize, const TURNS: usize, const MORE: bool>(
    grid: &mut Grid,
    (x, y): (Input<T>, Global<T>),
    (first, width): (usize, usize),
    deal: Deal,
    partials: Slice<T::Wide, SharedSpace>,
) {
    let (block, warp, sharers) =
        (grid.block(), grid.block().warp(), deal.sharers.clamp(1, SHARERS as u32));
    let (group, place) = (block.rank() / sharers, block.rank() % sharers);
    let step = sharers as usize * deal.width as usize;
    // A block that is left over has an empty row.
    let is_whole = block.rank() - place + sharers <= grid.blocks();
    let start = if is_whole { (first + group as usize * width).min(x.len()) } else { x.len() };
    let end = (start + width).min(x.len());
    let stretch = |at: usize| {
        let at = at.min(end);
        let len = (end - at).min(deal.width as usize) as u32;
        Stretch::<T, RUN, TURNS>::new(Sharers::of(block), (x, y), (at, len), deal.width)
    };
    let mut at = start + place as usize * deal.width as usize;
    let (mut mine, mut sum) = (lowest::<T::Wide>(), 0.0);
    let mut values = loop {
        let mut values = stretch(at).load();
        let largest = largest_of(mine, &values);
        let added = stretch(at).exponentiate(&mut values, largest);
        (mine, sum) =
            (largest, if MORE { sum * exp(mine - largest).into() } else { -0.0 } + added.into());
        if !MORE || at + step >= end {
            break values;
        }
        at += step;
    };

    let of_warps = partials.part(0u32, 2 * block.threads() / 32);
    let of_warp = merged(warp, [mine, Float::from_f64(sum)]);
    if warp.lane() == 0 {
        of_warps.set_run(warp.rank(), of_warp);
    }
    block.sync();
    let mut gather = grid.begin_gather(2 * grid.blocks() as usize);
    if warp.rank() == 0 {
        let [largest, sum] = merged_from(warp, of_warps);
        if let lane @ 0..2 = warp.lane() {
            gather.send(2 * block.rank() + lane, if lane == 0 { largest } else { sum });
        }
    }
    let of_blocks = partials.part(32u32, 2 * sharers);
    gather.receive(if is_whole { 2 * (block.rank() - place) as usize } else { 0 }, of_blocks);
    let [largest, sum] = merged_from(warp, of_blocks);

    let scale = exp(mine - largest) / sum;
    loop {
        stretch(at).store(|turn| values.0[turn], values.1, scale);
        if !MORE || at < start + step {
            break;
        }
        at -= step;
        values = stretch(at).load();
        stretch(at).exponentiate(&mut values, mine);
    }
}

/// Gives every lane the maximum of the lanes' maxima, and the sum of their sums against that.
fn merged<F: Float>(warp: Warp, [largest, sum]: [F; 2]) -> [F; 2] {
    let all = warp.all_reduce(largest, Max);
    [all, warp.all_reduce(sum * exp(largest - all), Sum)]
}

/// The same, for the maxima and sums that take turns in `pairs`.
fn merged_from<F: Float>(warp: Warp, pairs: Slice<F, SharedSpace>) -> [F; 2] {
    let pair = |index: usize| pairs.whole_run_or(index, [lowest(), 0.0.into()]);
    if pairs.len() <= 64 {
        return merged(warp, pair(warp.lane() as usize));
    }
    let own = || warp.indices(pairs.len() / 2).map(pair);
    let all = warp.all_reduce(own().fold(lowest(), |a, [b, _]| Max.combine(a, b)), Max);
    let mine =
        own().fold(F::from(-0.0), |so_far, [largest, sum]| so_far + sum * exp(largest - all));
    [all, warp.all_reduce(mine, Sum)]
}
