//! An area, with what is remembered of the accesses to it.

use super::{
    cells::{Cells, Visit},
    history::History,
    observer::Observer,
    shadow::Record,
};
use crate::memory::{Area, Place};
use rustc_hash::FxHashMap;

pub(crate) struct Watched {
    pub(crate) area: Area,
    /// Made at the first access that is checked for races.
    cells: Option<Cells>,
    /// One for each word whose last write was atomic. No two overlap.
    histories: FxHashMap<Place, History>,
}

impl From<Area> for Watched {
    fn from(area: Area) -> Self {
        Self { area, cells: None, histories: FxHashMap::default() }
    }
}

impl Watched {
    /// Notes an access, or gives a place where it races, and with what. One by the copy engine may also have to follow what proxy
    /// fences have covered, which `fenced` knows.
    #[inline]
    pub(crate) fn access(
        &mut self,
        span: (Place, usize),
        record: Record,
        observer: &Observer,
        fenced: Option<&Observer>,
    ) -> Result<(), (Place, Record)> {
        let cells = self.cells.get_or_insert_with(|| Cells::new(&self.area));
        cells.access(span, &Visit { record, observer, fenced })
    }

    pub(crate) fn forget_accesses(&mut self) {
        self.cells = None;
    }

    pub(crate) fn history(&mut self, place: Place, bytes: usize) -> Option<&mut History> {
        self.histories.get_mut(&place).filter(|history| history.bytes == bytes)
    }

    /// The history of a word that holds `bits`, and is about to be written atomically.
    pub(crate) fn begin_history(&mut self, place: Place, bytes: usize, bits: u64) -> &mut History {
        if self.history(place, bytes).is_none() {
            self.end_histories(place, bytes);
        }
        self.histories.entry(place).or_insert_with(|| {
            let offset = place - self.area.start;
            History::new(
                bytes,
                bits,
                self.area.unwritten.first_in(offset..offset + bytes).is_some(),
            )
        })
    }

    /// Forgets the atomic writes of the words that overlap these bytes.
    #[inline]
    pub(crate) fn end_histories(&mut self, place: Place, bytes: usize) {
        if self.histories.is_empty() {
            return;
        }
        for word in (place & !7..place + bytes).step_by(4) {
            if self.histories.get(&word).is_some_and(|history| word + history.bytes > place) {
                self.histories.remove(&word);
            }
        }
    }
}
