//! The work on vectors before and after a method.

use super::{BATCH, Band, Bands, Batch};
use crate::total::{Compensated, Total};
use bytemuck::Zeroable;
use gridsync_device::{
    ArgMax, Block, Global, Grid, Indexed, Input, Operator, Output, Sum, kernel, math::fma,
};

/// Makes `y` a multiple of `x`, which is not empty, with its largest element near to 1. `facts` gets that factor,
/// the sum of the squares of `y`, and the index and value of the largest element of `x`. If an element is not
/// finite, the factor is NaN and those are of the first such.
#[kernel]
pub unsafe fn gauge(grid: &mut Grid, x: Input<f64>, y: Output<f64>, facts: Global<[f64; 4]>) {
    let mut mine = Indexed { value: 0.0, index: 0 };
    for index in grid.indices(x.len()) {
        let size = x.get(index).abs();
        let value = if size.is_finite() { size } else { f64::NAN };
        mine = ArgMax.combine(mine, Indexed { value, index: index as u64 });
    }
    let Indexed { value: largest, index } = grid.all_reduce(mine, ArgMax);
    let (scale, mut squares) = (super::scale_for(largest), 0.0);
    y.fill(|index| {
        let value = scale * x.get(index);
        squares = fma(value, value, squares);
        value
    });
    let squares = grid.all_reduce(squares, Sum);
    if grid.thread_rank() == 0 {
        facts.set(0, [scale, squares, index as f64, x.get(index as usize)]);
    }
}

/// `y = factor · x`.
#[kernel]
pub unsafe fn multiple(_block: Block, x: Input<f64>, y: Output<f64>, factor: f64) {
    y.fill(|index| factor * x.get(index));
}

/// Gives the sum of the squares of `wanted − A(factor · x) / divisor`. Products are summed as if in twice the precision,
/// so this does not share the methods' rounding. `pieces` has room for the sum of each.
#[kernel]
pub unsafe fn miss(
    grid: &mut Grid,
    a: Bands,
    x: Input<f64>,
    wanted: Input<f64>,
    factors: [f64; 2],
    pieces: Global<Compensated>,
    squares: Global<f64>,
) {
    let ([factor, divisor], n, warp, mut mine) = (factors, x.len(), grid.block().warp(), 0.0);
    let all = Band::count(a.bands.len());
    // The pieces' bands come last, and are summed first.
    for bands in [all - pieces.len()..all, 0..all - pieces.len()] {
        for index in grid.warp_indices(bands.len()) {
            let (band, mut own) = (a.band((bands.start + index) as u32), Compensated::zeroed());
            let (row, speaks) = band.row_of(warp.lane());
            let [wanted] = wanted.whole_run_or(row, [0.0]);
            for done in (0..band.lines).step_by(BATCH) {
                let Batch { columns, values } =
                    a.batch(warp.lane(), band.line + done, band.lines - done);
                let elements = columns.map(|column| x.whole_run_or(column, [0.0]));
                let sums = columns.map(|column| {
                    pieces.whole_run_or(column.wrapping_sub(n as u32), [Compensated::zeroed()])
                });
                for i in 0..BATCH {
                    // A column is a piece's or a row's, so one of the two is zero.
                    own = own
                        .plus(Compensated::product(values[i], factor * elements[i][0]))
                        .plus(sums[i][0]);
                }
            }
            let sum =
                warp.groups_of(1 << band.lanes_log2).in_step().all_reduce(own, Compensated::plus);
            if speaks && row as usize >= n {
                pieces.set(row as usize - n, sum);
            } else if speaks {
                let miss = wanted - sum.nearest() / divisor;
                mine = fma(miss, miss, mine);
            }
        }
        grid.sync();
    }
    let all = grid.all_reduce(mine, Sum);
    if grid.thread_rank() == 0 {
        squares.set(0, all);
    }
}
