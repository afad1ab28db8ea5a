//! What reductions combine, and how.

mod indexed;
mod moments;
mod operator;
mod scalar;
pub(crate) mod words;

pub use indexed::{ArgMax, ArgMin, Indexed};
pub use moments::Moments;
pub use operator::{Max, Min, Operator, Sum};
pub use scalar::Scalar;
