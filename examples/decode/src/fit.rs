//! Whether the kernel takes a model, and in which form on a device.

use anyhow::{Result, ensure};
use decode_kernels::{
    Form, Layout, MOST_GATHERED, MOST_HEAD_DIM, MOST_HIDDEN, MOST_STATIC_SHARED, STAGES, Shape,
    THREADS, Unit,
};
use gridsync_launch::DeviceInfo;

use crate::config::Config;

/// The blocks for whole layers, on a card that has more. Rows come in multiples of powers of two, so a few more blocks
/// seldom shorten the longest share, and each adds to an all-gather.
const WHOLE_BLOCKS: u32 = 128;
/// A slot's bytes are a multiple of this.
const LINE: usize = 128;

/// What the kernel may take of a device.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// At least 1.
    pub blocks: u32,
    /// In a block. A card has 384, and the simulator any multiple of 32 from 160 to that.
    pub threads: u32,
    /// The bytes of shared memory in each slot of a block's pipeline.
    pub slot: usize,
}

/// How a model runs within some [`Limits`].
#[derive(Clone, Copy, Debug)]
pub struct Fit {
    pub form: Form,
    /// The bytes in each slot.
    pub slot: usize,
}

impl Limits {
    /// A full block on each multiprocessor.
    pub fn of(device: &DeviceInfo) -> Self {
        let slot = device.shared_per_block.saturating_sub(MOST_STATIC_SHARED) / STAGES;
        Self { blocks: device.multiprocessors, threads: THREADS, slot }
    }

    /// Whole layers, if a block's share of one fits in a slot and each part of attention gets a block. Or else tiles.
    pub fn fit(self, config: &Config) -> Result<Fit> {
        ensure!(self.blocks > 0, "the kernel needs at least one block");
        let (shape, room) = (shape(config, 1)?, self.slot / LINE * LINE);
        let needing = |blocks, whole| {
            let units = Layout::new(shape, 0, blocks, whole).slot_len(whole);
            let form = Form { sizes: shape.sizes(), blocks, whole };
            Fit { form, slot: (size_of::<Unit>() * units).next_multiple_of(LINE) }
        };
        // What its slots leave becomes L1 cache.
        let whole = needing(self.blocks.min(WHOLE_BLOCKS), true);
        if whole.slot <= room && shape.parts() <= whole.form.blocks {
            return Ok(whole);
        }
        let Fit { form, slot: least } = needing(self.blocks, false);
        ensure!(
            least <= room,
            "the model's longest rows need {least} bytes of shared memory, but this device has room for {room}"
        );
        Ok(Fit { form, slot: room })
    }
}

/// The shape of a model with a cache of `positions`. It refuses sizes that the kernel has no room for.
pub(crate) fn shape(config: &Config, positions: usize) -> Result<Shape> {
    let Config { hidden, intermediate, heads, kv_heads, head_dim, .. } = *config;
    for (name, size, most) in [
        ("`hidden_size`", hidden, MOST_HIDDEN),
        ("`intermediate_size`", intermediate, MOST_GATHERED),
        (
            "the length of the queries, keys and values",
            (heads + 2 * kv_heads) * head_dim,
            MOST_GATHERED,
        ),
    ] {
        ensure!(
            size <= most && size % 8 == 0,
            "{name} is {size}, but the kernel takes multiples of 8 up to {most}"
        );
    }
    ensure!(
        head_dim.is_power_of_two() && (8..=MOST_HEAD_DIM).contains(&head_dim),
        "`head_dim` is {head_dim}, but the kernel takes 8, 16, 32 or {MOST_HEAD_DIM}"
    );
    // The kernel indexes a layer's cache in 32 bits.
    let most = (1 << 31) / (kv_heads * head_dim);
    ensure!(
        (1..most).contains(&positions),
        "the cache would have {positions} positions, but must have from 1 to {}",
        most - 1
    );
    Ok(Shape {
        hidden: config.hidden as u32,
        intermediate: config.intermediate as u32,
        layers: config.layers as u32,
        heads: config.heads as u32,
        kv_heads: config.kv_heads as u32,
        head_dim: config.head_dim as u32,
        vocabulary: config.vocabulary as u32,
        positions: positions as u32,
        norm_epsilon: config.norm_epsilon,
        score_scale: (config.head_dim as f32).sqrt().recip(),
    })
}
