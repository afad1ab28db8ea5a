//! The start of the annex for channels, where short buffers are kept on both sides of the L2 cache.
//!
//! It is 64 *pairs* of pages, and the two of a pair are at home on different sides. A sender writes to both pages, and a
//! reader polls the nearer. Which that is only picks an address, so any answer is correct.

use crate::abi::workspace::{PAGE, PITCH};

const PAIRS: u32 = 64;
pub(super) const BYTES: u32 = 2 * PAIRS * PAGE;
/// The bytes of a line. Each is followed by the same line of its ring's other three buffers.
pub(super) const LINE: u32 = 128;
/// The lines of one buffer that there is room for. They are [`PITCH`] apart, and then go round the pages once more.
pub(super) const LINES: u32 = PAIRS * PAGE / (4 * LINE);

/// Where a `byte` of the first buffers' lines is. Bit n of `pages` picks the page of pair n.
#[cfg_attr(gpu, inline(always))]
pub(super) fn offset(byte: u32, pages: u64) -> u32 {
    let (line, in_page) = (byte / LINE, PAGE / PITCH);
    let (lap, pair) = (line / in_page / PAIRS, line / in_page % PAIRS);
    (2 * pair + (pages >> pair & 1) as u32) * PAGE
        + line % in_page * PITCH
        + lap * 4 * LINE
        + byte % LINE
}
