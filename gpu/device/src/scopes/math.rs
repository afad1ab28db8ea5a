//! Floating-point functions that `core` lacks. Any thread calls them alone. The `libm` crate has others.

use crate::instr;
use core::ops::{Add, Div, Mul, Neg, Sub};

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
    + crate::Scalar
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
    ($type:ty, $sqrt:ident, $fma:ident, $exp:ident, $ln:ident, $floor:ident) => {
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
                libm::$exp(self)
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

float!(f32, sqrt_f32, fma_f32, expf, logf, floor_f32);
float!(f64, sqrt_f64, fma_f64, exp, log, floor_f64);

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

/// e to the power `x`, within 2 ulp. The last bit can differ between back ends.
#[inline(always)]
pub fn exp<T: Float>(x: T) -> T {
    x.exponential()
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
