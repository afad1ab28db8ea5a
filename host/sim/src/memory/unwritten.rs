//! The bytes of an area that hold no value yet.

use std::ops::Range;

/// A bit for each byte, by its offset. The default has none.
#[derive(Default)]
pub(crate) struct Unwritten(Vec<u64>);

/// The words that hold the bits of `range`, which is not empty, each with the mask of those bits.
#[inline]
fn words(range: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let (first, last) = (range.start / 64, (range.end - 1) / 64);
    let (head, tail) = (u64::MAX << (range.start % 64), u64::MAX >> (63 - (range.end - 1) % 64));
    (first..last + 1).map(move |word| {
        let (head, tail) =
            (if word == first { head } else { !0 }, if word == last { tail } else { !0 });
        (word, head & tail)
    })
}

impl Unwritten {
    pub(crate) fn add(&mut self, range: Range<usize>) {
        self.0.resize(self.0.len().max(range.end.div_ceil(64)), 0);
        if !range.is_empty() {
            words(range).for_each(|(word, mask)| self.0[word] |= mask);
        }
    }

    #[inline]
    pub(crate) fn remove(&mut self, range: Range<usize>) {
        let end = range.end.min(64 * self.0.len());
        if range.start < end {
            words(range.start..end).for_each(|(word, mask)| self.0[word] &= !mask);
        }
    }

    /// The offset of the first such byte in `range`.
    #[inline]
    pub(crate) fn first_in(&self, range: Range<usize>) -> Option<usize> {
        let end = range.end.min(64 * self.0.len());
        if range.start >= end {
            return None;
        }
        words(range.start..end).find_map(|(word, mask)| {
            let bits = self.0[word] & mask;
            (bits != 0).then(|| 64 * word + bits.trailing_zeros() as usize)
        })
    }
}
