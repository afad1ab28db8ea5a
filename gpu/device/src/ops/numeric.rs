//! Numbers that are stored in one type and added up in another.

use super::Scalar;
use bytemuck::Pod;

/// Seals [`Numeric`].
pub trait Sealed {}

/// An element of a vector that is reduced: a [`Scalar`] or, with the feature `half`, an `f16` or a `bf16`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a number of 32 or 64 bits, an `f16` or a `bf16`"
)]
pub trait Numeric: Pod + Sealed {
    /// The type in which it is combined: `f32` for the halves, and otherwise itself.
    type Wide: Scalar;

    /// The same value, exactly.
    fn widen(self) -> Self::Wide;

    /// The nearest value, and of two such the even one.
    fn narrow(wide: Self::Wide) -> Self;
}

impl<T: Scalar> Sealed for T {}

#[gridsync_macros::inlined]
impl<T: Scalar> Numeric for T {
    type Wide = T;

    fn widen(self) -> T {
        self
    }

    fn narrow(wide: T) -> T {
        wide
    }
}
