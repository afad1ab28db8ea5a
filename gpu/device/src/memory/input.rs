//! A buffer that a kernel only reads.

use super::Span;
use crate::instr::{self, Constant, GlobalSpace, LastUse, Movable, Site};
use bytemuck::Pod;

/// A kernel parameter: a buffer that nobody writes during the launch. The host passes `&buffer`.
///
/// Any thread reads any element, alone.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Input<T>(pub(crate) Span<T>);

impl<T: Pod> Input<T> {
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

    /// Element `index`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn get(self, index: usize) -> T {
        let _at = instr::attribute(Site::here("get"));
        // SAFETY: in bounds and aligned, and nobody writes an input.
        unsafe { instr::read::<T, GlobalSpace, Movable>(self.0.checked(index), Span::<T>::UNIT) }
    }

    /// The `N` elements from `run * N`, with `padding` in place of any past the end.
    ///
    /// Where `N` elements make 16 bytes and the buffer is aligned to that, as a whole allocation
    /// is, this is one 16-byte load.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn run<const N: usize>(self, run: usize, padding: T) -> [T; N] {
        let _at = instr::attribute(Site::here("run"));
        // SAFETY: nobody writes an input.
        unsafe { self.0.read_run::<Constant, N>(run, padding) }
    }

    /// How many runs of `N` [`whole_run`](Self::whole_run) reaches: all but a last partial one, or
    /// none if the buffer is not aligned for the widest load.
    #[cfg_attr(gpu, inline(always))]
    pub fn whole_runs<const N: usize>(self) -> usize {
        self.0.wide_runs::<N>().1
    }

    /// As [`run`](Self::run), for the first [`whole_runs`](Self::whole_runs) only. It compiles to
    /// one predicated load, which suits an unrolled loop.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn whole_run<const N: usize>(self, run: usize) -> Option<[T; N]> {
        let _at = instr::attribute(Site::here("whole_run"));
        // SAFETY: nobody writes an input.
        unsafe { self.0.read_whole::<Constant, N>(run) }
    }

    /// As [`whole_run`](Self::whole_run), for a run that the kernel will not read again. The caches
    /// drop it first, which leaves their room to the output.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn whole_run_once<const N: usize>(self, run: usize) -> Option<[T; N]> {
        let _at = instr::attribute(Site::here("whole_run_once"));
        // SAFETY: nobody writes an input.
        unsafe { self.0.read_whole::<LastUse, N>(run) }
    }

    /// The `len` elements from `start`.
    ///
    /// # Panics
    /// If they are out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn part(self, start: usize, len: usize) -> Self {
        Self(self.0.part(start, len))
    }

    /// Row `row`, where the elements are rows of `width`.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn row(self, row: usize, width: usize) -> Self {
        Self(self.0.row(row, width))
    }

    /// Starts bringing element `index`, and the 128 bytes around it, to the L2 cache. Past the end it does
    /// nothing.
    #[cfg_attr(gpu, inline(always))]
    pub fn prefetch(self, index: usize) {
        if index < self.len() {
            instr::prefetch(self.0.address_of(index));
        }
    }
}
