//! Arithmetic that `core` lacks.

use core::arch::asm;

macro_rules! instruction {
    ($(#[$doc:meta])* $name:ident($($operand:ident),*): $type:ty, $class:ident, $text:literal) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name($($operand: $type),*) -> $type {
            let result;
            // SAFETY: arithmetic on registers.
            unsafe {
                asm!($text, out($class) result, $(in($class) $operand,)*
                    options(pure, nomem, nostack));
            }
            result
        }
    };
}

instruction!(sqrt_f32(x): f32, reg32, "sqrt.rn.f32 {}, {};");
instruction!(sqrt_f64(x): f64, reg64, "sqrt.rn.f64 {}, {};");
instruction!(rough_rsqrt(x): f32, reg32, "rsqrt.approx.f32 {}, {};");
instruction!(rough_recip(x): f32, reg32, "rcp.approx.ftz.f32 {}, {};");
instruction!(rough_exp2(x): f32, reg32, "ex2.approx.ftz.f32 {}, {};");
instruction!(exp2_f32(x): f32, reg32, "ex2.approx.f32 {}, {};");
instruction!(rough_log2(x): f32, reg32, "lg2.approx.ftz.f32 {}, {};");
instruction!(rough_sin(x): f32, reg32, "sin.approx.ftz.f32 {}, {};");
instruction!(rough_cos(x): f32, reg32, "cos.approx.ftz.f32 {}, {};");
instruction!(rough_tanh(x): f32, reg32, "tanh.approx.f32 {}, {};");
instruction!(floor_f32(x): f32, reg32, "cvt.rmi.f32.f32 {}, {};");
instruction!(floor_f64(x): f64, reg64, "cvt.rmi.f64.f64 {}, {};");
instruction!(fma_f32(x, y, z): f32, reg32, "fma.rn.f32 {}, {}, {}, {};");
instruction!(fma_f64(x, y, z): f64, reg64, "fma.rn.f64 {}, {}, {}, {};");
instruction!(
    /// NaN if either is; −0 is below +0. Needs sm_80.
    min_f32(x, y): f32, reg32, "min.NaN.f32 {}, {}, {};"
);
instruction!(
    /// NaN if either is; −0 is below +0. Needs sm_80.
    max_f32(x, y): f32, reg32, "max.NaN.f32 {}, {}, {};"
);

macro_rules! conversion {
    ($(#[$attribute:meta])* $name:ident($from:ty, $input:ident) -> $to:ty, $output:ident, $text:literal) => {
        $(#[$attribute])*
        #[cfg(feature = "half")]
        #[inline(always)]
        pub(crate) fn $name(x: $from) -> $to {
            let result;
            // SAFETY: arithmetic on registers.
            unsafe { asm!($text, out($output) result, in($input) x, options(pure, nomem, nostack)) };
            result
        }
    };
}

conversion!(f32_of_f16(u16, reg16) -> f32, reg32, "cvt.f32.f16 {}, {};");
conversion!(f16_of_f32(f32, reg32) -> u16, reg16, "cvt.rn.f16.f32 {}, {};");
conversion!(#[cfg(sm_80)] bf16_of_f32(f32, reg32) -> u16, reg16, "cvt.rn.bf16.f32 {}, {};");

/// As the instruction of sm_80 does it, every NaN becomes 0x7fff.
#[cfg(all(feature = "half", not(sm_80)))]
#[inline(always)]
pub(crate) fn bf16_of_f32(x: f32) -> u16 {
    if x.is_nan() { 0x7fff } else { half::bf16::from_f32(x).to_bits() }
}

/// `so_far | (a ^ b)`, in a form that LLVM will not move within a chain of them. (As one `lop3` it
/// crashes ptxas 13.0.)
#[inline(always)]
pub(crate) fn or_difference(so_far: u32, a: u32, b: u32) -> u32 {
    let result;
    // SAFETY: arithmetic on registers.
    unsafe {
        asm!("{{ .reg .b32 d; xor.b32 d, {2}, {3}; or.b32 {0}, {1}, d; }}", out(reg32) result, in(reg32) so_far, in(reg32) a,
            in(reg32) b, options(pure, nomem, nostack));
    }
    result
}

/// `value`, hidden from LLVM. It keeps a loop from being unrolled, and what is computed from it from
/// being hoisted into registers for the whole kernel.
#[inline(always)]
pub(crate) fn opaque(mut value: u32) -> u32 {
    // SAFETY: no instruction.
    unsafe { asm!("/* {} */", inout(reg32) value, options(nomem, nostack)) };
    value
}
