//! The tensor cores' product, of 16 × 16 by 16 × 8. Each word of `a` and `b` holds two elements.

use core::arch::asm;

macro_rules! mma {
    ($(#[$doc:meta])* $name:ident, $text:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name(a: [u32; 4], b: [u32; 2], mut c: [f32; 4]) -> [f32; 4] {
            // SAFETY: it touches no memory, and by the kernel contract every lane comes here. The builder
            // keeps LLVM from copying it into the sides of a branch.
            unsafe {
                asm!($text,
                    inout(reg32) c[0], inout(reg32) c[1], inout(reg32) c[2], inout(reg32) c[3],
                    in(reg32) a[0], in(reg32) a[1], in(reg32) a[2], in(reg32) a[3],
                    in(reg32) b[0], in(reg32) b[1], options(nostack, nomem));
            }
            c
        }
    };
}

/// The text of one instruction, which adds to the first four operands.
macro_rules! text {
    ($shape:literal, $type:literal, $a:literal, $b:literal) => {
        concat!(
            "mma.sync.aligned.",
            $shape,
            ".row.col.f32.",
            $type,
            ".",
            $type,
            ".f32 ",
            "{{{0}, {1}, {2}, {3}}}, {{",
            $a,
            "}}, {{",
            $b,
            "}}, {{{0}, {1}, {2}, {3}}};"
        )
    };
}

#[cfg(sm_80)]
mma!(mma_f16, text!("m16n8k16", "f16", "{4}, {5}, {6}, {7}", "{8}, {9}"));
#[cfg(not(sm_80))]
mma!(
    /// Turing's is half as deep.
    mma_f16,
    concat!(text!("m16n8k8", "f16", "{4}, {5}", "{8}"), text!("m16n8k8", "f16", "{6}, {7}", "{9}"))
);
mma!(
    /// Needs sm_80.
    mma_bf16,
    text!("m16n8k16", "bf16", "{4}, {5}, {6}, {7}", "{8}, {9}")
);
