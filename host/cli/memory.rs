//! Makes running out of memory a failure like any other. Rust would abort.

use crate::{interrupt, note::note};
use std::alloc::{GlobalAlloc, Layout, System};

struct OrFail;

#[global_allocator]
static ALLOCATOR: OrFail = OrFail;

// SAFETY: each call goes to the system's allocator, with the caller's contract, and none unwinds.
unsafe impl GlobalAlloc for OrFail {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_fail(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        or_fail(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, start: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: as above.
        or_fail(unsafe { System.realloc(start, layout, bytes) }, bytes)
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(start, layout) }
    }
}

fn or_fail(start: *mut u8, bytes: usize) -> *mut u8 {
    if start.is_null() {
        interrupt::remove_unfinished();
        note(format_args!("gridsync: out of memory: cannot allocate {bytes} bytes more"));
        // SAFETY: ends the process. Unlike `exit`, it runs no handlers, which might allocate.
        unsafe { libc::_exit(1) }
    }
    start
}
