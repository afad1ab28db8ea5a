use gridsync_device::{Grid, Input, Max, Operator, Output, kernel, math::round};

/// Finds `codes` within ±127 and a `scale` such that `x ≈ codes * scale`. If `x` is all zeros, or
/// holds a NaN or an infinity, the codes are zero and the scale is zero, NaN or infinite.
#[kernel]
pub unsafe fn quantize(grid: &mut Grid, x: Input<f32>, codes: Output<i8, 16>, scale: Output<f32>) {
    let largest = x.share().fold(0.0, |largest, x| Max.combine(largest, x.abs()));
    let largest = grid.all_reduce(largest, Max);
    // Not `x / scale`, as the scale of tiny values underflows.
    codes.fill(|i| round(x.get(i) / largest * 127.0) as i8);
    scale.fill(|_| largest / 127.0);
}
