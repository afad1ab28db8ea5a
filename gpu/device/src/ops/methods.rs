//! The float methods that `std` has and `core` lacks, for the GPU's build. In the host's they are `std`'s, as this
//! crate links it. They are inherent here too, so a kernel needs no import, and names resolve alike in both builds.

use super::{
    elementary::{self, Angle},
    math,
};
use core::f32::consts::{LOG10_2, LOG10_E};

macro_rules! methods {
    ($type:ident, |$x:ident| $([$($kind:tt)*] $name:ident($($operand:ident: $of:ty),*) -> $result:ty = $body:expr;)*) => {
        impl $type {$(
            #[doc = concat!("As `std`'s `", stringify!($type), "::", stringify!($name), "`.")]
            #[rustc_allow_incoherent_impl]
            #[inline(always)]
            pub $($kind)* $name(self, $($operand: $of),*) -> $result {
                let $x = self;
                $body
            }
        )*}
    };
}

macro_rules! of_both_types {
    ($($type:ident),*) => {$(
        methods! { $type, |x|
            [const fn] floor() -> Self = core::$type::math::floor(x);
            [const fn] ceil() -> Self = core::$type::math::ceil(x);
            [const fn] round() -> Self = core::$type::math::round(x);
            [const fn] round_ties_even() -> Self = core::$type::math::round_ties_even(x);
            [const fn] trunc() -> Self = core::$type::math::trunc(x);
            [const fn] fract() -> Self = core::$type::math::fract(x);
            [const fn] mul_add(y: Self, z: Self) -> Self = core::$type::math::mul_add(x, y, z);
            [fn] div_euclid(y: Self) -> Self = core::$type::math::div_euclid(x, y);
            [fn] rem_euclid(y: Self) -> Self = core::$type::math::rem_euclid(x, y);
            [fn] sqrt() -> Self = core::$type::math::sqrt(x);
            [fn] powi(n: i32) -> Self = {
                // By squaring, as the host does.
                let (mut square, mut product, mut left) = (x, 1.0, n.unsigned_abs());
                while left != 0 {
                    product *= if left % 2 == 1 { square } else { 1.0 };
                    (square, left) = (square * square, left / 2);
                }
                if n < 0 { 1.0 / product } else { product }
            };
            [fn] powf(y: Self) -> Self = math::pow(x, y);
            [fn] exp2() -> Self = math::exp2(x);
            [fn] ln() -> Self = math::ln(x);
            [fn] log(base: Self) -> Self = x.ln() / base.ln();
            [fn] log2() -> Self = math::log2(x);
            [fn] sin() -> Self = math::sin(x);
            [fn] cos() -> Self = math::cos(x);
            [fn] tanh() -> Self = math::tanh(x);
            [fn] abs_sub(y: Self) -> Self = libm::Libm::<Self>::fdim(x, y);
            [fn] cbrt() -> Self = libm::Libm::<Self>::cbrt(x);
            [fn] hypot(y: Self) -> Self = libm::Libm::<Self>::hypot(x, y);
            [fn] asin() -> Self = libm::Libm::<Self>::asin(x);
            [fn] acos() -> Self = libm::Libm::<Self>::acos(x);
            [fn] atan() -> Self = libm::Libm::<Self>::atan(x);
            [fn] atan2(y: Self) -> Self = libm::Libm::<Self>::atan2(x, y);
            [fn] exp_m1() -> Self = libm::Libm::<Self>::expm1(x);
            [fn] ln_1p() -> Self = libm::Libm::<Self>::log1p(x);
            [fn] sinh() -> Self = libm::Libm::<Self>::sinh(x);
            [fn] cosh() -> Self = libm::Libm::<Self>::cosh(x);
            [fn] asinh() -> Self = libm::Libm::<Self>::asinh(x);
            [fn] acosh() -> Self = if x < 1.0 { Self::NAN } else { libm::Libm::<Self>::acosh(x) };
            [fn] atanh() -> Self = libm::Libm::<Self>::atanh(x);
        }
    )*};
}
of_both_types!(f32, f64);

methods! { f32, |x|
    [fn] exp() -> Self = elementary::quick_exp(x);
    [fn] log10() -> Self = elementary::logarithm(x, LOG10_E, LOG10_2);
    [fn] sin_cos() -> (Self, Self) = {
        let angle = Angle::of(x);
        (angle.sin(), angle.cos())
    };
    [fn] tan() -> Self = {
        let (sin, cos) = x.sin_cos();
        sin / cos
    };
}

methods! { f64, |x|
    [fn] exp() -> Self = math::exp(x);
    [fn] log10() -> Self = libm::log10(x);
    [fn] sin_cos() -> (Self, Self) = libm::sincos(x);
    [fn] tan() -> Self = libm::tan(x);
}
