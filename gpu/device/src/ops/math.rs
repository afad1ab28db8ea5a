//! Floating-point functions. Any thread calls them alone.
//!
//! `std`'s methods, such as `x.sqrt()`, work in a kernel too. The functions here also serve generic code and
//! rust-cuda, and the `fast_` ones trade accuracy for one or two instructions. An error in *ulp* is counted in steps
//! between neighbouring floats, from the exact result. But for the exponential, those of `f64` come from the `libm`
//! crate, and their last bit can differ between back ends.

use super::elementary::{self, Angle};
use crate::instr;
use core::{
    f32::consts::{LN_2, LOG2_E},
    ops::{Add, Div, Mul, Neg, Sub},
};

mod sealed {
    pub trait Float: Sized {
        /// Whichever of the two forms is this type's.
        fn by_width<const N: usize>(
            operands: [Self; N],
            narrow: impl FnOnce([f32; N]) -> f32,
            wide: impl FnOnce([f64; N]) -> f64,
        ) -> Self;
    }
}

/// `f32` or `f64`.
pub trait Float:
    sealed::Float
    + super::Scalar
    + From<f32>
    + Into<f64>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    /// The nearest value to `x`.
    fn from_f64(x: f64) -> Self;
}

macro_rules! float {
    ($type:ty, |$narrow:pat_param, $wide:pat_param| $chosen:ident) => {
        impl sealed::Float for $type {
            #[inline(always)]
            fn by_width<const N: usize>(
                operands: [Self; N],
                $narrow: impl FnOnce([f32; N]) -> f32,
                $wide: impl FnOnce([f64; N]) -> f64,
            ) -> Self {
                $chosen(operands)
            }
        }

        impl Float for $type {
            #[inline(always)]
            fn from_f64(x: f64) -> Self {
                x as Self
            }
        }
    };
}

float!(f32, |narrow, _| narrow);
float!(f64, |_, wide| wide);

/// Makes a function of each entry, from its form for `f32` and its form for `f64`.
macro_rules! functions {
    ($($(#[$doc:meta])* $name:ident($($operand:ident),+) = $narrow:expr, $wide:expr;)*) => {$(
        $(#[$doc])*
        #[inline(always)]
        pub fn $name<T: Float>($($operand: T),+) -> T {
            T::by_width(
                [$($operand),+],
                #[inline(always)]
                |[$($operand),+]| $narrow,
                #[inline(always)]
                |[$($operand),+]| $wide,
            )
        }
    )*};
}

functions! {
    /// The square root, correctly rounded.
    sqrt(x) = instr::sqrt_f32(x), instr::sqrt_f64(x);
    /// `x * y + z`, rounded once. One back end fuses that expression by itself and the other does not,
    /// so write `fma` where the bits must agree.
    fma(x, y, z) = instr::fma_f32(x, y, z), instr::fma_f64(x, y, z);
    /// e to the power `x`, within 2 ulp, with the same bits on a card as on the simulator.
    exp(x) = elementary::exp(x), elementary::wide_exp(x);
    /// The same within 4 ulp, in a third of the instructions for an `f32`, whose last bits then differ on the simulator. It
    /// is what `x.exp()` does on a card.
    quick_exp(x) = elementary::quick_exp(x), elementary::wide_exp(x);
    /// 2 to the power `x`, within 3 ulp. The simulator's last bits of an `f32` differ from a card's.
    exp2(x) = instr::exp2_f32(x), libm::exp2(x);
    /// The natural logarithm, within 2 ulp. An `f32` has the same bits on a card as on the simulator.
    ln(x) = elementary::logarithm(x, 1.0, LN_2), libm::log(x);
    /// The logarithm in base 2, within 2 ulp. An `f32` has the same bits on a card as on the simulator.
    log2(x) = elementary::logarithm(x, LOG2_E, 1.0), libm::log2(x);
    /// `x` to the power `y`, within 4 ulp, and with the special cases of `std`'s `powf`. The simulator's last bits
    /// of an `f32` can differ from a card's.
    pow(x, y) = elementary::pow(x, y), libm::pow(x, y);
    /// The sine of `x` radians, within 2 ulp for any `x`. An `f32` has the same bits on a card as on the simulator.
    sin(x) = Angle::of(x).sin(), libm::sin(x);
    /// The cosine, as [`sin`].
    cos(x) = Angle::of(x).cos(), libm::cos(x);
    /// The hyperbolic tangent, within 2 ulp. The simulator's last bits of an `f32` can differ from a card's.
    tanh(x) = elementary::tanh(x), libm::tanh(x);
    /// The largest whole number that is not above `x`.
    floor(x) = instr::floor_f32(x), instr::floor_f64(x);
    /// The nearest whole number. A half goes away from zero.
    // The float just below a half is added: a whole half would carry that one up to 1.
    round(x) = floor(x.abs() + (0.5 - f32::EPSILON / 4.0)).copysign(x),
        floor(x.abs() + (0.5 - f64::EPSILON / 4.0)).copysign(x);
}

/// The smallest whole number that is not below `x`.
#[inline(always)]
pub fn ceil<T: Float>(x: T) -> T {
    -floor(-x)
}

/// e to the power `x`, in two instructions. Within about 2 + 1.2·|x| ulp, and zero where the result would be
/// subnormal. The simulator's last bits differ from a card's.
#[inline(always)]
pub fn fast_exp(x: f32) -> f32 {
    instr::rough_exp2(x * LOG2_E)
}

/// One over `x`, in one instruction. Within 1 ulp; the simulator's last bit can differ from a card's. A subnormal
/// `x` counts as zero, and a result that would be subnormal is zero.
#[inline(always)]
pub fn fast_recip(x: f32) -> f32 {
    instr::rough_recip(x)
}

/// One over the square root, in one instruction. Within 2 ulp; the simulator's last bit can differ from a card's.
#[inline(always)]
pub fn rsqrt(x: f32) -> f32 {
    instr::rough_rsqrt(x)
}

/// 2 to the power `x`, in one instruction. As [`exp2`], but zero where the result would be subnormal.
#[inline(always)]
pub fn fast_exp2(x: f32) -> f32 {
    instr::rough_exp2(x)
}

/// The logarithm in base 2, in one instruction. Within 2⁻²¹ times the larger of 1 and the result's size. A subnormal
/// `x` counts as zero. The simulator's last bits differ from a card's, as for all that follow.
#[inline(always)]
pub fn fast_log2(x: f32) -> f32 {
    instr::rough_log2(x)
}

/// The natural logarithm, in two instructions. Otherwise as [`fast_log2`].
#[inline(always)]
pub fn fast_ln(x: f32) -> f32 {
    fast_log2(x) * LN_2
}

/// `fast_exp2(y * fast_log2(x))`, so for a positive `x` alone. The relative error is within
/// 2⁻²¹ · (1 + |y| · max(1, |log₂ x|)).
#[inline(always)]
pub fn fast_pow(x: f32, y: f32) -> f32 {
    fast_exp2(y * fast_log2(x))
}

/// The sine, in two instructions. Within 2⁻²⁰ from −π to π. Beyond that the error grows in proportion to `x`.
#[inline(always)]
pub fn fast_sin(x: f32) -> f32 {
    instr::rough_sin(x)
}

/// The cosine, as [`fast_sin`].
#[inline(always)]
pub fn fast_cos(x: f32) -> f32 {
    instr::rough_cos(x)
}

/// The hyperbolic tangent, in one instruction. The relative error is within 2⁻¹⁰.
#[inline(always)]
pub fn fast_tanh(x: f32) -> f32 {
    instr::rough_tanh(x)
}

#[cfg(test)]
mod tests {
    use super::exp;

    #[test]
    fn exp_is_within_an_ulp_for_floats_of_every_size() {
        let edges = [f32::INFINITY, f32::NEG_INFINITY, 0.0, 88.72283, 88.72284, -103.97, -103.98];
        for x in (0..u32::MAX).step_by(509).map(f32::from_bits).chain(edges) {
            let (actual, expected) = (exp(x), f64::from(x).exp() as f32);
            let close = actual.to_bits().abs_diff(expected.to_bits()) <= 1;
            assert!(
                if x.is_nan() { actual.is_nan() } else { close },
                "{x}: {actual}, not {expected}"
            );
        }
    }

    #[test]
    fn exp_is_within_an_ulp_for_doubles_too() {
        let any = (0..u64::MAX).step_by(0x1234_5678_9abd).map(f64::from_bits);
        let in_range = (0..1_000_000).map(|i| f64::from(i) * 0.001_46 - 748.0);
        for x in any.chain(in_range).chain([f64::INFINITY, f64::NEG_INFINITY, 709.782_712_893_384])
        {
            let close = exp(x).to_bits().abs_diff(x.exp().to_bits()) <= 1;
            assert!(
                if x.is_nan() { exp(x).is_nan() } else { close },
                "{x}: {}, not {}",
                exp(x),
                x.exp()
            );
        }
    }
}
