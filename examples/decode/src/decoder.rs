//! A model on a device, and the launches of its kernel.

use std::{sync::mpsc, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use decode_kernels::{
    FIXED_BLOCKS, FIXED_SIZES, Layout, MOST_GATHERED, MOST_HEAD_DIM, MOST_HIDDEN, Request, STAGES,
    Sampling, Shape, THREADS, Unit,
};
use gridsync_launch::{Buffer, Device, Inbox, Launcher, Ptx, Timeline, include_ptx};

use crate::{config::Config, model::Model, packing, settings::Settings};

static PTX: Ptx = include_ptx!("decode-kernels");

/// The spans and waits that a block records for each layer of each position, at most.
const SPANS_PER_LAYER: usize = 10;

/// A model on a card or a simulator, with its cache of keys and values.
pub struct Decoder {
    device: Device,
    launcher: Launcher<(decode_kernels::Model, Request)>,
    config: Config,
    shape: Shape,
    sizes_to_fix: Option<[u32; 5]>,
    weights: Buffer<Unit>,
    embedding: Buffer<u32>,
    turns: Buffer<[f32; 2]>,
    cache: Buffer<u32>,
}

/// What a launch gives beside its tokens.
enum Extra<'a> {
    Logits(&'a mut Buffer<f32>),
    Timeline(&'a mut Option<Timeline>),
    Nothing,
}

impl Decoder {
    /// Puts `model` on `device`, with a cache of `positions`. A card gets a block on each multiprocessor, and a
    /// simulator three small ones.
    pub fn new(device: &Device, model: &Model, positions: usize) -> Result<Self> {
        let info = device.info();
        let (blocks, threads) =
            if info.ordinal.is_some() { (info.multiprocessors, THREADS) } else { (3, 160) };
        Self::with_grid(device, model, positions, blocks, threads)
    }

    /// As [`new`](Self::new), with at most `blocks` blocks of `threads` threads: a multiple of 32, from 160 to 384.
    pub fn with_grid(
        device: &Device,
        model: &Model,
        positions: usize,
        blocks: u32,
        threads: u32,
    ) -> Result<Self> {
        let config = model.config.clone();
        check(&config, positions)?;
        let blocks = blocks.clamp(1, device.info().multiprocessors);
        let shape = shape(&config, positions);
        let module = device.load(&PTX)?;
        let general = module.kernel(decode_kernels::decode_any())?;
        let room = general.max_dynamic_shared() / STAGES / 128 * 128;
        // Only a whole layer's tile depends on the blocks, and only the faster form has those tiles.
        let needed = |whole| {
            (size_of::<Unit>() * Layout::new(shape, 0, FIXED_BLOCKS).slot_len(whole))
                .next_multiple_of(128)
        };
        let (least, layer) = (needed(false), needed(true));
        ensure!(
            least <= room,
            "the model's longest rows need {least} bytes of shared memory, but this device has room for {room}"
        );
        let fixed = module.kernel(decode_kernels::decode_fixed())?;
        let could_be_fixed = STAGES * layer <= fixed.max_dynamic_shared()
            && threads == THREADS
            && (shape.parts()..=blocks).contains(&FIXED_BLOCKS);
        let is_fixed = shape.sizes() == FIXED_SIZES;
        let sizes_to_fix = (could_be_fixed && !is_fixed).then(|| shape.sizes());
        // What the slots leave becomes L1 cache.
        let (launcher, blocks, slot) = if could_be_fixed && is_fixed {
            (fixed, FIXED_BLOCKS, layer)
        } else {
            (general, blocks, room)
        };
        let launcher = launcher.threads(threads).blocks(blocks).dynamic_shared(STAGES * slot);

        let frequencies = config.frequencies();
        let angles = (0..positions)
            .flat_map(|position| frequencies.iter().map(move |f| position as f32 * f));
        let turns: Vec<_> = angles.map(|angle| [angle.cos(), angle.sin()]).collect();
        Ok(Self {
            // A whole layer's tile may reach past the block's rows.
            weights: device.upload(&packing::pack(model, slot / size_of::<Unit>()))?,
            embedding: device.upload(&packing::words(&model.embedding))?,
            turns: device.upload(&turns)?,
            cache: device.zeros(config.layers * shape.cache_len())?,
            device: device.clone(),
            launcher,
            config,
            shape,
            sizes_to_fix,
        })
    }

    /// If the kernel's faster form would suit this model, but was compiled for other sizes: the value of `DECODE_SIZES` to build it with.
    pub fn sizes_to_fix(&self) -> Option<String> {
        self.sizes_to_fix.map(|sizes| sizes.map(|size| size.to_string()).join(","))
    }

    /// The answer to `prompt`, from one launch. `on_token` gets each token while the kernel runs.
    pub fn generate(
        &mut self,
        prompt: &[u32],
        settings: &Settings,
        mut on_token: impl FnMut(u32),
    ) -> Result<Vec<u32>> {
        let (inbox, mut answer) = (self.inbox(prompt, settings)?, Vec::new());
        thread::scope(|scope| {
            let (done, outcome) = mpsc::channel();
            let inbox = &inbox;
            scope.spawn(move || {
                done.send(self.launch(prompt, settings, inbox, Extra::Nothing)).ok();
            });
            loop {
                let ended = outcome.recv_timeout(Duration::from_millis(1));
                while let Some(token) = token_at(inbox, answer.len()) {
                    on_token(token);
                    answer.push(token);
                }
                if !matches!(ended, Err(mpsc::RecvTimeoutError::Timeout)) {
                    return ended?;
                }
            }
        })?;
        Ok(answer)
    }

    /// The logits of the token after `tokens`.
    pub fn logits(&mut self, tokens: &[u32]) -> Result<Vec<f32>> {
        let (settings, mut logits) =
            (Settings::greedy(1), self.device.zeros(self.config.vocabulary)?);
        self.launch(
            tokens,
            &settings,
            &self.inbox(tokens, &settings)?,
            Extra::Logits(&mut logits),
        )?;
        Ok(logits.to_vec()?)
    }

    /// The answer to `prompt`, and the timeline of its launch.
    pub fn traced(&mut self, prompt: &[u32], settings: &Settings) -> Result<(Vec<u32>, Timeline)> {
        let (inbox, mut timeline) = (self.inbox(prompt, settings)?, None);
        self.launch(prompt, settings, &inbox, Extra::Timeline(&mut timeline))?;
        let answer = (0..).map_while(|index| token_at(&inbox, index)).collect();
        Ok((answer, timeline.context("no token was asked for, so there is nothing to trace")?))
    }

    /// Checks a request, and makes room for its answer.
    fn inbox(&self, prompt: &[u32], settings: &Settings) -> Result<Inbox> {
        Ok(self.device.inbox(settings.room(
            &self.config,
            prompt,
            self.shape.positions as usize,
        )?)?)
    }

    fn launch(
        &mut self,
        prompt: &[u32],
        settings: &Settings,
        answer: &Inbox,
        mut extra: Extra<'_>,
    ) -> Result<()> {
        let Self { device, launcher, config, shape, weights, embedding, turns, cache, .. } = self;
        let tokens = settings.room(config, prompt, shape.positions as usize)?;
        if tokens == 0 {
            return Ok(());
        }
        let sampling =
            Sampling { seed: bytemuck::cast(settings.seed), temperature: settings.temperature };
        let end_tokens =
            device.upload(if settings.stop_at_end { &config.end_tokens } else { &[] })?;
        let (on_device, mut no_logits) = (device.upload(prompt)?, device.zeros(0)?);
        let (logits, timeline) = match &mut extra {
            Extra::Logits(logits) => (&mut **logits, None),
            Extra::Timeline(timeline) => (&mut no_logits, Some(timeline)),
            Extra::Nothing => (&mut no_logits, None),
        };
        let model = (*shape, &*weights, &*embedding, &*turns, cache);
        let arguments = (model, (&on_device, sampling, &end_tokens, answer, logits));
        if let Some(timeline) = timeline {
            let spans = (prompt.len() + tokens) * (config.layers + 1) * SPANS_PER_LAYER;
            **timeline = Some(launcher.trace(arguments, spans.try_into()?)?);
            return Ok(());
        }
        Ok(launcher.launch(arguments)?)
    }
}

fn token_at(inbox: &Inbox, index: usize) -> Option<u32> {
    inbox.get(index)?.checked_sub(1)
}

/// Refuses sizes that the kernel has no room for.
fn check(config: &Config, positions: usize) -> Result<()> {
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
    Ok(())
}

fn shape(config: &Config, positions: usize) -> Shape {
    Shape {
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
    }
}
