//! One kernel that reads a prompt and makes a whole answer, a token at a time.
//!
//! A layer has three stages, and each is done by the blocks that have its [role](Roles). The *residual*, which is the vector
//! that passes from layer to layer, goes round by channels. `answer.rs` has that loop.
//!
//! ```text
//!     ┌─> projectors ── queries, keys, values ──> attenders ── a sum ──> mixers ── a sum ─┐
//!     └───────────────────────────────────────────────────────────────────────────────────┘
//! ```
//!
//! A block's first warp, the *producer*, streams its weights into shared memory, as far ahead as there is room. The other
//! warps are its *crew* of *workers*. They load the first weights of a stage into registers before they wait for its vector.

#![no_std]
#![allow(clippy::needless_range_loop, reason = "an index often serves several arrays")]

mod answer;
mod attention;
mod cache;
mod feed;
mod form;
mod roles;
mod sample;
mod shape;
mod stages;
pub mod tile;
mod worker;

pub use form::{Form, SIMULATED_SLOTS};
pub use roles::{Role, Roles};
pub use sample::{Sampling, gumbel};
pub use shape::Shape;

use answer::Crew;
use core::ops::Range;
use feed::{Feed, Sender};
use form::{BATCH, COMPILED, PASSES, SLOTS, THREADS, WORKERS};
use gridsync_device::{Global, Grid, Input, Outbox, Pipeline, Relaxed, Shared, kernel, parameters};
use tile::{TILE, Unit};
use worker::Arrays;

/// The most workers in a crew. With more, a thread has too few registers for its tiles.
pub const MOST_WORKERS: u32 = 10;
/// The most strips of the residual that a worker takes.
pub const MOST_PASSES: u32 = 4;

/// What stays on the card between launches.
#[parameters]
pub struct Model {
    pub shape: Shape,
    /// In the order that `roles.rs` describes.
    pub weights: Input<Unit>,
    /// Those of each norm in turn. Like the embedding, they are rows of whole strips, with two `bf16` to a word.
    pub gains: Input<u32>,
    pub embedding: Input<u32>,
    /// For each position, 32 cosines and sines.
    pub turns: Input<[f32; 2]>,
    pub cache: Global<u32>,
    /// One word, for a latch.
    pub written: Global<u32>,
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

impl Request {
    /// The positions after which a token is chosen. The first is the last of the prompt.
    fn choices(self) -> Range<u32> {
        let first = self.prompt.len() as u32 - 1;
        first..first + self.answer.len() as u32
    }
}

/// Makes the answer to `request`. On a card, the model's sizes and the launch's shape are those of the [`Form`] that it is
/// compiled for.
#[kernel(threads = THREADS, min_blocks = 1, min_arch = 90, timeline)]
pub unsafe fn decode(
    grid: &mut Grid,
    mut model: Model,
    request: Request,
    pipeline: &mut Pipeline<Unit, SLOTS>,
    strips: Shared<u32, WORKERS, PASSES, 64>,
    shares: Shared<u32, WORKERS, 32>,
    deposits: Shared<[f32; 4], { BATCH as usize }, WORKERS, 32>,
    folded: Shared<u32, 32>,
    finished: Shared<u32, 1>,
) {
    let (block, blocks) = (grid.block(), grid.blocks());
    // From here on the compiler knows all these.
    if let Some(form) = COMPILED {
        model.shape = model.shape.with_sizes(form.sizes);
        assert!(
            block.threads() == THREADS && blocks == form.blocks,
            "this form has one launch shape"
        );
    }
    let (shape, workers) = (model.shape, form::workers(block));
    assert!(
        block.threads() % 32 == 0
            && shape.strips() <= workers * PASSES as u32
            && pipeline.slot_len() == TILE * workers as usize,
        "a block has enough whole warps for the strips, and a slot has a tile for each worker"
    );
    let (roles, finished) = (Roles::new(shape, blocks, workers), finished.atomic(0));
    if block.thread_rank() == 0 {
        finished.store(0, Relaxed);
    }

    pipeline.run_with_crews(
        grid,
        |producer| {
            let mut sender = Sender { producer, model, roles, block, workers };
            for position in 0..request.choices().end {
                for layer in 0..shape.layers {
                    // Relaxed: it only spares work, as the pipeline drops what the crew leaves.
                    if block.warp().ballot(finished.load(Relaxed) != 0) != 0 {
                        return;
                    }
                    sender.send_layer(layer, position);
                }
                if request.choices().contains(&position) {
                    sender.send_logits();
                }
            }
        },
        |consumer, crews| {
            let arrays =
                Arrays { strips: *strips, shares: *shares, deposits: *deposits, folded: *folded };
            let feed = Feed {
                consumer,
                unit: crews.group().thread_rank() / 32 * TILE as u32 + block.warp().lane(),
            };
            Crew::new(crews, feed, model, roles, arrays).answer(request);
            finished.store(1, Relaxed);
        },
    );
}
