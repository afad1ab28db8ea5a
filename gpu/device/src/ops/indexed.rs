//! Where the largest or the smallest value is.

use super::{Operator, Scalar, extremes::Contender, scalar::is_nan, words};
use crate::instr::Arithmetic;
use bytemuck::{Pod, Zeroable};

/// A value and its position, for [`ArgMax`] and [`ArgMin`].
#[repr(C, packed(4))]
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Indexed<T: Scalar> {
    /// The value.
    pub value: T,
    /// Its position.
    pub index: u64,
}

// SAFETY: both fields are `Pod`, and a scalar has 4 or 8 bytes, so packing to 4 leaves no padding.
unsafe impl<T: Scalar> Zeroable for Indexed<T> {}
// SAFETY: as above.
unsafe impl<T: Scalar> Pod for Indexed<T> {}

/// The largest [`Indexed`] value. A NaN beats every number; among equals, the lowest index wins.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgMax;

/// The smallest [`Indexed`] value. A NaN beats every number; among equals, the lowest index wins.
#[derive(Clone, Copy, Debug, Default)]
pub struct ArgMin;

#[gridsync_macros::inlined]
impl<T: Scalar> Operator<Indexed<T>> for ArgMax {
    fn combine(self, a: Indexed<T>, b: Indexed<T>) -> Indexed<T> {
        winner(a, b, |x, y| x > y)
    }

    fn neutral(self) -> Option<Indexed<T>> {
        Some(Indexed { value: T::neutral(Arithmetic::Max), index: u64::MAX })
    }

    fn in_one_step(self, own: Indexed<T>) -> Option<Indexed<T>> {
        winner_of_warp(Arithmetic::Max, own)
    }
}

#[gridsync_macros::inlined]
impl<T: Scalar> Operator<Indexed<T>> for ArgMin {
    fn combine(self, a: Indexed<T>, b: Indexed<T>) -> Indexed<T> {
        winner(a, b, |x, y| x < y)
    }

    fn neutral(self) -> Option<Indexed<T>> {
        Some(Indexed { value: T::neutral(Arithmetic::Min), index: u64::MAX })
    }

    fn in_one_step(self, own: Indexed<T>) -> Option<Indexed<T>> {
        winner_of_warp(Arithmetic::Min, own)
    }
}

#[inline(always)]
fn winner<T: Scalar>(a: Indexed<T>, b: Indexed<T>, better: impl Fn(T, T) -> bool) -> Indexed<T> {
    // No branches: a reduction has one of these after each shuffle.
    let beats = |x, y| better(x, y) | is_nan(x) & !is_nan(y);
    let first = beats(a.value, b.value) | !beats(b.value, a.value) & (a.index <= b.index);
    Indexed {
        value: if first { a.value } else { b.value },
        index: if first { a.index } else { b.index },
    }
}

#[inline(always)]
fn winner_of_warp<T: Scalar>(end: Arithmetic, own: Indexed<T>) -> Option<Indexed<T>> {
    let mut lane = Contender::new()?;
    // Adding +0 makes the two zeros equal. So the winner's own bits come last.
    lane.best(end, own.value.apply(Arithmetic::Add, T::zeroed()));
    let index = lane.best(Arithmetic::Min, own.index);
    let value = words::assemble(|word| lane.best(Arithmetic::Max, words::word(own.value, word)));
    Some(Indexed { value, index })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_neutral_element_never_wins() {
        for value in [f32::NEG_INFINITY, -0.0, 3.0, f32::INFINITY] {
            let some = Indexed { value, index: 7 };
            let (low, high) = (ArgMax.neutral().unwrap(), ArgMin.neutral().unwrap());
            assert_eq!([ArgMax.combine(some, low), ArgMax.combine(low, some)], [some; 2]);
            assert_eq!([ArgMin.combine(some, high), ArgMin.combine(high, some)], [some; 2]);
        }
    }
}
