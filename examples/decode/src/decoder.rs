//! A model on a device, and the launches of its kernel.

use std::{sync::mpsc, thread, time::Duration};

use anyhow::{Context, Result, ensure};
use decode_kernels::{Request, Roles, SIMULATED_SLOTS, Sampling, Shape, decode, tile::Unit};
use gridsync_launch::{Buffer, Device, Inbox, Launcher, Ptx, Timeline};

use crate::fit::{self, Limits};
use crate::{compiled, config::Config, model::Model, packing, settings::Settings};

/// The spans and waits that a block records for each layer of each position, at most, beside one for each job of attention.
const SPANS_PER_LAYER: usize = 9;

/// A model on a card or a simulator, with its cache of keys and values.
pub struct Decoder {
    device: Device,
    launcher: Launcher<(decode_kernels::Model, Request)>,
    spans_per_layer: usize,
    config: Config,
    shape: Shape,
    weights: Buffer<Unit>,
    gains: Buffer<u32>,
    embedding: Buffer<u32>,
    turns: Buffer<[f32; 2]>,
    cache: Buffer<u32>,
    written: Buffer<u32>,
}

/// What a launch gives beside its tokens.
enum Extra<'a> {
    Logits(&'a mut Buffer<f32>),
    Timeline(&'a mut Option<Timeline>),
    Nothing,
}

impl Decoder {
    /// Puts `model` on `device`, with a cache of `positions`. A card gets a block on each multiprocessor, and a
    /// simulator three.
    pub fn new(device: &Device, model: &Model, positions: usize) -> Result<Self> {
        let mut limits = Limits::of(device.info());
        if device.info().ordinal.is_none() {
            limits.blocks = limits.blocks.min(3);
        }
        Self::within(device, model, positions, limits)
    }

    /// As [`new`](Self::new), within other limits. For a card, it [compiles](crate::compile) the kernel if need be.
    pub fn within(
        device: &Device,
        model: &Model,
        positions: usize,
        limits: Limits,
    ) -> Result<Self> {
        let (config, info) = (model.config.clone(), device.info());
        let needs = decode().min_arch();
        ensure!(
            info.architecture >= needs,
            "the kernel needs a card of sm_{needs} or later, but {} is sm_{}",
            info.name,
            info.architecture
        );
        let (shape, form) = (fit::shape(&config, positions)?, limits.fit(&config)?);
        let shape = Shape { bound: fit::bound(model), ..shape };
        let (ptx, slots) = match info.ordinal {
            Some(_) => (compiled::ptx(form)?, form.slots),
            None => (Ptx::NONE, SIMULATED_SLOTS),
        };
        let launcher = device.load(&ptx)?.kernel(decode())?.threads(form.threads());
        let launcher =
            launcher.blocks(form.blocks).dynamic_shared(slots as usize * form.slot_bytes());

        let mut frequencies = config.frequencies();
        frequencies.resize(32, 0.0);
        let angles = (0..positions)
            .flat_map(|position| frequencies.iter().map(move |f| position as f32 * f));
        let turns: Vec<_> = angles.map(|angle| [angle.cos(), angle.sin()]).collect();
        Ok(Self {
            weights: device.upload(&packing::weights(model))?,
            gains: device.upload(&packing::gains(model))?,
            embedding: device.upload(&packing::padded(model.embedding.chunks(config.hidden)))?,
            turns: device.upload(&turns)?,
            cache: device.zeros(config.layers * shape.cache_len())?,
            written: device.zeros(1)?,
            device: device.clone(),
            launcher,
            spans_per_layer: SPANS_PER_LAYER
                + Roles::new(shape, form.blocks, form.workers).attenders.each() as usize,
            config,
            shape,
        })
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
        let Self {
            device,
            launcher,
            spans_per_layer,
            config,
            shape,
            weights,
            gains,
            embedding,
            turns,
            cache,
            written,
            ..
        } = self;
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
        let model = (*shape, &*weights, &*gains, &*embedding, &*turns, cache, written);
        let arguments = (model, (&on_device, sampling, &end_tokens, answer, logits));
        if let Some(timeline) = timeline {
            let spans = (prompt.len() + tokens) * (config.layers + 1) * *spans_per_layer;
            **timeline = Some(launcher.trace(arguments, spans.try_into()?)?);
            return Ok(());
        }
        Ok(launcher.launch(arguments)?)
    }
}

fn token_at(inbox: &Inbox, index: usize) -> Option<u32> {
    inbox.get(index)?.checked_sub(1)
}
