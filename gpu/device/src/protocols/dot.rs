//! One lane's part of a dot product.

use crate::{
    instr::each_below,
    memory::{Indices, Source, source::is_aligned},
    ops::{
        Numeric,
        math::{Float, fma},
    },
};

/// The sum of the products that fall to `lane`, of `lanes`. The lengths are equal. The order of the additions
/// depends on the types and the length alone.
#[cfg_attr(gpu, inline(always))]
pub(crate) fn of_lane<F: Float, A, B>(a: A, b: B, lane: u32, lanes: u32) -> F
where
    A: Source<Element: Numeric<Wide = F>>,
    B: Source<Element: Numeric<Wide = F>>,
{
    // Eight halves of a `Global` take two loads, and those of an `Input` beside them only one.
    if const { A::WIDEST * B::WIDEST >= 32 && size_of::<(A::Element, B::Element)>() <= 4 } {
        in_runs::<F, A, B, 8, 4>(a, b, lane, lanes)
    } else if const { A::WIDEST >= 4 && B::WIDEST >= 4 && size_of::<(A::Element, B::Element)>() <= 4 }
    {
        in_runs::<F, A, B, 4, 8>(a, b, lane, lanes)
    } else if const { A::WIDEST >= 4 && B::WIDEST >= 4 } {
        in_runs::<F, A, B, 4, 4>(a, b, lane, lanes)
    } else {
        in_runs::<F, A, B, 2, 4>(a, b, lane, lanes)
    }
}

#[cfg_attr(gpu, inline(always))]
fn in_runs<F: Float, A, B, const N: usize, const BATCH: usize>(
    a: A,
    b: B,
    lane: u32,
    lanes: u32,
) -> F
where
    A: Source<Element: Numeric<Wide = F>>,
    B: Source<Element: Numeric<Wide = F>>,
{
    let len = a.extent().1;
    let wide = if is_aligned::<A, N>(a) && is_aligned::<B, N>(b) { len / N } else { 0 };
    let (mut runs, mut sum) = (Indices::new(lane, lanes, wide), F::zeroed());
    // SAFETY: a whole run of each, of memory that is aligned for it. Both have loads of `N`.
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
