//! Every operator, cast and arithmetic method of the number types, in tables that the card and the host both
//! evaluate.

#![allow(
    clippy::incompatible_msrv,
    reason = "the build on the oldest Rust leaves out this module, with the feature `ptx`"
)]

mod answer;
mod floats;
pub mod functions;
mod integers;
mod printing;

pub use answer::Answer;
pub use printing::print_numbers;

use gridsync_device::{Block, Input, Output, kernel};

/// For sm_75 and sm_90.
#[cfg(feature = "ptx")]
pub static PTX: gridsync_launch::Ptx = gridsync_launch::include_ptx!("gridsync-arithmetic");

/// A number type, and its operations.
pub trait Number: Copy {
    /// Each operation's source text. Its operands are `a`, `b` and `c`, and `n` is the low 32 bits of `b`.
    const OPERATIONS: &[&str];

    /// The value with these low bits.
    fn of(bits: u128) -> Self;

    /// The result of the operation with this index.
    fn apply(operation: usize, operands: [u128; 3]) -> Answer;
}

/// Implements [`Number`] with a list of expressions, which is followed by every cast.
macro_rules! number {
    ($type:ty, $of:expr, |$a:ident, $b:ident, $c:ident, $n:ident| $($operation:expr,)*) => {
        $crate::arithmetic::number! { @all $type, $of, |$a, $b, $c, $n|
            $($operation,)*
            $a == $b, $a != $b, $a < $b, $a <= $b, $a > $b, $a >= $b, $a.partial_cmp(&$b),
            $a as u8, $a as u16, $a as u32, $a as u64, $a as u128, $a as usize,
            $a as i8, $a as i16, $a as i32, $a as i64, $a as i128, $a as isize,
            $a as f32, $a as f64,
        }
    };
    (@all $type:ty, $of:expr, |$a:ident, $b:ident, $c:ident, $n:ident| $($operation:expr,)*) => {
        #[allow(clippy::unnecessary_cast, reason = "one list of casts serves every type")]
        impl $crate::arithmetic::Number for $type {
            const OPERATIONS: &[&str] = &[$(stringify!($operation)),*];

            fn of(bits: u128) -> Self {
                $of(bits)
            }

            #[inline(never)]
            fn apply(operation: usize, operands: [u128; 3]) -> $crate::arithmetic::Answer {
                let ([$a, $b, $c], $n) = (operands.map(Self::of), operands[1] as u32);
                let mut passed = 0;
                $(
                    passed += 1;
                    if operation < passed {
                        return $operation.into();
                    }
                )*
                unreachable!()
            }
        }
    };
}
use number;

/// Calls a macro with each type's code for [`evaluate`], and the type.
#[macro_export]
macro_rules! number_types {
    ($each:ident) => {
        $each! {
            0 u8, 1 u16, 2 u32, 3 u64, 4 u128, 5 usize,
            6 i8, 7 i16, 8 i32, 9 i64, 10 i128, 11 isize,
            12 f32, 13 f64
        }
    };
}

/// The operation of a case, and the indices of its operands among so many values. The cases are every
/// operation on every pair.
pub fn case(index: usize, values: usize) -> (usize, [usize; 3]) {
    let (a, b) = (index / values % values, index % values);
    (index / (values * values), [a, b, (a + b + 1) % values])
}

/// Answers every case of the type with this code. A value is its bits, low half first.
#[kernel]
pub unsafe fn evaluate(_: Block, code: u32, values: Input<[u64; 2]>, answers: Output<[u64; 3]>) {
    answers.fill(|index| {
        let (operation, operands) = case(index, values.len());
        let operands = operands.map(|at| values.get(at));
        let operands = operands.map(|[low, high]| (u128::from(high) << 64) | u128::from(low));
        macro_rules! dispatch {
            ($($code:literal $type:ty),*) => {
                match code {
                    $($code => <$type>::apply(operation, operands).0,)*
                    _ => unreachable!(),
                }
            };
        }
        number_types!(dispatch)
    });
}
