//! An address and a length: what every buffer handle holds, and how it crosses to a kernel.

use crate::instr::{self, GlobalSpace, Order, Selects, unit_for};
use bytemuck::Pod;
use core::marker::PhantomData;

/// `len` elements, which stay valid for the launch. The address is aligned for `T`.
#[repr(C)]
#[derive(Debug)]
pub(crate) struct Extent<T> {
    pub(crate) address: u64,
    pub(crate) len: usize,
    element: PhantomData<*mut T>,
}

impl<T> Clone for Extent<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Extent<T> {}

#[cfg_attr(gpu, inlined)]
impl<T: Pod> Extent<T> {
    /// The widest access that an element's alignment allows.
    pub(crate) const UNIT: usize = unit_for(align_of::<T>());

    pub(crate) const fn new(address: u64, len: usize) -> Self {
        const { assert!(size_of::<T>() > 0, "a buffer's elements cannot be empty") };
        Self { address, len, element: PhantomData }
    }

    pub(crate) fn address_of(self, index: usize) -> u64 {
        self.address + (index * size_of::<T>()) as u64
    }

    /// The address of element `index`, or a panic.
    #[track_caller]
    pub(crate) fn checked(self, index: usize) -> u64 {
        if index >= self.len {
            beyond(index, self.len);
        }
        self.address_of(index)
    }

    /// The `len` elements from `start`, or a panic.
    #[track_caller]
    pub(crate) fn part(self, start: usize, len: usize) -> Self {
        if start > self.len || len > self.len - start {
            beyond(start.saturating_add(len.saturating_sub(1)), self.len);
        }
        Self::new(self.address_of(start), len)
    }

    /// The widest access to a run of `N` elements, and how many runs can be reached with it: the
    /// whole ones, or none if the buffer is not aligned for it.
    pub(crate) fn wide_runs<const N: usize>(self) -> (usize, usize) {
        const { assert!(N > 0, "a run holds at least one element") };
        let unit = const { unit_for(size_of::<[T; N]>()) };
        // With no branch, so that an access has only one way to miss, which is marked as rare.
        let is_aligned = unit == Self::UNIT || self.address % unit as u64 == 0;
        (unit, self.len / N * usize::from(is_aligned))
    }

    /// Writes the global memory of run number `run`, if the widest access reaches it.
    ///
    /// # Safety
    /// No access races with this.
    unsafe fn write_whole<O: Selects<Order>, const N: usize>(
        self,
        run: usize,
        values: [T; N],
    ) -> bool {
        let (unit, wide) = self.wide_runs::<N>();
        if run >= wide {
            instr::rarely();
            return false;
        }
        // SAFETY: in bounds and aligned, by `wide_runs`.
        unsafe { instr::write::<_, GlobalSpace, O>(self.address_of(run * N), unit, values) };
        true
    }

    /// The global memory of a run that is known to be whole.
    ///
    /// # Safety
    /// It is, and no write races with this.
    pub(crate) unsafe fn read_known<O: Selects<Order>, const N: usize>(self, run: usize) -> [T; N] {
        let (address, unit) = (self.address_of(run * N), self.wide_runs::<N>().0);
        // SAFETY: the caller's contract, with a width that the address allows.
        unsafe {
            if self.address % unit as u64 == 0 {
                return instr::read::<_, GlobalSpace, O>(address, unit);
            }
            instr::rarely();
            instr::read::<_, GlobalSpace, O>(address, Self::UNIT)
        }
    }

    /// Writes the global memory of a run that is known to be whole.
    ///
    /// # Safety
    /// It is, and no access races with this.
    pub(crate) unsafe fn write_known<O: Selects<Order>, const N: usize>(
        self,
        run: usize,
        values: [T; N],
    ) {
        let (address, unit) = (self.address_of(run * N), self.wide_runs::<N>().0);
        // SAFETY: the caller's contract, with a width that the address allows.
        unsafe {
            if self.address % unit as u64 == 0 {
                return instr::write::<_, GlobalSpace, O>(address, unit, values);
            }
            instr::rarely();
            instr::write::<_, GlobalSpace, O>(address, Self::UNIT, values);
        }
    }

    /// Writes the global memory of run number `run`, less what lies past the end.
    ///
    /// # Safety
    /// No access races with this.
    pub(crate) unsafe fn write_run<O: Selects<Order>, const N: usize>(
        self,
        run: usize,
        values: [T; N],
    ) {
        // SAFETY: the caller's contract.
        if !unsafe { self.write_whole::<O, N>(run, values) } && run < self.len.div_ceil(N) {
            // SAFETY: the caller's contract, and the run starts in bounds.
            unsafe { self.write_part::<O, N>(run, values) };
        }
    }

    /// As [`write_run`](Self::write_run), element by element.
    ///
    /// # Safety
    /// The run starts in bounds, and no access races with this.
    pub(crate) unsafe fn write_part<O: Selects<Order>, const N: usize>(
        self,
        run: usize,
        values: [T; N],
    ) {
        for offset in 0..N {
            if run * N + offset < self.len {
                let address = self.address_of(run * N + offset);
                // SAFETY: in bounds, by the test above.
                unsafe { instr::write::<T, GlobalSpace, O>(address, Self::UNIT, values[offset]) };
            }
        }
    }

    /// Row `row`, where the elements are rows of `width`, or a panic.
    #[track_caller]
    pub(crate) fn row(self, row: usize, width: usize) -> Self {
        let Some(start) = row.checked_mul(width) else { beyond(usize::MAX, self.len) };
        self.part(start, width)
    }
}

#[cfg(not(gpu))]
#[track_caller]
fn beyond(index: usize, len: usize) -> ! {
    panic!("index out of bounds: the length is {len} but the index is {index}")
}

/// Formatting the numbers would cost every kernel a stack frame.
#[cfg(gpu)]
#[inline(always)]
#[track_caller]
fn beyond(_index: usize, _len: usize) -> ! {
    /// `gridsync-build` knows a bounds check by this name.
    #[cold]
    #[inline(never)]
    #[track_caller]
    fn out_of_bounds() -> ! {
        panic!("index out of bounds")
    }
    out_of_bounds()
}
