//! Which blocks do each stage, and where its weights lie.
//!
//! A stage is cut into *jobs*. A job's weights are a few *sweeps*, and a sweep has one [tile](crate::tile) for each strip
//! of the residual. They lie in the order of their use: by layer, stage, job, sweep and strip, and then the logits'.

use crate::Shape;
use core::ops::Range;

/// A stage, and the run of blocks that do it.
#[derive(Clone, Copy, Debug)]
pub struct Role {
    first_block: u32,
    jobs: u32,
    each: u32,
    /// Of a job.
    sweeps: u32,
    /// Its first sweep, in the first layer.
    start: u32,
}

/// One block's part of a stage. It is not empty.
#[derive(Clone, Copy)]
pub(crate) struct Jobs {
    pub(crate) first: u32,
    pub(crate) count: u32,
}

impl Role {
    /// A stage of so many jobs and sweeps in each, whose weights begin at `start`, in at most `blocks` blocks.
    fn new((jobs, sweeps): (u32, u32), start: u32, blocks: u32) -> Self {
        Self { first_block: 0, jobs, each: jobs.div_ceil(blocks), sweeps, start }
    }

    fn end(self) -> u32 {
        self.start + self.jobs * self.sweeps
    }

    fn len(self) -> u32 {
        self.jobs.div_ceil(self.each)
    }

    /// The most jobs that a block has.
    pub fn each(self) -> u32 {
        self.each
    }

    /// Their ranks.
    pub fn blocks(self) -> Range<u32> {
        self.first_block..self.first_block + self.len()
    }

    pub(crate) fn jobs_of(self, block: u32) -> Option<Jobs> {
        let rank = block.wrapping_sub(self.first_block);
        (rank < self.len()).then(|| {
            let first = rank * self.each;
            let is_even = self.jobs % self.each == 0;
            Jobs {
                first,
                count: if is_even { self.each } else { self.each.min(self.jobs - first) },
            }
        })
    }

    /// A block's sweeps, in the first layer.
    pub(crate) fn sweeps_of(self, block: u32) -> Range<u32> {
        let Jobs { first, count } = self.jobs_of(block).unwrap_or(Jobs { first: 0, count: 0 });
        self.start + first * self.sweeps..self.start + (first + count) * self.sweeps
    }
}

/// The roles of a grid's blocks.
#[derive(Clone, Copy, Debug)]
pub struct Roles {
    /// A job is half a head of the queries, keys or values.
    pub projectors: Role,
    /// A job is half of the elements of one head's attention, and their columns of the output matrix.
    pub attenders: Role,
    /// A job is a share of a long cache, for one of the attenders. Only blocks with no other role help, so there may be none.
    pub helpers: Role,
    /// A job is 32 elements of the MLP's inner vector: their rows of the gate and of `up`, and their columns of `down`.
    pub mixers: Role,
    /// A job is the logits of 32 tokens.
    pub scorers: Role,
}

impl Roles {
    /// The helpers come first, then the attenders, and then the projectors. The mixers take the end of the grid, and so in a
    /// large model, blocks of those too. There are at least two blocks, of so many `workers`.
    pub fn new(shape: Shape, blocks: u32, workers: u32) -> Self {
        let (projecting, attending) = ((2 * shape.projected_heads(), 1), (2 * shape.heads, 1));
        let mut attenders = Role::new(attending, projecting.0 * projecting.1, blocks * 2 / 3);
        let mut projectors = Role::new(projecting, 0, blocks - attenders.len());
        let mut mixers = Role::new((shape.intermediate.div_ceil(32), 3), attenders.end(), blocks);
        let scorers =
            Role::new((shape.vocabulary.div_ceil(32), 1), shape.layers * mixers.end(), blocks);
        // An attender that has helpers has one job, and a worker to receive from each.
        let spare = blocks.saturating_sub(attenders.len() + projectors.len() + mixers.len());
        let each = if attenders.each == 1 { workers.min(spare / attenders.jobs) } else { 0 };
        let helpers = Role { jobs: each * attenders.jobs, each: 1, sweeps: 0, ..attenders };
        (attenders.first_block, mixers.first_block) = (helpers.len(), blocks - mixers.len());
        projectors.first_block = attenders.blocks().end;
        Self { projectors, attenders, helpers, mixers, scorers }
    }

    /// How many helpers an attender uses at a position. Their answer takes about as long as a turn of its `workers`' pages.
    pub(crate) fn helpers_at(self, position: u32, workers: u32) -> u32 {
        let (each, turns) =
            (self.helpers.jobs / self.attenders.jobs, position.div_ceil(32 * workers));
        if turns > turns.div_ceil(1 + each) + 1 { each } else { 0 }
    }

    /// Whether any block of `role` is a mixer too.
    pub(crate) fn also_mixes(self, role: Role) -> bool {
        role.blocks().end > self.mixers.first_block
    }

    /// The sweeps in a layer.
    pub(crate) fn layer_len(self) -> u32 {
        self.mixers.end()
    }

    /// The first projector. It brings the residual into the attenders' sum, as they never see it.
    pub(crate) fn carrier(self) -> u32 {
        self.projectors.first_block
    }
}
