//! A long run, in which a rare hang or race has time to show.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use anyhow::{Result, bail, ensure};
use decode::{Decoder, Model, Settings};
use gridsync_launch::Device;

/// The requests take turns, so each finds another's keys and values in the cache. The first is greedy.
const REQUESTS: usize = 3;

/// Fills the cache again and again, until `tokens` are made and each request has been repeated.
pub fn run(device: &Device, model: &Model, tokens: usize, positions: usize) -> Result<()> {
    let mut decoder = Decoder::new(device, model, positions)?;
    let (mut answers, launches) = (Vec::new(), tokens.div_ceil(positions).max(2 * REQUESTS));
    let start = Instant::now();
    for launch in 0..launches {
        let request = launch % REQUESTS;
        let settings = Settings {
            temperature: request as f32 / 2.0,
            seed: request as u64,
            ..Settings::greedy(positions)
        };
        let answer = decoder.generate(&[request as u32], &settings, drop)?;
        ensure!(
            answer.len() == positions,
            "launch {launch} made {} tokens of {positions}",
            answer.len()
        );
        if launch == request {
            answers.push(answer);
        } else if let Some(index) =
            answer.iter().zip(&answers[request]).position(|(now, before)| now != before)
        {
            bail!("launch {launch} differs from launch {request}, from token {index} on");
        }
    }
    let mut digest = DefaultHasher::new();
    answers.hash(&mut digest);
    let (made, time, digest) = (launches * positions, start.elapsed(), digest.finish());
    println!(
        "ok: {made} tokens in {launches} launches and {time:.1?}; each repeat is the same; digest {digest:016x}"
    );
    Ok(())
}
