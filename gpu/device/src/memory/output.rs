//! A buffer of which each thread owns a share.

use super::{Extent, Indices, Slice};
use crate::instr::{self, Attribution, GlobalSpace, Plain, ShareUse, Site, each_below, position};
use bytemuck::Pod;

/// A kernel parameter: a buffer in which every element belongs to one thread, so that plain reads
/// and writes cannot race. The host passes `&mut buffer`. No method waits for another thread.
///
/// The buffer is cut into runs of `RUN` elements, which are dealt to the threads of the grid in
/// turn: with `t` threads, the thread of rank `r` owns runs `r`, `r + t`, `r + 2t` and so on. Choose
/// `RUN` so that a run is 16 bytes to get 16-byte accesses.
///
/// To write elements of your own choosing, or to read another thread's, use
/// [`Global`](crate::Global).
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct Output<T, const RUN: usize = 1>(pub(crate) Extent<T>);

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const RUN: usize> Output<T, RUN> {
    /// The number of elements.
    pub fn len(self) -> usize {
        self.0.len
    }

    /// Whether there are none.
    pub fn is_empty(self) -> bool {
        self.0.len == 0
    }

    /// Begins the public call `name`.
    #[track_caller]
    fn begin(self, name: &'static str) -> Attribution {
        instr::use_share(
            ShareUse::Writes,
            self.0.address,
            self.len().div_ceil(RUN),
            Site::here(name),
        );
        instr::attribute(Site::here(name))
    }

    /// Sets each element that the caller owns to `value(index)`. If one thread calls it, so must all that own any.
    /// The indices come in rising order, and several values are worked out before any of them is stored.
    #[track_caller]
    pub fn fill(self, mut value: impl FnMut(usize) -> T) {
        let _at = self.begin("fill");
        for run in self.in_batches(|_| [T::zeroed(); RUN], |index, _| value(index)) {
            self.replace(run, [T::zeroed(); RUN], |index, _| value(index));
        }
    }

    /// Replaces each element that the caller owns with `value(index, old)`. If one thread calls it, so must all that
    /// own any.
    #[track_caller]
    pub fn update(self, mut value: impl FnMut(usize, T) -> T) {
        let _at = self.begin("update");
        let unit = self.0.wide_runs::<RUN>().0;
        // SAFETY: the caller owns the run, which is whole and aligned.
        let load = |run| unsafe {
            instr::read::<_, GlobalSpace, Plain>(self.0.address_of(run * RUN), unit)
        };
        for run in self.in_batches(load, &mut value) {
            // The caller owns the run, so no write races with a plain load.
            let old = Slice::<T, Plain>::new(self.0).read_run(run, T::zeroed());
            self.replace(run, old, &mut value);
        }
    }

    /// Replaces the caller's whole, aligned runs for as long as they make batches of about eight elements, and
    /// gives the runs that are left. A batch's values all come before its stores, so their loads overlap.
    fn in_batches(
        self,
        old: impl Fn(usize) -> [T; RUN],
        new: impl FnMut(usize, T) -> T,
    ) -> Indices {
        let next = if const { size_of::<T>() > 8 || RUN > 4 } {
            position::grid_thread() as usize
        } else if const { RUN > 2 } {
            self.batches::<2>(old, new)
        } else if const { RUN == 2 } {
            self.batches::<4>(old, new)
        } else {
            self.batches::<8>(old, new)
        };
        Indices::starting_at(next, position::grid_threads(), self.len().div_ceil(RUN))
    }

    fn batches<const BATCH: usize>(
        self,
        old: impl Fn(usize) -> [T; RUN],
        mut new: impl FnMut(usize, T) -> T,
    ) -> usize {
        let (unit, whole) = self.0.wide_runs::<RUN>();
        let (mut runs, mut values) = (Indices::of_grid(whole), [[T::zeroed(); RUN]; BATCH]);
        while let Some(batch) = runs.next_whole::<BATCH>() {
            each_below!(turn in BATCH => values[turn] = old(batch[turn]));
            each_below!(element in BATCH * RUN => {
                let (turn, offset) = (element / RUN, element % RUN);
                values[turn][offset] = new(batch[turn] * RUN + offset, values[turn][offset]);
            });
            each_below!(turn in BATCH => {
                // SAFETY: the caller owns the run, which is whole and aligned.
                unsafe { instr::write::<_, GlobalSpace, Plain>(self.0.address_of(batch[turn] * RUN), unit, values[turn]) }
            });
        }
        runs.position()
    }

    /// Maps and stores a run that the caller owns.
    fn replace(self, run: usize, mut values: [T; RUN], mut new: impl FnMut(usize, T) -> T) {
        // Written out, as LLVM would not unroll a long run, and would then keep it in local memory.
        macro_rules! replace {
            ($offset:ident) => {
                if run * RUN + $offset < self.len() {
                    values[$offset] = new(run * RUN + $offset, values[$offset]);
                }
            };
        }
        each_below!(offset in RUN => replace!(offset));
        for offset in 16..RUN {
            replace!(offset);
        }
        // SAFETY: the caller owns the run.
        unsafe { self.0.write_run::<Plain, RUN>(run, values) };
    }
}
