//! The integers that index memory.

/// A `usize`, a `u32` such as a rank, or an `i32`, which is what Rust makes of a plain `0`. A negative one is out of bounds.
#[diagnostic::on_unimplemented(
    message = "an index or a length is a `usize` or a `u32`, not `{Self}`"
)]
pub trait Index: Copy {
    /// The same number.
    fn to_usize(self) -> usize;
}

impl Index for usize {
    #[inline(always)]
    fn to_usize(self) -> usize {
        self
    }
}

impl Index for u32 {
    #[inline(always)]
    fn to_usize(self) -> usize {
        self as usize
    }
}

impl Index for i32 {
    #[inline(always)]
    fn to_usize(self) -> usize {
        self as usize
    }
}
