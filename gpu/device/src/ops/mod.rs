//! What is combined, and how: element types, operators and math. Nothing here knows who combines it.

mod elementary;
mod extremes;
#[cfg(feature = "half")]
mod half;
mod indexed;
pub mod math;
#[cfg(std_methods)]
mod methods;
mod moments;
mod numeric;
mod operator;
mod scalar;
mod scan;
pub(crate) mod words;

pub use indexed::{ArgMax, ArgMin, Indexed};
pub use moments::Moments;
pub use numeric::Numeric;
pub use operator::{Max, Min, Operator, Sum};
pub(crate) use scalar::Bits;
pub use scalar::{Integer, Scalar};
pub use scan::Scan;
