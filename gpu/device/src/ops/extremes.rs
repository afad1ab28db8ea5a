//! The least or the greatest value of a whole warp, by `redux.sync` on one word after another. That takes under half the time of
//! five shuffles and comparisons.

use super::{Scalar, scalar::is_nan, words};
use crate::instr::{self, Arithmetic, Number};

/// A lane of a warp that compares its values. It drops out as soon as another's is better.
pub(super) struct Contender {
    is_in: bool,
}

#[gridsync_macros::inlined]
impl Contender {
    /// If the card has the instruction.
    pub(super) fn new() -> Option<Self> {
        cfg!(sm_80).then_some(Self { is_in: true })
    }

    /// The `Min` or the `Max` of the values of those that are still in. A NaN beats every number. Every lane calls it.
    pub(super) fn best<T: Scalar>(&mut self, end: Arithmetic, value: T) -> T {
        let (is_float, top) =
            (matches!(T::NUMBER, Number::F32 | Number::F64), words::count::<T>() - 1);
        let is_signed = !matches!(T::NUMBER, Number::U32 | Number::U64);
        // With the magnitude of negative floats flipped, floats order as signed integers do.
        let flipped = |value: T| {
            let sign = if is_float { (words::word(value, top) as i32 >> 31) as u32 } else { 0 };
            words::assemble::<T>(|index| {
                words::word(value, index) ^ sign >> u32::from(index == top)
            })
        };
        // The two ends of that order are NaNs, so a NaN is sent to the end that wins. With an `if`, LLVM would branch past
        // that for the lanes that hold a constant.
        let (key, nan) = (flipped(value), u32::from(is_nan(value)).wrapping_neg());
        let mut best = [0; 2];
        for index in (0..=top).rev() {
            let (number, least) =
                if is_signed && index == top { (Number::I32, 1 << 31) } else { (Number::U32, 0) };
            let winning: u32 = if matches!(end, Arithmetic::Min) { least } else { !least };
            let own = words::word(key, index) & !nan | winning & nan;
            best[index] = instr::redux(end, number, if self.is_in { own } else { !winning });
            self.is_in &= own == best[index];
        }
        flipped(words::assemble(|index| best[index]))
    }
}
