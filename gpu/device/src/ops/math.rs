//! Floating-point functions that `core` lacks. Any thread calls them alone. The `libm` crate has others.

use crate::instr;
use core::{
    f32, f64,
    ops::{Add, Div, Mul, Neg, Sub},
};

mod sealed {
    pub trait Float {
        fn square_root(self) -> Self;
        fn fused(self, y: Self, z: Self) -> Self;
        fn exponential(self) -> Self;
        fn logarithm(self) -> Self;
        fn down(self) -> Self;
        fn nearest(self) -> Self;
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
    ($type:ty, $sqrt:ident, $fma:ident, $exp:path, $ln:ident, $floor:ident) => {
        impl sealed::Float for $type {
            #[inline(always)]
            fn square_root(self) -> Self {
                instr::$sqrt(self)
            }

            #[inline(always)]
            fn fused(self, y: Self, z: Self) -> Self {
                instr::$fma(self, y, z)
            }

            #[inline(always)]
            fn exponential(self) -> Self {
                $exp(self)
            }

            #[inline(always)]
            fn logarithm(self) -> Self {
                libm::$ln(self)
            }

            #[inline(always)]
            fn down(self) -> Self {
                instr::$floor(self)
            }

            #[inline(always)]
            fn nearest(self) -> Self {
                // The float just below a half: adding a whole half would carry that one up to 1.
                (self.abs() + (0.5 - Self::EPSILON / 4.0)).down().copysign(self)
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

float!(f32, sqrt_f32, fma_f32, exp_f32, logf, floor_f32);
float!(f64, sqrt_f64, fma_f64, libm::exp, log, floor_f64);

/// `libm`'s has a division and several branches, which on a card cost more than loading the operand.
#[inline(always)]
fn exp_f32(x: f32) -> f32 {
    // Past these the result is zero or infinite. A NaN stays.
    let x = x.clamp(-104.0, 89.0);
    // x = n·ln 2 + r, with |r| ≤ ln 2 / 2. The shift leaves n in the low bits of a float.
    const SHIFT: f32 = (3 << 22) as f32;
    const LN_2_REST: f32 = (f64::consts::LN_2 - f32::consts::LN_2 as f64) as f32;
    let shifted = fma(x, f32::consts::LOG2_E, SHIFT);
    let r = fma(SHIFT - shifted, LN_2_REST, fma(SHIFT - shifted, f32::consts::LN_2, x));
    // Taylor's series, whose next term is a tenth of an ulp.
    let high = fma(fma(fma(1.0 / 5040.0, r, 1.0 / 720.0), r, 1.0 / 120.0), r, 1.0 / 24.0);
    let series = fma(fma(fma(fma(high, r, 1.0 / 6.0), r, 0.5), r, 1.0), r, 1.0);
    // 2ⁿ may be out of range, so it comes in two halves.
    let n = shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32;
    let power = |n: i32| f32::from_bits((n.wrapping_add(127) as u32) << 23);
    series * power(n >> 1) * power(n - (n >> 1))
}

/// The square root, correctly rounded.
#[inline(always)]
pub fn sqrt<T: Float>(x: T) -> T {
    x.square_root()
}

/// `x * y + z`, rounded once. One back end fuses that expression by itself and the other does not,
/// so write `fma` where the bits must agree.
#[inline(always)]
pub fn fma<T: Float>(x: T, y: T, z: T) -> T {
    x.fused(y, z)
}

/// e to the power `x`, within 2 ulp. The last bit of an `f64` can differ between back ends.
#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    x.exponential()
}

/// e to the power `x`, in two instructions. Within about 2 + 1.2·|x| ulp, and zero where the result would be
/// subnormal. The simulator's last bits differ from a card's.
#[inline(always)]
pub fn fast_exp(x: f32) -> f32 {
    instr::rough_exp2(x * f32::consts::LOG2_E)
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

/// The natural logarithm, within 2 ulp. The last bit can differ between back ends.
#[inline(always)]
pub fn ln<T: Float>(x: T) -> T {
    x.logarithm()
}

/// The largest whole number that is not above `x`.
#[inline(always)]
pub fn floor<T: Float>(x: T) -> T {
    x.down()
}

/// The smallest whole number that is not below `x`.
#[inline(always)]
pub fn ceil<T: Float>(x: T) -> T {
    -floor(-x)
}

/// The nearest whole number. A half goes away from zero.
#[inline(always)]
pub fn round<T: Float>(x: T) -> T {
    x.nearest()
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
}
