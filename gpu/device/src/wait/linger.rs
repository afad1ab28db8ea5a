//! A wait of a thread that is about to end.

use crate::instr;

/// How long a thread holds its trap back while a report is printed, in nanoseconds.
pub(super) const TIME_TO_PRINT: u64 = 1 << 31;

/// Whether `ready` gives true within this time. The launch has failed already, so this is not a wait with a
/// deadline to report.
#[cfg_attr(gpu, inline(always))]
pub(super) fn within(nanoseconds: u64, ready: impl Fn() -> bool) -> bool {
    let end = instr::nanoseconds() + nanoseconds;
    while !ready() && instr::nanoseconds() < end {
        instr::sleep(100_000);
    }
    ready()
}
