//! The tensor cores' product, of 16 × 16 by 16 × 8. Each word of `a` and `b` holds two elements.

use core::arch::asm;

/// Keeps the compiler from copying the code around it into the sides of a divergent branch, which for `mma` is
/// undefined behaviour. LLVM copies an `asm!`, but never this intrinsic, and ptxas drops it.
#[inline(always)]
fn keep_converged() {
    #[cfg(gridsync_aligned_barriers)]
    {
        unsafe extern "C" {
            #[link_name = "llvm.nvvm.activemask"]
            safe fn active_lanes() -> u32;
        }
        active_lanes();
    }
}

macro_rules! mma {
    ($(#[$doc:meta])* $name:ident, $text:expr) => {
        $(#[$doc])*
        #[inline(always)]
        pub(crate) fn $name(a: [u32; 4], b: [u32; 2], mut c: [f32; 4]) -> [f32; 4] {
            keep_converged();
            // SAFETY: it touches no memory, and by the kernel contract every lane comes here.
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
