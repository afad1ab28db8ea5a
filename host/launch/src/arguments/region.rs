//! What a launch needs to know of any kind of buffer.

use crate::{Error, Result, arguments::tracked::Tracked};
use std::ops::{Bound, RangeBounds};

/// Where memory is, as far as is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Place {
    Host,
    Card(u32),
    /// On some card, and managed by a crate that may have left a copy or a fill of it on the default stream.
    Foreign,
    /// Wherever it is needed: `unsafe` code vouches for it.
    Unknown,
}

impl Place {
    pub(crate) fn may_be(self, device: Self) -> bool {
        match self {
            Self::Unknown => true,
            Self::Foreign => device != Self::Host,
            known => known == device,
        }
    }
}

/// A run of elements, without their type or their borrow.
#[derive(Clone, Copy, Debug)]
pub struct Region {
    pub(crate) address: u64,
    pub(crate) len: usize,
    pub(crate) place: Place,
    /// The only device that may use it, if it is lent.
    pub(crate) lent_to: Option<usize>,
    /// Its owner, if that must hear of each use.
    pub(crate) tracked: Option<Tracked>,
}

impl Region {
    pub(crate) fn new(address: u64, len: usize, place: Place) -> Self {
        Self { address, len, place, lent_to: None, tracked: None }
    }

    /// The `len` elements of type `T` from `start`.
    pub(crate) fn run<T>(self, start: usize, len: usize) -> Result<Self> {
        if start.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(Error::OutOfRange { start, len, buffer: self.len });
        }
        let offset = (start as u64).saturating_mul(size_of::<T>() as u64);
        Ok(Self { address: self.address.saturating_add(offset), len, ..self })
    }

    /// The elements of type `T` in `range`.
    pub(crate) fn part<T>(self, range: impl RangeBounds<usize>) -> Result<Self> {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match range.end_bound() {
            Bound::Included(&last) => last.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => self.len.max(start),
        };
        self.run::<T>(start, end.checked_sub(start).ok_or(Error::BackwardRange { start, end })?)
    }
}
