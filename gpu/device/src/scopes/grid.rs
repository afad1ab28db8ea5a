//! The grid, and the ways in which its blocks wait for each other.

use super::{
    block::Block,
    channel::MakesChannels,
    collectives::InTeam,
    members::{Calls, calls},
    scope::Blocks,
};
use crate::{
    abi::{Launch, Tape},
    instr::{self, position},
    memory::{Index, Indices},
    protocols::{channel::Made, team::Team},
};

/// Every thread of the launch. A kernel takes `&mut Grid` as its first parameter.
///
/// A wait that outlasts the launch's deadline does not return: the kernel winds down, and the host
/// gets an error that names the call and the blocks that never came.
pub type Grid = Blocks<OfGrid>;

/// The threads of the [`Grid`].
#[derive(Debug)]
pub struct OfGrid {
    pub(super) team: Team,
    pub(super) channels: Made,
}

#[cfg_attr(gpu, inlined)]
impl Grid {
    /// The handle for a kernel that [`#[kernel]`](crate::kernel) did not make. It takes about 2 KiB
    /// of static shared memory.
    ///
    /// # Safety
    /// Every thread calls this once, at the top of the entry function, with the kernel's first
    /// parameter, and drops the result. `gridsync-launch` launches the kernel, and the kernel keeps the
    /// [kernel contract](crate#the-kernel-contract).
    pub unsafe fn new(launch: Launch) -> Self {
        let launch = Launch { timeline: Tape::NONE, ..launch };
        // SAFETY: the caller's contract is the same.
        unsafe { Self::with_block(launch, Block::declare::<true>(launch)) }
    }

    /// # Safety
    /// As for [`new`](Self::new), with the entry's first handle of its block.
    pub(crate) unsafe fn with_block(launch: Launch, block: Block) -> Self {
        // SAFETY: the caller's contract.
        let team = unsafe { Team::of_grid(launch, block.0.scratch) };
        Self(OfGrid { team, channels: Made::default() })
    }

    /// The grid's extent in blocks along x, y and z (CUDA's `gridDim`).
    pub fn shape(&self) -> [u32; 3] {
        position::grid_shape()
    }

    /// The share of `0..len` that falls to the caller's warp, when all the warps of the grid divide it among
    /// them: the rows of a matrix, say. It is the same in every lane.
    pub fn warp_indices(&self, len: impl Index) -> Indices {
        Indices::of_grid_warps(len.to_usize())
    }
}

#[cfg_attr(gpu, inlined)]
impl InTeam for OfGrid {
    const NAMES: Calls = calls!("grid");

    fn team(&self) -> &Team {
        &self.team
    }

    fn team_mut(&mut self) -> &mut Team {
        &mut self.team
    }
}

#[cfg_attr(gpu, inlined)]
impl MakesChannels for OfGrid {
    fn channels(&mut self) -> (&mut Team, &mut Made) {
        (&mut self.team, &mut self.channels)
    }
}

impl Drop for OfGrid {
    #[cfg_attr(gpu, inline(always))]
    fn drop(&mut self) {
        if !instr::unwinding() {
            self.team.finish();
        }
    }
}
