//! The elementary functions of `f32`, in `f32` arithmetic and with no table. `libm`'s go through `f64` and arrays,
//! which a card keeps in local memory. Of `f64` there is only the exponential.
//!
//! Each reduces its operand to a short range, where a polynomial serves. But for Taylor's in [`exp`], these are
//! minimax fits of the relative error, good to a tenth of an ulp.

use crate::instr::{self, each_below, fma_f32 as fma};
use core::{f32::consts as narrow, f64::consts as wide};

/// A small number added to this is rounded to a whole one, which is left in the low bits of the sum.
const SHIFT: f32 = (3 << 22) as f32;

/// What an `f32` cannot hold of `value`.
const fn rest(value: f64) -> f32 {
    (value - value as f32 as f64) as f32
}

/// The coefficients begin with the constant.
#[inline(always)]
fn horner<T: Copy, const N: usize>(fma: impl Fn(T, T, T) -> T, x: T, coefficients: [T; N]) -> T {
    let mut sum = coefficients[N - 1];
    each_below!(step in N - 1 => sum = fma(sum, x, coefficients[N - 2 - step]));
    sum
}

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    horner(fma, x, coefficients)
}

/// `value · 2ⁿ`, where `shifted` is `n + SHIFT`. 2ⁿ may be out of range, so it comes in two halves.
#[inline(always)]
fn scaled(value: f32, shifted: f32) -> f32 {
    let n = shifted.to_bits().wrapping_sub(SHIFT.to_bits()) as i32;
    let power = |n: i32| f32::from_bits((n.wrapping_add(127) as u32) << 23);
    value * power(n >> 1) * power(n - (n >> 1))
}

/// With the same bits on every machine.
#[inline(always)]
pub(super) fn exp(x: f32) -> f32 {
    // Past these the result is zero or infinite. A NaN stays.
    let x = x.clamp(-104.0, 89.0);
    // x = n·ln 2 + r, with |r| ≤ ln 2 / 2.
    let shifted = fma(x, narrow::LOG2_E, SHIFT);
    let r = fma(SHIFT - shifted, const { rest(wide::LN_2) }, fma(SHIFT - shifted, narrow::LN_2, x));
    let series = [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    scaled(polynomial(r, series), shifted)
}

/// As [`exp`] in half the instructions, as the card's own power of two stands for the series.
#[inline(always)]
#[allow(
    clippy::manual_clamp,
    reason = "`clamp` takes more instructions, to keep a NaN that `r` keeps"
)]
pub(super) fn quick_exp(x: f32) -> f32 {
    // x·log₂ e = n + r. The low bits of `shifted` are the exponent field of 2ⁿ, which is kept normal.
    let shifted = fma(x, narrow::LOG2_E, SHIFT + 127.0).max(SHIFT + 1.0).min(SHIFT + 254.0);
    let r = fma(x, const { rest(wide::LOG2_E) }, fma(x, narrow::LOG2_E, SHIFT + 127.0 - shifted));
    instr::rough_exp2(r) * f32::from_bits(shifted.to_bits() << 23)
}

/// [`exp`] for `f64`. `libm`'s has a division and branches, which keep a thread from working on two at once.
#[inline(always)]
pub(super) fn wide_exp(x: f64) -> f64 {
    const SHIFT: f64 = (3u64 << 51) as f64;
    const REST_OF_LN_2: f64 = 2.319_046_813_846_299_6e-17;
    const SERIES: [f64; 14] = {
        let (mut series, mut factorial, mut k) = ([1.0; 14], 1.0, 1);
        while k < 14 {
            factorial *= k as f64;
            (series[k], k) = (1.0 / factorial, k + 1);
        }
        series
    };
    let (fma, x) = (instr::fma_f64, x.clamp(-746.0, 710.0));
    let shifted = fma(x, wide::LOG2_E, SHIFT);
    let r = fma(SHIFT - shifted, REST_OF_LN_2, fma(SHIFT - shifted, wide::LN_2, x));
    let (n, power) =
        (shifted.to_bits() as i32, |n: i32| f64::from_bits((n.wrapping_add(1023) as u64) << 52));
    horner(fma, r, SERIES) * power(n >> 1) * power(n - (n >> 1))
}

#[inline(always)]
fn is_positive_and_finite(x: f32) -> bool {
    x.to_bits().wrapping_sub(1) < f32::MAX.to_bits()
}

/// A positive `x` as `2ⁿ · (1 + f)`, with `1 + f` from √½ to √2: `(n, f)`.
#[inline(always)]
fn split(x: f32) -> (f32, f32) {
    const UNIT: f32 = (1 << 23) as f32;
    let (normal, bias) = if x < f32::MIN_POSITIVE { (x * UNIT, -23.0) } else { (x, 0.0) };
    let exponent = normal.to_bits().wrapping_sub(narrow::FRAC_1_SQRT_2.to_bits()) & 0xff80_0000;
    let near_one = f32::from_bits(normal.to_bits().wrapping_sub(exponent));
    (fma(exponent as i32 as f32, 1.0 / UNIT, bias), near_one - 1.0)
}

/// The logarithm in the base in which those of e and 2 are the two constants.
#[inline(always)]
pub(super) fn logarithm(x: f32, of_e: f32, of_two: f32) -> f32 {
    // ln(1 + f) = f + f² · tail(f)
    let mut tail = [
        -0.49999988,
        0.33333325,
        -0.250016,
        0.20002,
        -0.16608763,
        0.14181219,
        -0.13244689,
        0.12908499,
        -0.07622862,
    ];
    each_below!(index in 9 => tail[index] *= of_e);
    let (n, f) = split(x);
    let result = fma(n, of_two, fma(f, of_e, f * f * polynomial(f, tail)));
    // What is left has the same logarithm in every base. The product keeps a negative subnormal from counting as 0.
    if is_positive_and_finite(x) { result } else { instr::rough_log2(x * f32::MAX) }
}

#[inline(always)]
pub(super) fn tanh(x: f32) -> f32 {
    let (size, square) = (x.abs(), x * x);
    // Near zero this subtraction would cancel.
    let power = instr::rough_exp2(size * (2.0 * narrow::LOG2_E));
    let far = fma(-2.0, instr::rough_recip(power + 1.0), 1.0);
    let tail = [-0.3333328, 0.13331409, -0.053736918, 0.020629836, -0.005694468];
    let near = fma(size, square * polynomial(square, tail), size);
    if size < 0.625 { near } else { far }.copysign(x)
}

/// An angle as whole quarter turns, of which the low two bits count, and a rest within about ±π/4.
#[derive(Clone, Copy)]
pub(super) struct Angle {
    quarters: u32,
    rest: f32,
}

#[gridsync_macros::inlined]
impl Angle {
    pub(super) fn of(x: f32) -> Self {
        let shifted = fma(x, narrow::FRAC_2_PI, SHIFT);
        let whole = shifted - SHIFT;
        // π/2 in three parts. All are positive, so that −0 stays.
        const FIRST: f32 = f32::from_bits(narrow::FRAC_PI_2.to_bits() - 1);
        let rest = fma(whole, -5.390303e-15, fma(whole, -7.5497894e-8, fma(whole, -FIRST, x)));
        if x.abs() >= 65536.0 {
            instr::rarely();
            if x.is_finite() {
                return Self::of_large(x);
            }
        }
        Self { quarters: shifted.to_bits(), rest }
    }

    /// Payne and Hanek's method. For `x = m · 2ᵉ`, only 96 bits of 2/π matter to `x · 2/π` modulo 4: higher ones
    /// add whole turns, and lower ones too little.
    fn of_large(x: f32) -> Self {
        // 2²²⁴ · 2/π, lowest word first.
        const WORDS: [u64; 4] =
            [0x3c43_9041_fe51_63ab, 0xf534_ddc0_db62_9599, 0x4e44_1529_fc27_57d1, 0xa2f9_836e];
        let (m, e) = ((x.to_bits() & 0x7f_ffff) | 1 << 23, (x.to_bits() >> 23 & 0xff) as i32 - 150);
        let dropped = (130 - e) as u32;
        let (a, b, c) = match dropped / 64 {
            0 => (WORDS[0], WORDS[1], WORDS[2]),
            1 => (WORDS[1], WORDS[2], WORDS[3]),
            _ => (WORDS[2], WORDS[3], 0),
        };
        let window = |low: u64, high: u64| low >> (dropped % 64) | high << 1 << (63 - dropped % 64);
        let (low, high, m) = (window(a, b), window(b, c), u64::from(m));
        // Quarter turns, with 62 bits after the point.
        let turns = ((m * (low & 0xffff_ffff)) >> 32) + m * (low >> 32);
        let turns = turns.wrapping_add(m.wrapping_mul(high) << 32);
        let turns = if x < 0.0 { turns.wrapping_neg() } else { turns };
        let rest = (turns << 2) as i64 as f64 * const { wide::FRAC_PI_2 / (1u128 << 64) as f64 };
        Self { quarters: (turns.wrapping_add(1 << 61) >> 62) as u32, rest: rest as f32 }
    }

    pub(super) fn sin(self) -> f32 {
        let (r, square) = (self.rest, self.rest * self.rest);
        let tail = polynomial(square, [-0.16666654, 0.008332106, -0.00019507846]);
        // The cube of −0 is made +0, so that the sine is −0.
        let sin = fma(fma(r, square, 0.0), tail, r);
        let cos = polynomial(square, [1.0, -0.5, 0.041666646, -0.0013887304, 0.000024431201]);
        let size = if self.quarters & 1 == 0 { sin } else { cos };
        f32::from_bits(size.to_bits() ^ (self.quarters & 2) << 30)
    }

    pub(super) fn cos(self) -> f32 {
        Self { quarters: self.quarters.wrapping_add(1), ..self }.sin()
    }
}

/// `log₂ x` as the sum of two floats, as a power multiplies its error by up to 128.
#[inline(always)]
fn long_log2(x: f32) -> (f32, f32) {
    const SLOPE: f32 = 2.0 * narrow::LOG2_E;
    let (n, f) = split(x);
    // log₂(1 + f) = u · (SLOPE + bend(u)), where u = f / (2 + f).
    let recip = instr::rough_recip(2.0 + f);
    let u = f * recip;
    let u_rest = fma(-u, f, fma(-2.0, u, f)) * recip;
    let bend = u * u * polynomial(u * u, [0.9617967, 0.5770788, 0.41192728, 0.33648974]);
    let high = fma(u, SLOPE, n);
    let low = fma(u, const { rest(2.0 * wide::LOG2_E) }, fma(u, SLOPE, n - high));
    let low = fma(u, bend, fma(u_rest, fma(3.0, bend, SLOPE), low));
    (high + low, low - (high + low - high))
}

#[inline(always)]
pub(super) fn pow(x: f32, y: f32) -> f32 {
    let (high, low) = long_log2(x.abs());
    // y · log₂|x| = n + r, with |r| ≤ ½.
    let (exponent, shifted) = (y * high, fma(y, high, SHIFT));
    let r = fma(y, low, fma(y, high, SHIFT - shifted));
    let series =
        [1.0, narrow::LN_2, 0.24022648, 0.055503596, 0.009618499, 0.001339097, 0.0001532931];
    let extreme = if exponent > 0.0 { f32::INFINITY } else { 0.0 };
    let size =
        if exponent.abs() < 160.0 { scaled(polynomial(r, series), shifted) } else { extreme };
    if is_positive_and_finite(x) && y.is_finite() {
        return size;
    }
    instr::rarely();
    // The cases of C's `pow`.
    let is_whole = |y: f32| instr::floor_f32(y) == y;
    if y == 0.0 || x == 1.0 || (x == -1.0 && y.is_infinite()) {
        return 1.0;
    }
    if x.is_nan() || y.is_nan() || (is_positive_and_finite(-x) && !is_whole(y)) {
        return f32::NAN;
    }
    let size = if is_positive_and_finite(x.abs()) { size } else { extreme };
    if is_whole(y) && !is_whole(y * 0.5) { size.copysign(x) } else { size }
}
