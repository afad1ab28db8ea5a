//! Power iteration, in one wait an iteration.
//!
//! A product is stored as it is, and divided by its largest magnitude when it is next read. The
//! all-reduce that finds that also publishes it, and gives the eigenvalue and the residual.

use super::{Bands, End, Entry, Outcome, Part, THREADS, gather};
use crate::hash;
use gridsync_device::{
    ArgMax, DynamicShared, Global, Grid, Indexed, Max, Operator, kernel,
    math::{fma, sqrt},
};

/// Iterates until `|Av − λv| ≤ tolerance · |λv|`. `vectors` has room for two, with an element for each row and piece.
/// `answer` gets v, of length 1, with the first of its largest elements positive.
#[kernel(max_threads = THREADS, min_blocks = 1)]
pub unsafe fn power_iteration(
    grid: &mut Grid,
    a: Bands,
    vectors: Global<f64>,
    answer: Global<f64>,
    outcome: Global<Outcome>,
    tolerance: f64,
    max_iterations: u32,
    on_chip: DynamicShared<Entry>,
) {
    let a = Part::new(grid, a, on_chip);
    let len = vectors.len() / 2;
    let (mut current, mut next) = (vectors.part(0, len), vectors.part(len, len));
    // A regular start, such as all ones, is orthogonal to the answer for many regular matrices.
    for i in a.rows() {
        current.set(i, 0.5 + f64::from(hash(i as u32, 1)) / f64::from(1 << 24));
    }
    grid.sync();

    let (mut iterations, mut scale, mut eigenvalue) = (0, 1.0, 0.0);
    let (end, length) = loop {
        // SAFETY: between the ordering all-reduces around this, only pieces' sums are written to this vector, and those
        // are read after their barrier.
        let (load, mut mine) = (|i| unsafe { gather(current, i) }, [0.0; 4]);
        a.sum_pieces(grid, load, |[element]| element, |i, sum| current.set(i, sum));
        a.multiply(
            load,
            |[element]| element * scale,
            |i, v, w| {
                next.set(i, w);
                // Against the last iteration's eigenvalue, as this one's is not known yet.
                let miss = fma(-eigenvalue, v, w);
                let [largest, vw, vv, missed] = mine;
                let size = Max.combine(w, -w);
                mine = [
                    Max.combine(largest, size),
                    fma(v, w, vw),
                    fma(v, v, vv),
                    fma(miss, miss, missed),
                ];
            },
        );
        let [largest, vw, vv, missed] =
            grid.all_reduce_and_sync(mine, |a: [f64; 4], b: [f64; 4]| {
                [Max.combine(a[0], b[0]), a[1] + b[1], a[2] + b[2], a[3] + b[3]]
            });
        let allowed = tolerance * eigenvalue;
        (iterations, eigenvalue) = (iterations + 1, vw / vv);
        let end = match largest {
            0.0 => End::Breakdown,
            _ if !((1.0 / largest).is_finite() && missed.is_finite()) => End::NotFinite,
            _ if missed <= allowed * allowed * vv && allowed != 0.0 => End::Converged,
            _ if iterations >= max_iterations => End::Limit,
            _ => {
                (scale, current, next) = (1.0 / largest, next, current);
                continue;
            }
        };
        break (end, sqrt(vv));
    };

    let sizes = a.rows().map(|i| Indexed { value: current.get(i).abs(), index: i as u64 });
    let mine = sizes.fold(Indexed { value: -1.0, index: 0 }, |a, b| ArgMax.combine(a, b));
    let factor = length.recip().copysign(current.get(grid.all_reduce(mine, ArgMax).index as usize));
    a.rows().for_each(|i| answer.set(i, current.get(i) * scale * factor));
    // Even a limit of zero takes one product, for the eigenvalue of the start.
    Outcome::leave(grid, outcome, end, iterations.min(max_iterations), eigenvalue);
}
