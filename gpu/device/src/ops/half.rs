//! `f16` and `bf16`, which are combined as `f32`.

use super::{Max, Min, Numeric, Operator, Sum, numeric::Sealed};
use crate::instr;
use ::half::{bf16, f16};

macro_rules! half {
    ($type:ty, $widen:expr, $narrow:expr) => {
        impl Sealed for $type {}

        #[gridsync_macros::inlined]
        impl Numeric for $type {
            type Wide = f32;

            fn widen(self) -> f32 {
                ($widen)(self.to_bits())
            }

            fn narrow(wide: f32) -> Self {
                Self::from_bits($narrow(wide))
            }
        }

        half!(@operator Min, $type, INFINITY, false);
        half!(@operator Max, $type, NEG_INFINITY, false);
        half!(@operator Sum, $type, NEG_ZERO, true);
    };
    (@operator $operator:ty, $type:ty, $neutral:ident, $adds:literal) => {
        #[gridsync_macros::inlined]
        impl Operator<$type> for $operator {
            const ADDS_AS_F32: bool = $adds;

            fn to_f32(value: $type) -> f32 {
                value.widen()
            }

            fn from_f32(sum: f32) -> $type {
                <$type>::narrow(sum)
            }

            fn combine(self, a: $type, b: $type) -> $type {
                <$type>::narrow(self.combine(a.widen(), b.widen()))
            }

            fn neutral(self) -> Option<$type> {
                Some(<$type>::$neutral)
            }

            fn in_one_step(self, value: $type) -> Option<$type> {
                self.in_one_step(value.widen()).map(<$type>::narrow)
            }
        }
    };
}

half!(f16, instr::f32_of_f16, instr::f16_of_f32);
half!(bf16, |bits: u16| f32::from_bits(u32::from(bits) << 16), instr::bf16_of_f32);
