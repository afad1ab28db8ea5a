//! The side of a pipeline that empties slots.
//!
//! A slot that is being stored is not empty until the copy engine has read it. The first consumer
//! thread issues the store, and holds back its own arrival until the next tile is done with, so
//! that it seldom has to wait.

use super::ring::{END, Pipeline, TileOutput};
use crate::{
    instr::{self, Among, Arrive, Collective, GlobalSpace, Guarded, Reach, SharedSpace, Site},
    memory::{Extent, InTile, Index, Slice, copy::bulk_len},
    scopes::{
        bulk::{self, Stage},
        warp_group::WarpGroup,
    },
};
use bytemuck::Pod;

/// The handle of the warps after the first, within [`Pipeline::run`].
#[derive(Debug)]
pub struct Consumer<'a, T, const STAGES: usize> {
    ring: &'a mut Pipeline<T, STAGES>,
    group: &'a WarpGroup,
    /// In the first thread: the slot that its last store may still be reading.
    held: Option<u32>,
    /// Every tile that has been stored had a turn below this.
    fresh_turns: u64,
    ended: bool,
}

#[cfg_attr(gpu, inlined)]
impl<'a, T: Pod, const STAGES: usize> Consumer<'a, T, STAGES> {
    pub(super) fn new(ring: &'a mut Pipeline<T, STAGES>, group: &'a WarpGroup) -> Self {
        Self { ring, group, held: None, fresh_turns: 0, ended: false }
    }

    /// Waits for the next tile, or gives `None` after the last. Every consumer thread calls it, and
    /// sees what the producer put there.
    #[track_caller]
    pub fn receive(&mut self) -> Option<Tile<'_, 'a, T, STAGES>> {
        let site = Site::here("consumer.receive");
        let [turn, len] = self.next_label(site);
        let (values, present) = (self.ring.slot(len as usize), len != END);
        instr::some_if(present, Tile { values, turn, site, storing: false, consumer: self })
    }

    /// Waits for the current slot, and gives its turn and length, which is [`END`] if the run has ended.
    fn next_label(&mut self, site: Site) -> [u32; 2] {
        if self.ended {
            return [0, END];
        }
        let _at = instr::attribute(site);
        self.ring.wait_until_full(site);
        let [turn, len] = self.ring.label();
        self.ended = len == END;
        if self.ended {
            instr::rarely();
            self.release(false);
        }
        [turn, len]
    }

    /// Leaves the current slot. If `storing`, the first thread has just issued a store from it.
    fn release(&mut self, storing: bool) {
        let stage = self.ring.stage;
        if let Some(earlier) = self.held.take() {
            if storing {
                bulk::wait_for_stores::<1>(Stage::SourceRead);
            } else {
                bulk::wait_for_stores::<0>(Stage::SourceRead);
            }
            self.ring.empty(earlier).arrive(Arrive::Once, Reach::Block);
        }
        if storing && self.group.thread_rank() == 0 {
            self.held = Some(stage);
        } else {
            self.ring.empty(stage).arrive(Arrive::Once, Reach::Block);
        }
        self.ring.advance();
    }

    pub(super) fn finish(mut self, site: Site) {
        let _at = instr::attribute(site);
        while self.next_label(site)[1] != END {
            self.release(false);
        }
        bulk::wait_for_stores::<0>(Stage::WriteComplete);
    }
}

/// A full slot. Dropping it gives the slot back to the producer.
#[derive(Debug)]
pub struct Tile<'tile, 'run, T: Pod, const STAGES: usize> {
    consumer: &'tile mut Consumer<'run, T, STAGES>,
    values: Slice<T, SharedSpace>,
    turn: u32,
    site: Site,
    storing: bool,
}

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const STAGES: usize> Tile<'_, '_, T, STAGES> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        self.values.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// The index of the tile's first element in the buffer that was streamed, and in the output.
    pub fn start(&self) -> usize {
        self.consumer.ring.start_of(self.turn)
    }

    /// Element `index`. Any consumer thread calls it alone.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn get(&self, index: impl Index) -> T {
        self.values.get(index)
    }

    /// The `len` elements from `start`, to read. Any consumer thread calls it alone.
    ///
    /// # Panics
    /// If they are out of bounds.
    #[track_caller]
    pub fn part(&self, start: impl Index, len: impl Index) -> Slice<T, InTile<'_>> {
        Slice::new(self.values.part(start, len).0)
    }

    /// Writes element `index`. Any consumer thread calls it alone.
    ///
    /// # Panics
    /// If it is out of bounds.
    #[track_caller]
    pub fn set(&self, index: impl Index, value: T) {
        self.values.set(index, value);
    }

    /// Copies the tile, with what the consumers have written, to its place in `output`, and gives
    /// the slot back once that has read it. Every consumer thread calls it, and it orders no other memory. What would fall past the
    /// output's end is dropped. Of two tiles with one turn, the later is written last.
    #[track_caller]
    pub fn store(mut self, output: TileOutput<T>) {
        let _at = instr::attribute(Site::here("tile.store"));
        let (group, start) = (self.consumer.group, self.start().min(output.0.len));
        let consumers = Among::Warps { first: 1, count: group.threads().div_ceil(32) };
        instr::begin_collective::<(), ()>(consumers, "output", output.0.address as usize);
        let _call = instr::order_nothing();
        let to = output.0.part(start, self.len().min(output.0.len - start));
        let bulk = bulk_len::<T>(to.address, to.len);
        if u64::from(self.turn) < self.consumer.fresh_turns {
            // An earlier store may have this place too. The barrier below passes its completion on.
            bulk::wait_for_stores::<0>(Stage::WriteComplete);
        } else {
            self.consumer.fresh_turns = u64::from(self.turn) + 1;
        }
        // SAFETY: in bounds and aligned. The tile's place belongs to this block, whose earlier writes to it
        // are complete, and the slot is held until the engine has read it.
        unsafe {
            // Orders this thread's writes before the engine's reads.
            instr::collective(Collective::ProxyFence);
            group.0.meet();
            for index in group.indices(to.len - bulk).map(|index| bulk + index) {
                instr::write::<T, GlobalSpace, Guarded>(
                    to.address_of(index),
                    Extent::<T>::UNIT,
                    self.get(index),
                );
                // Orders this write before the engine's of a later tile with this turn.
                instr::global_proxy_fence();
            }
            if group.thread_rank() == 0 {
                let (from, bytes) = (self.values.0.address, (bulk * size_of::<T>()) as u32);
                instr::collective(Collective::BulkStore { to: to.address, from, bytes });
            }
        }
        self.storing = true;
    }
}

impl<T: Pod, const STAGES: usize> Drop for Tile<'_, '_, T, STAGES> {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            let _at = instr::attribute(self.site);
            self.consumer.release(self.storing);
        }
    }
}
