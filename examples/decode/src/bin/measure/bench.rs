//! The decoder's time for a token, beside its rivals'.

use std::ops::Range;
use std::path::PathBuf;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use decode::{Decoder, Model, Reference, Settings, Speed};
use gridsync_launch::Device;
use serde_json::json;

use crate::rival::{self, Timed};

/// The positions that are timed. The prompt comes before them.
const POSITIONS: Range<usize> = 16..272;
/// How far a logit may be from the CPU version's. They have a spread of about 2.
const TOLERANCE: f32 = 0.05;

#[derive(clap::Args)]
pub struct Options {
    /// The library compiled from rivals/dependent.cu.
    #[arg(long, value_name = "LIBRARY")]
    dependent: Option<PathBuf>,
    /// What rivals/compiled.py printed on this card.
    #[arg(long, value_name = "MICROSECONDS")]
    torch: Option<f64>,
    /// Skips the comparison with the CPU version, which takes most of the time.
    #[arg(long)]
    unchecked: bool,
}

pub fn run(device: &Device, model: &Model, options: &Options) -> Result<()> {
    let prompt: Vec<u32> = (1..=POSITIONS.start as u32).collect();
    let mut decoder = Decoder::new(device, model, 2048)?;
    let ours = time(&mut decoder, &prompt)?;
    let traced = time_traced(&mut decoder, &prompt, &ours.tokens)?;
    // SAFETY: the user says that this is the rival, and a seeded model has the shapes of its config.
    let run_rival =
        |library: &PathBuf| unsafe { rival::run(library, model, &prompt, POSITIONS.len()) };
    let dependent = options.dependent.as_ref().map(run_rival).transpose()?;

    let speed = |microseconds: f64| {
        let time = Duration::try_from_secs_f64(microseconds * 1e-6 * POSITIONS.len() as f64)?;
        anyhow::Ok(Speed::new(&model.config, POSITIONS, POSITIONS.len(), time, device.info()))
    };
    let mut rows = Vec::new();
    for (case, ours, baseline, theirs) in [
        (
            "decode/dependent",
            ours.microseconds,
            "kernels in a graph, dependent",
            dependent.as_ref().map(|it| it.microseconds),
        ),
        ("decode/torch", ours.microseconds, "torch.compile in a graph", options.torch),
        ("decode/traced", traced, "the decoder with no timeline", Some(ours.microseconds)),
    ] {
        let Some(theirs) = theirs else {
            eprintln!("{case}: skipped, as the rival was not given");
            continue;
        };
        let (our_speed, their_speed) = (speed(ours)?, speed(theirs)?);
        eprintln!(
            "{case}: {:.3}: {ours:.1} us ({our_speed}) against {theirs:.1} us ({their_speed})",
            ours / theirs
        );
        rows.push(json!({
            "case": case,
            "ours_us": ours,
            "baseline": baseline,
            "baseline_us": theirs,
            "tokens_a_second": our_speed.tokens_a_second,
            "bandwidth_share": our_speed.bandwidth_share,
        }));
    }
    if !options.unchecked {
        thread::scope(|scope| {
            let rival = scope
                .spawn(|| dependent.map_or(Ok(()), |it| check("the rival", model, &prompt, &it)));
            check("the decoder", model, &prompt, &ours)
                .and(rival.join().expect("the check does not panic"))
        })?;
    }
    println!("{}", json!({"card": device.info().name, "rows": rows}));
    Ok(())
}

/// The host's clock times a launch that ends with the prompt, and one that goes on. The difference is the positions'.
fn time(decoder: &mut Decoder, prompt: &[u32]) -> Result<Timed> {
    let mut tokens = Vec::new();
    let mut launch = |count| {
        median(7, || {
            let start = Instant::now();
            tokens = decoder.generate(prompt, &Settings::greedy(count), drop)?;
            Ok(start.elapsed().as_secs_f64())
        })
    };
    let (short, long) = (launch(1)?, launch(1 + POSITIONS.len())?);
    let logits = decoder.logits(&[prompt, &tokens[..POSITIONS.len()]].concat())?;
    Ok(Timed { tokens, logits, microseconds: (long - short) * 1e6 / POSITIONS.len() as f64 })
}

/// The same by the timeline's own clock, since the host also spends time on fetching the spans.
fn time_traced(decoder: &mut Decoder, prompt: &[u32], expected: &[u32]) -> Result<f64> {
    let mut launch = |count| {
        let (tokens, timeline) = decoder.traced(prompt, &Settings::greedy(count))?;
        ensure!(tokens == expected[..count], "the timeline changes the answer");
        ensure!(!timeline.is_truncated(), "the timeline lacks its last spans");
        Ok(timeline.spans().iter().map(|span| span.end_ns).max().unwrap_or_default() as f64 * 1e-9)
    };
    let (short, long) = (median(3, || launch(1))?, median(3, || launch(1 + POSITIONS.len()))?);
    Ok((long - short) * 1e6 / POSITIONS.len() as f64)
}

fn median(count: usize, mut seconds: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut runs = (0..count).map(|_| seconds()).collect::<Result<Vec<_>>>()?;
    runs.sort_by(f64::total_cmp);
    Ok(runs[count / 2])
}

fn check(who: &str, model: &Model, prompt: &[u32], answer: &Timed) -> Result<()> {
    let (shortfall, logits) =
        Reference::new(model).judge(prompt, &Settings::greedy(0), &answer.tokens);
    let distance = Reference::distance(&answer.logits, &logits);
    eprintln!(
        "{who}: its tokens are at most {shortfall:.4} short of the best; its last logits are within {distance:.4}"
    );
    ensure!(
        shortfall.max(distance) <= TOLERANCE,
        "{who} differs from the CPU version by more than {TOLERANCE}"
    );
    Ok(())
}
