//! The commands that turn one array file into another.

use crate::{
    device::{self, Choice},
    format::Number,
    input::Input,
    npy::{ArrayFile, Layout, Values},
    output::OutputFile,
    progress,
};
use anyhow::Result;
use bytemuck::Pod;
use gridsync::{Buffer, Device, Element, Ops, Real, Summand, f16};
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Files {
    /// The array to read, or - for standard input.
    #[arg(value_name = "IN.npy")]
    input: Input,
    /// Where to write the result: a .npy, .mtx, .csv, .tsv or .txt file, or - for standard output. An existing file is
    /// replaced only on success.
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
}

/// An operation on floats. Integers become `f64`, as in NumPy's `mean`.
#[derive(Clone, Copy)]
pub enum FloatOp {
    Center,
    Rescale(u64),
    Softmax,
}

/// The most elements that the simulator is given. A pass over them takes it some seconds.
const SIMULATED: usize = 1 << 26;
/// The same where it checks the output for races, which takes 200 bytes an element.
const SIMULATED_AND_CHECKED: usize = 1 << 22;

impl Files {
    /// Makes every check that is quick before it reads the elements. `flattens` is whether the result is a vector.
    fn open(
        &self,
        device: Choice,
        most_simulated: usize,
        flattens: bool,
    ) -> Result<(Device, (Layout, Values), OutputFile)> {
        let (output, input) = (OutputFile::create(&self.output)?, ArrayFile::open(&self.input)?);
        if !flattens {
            output.check(input.shape())?;
        }
        let device = device.open()?;
        device::check_size(&device, input.elements(), most_simulated, "elements")?;
        Ok((device, input.read()?, output))
    }

    pub fn run(&self, device: Choice, op: FloatOp) -> Result<()> {
        let limit = if let FloatOp::Softmax = op { SIMULATED_AND_CHECKED } else { SIMULATED };
        let (ref device, array, output) = self.open(device, limit, false)?;
        match array {
            (layout, Values::F16(x)) => op.run(device, layout, x, output, rescale_halves),
            (layout, Values::F32(x)) => op.run(device, layout, x, output, rescale),
            (layout, other) => op.run(device, layout, other.into_f64(), output, rescale),
        }
    }

    pub fn cumsum(&self, device: Choice) -> Result<()> {
        let (ref device, array, output) = self.open(device, SIMULATED_AND_CHECKED, true)?;
        match array {
            (layout, Values::F16(x)) => cumsum::<f16, _>(device, layout, x, output),
            (layout, Values::F32(x)) => cumsum::<f32, _>(device, layout, x, output),
            (layout, Values::F64(x)) => cumsum::<f64, _>(device, layout, x, output),
            (layout, Values::I64(x)) => cumsum::<i64, _>(device, layout, x, output),
            // Wrapping sums have the same bits, signed or not.
            (layout, Values::U64(x)) => cumsum::<i64, _>(device, layout, x, output),
        }
    }
}

impl FloatOp {
    fn run<T: Real + Number>(
        self,
        device: &Device,
        mut layout: Layout,
        mut values: Vec<T>,
        output: OutputFile,
        rescale: fn(&Ops, &Buffer<T>, &mut Buffer<T>, u64) -> gridsync::Result<()>,
    ) -> Result<()> {
        let width = layout.shape.last().map_or(1, |&width| width as usize);
        if let Self::Softmax = self {
            values = layout.make_c_order(values);
        }
        replace(device, &mut values, |ops, x, y| match self {
            Self::Center => ops.center(x, y),
            Self::Rescale(iterations) => {
                progress::watch(ops.device(), iterations, || rescale(ops, x, y, iterations))
            }
            Self::Softmax => ops.softmax(x, y, width),
        })?;
        output.finish(&layout, &values)
    }
}

fn rescale<T: Element>(
    ops: &Ops,
    x: &Buffer<T>,
    y: &mut Buffer<T>,
    iterations: u64,
) -> gridsync::Result<()> {
    ops.rescale(x, y, iterations)
}

/// The loop runs in `f32`, and its result is rounded once.
fn rescale_halves(
    ops: &Ops,
    x: &Buffer<f16>,
    y: &mut Buffer<f16>,
    iterations: u64,
) -> gridsync::Result<()> {
    let wide: Vec<f32> = x.to_vec()?.into_iter().map(f32::from).collect();
    let mut result = ops.device().zeros(wide.len())?;
    ops.rescale(&ops.device().upload(&wide)?, &mut result, iterations)?;
    Ok(y.write(0, &result.to_vec()?.into_iter().map(f16::from_f32).collect::<Vec<_>>())?)
}

/// Sums elements of the type `T` as `S`, which has their size.
fn cumsum<S: Summand, T: Pod + Number>(
    device: &Device,
    mut layout: Layout,
    values: Vec<T>,
    output: OutputFile,
) -> Result<()> {
    let mut values = layout.make_c_order(values);
    let terms: &mut [S] = bytemuck::cast_slice_mut(&mut values);
    replace(device, terms, |ops, x, y| ops.cumsum(x, y))?;
    output.finish(&Layout::vector(values.len()), &values)
}

/// Replaces `values` with what `operation` makes of them on the device.
fn replace<T: Pod>(
    device: &Device,
    values: &mut [T],
    operation: impl FnOnce(&Ops, &Buffer<T>, &mut Buffer<T>) -> gridsync::Result<()>,
) -> Result<()> {
    let (x, mut y) = (device.upload(values)?, device.zeros(values.len())?);
    operation(&Ops::new(device)?, &x, &mut y)?;
    Ok(y.read(0, values)?)
}
