//! A ring of slots in shared memory, which a producer warp fills and the other warps empty.
//!
//! Each slot has two mbarriers. The producer waits on `empty`, fills the slot, and arrives on `full`.
//! The consumers wait on `full`, use the slot, and arrive on `empty`. Both sides go round in the same
//! order, and flip their parity each time they wrap.
//!
//! Every thread arrives for itself. One lane could speak for its warp, but compute-sanitizer's racecheck
//! does not follow that.

mod consumer;
mod producer;
mod ring;

pub use consumer::{Consumer, Tile};
pub use producer::{Producer, Slot};
pub use ring::{Pipeline, TileOutput};

use crate::{
    instr::Site,
    scopes::{crew::Crews, grid::Grid, warp_group::WarpGroup},
};
use bytemuck::Pod;

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const STAGES: usize> Pipeline<T, STAGES> {
    /// Runs `produce` in the first warp and `consume` in the others, and gives the consumers what
    /// `consume` returned. Every thread of the block calls it. It begins with a block barrier.
    ///
    /// The consumers' tiles end when `produce` returns, and any that `consume` leaves are dropped, so
    /// neither side can strand the other. Neither can use the block's or the grid's collectives, which need
    /// every thread: for that, see [`run_with_crews`](Self::run_with_crews).
    #[track_caller]
    pub fn run<R>(
        &mut self,
        produce: impl FnOnce(&mut Producer<'_, T, STAGES>),
        consume: impl FnOnce(&mut Consumer<'_, T, STAGES>, &WarpGroup) -> R,
    ) -> Option<R> {
        let site = Site::here("pipeline.run");
        self.block.warp_groups_at(
            1,
            #[cfg_attr(gpu, inline(always))]
            |group| {
                if group.rank() == 0 {
                    self.produce(produce, site);
                    return None;
                }
                Some(self.consume(
                    group,
                    #[cfg_attr(gpu, inline(always))]
                    |consumer| consume(consumer, group),
                    site,
                ))
            },
        )
    }

    /// As [`run`](Self::run), where the consumers are their block's [crew](Crews): they take its part in the
    /// grid's barrier and collectives, while the producer runs on. Every thread of the grid calls it. It begins
    /// and ends with a block barrier.
    ///
    /// # Panics
    /// If the block has fewer than 64 threads.
    #[track_caller]
    pub fn run_with_crews<R>(
        &mut self,
        grid: &mut Grid,
        produce: impl FnOnce(&mut Producer<'_, T, STAGES>),
        consume: impl FnOnce(&mut Consumer<'_, T, STAGES>, &mut Crews<'_>) -> R,
    ) -> Option<R> {
        let site = Site::here("pipeline.run_with_crews");
        grid.with_crews(
            1,
            site,
            #[cfg_attr(gpu, inline(always))]
            |crews| {
                if crews.group().rank() == 0 {
                    self.produce(produce, site);
                    return None;
                }
                Some(self.consume(
                    crews.group(),
                    #[cfg_attr(gpu, inline(always))]
                    |consumer| consume(consumer, crews),
                    site,
                ))
            },
        )
    }

    fn produce(&mut self, produce: impl FnOnce(&mut Producer<'_, T, STAGES>), site: Site) {
        let mut producer = Producer::new(self);
        produce(&mut producer);
        producer.finish(site);
    }

    fn consume<R>(
        &mut self,
        group: &WarpGroup,
        consume: impl FnOnce(&mut Consumer<'_, T, STAGES>) -> R,
        site: Site,
    ) -> R {
        let mut consumer = Consumer::new(self, group);
        let result = consume(&mut consumer);
        consumer.finish(site);
        result
    }
}
