//! Times each operation at one size and at ten times that, and finds the device memory that it takes.

use crate::{
    cases::{median_of_seven, timer},
    solvers::iteration_time,
};
use anyhow::{Result, ensure};
use gridsync::{Buffer, Device, Ops, launch::Call, sparse::Matrix};

/// Elements: enough that the L2 cache plays little part.
const LEN: usize = 1 << 25;

type Operation =
    for<'a> fn(&Ops, &'a Buffer<f32>, &'a mut Buffer<f32>) -> gridsync::Result<Call<'a>>;

const OPERATIONS: [(&str, Operation); 6] = [
    ("center", |ops, x, y| ops.center_call(x, y)),
    ("rescale, 10 times", |ops, x, y| ops.rescale_call(x, y, 10)),
    ("softmax, rows of 2^8", |ops, x, y| ops.softmax_call(x, y, 1 << 8)),
    ("softmax, rows of 2^20", |ops, x, y| ops.softmax_call(x, y, 1 << 20)),
    ("cumsum", |ops, x, y| ops.cumsum_call(x, y)),
    ("normalize", |ops, x, y| ops.normalize_call(x, y)),
];

pub fn run(device: &Device) -> Result<()> {
    let (ops, mut random) = (Ops::new(device)?, fastrand::Rng::with_seed(1));
    let values: Vec<f32> = (0..10 * LEN).map(|_| 0.01 + random.f32()).collect();
    let mut small = (device.upload(&values[..LEN])?, device.zeros(LEN)?);
    let mut large = (device.upload(&values)?, device.zeros(10 * LEN)?);
    println!(
        "{LEN} f32, and ten times that: microseconds, their ratio, and MiB beyond input and output"
    );
    for (name, operation) in OPERATIONS {
        let measure = |(x, y): &mut (Buffer<f32>, Buffer<f32>)| -> Result<(f64, usize)> {
            let free = free_memory()?;
            let call = operation(&ops, x, y)?;
            let time = median_of_seven(timer(device, &call, 1))?;
            Ok((time, free.saturating_sub(free_memory()?) >> 20))
        };
        let ((time, memory), (tenfold, more)) = (measure(&mut small)?, measure(&mut large)?);
        println!("{name:<24}{time:>8.0}{tenfold:>8.0}{:>6.1}{memory:>5}{more:>5}", tenfold / time);
    }

    println!("a solver's iteration on Poisson 1024² and 3238²: the same, and MiB for the matrix");
    let measure = |side| -> Result<(f64, usize)> {
        let (matrix, free) = (Matrix::poisson(side)?, free_memory()?);
        let (solver, b) = (ops.solver(&matrix)?, matrix.multiply(&vec![1.0; matrix.rows()])?);
        Ok((iteration_time(&solver, &b)?, free.saturating_sub(free_memory()?) >> 20))
    };
    let ((time, memory), (tenfold, more)) = (measure(1024)?, measure(3238)?);
    println!("{:<24}{time:>8.0}{tenfold:>8.0}{:>6.1}{memory:>5}{more:>5}", "solve", tenfold / time);
    Ok(())
}

/// The card's, in bytes. A call through `cust` would keep the benchmarks from starting without a driver.
fn free_memory() -> Result<usize> {
    type MemGetInfo = unsafe extern "C" fn(*mut usize, *mut usize) -> u32;
    let (mut free, mut total) = (0, 0);
    // SAFETY: that is its type in `cuda.h`, and it writes the two sizes.
    let status = unsafe {
        let driver = libloading::Library::new("libcuda.so.1")?;
        driver.get::<MemGetInfo>(b"cuMemGetInfo_v2")?(&mut free, &mut total)
    };
    ensure!(status == 0, "cannot ask for the free memory: CUDA error {status}");
    Ok(free)
}
