#![no_std]

use gridsync_device::{
    Block, Global, Grid, Input, Numeric, Outbox, Output, Sum, bf16, f16, kernel, parameters,
};

/// `y = (x − mean(x)) · factor`.
#[kernel(threads = 64)]
pub unsafe fn spread(grid: &mut Grid, x: Input<f32>, y: Output<f32>, factor: f32) {
    let mean = grid.all_reduce(x.share().sum::<f32>(), Sum) / x.len() as f32;
    y.fill(|i| (x.get(i) - mean) * factor);
}

#[kernel(instances(double_f32 = <f32>, double_f16 = <f16>))]
pub unsafe fn double<T: Numeric<Wide = f32>>(_: Block, y: Output<T>) {
    y.update(|_, old| T::narrow(old.widen() * 2.0));
}

/// Gives the number of threads in the grid.
#[kernel]
pub unsafe fn census(grid: &mut Grid, y: Output<u32>) {
    let threads = grid.all_reduce(1u32, Sum);
    y.fill(|_| threads);
}

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Point {
    x: i16,
    y: i16,
}

#[parameters]
pub struct Mixed {
    small: u8,
    pairs: Input<[i32; 2]>,
    point: Point,
}

/// Copies its arguments to `y`.
#[kernel(threads = 32)]
pub unsafe fn echo(_: Block, a: i8, mixed: Mixed, b: bf16, c: [f64; 2], y: Output<f64>) {
    let (Mixed { small, pairs, point }, last) = (mixed, mixed.pairs.len() - 1);
    let whole = [a.into(), small.into(), pairs.get(last)[1], point.x.into(), point.y.into()];
    y.fill(|i| match i {
        ..5 => whole[i].into(),
        5 => b.widen().into(),
        _ => c[i - 6],
    });
}

/// Gives `value` to each element.
#[kernel(threads = 32)]
pub unsafe fn flood(_: Block, value: u64, y: Output<u64>) {
    y.fill(|_| value);
}

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub struct Complex {
    real: f32,
    imaginary: f32,
}

/// Adds the imaginary parts of `x` to those of `y`.
#[kernel(threads = 32)]
pub unsafe fn lift(_: Block, x: Input<Complex>, y: Output<Complex>) {
    y.update(|i, old| Complex { imaginary: old.imaginary + x.get(i).imaginary, ..old });
}

/// Writes nothing, and panics unless `x` starts with a positive number.
#[kernel(threads = 32)]
pub unsafe fn positive(_: Block, x: Input<f32>) {
    assert!(x.get(0) > 0.0, "not positive");
}

/// Gives the number of its launches so far. `y` has one element.
#[kernel(threads = 32)]
pub unsafe fn tally(_: Block, y: Output<i32>) {
    static mut LAUNCHES: i32 = 0;
    // SAFETY: one thread fills the one element.
    y.fill(|_| unsafe {
        LAUNCHES += 1;
        LAUNCHES
    });
}

#[kernel]
pub unsafe fn mails(_: Block, _outbox: Outbox) {}

mod private {
    use super::*;

    /// Its first thread panics unless `y` has one element.
    #[kernel(threads = 32)]
    pub unsafe fn picky(grid: &mut Grid, y: Output<u32>) {
        assert!(y.len() == 1 || grid.thread_rank() != 0, "one element, please");
        grid.sync();
        y.fill(|_| 7);
    }
}
pub use private::picky;

pub mod faulty {
    use super::*;

    /// Block 1 stays away from the barrier.
    #[kernel(threads = 32)]
    pub unsafe fn deserted(grid: &mut Grid, _y: Output<u32>) {
        if grid.thread_rank() / 32 != 1 {
            grid.sync();
        }
    }

    #[kernel(threads = 32)]
    pub unsafe fn endless(grid: &mut Grid, _y: Output<u32>) {
        loop {
            grid.sync();
        }
    }

    #[kernel(threads = 32)]
    pub unsafe fn racy(grid: &mut Grid, y: Global<u32>) {
        y.set(0, grid.thread_rank() as u32);
    }
}
