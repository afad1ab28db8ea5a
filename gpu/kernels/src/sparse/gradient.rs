//! Conjugate gradient with a Jacobi preconditioner, in two waits an iteration.
//!
//! The textbook form needs a third wait, to publish the new direction p = z + βp before it is
//! multiplied. Here a row publishes z and its old p as a pair, with the all-reduce that gives β, and
//! readers form p for themselves. Two sets of pairs take turns, so the other all-reduce needs no
//! ordering. The residual is kept only as z, and is r = d·z.
//!
//! That residual drifts from b − Ax. So when it meets the tolerance, the true one is computed, and if
//! that does not, the method starts again from there.

use super::{End, Entry, Outcome, Part, THREADS};
use gridsync_device::{DynamicShared, Global, Grid, Input, Sum, kernel, math::fma};

/// Improves `x` until `|b − Ax|² ≤ goal`. `work` has five elements for each row.
#[kernel(max_threads = THREADS)]
pub unsafe fn conjugate_gradient(
    grid: &mut Grid,
    bands: Input<u32>,
    columns: Input<u32>,
    values: Input<f64>,
    diagonal: Input<f64>,
    b: Input<f64>,
    x: Global<f64>,
    work: Global<f64>,
    outcome: Global<Outcome>,
    goal: f64,
    max_iterations: u32,
    on_chip: DynamicShared<Entry>,
) {
    let (a, n) = (Part::new(grid, (bands, columns, values), on_chip), b.len());
    let (mut pairs, q) = (Pairs { work, current: 0, next: 2 * n }, work.part(4 * n, n));
    let (mut iterations, mut at_last_start) = (0, f64::INFINITY);
    grid.block().sync();
    let end = 'starts: loop {
        let mut sums = Sums::default();
        a.multiply(
            |i| x.get(i),
            |x| x,
            |i, _, product| {
                let r = b.get(i) - product;
                let z = r / diagonal.get(i);
                pairs.write_next(i, [z, 0.0]);
                sums.add(r, z);
            },
        );
        let ([mut rho, mut squared], mut beta) = (pairs.publish(grid, sums), 0.0);
        match squared {
            _ if !squared.is_finite() => break End::NotFinite,
            _ if squared <= goal => break End::Converged,
            _ if squared > 0.9 * at_last_start => break End::Stagnated,
            _ => {}
        }
        // After a new start it aims past the goal, so as not to stop just short again.
        let aim = if iterations == 0 { goal } else { 0.25 * goal };
        at_last_start = squared;

        while squared > aim {
            if iterations == max_iterations {
                break 'starts End::Limit;
            }
            let (direction, mut mine) = (|[z, p]: [f64; 2]| fma(beta, p, z), 0.0);
            a.multiply(
                |i| pairs.read(i),
                direction,
                |i, p, product| {
                    q.set(i, product);
                    mine = fma(p, product, mine);
                },
            );
            let curvature = grid.all_reduce(mine, Sum);
            if !curvature.is_finite() || curvature <= 0.0 {
                break 'starts if curvature <= 0.0 { End::Breakdown } else { End::NotFinite };
            }

            let (alpha, mut sums) = (rho / curvature, Sums::default());
            for i in a.rows() {
                let (pair, q, d, old) = (pairs.read(i), q.get(i), diagonal.get(i), x.get(i));
                let (z, p) = (fma(-alpha, q / d, pair[0]), direction(pair));
                x.set(i, fma(alpha, p, old));
                pairs.write_next(i, [z, p]);
                sums.add(d * z, z);
            }
            let [new_rho, new_squared] = pairs.publish(grid, sums);
            (beta, rho, squared) = (new_rho / rho, new_rho, new_squared);
            iterations += 1;
            // Far below what rounding lets the true residual reach, the next products would underflow.
            if squared < 1e-40 * at_last_start {
                break;
            }
        }
    };
    Outcome::leave(grid, outcome, end, iterations, 0.0);
}

/// r·z and r·r.
#[derive(Clone, Copy, Default)]
struct Sums([f64; 2]);

impl Sums {
    #[inline(always)]
    fn add(&mut self, r: f64, z: f64) {
        self.0 = [fma(r, z, self.0[0]), fma(r, r, self.0[1])];
    }
}

/// Two sets of each row's z and last p. All read the current set, and a row's one thread writes the
/// next.
struct Pairs {
    work: Global<f64>,
    current: usize,
    next: usize,
}

impl Pairs {
    #[inline(always)]
    fn read(&self, row: usize) -> [f64; 2] {
        // SAFETY: nobody writes this set between two calls of `publish`, which orders memory.
        unsafe { self.work.read_plain(self.current + 2 * row) }
    }

    #[inline(always)]
    fn write_next(&self, row: usize, pair: [f64; 2]) {
        // SAFETY: between two calls of `publish`, nobody reads this set, and a row is written once.
        unsafe { self.work.write_plain(self.next + 2 * row, pair) }
    }

    /// Makes the next set the current one, and adds up the sums. Every thread calls it.
    #[inline(always)]
    #[track_caller]
    fn publish(&mut self, grid: &mut Grid, sums: Sums) -> [f64; 2] {
        (self.current, self.next) = (self.next, self.current);
        grid.all_reduce_and_sync(sums.0, |a: [f64; 2], b: [f64; 2]| [a[0] + b[0], a[1] + b[1]])
    }
}
