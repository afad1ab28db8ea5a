use gridsync_device::{Global, Grid, Max, Operator, Output, kernel};

/// Replaces each inner cell by the mean of its neighbours, until none changes by more than
/// `tolerance`, or `limit` times. `even` and `odd` both start as the plate, in rows of `width`, and
/// the count of `iterations` says which holds the result.
#[kernel]
pub unsafe fn jacobi(
    grid: &mut Grid,
    even: Global<f32>,
    odd: Global<f32>,
    width: usize,
    tolerance: f32,
    limit: u32,
    iterations: Output<u32>,
) {
    let (columns, rows) = (width.saturating_sub(2), (even.len() / width).saturating_sub(2));
    let (mut old, mut new) = (even, odd);
    let mut count = 0;
    while count < limit {
        let mut change = 0.0;
        for inner in grid.indices(rows * columns) {
            let i = (inner / columns + 1) * width + inner % columns + 1;
            let sum = old.get(i - 1) + old.get(i + 1) + old.get(i - width) + old.get(i + width);
            new.set(i, sum / 4.0);
            // `f32::max` would drop a NaN, which would then pass for convergence.
            change = Max.combine(change, (sum / 4.0 - old.get(i)).abs());
        }
        (old, new) = (new, old);
        count += 1;
        if grid.all_reduce_and_sync(change, Max) <= tolerance {
            break;
        }
    }
    iterations.fill(|_| count);
}
