//! Memory that a loop reads from end to end, by wide loads with several in flight.

use super::{DynamicShared, Indices, Input, Memory, Shared, Slice};
use crate::instr::{self, SharedSpace, Site, each_below, position};
use bytemuck::Pod;

/// A [`Slice`], or a kernel parameter that derefs to one. It is what [`Scope::share`](crate::Scope::share) and a warp's
/// `dot` take.
pub trait Source: Copy {
    /// The type of an element.
    type Element: Pod;
    /// Where the elements are.
    type Memory: Memory;

    /// The elements.
    fn slice(self) -> Slice<Self::Element, Self::Memory>;
}

impl<T: Pod, M: Memory> Source for Slice<T, M> {
    type Element = T;
    type Memory = M;

    #[cfg_attr(gpu, inline(always))]
    fn slice(self) -> Self {
        self
    }
}

impl<T: Pod, const N: usize, const M: usize, const L: usize> Source for Shared<T, N, M, L> {
    type Element = T;
    type Memory = SharedSpace;

    #[cfg_attr(gpu, inline(always))]
    fn slice(self) -> Slice<T, SharedSpace> {
        *self
    }
}

impl<T: Pod> Source for DynamicShared<T> {
    type Element = T;
    type Memory = SharedSpace;

    #[cfg_attr(gpu, inline(always))]
    fn slice(self) -> Slice<T, SharedSpace> {
        *self
    }
}

impl<T: Pod> Input<T> {
    /// The caller's share of the elements, when all the threads of the grid divide them: those at its
    /// [`Grid::indices`](crate::Grid::indices). `sum`, `fold` and `for_each` have eight loads in flight. Where it
    /// does not matter which thread gets which, [`Grid::share`](crate::Grid::share) takes wider ones.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn share(self) -> impl Iterator<Item = T> {
        instr::use_share(instr::ShareUse::Reads, self.0.address, self.len(), Site::here("share"));
        Share::<_, _, false>::new(self, position::grid_thread(), position::grid_threads())
    }
}

impl<T: Pod, M: Memory> Slice<T, M> {
    /// Whether it starts where loads of `N` elements can.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn is_aligned<const N: usize>(self) -> bool {
        N == 1 || self.0.address % size_of::<[T; N]>() as u64 == 0
    }
}

/// One thread's elements, when runs of them are dealt to some threads in turn. A run is one element, or if
/// `WIDE`, as many as one load takes. Which thread gets which does not depend on the memory's alignment.
#[derive(Debug)]
pub struct Share<T, M: Memory, const WIDE: bool> {
    source: Slice<T, M>,
    next: usize,
    threads: u32,
    site: Site,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Memory, const WIDE: bool> Share<T, M, WIDE> {
    const RUN: usize = if WIDE { Slice::<T, M>::VECTOR } else { 1 };

    #[track_caller]
    pub(crate) fn new(source: Slice<T, M>, rank: u32, threads: u32) -> Self {
        Self { source, next: rank as usize * Self::RUN, threads, site: Site::here("share") }
    }

    /// Folds the caller's whole runs of `N`, with `BATCH` loads in flight, and moves past them.
    fn fold_runs<A, const N: usize, const BATCH: usize>(
        &mut self,
        mut so_far: A,
        fold: &mut impl FnMut(A, T) -> A,
    ) -> A {
        let (source, site) = (self.source, self.site);
        if self.next % N != 0 || !source.is_aligned::<N>() {
            return so_far;
        }
        let mut runs = Indices::starting_at(self.next / N, self.threads, source.len() / N);
        let load = |run: usize| {
            let _at = instr::attribute(site);
            // SAFETY: a whole run, of memory that is aligned for it.
            unsafe { if N == 1 { [source.one(run); N] } else { source.wide::<N>(run * N) } }
        };
        while let Some((count, batch)) = runs.next_batch::<_, BATCH>(load) {
            // The first needs no test, behind which ptxas would put its load.
            each_below!(turn in BATCH => if turn == 0 || (turn as u32) < instr::opaque(count as u32) {
                each_below!(offset in N => so_far = fold(so_far, batch[turn][offset]));
            });
        }
        self.next = runs.position() * N;
        so_far
    }
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Memory, const WIDE: bool> Iterator for Share<T, M, WIDE> {
    type Item = T;

    fn next(&mut self) -> Option<T> {
        let (_at, index) = (instr::attribute(self.site), self.next);
        if index >= self.source.len() {
            return None;
        }
        let others = if (index + 1) % Self::RUN == 0 { self.threads as usize - 1 } else { 0 };
        self.next += 1 + others * Self::RUN;
        // SAFETY: in bounds.
        Some(unsafe { self.source.one(index) })
    }

    fn fold<A, F: FnMut(A, T) -> A>(mut self, start: A, mut fold: F) -> A {
        let mut so_far = if const { Self::RUN == 8 } {
            self.fold_runs::<A, 8, 4>(start, &mut fold)
        } else if const { Self::RUN == 4 } {
            self.fold_runs::<A, 4, 4>(start, &mut fold)
        } else if const { Self::RUN == 2 } {
            self.fold_runs::<A, 2, 4>(start, &mut fold)
        } else if const { size_of::<T>() <= 8 } {
            return self.fold_runs::<A, 1, 8>(start, &mut fold);
        } else {
            start
        };
        // A last partial run, or memory that is not aligned.
        for value in self {
            so_far = fold(so_far, value);
        }
        so_far
    }
}
