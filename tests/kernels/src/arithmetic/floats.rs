//! The operations of `f32` and `f64`.

use super::{answer::Signed, number};
use gridsync_device::math;

macro_rules! floats {
    ($($type:ident $bits:ty),*) => {$(
        number! { $type, |bits| $type::from_bits(bits as $bits), |a, b, c, n|
            a + b, a - b, a * b, a / b, a % b,
            a * 0.1, a / 3.0, a / 4.0, 1.0 / a, a % 3.0, a % 0.5, 1.0 % a, 0.0 - a, a * 0.0,
            // Neither is fused.
            a * b + c, c - a * b,
            a.rem_euclid(b), a.div_euclid(b), a.sqrt(), a.mul_add(b, c), a.powi(n as i8 as i32), a.powi(3),
            a.floor(), a.ceil(), a.round(), a.round_ties_even(), a.trunc(), a.fract(),
            Signed(-a), Signed(a.abs()), Signed(-a.abs()), Signed(a.copysign(b)),
            Signed(a.copysign(1.0)), Signed(a.copysign(-1.0)), Signed(b.copysign(-a)),
            Signed(if n % 2 == 0 { -a } else { b.abs() }),
            (-a).to_bits(), a.abs().to_bits(), (-a).total_cmp(&b), a.total_cmp(&b),
            -a * b, a.abs() + b, a.signum(), a.recip(), a.to_degrees(), a.to_radians(), a.midpoint(b),
            // Of two zeros either may be given, and the sum makes them one.
            a.min(b) + 0.0, a.max(b) + 0.0, a.max(b).max(c) + 0.0,
            if a < b { a } else { b }, if a > b { a } else { b }, if a < 0.0 { 0.0 } else { a },
            (b <= c).then(|| a.clamp(b, c)), a.clamp(0.0, 1.0), a.clamp(-1.0, 1.0),
            a.next_up(), a.next_down(), a.classify(),
            a.is_nan(), a.is_infinite(), a.is_finite(), a.is_normal(), a.is_subnormal(),
            a.is_sign_positive(), a.is_sign_negative(),
            $type::from_be_bytes(a.to_le_bytes()), $type::from(a < b),
            a as i32 as $type, a as u64 as $type, a as f32 as f64,
            // SAFETY: the type holds it.
            (a.abs() < 2e9).then(|| unsafe { a.to_int_unchecked::<i32>() }),
            // SAFETY: the type holds it.
            (a.abs() < 1e38).then(|| unsafe { a.to_int_unchecked::<i128>() }),
            math::sqrt(a), math::fma(a, b, c), math::floor(a), math::ceil(a), math::round(a),
            math::exp(a), math::ln(a), math::log2(a), math::sin(a), math::cos(a),
        }
    )*};
}
floats!(f32 u32, f64 u64);
