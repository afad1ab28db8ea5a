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

pub use consumer::{Consumer, Tile};
pub use producer::{Producer, Slot};

use crate::{
    Block, DynamicShared, Launch, SharedSpace, Slice, WarpGroup,
    instr::{self, Phase, Reach, Site, Sole},
    scopes::{mbarrier::RawMbarrier, memory::Span, position},
};
use bytemuck::Pod;

/// A kernel parameter: a buffer that only [`Tile::store`] writes. The host passes `&mut buffer`.
///
/// It is cut into tiles of a slot's length, which are dealt to the blocks in turn, so no two blocks
/// write one element.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct TileOutput<T>(pub(crate) Span<T>);

/// A ring of `STAGES` slots, which divide the block's dynamic shared memory among them. A kernel
/// takes `&mut Pipeline<T, STAGES>` as a parameter, for which the host passes nothing. Needs sm_90,
/// and blocks of more than 32 threads. `T` has 1, 2, 4, 8 or 16 bytes.
#[derive(Debug)]
pub struct Pipeline<T, const STAGES: usize> {
    block: Block,
    slots: Slice<T, SharedSpace>,
    slot_len: u32,
    /// For each slot, the turn and the length of its tile.
    labels: Slice<[u32; 2], SharedSpace>,
    /// Each slot's `full`, and then each slot's `empty`.
    barriers: RawMbarrier,
    stage: u32,
    parity: u32,
}

/// The length in the label that follows a run's last tile.
const END: u32 = u32::MAX;
/// Slots start on multiples of this many bytes, if they are that large. Tensor-map copies need it, and
/// others are faster for it.
const LINE: usize = 128;

impl<T: Pod, const STAGES: usize> Pipeline<T, STAGES> {
    /// The ring for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, with the kernel's first
    /// parameter. The kernel makes no other use of dynamic shared memory.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn new(launch: Launch) -> Self {
        instr::needs!(sm_90, "a pipeline");
        const {
            assert!(matches!(STAGES, 2..=8), "a pipeline has from 2 to 8 stages");
            assert!(16 % size_of::<T>() == 0, "a pipeline's elements have 1, 2, 4, 8 or 16 bytes");
        }
        // SAFETY: the caller's contract covers the declarations. There are at most 16 mbarriers,
        // with counts up to 992, and `run` begins with a barrier.
        unsafe {
            let (block, slots) = (Block::again(), *DynamicShared::<T>::new());
            let bytes = slots.len() * size_of::<T>() / STAGES;
            let slot_len =
                ((bytes & if bytes < LINE { !15 } else { !(LINE - 1) }) / size_of::<T>()) as u32;
            assert!(
                slot_len > 0,
                "a pipeline needs dynamic shared memory: 16 bytes a stage or more"
            );
            assert!(block.threads() > 32, "a pipeline needs a block of more than one warp");
            let address = instr::declare_sole::<u64, 16>(Sole::PipelineBarriers);
            let barriers = RawMbarrier { address, launch };
            barriers
                .init_batch::<16>(|index| if index < STAGES { 32 } else { block.threads() - 32 });
            let address = instr::declare_sole::<[u32; 2], STAGES>(Sole::PipelineLabels);
            let labels = Slice::at(address, STAGES);
            Self { block, slots, slot_len, labels, barriers, stage: 0, parity: 0 }
        }
    }

    /// The elements in a slot. Its size and its address are multiples of 128 bytes, or if it is smaller, of 16.
    #[inline(always)]
    pub fn slot_len(&self) -> usize {
        self.slot_len as usize
    }

    /// Runs `produce` in the first warp and `consume` in the others, and gives the consumers what
    /// `consume` returned. Every thread of the block calls it. It begins with a block barrier.
    ///
    /// The consumers' tiles end when `produce` returns, and any that `consume` leaves are dropped, so
    /// neither side can strand the other.
    #[inline(always)]
    #[track_caller]
    pub fn run<R>(
        &mut self,
        produce: impl FnOnce(&mut Producer<'_, T, STAGES>),
        consume: impl FnOnce(&mut Consumer<'_, T, STAGES>, &WarpGroup) -> R,
    ) -> Option<R> {
        let site = Site::here("pipeline.run");
        self.block.split_at(1, |group| {
            if group.rank() == 0 {
                let mut producer = Producer::new(self);
                produce(&mut producer);
                producer.finish(site);
                None
            } else {
                let mut consumer = Consumer::new(self, group);
                let result = consume(&mut consumer, group);
                consumer.finish(site);
                Some(result)
            }
        })
    }

    #[inline(always)]
    fn full(&self, stage: u32) -> RawMbarrier {
        self.barriers.nth(stage)
    }

    #[inline(always)]
    fn empty(&self, stage: u32) -> RawMbarrier {
        self.barriers.nth(STAGES as u32 + stage)
    }

    #[inline(always)]
    fn wait_until_full(&self, site: Site) {
        self.full(self.stage).wait(Phase::Parity(self.parity), Reach::Block, site);
    }

    /// Waits for the last time round. The first time, that is the phase before the first, which
    /// counts as over.
    #[inline(always)]
    fn wait_until_empty(&self, site: Site) {
        self.empty(self.stage).wait(Phase::Parity(self.parity ^ 1), Reach::Block, site);
    }

    /// The first `len` elements of the current slot.
    #[inline(always)]
    fn slot(&self, len: usize) -> Slice<T, SharedSpace> {
        Slice::at(self.slots.0.address_of((self.stage * self.slot_len) as usize), len)
    }

    #[inline(always)]
    fn advance(&mut self) {
        self.stage += 1;
        if self.stage == STAGES as u32 {
            (self.stage, self.parity) = (0, self.parity ^ 1);
        }
    }

    /// The index at which the block's tile of this turn starts. Saturates past any buffer's end.
    #[inline(always)]
    fn start_of(&self, turn: u32) -> usize {
        let tile = turn as usize * position::blocks() as usize + position::block() as usize;
        tile.min(1 << 45) * self.slot_len()
    }
}

/// How many of the `len` elements at the global `address` the copy engine can take.
#[inline(always)]
fn bulk_len<T>(address: u64, len: usize) -> usize {
    if address % 16 == 0 { len * size_of::<T>() / 16 * 16 / size_of::<T>() } else { 0 }
}
