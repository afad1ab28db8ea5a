//! Memory that a loop reads from end to end, by wide loads with several in flight.

use super::{DynamicShared, Indices, Input, Shared, Slice, Span};
use crate::instr::{
    self, Constant, GlobalSpace, Guarded, SharedSpace, Site, Space, each_below, position, unit_for,
};
use bytemuck::Pod;

/// Elements that any thread can read: an [`Input`], a [`Global`](crate::Global), or shared memory. It is what
/// [`Grid::share`](crate::Grid::share) and [`Warp::dot`](crate::Warp::dot) take.
pub trait Source: Runs<<Self as Source>::Element> {
    /// The type of an element.
    type Element: Pod;
}

/// What the crate needs of a [`Source`].
pub trait Runs<T>: Copy {
    /// The most elements that one load takes: 1, 2, 4 or 8.
    const WIDEST: usize;

    /// The address and the number of the elements.
    fn extent(self) -> (u64, usize);

    /// The `N` elements from `start`, by one load, or by two if that is twice `WIDEST`.
    ///
    /// # Safety
    /// They are in bounds and aligned to their size together. `N` is a power of two, and they
    /// take at most 16 bytes.
    unsafe fn wide<const N: usize>(self, start: usize) -> [T; N];

    /// # Safety
    /// The element is in bounds.
    unsafe fn one(self, index: usize) -> T;
}

impl<T: Pod> Input<T> {
    /// The caller's share of the elements, when all the threads of the grid divide them: those at its
    /// [`Grid::indices`](crate::Grid::indices). `sum`, `fold` and `for_each` have eight loads in flight. Where it
    /// does not matter which thread gets which, [`Grid::share`](crate::Grid::share) takes wider ones.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn share(self) -> impl Iterator<Item = T> {
        instr::use_share(instr::ShareUse::Reads, self.0.address, self.len(), Site::here("share"));
        Share::<_, false>::new(self, position::grid_thread(), position::grid_threads())
    }
}

impl<T: Pod> Source for Input<T> {
    type Element = T;
}

impl<T: Pod> Runs<T> for Input<T> {
    const WIDEST: usize = match size_of::<T>() {
        1 | 2 => 8,
        4 => 4,
        8 => 2,
        _ => 1,
    };

    #[cfg_attr(gpu, inline(always))]
    fn extent(self) -> (u64, usize) {
        (self.0.address, self.0.len)
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn wide<const N: usize>(self, start: usize) -> [T; N] {
        let unit = const { unit_for(size_of::<[T; N]>()) };
        // SAFETY: the caller's contract, and nobody writes an input.
        unsafe { instr::read::<_, GlobalSpace, Constant>(self.0.address_of(start), unit) }
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn one(self, index: usize) -> T {
        // SAFETY: as above.
        unsafe {
            instr::read::<T, GlobalSpace, Constant>(self.0.address_of(index), Span::<T>::UNIT)
        }
    }
}

impl<T: Pod, M: Space> Source for Slice<T, M> {
    type Element = T;
}

impl<T: Pod, M: Space> Runs<T> for Slice<T, M> {
    const WIDEST: usize = Self::VECTOR;

    #[cfg_attr(gpu, inline(always))]
    fn extent(self) -> (u64, usize) {
        (self.0.address, self.0.len)
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn wide<const N: usize>(self, start: usize) -> [T; N] {
        let mut values = [T::zeroed(); N];
        // SAFETY: the caller's contract. Each element is read atomically at its own size, as by `get`, and
        // `N` of them fit in the bits.
        unsafe {
            if const { N >= Self::VECTOR && Self::VECTOR > 1 } {
                each_below!(piece in N / Self::VECTOR => {
                    let first = piece * Self::VECTOR;
                    let bits = instr::load_vector::<M, Guarded, M::Scope>(self.0.address_of(start + first), size_of::<T>());
                    values.as_mut_ptr().add(first).cast::<u8>().copy_from(bits.as_ptr().cast(), Self::VECTOR * size_of::<T>());
                });
                return values;
            }
            each_below!(offset in N => values[offset] = self.one(start + offset));
        }
        values
    }

    #[cfg_attr(gpu, inline(always))]
    unsafe fn one(self, index: usize) -> T {
        // SAFETY: the caller's contract, and the access is that of `get`.
        unsafe { instr::read::<T, M, Guarded>(self.0.address_of(index), Self::UNIT) }
    }
}

macro_rules! shared_source {
    ([$($generics:tt)*] $type:ty) => {
        impl<T: Pod, $($generics)*> Source for $type {
            type Element = T;
        }

        impl<T: Pod, $($generics)*> Runs<T> for $type {
            const WIDEST: usize = Slice::<T, SharedSpace>::VECTOR;

            #[cfg_attr(gpu, inline(always))]
            fn extent(self) -> (u64, usize) {
                (*self).extent()
            }

            #[cfg_attr(gpu, inline(always))]
            unsafe fn wide<const N: usize>(self, start: usize) -> [T; N] {
                // SAFETY: the caller's contract.
                unsafe { (*self).wide(start) }
            }

            #[cfg_attr(gpu, inline(always))]
            unsafe fn one(self, index: usize) -> T {
                // SAFETY: the caller's contract.
                unsafe { (*self).one(index) }
            }
        }
    };
}

shared_source!([const A: usize, const B: usize, const C: usize] Shared<T, A, B, C>);
shared_source!([] DynamicShared<T>);

/// Whether `source` starts where loads of `N` elements can.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn is_aligned<S: Source, const N: usize>(source: S) -> bool {
    N == 1 || source.extent().0 % size_of::<[S::Element; N]>() as u64 == 0
}

/// One thread's elements, when runs of them are dealt to some threads in turn. A run is one element, or if
/// `WIDE`, as many as one load takes. Which thread gets which does not depend on the memory's alignment.
pub(crate) struct Share<S, const WIDE: bool> {
    source: S,
    next: usize,
    threads: u32,
    site: Site,
}

impl<S: Source, const WIDE: bool> Share<S, WIDE> {
    const RUN: usize = if WIDE { S::WIDEST } else { 1 };

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub(crate) fn new(source: S, rank: u32, threads: u32) -> Self {
        Self { source, next: rank as usize * Self::RUN, threads, site: Site::here("share") }
    }

    /// Folds the caller's whole runs of `N`, with `BATCH` loads in flight, and moves past them.
    #[cfg_attr(gpu, inline(always))]
    fn fold_runs<A, const N: usize, const BATCH: usize>(
        &mut self,
        mut so_far: A,
        fold: &mut impl FnMut(A, S::Element) -> A,
    ) -> A {
        let (source, site) = (self.source, self.site);
        if self.next % N != 0 || !is_aligned::<S, N>(source) {
            return so_far;
        }
        let mut runs = Indices::starting_at(self.next / N, self.threads, source.extent().1 / N);
        let load = |run: usize| {
            let _at = instr::attribute(site);
            // SAFETY: a whole run, of memory that is aligned for it.
            unsafe { if N == 1 { [source.one(run); N] } else { source.wide::<N>(run * N) } }
        };
        while let Some((count, batch)) = runs.next_batch::<_, BATCH>(load) {
            each_below!(turn in BATCH => if turn < count {
                each_below!(offset in N => so_far = fold(so_far, batch[turn][offset]));
            });
        }
        self.next = runs.position() * N;
        so_far
    }
}

impl<S: Source, const WIDE: bool> Iterator for Share<S, WIDE> {
    type Item = S::Element;

    #[cfg_attr(gpu, inline(always))]
    fn next(&mut self) -> Option<S::Element> {
        let (_at, index) = (instr::attribute(self.site), self.next);
        if index >= self.source.extent().1 {
            return None;
        }
        let others = if (index + 1) % Self::RUN == 0 { self.threads as usize - 1 } else { 0 };
        self.next += 1 + others * Self::RUN;
        // SAFETY: in bounds.
        Some(unsafe { self.source.one(index) })
    }

    #[cfg_attr(gpu, inline(always))]
    fn fold<A, F: FnMut(A, S::Element) -> A>(mut self, start: A, mut fold: F) -> A {
        let mut so_far = if const { Self::RUN == 8 } {
            self.fold_runs::<A, 8, 4>(start, &mut fold)
        } else if const { Self::RUN == 4 } {
            self.fold_runs::<A, 4, 4>(start, &mut fold)
        } else if const { Self::RUN == 2 } {
            self.fold_runs::<A, 2, 4>(start, &mut fold)
        } else if const { size_of::<S::Element>() <= 8 } {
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
