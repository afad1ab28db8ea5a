//! How a launch ends early with no launcher to report to: one thread prints a line, and traps.
//!
//! The driver formats the line. `core::fmt` would bring in calls through pointers and kilobytes of stack, and a kernel
//! would need more registers to fail than to run.

use crate::memory::Atomic;
use core::{ffi::CStr, panic::Location};

/// Prints `format`, which has a `%s` and a `%u` for the file and the line of `at`, and then a `%u` for each of the first
/// few `numbers`. Of the threads that call it with one `claim`, a word that is zero, only the first prints. It traps.
#[cfg(gpu)]
#[cold]
#[inline(never)]
pub(crate) fn raise(
    claim: Atomic<u32>,
    at: &Location<'_>,
    format: &CStr,
    [a, b, c, d]: [u32; 4],
) -> ! {
    use super::linger::{TIME_TO_PRINT, within};
    use crate::{abi::Text, instr};

    // Relaxed: the word passes no data.
    if claim.replace::<instr::Relaxed>(0, 1).is_ok() {
        // The end of the path, as a C string. Nothing here can panic, as the kernel may have no handler.
        let (path, mut file, mut index) = (at.file().as_bytes(), [0; Text::ROOM + 1], 0);
        let tail = &path[path.len().saturating_sub(Text::ROOM)..];
        while let (Some(place), Some(&byte)) = (file.get_mut(index), tail.get(index)) {
            // Opaque, or the loop is unrolled 124 times.
            (*place, index) = (byte, instr::opaque(index as u32 + 1) as usize);
        }
        // SAFETY: the callers' formats are as above, and the last byte of `file` is zero.
        unsafe { instr::print(format, &file, [at.line(), a, b, c, d]) };
    } else {
        // A trap now could cut the line short.
        within(TIME_TO_PRINT, || false);
    }
    instr::trap()
}

/// Off the GPU it panics with that line.
#[cfg(not(gpu))]
pub(crate) fn raise(_: Atomic<u32>, at: &Location<'_>, format: &CStr, numbers: [u32; 4]) -> ! {
    use std::string::ToString;

    let (format, numbers) =
        (format.to_string_lossy().into_owned(), [at.line()].into_iter().chain(numbers));
    let line = numbers.fold(format, |line, number| line.replacen("%u", &number.to_string(), 1));
    panic!("{}", line.replacen("%s", at.file(), 1).trim_end())
}
