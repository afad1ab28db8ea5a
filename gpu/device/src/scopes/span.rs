//! Named spans of a kernel's timeline.

use crate::{
    abi::Tape,
    instr::Site,
    wait::recorder::{Stopwatch, begin_span},
};

/// A stretch of a kernel's time, from `span` of a grid, a block or a group until this is dropped.
///
/// A kernel that is marked `#[kernel(timeline)]` and launched by the launcher's `trace` records it, beside every
/// wait across blocks. In any other launch it adds no instruction. The last thread of the scope takes the times.
///
/// ```
/// use gridsync_device::{Grid, Input, Output, Sum, kernel};
///
/// #[kernel(timeline)]
/// pub unsafe fn center(grid: &mut Grid, x: Input<f32>, y: Output<f32>) {
///     let span = grid.span("mean");
///     let mean = grid.all_reduce(x.share().sum::<f32>(), Sum) / x.len() as f32;
///     span.end();
///     let _span = grid.span("subtract");
///     y.fill(|i| x.get(i) - mean);
/// }
/// ```
#[derive(Debug)]
#[must_use = "a span ends when it is dropped; keep it in a variable"]
pub struct TimelineSpan(Stopwatch);

#[cfg_attr(gpu, inlined)]
impl TimelineSpan {
    #[track_caller]
    pub(super) fn begin(tape: Tape, records: bool, name: &'static str) -> Self {
        Self(begin_span(tape, records, Site::here(name)))
    }

    /// Ends it, as dropping it does.
    pub fn end(self) {}
}

impl Drop for TimelineSpan {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !crate::instr::unwinding() {
            self.0.end();
        }
    }
}
