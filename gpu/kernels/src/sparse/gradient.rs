//! Conjugate gradient with a Jacobi preconditioner, in two waits an iteration.
//!
//! The textbook form needs a third wait, to publish the new direction p = z + βp before it is
//! multiplied. Here a row publishes z and its old p as a pair, with the all-reduce that gives β, and
//! readers form p for themselves. Two sets of pairs take turns, so the other all-reduce needs no
//! ordering.
//!
//! The residual drifts from b − Ax. So when it meets the tolerance, the true one is computed, and if
//! that does not, the method starts again from there.
//!
//! With D the diagonal, p·Ap / p·Dp is at least the smallest eigenvalue of D⁻¹A, whose largest is at least
//! one. If A is singular and there is no solution, p turns towards a null vector, and that quotient falls to
//! the level of rounding. The method then stops. p·Dp follows from β, so it costs no sum over the grid.

use super::{
    Bands, End, Entry, HELD_THREADS, Outcome, Part, THREADS,
    rows::{Held, Pairs, Rows, Streamed, System},
};
use gridsync_device::{DynamicShared, Global, Grid, Input, Sum, kernel};

/// The vectors of working memory that it takes.
pub const WORK: usize = 5;
/// At or below this, p·Ap / p·Dp cannot be told from zero.
const NULL_EIGENVALUE: f64 = 1e-15;

macro_rules! entry {
    ($(#[$doc:meta])* $name:ident, $rows:ident, $threads:ident) => {
        $(#[$doc])*
        #[kernel(max_threads = $threads, min_blocks = 1)]
        pub unsafe fn $name(
            grid: &mut Grid,
            a: Bands,
            diagonal: Input<f64>,
            b: Input<f64>,
            x: Global<f64>,
            work: Global<f64>,
            outcome: Global<Outcome>,
            goal: f64,
            max_iterations: u32,
            on_chip: DynamicShared<Entry>,
        ) {
            let (a, n) = (Part::new(grid, a, on_chip), x.len());
            let mut rows = $rows::new(System { a, diagonal, b, x, q: work.part(4 * n, b.len()) });
            let (end, iterations) = iterate(grid, &mut rows, Pairs::new(work, n), goal, max_iterations);
            Outcome::leave(grid, outcome, end, iterations, 0.0);
        }
    };
}

entry! {
    /// Improves `x` until `|b − Ax|² ≤ goal`. `x` has an element for each row and piece, and `work` [`WORK`].
    conjugate_gradient, Streamed, THREADS
}
entry! {
    /// The same, where there are no pieces, and each warp has at most one band, of one batch. It needs no shared memory.
    held_conjugate_gradient, Held, HELD_THREADS
}

/// Every thread calls it. Gives the number of iterations too.
fn iterate(
    grid: &mut Grid,
    rows: &mut impl Rows,
    mut pairs: Pairs,
    goal: f64,
    max_iterations: u32,
) -> (End, u32) {
    // A new start must have a residual below `progress`.
    let (mut iterations, mut progress) = (0, rough(f64::INFINITY));
    grid.block().sync();
    let end = 'starts: loop {
        let sums = rows.start(grid, &pairs);
        let ([mut rho, mut squared], mut beta) = (pairs.publish(grid, sums), 0.0);
        match squared {
            _ if !squared.is_finite() => break End::NotFinite,
            _ if squared <= goal => break End::Converged,
            _ if rough(squared) >= progress => break End::Stagnated,
            _ => {}
        }
        progress = rough(0.9 * squared);
        // After a new start it aims past the goal, so as not to stop just short again.
        let aim = if iterations == 0 { goal } else { 0.25 * goal };
        // Far below what rounding lets the true residual reach, the next products would underflow.
        let aim = rough(aim).max(rough(1e-40 * squared));
        // p·Dp / ρ. An `f32` is exact enough, and takes one register.
        let mut stretch = 1f32;

        while rough(squared) > aim {
            if iterations == max_iterations {
                break 'starts End::Limit;
            }
            let mine = rows.multiply(grid, &pairs, beta);
            let curvature = grid.all_reduce(mine, Sum);
            let noise = NULL_EIGENVALUE * rho * f64::from(stretch);
            if !curvature.is_finite() {
                break 'starts End::NotFinite;
            } else if curvature <= noise {
                break 'starts if curvature < -noise { End::Breakdown } else { End::Singular };
            }
            let sums = rows.advance(&pairs, rho / curvature, beta);
            let [new_rho, new_squared] = pairs.publish(grid, sums);
            (beta, rho, squared) = (new_rho / rho, new_rho, new_squared);
            stretch = 1.0 + beta as f32 * stretch;
            iterations += 1;
        }
    };
    (end, iterations)
}

/// The upper half of a number that is not negative. It orders such numbers to six digits, and a threshold in
/// this form takes one register, of which this kernel has none to spare.
fn rough(value: f64) -> u32 {
    (value.to_bits() >> 32) as u32
}
