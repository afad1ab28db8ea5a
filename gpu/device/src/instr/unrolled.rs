//! Forms that keep values in registers: loops that are written out in full, and options that are always filled.

/// Writes `$body` out for each `$index` below the constant `$count`, which is at most 16.
#[cfg(gpu)]
macro_rules! each_below {
    ($index:ident in $count:expr => $body:expr) => {
        $crate::instr::each_below!(@ $index, $count, $body, 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)
    };
    (@ $index:ident, $count:expr, $body:expr, $($value:literal)*) => {{
        $(if const { $value < $count } {
            // The call hides from a lint the indices that the test above rules out.
            let $index: usize = core::convert::identity($value);
            $body;
        })*
    }};
}

/// On the host that would only be slow to compile.
#[cfg(not(gpu))]
macro_rules! each_below {
    ($index:ident in $count:expr => $body:expr) => {{
        for $index in 0..core::cmp::min($count as usize, 16) {
            $body;
        }
    }};
}
pub(crate) use each_below;

/// Calls `body` with each number below `N`, which is at most 16, in code with no loop.
///
/// `gridsync-build` unrolls a loop of a constant length by itself, if it is short or goes over an array. This is for the
/// others, and for rust-cuda.
///
/// ```
/// let (values, mut sum) = ([1, 2, 3, 4], 0);
/// gridsync_device::unrolled::<4>(|i| sum += values[i]);
/// assert_eq!(sum, 10);
/// ```
#[inline(always)]
pub fn unrolled<const N: usize>(mut body: impl FnMut(usize)) {
    const { assert!(N <= 16, "at most 16 steps are unrolled") };
    each_below!(index in N => body(index));
}

/// `Some(value)` if `present`. Otherwise the value is forgotten.
///
/// A plain `None` leaves the value's registers as they were. In a loop LLVM then carries them round, and if one
/// is a pointer, keeps all that it points to in local memory.
#[inline(always)]
pub(crate) fn some_if<T>(present: bool, value: T) -> Option<T> {
    let mut option = Some(value);
    if !present {
        core::mem::forget(option.take());
    }
    option
}
