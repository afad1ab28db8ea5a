//! Choosing and describing the device.

use crate::{interrupt, note::note};
use anyhow::{Result, bail, ensure};
use gridsync::{Device, Simulator, launch::Error};
use gridsync_sim::Card;
use std::io::{self, Write};

#[derive(Clone, Copy, clap::Args)]
pub struct Choice {
    /// Where to run.
    #[arg(long, global = true, value_enum, default_value_t)]
    device: Kind,
    /// Run on the simulator, with the limits of a T4, A100, RTX4090, H100, B200 or RTX5090.
    #[arg(long, global = true, value_name = "CARD")]
    simulate: Option<Card>,
}

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
enum Kind {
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
        // The user says how long a job is, and can interrupt it.
        let simulator = Simulator::new().step_limit(u64::MAX);
        let device = match (self.device, self.simulate) {
            (Kind::Gpu, Some(_)) => {
                bail!("`--simulate` runs on the CPU, so leave out `--device gpu`")
            }
            (_, Some(card)) => simulator.card(card).device(),
            (Kind::Gpu, None) => Device::gpu(),
            (Kind::Cpu, None) => simulator.device(),
            (Kind::Auto, None) => Device::gpu().or_else(|error| match error {
                Error::NoGpu { reason } => {
                    note(format_args!("gridsync: no GPU, so using the simulator: {reason}"));
                    simulator.device()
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
    let imitated = info.is_simulator() && info.name.parse::<Card>().is_ok();
    writeln!(out, "device            {}{}", if imitated { "simulated " } else { "" }, info.name)?;
    writeln!(out, "architecture      sm_{}", info.architecture)?;
    writeln!(out, "multiprocessors   {}", info.multiprocessors)?;
    writeln!(out, "shared memory     {} KiB a block", info.shared_per_block >> 10)?;
    if info.watchdog {
        writeln!(
            out,
            "watchdog          yes: this card ends a kernel that runs for more than a few seconds"
        )?;
    }
    if let Some(bytes) = info.memory {
        writeln!(out, "memory            {:.1} GiB", bytes as f64 / f64::from(1 << 30))?;
        let compiled = gridsync::PTX.architectures().into_iter();
        if let Some(used) = compiled.filter(|&sm| sm <= info.architecture).max() {
            writeln!(out, "kernels           PTX for sm_{used}")?;
        }
    }
    Ok(())
}
