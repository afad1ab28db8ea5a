//! One kernel that reads a prompt and makes a whole answer, a token at a time.
//!
//! Each block has a fixed share of the rows of every matrix. Its first warp, the *producer*, streams them into
//! shared memory, a layer ahead. The other warps, its *crew*, multiply them by the current vector, and
//! the crews put the next vector together by an all-gather. A layer takes five of those.

#![no_std]
#![allow(clippy::needless_range_loop, reason = "an index often serves several arrays")]

mod attention;
mod cache;
mod feed;
mod form;
mod layout;
mod matrix;
mod sample;
mod shape;

pub use form::Form;
pub use layout::{Layout, WEAVES};
pub use matrix::Unit;
pub use sample::{Sampling, gumbel};
pub use shape::Shape;

use attention::{Part, SCORES};
use cache::Cache;
use feed::{Feed, Tiles};
use form::{COMPILED, GATHERED, HIDDEN};
use gridsync_device::{
    ArgMax, Block, Crews, Global, Grid, Indexed, Input, Operator, Outbox, Pipeline, Relaxed,
    Shared, SharedSpace, Slice, kernel,
    math::{fast_exp, fast_recip},
    parameters,
    scope::TimelineSpan,
};

/// The *workers* of a crew, at most: the warps that compute.
const WORKERS: usize = 10;
/// The threads of a block. The simulator takes any multiple of 32 from 160 up to this. A crew's last thread speaks for
/// it in an all-gather and records its timeline, so a full crew has one warp more than its workers, which leaves them
/// to work.
pub const THREADS: u32 = 32 * (WORKERS as u32 + 2);
const FIRST_STAGE: &str = "queries, keys, values";
/// The slots in the pipeline.
pub const STAGES: usize = 2;
/// The most elements in the vector that passes from layer to layer,
pub const MOST_HIDDEN: usize = 2048;
/// in any vector that passes from stage to stage,
pub const MOST_GATHERED: usize = 8192;
/// and in a head.
pub const MOST_HEAD_DIM: usize = 64;
/// The most bytes of shared memory that a block has beside its slots: the kernel's arrays, and 4 KiB for the library's.
pub const MOST_STATIC_SHARED: usize =
    4 * (MOST_GATHERED + MOST_HIDDEN + MOST_HEAD_DIM + SCORES) + 4096;

/// What stays on the card between launches.
#[parameters]
pub struct Model {
    pub shape: Shape,
    /// In the order that `layout.rs` describes.
    pub weights: Input<Unit>,
    /// As `bf16`, two to a word.
    pub embedding: Input<u32>,
    /// For each position and rotary frequency, a cosine and a sine.
    pub turns: Input<[f32; 2]>,
    pub cache: Global<u32>,
}

/// What one launch is asked for.
#[parameters]
pub struct Request {
    pub prompt: Input<u32>,
    pub sampling: Sampling,
    pub end_tokens: Input<u32>,
    /// Gets each new token plus one. Its length is the most that are made.
    pub answer: Outbox,
    /// Gets the logits of each new token, unless it is empty.
    pub logits: Global<f32>,
}

/// Makes the answer to `request`.
///
/// The slots of `decode_whole` hold a block's weights for a whole layer. On a card, the model's sizes, the blocks and
/// the instance are those of the [`Form`] that it is compiled for, and the other instance only panics.
#[kernel(threads = THREADS, min_arch = 90, timeline, instances(
    decode_whole = <true>,
    decode_streamed = <false>,
))]
pub unsafe fn decode<const WHOLE: bool>(
    grid: &mut Grid,
    mut model: Model,
    request: Request,
    pipeline: &mut Pipeline<Unit, STAGES>,
    vector: Shared<f32, GATHERED>,
    residual: Shared<f32, HIDDEN>,
    turns: Shared<[f32; 2], { MOST_HEAD_DIM / 2 }>,
    scores: Shared<f32, SCORES>,
    finished: Shared<u32, 1>,
) {
    if const { matches!(COMPILED, Some(form) if form.whole != WHOLE) } {
        panic!("the kernel is compiled for the other instance");
    }
    let (block, blocks, prompt) = (grid.block(), grid.blocks(), request.prompt);
    // From here on the compiler knows these, and drops the library's code for other blocks.
    assert!(
        block.threads() % 32 == 0 && block.threads() >= 160,
        "a block is five or more whole warps"
    );
    if let Some(form) = COMPILED {
        model.shape = model.shape.with_sizes(form.sizes);
        assert!(
            block.threads() == THREADS && blocks == form.blocks,
            "this form has one launch shape"
        );
    }
    let (shape, slot_len) = (model.shape, pipeline.slot_len() as u32);
    assert!(
        !WHOLE || shape.parts() <= blocks,
        "a whole layer needs a block for each part of attention"
    );
    let layout = Layout::new(shape, block.rank(), blocks, WHOLE);
    let last_of_prompt = prompt.len() as u32 - 1;
    let positions = 0..last_of_prompt + request.answer.len() as u32;
    let finished = finished.atomic(0);
    if block.thread_rank() == 0 {
        finished.store(0, Relaxed);
    }
    block.indices(SCORES).for_each(|i| scores.set(i, f32::NEG_INFINITY));

    pipeline.run_with_crews(
        grid,
        |producer| {
            for position in positions.clone() {
                for layer in 0..shape.layers {
                    // Relaxed: it only spares work, as the pipeline drops what the crew leaves.
                    if block.warp().ballot(finished.load(Relaxed) != 0) != 0 {
                        return;
                    }
                    layout.send_layer::<WHOLE>(producer, slot_len, model.weights, layer);
                    // The stream of weights has pushed the cache out of L2 since the last position.
                    Cache::new(model, layer, position).prefetch(block, blocks);
                }
                if position >= last_of_prompt {
                    layout.logits.send(producer, slot_len, model.weights, 0, true);
                }
            }
        },
        |tiles, crews| {
            let (residual, turns) =
                (residual.part(0, shape.hidden), turns.part(0, shape.head_dim as usize / 2));
            let (layout, vector, scores) = (&layout, *vector, *scores);
            // A block with no part of attention repeats another's, or its polls would hold up the results.
            let (parts, repeats) = (shape.parts(), block.rank() >= shape.parts());
            let (first, parts) = if WHOLE || parts <= blocks {
                (block.rank() % parts, 1)
            } else {
                let start = |rank: u32| parts / blocks * rank + rank.min(parts % blocks);
                (start(block.rank()), start(block.rank() + 1) - start(block.rank()))
            };
            let place = Place::new(block, first, shape.norm_epsilon);
            let stages =
                Stages { place, model, layout, parts, repeats, residual, vector, turns, scores };
            let mut token = 0;
            for position in positions.clone() {
                if position <= last_of_prompt {
                    token = prompt.get(position);
                }
                stages.start(crews, token, position);
                stages.layers::<WHOLE>(tiles, crews, position);
                // Either way, later positions now see what all the blocks have put in the cache.
                if position < last_of_prompt {
                    crews.sync();
                    continue;
                }
                token = stages.choose(tiles, crews, request, position);
                if crews.thread_rank() == 0 {
                    request.answer.set((position - last_of_prompt) as usize, token + 1);
                }
                if (0..request.end_tokens.len()).any(|i| request.end_tokens.get(i) == token) {
                    break;
                }
            }
            finished.store(1, Relaxed);
        },
    );
}

/// Where a warp of the crew is.
#[derive(Clone, Copy)]
struct Place {
    block: Block,
    /// Its rank among the crew's `workers`. For a warp that is none, it is past every job and page.
    worker: u32,
    workers: u32,
    /// The block's first part of attention.
    part: u32,
    norm_epsilon: f32,
}

impl Place {
    /// After a shuffle, the compiler knows that all the lanes agree, but not on what. So with a new place for each
    /// layer, it works addresses out again, where it would otherwise keep more than the registers hold.
    #[inline(always)]
    fn new(block: Block, part: u32, norm_epsilon: f32) -> Self {
        let warp = block.warp().shuffle(block.warp().rank() - 1, 0);
        let workers = (block.threads() / 32 - 1).min(WORKERS as u32);
        let worker = if warp < workers { warp } else { 1 << 26 };
        Self { block, worker, workers, part: block.warp().shuffle(part, 0), norm_epsilon }
    }

    /// Its rank when the workers count from the last.
    #[inline(always)]
    fn backwards(self) -> u32 {
        (self.workers - 1).wrapping_sub(self.worker)
    }

    /// Ends a span of the timeline, and begins the next.
    #[inline(always)]
    #[track_caller]
    fn next(self, span: TimelineSpan, name: &'static str) -> TimelineSpan {
        span.end();
        self.block.span(name)
    }
}

/// What a crew works with.
#[derive(Clone, Copy)]
struct Stages<'a> {
    place: Place,
    model: Model,
    layout: &'a Layout,
    /// How many parts of attention the block has. They are another's too if it `repeats`.
    parts: u32,
    repeats: bool,
    /// The block's copy of the vector that passes from layer to layer,
    residual: Slice<f32, SharedSpace>,
    /// and of whichever other was last gathered.
    vector: Slice<f32, SharedSpace>,
    /// This position's cosines and sines.
    turns: Slice<[f32; 2], SharedSpace>,
    scores: Slice<f32, SharedSpace>,
}

impl Stages<'_> {
    #[inline(always)]
    fn start(self, crews: &Crews, token: u32, position: u32) {
        let Self { model, residual, turns, .. } = self;
        let (crew, words) = (crews.group(), residual.len() / 2);
        // The last warp has the turns, so that no thread waits for two loads in a row.
        let backwards = (crew.threads() - 1 - crew.thread_rank()) as usize;
        if backwards < turns.len() {
            turns.set(backwards, model.turns.row(position, turns.len()).get(backwards));
        }
        let embedding = model.embedding.row(token, words);
        crew.indices(words).for_each(|i| residual.set_run(i, matrix::halves(embedding.get(i))));
        crew.sync();
    }

    /// Takes `residual` through all the layers. Each has one tile of weights if `WHOLE`.
    ///
    /// A stage sends its results. While they travel, it loads what the next stage needs `ahead`, and begins that
    /// stage's span, which there costs the least. So a span is a wait for a vector, and then the work on it.
    #[inline(always)]
    fn layers<const WHOLE: bool>(self, tiles: &mut Tiles, crews: &mut Crews, position: u32) {
        let Self { mut place, model, layout, parts, repeats, residual, vector, turns, scores } =
            self;
        let Layout { qkv, output, gate_up, down, .. } = layout;
        let (shape, crew) = (model.shape, crews.group());
        let attended = vector.part(0, (shape.heads * shape.head_dim) as usize);
        let inner = vector.part(0, shape.intermediate);
        let so_far = |row| residual.whole_run_or(row, [0.0])[0];

        let mut span = crews.span(FIRST_STAGE);
        let mut feed = Feed::of_layer::<WHOLE>(tiles, layout.slot_len(true));
        let mut first_ahead = qkv.ahead(place, &feed);
        for layer in 0..shape.layers {
            let mut cache = Cache::new(model, layer, position);
            let mut gather = crews.begin_gather(shape.qkv_len());
            let turn = |row| cache.turn(turns, row);
            let emit = |row, turn, own, other| {
                cache.turn_and_keep(turn, row, (own, other), |value| gather.send(row, value));
            };
            qkv.multiply(place, &mut feed, first_ahead, residual, turn, emit);
            if repeats {
                // One page takes about as long as several, and spares the L2 cache.
                cache.position = position.min(32);
            }
            // The limit tells the compiler that the part's indices are in bounds.
            let first = place.part.min(shape.parts() - 1);
            let mut ahead = Part::new(place, cache, first).load(0);
            let needed = shape.needed_by(first..first + parts);
            let into = vector.part(needed.start, needed.len());
            span = gather.receive_while(needed.start, into, || place.next(span, "attention"));

            let mut gather = crews.begin_gather(attended.len());
            for number in first..first + parts {
                let part = Part::new(place, cache, number);
                if number > first {
                    ahead = part.load(0);
                    crew.sync();
                }
                part.attend(crew, ahead, vector, scores, |index, value| {
                    if !repeats {
                        gather.send(index, value)
                    }
                });
            }
            let ahead;
            (ahead, span) = gather.receive_while(0, attended, || {
                (output.ahead(place, &feed), place.next(span, "output"))
            });

            let mut gather = crews.begin_gather(residual.len());
            let emit = |row, so_far, product, _| gather.send(row, so_far + product);
            output.multiply(place, &mut feed, ahead, attended, so_far, emit);
            let ahead = gate_up.ahead(place, &feed);
            span = gather.receive_while(0, residual, || place.next(span, "gate and up"));

            let mut gather = crews.begin_gather(inner.len());
            let emit = |row: usize, (), gate: f32, up| {
                if row % 2 == 0 {
                    gather.send(row / 2, gate * up * fast_recip(1.0 + fast_exp(-gate)));
                }
            };
            gate_up.multiply(place, &mut feed, ahead, residual, |_| (), emit);
            let ahead;
            (ahead, span) = gather
                .receive_while(0, inner, || (down.ahead(place, &feed), place.next(span, "down")));

            let mut gather = crews.begin_gather(residual.len());
            let emit = |row, so_far, product, _| gather.send(row, so_far + product);
            down.multiply(place, &mut feed, ahead, inner, so_far, emit);
            drop(feed);
            place = Place::new(place.block, place.part, place.norm_epsilon);
            if layer + 1 == shape.layers {
                return gather.receive_while(0, residual, || span.end());
            }
            feed = Feed::of_layer::<WHOLE>(tiles, layout.slot_len(true));
            first_ahead = qkv.ahead(place, &feed);
            span = gather.receive_while(0, residual, || place.next(span, FIRST_STAGE));
        }
    }

    /// The token after `position`.
    #[inline(always)]
    fn choose(self, tiles: &mut Tiles, crews: &mut Crews, request: Request, position: u32) -> u32 {
        let (Self { place, model, layout, residual, .. }, _span) =
            (self, crews.span("logits and choice"));
        let mut best = Indexed { value: f32::NEG_INFINITY, index: 0 };
        layout.logits.multiply(
            place,
            &mut Feed::Tiles(tiles),
            None,
            residual,
            |_| (),
            |token, (), logit, _| {
                if token < request.logits.len() {
                    request.logits.set(token, logit);
                }
                // The last line may have rows of padding.
                if token < model.shape.vocabulary as usize {
                    let value = request.sampling.score(logit, position, token as u32);
                    best = ArgMax.combine(best, Indexed { value, index: token as u64 });
                }
            },
        );
        crews.all_reduce_and_sync(best, ArgMax).index as u32
    }
}
