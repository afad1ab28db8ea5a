//! Atomic additions to several neighbouring floats at once.

use super::Global;
use crate::instr::{self, Arithmetic, Relaxed, Site, each_below};

impl Global<f32> {
    /// Adds `values` to the `N` elements (at most 16) from `run · N`, less any past the end, as
    /// `atomic(i).add(value, Relaxed)` does to each. Any thread calls it alone. From sm_90, one instruction takes
    /// four, if `N` is a multiple of four and the buffer is aligned to 16 bytes, as a whole allocation is.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn atomic_add_run<const N: usize>(self, run: usize, values: [f32; N]) {
        const { assert!(N <= 16, "a run has at most 16 elements") };
        let _at = instr::attribute(Site::here("atomic_add_run"));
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
