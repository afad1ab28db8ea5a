//! The `gridsync` command.

mod arrays;
mod demo;
mod device;
mod format;
mod input;
mod interrupt;
mod matrices;
mod memory;
mod note;
mod npy;
mod output;
mod progress;
mod stress;

use anyhow::{Context, Result};
use arrays::{Files, FloatOp};
use clap::{Parser, Subcommand};
use device::Choice;
use input::Input;
use matrices::Iteration;
use note::note;
use std::{
    io::{self, Write},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

/// Jobs that would take many GPU launches, each done in one.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(flatten)]
    device: Choice,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Subtract the mean from an array.
    Center(Files),
    /// Repeat a ← a / max(a) · 0.75 + 0.5.
    Rescale {
        #[command(flatten)]
        files: Files,
        /// How many times.
        #[arg(long, value_name = "N")]
        iterations: u64,
    },
    /// Take the softmax over an array's last axis.
    Softmax(Files),
    /// Take the running sums of an array, flattened.
    Cumsum(Files),
    /// Find a matrix's dominant eigenvalue and its vector, by power iteration.
    Power {
        #[command(flatten)]
        iteration: Iteration,
        /// Where to write the vector: a .npy, .mtx, .csv, .tsv or .txt file, or - for standard output.
        #[arg(short, long, value_name = "V.npy")]
        output: Option<PathBuf>,
    },
    /// Solve Ax = b for a symmetric positive definite matrix, by conjugate gradient.
    Solve {
        #[command(flatten)]
        iteration: Iteration,
        /// b, as a .npy or Matrix Market file, or - for standard input. Without it, b is A times a vector of ones.
        #[arg(long, value_name = "B")]
        rhs: Option<Input>,
        /// Where to write x: a .npy, .mtx, .csv, .tsv or .txt file, or - for standard output. An existing file is
        /// replaced only on success.
        #[arg(short, long, value_name = "X.npy")]
        output: PathBuf,
    },
    /// Check barriers and all-reduces over random shapes, backoffs and delays.
    Stress {
        /// For how long.
        #[arg(long, value_name = "N", default_value = "10", value_parser = stress::seconds)]
        seconds: Duration,
        /// Repeats the launches of an earlier run.
        #[arg(long)]
        seed: Option<u64>,
    },
    /// Run the kernels on generated data, check them against the CPU, and time them.
    Demo,
    /// Describe the device.
    Info,
    /// Print the embedded PTX.
    Ptx {
        /// Print what a card of this architecture runs: 90 or sm_90.
        #[arg(long, default_value = "90", value_parser = architecture)]
        arch: u32,
    },
}

fn architecture(text: &str) -> Result<u32> {
    text.trim_start_matches("sm_").parse().context("expected a number such as 90, or sm_90")
}

fn main() -> ExitCode {
    let Err(error) = run(Cli::parse()) else { return ExitCode::SUCCESS };
    // The reader of a pipe has seen all that it wanted.
    if error.downcast_ref::<io::Error>().is_some_and(|e| e.kind() == io::ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    interrupt::yield_if_interrupted();
    note(format_args!("gridsync: {error:#}"));
    ExitCode::FAILURE
}

fn run(Cli { device, command }: Cli) -> Result<()> {
    interrupt::install()?;
    match command {
        Command::Center(files) => files.run(device, FloatOp::Center),
        Command::Rescale { files, iterations } => files.run(device, FloatOp::Rescale(iterations)),
        Command::Softmax(files) => files.run(device, FloatOp::Softmax),
        Command::Cumsum(files) => files.cumsum(device),
        Command::Power { iteration, output } => iteration.power(device, output.as_deref()),
        Command::Solve { iteration, rhs, output } => iteration.solve(device, rhs.as_ref(), &output),
        Command::Stress { seconds, seed } => stress::run(&device.open()?, seconds, seed),
        Command::Demo => demo::run(&device.open()?),
        Command::Info => device::describe(&device.open()?),
        Command::Ptx { arch } => {
            let text = gridsync::PTX.text(arch).with_context(|| {
                match &gridsync::PTX.architectures()[..] {
                    [] => "there is no PTX: this was built with GRIDSYNC_ARCHITECTURES=none".into(),
                    all => format!("no PTX runs on sm_{arch}: there is {all:?}"),
                }
            })?;
            Ok(io::stdout().write_all(text.as_bytes())?)
        }
    }
}
