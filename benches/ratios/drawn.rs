//! Times the operations on the cases that `benches/python/cases.py` draws.

use crate::cases::{median_of_seven, timer};
use anyhow::{Context, Result, bail};
use gridsync::{
    Device, Ops, Real, Summand, bf16, f16,
    launch::{Call, View, ViewMut},
};
use gridsync_device::math::Float;

/// Launches in a graph.
const LAUNCHES: usize = 20;

/// The rows, the width, and the elements before the input in its buffer.
type Layout = [usize; 3];

/// Each line of standard input has an operation, an element type and a [`Layout`].
pub fn run(device: &Device) -> Result<()> {
    let ops = Ops::new(device)?;
    for line in std::io::stdin().lines() {
        let line = line?;
        let microseconds =
            time_case(&ops, &line).with_context(|| format!("in the case `{line}`"))?;
        println!("{line:<44}{microseconds:>10.2}");
    }
    Ok(())
}

fn time_case(ops: &Ops, line: &str) -> Result<f64> {
    let [name, dtype, rows, width, offset] = line.split_whitespace().collect::<Vec<_>>()[..] else {
        bail!("a case has an operation, a type, the rows, the width and the offset");
    };
    let layout = [rows.parse()?, width.parse()?, offset.parse()?];
    match (name, dtype) {
        (_, "float16") => time_real::<f16>(ops, name, layout),
        (_, "bfloat16") => time_real::<bf16>(ops, name, layout),
        (_, "float32") => time_real::<f32>(ops, name, layout),
        (_, "float64") => time_real::<f64>(ops, name, layout),
        ("cumsum", "int64") => time(
            ops,
            layout,
            |value| (value * 1e3) as i64,
            |x, y| Ok(ops.cumsum_rows_call(x, y, layout[1])?),
        ),
        _ => bail!("`{name}` does not take {dtype}"),
    }
}

fn time_real<T: Real<Wide: Float> + Summand>(ops: &Ops, name: &str, layout: Layout) -> Result<f64> {
    let element = |value| T::narrow(Float::from_f64(value));
    time(ops, layout, element, |x, y| match name {
        "center" => Ok(ops.center_call(x, y)?),
        "normalize" => Ok(ops.normalize_call(x, y)?),
        "softmax" => Ok(ops.softmax_call(x, y, layout[1])?),
        "cumsum" => Ok(ops.cumsum_rows_call(x, y, layout[1])?),
        _ => bail!("there is no operation `{name}`"),
    })
}

/// The median of a launch's microseconds.
fn time<T: Summand>(
    ops: &Ops,
    [rows, width, offset]: Layout,
    element: impl Fn(f64) -> T,
    call: impl for<'a> Fn(View<'a, T>, ViewMut<'a, T>) -> Result<Call<'a>>,
) -> Result<f64> {
    let (device, mut random) = (ops.device(), fastrand::Rng::with_seed(1));
    let values: Vec<T> = (0..offset + rows * width).map(|_| element(random.f64() - 0.5)).collect();
    let (x, mut y) = (device.upload(&values)?, device.zeros(rows * width)?);
    let graph = device.graph(vec![call(x.view(offset..)?, y.view_mut(..)?)?; LAUNCHES])?;
    median_of_seven(timer(device, &graph, LAUNCHES as u32))
}
