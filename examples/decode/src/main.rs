//! Answers a prompt with a language model that runs as one kernel.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use clap::builder::ArgPredicate::IsPresent;
use decode::{Config, Decoder, Files, Model, Settings, Speed, Text};
use gridsync_launch::Device;
use gridsync_sim::Simulator;

/// Answers a prompt with a Llama-family model, in one launch of one kernel.
#[derive(Parser)]
struct Options {
    prompt: String,
    /// A folder, or a name on the Hugging Face hub.
    #[arg(long, default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// Continues the prompt as it stands, without the model's chat template. The name of a special token in it
    /// becomes that token.
    #[arg(long)]
    plain: bool,
    /// Prints the ids of the tokens that the model would read, and runs nothing.
    #[arg(long)]
    show_prompt: bool,
    /// The most tokens in the answer. With --trace, the default is 4.
    #[arg(long, default_value = "512", default_value_if("trace", IsPresent, "4"))]
    tokens: usize,
    /// 0 always takes the likeliest token.
    #[arg(long, default_value_t = 0.0, allow_negative_numbers = true)]
    temperature: f32,
    /// Decides the draws, when the temperature is above 0.
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The length of the cache, for prompt and answer together [default: 2048, or the model's limit if lower]
    #[arg(long)]
    positions: Option<usize>,
    /// Prints where the kernel's time went, and writes a trace that Perfetto opens.
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Runs on the simulator, with no GPU. A real model takes many seconds a token.
    #[arg(long)]
    simulate: bool,
}

fn main() -> ExitCode {
    let Err(error) = answer(&Options::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}

fn answer(options: &Options) -> Result<()> {
    // All that can be refused without the weights is refused before they are fetched.
    let files = Files::named(&options.model)?;
    let (config, text) = (Config::load(&files)?, Text::load(&files)?);
    let prompt =
        if options.plain { text.plain(&options.prompt) } else { text.question(&options.prompt) }?;
    if options.show_prompt {
        return Ok(writeln!(io::stdout(), "{prompt:?}")?);
    }
    let device = match options.simulate {
        true => Simulator::new().device()?,
        false => Device::gpu().context("there is no GPU to use (--simulate needs none)")?,
    };
    let trained = config.trained_positions;
    let positions = options.positions.unwrap_or(trained.min(2048));
    ensure!(
        positions <= trained,
        "--positions is {positions}, but the model was trained for {trained}"
    );
    let Options { tokens: most_tokens, temperature, seed, .. } = *options;
    ensure!(most_tokens > 0, "--tokens is 0, which leaves nothing to do");
    let settings = Settings { most_tokens, temperature, seed, stop_at_end: true };
    settings.room(&config, &prompt, positions)?;
    let mut decoder = Decoder::new(&device, &Model::load(&files)?, positions)?;

    let (mut words, mut stdout, mut shown) = (text.answer(&prompt), io::stdout(), Ok(()));
    let mut show = |token| -> Result<()> {
        stdout.write_all(words.push(token)?.as_bytes())?;
        Ok(stdout.flush()?)
    };
    let mut on_token = |token| {
        if shown.is_ok() {
            shown = show(token);
        }
    };
    let start = Instant::now();
    let (tokens, timeline) = if options.trace.is_some() {
        let (tokens, timeline) = decoder.traced(&prompt, &settings)?;
        tokens.iter().copied().for_each(on_token);
        (tokens, Some(timeline))
    } else {
        (decoder.generate(&prompt, &settings, &mut on_token)?, None)
    };
    let time = start.elapsed();
    shown.and_then(|()| Ok(writeln!(stdout)?)).context("cannot show the answer")?;

    let (read, made) = (prompt.len(), tokens.len());
    if !tokens.last().is_some_and(|last| config.end_tokens.contains(last)) {
        let limit = if made == most_tokens {
            format!("--tokens {made}")
        } else {
            format!("--positions {positions}")
        };
        eprintln!("The answer was cut short by {limit}.");
    }
    if let Some((timeline, path)) = timeline.zip(options.trace.as_deref()) {
        eprintln!("{timeline}");
        let saved = File::create(path).and_then(|file| timeline.write_trace(file));
        return saved.with_context(|| format!("cannot write {}", path.display()));
    }
    let speed = Speed::new(&config, 0..read + made - 1, made, time, device.info());
    eprintln!("{}: {read} tokens read and {made} made in {time:.1?}: {speed}", device.info().name);
    Ok(())
}
