//! One kernel that reads a prompt and makes a whole answer, a token at a time.
//!
//! Each block has a fixed share of the rows of every matrix. Its first warp, the *producer*, streams them into
//! shared memory, several stages ahead. The other warps, its *crew*, multiply them by the current vector, and
//! the crews put the next vector together by an all-gather. A layer takes four of those.

#![no_std]

mod attention;
mod layout;
mod matrix;
mod residual;
mod sample;
mod shape;

pub use attention::MOST_QKV;
pub use matrix::Unit;
pub use sample::{Sampling, gumbel};
pub use shape::{FIXED_SIZES, Shape};

use attention::{Attention, Cache};
use gridsync_device::{
    ArgMax, Consumer, Crews, Global, Grid, Indexed, Input, Operator, Outbox, Pipeline, Relaxed,
    Shared, bf16, kernel, math::fast_exp, parameters,
};
use layout::Layout;
use matrix::{Place, uniform};
use residual::Residual;

/// The warps of a crew, at most.
const WARPS: usize = 11;
/// The threads of a block, at most. Any multiple of 32 from 64 works.
pub const THREADS: u32 = 32 * (1 + WARPS as u32);
/// The slots in the pipeline.
pub const STAGES: usize = 5;
/// The most elements in the vector that passes from layer to layer,
pub const MOST_HIDDEN: usize = 2048;
/// in any vector that passes from stage to stage,
pub const MOST_GATHERED: usize = 8192;
/// and in a head.
pub const MOST_HEAD_DIM: usize = 64;

type Tiles<'a, 'run> = &'a mut Consumer<'run, Unit, STAGES>;

/// What stays on the card between launches.
#[parameters]
pub struct Model {
    pub shape: Shape,
    /// In the order that `layout.rs` describes.
    pub weights: Input<Unit>,
    pub embedding: Input<bf16>,
    /// For each position and rotary frequency, a cosine and a sine.
    pub turns: Input<f32>,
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

/// Makes the answer to `request`. `decode_fixed` is for a model of the [`FIXED_SIZES`], in blocks of [`THREADS`].
/// It is the faster, as most bounds checks and loops are then gone.
#[kernel(threads = THREADS, min_arch = 90, timeline, instances(decode_fixed = <true>, decode_any = <false>))]
pub unsafe fn decode<const FIXED: bool>(
    grid: &mut Grid,
    mut model: Model,
    request: Request,
    pipeline: &mut Pipeline<Unit, STAGES>,
    vector: Shared<f32, MOST_GATHERED>,
    sums: Shared<f32, MOST_HIDDEN>,
    gains: Shared<[u32; 2], { MOST_HIDDEN / 4 }>,
    finished: Shared<u32, 1>,
) {
    let (block, blocks, prompt) = (grid.block(), grid.blocks(), request.prompt);
    // From here on the compiler knows these, and drops the library's code for other blocks.
    assert!(block.threads() % 32 == 0, "a block is whole warps");
    if FIXED {
        assert!(block.threads() == THREADS, "this form has one size of block");
        model.shape = model.shape.with_sizes(FIXED_SIZES);
    }
    let shape = model.shape;
    let layout = Layout::new(shape, block.rank(), blocks, pipeline.slot_len());
    let last_of_prompt = prompt.len() - 1;
    let positions = 0..last_of_prompt + request.answer.len();
    let finished = finished.atomic(0);
    if block.thread_rank() == 0 {
        finished.store(0, Relaxed);
    }

    pipeline.run_with_crews(
        grid,
        #[inline(always)]
        |producer| {
            for position in positions.clone() {
                layout.send_first_gains(producer, model.weights);
                for layer in 0..shape.layers {
                    // Relaxed: it only spares work, as the pipeline drops what the crew leaves.
                    if block.warp().ballot(finished.load(Relaxed) != 0) != 0 {
                        return;
                    }
                    // The stream of weights has pushed the cache out of L2 since the last position.
                    Cache::new(model, layer, position).prefetch(block, blocks);
                    layout.send_layer(producer, model.weights, layer);
                }
                if position >= last_of_prompt {
                    layout.send_logits(producer, model.weights);
                }
            }
        },
        #[inline(always)]
        |tiles, crews| {
            let residual = Residual::new(crews.group(), shape, *sums, *gains);
            let place = Place { block, rank: uniform(block, block.warp().rank() - 1) };
            let stages = Stages { place, model, layout: &layout, residual, vector };
            let mut token = 0;
            for position in positions.clone() {
                if position <= last_of_prompt {
                    token = prompt.get(position);
                }
                residual.start(model.embedding.row(token as usize, shape.hidden as usize));
                residual.take_gains(tiles);
                crews.group().sync();
                for layer in 0..shape.layers {
                    stages.layer(tiles, crews, layer, position);
                }
                // Either way, later positions now see what all the blocks have put in the cache.
                if position < last_of_prompt {
                    crews.sync();
                    continue;
                }
                token = stages.choose(tiles, crews, request, position);
                if crews.thread_rank() == 0 {
                    request.answer.set(position - last_of_prompt, token + 1);
                }
                if (0..request.end_tokens.len()).any(|i| request.end_tokens.get(i) == token) {
                    break;
                }
            }
            finished.store(1, Relaxed);
        },
    );
}

/// What a crew works with.
#[derive(Clone, Copy)]
struct Stages<'a> {
    place: Place,
    model: Model,
    layout: &'a Layout,
    residual: Residual<'a>,
    /// What the last stage has gathered, unless that was the residual.
    vector: Shared<f32, MOST_GATHERED>,
}

impl Stages<'_> {
    #[inline(always)]
    fn layer(&self, tiles: Tiles, crews: &mut Crews, layer: u32, position: usize) {
        let Self { place, model, layout, residual, vector } = *self;
        let shape = model.shape;
        let [hidden, intermediate] = [shape.hidden, shape.intermediate].map(|len| len as usize);

        let span = crews.span("queries, keys, values");
        let cache = Cache::new(model, layer, position);
        // These loads are under way while the queries are made.
        let attention = Attention::begin(crews, cache, layout.heads.clone());
        let mut gather = crews.begin_gather(shape.qkv_len());
        layout.qkv.multiply::<32, 5, _>(place, tiles, residual, |row, own, other| {
            gather.send(row, cache.turn_and_keep(row, own, other));
        });
        gather.receive(0, vector.part(0, shape.qkv_len()));
        span.end();

        // The blocks of a team all attend with the same heads, and divide those heads' columns of the output
        // matrix by rows. That saves an all-gather. Each team makes one term of the result.
        let span = crews.span("attention");
        let terms = vector.part(0, shape.teams as usize * hidden);
        let mut gather = crews.begin_gather(terms.len());
        let attended = attention.finish(*vector);
        layout
            .output
            .multiply::<8, 2, _>(place, tiles, attended, |row, own, _| gather.send(row, own));
        residual.take_gains(tiles);
        gather.receive(0, terms);
        span.end();

        let span = crews.span("gate and up");
        let mut gather = crews.begin_gather(intermediate);
        residual.add(terms);
        layout.gate_up.multiply::<16, 9, _>(place, tiles, residual, |row, gate, up| {
            if row % 2 == 0 {
                gather.send(row / 2, gate * up / (1.0 + fast_exp(-gate)));
            }
        });
        gather.receive(0, vector.part(0, intermediate));
        span.end();

        let _span = crews.span("down");
        let (input, mut gather) = (vector.part(0, intermediate), crews.begin_gather(hidden));
        layout.down.multiply::<32, 6, _>(place, tiles, input, |row, own, _| {
            gather.send(row, residual.values.get(row) + own);
        });
        residual.take_gains(tiles);
        gather.receive(0, residual.values);
    }

    /// The token after `position`.
    #[inline(always)]
    fn choose(&self, tiles: Tiles, crews: &mut Crews, request: Request, position: usize) -> u32 {
        let (Self { place, model, layout, residual, .. }, _span) =
            (*self, crews.span("logits and choice"));
        let mut best = Indexed { value: f32::NEG_INFINITY, index: 0 };
        layout.logits.multiply::<32, 5, _>(place, tiles, residual, |token, logit, _| {
            if token < request.logits.len() {
                request.logits.set(token, logit);
            }
            // An odd vocabulary has a row of padding.
            if token < model.shape.vocabulary as usize {
                let value = request.sampling.score(logit, position as u32, token as u32);
                best = ArgMax.combine(best, Indexed { value, index: token as u64 });
            }
        });
        uniform(place.block, crews.all_reduce_and_sync(best, ArgMax).index as u32)
    }
}
