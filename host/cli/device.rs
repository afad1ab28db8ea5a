//! Choosing and describing the device.

use crate::interrupt;
use anyhow::{Result, ensure};
use gridsync::{Device, Simulator, launch::Error};
use std::io::{self, Write};

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Choice {
    /// The GPU if there is one, or else the simulator.
    #[default]
    Auto,
    /// The GPU, or an error.
    Gpu,
    /// The simulator.
    Cpu,
}

impl Choice {
    pub fn open(self) -> Result<Device> {
        let device = match self {
            Self::Gpu => Device::gpu(),
            Self::Cpu => Simulator::new().device(),
            Self::Auto => Device::gpu().or_else(|error| match error {
                Error::NoGpu { reason } => {
                    eprintln!("gridsync: no GPU, so using the simulator: {reason}");
                    Simulator::new().device()
                }
                other => Err(other),
            }),
        }?;
        interrupt::cancel_on_interrupt(&device);
        Ok(device)
    }
}

/// Refuses to give a simulator more than `most` of something.
pub fn check_size(device: &Device, count: usize, most: usize, things: &str) -> Result<()> {
    ensure!(
        !device.info().is_simulator() || count <= most,
        "{count} {things} are too many for the simulator, which takes at most {most}. Use a GPU, or a \
         smaller input"
    );
    Ok(())
}

pub fn describe(device: &Device) -> Result<()> {
    let (info, mut out) = (device.info(), io::stdout().lock());
    writeln!(out, "device            {}", info.name)?;
    writeln!(out, "architecture      sm_{}", info.architecture)?;
    writeln!(out, "multiprocessors   {}", info.multiprocessors)?;
    writeln!(out, "shared memory     {} KiB a block", info.shared_per_block >> 10)?;
    if let Some(bytes) = info.memory {
        writeln!(out, "memory            {:.1} GiB", bytes as f64 / f64::from(1 << 30))?;
        let compiled = gridsync::PTX.architectures().into_iter();
        if let Some(used) = compiled.filter(|&sm| sm <= info.architecture).max() {
            writeln!(out, "kernels           PTX for sm_{used}")?;
        }
    }
    Ok(())
}
