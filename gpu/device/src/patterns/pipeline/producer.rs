//! The side of a pipeline that fills slots.

use super::ring::{END, Pipeline};
use crate::{
    instr::{self, Among, Arrive, Passing, Reach, Site, each_below},
    memory::{
        Indices, Input,
        copy::{self, Load, bulk_len},
    },
};
use bytemuck::Pod;

/// The first warp's handle, within [`Pipeline::run`].
#[derive(Debug)]
pub struct Producer<'a, T, const STAGES: usize>(&'a mut Pipeline<T, STAGES>);

#[cfg_attr(gpu, inlined)]
impl<'a, T: Pod, const STAGES: usize> Producer<'a, T, STAGES> {
    pub(super) fn new(ring: &'a mut Pipeline<T, STAGES>) -> Self {
        Self(ring)
    }

    /// Waits for an empty slot, whose elements are unspecified. Every lane calls it.
    #[track_caller]
    pub fn acquire(&mut self) -> Slot<'_, T, STAGES> {
        let (ring, site) = (&*self.0, Site::here("producer.acquire"));
        ring.wait_until_empty(site);
        instr::pass(site, || {
            let slot = ring.slot(ring.slot_len()).0;
            Passing::Acquires { slot: slot.address..slot.address_of(slot.len), number: ring.stage }
        });
        Slot::new(self.0)
    }

    /// Sends the block's tiles of `source`, in order, by bulk copies. Every lane calls it.
    #[track_caller]
    pub fn stream(&mut self, source: Input<T>) {
        let mut turn = 0;
        while self.0.start_of(turn) < source.len() {
            let start = self.0.start_of(turn);
            let len = (source.len() - start).min(self.0.slot_len());
            self.acquire().load(turn, source.part(start, len));
            turn += 1;
        }
    }

    pub(super) fn finish(self, site: Site) {
        let _at = instr::attribute(site);
        self.0.wait_until_empty(site);
        Slot::new(self.0).send(0, END, 0, |_, _| {});
    }
}

/// An empty slot. It reaches the consumers by [`publish`](Self::publish) or [`load`](Self::load);
/// if it is dropped, the next `acquire` gives it again.
///
/// A tile carries a `turn`, which says where [`Tile::store`](crate::Tile::store) puts it: with `b`
/// blocks, turn `t` of block `r` is tile `t · b + r` of the output.
#[derive(Debug)]
#[must_use = "a slot reaches the consumers only by `publish` or `load`"]
pub struct Slot<'a, T, const STAGES: usize> {
    ring: &'a mut Pipeline<T, STAGES>,
    // Keep a second field: rust-cuda miscompiles the return of a struct that is one reference.
    len: usize,
    /// The most bytes in a copy, and the nanoseconds between two.
    pace: Option<(u32, u32)>,
    evict_first: bool,
}

#[cfg_attr(gpu, inlined)]
impl<'a, T: Pod, const STAGES: usize> Slot<'a, T, STAGES> {
    fn new(ring: &'a mut Pipeline<T, STAGES>) -> Self {
        Self { len: ring.slot_len(), ring, pace: None, evict_first: false }
    }

    /// Has [`load`](Self::load) copy `bytes` at a time, rounded up to a multiple of 128, with a
    /// [`sleep`](crate::sleep) of `nanoseconds` after each. The call then returns when the last has started.
    ///
    /// When every block loads a large tile at once, memory is saturated, and a wait across blocks lasts until they
    /// are done. So a tile that is not needed soon is better spread over the time until it is. On an H200 a copy
    /// takes about 150 ns to start, even with no sleep.
    pub fn paced(self, bytes: u32, nanoseconds: u32) -> Self {
        Self { pace: Some((bytes.clamp(1, 1 << 20).next_multiple_of(128), nanoseconds)), ..self }
    }

    /// Has [`load`](Self::load) tell the L2 cache to drop the tile first, which leaves its room to other data. That suits
    /// a source that is much larger than the cache.
    pub fn once(self) -> Self {
        Self { evict_first: true, ..self }
    }

    /// Writes element `index`. Any lane calls it alone.
    ///
    /// # Panics
    /// If it is past the slot's length.
    #[track_caller]
    pub fn set(&self, index: usize, value: T) {
        self.ring.slot(self.len).set(index, value);
    }

    /// Sends the first `len` elements, as the lanes have written them. Every lane calls it.
    ///
    /// # Panics
    /// If `len` is more than the slot's length.
    #[track_caller]
    pub fn publish(self, turn: u32, len: usize) {
        let _at = instr::attribute(Site::here("slot.publish"));
        let len = self.checked(len);
        self.send(turn, len, 0, |_, _| {});
    }

    /// Sends a copy of `source`, without waiting for it. Every lane calls it. The copy engine takes
    /// what is aligned to 16 bytes, and the lanes copy the rest.
    ///
    /// # Panics
    /// If `source` is longer than the slot.
    #[track_caller]
    pub fn load(self, turn: u32, source: Input<T>) {
        self.load_parts(turn, [source]);
    }

    /// As [`load`](Self::load), for a tile that is made of `N` parts (at most 16), one after another. A part goes
    /// by the copy engine only if its place in the tile is aligned too.
    ///
    /// # Panics
    /// If together they are longer than the slot.
    #[track_caller]
    pub fn load_parts<const N: usize>(self, turn: u32, parts: [Input<T>; N]) {
        const { assert!(N <= 16, "a tile has at most 16 parts") };
        let _at = instr::attribute(Site::here("slot.load"));
        // For each part, what the engine takes.
        let (mut copies, mut len, mut bytes) = ([Load { offset: 0, from: 0, bytes: 0 }; N], 0, 0);
        each_below!(part in N => {
            let (source, start, offset) = (parts[part], len as usize, u64::from(len) * size_of::<T>() as u64);
            len = self.checked(start + source.len());
            let bulk = bulk_len::<T>(source.0.address | offset, source.len());
            for index in Indices::new(self.ring.block.thread_rank(), 32, source.len() - bulk) {
                self.set(start + bulk + index, source.get(bulk + index));
            }
            copies[part] = Load { offset, from: source.0.address, bytes: (bulk * size_of::<T>()) as u32 };
            bytes += copies[part].bytes;
        });
        let (pace, evict_first) = (self.pace, self.evict_first);
        self.send(
            turn,
            len,
            bytes,
            #[cfg_attr(gpu, inline(always))]
            |to, full| {
                // SAFETY: in bounds and aligned. The consumers have left the slot, and wait for `full`.
                unsafe { copy::start_loads(to, copies, full, pace, evict_first) }
            },
        );
    }

    /// Sends `len` elements that copies of your own bring, such as tensor-map copies. Every lane
    /// calls it. One lane runs `copy` with the shared addresses of the slot and of its mbarrier.
    ///
    /// # Safety
    /// `copy` starts copies of exactly `len` elements into the start of the slot, which complete on
    /// that mbarrier.
    ///
    /// # Panics
    /// If `len` is more than the slot's length.
    #[track_caller]
    pub unsafe fn load_with(self, turn: u32, len: usize, copy: impl FnOnce(u32, u32)) {
        let _at = instr::attribute(Site::here("slot.load_with"));
        let len = self.checked(len);
        self.send(turn, len, len * size_of::<T>() as u32, |to, full| {
            // SAFETY: a fence, which orders the consumers' accesses before the engine's.
            unsafe { instr::collective(instr::Collective::ProxyFence) };
            copy(to as u32, full as u32);
        });
    }

    #[track_caller]
    fn checked(&self, len: usize) -> u32 {
        assert!(len <= self.len, "a tile is longer than the pipeline's slot");
        len as u32
    }

    fn send(self, turn: u32, len: u32, bytes: u32, copy: impl FnOnce(u64, u64)) {
        instr::begin_collective::<(), ()>(Among::Warp, "tile", len as usize);
        instr::begin_collective::<(), ()>(Among::Warp, "turn", turn as usize);
        let ring = self.ring;
        let full = ring.full(ring.stage);
        // What the lanes have written to the slot precedes the first's copy.
        ring.block.warp().0.0.sync();
        if ring.block.thread_rank() == 0 {
            ring.labels.set(ring.stage as usize, [turn, len]);
            full.arrive(Arrive::Expecting(bytes), Reach::Block);
            copy(ring.slot(0).0.address, full.address);
        } else {
            full.arrive(Arrive::Once, Reach::Block);
        }
        ring.advance();
    }
}
