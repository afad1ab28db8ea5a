//! Softmax over rows. One that fits is [`held`] in registers, and a wider one goes to one or more blocks.
//!
//! There each thread sums its exponentials against its own maximum, and rescales them once the row's is known. So no
//! exponent is above zero, and what a thread keeps in registers takes one load and one exponential.

use crate::held::{self, Deal, Sharers};
use core::f32::consts::LOG2_E;
use gridsync_device::{
    Block, Global, Grid, Input, Max, Numeric, Operator, Shared, SharedSpace, Slice, Sum, Warp,
    bf16, f16, kernel,
    math::{Float, exp, exp2, fast_exp, quick_exp},
    overlap,
};

/// The elements that a thread holds of a short row that is not in whole runs,
pub const FEW: usize = 8;
/// and of any other, if they have this size.
pub const fn many(element: usize) -> usize {
    if element == 8 { 16 } else { 32 }
}
/// The threads in a block that shares a wide row with others.
pub const THREADS: u32 = 256;
/// The most threads in a block, for wide rows.
pub const WIDE_THREADS: u32 = 512;
/// The runs of 16 bytes that a thread loads at once of a wide row, if its elements have this size.
pub const fn batch(element: usize) -> usize {
    if element == 8 { 2 } else { 4 }
}
/// The most blocks that share a row.
pub const SHARERS: usize = 256;

/// An element of a row.
pub trait Logit: Numeric<Wide: Float> {
    /// The quickest exponential that is well within this type's rounding. These are most of a softmax's instructions.
    fn exp(x: Self::Wide) -> Self::Wide;
}

macro_rules! logits {
    ($($type:ty: $exp:expr;)*) => {$(
        impl Logit for $type {
            fn exp(x: Self::Wide) -> Self::Wide {
                $exp(x)
            }
        }
    )*};
}

logits! {
    f16: fast_exp;
    // It has the subnormal numbers that `fast_exp` drops.
    bf16: |x: f32| exp2(x * LOG2_E);
    f32: quick_exp;
    f64: exp;
}

/// A maximum, and a sum of exponentials against it.
#[derive(Clone, Copy)]
struct Partial<F> {
    largest: F,
    sum: f64,
}

impl<F: Float> Partial<F> {
    /// Of no values. Its maximum is the lowest finite value, which keeps −∞ from being subtracted from itself.
    fn new() -> Self {
        let lowest = if size_of::<F>() == 4 { f32::MIN.into() } else { f64::MIN };
        Self { largest: F::from_f64(lowest), sum: 0.0 }
    }

    /// Adds `values`, and replaces them with their exponentials against the new maximum.
    fn add<T: Logit<Wide = F>, const RUNS: usize, const RUN: usize>(
        &mut self,
        values: &mut [[F; RUN]; RUNS],
    ) {
        let mut largest = self.largest;
        for run in 0..RUNS {
            for i in 0..RUN {
                largest = Max.combine(largest, values[run][i]);
            }
        }
        *self = Self { largest, sum: self.against(largest) };
        let mut of_batch = F::from(-0.0);
        for run in 0..RUNS {
            let mut sum = F::from(-0.0);
            for i in 0..RUN {
                values[run][i] = T::exp(values[run][i] - largest);
                sum = sum + values[run][i];
            }
            of_batch = of_batch + sum;
        }
        self.sum += of_batch.into();
    }

    /// The sum, against a maximum that is no lower.
    fn against(self, largest: F) -> f64 {
        self.sum * exp(self.largest - largest).into()
    }
}

/// For rows of whole runs, which their sharers hold in `TURNS` turns. `x` and `y` have one length. Where rows are not
/// aligned to 16 bytes, a run is one element, so that neighbouring lanes still write neighbouring bytes.
#[kernel(max_threads = held::THREADS, instances(
    held_softmax_f32 = <f32, 4, { many(4) / 4 }>,
    held_softmax_f64 = <f64, 2, { many(8) / 2 }>,
    held_softmax_f16 = <f16, 8, { many(2) / 8 }>,
    held_softmax_bf16 = <bf16, 8, { many(2) / 8 }>,
    ragged_softmax_f32 = <f32, 1, { many(4) }>,
    ragged_softmax_f64 = <f64, 1, { many(8) }>,
    ragged_softmax_f16 = <f16, 1, { many(2) }>,
    ragged_softmax_bf16 = <bf16, 1, { many(2) }>,
    short_softmax_f32 = <f32, 1, FEW>,
    short_softmax_f64 = <f64, 1, FEW>,
    short_softmax_f16 = <f16, 1, FEW>,
    short_softmax_bf16 = <bf16, 1, FEW>,
))]
pub unsafe fn held_softmax<T: Logit, const RUN: usize, const TURNS: usize>(
    block: Block,
    x: Input<T>,
    y: Global<T>,
    deal: Deal,
) {
    overlap::let_next_launch_start();
    let whole = x.whole_runs::<RUN>().min(y.whole_runs::<RUN>()) * RUN;
    assert!(whole == x.len() && deal.width % RUN as u32 == 0, "the rows are aligned runs");
    Sharers::for_each_row::<T, RUN>(block, deal, (x, y), |sharers, x, y| {
        let nothing = T::narrow(f32::NEG_INFINITY.into());
        let mut values: [[_; RUN]; TURNS] =
            held::load(x, |turn| sharers.run(turn), nothing).map(widened);
        let mine = values.as_flattened().iter().fold(values[0][0], |a, &b| Max.combine(a, b));
        let (largest, mut sums) = (sharers.all_reduce(mine, Max), [T::Wide::from(-0.0); 4]);
        // A quarter of the turns at a time, as a test for each would keep them from overlapping.
        let is_used = |turn: usize| sharers.reach::<RUN>(turn - turn % (TURNS / 4));
        for turn in (0..TURNS).take_while(|&turn| is_used(turn)) {
            values[turn] = values[turn].map(|value| T::exp(value - largest));
            sums[turn % 4] =
                values[turn].into_iter().fold(sums[turn % 4], |sum, value| sum + value);
        }
        let scale =
            T::Wide::from(1.0) / sharers.all_reduce((sums[0] + sums[1]) + (sums[2] + sums[3]), Sum);
        for turn in (0..TURNS).take_while(|&turn| is_used(turn)) {
            // SAFETY: each run is one thread's.
            unsafe {
                held::store(y, sharers.run(turn), values[turn].map(|it| T::narrow(it * scale)))
            };
        }
    });
}

/// Gives each row of `width` elements to `sharers` blocks. If rows are `SHARED`, the grid has that many for every
/// row; if not, that is one, and a block takes one row after another. `x` and `y` have one length.
#[kernel(max_threads = WIDE_THREADS, instances(
    wide_softmax_f32 = <f32, 4, { batch(4) }, false>,
    wide_softmax_f64 = <f64, 2, { batch(8) }, false>,
    wide_softmax_f16 = <f16, 8, { batch(2) }, false>,
    wide_softmax_bf16 = <bf16, 8, { batch(2) }, false>,
    shared_softmax_f32 = <f32, 4, { batch(4) }, true>,
    shared_softmax_f64 = <f64, 2, { batch(8) }, true>,
    shared_softmax_f16 = <f16, 8, { batch(2) }, true>,
    shared_softmax_bf16 = <bf16, 8, { batch(2) }, true>,
))]
pub unsafe fn wide_softmax<T: Logit, const RUN: usize, const BATCH: usize, const SHARED: bool>(
    grid: &mut Grid,
    x: Input<T>,
    y: Global<T>,
    width: u64,
    sharers: u32,
    partials: Shared<<T as Numeric>::Wide, { 2 * SHARERS }>,
) {
    overlap::let_next_launch_start();
    let (block, width, sharers) =
        (grid.block(), width as usize, if SHARED { sharers.max(1) } else { 1 });
    let (first_row, place) = (block.rank() / sharers, block.rank() % sharers);
    let step = (sharers * block.threads()) as usize;
    let (mut start, mut side) = (first_row as usize * width, 0u32);
    while start < x.len() {
        // Runs count from the start of the buffer, so they are aligned whatever the width.
        let row = Row::<T, RUN, BATCH> { x, y, start, end: start + width, step: step as u32 };
        let first = start / RUN + (place * block.threads() + block.thread_rank()) as usize;
        let last = (row.end.div_ceil(RUN) - start / RUN).saturating_sub(1);
        let batches = if last < BATCH * step { 0 } else { last - last % (BATCH * step) };

        // Backwards, so that the first batch is the one that stays.
        let (mut mine, mut at) = (Partial::new(), first + batches);
        let mut values = loop {
            let mut values = row.load(at);
            mine.add::<T, BATCH, RUN>(&mut values);
            if at == first {
                break values;
            }
            // Saturating, here and below: for a plain step, LLVM gives each address a counter of its own, and they spill.
            at = at.saturating_sub(BATCH * step);
        };
        // Rows take turns on two sides, so that one barrier does for each.
        let (warp, of_warps) =
            (block.warp(), partials.part(side, 2 * block.threads() as usize / 32));
        let of_warp = merged(warp, [mine.largest, Float::from_f64(mine.sum)]);
        if warp.lane() < 2 {
            of_warps.set(
                (2 * warp.rank() + warp.lane()) as usize,
                if warp.lane() == 0 { of_warp[0] } else { of_warp[1] },
            );
        }
        side ^= 64;
        block.sync();
        let [largest, sum] = if SHARED {
            let mut gather = grid.begin_gather(2 * grid.blocks() as usize);
            if warp.rank() == 0 {
                let [largest, sum] = merged_from(warp, of_warps);
                if let lane @ 0..2 = warp.lane() {
                    gather.send(
                        (2 * block.rank() + lane) as usize,
                        if lane == 0 { largest } else { sum },
                    );
                }
            }
            let of_blocks = partials.part(0, 2 * sharers as usize);
            gather.receive(2 * (first_row * sharers) as usize, of_blocks);
            merged_from(warp, of_blocks)
        } else {
            merged_from(warp, of_warps)
        };
        let scale = exp(mine.largest - largest) / sum;
        loop {
            row.store(at, values, scale);
            at = at.saturating_add(BATCH * step);
            if at * RUN >= row.end {
                break;
            }
            values = row.load(at);
            for run in 0..BATCH {
                for i in 0..RUN {
                    values[run][i] = T::exp(values[run][i] - mine.largest);
                }
            }
        }
        if SHARED {
            break;
        }
        start += (grid.blocks() / sharers) as usize * width;
    }
}

/// Gives every lane the maximum of the lanes' maxima, and the sum of their sums against that.
fn merged<F: Float>(warp: Warp, [largest, sum]: [F; 2]) -> [F; 2] {
    let all = warp.all_reduce(largest, Max);
    [all, warp.all_reduce(sum * exp(largest - all), Sum)]
}

/// The same, for the maxima and sums that take turns in `pairs`.
fn merged_from<F: Float>(warp: Warp, pairs: Slice<F, SharedSpace>) -> [F; 2] {
    let nothing = [Partial::new().largest, 0.0.into()];
    let [mut largest, mut sum] = pairs.whole_run_or(warp.lane(), nothing);
    for index in (warp.lane() as usize + 32..pairs.len() / 2).step_by(32) {
        let [theirs, their_sum] = pairs.whole_run_or(index, nothing);
        let both = Max.combine(largest, theirs);
        (largest, sum) = (both, sum * exp(largest - both) + their_sum * exp(theirs - both));
    }
    merged(warp, [largest, sum])
}

/// A wide row: the elements from `start` up to `end`. A thread's runs are `step` apart.
#[derive(Clone, Copy)]
struct Row<T, const RUN: usize, const BATCH: usize> {
    x: Input<T>,
    y: Global<T>,
    start: usize,
    end: usize,
    step: u32,
}

impl<T: Logit, const RUN: usize, const BATCH: usize> Row<T, RUN, BATCH> {
    /// The run of this turn in the batch from `first`.
    fn run(self, first: usize, turn: usize) -> usize {
        first + (turn as u32 * self.step) as usize
    }

    /// Whether the run lies in the row, and one access of a buffer with `whole` such runs reaches it.
    fn is_whole(self, run: usize, whole: usize) -> bool {
        (self.start.div_ceil(RUN) <= run) & (run < whole.min(self.end / RUN))
    }

    /// Calls `visit` with the turn and the offset of each element of a batch's other runs, and its index if it is in
    /// the row. Most rows have only whole runs. One test says so, which keeps branches from between a batch's accesses.
    fn edges(self, first: usize, whole: usize, mut visit: impl FnMut(usize, usize, Option<usize>)) {
        if (self.start % RUN == 0) & (self.end <= whole * RUN) & (self.end % RUN == 0) {
            return;
        }
        for turn in 0..BATCH {
            let run = self.run(first, turn);
            if !self.is_whole(run, whole) && run * RUN < self.end {
                for i in 0..RUN {
                    let index = run * RUN + i;
                    visit(turn, i, (self.start..self.end).contains(&index).then_some(index))
                }
            }
        }
    }

    /// A batch of runs from `first`, with −∞ outside the row.
    fn load(self, first: usize) -> [[T::Wide; RUN]; BATCH] {
        let (nothing, whole) = (T::narrow(f32::NEG_INFINITY.into()), self.x.whole_runs::<RUN>());
        // The first run may bring elements from before the row, which are then replaced.
        let x = self.x.part(0, self.end);
        let (mut runs, mut values) = ([[nothing; RUN]; BATCH], [[nothing.widen(); RUN]; BATCH]);
        for turn in 0..BATCH {
            runs[turn] = x.whole_run(self.run(first, turn)).unwrap_or([nothing; RUN]);
        }
        self.edges(first, whole, |turn, i, index| {
            runs[turn][i] = index.map_or(nothing, |index| x.get(index))
        });
        for turn in 0..BATCH {
            values[turn] = widened(runs[turn]);
        }
        values
    }

    fn store(self, first: usize, values: [[T::Wide; RUN]; BATCH], scale: T::Wide) {
        let (mut results, whole) = ([[T::zeroed(); RUN]; BATCH], self.y.whole_runs::<RUN>());
        for turn in 0..BATCH {
            let run = self.run(first, turn);
            for i in 0..RUN {
                results[turn][i] = T::narrow(values[turn][i] * scale);
            }
            if self.is_whole(run, whole) & (run < whole) {
                self.y.set_run(run, results[turn]);
            }
        }
        self.edges(first, whole, |turn, i, index| {
            if let Some(index) = index {
                self.y.set(index, results[turn][i])
            }
        });
    }
}

fn widened<T: Numeric, const N: usize>(values: [T; N]) -> [T::Wide; N] {
    let mut wide = [values[0].widen(); N];
    for i in 0..N {
        wide[i] = values[i].widen();
    }
    wide
}
