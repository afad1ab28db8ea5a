//! Accesses to a *run* of a slice: a few consecutive elements that one thread loads or stores together.

use super::{Global, Index, Memory, Slice};
use crate::instr::{
    self, Arithmetic, GlobalSpace, Guarded, Plain, Relaxed, Site, Space, each_below, unit_for,
};
use bytemuck::Pod;

#[cfg_attr(gpu, inlined)]
impl<T: Pod, M: Memory> Slice<T, M> {
    /// The `N` elements from `run · N`, with `padding` in place of any past the end. It never panics.
    ///
    /// Where they are aligned to their size together, as in a whole allocation, one load takes up to 16 bytes. Memory that
    /// may be written gives at most four elements to a load, and 16 to a run.
    #[track_caller]
    pub fn run<const N: usize>(self, run: impl Index, padding: T) -> [T; N] {
        let _at = instr::attribute(Site::here("run"));
        self.read_run(run.to_usize(), padding)
    }

    /// [`run`](Self::run) with no code for the rare cases: `None` unless it is one of the
    /// [`whole_runs`](Self::whole_runs). That is one predicated load, which suits an unrolled loop.
    #[track_caller]
    pub fn whole_run<const N: usize>(self, run: impl Index) -> Option<[T; N]> {
        let _at = instr::attribute(Site::here("whole_run"));
        self.map_whole_or(run.to_usize(), None, Some)
    }

    /// Short for `whole_run(run).unwrap_or(otherwise)`.
    #[track_caller]
    pub fn whole_run_or<const N: usize>(self, run: impl Index, otherwise: [T; N]) -> [T; N] {
        let _at = instr::attribute(Site::here("whole_run"));
        // An `Option` of a few halves is packed in one word, which takes more instructions than their load.
        self.map_whole_or(run.to_usize(), otherwise, |values| values)
    }

    /// How many runs of `N` elements the widest accesses reach: all but a last partial one, or none if the memory is not
    /// aligned for them.
    pub fn whole_runs<const N: usize>(self) -> usize {
        if const { Self::IS_GUARDED && N == 1 } { self.len() } else { self.0.wide_runs::<N>().1 }
    }

    pub(crate) fn read_run<const N: usize>(self, run: usize, padding: T) -> [T; N] {
        if let Some(values) = self.map_whole_or(run, None, Some) {
            return values;
        }
        if run < self.len().div_ceil(N) {
            // SAFETY: the run starts in bounds.
            unsafe { self.read_part(run, padding) }
        } else {
            [padding; N]
        }
    }

    fn map_whole_or<const N: usize, R>(
        self,
        run: usize,
        otherwise: R,
        map: impl FnOnce([T; N]) -> R,
    ) -> R {
        if run >= self.whole_runs::<N>() {
            instr::rarely();
            return otherwise;
        }
        // SAFETY: in bounds and aligned, by `whole_runs`.
        map(unsafe { self.wide(run * N) })
    }

    /// As [`read_run`](Self::read_run), element by element.
    ///
    /// # Safety
    /// The run starts in bounds.
    pub(crate) unsafe fn read_part<const N: usize>(self, run: usize, padding: T) -> [T; N] {
        let mut values = [padding; N];
        for offset in 0..N {
            if run * N + offset < self.len() {
                // SAFETY: in bounds, by the test above.
                values[offset] = unsafe { self.one(run * N + offset) };
            }
        }
        values
    }

    /// The `N` elements from `start`, by the widest loads.
    ///
    /// # Safety
    /// They are in bounds, and aligned as one of the [`whole_runs`](Self::whole_runs) is.
    pub(crate) unsafe fn wide<const N: usize>(self, start: usize) -> [T; N] {
        if const { !Self::IS_GUARDED } {
            let unit = const { unit_for(size_of::<[T; N]>()) };
            // SAFETY: the caller's contract, and no write races with this.
            return unsafe { instr::read::<_, M::Space, M::Load>(self.0.address_of(start), unit) };
        }
        const { assert!(N <= 16 || !Self::IS_GUARDED, "a run has at most 16 elements") };
        let mut values = [T::zeroed(); N];
        // SAFETY: the caller's contract. Each element is read as by `get`.
        unsafe {
            if const { Self::VECTOR > 1 && N % Self::VECTOR == 0 } {
                each_below!(piece in N / Self::VECTOR => {
                    let (first, size) = (piece * Self::VECTOR, size_of::<T>());
                    let bits = instr::load_vector::<M::Space, Guarded, <M::Space as Space>::Scope>(self.0.address_of(start + first), size);
                    let bytes = bytemuck::must_cast_slice_mut::<T, u8>(&mut values[first..][..Self::VECTOR]);
                    bytes.copy_from_slice(&bytemuck::bytes_of(&bits)[..bytes.len()]);
                });
            } else {
                each_below!(offset in N => values[offset] = self.one(start + offset));
            }
        }
        values
    }
}

impl<T: Pod, M: Space> Slice<T, M> {
    /// Writes the `N` elements (at most 16) from `run · N`, less any past the end, as [`set`](Self::set) does
    /// each. Where they are aligned to their size together, as in a whole allocation, one store takes up to 16
    /// bytes and four elements.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn set_run<const N: usize>(self, run: impl Index, values: [T; N]) {
        const { assert!(N <= 16, "a run has at most 16 elements") };
        let (_at, run) = (instr::attribute(Site::here("set_run")), run.to_usize());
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
}

impl<T: Pod> Global<T> {
    /// Writes the `N` elements from `start`, by plain stores of up to 16 bytes. Orders nothing.
    ///
    /// # Safety
    /// Every other access to these elements is ordered before or after this call.
    ///
    /// # Panics
    /// If they are out of bounds, or their address is not a multiple of their size (of the largest
    /// power of two, up to 16, that divides it).
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub unsafe fn write_plain<const N: usize>(self, start: impl Index, values: [T; N]) {
        let (_at, start) = (instr::attribute(Site::here("write_plain")), start.to_usize());
        let unit = if N == 1 { Self::UNIT } else { unit_for(size_of::<[T; N]>()) };
        let address = if N == 1 {
            self.0.checked(start)
        } else if start % N == 0 && start / N < self.whole_runs::<N>() {
            // One test, which goes if the caller has made it.
            self.0.address_of(start)
        } else {
            instr::rarely();
            let address = self.part(start, N).0.address;
            assert!(address % unit as u64 == 0, "a vector access is not aligned to its size");
            address
        };
        // SAFETY: in bounds and aligned; the caller rules out a race.
        unsafe { instr::write::<_, GlobalSpace, Plain>(address, unit, values) }
    }
}

impl Global<f32> {
    /// Adds `values` to the `N` elements (at most 16) from `run · N`, less any past the end, as
    /// `atomic(i).add(value, Relaxed)` does to each. Any thread calls it alone. From sm_90, one instruction takes
    /// four, if `N` is a multiple of four and the buffer is aligned to 16 bytes, as a whole allocation is.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn atomic_add_run<const N: usize>(self, run: impl Index, values: [f32; N]) {
        const { assert!(N <= 16, "a run has at most 16 elements") };
        let (_at, run) = (instr::attribute(Site::here("atomic_add_run")), run.to_usize());
        if const { cfg!(sm_90) && N % 4 == 0 } && run < self.whole_runs::<N>() {
            each_below!(piece in N / 4 => {
                let four = [values[4 * piece], values[4 * piece + 1], values[4 * piece + 2], values[4 * piece + 3]];
                // SAFETY: in bounds and aligned, by `whole_runs`. Each element is updated as through `atomic`.
                unsafe { instr::add_four(self.0.address_of(run * N + 4 * piece), four) };
            });
        } else if run < self.len().div_ceil(N) {
            each_below!(offset in N => if run * N + offset < self.len() {
                self.atomic(run * N + offset).combine::<Relaxed>(Arithmetic::Add, values[offset]);
            });
        }
    }
}
