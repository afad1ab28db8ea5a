use gridsync_device::{Grid, Input, Output, kernel};
use gridsync_launch::{Buffer, Module, Result};

#[kernel]
unsafe fn scale(_: &mut Grid, x: Input<f32>, factor: f32, y: Output<f32>) {
    y.fill(|i| factor * x.get(i));
}

pub fn launch(module: &Module, x: &Buffer<f32>, y: &mut Buffer<f32>) -> Result<()> {
    module.kernel(scale())?.launch((x, 2.0, y))
}

fn main() {}
