//! The vector that passes from layer to layer, of which every block keeps a copy, and the gains of its RMS norm.

use crate::{Shape, Tiles, Unit};
use gridsync_device::{Input, Numeric, SharedSpace, Slice, WarpGroup, bf16, unrolled};

#[derive(Clone, Copy)]
pub(crate) struct Residual<'a> {
    pub(crate) crew: &'a WarpGroup,
    pub(crate) values: Slice<f32, SharedSpace>,
    /// The next norm's, as `bf16`: four to an element.
    pub(crate) gains: Slice<[u32; 2], SharedSpace>,
    pub(crate) epsilon: f32,
}

impl<'a> Residual<'a> {
    #[inline(always)]
    pub(crate) fn new(
        crew: &'a WarpGroup,
        shape: Shape,
        values: Slice<f32, SharedSpace>,
        gains: Slice<[u32; 2], SharedSpace>,
    ) -> Self {
        let len = shape.hidden as usize;
        Self {
            crew,
            values: values.part(0, len),
            gains: gains.part(0, len / 4),
            epsilon: shape.norm_epsilon,
        }
    }

    /// Starts from a token's embedding.
    #[inline(always)]
    pub(crate) fn start(self, embedding: Input<bf16>) {
        for run in self.crew.indices(self.values.len() / 4) {
            let [a, b, c, d] = embedding.run(run, bf16::ZERO);
            self.values.set_run(run, [a.widen(), b.widen(), c.widen(), d.widen()]);
        }
    }

    /// Takes the next norm's gains from the pipeline. A barrier comes before their use.
    #[inline(always)]
    pub(crate) fn take_gains(self, tiles: Tiles) {
        let tile = tiles.receive().unwrap();
        for run in self.crew.indices(self.gains.len()) {
            let [low, high, ..]: Unit = tile.get(run);
            self.gains.set(run, [low, high]);
        }
    }

    /// Adds the vectors that lie one after another in `terms`.
    #[inline(always)]
    pub(crate) fn add(self, terms: Slice<f32, SharedSpace>) {
        const BATCH: usize = 10;
        let (runs, count) = (self.values.len() / 4, terms.len() / self.values.len());
        for run in self.crew.indices(runs) {
            let mut sum = self.values.whole_run_or(run, [0.0; 4]);
            for first in (0..count).step_by(BATCH) {
                let mut batch = [[0.0; 4]; BATCH];
                unrolled::<BATCH>(|i| {
                    batch[i] = terms.whole_run_or((first + i) * runs + run, [0.0; 4])
                });
                unrolled::<BATCH>(|i| unrolled::<4>(|element| sum[element] += batch[i][element]));
            }
            self.values.set_run(run, sum);
        }
        self.crew.sync();
    }
}
