//! Checks and times the decoder on tokens alone, so it needs no tokenizer and no network.

mod bench;
mod rival;
mod soak;

use std::{fs::File, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Parser, Subcommand, ValueEnum};
use decode::{Config, Decoder, Files, Limits, Model, Reference, RopeScaling, Settings};
use gridsync_launch::Device;
use gridsync_sim::{Card, Simulator};
use serde_json::json;

/// Checks and times the decoder.
#[derive(Parser)]
struct Options {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Writes a model with seeded weights into a new folder, for `transformers` to read.
    Seed { shapes: Shapes, folder: PathBuf },
    /// Compiles kernels for another machine's card, into the folder `kernels` beside this program, and prints their files.
    Compile {
        /// Folders of models, or the names of seeded shapes.
        #[arg(required = true)]
        models: Vec<String>,
        /// An H200 has the limits of an H100.
        #[arg(long, default_value = "H100")]
        card: Card,
        /// In place of that card's, such as 114 for an H100 PCIe.
        #[arg(long)]
        multiprocessors: Option<u32>,
    },
    /// Prints, as JSON, the greedy tokens after a prompt, and the logits of the first.
    Answer {
        folder: PathBuf,
        #[arg(required = true)]
        prompt: Vec<u32>,
        #[arg(long)]
        tokens: usize,
        #[arg(long, default_value = "gpu")]
        on: Place,
    },
    /// Makes many tokens, and fails if a request ever gets another answer than it did before.
    Soak {
        shapes: Shapes,
        #[arg(long, default_value_t = 100_000)]
        tokens: usize,
        #[arg(long, default_value_t = 2048)]
        positions: usize,
        #[arg(long)]
        simulate: bool,
    },
    /// Prints the timeline's table for some tokens, and writes its trace.
    Trace {
        file: PathBuf,
        #[arg(long, default_value = "135M")]
        shapes: Shapes,
        #[arg(long, default_value_t = 257)]
        tokens: usize,
    },
    /// Times the decoder and its rivals on the GPU, and prints the rows as JSON.
    Bench {
        #[arg(long, num_args = 1.., default_value = "135M")]
        shapes: Vec<Shapes>,
        /// For each of the shapes, the library compiled from rivals/dependent.cu.
        #[arg(long, num_args = 1.., value_name = "LIBRARY")]
        dependent: Vec<PathBuf>,
        /// What rivals/compiled.py printed on this card.
        #[arg(long, value_name = "MICROSECONDS")]
        torch: Option<f64>,
        /// Adds the rows for position 2,000 and for a prompt of 1,000 tokens.
        #[arg(long)]
        long: bool,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum Shapes {
    Tiny,
    /// As tiny, with its own output matrix, wider heads, and the rotary scaling of Llama 3.
    Unusual,
    #[value(name = "135M")]
    Smol135,
    #[value(name = "360M")]
    Smol360,
    #[value(name = "1B")]
    Llama1B,
}

#[derive(Clone, Copy, ValueEnum)]
enum Place {
    Gpu,
    Simulator,
    /// The plain version, with no kernel.
    Cpu,
}

impl Shapes {
    fn config(self) -> Config {
        let rope_scaling = RopeScaling::Llama3 {
            factor: 8.0,
            low_freq_factor: 1.0,
            high_freq_factor: 4.0,
            original_max_position_embeddings: 64,
        };
        match self {
            Self::Tiny => Config::tiny(),
            Self::Unusual => Config { tied: false, head_dim: 32, rope_scaling, ..Config::tiny() },
            Self::Smol135 => Config::smol_135m(),
            Self::Smol360 => Config::smol_360m(),
            Self::Llama1B => Config::llama_1b(),
        }
    }

    /// Of the names of its rows.
    fn suffix(self) -> String {
        match (self, self.to_possible_value()) {
            (Self::Smol135, _) | (_, None) => String::new(),
            (_, Some(value)) => format!("-{}", value.get_name()),
        }
    }

    fn seeded(self) -> Model {
        Model::seeded(self.config(), 0)
    }
}

fn main() -> Result<()> {
    match Options::parse().command {
        Command::Seed { shapes, folder } => shapes.seeded().save(&folder),
        Command::Compile { models, card, multiprocessors } => {
            let mut limits = Limits::of(Simulator::new().card(card).device()?.info());
            limits.blocks = multiprocessors.unwrap_or(limits.blocks);
            for model in &models {
                let form = limits.fit(&config(model)?)?;
                println!("{}", decode::compile(form)?.display());
            }
            Ok(())
        }
        Command::Answer { folder, prompt, tokens, on } => {
            let (tokens, logits) =
                answer(&Model::load(&Files::in_folder(folder))?, &prompt, tokens, on)?;
            println!("{}", json!({"tokens": tokens, "logits": logits}));
            Ok(())
        }
        Command::Soak { shapes, tokens, positions, simulate } => {
            soak::run(&device(simulate)?, &shapes.seeded(), tokens, positions)
        }
        Command::Trace { file, shapes, tokens } => {
            let mut decoder = Decoder::new(&Device::gpu()?, &shapes.seeded(), 2048)?;
            let (_, timeline) = decoder.traced(&[1], &Settings::greedy(tokens))?;
            println!("{timeline}");
            Ok(timeline.write_trace(File::create(file)?)?)
        }
        Command::Bench { shapes, dependent, torch, long } => {
            let (device, mut rows) = (Device::gpu()?, Vec::new());
            for (index, shapes) in shapes.into_iter().enumerate() {
                let rivals =
                    bench::Rivals { dependent: dependent.get(index).map(|path| &**path), torch };
                rows.extend(bench::rows(
                    &device,
                    &shapes.seeded(),
                    &shapes.suffix(),
                    rivals,
                    long,
                )?);
            }
            println!("{}", json!({"card": device.info().name, "rows": rows}));
            Ok(())
        }
    }
}

fn config(model: &str) -> Result<Config> {
    match Shapes::from_str(model, false) {
        Ok(shapes) => Ok(shapes.config()),
        Err(_) => Config::load(&Files::in_folder(model)).with_context(|| {
            format!("{model} is neither the name of seeded shapes nor a model's folder")
        }),
    }
}

fn device(simulate: bool) -> Result<Device> {
    Ok(if simulate { Simulator::new().device() } else { Device::gpu() }?)
}

fn answer(
    model: &Model,
    prompt: &[u32],
    tokens: usize,
    place: Place,
) -> Result<(Vec<u32>, Vec<f32>)> {
    let (settings, positions) = (Settings::greedy(tokens), prompt.len().saturating_add(tokens));
    settings.room(&model.config, prompt, positions)?;
    if let Place::Cpu = place {
        let mut reference = Reference::new(model);
        let logits = reference.read(prompt);
        let after = |&token: &u32| Some(Reference::best(&reference.read(&[token])));
        return Ok((
            std::iter::successors(Some(Reference::best(&logits)), after).take(tokens).collect(),
            logits,
        ));
    }
    let mut decoder = Decoder::new(&device(matches!(place, Place::Simulator))?, model, positions)?;
    Ok((decoder.generate(prompt, &settings, drop)?, decoder.logits(prompt)?))
}
