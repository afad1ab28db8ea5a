//! The stages of `center` and `rescale` as separate launches, as they are written without a grid
//! barrier. The demo times them beside the real thing.

use crate::rescale::rescale;
use gridsync_device::{Block, Global, Input, Max, Operator, Output, Sum, kernel};

/// Writes each block's sum of its share of `x`.
#[kernel]
pub unsafe fn block_sums(block: Block, x: Input<f32>, sums: Global<f64>) {
    let sum = block.all_reduce(x.share().map(f64::from).sum::<f64>(), Sum);
    if block.thread_rank() == 0 {
        sums.set(block.rank(), sum);
    }
}

/// `y = x − mean`, from the blocks' sums.
#[kernel]
pub unsafe fn subtract_mean(block: Block, x: Input<f32>, sums: Input<f64>, y: Output<f32, 4>) {
    let mine: f64 = block.indices(sums.len()).map(|i| sums.get(i)).sum();
    let mean = (block.all_reduce(mine, Sum) / x.len() as f64) as f32;
    y.fill(|i| x.get(i) - mean);
}

/// Writes each block's maximum of its share of `a`.
#[kernel]
pub unsafe fn block_maxima(block: Block, a: Input<f32>, maxima: Global<f32>) {
    let largest = largest(block, a.share());
    if block.thread_rank() == 0 {
        maxima.set(block.rank(), largest);
    }
}

/// One update of `a`, from the blocks' maxima.
#[kernel]
pub unsafe fn rescale_once(block: Block, maxima: Input<f32>, a: Output<f32, 4>) {
    let largest = largest(block, block.indices(maxima.len()).map(|i| maxima.get(i)));
    a.update(|_, value| rescale(value, largest));
}

fn largest(block: Block, mine: impl Iterator<Item = f32>) -> f32 {
    block.all_reduce(mine.fold(f32::NEG_INFINITY, |a, b| Max.combine(a, b)), Max)
}
