//! Printing from a kernel.

use crate::{abi::LONGEST_LINE, instr};
use core::fmt::{self, Write};

/// Prints a line to the program's standard output, as `std`'s macro does. Any thread calls it alone.
///
/// The text is the same on a card and on the simulator, as Rust's own formatting makes both. A line keeps its first
/// 255 bytes, up to any zero byte. A card's lines appear when the host next waits for it, and the driver keeps
/// about the last megabyte of them. It is for debugging: the kernel takes seconds longer to load, and its first
/// launch reserves 8 KiB of stack for every thread that the card can hold.
///
/// ```
/// use gridsync_device::{Grid, Input, Sum, kernel, print::println};
///
/// #[kernel]
/// pub unsafe fn show(grid: &mut Grid, x: Input<f32>) {
///     let sum = grid.all_reduce(x.share().sum::<f32>(), Sum);
///     if grid.thread_rank() == 0 {
///         println!("{} elements add up to {sum:.3}", x.len());
///     }
/// }
/// ```
#[doc(inline)]
pub use crate::__println as println;

// Not `println` at the crate's root, where `use gridsync_device::*` would make `std`'s ambiguous.
#[doc(hidden)]
#[macro_export]
macro_rules! __println {
    () => { $crate::__println!("") };
    ($($format:tt)*) => { $crate::print::print_line(::core::format_args!($($format)*)) };
}

/// A line so far, followed by zeros.
struct Line {
    bytes: [u8; LONGEST_LINE + 1],
    len: usize,
}

impl Write for Line {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for character in text.chars() {
            if character == '\0' || self.len + character.len_utf8() > LONGEST_LINE {
                return Err(fmt::Error);
            }
            self.len += character.encode_utf8(&mut self.bytes[self.len..]).len();
        }
        Ok(())
    }
}

/// What [`println!`] calls. Not a stable interface.
#[doc(hidden)]
#[inline(never)]
pub fn print_line(text: fmt::Arguments<'_>) {
    let mut line = Line { bytes: [0; LONGEST_LINE + 1], len: 0 };
    // An error only ends the line.
    line.write_fmt(text).ok();
    // SAFETY: whole characters that are not zero, and then a zero byte.
    unsafe { instr::print_line(&line.bytes[..=line.len]) };
}
