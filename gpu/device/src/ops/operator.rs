//! The trait that reductions take, and sum, minimum and maximum.

use super::{Scalar, extremes::Contender, words};
use crate::instr::{self, Arithmetic, Number, each_below, position};

/// A way to combine two values. Any closure `|a: T, b: T| -> T` that is `Copy` is one.
///
/// It should be associative and commutative, up to rounding, and needs no identity. The order of
/// the combinations depends on the launch shape alone, so a result has the same bits in every
/// thread and on every run. `T` is `Pod` and at most 32 bytes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot combine values of type `{T}`",
    note = "`Sum`, `Min` and `Max` take i32, u32, i64, u64, isize, usize, f32 and f64, arrays of those, and with the feature `half`, f16 and bf16",
    note = "for another type, pass a closure with its types written out: `|a: T, b: T| ...`"
)]
pub trait Operator<T>: Copy {
    /// Whether swapping the two values changes no bit of a finished result.
    #[doc(hidden)]
    const COMMUTES: bool = false;

    /// Whether a collective adds up the values' `to_f32` in its place, and so rounds only once.
    #[doc(hidden)]
    const ADDS_AS_F32: bool = false;

    /// If it is the sum of single numbers, their type.
    #[doc(hidden)]
    const ADDS: Option<Number> = None;

    /// Combines two values. Any thread calls it alone.
    fn combine(self, a: T, b: T) -> T;

    /// The neutral element, if there is one: a value that leaves the bits of any other unchanged, on either
    /// side. It is what a thread with nothing to add passes, and it makes reductions a little faster. A
    /// closure has none.
    ///
    /// ```
    /// use gridsync_device::{Max, Operator};
    ///
    /// assert_eq!(Max.neutral(), Some(f32::NEG_INFINITY));
    /// ```
    #[inline(always)]
    fn neutral(self) -> Option<T> {
        None
    }

    /// The combination over a whole warp, in every lane, if there is a quicker way than five shuffles of each word.
    #[doc(hidden)]
    #[inline(always)]
    fn in_one_step(self, _value: T) -> Option<T> {
        None
    }

    /// A last step on the result.
    #[doc(hidden)]
    #[inline(always)]
    fn finish(self, value: T) -> T {
        value
    }

    #[doc(hidden)]
    fn to_f32(_value: T) -> f32 {
        unreachable!("only with `ADDS_AS_F32`")
    }

    #[doc(hidden)]
    fn from_f32(_sum: f32) -> T {
        unreachable!("only with `ADDS_AS_F32`")
    }
}

impl<T, F: Fn(T, T) -> T + Copy> Operator<T> for F {
    #[inline(always)]
    fn combine(self, a: T, b: T) -> T {
        self(a, b)
    }
}

macro_rules! operators {
    ($($(#[$doc:meta])* $name:ident = $arithmetic:ident;)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default)]
        pub struct $name;

        #[gridsync_macros::inlined]
        impl<T: Scalar> Operator<T> for $name {
            const COMMUTES: bool = true;
            const ADDS: Option<Number> = if matches!(Arithmetic::$arithmetic, Arithmetic::Add) { Some(T::NUMBER) } else { None };

            fn combine(self, a: T, b: T) -> T {
                a.apply(Arithmetic::$arithmetic, b)
            }

            fn neutral(self) -> Option<T> {
                Some(T::neutral(Arithmetic::$arithmetic))
            }

            fn in_one_step(self, value: T) -> Option<T> {
                redux(Arithmetic::$arithmetic, value)
            }

            fn finish(self, value: T) -> T {
                value.canonical()
            }
        }

        /// Element by element.
        #[gridsync_macros::inlined]
        impl<T: Scalar, const N: usize> Operator<[T; N]> for $name {
            const COMMUTES: bool = true;

            fn combine(self, mut a: [T; N], b: [T; N]) -> [T; N] {
                for index in 0..N {
                    a[index] = self.combine(a[index], b[index]);
                }
                a
            }

            fn neutral(self) -> Option<[T; N]> {
                Some([T::neutral(Arithmetic::$arithmetic); N])
            }

            fn in_one_step(self, mut values: [T; N]) -> Option<[T; N]> {
                for index in 0..N {
                    let Some(all) = self.in_one_step(values[index]) else {
                        return (N > 2).then(|| by_halves(values, |a, b| self.combine(a, b)));
                    };
                    values[index] = all;
                }
                Some(values)
            }

            fn finish(self, mut values: [T; N]) -> [T; N] {
                for index in 0..N {
                    values[index] = values[index].canonical();
                }
                values
            }
        }
    )*};
}

operators! {
    /// Addition. Integers wrap, and a collective adds halves as `f32`. A NaN result of a reduction has the bits of `NAN`.
    Sum = Add;
    /// The minimum. **If any value is NaN, the result is NaN**, wherever that value stands; a
    /// reduction gives it the bits of `NAN`. −0 is below +0.
    Min = Min;
    /// The maximum. **If any value is NaN, the result is NaN**, wherever that value stands; a
    /// reduction gives it the bits of `NAN`. +0 is above −0.
    Max = Max;
}

/// `redux.sync` in place of five shuffles, for extremes, and for sums of 32-bit integers.
#[inline(always)]
fn redux<T: Scalar>(arithmetic: Arithmetic, value: T) -> Option<T> {
    if !matches!(arithmetic, Arithmetic::Add) {
        return Some(Contender::new()?.best(arithmetic, value));
    }
    (cfg!(sm_80) && matches!(T::NUMBER, Number::I32 | Number::U32))
        .then(|| T::from_word(instr::redux(arithmetic, T::NUMBER, value.into_word() as u32).into()))
}

/// Combines each element over a whole warp, by the usual tree. At each level, the two lanes of a pair divide the elements that they
/// have between them. For eight that takes 17 shuffles, in place of 40.
#[inline(always)]
fn by_halves<T: Scalar, const N: usize>(mut values: [T; N], combine: impl Fn(T, T) -> T) -> [T; N] {
    let lane = position::thread() % 32;
    let of_lane = |value: T, lane: u32| {
        words::assemble(|index| instr::shuffle_from(u32::MAX, words::word(value, index), lane))
    };
    each_below!(level in 5 => each_below!(index in N => if index % (2 << level) == 0 {
        // An element with no partner stays with both lanes.
        let other = if index + (1 << level) < N { index + (1 << level) } else { index };
        let (low, high, is_low) = (values[index], values[other], lane >> level & 1 == 0);
        let (kept, given) = if is_low { (low, high) } else { (high, low) };
        values[index] = combine(kept, of_lane(given, lane ^ 1 << level));
    }));
    let own = values[0];
    each_below!(index in N => values[index] = of_lane(own, index as u32));
    values
}
