//! The decoder's time for a token, beside its rivals'.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use decode::{Decoder, Model, Reference, Settings, Speed};
use gridsync_launch::Device;
use serde_json::{Value, json};

use crate::rival;

/// The positions that are timed. The prompt comes before them.
const EARLY: Range<usize> = 16..272;
const LATE: Range<usize> = 1968..2032;
/// The tokens in the prompt that is timed.
const PROMPT: usize = 1000;
/// How far a logit of the rival's may be from the decoder's. They have a spread of about 2.
const TOLERANCE: f32 = 0.15;

/// What the decoder is compared with.
#[derive(Clone, Copy)]
pub struct Rivals<'a> {
    /// The library compiled from `rivals/dependent.cu` for the model's shapes.
    pub dependent: Option<&'a Path>,
    /// The microseconds that `rivals/compiled.py` printed.
    pub torch: Option<f64>,
}

/// The rows of one model, whose names have this `suffix`. If `long`, they include late positions and a prompt.
pub fn rows(
    device: &Device,
    model: &Model,
    suffix: &str,
    rivals: Rivals,
    long: bool,
) -> Result<Vec<Value>> {
    let (mut decoder, mut rows) = (Decoder::new(device, model, 2048)?, Vec::new());
    let mut add = |case: String,
                   positions: Range<usize>,
                   ours: f64,
                   baseline: &str,
                   theirs: Option<f64>| {
        let speed = |microseconds: f64| {
            let time = Duration::try_from_secs_f64(microseconds * 1e-6 * positions.len() as f64)?;
            anyhow::Ok(Speed::new(
                &model.config,
                positions.clone(),
                positions.len(),
                time,
                device.info(),
            ))
        };
        let our_speed = speed(ours)?;
        let Some(theirs) = theirs else {
            eprintln!("{case}: {ours:.1} us ({our_speed}); skipped, as the rival was not given");
            return Ok(());
        };
        eprintln!(
            "{case}: {:.3}: {ours:.1} us ({our_speed}) against {theirs:.1} us ({})",
            ours / theirs,
            speed(theirs)?
        );
        rows.push(json!({
            "case": case,
            "ours_us": ours,
            "baseline": baseline,
            "baseline_us": theirs,
            "tokens_a_second": our_speed.tokens_a_second,
            "bandwidth_share": our_speed.bandwidth_share,
        }));
        anyhow::Ok(())
    };

    for positions in [EARLY].into_iter().chain(long.then_some(LATE)) {
        let prompt = prompt(model, positions.start);
        let (tokens, ours) = time(&mut decoder, &prompt, positions.len())?;
        let theirs = rivals
            .dependent
            .map(|library| time_rival(library, model, &mut decoder, &prompt, positions.len()));
        let case =
            format!("decode/dependent{suffix}{}", if positions == LATE { "-at-2000" } else { "" });
        add(case, positions.clone(), ours, "kernels in a graph, dependent", theirs.transpose()?)?;
        if positions == EARLY && suffix.is_empty() {
            add("decode/torch".into(), EARLY, ours, "torch.compile in a graph", rivals.torch)?;
            let traced = time_traced(&mut decoder, &prompt, &tokens)?;
            add("decode/traced".into(), EARLY, traced, "the decoder with no timeline", Some(ours))?;
        }
    }
    if long {
        let reading = launch(&mut decoder, &prompt(model, PROMPT), 1)?.1 * 1e6;
        let making = launch(&mut decoder, &prompt(model, 1), PROMPT)?.1 * 1e6;
        let case = format!("decode/prompt{suffix}");
        eprintln!(
            "{case}: {:.3}: {reading:.0} us to read {PROMPT} tokens against {making:.0} us to make them",
            reading / making
        );
        rows.push(json!({"case": case, "ours_us": reading, "baseline": "making as many tokens", "baseline_us": making}));
    }
    Ok(rows)
}

fn prompt(model: &Model, len: usize) -> Vec<u32> {
    (1..=len).map(|token| (token % model.config.vocabulary) as u32).collect()
}

/// The greedy answer of `count` tokens, and the seconds that it takes by the host's clock.
fn launch(decoder: &mut Decoder, prompt: &[u32], count: usize) -> Result<(Vec<u32>, f64)> {
    let mut tokens = Vec::new();
    let seconds = median(if prompt.len() + count < PROMPT { 7 } else { 3 }, || {
        let start = Instant::now();
        tokens = decoder.generate(prompt, &Settings::greedy(count), drop)?;
        Ok(start.elapsed().as_secs_f64())
    })?;
    Ok((tokens, seconds))
}

/// One launch ends with the prompt, and one takes `steps` more. This gives its tokens, and the microseconds of a step.
fn time(decoder: &mut Decoder, prompt: &[u32], steps: usize) -> Result<(Vec<u32>, f64)> {
    let ((_, short), (tokens, long)) =
        (launch(decoder, prompt, 1)?, launch(decoder, prompt, 1 + steps)?);
    Ok((tokens, (long - short) * 1e6 / steps as f64))
}

/// The rival's microseconds for a step. Its last logits must be those that the decoder has after the same tokens.
fn time_rival(
    library: &Path,
    model: &Model,
    decoder: &mut Decoder,
    prompt: &[u32],
    steps: usize,
) -> Result<f64> {
    // SAFETY: the user says that this is the rival, and a seeded model has the shapes of its config.
    let answer = unsafe { rival::run(library, model, prompt, steps) }?;
    let logits = decoder.logits(&[prompt, &answer.tokens[..steps]].concat())?;
    let distance = Reference::distance(&answer.logits, &logits);
    eprintln!("the rival's last logits are within {distance:.4} of the decoder's");
    ensure!(
        distance <= TOLERANCE && answer.tokens[steps] == Reference::best(&answer.logits),
        "the rival and the decoder disagree"
    );
    Ok(answer.microseconds)
}

/// The same by the timeline's own clock, since the host also spends time on fetching the spans.
fn time_traced(decoder: &mut Decoder, prompt: &[u32], expected: &[u32]) -> Result<f64> {
    let mut launch = |count| {
        let (tokens, timeline) = decoder.traced(prompt, &Settings::greedy(count))?;
        ensure!(tokens == expected[..count], "the timeline changes the answer");
        ensure!(!timeline.is_truncated(), "the timeline lacks its last spans");
        Ok(timeline.spans().iter().map(|span| span.end_ns).max().unwrap_or_default() as f64 * 1e-9)
    };
    let (short, long) = (median(3, || launch(1))?, median(3, || launch(1 + EARLY.len()))?);
    Ok((long - short) * 1e6 / EARLY.len() as f64)
}

fn median(count: usize, mut seconds: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut runs = (0..count).map(|_| seconds()).collect::<Result<Vec<_>>>()?;
    runs.sort_by(f64::total_cmp);
    Ok(runs[count / 2])
}
