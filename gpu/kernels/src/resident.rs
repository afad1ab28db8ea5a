//! How much of an array a block keeps on chip between stages.
//!
//! A thread takes its elements in runs of 16 bytes, one run a turn. Its first turns stay in
//! registers, the next in shared memory, and any others go back through global memory.

use gridsync_device::{Block, DynamicShared, Pod};

/// The threads in a block. Half the usual maximum leaves each of them 128 registers.
pub const THREADS: u32 = 512;
/// The bytes in a run.
pub const RUN_BYTES: usize = 16;
/// The most turns that a thread keeps in registers.
pub const REGISTER_TURNS: usize = 16;
/// The most turns that the kernels for short arrays take.
pub const SHORT_TURNS: usize = 4;

/// Writes `$body` out for each `$index` below the constant `$count`, which is at most 16, and runs
/// those below `$limit`. An array stays in registers only if every index into it is a constant, and
/// the compiler will not unroll loops this long by itself.
macro_rules! unrolled {
    ($index:ident in $count:ident $(if $limit:ident)? => $body:expr) => {
        unrolled!(@ $index, $count, [$($limit)?], $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $count:ident, $limit:tt, $body:expr, $($value:literal)*) => {{
        const { assert!($count <= 16) };
        $(if const { $value < $count } {
            let $index: u32 = core::convert::identity($value);
            if unrolled!(@below $index $limit) {
                $body;
            }
        })*
    }};
    (@below $index:ident []) => { true };
    (@below $index:ident [$limit:ident]) => { $index < $limit };
}
pub(crate) use unrolled;

/// The turns that a thread keeps in shared memory.
#[derive(Clone, Copy)]
pub(crate) struct Stash<R> {
    memory: DynamicShared<R>,
    block: Block,
    first: u32,
    /// The turn after the last one kept.
    pub(crate) end: u32,
}

impl<R: Pod> Stash<R> {
    /// Keeps as many of the turns from `first` up to `turns` as fit.
    #[inline(always)]
    pub(crate) fn new(memory: DynamicShared<R>, block: Block, first: u32, turns: u32) -> Self {
        let room = memory.len() as u32 / block.threads().max(1);
        Self { memory, block, first, end: (first + room).min(turns).max(first) }
    }

    #[inline(always)]
    pub(crate) fn turns(self) -> core::ops::Range<u32> {
        self.first..self.end
    }

    #[inline(always)]
    fn index(self, turn: u32) -> usize {
        ((turn - self.first) * self.block.threads() + self.block.thread_rank()) as usize
    }

    #[inline(always)]
    pub(crate) fn get(self, turn: u32) -> R {
        self.memory.get(self.index(turn))
    }

    #[inline(always)]
    pub(crate) fn set(self, turn: u32, run: R) {
        self.memory.set(self.index(turn), run);
    }
}

/// Calls `consume` with `load(turn)` for each of `turns`, with `BATCH` loads in flight at a time.
#[inline(always)]
pub(crate) fn stream<R: Pod, const BATCH: usize>(
    turns: core::ops::Range<u32>,
    backwards: bool,
    load: impl Fn(u32) -> R,
    mut consume: impl FnMut(u32, R),
) {
    let count = turns.end.saturating_sub(turns.start);
    let turn = |step: u32| if backwards { turns.end - 1 - step } else { turns.start + step };
    let mut done = 0;
    while done < count {
        let mut runs = [R::zeroed(); BATCH];
        let left = count - done;
        // A short batch repeats its last load. With a branch there, LLVM would pair each load with
        // its use, and leave only one in flight.
        unrolled!(step in BATCH => runs[step as usize] = load(turn(done + step.min(left - 1))));
        unrolled!(step in BATCH if left => consume(turn(done + step), runs[step as usize]));
        done = done.saturating_add(BATCH as u32);
    }
}

/// `run` with `change` applied to each element.
#[inline(always)]
pub(crate) fn map<T: Copy, const RUN: usize>(
    mut run: [T; RUN],
    change: impl Fn(T) -> T,
) -> [T; RUN] {
    for index in 0..RUN {
        run[index] = change(run[index]);
    }
    run
}
