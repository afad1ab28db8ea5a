//! One lane's part of a dot product.

use crate::{
    instr::each_below,
    memory::{Indices, Memory, Slice},
    ops::{
        Numeric,
        math::{Float, fma},
    },
};

/// The sum of the products that fall to `lane`, of `lanes`. The lengths are equal. The order of the additions
/// depends on the types and the length alone.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn of_lane<
    F: Float,
    A: Numeric<Wide = F>,
    B: Numeric<Wide = F>,
    M: Memory,
    L: Memory,
>(
    a: Slice<A, M>,
    b: Slice<B, L>,
    lane: u32,
    lanes: u32,
) -> F {
    // Eight halves of a `Global` take two loads, and those of an `Input` beside them only one.
    if const { Slice::<A, M>::VECTOR * Slice::<B, L>::VECTOR >= 32 && size_of::<(A, B)>() <= 4 } {
        in_runs::<F, A, B, M, L, 8, 4>(a, b, lane, lanes)
    } else if const {
        Slice::<A, M>::VECTOR >= 4 && Slice::<B, L>::VECTOR >= 4 && size_of::<(A, B)>() <= 4
    } {
        in_runs::<F, A, B, M, L, 4, 8>(a, b, lane, lanes)
    } else if const { Slice::<A, M>::VECTOR >= 4 && Slice::<B, L>::VECTOR >= 4 } {
        in_runs::<F, A, B, M, L, 4, 4>(a, b, lane, lanes)
    } else {
        in_runs::<F, A, B, M, L, 2, 4>(a, b, lane, lanes)
    }
}

#[cfg_attr(gpu, inline(always))]
fn in_runs<
    F: Float,
    A: Numeric<Wide = F>,
    B: Numeric<Wide = F>,
    M: Memory,
    L: Memory,
    const N: usize,
    const BATCH: usize,
>(
    a: Slice<A, M>,
    b: Slice<B, L>,
    lane: u32,
    lanes: u32,
) -> F {
    let len = a.len();
    let wide = if a.is_aligned::<N>() && b.is_aligned::<N>() { len / N } else { 0 };
    let (mut runs, mut sum) = (Indices::new(lane, lanes, wide), F::zeroed());
    // SAFETY: a whole run of each, of memory that is aligned for it.
    let load = |run: usize| unsafe { (a.wide::<N>(run * N), b.wide::<N>(run * N)) };
    while let Some((count, batch)) = runs.next_batch::<_, BATCH>(load) {
        each_below!(turn in BATCH => if turn < count {
            let (a, b) = batch[turn];
            each_below!(offset in N => sum = fma(a[offset].widen(), b[offset].widen(), sum));
        });
    }
    for run in Indices::starting_at(runs.position(), lanes, len.div_ceil(N)) {
        for index in run * N..len.min(run * N + N) {
            // SAFETY: in bounds.
            sum = unsafe { fma(a.one(index).widen(), b.one(index).widen(), sum) };
        }
    }
    sum
}
