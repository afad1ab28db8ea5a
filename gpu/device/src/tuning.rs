//! The delays and thresholds that were measured on Hopper. Any other values are correct, and only slower.

use crate::abi::{Method, workspace};

/// About how long a poll takes, in nanoseconds.
pub(crate) const POLL: u32 = 256;
/// About how often a waiting thread reads the clock and the status word, in nanoseconds. Counting
/// polls only spaces the checks: the deadline itself is read from the clock.
pub(crate) const CHECK_EVERY: u32 = 65_536;
/// The polls that a warp makes as one, before its lanes wait each for itself. The simulator can only spin through those.
pub(crate) const QUICK_POLLS: u32 = if cfg!(gpu) { 64 } else { 1 };
/// A long wait asks the host whether it is cancelled every 2²⁷ nanoseconds.
pub(crate) const ASK_HOST_LOG2: u32 = 27;
/// Cycles between heartbeats: about 2 ms.
pub(crate) const HEARTBEAT: u32 = 1 << 22;

/// The delay before a table of values of so many `words` is polled, for the `usual` one of bins.
#[inline(always)]
pub(crate) fn table_delay(usual: u32, words: usize) -> u32 {
    usual + usual / if words > 1 { 4 } else { 8 } + 40 * (words as u32 - 1).min(3)
}

/// With two levels, a block that gathers holds each level's first poll back for this many cycles.
pub(crate) const RELAY_DELAY: u32 = 250;

/// The others sit out the time that their relay takes.
#[inline(always)]
pub(crate) fn relay_time(usual: u32, words: usize) -> u32 {
    950 + usual / 4 + 150 * words as u32
}

/// The elements of `words` words that a thread takes from a channel at once.
#[inline(always)]
pub(crate) const fn channel_batch(words: usize) -> usize {
    6usize.div_ceil(words)
}

/// Whether a channel's sums are kept on both sides of the L2 cache. That speeds up each reader's polls, and doubles each sender's atomics.
#[inline(always)]
pub(crate) const fn are_sums_near(words: u32, senders: u32, readers: u32) -> bool {
    senders * words <= if senders > readers { 1 << 14 } else { 1 << 15 }
}

/// Up to this many counted words take half of each line, and so reach more parts of the L2 cache. More fill the lines, and so
/// take fewer requests.
pub(crate) const LONGEST_SPREAD: u32 = 768;

/// A block of more threads than this has many warps, with few registers each. So it takes a vector in short batches.
pub(crate) const LARGE_BLOCK: u32 = 512;
/// The 16-byte pieces of a vector that a thread has in flight at once, where that covers the vector,
pub(crate) const VECTOR_BATCH: usize = 4;
/// and where it does not. Both are powers of two, and a warp's fit in a page.
pub(crate) const LONG_VECTOR_BATCH: usize = 8;
/// The copies that a lane folds at once. Nine let 16 lanes cover 144 blocks.
pub(crate) const FOLD_BATCH: usize = 9;
/// The counted words that a thread polls at once.
pub(crate) const COUNTED_BATCH: usize = 4;
/// The most of those in one round.
pub(crate) const LONGEST_COUNTED_ROUND: u32 = 8192;
/// Past this many words, an all-gather is faster with a barrier than with tags.
pub(crate) const LONGEST_TAGGED_GATHER: u32 = 6144;
/// The same, for the first trip of a vector's reduction.
pub(crate) const LONGEST_TAGGED_SCATTER: u32 = 2048;
/// The most cycles for which a user holds a poll back, as no deadline or cancellation is noticed meanwhile.
pub(crate) const LONGEST_HOLD: u32 = 1 << 16;
/// The most words that such a reduction takes in one round.
pub(crate) const LONGEST_ROUND: u32 = 8192;

impl Method {
    /// The method for `blocks` blocks of `threads` threads.
    #[inline(always)]
    pub fn for_shape(blocks: u32, threads: u32) -> Self {
        let (stripes_log2, counter_copies) = match blocks {
            _ if threads < 32 => (0, 1),
            0..=160 => (0, 1),
            161..=400 => (2, 2),
            _ => (3, 4),
        };
        let table_copies = match blocks {
            _ if threads < 32 => 1,
            0..=160 => 1,
            161..=3072 => 8,
            _ => 4,
        };
        // With one level, the polls grow with the square of the grid, and with the value's words.
        let relay_words = match blocks {
            _ if threads < 32 => 0,
            0..=200 => 0,
            201..=256 => 5,
            257..=452 => 3,
            453..=540 => 2,
            _ => 1,
        };
        Self {
            stripes_log2,
            counter_copies,
            table_copies,
            barrier_delay: (80 + blocks * 3 / 2).min(160 + blocks * 3 / 4).min(700),
            reduce_delay: if blocks <= 160 {
                blocks * 7 / 8
            } else {
                (200 + blocks * 5 / 8).min(850)
            },
            task_slots_log2: workspace::TASK_SLOTS_LOG2,
            relay_words,
            vector_slots: (workspace::VECTOR_SLOTS / blocks.max(1)).max(16) & !15,
            has_bins: u32::from(blocks > 160 && threads >= 32),
            reciprocal: u32::MAX / blocks.max(1),
            gather_delay: 380,
            fold_delay: 620.min(200 + 4 * blocks),
            result_delay: 1620.min(700 + 7 * blocks),
            count_delay: 460.min(60 + 5 * blocks),
        }
    }

    /// The delay before so many counted `words` are polled. More take longer to land.
    #[inline(always)]
    pub(crate) fn count_delay_for(self, words: u32) -> u32 {
        self.count_delay + (words / 8).min(300)
    }

    /// The delay of an all-reduce in this round. Blocks start at different times, and their releases take
    /// different times, so the first round and an `ordered` one wait longer.
    #[inline(always)]
    pub(crate) fn reduce_delay_in(self, round: u32, ordered: bool) -> u32 {
        self.reduce_delay + if round == 1 || ordered { (2 * self.reduce_delay).min(200) } else { 0 }
    }

    /// The delay of an all-gather. The loads of a long vector take longer to set up. `scattered` sends have a start, but land slowly.
    #[inline(always)]
    pub(crate) fn gather_delay_for(self, words: u32, scattered: bool) -> u32 {
        self.gather_delay.saturating_sub(if scattered {
            130 + (words / 8).min(100)
        } else {
            words / 8
        })
    }

    /// The delay before the results of a vector's reduction are polled, from the barrier before its copies were sent, or
    /// if those are `plain`, before they are loaded.
    #[inline(always)]
    pub(crate) fn result_delay_for(self, plain: bool) -> u32 {
        if plain { self.result_delay } else { self.result_delay + self.fold_delay * 5 / 8 }
    }
}
