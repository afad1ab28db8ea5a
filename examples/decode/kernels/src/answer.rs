//! A crew's whole work: its stages of each layer at each position, and the channels between them.

use crate::{
    Model, Request, Roles,
    attention::{Help, PAIRS},
    cache::Cache,
    feed::Feed,
    form::workers,
    roles::Jobs,
    tile::Pair,
    worker::{Arrays, Worker},
};
use gridsync_device::{
    ArgMax, Crews,
    scope::{Channel, Latch, Signals, SumChannel},
};

/// What a crew has from the first position to the last.
pub(crate) struct Crew<'a, 'crews, 'run> {
    crews: &'a mut Crews<'crews>,
    feed: Feed<'a, 'run>,
    model: Model,
    roles: Roles,
    arrays: Arrays,
    /// From the projectors to the attenders and their helpers,
    projected: Channel<Pair>,
    /// from those to the mixers,
    attended: SumChannel<f32>,
    /// and from those to the projectors.
    mixed: SumChannel<f32>,
    /// The last layer's result goes to the scorers instead.
    last: SumChannel<f32>,
    help: Help,
    /// Its latch counts the projectors that have put a position's keys and values in the cache.
    written: Signals,
}

impl<'a, 'crews, 'run> Crew<'a, 'crews, 'run> {
    pub(crate) fn new(
        crews: &'a mut Crews<'crews>,
        feed: Feed<'a, 'run>,
        model: Model,
        roles: Roles,
        arrays: Arrays,
    ) -> Self {
        let (Roles { projectors, attenders, helpers, mixers, scorers }, shape) =
            (roles, model.shape);
        let len = 64 * shape.strips() as usize;
        let projected =
            crews.channel(32 * shape.projected_heads() as usize, 0..attenders.blocks().end);
        let means = crews.channel(PAIRS as usize * helpers.blocks().len(), attenders.blocks());
        let senders = attenders.blocks().start..roles.carrier() + 1;
        let attended = crews.sum_channel(len, senders, mixers.blocks(), shape.bound);
        let mixed = crews.sum_channel(len, mixers.blocks(), projectors.blocks(), shape.bound);
        let last = crews.sum_channel(len, mixers.blocks(), scorers.blocks(), shape.bound);
        let written = crews.signals(model.written);
        Self {
            crews,
            feed,
            model,
            roles,
            arrays,
            projected,
            attended,
            mixed,
            last,
            help: Help { helpers: 0, means },
            written,
        }
    }

    pub(crate) fn answer(&mut self, request: Request) {
        let (Roles { projectors, attenders, helpers, mixers, .. }, block) =
            (self.roles, self.crews.block_rank());
        let [projecting, attending, helping, mixing] =
            [projectors, attenders, helpers, mixers].map(|role| role.jobs_of(block));
        // Where the roles are apart, each gets code of its own, so a thread's registers hold only what its stage needs.
        if self.roles.also_mixes(attenders) {
            self.positions(request, [projecting, attending, None, mixing], true);
        } else if projecting.is_some() {
            let mixes = self.roles.also_mixes(projectors);
            self.positions(request, [projecting, None, None, mixing.filter(|_| mixes)], mixes);
        } else if attending.is_some() {
            self.positions(request, [None, attending, None, None], false);
        } else if helping.is_some() {
            self.positions(request, [None, None, helping, None], false);
        } else {
            self.positions(request, [None, None, None, mixing], false);
        }
    }

    /// A block that may have `two_roles` has no registers to keep a [`Worker`]'s addresses, so it makes one for each stage.
    fn positions(&mut self, request: Request, jobs: [Option<Jobs>; 4], two_roles: bool) {
        let (choices, mut token) = (request.choices(), 0);
        for position in 0..choices.end {
            if position <= choices.start {
                token = request.prompt.get(position);
            }
            let (block, model, arrays, kept) =
                (self.crews.block(), self.model, self.arrays, self.worker());
            let worker = || if two_roles { Worker::new(block, model, arrays) } else { kept };
            self.help.helpers = self.roles.helpers_at(position, workers(block));
            let chooses = choices.contains(&position);
            for layer in 0..model.shape.layers {
                self.layer(worker, jobs, (layer, position, token), chooses);
            }
            let _span = self.crews.span("logits and choice");
            // Attenders and helpers read the cache at the next position, and projectors must not count that one early.
            if !matches!(jobs, [None, None, _, Some(_)]) {
                self.latch(position).wait();
            }
            if !chooses {
                continue;
            }
            let jobs = self.roles.scorers.jobs_of(self.crews.block_rank());
            let best =
                self.worker().score((&mut self.feed, jobs), (request, position), &mut self.last);
            token = self.crews.all_reduce(best, ArgMax).index as u32;
            if self.crews.thread_rank() == 0 {
                request.answer.set((position - choices.start) as usize, token + 1);
            }
            if (0..request.end_tokens.len()).any(|i| request.end_tokens.get(i) == token) {
                break;
            }
        }
    }

    fn worker(&self) -> Worker {
        Worker::new(self.crews.block(), self.model, self.arrays)
    }

    /// It opens when the cache has all of this position.
    fn latch(&mut self, position: u32) -> Latch<'_> {
        let projectors = self.roles.projectors.blocks().len() as u32;
        self.written.latch(0, projectors.wrapping_mul(position + 1))
    }

    /// The last layer's result is sent only if a token is to be chosen.
    fn layer(
        &mut self,
        worker: impl Fn() -> Worker,
        [projecting, attending, helping, mixing]: [Option<Jobs>; 4],
        (layer, position, token): (u32, u32, u32),
        chooses: bool,
    ) {
        let (cache, is_last) =
            (Cache::new(self.model, layer, position), layer + 1 == self.model.shape.layers);
        if let Some(jobs) = projecting {
            let (_span, worker) = (self.crews.span("queries, keys, values"), worker());
            let (mixed, projected) = (&mut self.mixed, &mut self.projected);
            let x = worker.project((&mut self.feed, jobs), (layer, cache, token), mixed, projected);
            if self.crews.block_rank() == self.roles.carrier() {
                worker.send_terms(&mut self.attended, x);
            }
            if is_last {
                self.latch(position).count_down();
            }
        }
        let Self { crews, feed, projected, attended, mixed, help, .. } = self;
        if let Some(jobs) = attending {
            let (_span, worker) = (crews.span("attention"), worker());
            worker.send_terms(attended, worker.attend((feed, jobs), cache, projected, help));
        }
        if let Some(jobs) = helping {
            worker().help(jobs.first, cache, projected, help);
        }
        if let Some(jobs) = mixing {
            let (_span, worker) = (crews.span("MLP"), worker());
            let terms = worker.mix((feed, jobs), layer, attended);
            if !is_last {
                worker.send_terms(mixed, terms);
            } else if chooses {
                // A new worker, or all the layers would keep its addresses in registers.
                self.worker().send_terms(&mut self.last, terms);
            }
        }
    }
}
