//! Kernels that the host watches.

use gridsync_device::{Grid, Outbox, kernel, sleep};

/// In each round, block `late` sleeps before the barrier.
#[kernel(timeline)]
pub unsafe fn spans(grid: &mut Grid, rounds: u32, late: u32) {
    let _all = grid.block().span("all \"of\"\\ it\n");
    for _ in 0..rounds {
        let _round = grid.span("round"); // @round
        if grid.block().rank() == late {
            for _ in 0..300 {
                sleep(500);
            }
        }
        grid.sync(); // @sync
    }
}

/// Each span begins before the last has ended.
#[kernel(timeline)]
#[allow(unused_assignments, unused_variables, reason = "a span does its work when it is dropped")]
pub unsafe fn replaces_spans(grid: &mut Grid) {
    let _all = grid.span("all");
    let mut span = grid.span("a");
    for name in ["b", "c", "d"] {
        grid.sync();
        let next = grid.span(name);
        grid.sync();
        span = next;
    }
    grid.sync();
}

/// Fills `outbox` with the numbers from 1, and then never ends.
#[kernel]
pub unsafe fn posts(grid: &mut Grid, outbox: Outbox) {
    for index in grid.indices(outbox.len()) {
        outbox.set(index, index as u32 + 1);
    }
    loop {
        grid.sync();
    }
}

/// This file, for finding the marks.
#[cfg(not(target_arch = "nvptx64"))]
pub const SOURCE: &str = include_str!("observed.rs");
