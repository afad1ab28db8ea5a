//! Times gridsync beside CUDA C++ in one run, and prints the ratios.
//!
//! `./x bench [--json] [FILTER...]` runs the cases whose names contain a filter. Criterion's own
//! report goes to standard error. `--sweep` instead times the choices behind `Method::for_shape`,
//! `--scaling` each operation at two sizes, and `--cases` those that it reads from standard input.

mod baseline;
mod cases;
mod drawn;
mod jobs;
mod operations;
mod scaling;
mod solvers;
mod stages;
mod sweep;
mod table;

use anyhow::Result;
use baseline::Baselines;
use gridsync::{Device, Ops, launch::Error};
use std::{
    fs::File,
    io::{self, Write},
    os::fd::AsFd,
};
use table::Table;

fn main() -> Result<()> {
    let (flags, filters): (Vec<_>, Vec<_>) =
        std::env::args().skip(1).partition(|word| word.starts_with("--"));
    let device = match Device::gpu() {
        Err(error @ Error::NoGpu { .. }) if std::env::var_os("GRIDSYNC_REQUIRE_GPU").is_none() => {
            eprintln!("skipped: {error}");
            return Ok(());
        }
        device => device?,
    };
    if flags.iter().any(|flag| flag == "--sweep") {
        return sweep::run(&device, &filters);
    }
    if flags.iter().any(|flag| flag == "--scaling") {
        return scaling::run(&device);
    }
    if flags.iter().any(|flag| flag == "--cases") {
        return drawn::run(&device);
    }
    let mut out = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    // SAFETY: both descriptors are open. Criterion prints to the first and cannot be told otherwise.
    unsafe { libc::dup2(libc::STDERR_FILENO, libc::STDOUT_FILENO) };

    let (baselines, mut table) = (Baselines::open("baselines")?, Table::new());
    let (ops, module) = (Ops::new(&device)?, device.load(&gridsync_test_kernels::PTX)?);
    let outcome = cases::Bench {
        device: &device,
        ops,
        module,
        jobs: device.load(&gridsync_jobs::PTX)?,
        baselines: &baselines,
        filters,
        table: &mut table,
    }
    .run();

    let card = &device.info().name;
    let json = flags.iter().any(|flag| flag == "--json");
    // The rows before a failure are still worth having.
    writeln!(out, "{}", if json { table.json(card) } else { table.text(card) })?;
    outcome
}
