//! The shadows of an area's elements.
//!
//! Races are found per element, but bulk copies and vector accesses take 16 bytes at a time. So small
//! elements are gathered in *cells* of 16 bytes. An access of a whole cell is noted once, and any other
//! in each element that it touches. Either is checked against both kinds of note.

use super::{
    observer::Observer,
    shadow::{Record, Shadow},
};
use crate::memory::{Area, Place};

/// The cells that are made together, when the first of them is accessed.
const PAGE: usize = 16;

#[derive(Default)]
struct Cell {
    whole: Shadow,
    /// One for each element, or none until an access takes only some of them.
    parts: Box<[Shadow]>,
}

/// An access, and who must follow what it conflicts with.
pub(super) struct Visit<'a> {
    pub(super) record: Record,
    pub(super) observer: &'a Observer,
    /// For the copy engine: what proxy fences have covered.
    pub(super) fenced: Option<&'a Observer>,
}

impl Visit<'_> {
    #[inline]
    fn check(&self, shadow: &mut Shadow) -> Result<(), Record> {
        self.fenced.map_or(Ok(()), |fenced| shadow.check(&self.record, fenced))?;
        shadow.check(&self.record, self.observer)
    }
}

/// An element, and the earlier access of it that races.
type Conflict = (usize, Record);

pub(super) struct Cells {
    /// Where cell 0 begins, which may be before the area. Elements are counted from here.
    origin: Place,
    element: usize,
    /// A cell has 2 to this power of elements.
    shift: u32,
    pages: Vec<Option<Box<[Cell; PAGE]>>>,
}

impl Cells {
    pub(super) fn new(&Area { start, bytes, element, .. }: &Area) -> Self {
        let gathered = 16 % element == 0 && start % element == 0;
        let (origin, shift) =
            if gathered { (start & !15, (16 / element).ilog2()) } else { (start, 0) };
        let pages = (start + bytes - origin).div_ceil(PAGE * (element << shift));
        Self { origin, element, shift, pages: (0..pages).map(|_| None).collect() }
    }

    #[inline]
    fn element_at(&self, place: Place) -> usize {
        // A division would cost as much as the rest of an access.
        match self.element.is_power_of_two() {
            true => (place - self.origin) >> self.element.trailing_zeros(),
            false => (place - self.origin) / self.element,
        }
    }

    /// Notes an access of some bytes of the area, or gives a place where it races, and with what.
    #[inline]
    pub(super) fn access(
        &mut self,
        (place, bytes): (Place, usize),
        visit: &Visit<'_>,
    ) -> Result<(), (Place, Record)> {
        let (mut next, end) = (self.element_at(place), self.element_at(place + bytes - 1) + 1);
        while next < end {
            let (number, size) = (next >> self.shift, 1 << self.shift);
            let first = number << self.shift;
            let cell = &mut self.pages[number / PAGE].get_or_insert_default()[number % PAGE];
            let parts = next - first..size.min(end - first);
            let outcome = match parts.len() == size {
                true => cell.access_whole(visit),
                false => cell.access_parts(parts, size, visit),
            };
            outcome.map_err(|(part, old)| (self.origin + (first + part) * self.element, old))?;
            next = first + size;
        }
        Ok(())
    }
}

impl Cell {
    #[inline]
    fn access_whole(&mut self, visit: &Visit<'_>) -> Result<(), Conflict> {
        visit.check(&mut self.whole).map_err(|old| (0, old))?;
        for (index, part) in self.parts.iter_mut().enumerate() {
            visit.check(part).map_err(|old| (index, old))?;
            if visit.record.overwrites() {
                part.clear();
            }
        }
        self.whole.note(visit.record);
        Ok(())
    }

    /// A write leaves the notes of the whole cell. It follows them, and so does whatever follows it.
    fn access_parts(
        &mut self,
        parts: std::ops::Range<usize>,
        size: usize,
        visit: &Visit<'_>,
    ) -> Result<(), Conflict> {
        if self.parts.is_empty() {
            self.parts = (0..size).map(|_| Shadow::default()).collect();
        }
        for index in parts {
            let part = &mut self.parts[index];
            let checked = visit.check(part).and_then(|()| visit.check(&mut self.whole));
            checked.map_err(|old| (index, old))?;
            part.note(visit.record);
        }
        Ok(())
    }
}
