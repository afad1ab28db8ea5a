//! The stages that begin with an RMS norm: the queries, keys and values, the MLP, and the logits.
//!
//! Each begins its first jobs as soon as a worker's own strips have come, so that the barrier which ends the channel's round
//! is also the one before the fold.

use crate::{
    Request,
    cache::Cache,
    feed::{Feed, Held},
    form::BATCH,
    roles::Jobs,
    tile::{Pair, choose, narrow, widen},
    worker::{Strips, Words, Worker, ZEROS},
};
use core::f32::consts::LOG2_E;
use gridsync_device::{
    ArgMax, Indexed, Operator,
    math::{fast_exp2, fast_recip, fma},
    scope::{Channel, SumChannel},
    unrolled,
};

impl Worker {
    /// Stages `x` and multiplies by the first batch of jobs, which have one sweep each. Gives the sum of squares.
    fn begin_rows(
        self,
        (feed, held, jobs): (&mut Feed, &Held, Jobs),
        x: Strips,
        gains: Words,
    ) -> f32 {
        let squares = self.stage(x, gains);
        let (batch, with_held) = (jobs.count.min(BATCH), held.end.div_ceil(self.passes()) as u32);
        unrolled::<{ BATCH as usize }>(|turn| {
            if (turn as u32) < batch.min(with_held) {
                self.deposit_rows((feed, held), turn as u32, squares);
            }
        });
        (with_held..batch).for_each(|turn| self.deposit_rows((feed, &Held::NONE), turn, squares));
        squares
    }

    fn deposit_rows(self, tiles: (&mut Feed, &Held), turn: u32, squares: f32) {
        let [a, b] = self.multiply(tiles, turn as usize);
        self.deposit(turn, [a, b, squares, 0.0]);
    }

    /// Does the rest of those jobs, after a barrier. One worker calls `finish` with each job and its rows.
    fn finish_rows(
        self,
        (feed, jobs): (&mut Feed, Jobs),
        squares: f32,
        mut finish: impl FnMut(u32, Pair),
    ) {
        for first in (0..jobs.count).step_by(BATCH as usize) {
            let batch = (jobs.count - first).min(BATCH);
            if first > 0 {
                self.crew.sync();
                (0..batch).for_each(|turn| self.deposit_rows((feed, &Held::NONE), turn, squares));
                self.crew.sync();
            }
            let mut turn = self.rank;
            while turn < batch {
                finish(jobs.first + first + turn, self.fold(turn));
                turn += self.count;
            }
        }
    }

    /// Sends some of a layer's queries, keys and values. The first layer begins with `token`, and the others with the sum
    /// from `mixed`. Gives that residual.
    pub(crate) fn project(
        self,
        (feed, jobs): (&mut Feed, Jobs),
        (layer, cache, token): (u32, Cache, u32),
        mixed: &mut SumChannel<f32>,
        projected: &mut Channel<Pair>,
    ) -> Strips {
        let (model, shape, lane) = (self.model, self.model.shape, self.warp.lane());
        let gains = self.load(model.gains, 2 * layer);
        let turns = model.turns.row(cache.position, 32);
        let turns = [0, 16].map(|first| turns.whole_run::<1>(first + lane / 2).unwrap()[0]);
        let held = self.hold(feed, jobs.count, 3);
        let mut begin = |x| (x, self.begin_rows((feed, &held, jobs), x, gains));
        let (x, squares) = if layer == 0 {
            let begun = begin(self.load(model.embedding, token).map(widen));
            self.crew.sync();
            begun
        } else {
            mixed.receive_with(|round| begin(self.get_sums(&round)))
        };

        projected.send(|out| {
            self.finish_rows((feed, jobs), squares, |job, [a, b]| {
                let (head, word) = (job / 2, job % 2 * 16 + lane / 2);
                let (is_query, is_value) =
                    (head < shape.heads, head >= shape.heads + shape.kv_heads);
                // Rotary positions turn each pair of a query or a key.
                let [cos, sin] = if is_value { [1.0, 0.0] } else { choose(job % 2, turns) };
                let pair = [fma(a, cos, -b * sin), fma(b, cos, a * sin)];
                let rounded = narrow(pair);
                if lane % 2 == 0 {
                    out.set(
                        32 * head + word,
                        if is_query {
                            pair.map(|it| it * shape.score_scale)
                        } else {
                            widen(rounded)
                        },
                    );
                    if !is_query {
                        cache.set(head - shape.heads, word, rounded);
                    }
                }
            })
        });
        x
    }

    /// The block's terms of a layer's result. The first mixer's include the residual.
    pub(crate) fn mix(
        self,
        (feed, jobs): (&mut Feed, Jobs),
        layer: u32,
        attended: &mut SumChannel<f32>,
    ) -> Strips {
        let (gains, side) = (self.load(self.model.gains, 2 * layer + 1), self.warp.lane() % 2);
        // Each lane takes one element of the inner vector.
        let gate_and_up = |feed: &mut Feed, held: &Held, squares| {
            let [gate, up] = [0, 1].map(|sweep| choose(side, self.multiply((feed, held), sweep)));
            self.deposit(0, [gate, up, squares, 0.0]);
        };
        let inner = || {
            let [gate, up] = self.fold(0);
            let own = gate * up * fast_recip(1.0 + fast_exp2(-LOG2_E * gate));
            let other = self.warp.shuffle_xor(own, 1);
            [choose(side, [own, other]), choose(side, [other, own])]
        };

        // Several jobs share one piece of code, as the instruction cache would not hold two.
        let is_single = jobs.count == 1;
        let held = self.hold(feed, 3, if is_single { 3 } else { 0 });
        let (mut terms, squares) = attended.receive_with(|round| {
            let x = self.get_sums(&round);
            let squares = self.stage(x, gains);
            if is_single {
                gate_and_up(feed, &held, squares);
            }
            (if jobs.first == 0 { x } else { ZEROS }, squares)
        });
        for _ in 0..jobs.count {
            if !is_single {
                gate_and_up(feed, &held, squares);
                self.crew.sync();
            }
            self.spread((feed, &held), 2, inner, &mut terms);
        }
        terms
    }

    /// The best of the tokens that the caller scores, to follow the one at `position`.
    pub(crate) fn score(
        self,
        (feed, jobs): (&mut Feed, Option<Jobs>),
        (request, position): (Request, u32),
        last: &mut SumChannel<f32>,
    ) -> Indexed<f32> {
        let (shape, mut best) = (self.model.shape, Indexed { value: f32::NEG_INFINITY, index: 0 });
        let Some(jobs) = jobs else { return best };
        let (gains, held) =
            (self.load(self.model.gains, 2 * shape.layers), self.hold(feed, jobs.count, 3));
        let squares = last.receive_with(|round| {
            self.begin_rows((feed, &held, jobs), self.get_sums(&round), gains)
        });
        self.finish_rows((feed, jobs), squares, |job, pair| {
            let (token, logit) = (32 * job + self.warp.lane(), choose(self.warp.lane() % 2, pair));
            if (token as usize) < request.logits.len() {
                request.logits.set(token, logit);
            }
            // The last job may have rows of padding.
            if token < shape.vocabulary {
                let value = request.sampling.score(logit, position, token);
                best = ArgMax.combine(best, Indexed { value, index: token.into() });
            }
        });
        best
    }
}
