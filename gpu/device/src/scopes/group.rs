//! The grid divided into groups of consecutive blocks, each with a barrier and an all-reduce.
//!
//! A group runs the grid's protocols on a counter of its own, and on its own columns of the tables.

use super::{
    collectives::InTeam,
    grid::Grid,
    members::{Calls, calls},
    scope::Blocks,
};
use crate::{
    instr::{Site, position},
    protocols::team::Team,
};

/// The caller's group of blocks, within [`Grid::groups_of`]. Groups go at their own pace, and may run
/// different code.
pub type BlockGroup = Blocks<OfGroup>;

/// The threads of a [`BlockGroup`].
#[derive(Debug)]
pub struct OfGroup {
    team: Team,
    rank: u32,
    groups: u32,
}

impl Grid {
    /// Divides the grid into groups of `blocks` blocks (the last may have fewer), and runs `work` with
    /// the caller's. Every thread of the grid calls it, with the same number.
    ///
    /// It begins with a [`sync`](Self::sync). It ends with no wait: a group that has finished goes on,
    /// and may leave the kernel.
    ///
    /// # Panics
    /// If `blocks` is zero.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn groups_of<R>(&mut self, blocks: u32, work: impl FnOnce(&mut BlockGroup) -> R) -> R {
        let site = Site::here("grid.groups_of");
        assert!(blocks > 0, "a group has at least one block");
        self.0.team.declare::<(), ()>("sync", blocks as usize, site);
        let (rank, groups) = (position::block() / blocks, self.blocks().div_ceil(blocks));
        let first = rank * blocks;
        let team = self.0.team.group(first, blocks.min(self.blocks() - first), site);
        let mut group = Blocks(OfGroup { team, rank, groups });
        let result = work(&mut group);
        group.0.team.finish();
        result
    }

    /// As [`groups_of`](Self::groups_of), but only the last block of each group to end its `work` gets the result. None
    /// waits for that. **Orders memory:** the last block sees what the others did in `work`.
    #[cfg_attr(gpu, inline(always))]
    #[track_caller]
    pub fn last_of_groups<R>(
        &mut self,
        blocks: u32,
        work: impl FnOnce(&mut BlockGroup) -> R,
    ) -> Option<R> {
        let site = Site::here("grid.last_of_groups");
        self.groups_of(blocks, |group| {
            let result = work(group);
            group.0.team.declare::<(), ()>("last_of_groups", 0, site);
            group.0.team.arrive_last(site).then_some(result)
        })
    }
}

#[cfg_attr(gpu, inlined)]
impl BlockGroup {
    /// The group's rank in the grid.
    pub fn rank(&self) -> u32 {
        self.0.rank
    }

    /// The number of groups in the grid.
    pub fn groups(&self) -> u32 {
        self.0.groups
    }
}

#[cfg_attr(gpu, inlined)]
impl InTeam for OfGroup {
    const NAMES: Calls = calls!("group");

    fn team(&self) -> &Team {
        &self.team
    }

    fn team_mut(&mut self) -> &mut Team {
        &mut self.team
    }
}
