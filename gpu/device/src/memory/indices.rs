//! How threads divide a range among them.

use super::Index;
use crate::instr::{
    self, each_below,
    position::{self, grid_thread, grid_threads},
};

/// One thread's share of the indices below a length: its rank, and steps of the number of threads
/// from there. Made by [`Scope::indices`](crate::Scope::indices).
#[derive(Clone, Debug)]
pub struct Indices {
    next: usize,
    step: u32,
    len: usize,
}

#[cfg_attr(gpu, inlined)]
impl Indices {
    pub(crate) fn new(rank: u32, threads: u32, len: usize) -> Self {
        Self { next: rank as usize, step: threads, len }
    }

    pub(crate) fn of_grid(len: usize) -> Self {
        Self::new(grid_thread(), grid_threads(), len)
    }

    /// The share of the caller's warp, when all the warps of the grid divide them.
    pub(crate) fn of_grid_warps(len: usize) -> Self {
        let warps = position::threads().div_ceil(32);
        Self::new(
            position::block() * warps + position::thread() / 32,
            position::blocks() * warps,
            len,
        )
    }

    pub(crate) fn starting_at(next: usize, step: u32, len: usize) -> Self {
        Self { next, step, len }
    }

    /// The next index, or where it would be.
    pub(crate) fn position(&self) -> usize {
        self.next
    }

    /// The next `N` indices, if there are that many.
    pub(crate) fn next_whole<const N: usize>(&mut self) -> Option<[usize; N]> {
        let (mut indices, step) = ([0; N], self.step as usize);
        (self.next + (N - 1) * step < self.len).then(|| {
            each_below!(turn in N => indices[turn] = self.next + turn * step);
            self.next += N * step;
            indices
        })
    }

    /// Calls `load` with up to `N` indices, and gives their number and its results, followed by zeros.
    pub(crate) fn next_batch<R: bytemuck::Zeroable + Copy, const N: usize>(
        &mut self,
        load: impl Fn(usize) -> R,
    ) -> Option<(usize, [R; N])> {
        if self.next >= self.len {
            return None;
        }
        let (mut batch, mut count) = ([R::zeroed(); N], 0);
        // Zeros that LLVM does not know of. Otherwise it would convert each result where it is loaded, and wait there.
        // SAFETY: they are still zeros.
        unsafe { batch.as_mut_ptr().write_bytes(instr::opaque(0) as u8, N) };
        // Each test is of what is left, so none waits for another.
        let (first, step) = (self.next, self.step as usize);
        // They take 32 bits, so a grid too large for that has batches of one.
        let short = self.step.min(u32::MAX / N as u32);
        let left =
            (self.len - first).min(if short == self.step { u32::MAX as usize } else { 1 }) as u32;
        each_below!(turn in N => if turn == 0 || turn as u32 * short < left {
            (batch[turn], count) = (load(first + turn * step), turn as u32 + 1);
        });
        self.next += instr::opaque(count) as usize * step;
        // Opaque, or LLVM would pair each load with its use, and leave only one in flight.
        Some((instr::opaque(count) as usize, batch))
    }

    /// Each index as its row and column, in rows of `width`.
    ///
    /// # Panics
    /// If there is an index, and `width` is zero.
    pub fn in_rows(self, width: impl Index) -> impl Iterator<Item = (usize, usize)> {
        let width = width.to_usize();
        self.map(move |index| (index / width, index % width))
    }

    /// Calls `visit` with each index and what `load` gave for it, after `N` calls of `load` (at most 16) at a
    /// time. A thread waits for a load only where it uses the value. So if `load` only loads, `N` loads are in
    /// flight together. A plain loop has only one, if it stores and its loads are not of an `Input`.
    ///
    /// ```
    /// use gridsync_device::{Global, Grid, Input, kernel};
    ///
    /// #[kernel]
    /// pub unsafe fn add(grid: &mut Grid, a: Input<f32>, b: Input<f32>, sum: Global<f32>) {
    ///     grid.indices(sum.len()).in_batches::<4, _>(|i| [a.get(i), b.get(i)], |i, [a, b]| sum.set(i, a + b));
    /// }
    /// ```
    pub fn in_batches<const N: usize, R: bytemuck::Pod>(
        mut self,
        load: impl Fn(usize) -> R,
        mut visit: impl FnMut(usize, R),
    ) {
        const { assert!(matches!(N, 1..=16), "a batch has from 1 to 16 loads") };
        let mut first = self.next;
        while let Some((count, batch)) = self.next_batch::<R, N>(&load) {
            each_below!(turn in N => if turn < count {
                visit(first + turn * self.step as usize, batch[turn]);
            });
            first = self.next;
        }
    }
}

impl Iterator for Indices {
    type Item = usize;

    #[cfg_attr(gpu, inline(always))]
    fn next(&mut self) -> Option<usize> {
        let index = self.next;
        (index < self.len).then(|| {
            self.next += self.step as usize;
            index
        })
    }
}
