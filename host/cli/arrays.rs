//! The commands that turn one array file into another.

use crate::{
    device::{self, Choice},
    npy::{self, Layout, Values},
    output::OutputFile,
    progress,
};
use anyhow::Result;
use gridsync::{Element, Ops};
use npyz::AutoSerialize;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Files {
    /// The array to read.
    #[arg(value_name = "IN.npy")]
    input: PathBuf,
    /// Where to write the result. An existing file is replaced only on success.
    #[arg(short, long, value_name = "OUT.npy")]
    output: PathBuf,
}

#[derive(Clone, Copy)]
pub enum ArrayOp {
    Center,
    Rescale(u64),
}

impl Files {
    pub fn run(&self, device: Choice, op: ArrayOp) -> Result<()> {
        let output = OutputFile::create(&self.output)?;
        match npy::read(&self.input)? {
            (layout, Values::F32(x)) => op.run(device, layout, x, output),
            (layout, Values::F64(x)) => op.run(device, layout, x, output),
        }
    }
}

impl ArrayOp {
    fn run<T: Element + AutoSerialize>(
        self,
        device: Choice,
        layout: Layout,
        mut values: Vec<T>,
        output: OutputFile,
    ) -> Result<()> {
        let device = device.open()?;
        device::check_size(&device, values.len())?;
        let ops = Ops::new(&device)?;
        let (x, mut y) = (device.upload(&values)?, device.zeros(values.len())?);
        match self {
            Self::Center => ops.center(&x, &mut y),
            Self::Rescale(iterations) => {
                progress::watch(&device, iterations, || ops.rescale(&x, &mut y, iterations))
            }
        }?;
        y.read(0, &mut values)?;
        output.finish(|file| npy::write(file, &layout, &values))
    }
}
