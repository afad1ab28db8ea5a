//! Numbers as text.

use gridsync_device::{Block, Input, kernel, print::println};

/// Prints each value in several forms, and then some awkward lines.
#[kernel]
pub unsafe fn print_numbers(_: Block, values: Input<f64>) {
    for index in 0..values.len() {
        let x = values.get(index);
        println!("> {x:?} {:>9.3} {x:e} {:#x} {:?}", x as f32, x as u64, [x as i8, -1]);
    }
    println!("> 100%s %d é\0 lost");
    println!("> {:é<300}", "");
}
