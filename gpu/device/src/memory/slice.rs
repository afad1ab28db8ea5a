//! Memory that several threads write and read, with barriers between.

use super::{Atomic, Span};
use crate::{
    instr::{self, GlobalSpace, Guarded, Plain, Region, Site, Space, each_below, unit_for},
    ops::Scalar,
};
use bytemuck::Pod;
use core::marker::PhantomData;

/// A kernel parameter: a buffer that any thread writes, and any thread reads after a barrier. The
/// host passes `&mut buffer`. Its methods are those of [`Slice`].
pub type Global<T> = Slice<T, GlobalSpace>;

/// Elements in global or shared memory that other threads write. Any thread calls any method alone.
///
/// [`get`](Self::get) and [`set`](Self::set) are relaxed atomics underneath, so no copy in a
/// register or in the L1 cache outlives a barrier, and a missing barrier gives a stale value (or, for an
/// element of several words, a mix of values) rather than undefined behaviour. The simulator
/// reports it as a race. For accesses that are meant to race, use [`atomic`](Self::atomic).
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Slice<T, M: Space>(pub(crate) Span<T>, PhantomData<M>);

impl<T: Pod, M: Space> Slice<T, M> {
    /// One width for every access to an element, as races of mixed sizes are undefined. Shared
    /// arrays start on 16 bytes, so there the element's size decides.
    pub(super) const UNIT: usize = match M::VALUE {
        Region::Global => Span::<T>::UNIT,
        _ => unit_for(size_of::<T>()),
    };

    /// How many elements one instruction reaches, each by an access of that width.
    pub(super) const VECTOR: usize = match size_of::<T>() {
        size if size != Self::UNIT => 1,
        2 | 4 => 4,
        8 => 2,
        _ => 1,
    };

    #[cfg_attr(gpu, inline(always))]
    pub(crate) const fn new(span: Span<T>) -> Self {
        Self(span, PhantomData)
    }

    #[cfg_attr(gpu, inline(always))]
    pub(crate) fn at(address: u64, len: usize) -> Self {
        Self::new(Span::new(address, len))
    }

    /// The number of elements.
    #[cfg_attr(gpu, inline(always))]
    pub fn len(self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    #[cfg_attr(gpu, inline(always))]
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }

    /// The `len` elements from `start`.
    ///
    /// # Panics
    /// If they are out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn part(self, start: usize, len: usize) -> Self {
        Self::new(self.0.part(start, len))
    }

    /// Row `row`, where the elements are rows of `width`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn row(self, row: usize, width: usize) -> Self {
        Self::new(self.0.row(row, width))
    }

    /// Element `index`. Orders nothing.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        let _at = instr::attribute(Site::here("get"));
        // SAFETY: in bounds and aligned. Safe accesses are all atomic, of one size and scope.
        unsafe { instr::read::<T, M, Guarded>(self.0.checked(index), Self::UNIT) }
    }

    /// Writes element `index`. Orders nothing.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn set(self, index: usize, value: T) {
        let _at = instr::attribute(Site::here("set"));
        // SAFETY: in bounds and aligned. Safe accesses are all atomic, of one size and scope.
        unsafe { instr::write::<T, M, Guarded>(self.0.checked(index), Self::UNIT, value) }
    }

    /// # Safety
    /// The element is in bounds.
    #[cfg_attr(gpu, inline(always))]
    pub(crate) unsafe fn set_unchecked(self, index: usize, value: T) {
        // SAFETY: the caller's contract, and the access is that of `set`.
        unsafe { instr::write::<T, M, Guarded>(self.0.address_of(index), Self::UNIT, value) }
    }

    /// The `N` elements (at most 16) from `run · N`, each read as by [`get`](Self::get), or `otherwise` if that is
    /// not one of the [`whole_runs`](Self::whole_runs). One load takes up to 16 bytes and four elements. With no
    /// panic to branch to, several of these overlap well.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn whole_run_or<const N: usize>(self, run: usize, otherwise: [T; N]) -> [T; N] {
        const { assert!(N <= 16, "a run has at most 16 elements") };
        let (_at, mut values) = (instr::attribute(Site::here("whole_run_or")), otherwise);
        if run >= if N == 1 { self.len() } else { self.whole_runs::<N>() } {
            instr::rarely();
            return values;
        }
        // SAFETY: in bounds and aligned, by `whole_runs`. Each element is read as by `get`.
        unsafe {
            if const { Self::VECTOR > 1 && N % Self::VECTOR == 0 } {
                each_below!(piece in N / Self::VECTOR => {
                    let first = piece * Self::VECTOR;
                    let bits = instr::load_vector::<M, Guarded, M::Scope>(self.0.address_of(run * N + first), size_of::<T>());
                    let bytes = bytemuck::must_cast_slice_mut::<T, u8>(&mut values[first..][..Self::VECTOR]);
                    bytes.copy_from_slice(&bytemuck::bytes_of(&bits)[..bytes.len()]);
                });
            } else {
                each_below!(offset in N => {
                    values[offset] = instr::read::<T, M, Guarded>(self.0.address_of(run * N + offset), Self::UNIT);
                });
            }
        }
        values
    }

    /// Writes the `N` elements (at most 16) from `run · N`, less any past the end, as [`set`](Self::set) does
    /// each. Where they are aligned to their size together, as in a whole allocation, one store takes up to 16
    /// bytes and four elements.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn set_run<const N: usize>(self, run: usize, values: [T; N]) {
        const { assert!(N <= 16, "a run has at most 16 elements") };
        let _at = instr::attribute(Site::here("set_run"));
        let is_wide = const { Self::VECTOR > 1 && N % Self::VECTOR == 0 };
        if run >= if is_wide { self.whole_runs::<N>() } else { self.len() / N } {
            instr::rarely();
            each_below!(offset in N => if run < self.len().div_ceil(N) && run * N + offset < self.len() {
                // SAFETY: in bounds.
                unsafe { self.set_unchecked(run * N + offset, values[offset]) };
            });
        } else if is_wide {
            each_below!(piece in N / Self::VECTOR => {
                let (first, mut bits) = (piece * Self::VECTOR, [0u64; 2]);
                let bytes = bytemuck::must_cast_slice::<T, u8>(&values[first..][..Self::VECTOR]);
                bytemuck::bytes_of_mut(&mut bits)[..bytes.len()].copy_from_slice(bytes);
                // SAFETY: in bounds and aligned, by `whole_runs`. Each element is written as by `set`.
                unsafe { instr::store_vector::<M, Guarded, M::Scope>(self.0.address_of(run * N + first), size_of::<T>(), bits) };
            });
        } else {
            // SAFETY: the run is in bounds.
            each_below!(offset in N => unsafe { self.set_unchecked(run * N + offset, values[offset]) });
        }
    }

    /// Element `index`, as an atomic among all the threads that can reach it.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn atomic(self, index: usize) -> Atomic<T, M, M::Scope>
    where
        T: Scalar,
    {
        // SAFETY: in bounds and aligned. Safe accesses are all atomic, of one size and scope.
        unsafe { Atomic::at(self.0.checked(index)) }
    }

    /// How many runs of `N` elements from the start the plain accesses reach: all but a last partial
    /// one, or none if the memory is not aligned for them.
    #[cfg_attr(gpu, inline(always))]
    pub fn whole_runs<const N: usize>(self) -> usize {
        self.0.wide_runs::<N>().1
    }

    /// The `N` elements from `start`, by plain loads of up to 16 bytes, which the L1 cache may
    /// serve. Orders nothing.
    ///
    /// # Safety
    /// Every write to these elements is ordered before or after this call.
    ///
    /// # Panics
    /// If they are out of bounds, or their address is not a multiple of their size (of the largest
    /// power of two, up to 16, that divides it).
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub unsafe fn read_plain<const N: usize>(self, start: usize) -> [T; N] {
        let _at = instr::attribute(Site::here("read_plain"));
        let (address, unit) = self.vector::<N>(start);
        // SAFETY: in bounds and aligned; the caller rules out a race.
        unsafe { instr::read::<_, M, Plain>(address, unit) }
    }

    /// As [`read_plain`](Self::read_plain) from `run · N`, or `None` if that is not one of the
    /// [`whole_runs`](Self::whole_runs). With no panic to branch to, several of these overlap well.
    ///
    /// # Safety
    /// Every write to these elements is ordered before or after this call.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub unsafe fn whole_run_plain<const N: usize>(self, run: usize) -> Option<[T; N]> {
        let _at = instr::attribute(Site::here("whole_run_plain"));
        let (unit, whole) = self.0.wide_runs::<N>();
        if run >= whole {
            instr::rarely();
            return None;
        }
        // SAFETY: in bounds and aligned, by `wide_runs`; the caller rules out a race.
        Some(unsafe { instr::read::<_, M, Plain>(self.0.address_of(run * N), unit) })
    }

    /// Writes the `N` elements from `start`, by plain stores of up to 16 bytes. Orders nothing.
    ///
    /// # Safety
    /// Every other access to these elements is ordered before or after this call.
    ///
    /// # Panics
    /// As [`read_plain`](Self::read_plain) does.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub unsafe fn write_plain<const N: usize>(self, start: usize, values: [T; N]) {
        let _at = instr::attribute(Site::here("write_plain"));
        let (address, unit) = self.vector::<N>(start);
        // SAFETY: in bounds and aligned; the caller rules out a race.
        unsafe { instr::write::<_, M, Plain>(address, unit, values) }
    }

    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    fn vector<const N: usize>(self, start: usize) -> (u64, usize) {
        if N == 1 {
            return (self.0.checked(start), Self::UNIT);
        }
        let (address, unit) = (self.0.part(start, N).address, unit_for(size_of::<[T; N]>()));
        assert!(address % unit as u64 == 0, "a vector access is not aligned to its size");
        (address, unit)
    }
}

impl<T: Pod> Global<T> {
    /// As [`Input::prefetch`](crate::Input::prefetch).
    #[cfg_attr(gpu, inline(always))]
    pub fn prefetch(self, index: usize) {
        if index < self.len() {
            instr::prefetch(self.0.address_of(index));
        }
    }
}
