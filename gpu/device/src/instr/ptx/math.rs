//! Correctly rounded arithmetic that `core` lacks.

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
