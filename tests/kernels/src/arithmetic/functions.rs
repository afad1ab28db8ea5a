//! The float functions that are not exact, and their bounds.

use core::f64::consts::PI;
use gridsync_device::{Block, Global, Grid, Input, Output, Relaxed, kernel, math};

/// The step between floats at `exact`.
fn ulp(exact: f64) -> f64 {
    let power = f64::from_bits(exact.to_bits() & f64::INFINITY.to_bits());
    power.clamp(SMALLEST, 2f64.powi(127)) * f64::from(f32::EPSILON)
}

/// Lists each function of `x` and `y`, its exact value `e` from the same as `f64`, and the error that it is allowed.
/// With [`ANY`] any result passes.
macro_rules! bounds {
    (|$x:ident, $y:ident, $e:ident| $($ours:expr, $exact:expr, $allowed:expr;)*) => {
        /// The source text of each function that has a bound.
        pub const BOUNDED: &[&str] = &[$(stringify!($ours)),*];

        fn measure(function: usize, $x: f32, $y: f32) -> (f32, f64, f64) {
            let mut passed = 0;
            $(
                passed += 1;
                if function < passed {
                    let ours = $ours;
                    #[allow(unused_variables, reason = "most take one operand")]
                    let ($x, $y) = (f64::from($x), f64::from($y));
                    let $e = $exact;
                    return (ours, $e, $allowed);
                }
            )*
            unreachable!()
        }
    };
}

const ANY: f64 = -1.0;
const SMALLEST: f64 = f32::MIN_POSITIVE as f64;
const BIT_21: f64 = 1.0 / (1 << 21) as f64;

/// For a function that takes a subnormal `value` for zero.
fn unless_tiny(value: f64, allowed: f64) -> f64 {
    if value != 0.0 && value.abs() < 1.001 * SMALLEST { ANY } else { allowed }
}

bounds! { |x, y, e|
    math::exp(x), x.exp(), 2.0 * ulp(e);
    math::quick_exp(x), x.exp(), 4.0 * ulp(e);
    math::exp2(x), x.exp2(), 3.0 * ulp(e);
    math::ln(x), x.ln(), 2.0 * ulp(e);
    math::log2(x), x.log2(), 2.0 * ulp(e);
    math::sin(x), x.sin(), 2.0 * ulp(e);
    math::cos(x), x.cos(), 2.0 * ulp(e);
    math::tanh(x), x.tanh(), 2.0 * ulp(e);
    math::pow(x, y), x.powf(y), 4.0 * ulp(e);
    x.exp(), x.exp(), 4.0 * ulp(e);
    x.log10(), x.log10(), 3.0 * ulp(e);
    x.tan(), x.tan(), 4.0 * ulp(e);
    math::fast_exp2(x), x.exp2(), unless_tiny(e, 3.0 * ulp(e));
    math::fast_log2(x), x.log2(), unless_tiny(x, BIT_21 * e.abs().max(1.0));
    math::fast_ln(x), x.ln(), unless_tiny(x, BIT_21 * e.abs().max(1.0));
    math::fast_sin(x), x.sin(), if x.abs() < 1e6 { 2.0 * BIT_21 * (x.abs() / PI).max(1.0) } else { ANY };
    math::fast_cos(x), x.cos(), if x.abs() < 1e6 { 2.0 * BIT_21 * (x.abs() / PI).max(1.0) } else { ANY };
    math::fast_tanh(x), x.tanh(), e.abs().max(SMALLEST) / 1024.0;
    math::fast_pow(x, y), x.powf(y), {
        let relative = BIT_21 * (1.0 + y.abs() * x.log2().abs().max(1.0));
        if x >= SMALLEST && relative < 0.1 && (2.0 * SMALLEST..1e38).contains(&e) { relative * e } else { ANY }
    };
}

/// An exponent that takes `x` anywhere from underflow to overflow. A third are whole.
pub fn exponent_for(x: f32) -> f32 {
    let random = x.to_bits().wrapping_mul(0x9e37_79b1);
    let y = ((random >> 8) as f32 * (290.0 / (1 << 24) as f32) - 155.0) / math::log2(x.abs());
    if random % 3 == 0 { math::round(y) } else { y }
}

/// The error of a function at `x`, as a share of what is allowed.
pub fn share_of_bound(function: usize, x: f32) -> f32 {
    let (ours, exact, allowed) = measure(function, x, exponent_for(x));
    if allowed == ANY || ours == exact as f32 || (ours.is_nan() && exact.is_nan()) {
        return 0.0;
    }
    // An overflow counts as the step after the largest float.
    let finite = |value: f64| value.clamp(-2f64.powi(128), 2f64.powi(128));
    let share = ((finite(ours.into()) - finite(exact)).abs() / allowed) as f32;
    if share.is_nan() || exact.is_infinite() { f32::INFINITY } else { share }
}

/// Tries every `step`-th float, and leaves the bits of the largest [`share_of_bound`] above those of its operand.
#[kernel(threads = 128)]
pub unsafe fn worst_error(grid: &mut Grid, function: usize, step: u32, worst: Global<u64>) {
    let mut mine = 0;
    for index in grid.indices((u32::MAX / step) as usize + 1) {
        let bits = index as u32 * step;
        let share = share_of_bound(function, f32::from_bits(bits));
        mine = mine.max(u64::from(share.to_bits()) << 32 | u64::from(bits));
    }
    worst.atomic(0).max(mine, Relaxed);
}

macro_rules! methods {
    (|$x:ident, $y:ident| $($method:expr,)*) => {
        /// The source text of each call.
        pub const METHODS: &[&str] = &[$(stringify!($method)),*];

        /// The result of each of [`METHODS`].
        pub fn methods_of_f32([$x, $y]: [f32; 2]) -> [f32; METHODS.len()] {
            [$($method),*]
        }

        /// The result of each of [`METHODS`].
        pub fn methods_of_f64([$x, $y]: [f64; 2]) -> [f64; METHODS.len()] {
            [$($method),*]
        }
    };
}

methods! { |x, y|
    x.powf(y), x.exp(), x.exp2(), x.ln(), x.log(y), x.log2(), x.log10(), x.cbrt(), x.hypot(y),
    x.sin(), x.cos(), x.tan(), x.sin_cos().0, x.sin_cos().1, x.asin(), x.acos(), x.atan(), x.atan2(y),
    x.exp_m1(), x.ln_1p(), x.sinh(), x.cosh(), x.tanh(), x.asinh(), x.acosh(), x.atanh(),
    math::pow(x, y), math::exp(x), math::exp2(x), math::ln(x), math::log2(x),
    math::sin(x), math::cos(x), math::tanh(x),
}

// The rounding methods are `const` in both builds.
const _: () = assert!(2.5f32.round() == 3.0 && 2.5f64.floor().mul_add(2.0, 1.0) == 5.0);

/// Applies [`METHODS`] to each pair, as `f32` and as `f64`.
#[kernel(max_threads = 64)]
pub unsafe fn apply_methods(
    _: Block,
    pairs: Input<[f32; 2]>,
    narrow: Output<[f32; METHODS.len()]>,
    wide: Output<[f64; METHODS.len()]>,
) {
    narrow.fill(|i| methods_of_f32(pairs.get(i)));
    wide.fill(|i| methods_of_f64(pairs.get(i).map(f64::from)));
}
