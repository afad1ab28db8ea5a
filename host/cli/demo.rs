//! Runs each kernel on generated data, checks it, and times it beside separate launches.

use anyhow::{Result, bail};
use gridsync::{
    Device, Ops,
    launch::{Call, Module},
    reference,
};
use gridsync_kernels::separate;
use std::io::{self, Write};

pub fn run(device: &Device) -> Result<()> {
    let simulated = device.info().is_simulator();
    let demo = Demo { ops: Ops::new(device)?, module: device.load(&gridsync::PTX)?, device };
    if simulated {
        say("On the simulator, which checks results and has no GPU times to show.")?;
    } else {
        say(format!(
            "On {}. Times are by the card's timer, launch gaps included.",
            device.info().name
        ))?;
    }
    demo.center(if simulated { 1 << 15 } else { 1 << 20 })?;
    if simulated { demo.rescale(12_000, 20) } else { demo.rescale(67_584, 100_000) }?;
    demo.normalize(if simulated { 50_001 } else { 10_000_001 })
}

fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn samples(len: usize, mean: f32) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(1);
    (0..len).map(|_| mean + 2.0 * random.f32() - 1.0).collect()
}

fn check(what: &str, actual: &[f32], expected: &[f64]) -> Result<()> {
    if let Some(index) = reference::first_mismatch(actual, expected, 1e-5) {
        bail!("{what}: element {index} is {}, and the CPU has {}", actual[index], expected[index]);
    }
    let errors = actual.iter().zip(expected).map(|(&a, e)| (f64::from(a) - e).abs());
    say(format!("  {what} matches the CPU (largest error {:.1e})", errors.fold(0.0, f64::max)))
}

struct Demo<'a> {
    device: &'a Device,
    ops: Ops,
    module: Module,
}

impl Demo<'_> {
    fn center(&self, len: usize) -> Result<()> {
        say(format!("\ncenter: x − mean(x), {len} values"))?;
        let (device, values) = (self.device, samples(len, 3.0));
        let (x, mut y, mut staged) =
            (device.upload(&values)?, device.zeros(len)?, device.zeros(len)?);
        let blocks = self.blocks(len);
        let mut sums = device.zeros(blocks as usize)?;
        let sums = device.lend(&mut sums);
        let stages = [
            self.module.kernel(separate::block_sums())?.blocks(blocks).call((&x, sums))?,
            self.module.kernel(separate::subtract_mean())?.blocks(blocks).call((
                &x,
                sums,
                &mut staged,
            ))?,
        ];
        let repeats = if device.info().is_simulator() { 1 } else { 200 };
        let one = self.microseconds(&[self.ops.center_call(&x, &mut y)?], repeats)?;
        let many = self.microseconds(&stages, repeats)?;
        drop(stages);

        let expected = reference::center(&values);
        check("one launch", &y.to_vec()?, &expected)?;
        check("the two-launch form", &staged.to_vec()?, &expected)?;
        compare(one, many, "")
    }

    fn rescale(&self, len: usize, iterations: u64) -> Result<()> {
        say(format!("\nrescale: a ← a / max(a) · 0.75 + 0.5, {len} values"))?;
        let (device, values) = (self.device, samples(len, 0.5));
        let (x, mut y, mut staged) =
            (device.upload(&values)?, device.zeros(len)?, device.upload(&values)?);
        // A long run forgets its input, so the short one is the real check.
        self.ops.rescale(&x, &mut y, 5)?;
        check("one launch of 5 iterations", &y.to_vec()?, &reference::rescale(&values, 5))?;
        let one = self.microseconds(&[self.ops.rescale_call(&x, &mut y, iterations)?], 1)?;
        let what = format!("one launch of {iterations} iterations");
        check(&what, &y.to_vec()?, &reference::rescale(&values, iterations))?;

        let blocks = self.blocks(len);
        let mut maxima = device.zeros(blocks as usize)?;
        let (maxima, a) = (device.lend(&mut maxima), device.lend(&mut staged));
        let stages = [
            self.module.kernel(separate::block_maxima())?.blocks(blocks).call((a, maxima))?,
            self.module.kernel(separate::rescale_once())?.blocks(blocks).call((maxima, a))?,
        ];
        let repeats = iterations.min(2000);
        let many = self.microseconds(&stages, repeats)?;
        drop(stages);
        let expected = reference::rescale(&values, repeats + 1);
        check("the form with two launches an iteration", &staged.to_vec()?, &expected)?;
        compare(one.map(|time| time / iterations as f64), many, " an iteration")
    }

    fn normalize(&self, len: usize) -> Result<()> {
        say(format!("\nnormalize: (x − mean(x)) / std(x), {len} values"))?;
        let values = samples(len, 3.0);
        let (x, mut y) = (self.device.upload(&values)?, self.device.zeros(len)?);
        let time = self.microseconds(&[self.ops.normalize_call(&x, &mut y)?], 1)?;
        check("one launch", &y.to_vec()?, &reference::normalize(&values))?;
        time.map_or(Ok(()), |time| say(format!("  {time:.2} µs")))
    }

    fn blocks(&self, len: usize) -> u32 {
        (len.div_ceil(1024) as u32).min(4 * self.device.info().multiprocessors)
    }

    /// Runs `calls` once to warm up and then `repeats` times, and gives the time for each.
    fn microseconds(&self, calls: &[Call<'_>], repeats: u64) -> Result<Option<f64>> {
        calls.iter().try_for_each(Call::run)?;
        let time = self.device.time(|queue| {
            (0..repeats).try_for_each(|_| calls.iter().try_for_each(|call| queue.push(call)))
        })?;
        Ok(time.map(|time| time.as_secs_f64() * 1e6 / repeats as f64))
    }
}

fn compare(one: Option<f64>, many: Option<f64>, per: &str) -> Result<()> {
    let Some((one, many)) = one.zip(many) else { return Ok(()) };
    say(format!(
        "  {one:.2} µs{per}, against {many:.2} µs in separate launches ({:.1}×)",
        many / one
    ))
}
