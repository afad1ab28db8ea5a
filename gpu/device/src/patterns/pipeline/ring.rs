//! The slots and mbarriers that both sides of a pipeline share.

use crate::{
    abi::Launch,
    instr::{self, Phase, Reach, SharedSpace, Site, Sole, position},
    memory::{DynamicShared, Extent, Slice},
    protocols::mbarrier::RawMbarrier,
    scopes::block::Block,
};
use bytemuck::Pod;

/// A kernel parameter: a buffer that only [`Tile::store`](crate::Tile::store) writes. The host passes `&mut buffer`.
///
/// It is cut into tiles of a slot's length, which are dealt to the blocks in turn, so no two blocks
/// write one element.
#[repr(transparent)]
#[derive(Clone, Copy, Debug)]
pub struct TileOutput<T>(pub(crate) Extent<T>);

/// A ring of `STAGES` slots, which divide the block's dynamic shared memory among them. A kernel
/// takes `&mut Pipeline<T, STAGES>` as a parameter, for which the host passes nothing. Needs sm_90,
/// and blocks of more than 32 threads. `T` has 1, 2, 4, 8 or 16 bytes.
#[derive(Debug)]
pub struct Pipeline<T, const STAGES: usize> {
    pub(super) block: Block,
    slots: Slice<T, SharedSpace>,
    slot_len: u32,
    /// For each slot, the turn and the length of its tile.
    pub(super) labels: Slice<[u32; 2], SharedSpace>,
    /// Each slot's `full`, and then each slot's `empty`.
    barriers: RawMbarrier,
    pub(super) stage: u32,
    parity: u32,
}

/// The length in the label that follows a run's last tile.
pub(super) const END: u32 = u32::MAX;
/// Slots start on multiples of this many bytes, if they are that large. Tensor-map copies need it, and
/// others are faster for it.
const LINE: usize = 128;

#[cfg_attr(gpu, inlined)]
impl<T: Pod, const STAGES: usize> Pipeline<T, STAGES> {
    /// The ring for a kernel that [`#[kernel]`](crate::kernel) did not make.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, with the kernel's first
    /// parameter. The kernel makes no other use of dynamic shared memory.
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
            let (block, slots) = (Block::again(launch.timeline), *DynamicShared::<T>::new());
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
    pub fn slot_len(&self) -> usize {
        self.slot_len as usize
    }

    pub(super) fn full(&self, stage: u32) -> RawMbarrier {
        self.barriers.nth(stage)
    }

    pub(super) fn empty(&self, stage: u32) -> RawMbarrier {
        self.barriers.nth(STAGES as u32 + stage)
    }

    pub(super) fn wait_until_full(&self, site: Site) {
        self.full(self.stage).wait(Phase::Parity(self.parity), Reach::Block, site);
    }

    /// Waits for the last time round. The first time, that is the phase before the first, which
    /// counts as over.
    pub(super) fn wait_until_empty(&self, site: Site) {
        self.empty(self.stage).wait(Phase::Parity(self.parity ^ 1), Reach::Block, site);
    }

    /// The turn and the length of the current slot's tile.
    pub(super) fn label(&self) -> [u32; 2] {
        // SAFETY: there is a label for each stage.
        unsafe { self.labels.one(self.stage as usize) }
    }

    /// The first `len` elements of the current slot.
    pub(super) fn slot(&self, len: usize) -> Slice<T, SharedSpace> {
        Slice::at(self.slots.0.address_of((self.stage * self.slot_len) as usize), len)
    }

    pub(super) fn advance(&mut self) {
        self.stage += 1;
        if self.stage == STAGES as u32 {
            (self.stage, self.parity) = (0, self.parity ^ 1);
        }
    }

    /// The index at which the block's tile of this turn starts. Saturates past any buffer's end.
    pub(super) fn start_of(&self, turn: u32) -> usize {
        let tile = turn as usize * position::blocks() as usize + position::block() as usize;
        tile.min(1 << 45) * self.slot_len()
    }
}
