//! Reductions within parts of a warp.

use gridsync_device::{Operator, Pod, Warp};

/// Combines the values of each `lanes` consecutive lanes, a power of two, and gives all of them the
/// result. Every lane of a whole warp calls it.
#[inline(always)]
pub(crate) fn all_reduce<T: Pod>(
    warp: Warp,
    lanes: u32,
    mut value: T,
    operator: impl Operator<T>,
) -> T {
    let mut distance = lanes / 2;
    while distance > 0 {
        value = operator.combine(value, warp.shuffle(value, warp.lane() ^ distance));
        distance /= 2;
    }
    value
}
