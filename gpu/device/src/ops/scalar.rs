//! The number types that atomics and the built-in operators take.

use crate::instr::{self, Arithmetic, Number};
use bytemuck::Pod;

/// An [`Integer`], `f32` or `f64`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a number of 32 or 64 bits")]
pub trait Scalar: Bits + Pod + PartialOrd {}

/// `i32`, `u32`, `i64`, `u64`, `isize` or `usize`.
#[diagnostic::on_unimplemented(message = "`{Self}` is not an integer of 32 or 64 bits")]
pub trait Integer: Scalar {}

/// What the crate needs to know of a [`Scalar`].
pub trait Bits: Copy {
    const NUMBER: Number;
    fn into_word(self) -> u64;
    fn from_word(word: u64) -> Self;
    /// By the rules on [`Sum`](super::Sum), [`Min`](super::Min) and [`Max`](super::Max).
    fn apply(self, arithmetic: Arithmetic, other: Self) -> Self;
    fn neutral(arithmetic: Arithmetic) -> Self;
    /// The same value, with one bit pattern for every NaN.
    fn canonical(self) -> Self;
}

#[inline(always)]
#[allow(clippy::eq_op, reason = "libNVVM spends five more instructions on `partial_cmp`")]
pub(super) fn is_nan<T: Scalar>(value: T) -> bool {
    value != value
}

macro_rules! integer {
    ($($type:ty: $number:ident, $unsigned:ty;)*) => {$(
        impl Scalar for $type {}
        impl Integer for $type {}

        #[gridsync_macros::inlined]
        impl Bits for $type {
            const NUMBER: Number = Number::$number;

            fn into_word(self) -> u64 {
                self as $unsigned as u64
            }

            fn from_word(word: u64) -> Self {
                word as Self
            }

            fn apply(self, arithmetic: Arithmetic, other: Self) -> Self {
                match arithmetic {
                    Arithmetic::Add => self.wrapping_add(other),
                    Arithmetic::Min => self.min(other),
                    Arithmetic::Max => self.max(other),
                    Arithmetic::And => self & other,
                    Arithmetic::Or => self | other,
                    Arithmetic::Xor => self ^ other,
                }
            }

            fn neutral(arithmetic: Arithmetic) -> Self {
                match arithmetic {
                    Arithmetic::Add | Arithmetic::Or | Arithmetic::Xor => 0,
                    Arithmetic::And => !0,
                    Arithmetic::Min => Self::MAX,
                    Arithmetic::Max => Self::MIN,
                }
            }

            fn canonical(self) -> Self {
                self
            }
        }
    )*};
}

integer! {
    i32: I32, u32;
    u32: U32, u32;
    i64: I64, u64;
    u64: U64, u64;
    isize: I64, u64;
    usize: U64, u64;
}

macro_rules! float {
    ($($type:ty: $number:ident, $unsigned:ty;)*) => {$(
        impl Scalar for $type {}

        #[gridsync_macros::inlined]
        impl Bits for $type {
            const NUMBER: Number = Number::$number;

            fn into_word(self) -> u64 {
                self.to_bits().into()
            }

            fn from_word(word: u64) -> Self {
                Self::from_bits(word as $unsigned)
            }

            fn apply(self, arithmetic: Arithmetic, other: Self) -> Self {
                let native = cfg!(sm_80) && size_of::<Self>() == 4;
                match arithmetic {
                    Arithmetic::Add => self + other,
                    Arithmetic::Min if native => instr::min_f32(self as f32, other as f32) as Self,
                    Arithmetic::Max if native => instr::max_f32(self as f32, other as f32) as Self,
                    // Equal values differ only if they are zeros of opposite sign.
                    Arithmetic::Min if self == other => {
                        Self::from_bits(self.to_bits() | other.to_bits())
                    }
                    Arithmetic::Max if self == other => {
                        Self::from_bits(self.to_bits() & other.to_bits())
                    }
                    Arithmetic::Min if self < other || self.is_nan() => self,
                    Arithmetic::Max if self > other || self.is_nan() => self,
                    Arithmetic::Min | Arithmetic::Max => other,
                    Arithmetic::And | Arithmetic::Or | Arithmetic::Xor => unreachable!(),
                }
            }

            fn neutral(arithmetic: Arithmetic) -> Self {
                match arithmetic {
                    Arithmetic::Add => -0.0,
                    Arithmetic::Min => Self::INFINITY,
                    Arithmetic::Max => Self::NEG_INFINITY,
                    Arithmetic::And | Arithmetic::Or | Arithmetic::Xor => unreachable!(),
                }
            }

            fn canonical(self) -> Self {
                // On the bits: a compiler may treat any two NaNs as the same float.
                let bits = self.to_bits();
                let is_nan = bits & (<$unsigned>::MAX >> 1) > Self::INFINITY.to_bits();
                Self::from_bits(if is_nan { Self::NAN.to_bits() } else { bits })
            }
        }
    )*};
}

float! {
    f32: F32, u32;
    f64: F64, u64;
}
