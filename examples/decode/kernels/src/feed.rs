//! How a block's weights pass from global memory, through its pipeline, to its workers' registers.

use crate::{
    Model, Roles,
    cache::Cache,
    form::SLOTS,
    tile::{TILE, Tile, Unit},
};
use core::{array::from_fn, ops::Range};
use gridsync_device::{
    Block,
    pipeline::{Consumer, Producer},
    unrolled,
};

/// The producer's end of the pipeline.
pub(crate) struct Sender<'a, 'run> {
    pub(crate) producer: &'a mut Producer<'run, Unit, SLOTS>,
    pub(crate) model: Model,
    pub(crate) roles: Roles,
    pub(crate) block: Block,
    pub(crate) workers: u32,
}

/// The bytes in one copy of weights that are needed at once. See [`Sender::pace`].
const HURRIED: u32 = 12 << 10;

impl Sender<'_, '_> {
    /// The bytes in one copy. A copy takes a fixed time to start, so this limits the block's share of the memory's bandwidth.
    /// Without that, the blocks with the most weights would wait for the others' copies, and every poll would too.
    fn pace(&self) -> u32 {
        let Roles { projectors, mixers, .. } = self.roles;
        match [projectors, mixers].map(|role| role.blocks().contains(&self.block.rank())) {
            [true, true] => 16 << 10,
            [false, true] if self.roles.also_mixes(projectors) => 8 << 10,
            [false, true] => 12 << 10,
            [_, false] => 4 << 10,
        }
    }

    pub(crate) fn send_layer(&mut self, layer: u32, position: u32) {
        let Roles { projectors, attenders, mixers, .. } = self.roles;
        // The stream of weights may have pushed the layer's cache out of L2 since the last position.
        if mixers.blocks().contains(&self.block.rank()) {
            let (first, count) = (mixers.blocks().start, mixers.blocks().len() as u32);
            let own = self.block.rank() - first + count * self.block.warp().lane();
            Cache::new(self.model, layer, position).prefetch(own, 32 * count);
        }
        let (start, pace) = (layer * self.roles.layer_len(), self.pace());
        for role in [projectors, attenders, mixers] {
            let sweeps = role.sweeps_of(self.block.rank());
            self.send(start + sweeps.start..start + sweeps.end, |_| pace);
        }
    }

    /// Those that fit in the slots come while the last layers run.
    pub(crate) fn send_logits(&mut self) {
        let (Roles { scorers, .. }, strips) = (self.roles, self.model.shape.strips());
        let (sweeps, pace) = (scorers.sweeps_of(self.block.rank()), self.pace());
        let early = sweeps.start + SLOTS as u32 / strips.div_ceil(self.workers);
        self.send(sweeps, |sweep| if sweep < early { pace } else { HURRIED });
    }

    /// A slot takes a *pass* of a sweep: a tile for each worker that has one more strip. `pace` gives that of a sweep.
    fn send(&mut self, sweeps: Range<u32>, pace: impl Fn(u32) -> u32) {
        let (strips, workers) = (self.model.shape.strips(), self.workers);
        let passes = strips.div_ceil(workers);
        for slot in sweeps.start * passes..sweeps.end * passes {
            let (sweep, first) = (slot / passes, slot % passes * workers);
            let (start, len) = ((sweep * strips + first) as usize, workers.min(strips - first));
            let pass = self.model.weights.part(TILE * start, TILE * len as usize);
            self.producer.acquire().once().paced(pace(sweep), 0).load(0, pass);
        }
    }
}

/// A worker's end of the pipeline.
pub(crate) struct Feed<'a, 'run> {
    pub(crate) consumer: &'a mut Consumer<'run, Unit, SLOTS>,
    /// The caller's first unit in a slot.
    pub(crate) unit: u32,
}

/// Up to three of a stage's tiles, which are loaded while the worker waits for their vector.
#[derive(Clone, Copy)]
pub(crate) struct Held {
    tiles: [Tile; 3],
    /// They are those from this number, up to `end`.
    first: usize,
    pub(crate) end: usize,
}

impl Held {
    pub(crate) const NONE: Self = Self { tiles: [[[0; 4]; 8]; 3], first: 0, end: 0 };
}

impl Feed<'_, '_> {
    /// The caller's next tile. If its worker has no strip in this pass it gets other weights, and makes nothing of them.
    fn next(&mut self) -> Tile {
        const SPAN: u32 = TILE as u32 - 31;
        let slot = self.consumer.receive().unwrap();
        let units = slot.part(self.unit.min((slot.len() as u32).saturating_sub(SPAN)), SPAN);
        from_fn(|i| units.get(32 * i))
    }

    /// The tiles with these `numbers`, less any from `all` on. What is `held` so far is dropped.
    pub(crate) fn hold(&mut self, held: &Held, numbers: Range<usize>, all: usize) -> Held {
        let mut tiles = Held::NONE.tiles;
        unrolled::<3>(|i| {
            if numbers.start + i < numbers.end.min(all) {
                tiles[i] = self.tile(held, numbers.start + i);
            }
        });
        Held { tiles, first: numbers.start, end: numbers.end }
    }

    /// The tile `number`. They are asked for in order.
    pub(crate) fn tile(&mut self, held: &Held, number: usize) -> Tile {
        if number < held.end { held.tiles[number - held.first] } else { self.next() }
    }
}
