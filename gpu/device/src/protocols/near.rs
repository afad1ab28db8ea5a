//! The start of the annex for channels, where short buffers are kept on both sides of the L2 cache.
//!
//! It is 64 *pairs* of pages, and the two of a pair are at home on different sides. A *row* is one line of each pair. A
//! sender writes to both pages, and a reader polls the nearer. Which that is only picks an address, so any answer is correct.

use crate::abi::workspace::PAGE;

const PAIRS: u32 = 64;
pub(super) const LINE: u32 = 128;
pub(super) const ROWS: u32 = PAGE / LINE;
pub(super) const BYTES: u32 = 2 * PAIRS * PAGE;

/// The rows that so many lines take.
#[cfg_attr(gpu, inline(always))]
pub(super) fn rows(lines: u32) -> u32 {
    lines.div_ceil(PAIRS)
}

/// Where a buffer's `byte` is, from the start of its first row. Bit n of `pages` picks the page of pair n.
#[cfg_attr(gpu, inline(always))]
pub(super) fn offset(byte: u32, pages: u64) -> u32 {
    let (row, pair) = (byte / LINE / PAIRS, byte / LINE % PAIRS);
    2 * pair * PAGE + row * LINE + byte % LINE + (pages >> pair & 1) as u32 * PAGE
}
