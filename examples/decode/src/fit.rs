//! Whether the kernel takes a model, and in which form on a device.

use std::f32::consts::LOG2_E;

use anyhow::{Context, Result, ensure};
use decode_kernels::{Form, MOST_PASSES, MOST_WORKERS, Shape};
use gridsync_launch::DeviceInfo;

use crate::{config::Config, model::Model};

/// The longest residual whose sums fit in the room for channels, on any card.
const MOST_HIDDEN: usize = 2048;
/// In a pipeline.
const MOST_SLOTS: usize = 8;
/// The bound on a term of the residual, over the embedding's root mean square. A sum's unit is then about 2⁻¹⁵ of that.
const RANGE: f32 = (1 << 22) as f32;

/// What the kernel may take of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// At least 2.
    pub blocks: u32,
    /// In a block: from 1 to 10.
    pub workers: u32,
    /// The bytes of shared memory in a block.
    pub shared: usize,
}

impl Limits {
    /// A full block on each multiprocessor.
    pub fn of(device: &DeviceInfo) -> Self {
        Self {
            blocks: device.multiprocessors,
            workers: MOST_WORKERS,
            shared: device.shared_per_block,
        }
    }

    /// The fewest workers that take the residual's strips in the fewest passes that fit, and as many slots as there is room for.
    pub fn fit(self, config: &Config) -> Result<Form> {
        ensure!(self.blocks > 1, "the kernel needs at least two blocks");
        let shape = shape(config, 1)?;
        let with_passes = |passes| {
            let workers = shape.strips().div_ceil(passes);
            Form { sizes: shape.sizes(), blocks: self.blocks, workers, slots: 0 }
        };
        let needs = |form: Form| form.array_bytes() + 2 * form.slot_bytes();
        let fits = |form: &Form| {
            form.workers <= self.workers.min(MOST_WORKERS) && needs(*form) <= self.shared
        };
        let form = (1..=MOST_PASSES).map(with_passes).find(fits).with_context(|| {
            let least = with_passes(MOST_PASSES);
            format!(
                "the model needs {} workers and {} bytes of shared memory in a block, but this device has {} and {}",
                least.workers, needs(least), self.workers, self.shared
            )
        })?;
        let slots = (self.shared - form.array_bytes()) / form.slot_bytes();
        Ok(Form { slots: slots.min(MOST_SLOTS) as u32, ..form })
    }
}

/// The bound on the terms of a model's residual.
pub(crate) fn bound(model: &Model) -> f32 {
    let squares: f64 = model.embedding.iter().map(|weight| weight.to_f64().powi(2)).sum();
    let typical = (squares / model.embedding.len() as f64).sqrt() as f32;
    // An embedding of zeros, or with a number that is not finite, gives no scale.
    RANGE * if (RANGE * typical).is_normal() { typical } else { 1.0 }
}

/// The shape of a model with a cache of `positions`, but for its bound. It refuses sizes that the kernel has no room for.
pub fn shape(config: &Config, positions: usize) -> Result<Shape> {
    let Config { hidden, intermediate, heads, kv_heads, head_dim, .. } = *config;
    for (name, size, most) in [
        ("`hidden_size`", hidden, MOST_HIDDEN),
        ("`intermediate_size`", intermediate, 1 << 16),
        ("`head_dim`", head_dim, 64),
        ("the number of query, key and value heads", heads + 2 * kv_heads, 1024),
    ] {
        ensure!(
            (1..=most).contains(&size),
            "{name} is {size}, but the kernel takes from 1 to {most}"
        );
    }
    ensure!(
        head_dim % 2 == 0,
        "`head_dim` is {head_dim}, but rotary positions need an even number"
    );
    // The kernel indexes a layer's cache in 32 bits.
    let most = (1 << 31) / (kv_heads * 64);
    ensure!(
        (1..most).contains(&positions),
        "the cache would have {positions} positions, but must have from 1 to {}",
        most - 1
    );
    Ok(Shape {
        hidden: hidden as u32,
        intermediate: intermediate as u32,
        layers: config.layers as u32,
        heads: heads as u32,
        kv_heads: kv_heads as u32,
        vocabulary: config.vocabulary as u32,
        positions: positions as u32,
        norm_epsilon: config.norm_epsilon,
        score_scale: LOG2_E / (head_dim as f32).sqrt(),
        bound: 0.0,
    })
}
